# SPDX-License-Identifier: GPL-2.0-only OR MIT
# shellcheck shell=sh
# Sourced at the end of update-m1n1's settings. It adds to DTBS a copy of this board's tree with the
# engine's nodes, made afresh from the stock one. m1n1 takes the last tree that matches.
#
# update-m1n1 runs under "set -e" in the middle of kernel updates, so this must never fail or
# exit. In any doubt it leaves DTBS alone.

# The trees that update-m1n1 would take without us.
ane_stock_dtbs() (
	# Arch's and Debian's script sets its default only after it has read us, each in its own way.
	[ -n "${DTBS-}" ] || eval "$(grep -E '^: "?[$][{][A-Z0-9_]+:=' "$0")"
	for word in ${DTBS-}; do
		# Fedora points /boot/dtb at a new kernel's trees before it has copied them there.
		link=${word%%/apple/*}
		link=${link%/}
		if [ -L "$link" ] && [ ! -e "$link" ]; then
			target=$(readlink "$link")
			word=/usr/lib/modules/${target##*dtb-}/dtb${word#"$link"}
		fi
		[ ! -d "$word" ] || word="$word/apple/t6*.dtb $word/apple/t81*.dtb"
		printf '%s ' "$word"
	done
)

ane_merged_dtbs() (
	# Package managers leave out the folder of "make install".
	PATH=$PATH:/usr/local/bin
	board=$(tr '\0' '\n' <"${ANE_COMPATIBLE:-/proc/device-tree/compatible}" | head -n 1)
	merged=${ANE_MERGED_DTB:-/var/lib/ane/merged.dtb}
	list=$(ane_stock_dtbs)
	stock=
	for file in $list; do
		[ -f "$file" ] || exit 1
		case $file in *-"${board#apple,}".dtb) stock=$file ;; esac
	done
	[ -n "$stock" ] && mkdir -p "${merged%/*}" && anectl dt merge "$stock" "$merged" >&2 &&
		printf '%s\n' "$list$merged"
)

if ane_dtbs=$(ane_merged_dtbs); then
	DTBS=$ane_dtbs
else
	echo "ane: the boot image gets the stock device trees, with no Neural Engine" >&2
fi
