# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The whole ladder on every chip, and with each kind of fault planted in turn."""

import pytest
from anerig.socs import SOCS
from boots import (BARE, BILINEAR, BRINGUP, HAZARD, OFFSET_AND_GAIN, POOL, assert_clean,
                   assert_same_trace, attempts, boot, not_passed, step)

KERNEL_WARNING = 122
M1_REGISTER = ("ane+0x1c24054:0x10", "read 0x20054 STATUS = 0x11")
M2_REGISTER = ("ane+0x1400048:0x100", "read 0x1400048 STATUS = 0x12a")


def whole(share, soc, options=(), settings=(), status=0, more=""):
    return boot(share, soc, {"whole": BRINGUP + more}, options, settings, status)["whole"]


@pytest.mark.parametrize("soc", SOCS)
def test_clean(tmp_path, soc):
    assert_clean(whole(tmp_path, soc))


@pytest.mark.parametrize("soc", ["t6001", "t8112"])
def test_clean_from_no_nodes_on_the_debug_kernel(tmp_path, soc):
    assert_clean(boot(tmp_path, soc, {"whole": f"{BRINGUP} --sleep"}, [*BARE, "--silent"],
                      kernel="debug")["whole"])


@pytest.mark.parametrize("soc, options, settings", [
    ("t6001", ["--dart", "mainline"], ["job_us=30000", "boot_power=on"]),
    ("t8103", ["--param", "bringup=1"], ["job_us=0", "retain_registers=1"]),
    ("t8112", BARE, ["boot_power=on"]), ("t8112", ["--dart", "mainline"], []),
    ("t8112", [], ["seed=3", "job_us=0"]), ("t6021", BARE, ["seed=8", "firmware_us=5000"])])
def test_traces_do_not_depend_on_time(tmp_path, soc, options, settings):
    assert_same_trace(whole(tmp_path, soc, options, settings, more=" --only idle").report)


@pytest.mark.parametrize("soc", ["t8103", "t6001", "t8112", "t6021"])
def test_faults_in_turn(tmp_path, soc):
    whole(tmp_path, soc, BARE, [f"plant_reset={OFFSET_AND_GAIN}"], HAZARD)
    hung = whole(tmp_path, soc, BARE, [f"plant_hang={BILINEAR}", f"plant_wrong={POOL}"])
    assert ("wedged. Reboot" in hung.text) == (soc == "t6021")

    setting, line = M2_REGISTER if SOCS[soc].firmware else M1_REGISTER
    last = whole(tmp_path, soc, BARE, [f"plant_wrong={POOL}", f"plant_read={setting}"])
    assert last.status == 1 and not_passed(last.report) == {
        "form/offset-and-gain/apple": "reset", "form/bilinear-upsampling/apple": "hung",
        "form/bilinear-upsampling/inferred": "skipped", "form/max-pool/inferred": "wrong"}
    assert step(last.report, "network")["result"] == "passed"
    assert last.report["trace"]["first_difference"]["machine"] == line


def test_a_reset_in_probe_keeps_the_engine_off(tmp_path):
    whole(tmp_path, "t8103", BARE, ["plant_reset_at=ane+0x1c2400c"], HAZARD)
    result = whole(tmp_path, "t8103", BARE, ["plant_reset_at=ane+0x1c2400c"])
    assert not_passed(result.report) == {"nodes": "reset"} and "--retry nodes" in result.text


def test_a_reset_in_the_firmwares_boot_leaves_the_accesses_before_it(tmp_path):
    settings = ["plant_reset_at=ane+0x1400044"]
    for _ in ("addition", "idle"):
        whole(tmp_path, "t6021", ["--param", "boot_pause_ms=200"], settings, HAZARD)
    result = whole(tmp_path, "t6021", [], settings)
    assert not_passed(result.report) == {"addition": "reset", "idle": "reset"}
    assert "No addition has passed" in result.text
    assert any("BRIDGE" in line
               for line in step(result.report, "addition")["attempts"][0]["last_accesses"])


def test_an_oops_stops_it_and_bars_the_step(tmp_path):
    lines = {"oops": f"""echo 0 >/proc/sys/kernel/panic_on_oops; rm -r /usr/libexec/kselftests
        printf '#!/bin/sh\\necho oops >/sys/kernel/debug/rig/provoke' >/usr/bin/ane_interface
        chmod +x /usr/bin/ane_interface; {BRINGUP}"""}
    result = boot(tmp_path, "t8103", lines, status=KERNEL_WARNING)["oops"]
    assert "has had an oops. Reboot" in result.text
    assert result.report["steps"][-1]["result"] == "not taken"

    result = whole(tmp_path, "t8103", more=" --only selftests/interface")
    assert not_passed(result.report) == {"selftests/interface": "crashed"}


def test_it_goes_on_after_one_addition_has_hung(tmp_path):
    report = whole(tmp_path, "t8103", [], ["hang_jobs=1"], more=" --only form/softmax").report
    assert attempts(report, "addition") == [("default", "hung"), ("bringup=1", "passed")]
    assert attempts(report, "form/softmax/apple") == [("default", "passed")]


def test_a_fault_that_only_the_network_shows_is_remembered(tmp_path):
    result = whole(tmp_path, "t8103", [], ["plant_wrong=Cout:288+Sx:2"], more=" --only network")
    assert not_passed(result.report) == {"network": "wrong"}
    assert [(each["form"], each["step"]) for each in result.report["failed_forms"]] == [
        ("depthwise convolution, stride 2", "network")]


def test_missing_firmware_is_named_and_blames_no_form(tmp_path):
    result = whole(tmp_path, "t8112", ["--no-firmware"])
    assert not_passed(result.report) == {"addition": "failed", "idle": "failed"}
    assert "anectl firmware" in result.text and not result.report["failed_forms"]
