# SPDX-License-Identifier: GPL-2.0-only OR MIT
# COPR's "make srpm" method runs this from the top of a checkout, as root in a bare Fedora.

.PHONY: srpm
srpm:
	dnf -y install dtc git-core python3 rpm-build
	git config --global --add safe.directory "$(CURDIR)"
	rpmbuild -ts --define "_srcrpmdir $(outdir)" "$$(python3 packaging/dist.py build/dist)"
