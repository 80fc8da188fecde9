#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only OR MIT
# stage.sh BUILD ROOT, at the top of the source archive: puts all that the packages hold under ROOT.
# BUILD has the prefix /usr, and the selftests.
set -eu
build=$1 root=$2

DESTDIR=$root cmake --install "$build"

DESTDIR='' cmake --install "$build" --component selftests --prefix "$build/staged"
python3 packaging/kselftest/layout.py "$build/staged/libexec/kselftests/drivers/accel/ane" \
	"$root/usr/libexec/ane/kselftests"

source=$root/usr/src/ane-$(cat VERSION)
mkdir -p "$source"
cp -R --parents Kbuild VERSION dkms.conf drivers dts include/uapi packaging/version.sh "$source"
