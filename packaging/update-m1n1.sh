# SPDX-License-Identifier: GPL-2.0-only OR MIT
# shellcheck shell=sh
# Sourced at the end of /etc/sysconfig/update-m1n1. It adds to DTBS a copy of this board's tree
# with the engine's nodes, made afresh from the stock one. m1n1 takes the last tree that matches.
#
# update-m1n1 runs under "set -e" in the middle of kernel updates, so this must never fail or
# exit. In any doubt it leaves DTBS alone.

ane_merged_dtbs() (
	board=$(tr '\0' '\n' <"${ANE_COMPATIBLE:-/proc/device-tree/compatible}" | head -n 1)
	merged=${ANE_MERGED_DTB:-/var/lib/ane/merged.dtb}
	list=${DTBS-}
	[ ! -d "$list" ] || list="$list/apple/t6*.dtb $list/apple/t81*.dtb"
	stock=
	for file in $list; do
		case $file in *-"${board#apple,}".dtb) stock=$file ;; esac
	done
	[ -n "$stock" ] && mkdir -p "${merged%/*}" && anectl dt merge "$stock" "$merged" >&2 &&
		printf '%s\n' "$list $merged"
)

if ane_dtbs=$(ane_merged_dtbs); then
	DTBS=$ane_dtbs
else
	echo "ane: the boot image gets the stock device trees, with no Neural Engine" >&2
fi
