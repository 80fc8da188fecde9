# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The real dnf, on a machine whose kernel is older than its repository's newest.

The packages are empty stand-ins, which depend on each other as those of a Fedora kernel do.
"""

from common import call

RUNNING, NEWEST = "7.2.12", "7.3.4"
PIECES = ("core", "modules-core", "modules")


def _kernel(name, version, suffix):
    """Each package's name, and its tags."""
    def needs(*pieces):
        return [f"Requires: {name}-{piece} = {version}" for piece in pieces]

    packages = {"": needs(*PIECES), "-core": needs("modules-core"), "-modules-core": needs("core"),
                "-modules": needs("core"),
                "-devel": [f"Provides: kernel-devel-uname-r = {version}{suffix}"]}
    packages = {name + piece: [*tags, "Provides: installonlypkg(kernel)"]
                for piece, tags in packages.items()}
    if version == NEWEST:
        packages[f"{name}-devel-matched"] = needs("devel", "core")
    return [(package, version, tags) for package, tags in packages.items()]


class Machine:
    """`dkms_needs` is what its dkms requires, and `others` what else its repository provides."""

    def __init__(self, folder, dkms_needs, others):
        self.folder = folder
        (folder / "dnf.conf").write_text("[main]\nreposdir=/dev/null\ntsflags=justdb,noscripts\n")
        self._build("old", _kernel("kernel-16k", RUNNING, "+16k"))
        self._build("new", [
            *_kernel("kernel-16k", NEWEST, "+16k"), *_kernel("kernel", NEWEST, ""),
            ("dkms", "3.2.2", [f"Requires: {dkms_needs}"]), ("omarchy-ane-dkms", "0.4.8", []),
            ("others", "1", [f"Provides: {name}" for name in others])])
        call("createrepo_c", "--no-database", folder / "RPMS")
        self.dnf("install", f"kernel-16k-{RUNNING}")

    def _build(self, name, packages):
        lines = [f"Name: {name}", "Version: 1", "Release: 1", "License: MIT", "Summary: -",
                 "BuildArch: noarch", "%description"]
        for package, version, tags in packages:
            lines += [f"%package -n {package}", f"Version: {version}", "Summary: -", *tags,
                      f"%description -n {package}", f"%files -n {package}"]
        (self.folder / "spec").write_text("\n".join(lines) + "\n")
        call("rpmbuild", "-bb", "--dbpath", self.folder / "db", "--define",
             f"_topdir {self.folder}", self.folder / "spec")

    def dnf(self, *arguments, run=call):
        """It unpacks no file and runs no scriptlet."""
        return run("unshare", "--map-root-user", "dnf", "-y", "--noplugins", "--nogpgcheck",
                   f"--config={self.folder}/dnf.conf", f"--installroot={self.folder}/root",
                   "--releasever=1", f"--repofrompath=local,{self.folder}/RPMS", *arguments)

    def kernel_packages(self):
        return set(self.dnf("-q", "repoquery", "--installed", "--qf=%{name}-%{version}",
                            "kernel*").split())
