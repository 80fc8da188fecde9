# SPDX-License-Identifier: GPL-2.0-only OR MIT
# shellcheck shell=sh disable=SC2034
# Sourced by run_kselftest.sh: the ane project's, or the kernel's, whose names these are.

KSFT_PASS=0 KSFT_FAIL=1
KTAP_CNT_FAIL=0 KTAP_CNT_PASS=0 KTAP_CNT_SKIP=0 number=0
logfile='' kselftest_override_timeout=''

ktap_print_header() { echo "TAP version 13"; }
ktap_set_plan() { echo "1..$1"; }
ktap_print_totals() { echo "# Totals: pass:$KTAP_CNT_PASS fail:$KTAP_CNT_FAIL skip:$KTAP_CNT_SKIP"; }

nest() {
	if [ -n "$logfile" ]; then sed 's/^/# /' >>"$logfile"; else sed 's/^/# /'; fi
}

# Runs the named tests of the current folder.
run_many() {
	limit=${kselftest_override_timeout:-$(sed -n 's/^timeout=//p' settings 2>/dev/null)}
	for test; do
		number=$((number + 1))
		title="selftests: ${PWD#"$BASE_DIR"/}: $test"
		echo "# $title"
		# The status leaves the pipeline by descriptor 3, and the output by 4.
		{ status=$({ {
			# shellcheck disable=SC2086
			timeout "${limit:-45}" "./$test" ${KSELFTEST_ARGS-} 2>&1 3>&- 4>&-
			echo $? >&3
		} | nest >&4; } 3>&1); } 4>&1
		case $status in
		0 | 2) KTAP_CNT_PASS=$((KTAP_CNT_PASS + 1)) && echo "ok $number $title" ;;
		4) KTAP_CNT_SKIP=$((KTAP_CNT_SKIP + 1)) && echo "ok $number $title # SKIP" ;;
		*) KTAP_CNT_FAIL=$((KTAP_CNT_FAIL + 1)) && echo "not ok $number $title # exit=$status" ;;
		esac
	done
}
