#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only OR MIT
# Prints the version that every part reports: the release, the commit's time in UTC, and its hash,
# as in 1.2.0+20261231105236.gc3ce0f8a1b2c. ".dirty" follows if tracked files have changed.
#
# pip, RPM, dpkg, pacman and DKMS all take it as it is, and the time makes a later commit an upgrade.
set -eu
cd "$(dirname "$(readlink -f "$0")")/.."

# Our own archives hold the whole of it in VERSION. "git archive" fills in the commit here.
read -r version <VERSION
# shellcheck disable=SC2016
commit='$Format:%ct %H$'
changes=
if [ -e .git ] && commit=$(git log -1 --no-show-signature --format='%ct %H'); then
	changes=$(git --no-optional-locks status --porcelain --untracked-files=no)
fi

case $version,$commit in
*+* | *,[!0-9]* | *,) echo "$version" ;;
*) printf '%s+%s.g%.12s%s\n' "$version" "$(date -u -d "@${commit% *}" +%Y%m%d%H%M%S)" \
	"${commit#* }" "${changes:+.dirty}" ;;
esac
