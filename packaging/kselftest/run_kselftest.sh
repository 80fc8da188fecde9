#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only OR MIT
# Runs the tests of kselftest-list.txt. This is the ane project's stand-in for the kernel's script
# of the same name, which may replace it. It is shell because CI images often have nothing else.

BASE_DIR=$(cd "$(dirname "$0")" && pwd -P) && cd "$BASE_DIR" || exit 1
# shellcheck source=packaging/kselftest/kselftest/runner.sh
. ./kselftest/runner.sh

usage() {
	echo "Usage: $0 [-l] [-s] [-c COLLECTION] [-t|-S COLLECTION:TEST] [-o SECONDS]"
	echo "  -l lists the tests, -c and -t choose some, -S leaves one out, -s sends their output"
	echo "  to output.log, and -o overrides the time limit."
	exit "$1"
}

# Prints the tests whose collection or whole name is $1.
lookup() {
	awk -F: -v name="$1" '$0 == name || $1 == name { print; found = 1 } END { exit !found }' \
		kselftest-list.txt || { echo "No such test or collection: $1" >&2 && false; }
}

chosen='' omitted=''
while [ $# -gt 0 ]; do
	case $1 in
	-l | --list) exec cat kselftest-list.txt ;;
	-s | --summary) logfile=$BASE_DIR/output.log && : >"$logfile" ;;
	-c | --collection | -t | --test) chosen="$chosen $(lookup "${2-}")" && shift ;;
	-S | --skip) omitted="$omitted $(lookup "${2-}")" && shift ;;
	-o | --override-timeout) [ "${2:-0}" -gt 0 ] && kselftest_override_timeout=$2 && shift ;;
	-h | --help) usage 0 ;;
	*) false ;;
	esac || usage 1 >&2
	shift
done

for entry in ${chosen:-$(cat kselftest-list.txt)}; do
	echo "$omitted" | tr ' ' '\n' | grep -qxF "$entry" || set -- "$@" "$entry"
done

ktap_print_header
ktap_set_plan $#
for entry; do
	cd "$BASE_DIR/${entry%%:*}" || exit 1
	run_many "${entry#*:}"
done
ktap_print_totals
[ "$KTAP_CNT_FAIL" = 0 ]
