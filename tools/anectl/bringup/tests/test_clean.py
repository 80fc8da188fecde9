# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""anectl bringup on chips that behave, and whatever its user may do meanwhile."""

import json
import re
import subprocess

import pytest
from anerig.paths import BUILD
from boots import (BARE, BRINGUP, as_nobody, assert_clean, assert_same_trace, attempts, boot,
                   not_passed, step)

LIST = "/var/lib/ane/failed-forms"


@pytest.fixture(name="m1", scope="module")
def m1_fixture(tmp_path_factory):
    """A stock M1 just after the packages were installed."""
    return boot(tmp_path_factory.mktemp("m1"), "t8103", {
        "nobody": as_nobody(BRINGUP),
        "unnamed": "anectl bringup",
        "unknown": f"{BRINGUP} --retry form/nonsense",
        "device": "anectl bringup -o /dev/null",
        "full": "mkdir /small && mount -t tmpfs -o size=16k none /small && "
                "anectl bringup -o /small/report.json",
        "untouched": "test ! -e /dev/accel",
        # A selftest that never ends holds the first one in a step.
        "stopped": f"""mv /usr/libexec/kselftests /usr/libexec/hidden
            printf '#!/bin/sh\\ntouch /tmp/waiting; exec sleep 1000' >/usr/bin/ane_interface
            chmod +x /usr/bin/ane_interface
            {BRINGUP} & first=$!
            until [ -e /tmp/waiting ] || ! kill -0 $first; do sleep 0.2; done
            anectl bringup -o /tmp/second.json; echo second: $?
            while kill -INT $first 2>/dev/null; do sleep 0.2; done
            rm /usr/bin/ane_interface; mv /usr/libexec/hidden /usr/libexec/kselftests
            wait $first""",
        "whole": f"umask 077; ANE_SIM=1 {BRINGUP} --sleep",
        "modes": f"stat -c %a /var/lib/ane {LIST} /share/report.json",
        "tracing": "ls /sys/kernel/tracing/instances",
        "again": BRINGUP,
    }, BARE)


def test_a_stock_m1_ends_with_a_clean_report(m1):
    assert_clean(m1["whole"])
    assert step(m1["whole"].report, "sleep")["result"] == "passed"
    assert m1["whole"].report["trace"]["steps"]["nodes"], "the probe was not traced"


def test_the_report_has_versions_and_the_kernels_lines(m1):
    report = m1["whole"].report
    assert report["versions"]["anectl"] and report["versions"]["kernel"]
    assert report["versions"]["driver"]
    assert any("Initialized ane" in line for line in step(report, "nodes")["attempts"][0]["kernel"])


def test_it_leaves_nothing_behind_and_all_can_read_the_list(m1):
    assert m1["modes"].text.split() == ["755", "644", "644"]
    assert m1["tracing"].text == ""


def test_a_finished_bring_up_takes_no_step_again(m1):
    assert m1["again"].status == 0
    assert m1["again"].report["steps"] == m1["whole"].report["steps"]


@pytest.mark.parametrize("name, status, words", [
    ("nobody", 1, "needs root"), ("unnamed", 2, "-o REPORT.json"),
    ("unknown", 2, "form/max-pool/inferred"), ("device", 1, "not a plain file"),
    ("full", 1, "No space left")])
def test_what_cannot_be_recorded_is_not_done(m1, name, status, words):
    assert m1[name].status == status and words in m1[name].text, m1[name]
    assert m1["untouched"].status == 0


def test_a_second_one_is_refused_meanwhile(m1):
    assert "another 'anectl bringup' is running" in m1["stopped"].text
    assert "second: 1" in m1["stopped"].text


def test_ctrl_c_is_no_reset(m1):
    assert m1["stopped"].status == 1 and "Interrupted" in m1["stopped"].text
    assert not not_passed(m1["stopped"].report)
    assert attempts(m1["whole"].report, "selftests/interface") == [
        ("default", "interrupted"), ("default", "passed")]


def test_anectl_has_no_means_to_send_anything():
    imports = subprocess.check_output(["nm", "-Du", BUILD / "bin/anectl"], text=True)
    assert "fsync" in imports
    assert re.findall(r" (socket|connect|getaddrinfo|curl_\w+)\b", imports) == []


def test_an_m2_max_ends_with_a_clean_report_and_no_name(tmp_path):
    # These names are words that the report has otherwise.
    lines = {"whole": f"hostname accel0; SUDO_USER=Initialized {BRINGUP} --sleep"}
    result = boot(tmp_path, "t6021", lines)["whole"]
    assert_clean(result)
    assert "refused" in step(result.report, "sleep")["attempts"][0]["detail"]

    text = json.dumps(result.report)
    assert "<host>" in text and "<user>" in text
    assert "accel0" not in text and "Initialized" not in text and "/share" not in text


@pytest.mark.parametrize("soc, options", [("t6001", ["--no-load"]), ("t8112", BARE)])
def test_the_traces_of_the_other_chips_are_not_stale(tmp_path, soc, options):
    result = boot(tmp_path, soc, {"first": f"{BRINGUP} --only idle"}, options)["first"]
    assert_same_trace(result.report)
    assert result.status == 1 and not not_passed(result.report), result.text
