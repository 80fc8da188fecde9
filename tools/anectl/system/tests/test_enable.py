# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""anectl enable, disable and doctor, and the overlay module, in the guest.

A boot is dear, so each fixture takes one through many states and the tests look at the record.
"""

from pathlib import Path

import pytest
import trees
from anerig import fdt
from anerig.socs import SOCS
from session import BARE, DOCTOR, NODE, QUICK, Session, as_nobody, boot, failed, succeeded

GUARD = "/var/lib/ane/boot-guard"
STATS = "cat /sys/class/accel/accel0/device/ane_stats"
NODES = "find /sys/firmware/devicetree/base -type d"
EVERYTHING = "cd /sys/firmware/devicetree/base && find . && find . -name status | xargs cat"
# /var/lib/ane is on the host, so that it outlasts a boot.
DISK = "mkdir -p /var/lib /share/state && ln -s /share/state /var/lib/ane"
AWAIT_CLEAR = f"for i in $(seq 300); do [ -e {GUARD} ] || exit 0; sleep 0.2; done; exit 1"
# The guest has no systemd. packaging/tests has the real one read the unit.
SYSTEMCTL = """printf '%s\\n' '#!/bin/sh' 'case $* in
"enable ane.service") touch /run/unit ;;
"disable ane.service") rm /run/unit ;;
"is-enabled --quiet ane.service") test -e /run/unit ;;
--version) ;;
*) exit 9 ;;
esac' >/usr/bin/systemctl && chmod +x /usr/bin/systemctl"""


@pytest.fixture(name="disk", scope="module")
def disk_fixture(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("disk")


@pytest.fixture(name="cut", scope="module")
def cut_fixture(disk: Path) -> Session:
    """A stock M1, which loses its power just after the unit has run."""
    return boot(disk, [*BARE, *QUICK], {
        "disk": DISK,
        "aliases": "grep -w ane_overlay /lib/modules/*/modules.alias",
        "no_node": DOCTOR,
        "no_node_text": "anectl doctor",
        "not_root": as_nobody("anectl enable"),
        "no_systemd": "anectl enable --persistent",
        "untouched": f"test ! -e {GUARD} && ! {NODES} | grep /ane@",
        "unit": "anectl enable --at-boot --json",
        "stats": STATS,
    }, end="poweroff -f -n", status=125)


@pytest.fixture(name="after", scope="module")
def after_fixture(cut: Session, disk: Path) -> Session:
    """The same machine's next boot."""
    succeeded(cut, "unit")
    return boot(disk, [*BARE, *QUICK], {
        "disk": f"{DISK} && {SYSTEMCTL} && hostname private-name",
        "unit": "anectl enable --at-boot",
        "unit_again": "anectl enable --at-boot",
        "no_nodes": f"! {NODES} | grep /ane@",
        "guarded": DOCTOR,
        "disable_guarded": "anectl disable",
        "still_guarded": DOCTOR,
        "unit_after_disable": "anectl enable --at-boot",
        "unloadable": "unshare -m sh -c 'mount -t tmpfs none /lib/modules && anectl enable'",
        "unit_after_failure": "anectl enable --at-boot",
        "enable": "anectl enable --persistent --guard-seconds 3600 --json",
        "armed": f"test -e {GUARD} && test -e /run/unit",
        "shutdown": f"kill -TERM $(pidof anectl) && {AWAIT_CLEAR}",
        "healthy": DOCTOR,
        "no_udev": as_nobody(DOCTOR),
        "no_group": f"chgrp render {NODE} && chmod 660 {NODE} && {as_nobody(DOCTOR)}",
        "in_group": as_nobody(DOCTOR, groups=f'os.stat("{NODE}").st_gid'),
        "nodes": NODES,
        "busy": f"anectl disable 3<{NODE}",
        "disable": "test ! -e /run/unit && touch /run/unit && anectl disable --json",
        "off": f"test ! -e /run/unit && test ! -e {NODE} && test ! -e /sys/module/ane",
        "unloaded": DOCTOR,
        "again": "rmmod ane_overlay && modprobe ane_overlay && anectl enable --guard-seconds 1",
        "expired": AWAIT_CLEAR,
        "mode": f"umask 077; anectl enable --guard-seconds 3600 >&2 && stat -c %a {GUARD} && "
                f"kill -TERM $(pidof anectl) && {AWAIT_CLEAR}",
        "twice": "anectl enable --guard-seconds 3600 && first=$(pidof anectl) && "
                 "anectl enable --guard-seconds 3600 && kill -TERM $first && "
                 f"while kill -0 $first; do sleep 0.2; done && test -e {GUARD}",
        "nodes_again": NODES,
        "domains": "cat /sys/kernel/debug/pm_genpd/pm_genpd_summary",
    })


def test_nothing_loads_the_overlay_unasked(cut: Session) -> None:
    assert (cut["aliases"].status, cut["aliases"].out) == (1, "")


def test_doctor_on_no_node(cut: Session) -> None:
    assert cut["no_node"].problem == (
        "overlay", "the device tree has no node for the engine", "sudo anectl enable")
    assert cut["no_node_text"].out.endswith("no node for the engine\n\nRun: sudo anectl enable\n")


def test_a_refused_enable_changes_nothing(cut: Session) -> None:
    failed(cut, "not_root", "needs root")
    failed(cut, "no_systemd", "needs systemd")
    succeeded(cut, "untouched")


def test_the_unit_runs_no_job(cut: Session) -> None:
    assert cut["unit"].json == {
        "chip": "t8103", "device": NODE, "guard_seconds": 120, "first_use_blocks_sleep": False,
        "smoke_passed": None, "made_persistent": False}
    assert "jobs 0" in cut["stats"].out.splitlines()


def test_a_boot_cut_short_keeps_the_next_from_trying(after: Session) -> None:
    failed(after, "unit", "the machine died")
    failed(after, "unit_again", "the machine died")
    succeeded(after, "no_nodes")
    assert after["guarded"].problem[::2] == ("boot-guard", "sudo anectl enable")


def test_disable_keeps_the_record_of_a_crash(after: Session) -> None:
    assert "The crash stays on record" in after["disable_guarded"].out
    assert after["still_guarded"].problem[0] == "boot-guard"
    failed(after, "unit_after_disable", "the machine died")


def test_an_enable_that_loads_nothing_keeps_the_record(after: Session) -> None:
    failed(after, "unloadable", "modprobe")
    failed(after, "unit_after_failure", "the machine died")


def test_any_user_can_read_the_guard(after: Session) -> None:
    assert after["mode"].out == "644\n"


def test_enable_runs_the_smoke_test_and_turns_the_unit_on(after: Session) -> None:
    succeeded(after, "enable", "armed")
    assert after["enable"].json["smoke_passed"] and after["enable"].json["made_persistent"]


def test_the_guard_clears_at_shutdown_and_with_time(after: Session) -> None:
    succeeded(after, "shutdown", "again", "expired")


def test_an_earlier_enable_does_not_clear_the_guard_of_a_later_one(after: Session) -> None:
    succeeded(after, "twice")


def test_doctor_on_a_healthy_machine(after: Session) -> None:
    succeeded(after, "healthy", "in_group")
    assert [check["check"] for check in after["healthy"].json["checks"]] == [
        "chip", "page-size", "kernel", "module", "headers", "dkms", "sleep", "boot-stub",
        "firmware", "wiring", "bring-up", "boot-guard", "overlay", "darts", "binding",
        "permission", "engine", "jobs"]


def test_doctor_on_no_permission(after: Session) -> None:
    check, _, fix = after["no_udev"].problem
    assert check == "permission" and "udevadm trigger" in fix
    assert after["no_group"].problem[::2] == ("permission", 'sudo usermod -aG render "$USER"')


def test_the_report_names_no_user_and_no_host(after: Session) -> None:
    for name in ("no_group", "in_group"):
        assert "nobody" not in after[name].out and "private-name" not in after[name].out


def test_disable_unloads_the_driver_and_leaves_the_nodes(after: Session) -> None:
    failed(after, "busy", "the driver is in use")
    assert after["busy"].out == "ane.service is off.\n"
    assert after["disable"].json == {
        "was_persistent": True, "was_loaded": True, "in_boot_image": False}
    succeeded(after, "off")
    assert after["unloaded"].problem == (
        "binding", "the driver is not loaded", "sudo anectl enable")


def test_a_second_overlay_adds_nothing(after: Session) -> None:
    assert after["nodes_again"].out == after["nodes"].out
    assert after["domains"].out.count("\nane_set5 ") == 1


def test_loading_the_modules_twice_leaks_nothing(tmp_path: Path) -> None:
    load = f"modprobe ane && modprobe ane_overlay && until test -e {NODE}; do sleep 0.2; done"
    succeeded(boot(tmp_path, [*BARE, "--cpus", "1", "--kmemleak"], {
        "twice": f"{load} && rmmod ane ane_overlay && {load}"}), "twice")


@pytest.fixture(name="fork", scope="module")
def fork_fixture(tmp_path_factory: pytest.TempPathFactory) -> Session:
    """An M1 Max with disabled nodes. With mainline's apple-dart, a hang wedges it."""
    share = tmp_path_factory.mktemp("fork")
    return boot(share, [
        *BARE, "--no-dart", "--soc", "t6001", "--dart", "mainline", "--set", "hang_jobs=1",
        "--dtb", trees.disabled("t6001", share / "tree.dtb"), "--param", "timeout_ms=30",
        "--cpus", "1", "--allow", r"\.ane: ",
    ], {
        "nodes": NODES,
        "disabled": DOCTOR,
        "no_dart": f"insmod /lib/modules/*/extra/ane_overlay.ko && {DOCTOR}",
        "nodes_again": NODES,
        "systemctl": SYSTEMCTL,
        "hang": "anectl enable --persistent",
        "unit_off": "test ! -e /run/unit",
        "wedged": DOCTOR,
    })


def test_doctor_on_a_disabled_node(fork: Session) -> None:
    assert fork["disabled"].problem == (
        "overlay", "/soc/ane@285c04000 is disabled", "sudo anectl enable")
    assert fork["nodes_again"].out == fork["nodes"].out


def test_doctor_on_apple_dart_missing(fork: Session) -> None:
    assert fork["no_dart"].problem[::2] == ("darts", "sudo modprobe apple-dart")


def test_a_failed_smoke_test_leaves_the_unit_off(fork: Session) -> None:
    failed(fork, "hang", "the smoke test failed")
    succeeded(fork, "unit_off")


def test_doctor_on_a_wedged_engine(fork: Session) -> None:
    check, detail, fix = fork["wedged"].problem
    assert check == "engine" and "wedged" in detail and fix.endswith("285c04000.ane/reset")


def test_an_unknown_chip(tmp_path: Path) -> None:
    root = trees.read(trees.stock("t8103"))
    root.properties["compatible"] = fdt.strings("apple,j504", "apple,t8122", "apple,arm-platform")
    session = boot(tmp_path, [*BARE, *QUICK, "--dtb", trees.save(root, tmp_path / "tree.dtb"),
                              "--allow", "ane_overlay: this is not a Mac of the M1 or M2"], {
        "doctor": DOCTOR, "enable": "anectl enable --untested", "module": "modprobe ane_overlay"})
    check, detail, _ = session["doctor"].problem
    assert check == "chip" and "the chip is t8122" in detail
    failed(session, "enable", "the chip is t8122")
    failed(session, "module", "No such device")


def test_a_missing_supplier_leaves_the_live_tree_as_it_was(tmp_path: Path) -> None:
    root = trees.read(trees.stock("t6021"))
    # The overlay refers to this one last, after three DARTs that it could add.
    for node in root.walk():
        if node.strings("label") == ["ane_cpu"]:
            node.properties["label"] = fdt.strings("ane_other")
    session = boot(tmp_path, [
        *BARE, *QUICK, "--soc", "t6021", "--dtb", trees.save(root, tmp_path / "tree.dtb"),
        "--allow", "ane_overlay: .* has no node for &ps_ane_cpu"], {
        "doctor": DOCTOR, "before": EVERYTHING, "enable": "anectl enable",
        "module": "modprobe ane_overlay", "after": EVERYTHING,
        "restart": f"echo options ane restart=1 >/etc/modprobe.d/z.conf && {DOCTOR}"})
    failed(session, "enable", "has no node for &ps_ane_cpu")
    failed(session, "module", "Invalid argument")
    assert session["after"].out == session["before"].out
    assert [session[name].check("sleep")[0] for name in ("doctor", "restart")] == ["note", "ok"]


def test_enable_warns_that_the_first_job_blocks_sleep(tmp_path: Path) -> None:
    session = boot(tmp_path, [*BARE, *QUICK, "--soc", "t6020"],
                   {"enable": "anectl enable --no-smoke"})
    succeeded(session, "enable")
    assert session["enable"].err.startswith("On this chip the first job starts firmware")


@pytest.mark.parametrize("status", ["disabled", "okay"])
def test_darts_in_another_domain_are_refused_with_nothing_switched_on(
        status: str, tmp_path: Path) -> None:
    root = trees.read(trees.merged(trees.stock("t6022"), tmp_path / "tree.dtb"))
    darts = trees.darts(root)
    for node in (*darts, *trees.engines(root)):
        node.properties["status"] = fdt.strings(status)
    for dart in darts[1:]:
        dart.properties["power-domains"] = trees.labelled(root, "ane_cpu").properties["phandle"]
    session = boot(tmp_path, [
        *BARE, *QUICK, "--no-dart", "--soc", "t6022", "--allow", "ane_overlay: .* unlike ours",
        "--dtb", trees.save(root, tmp_path / "tree.dtb")], {
        "before": EVERYTHING, "doctor": DOCTOR, "enable": "anectl enable",
        "untouched": f"test ! -e {GUARD} && ! grep -e ^ane -e ^apple_dart /proc/modules",
        "module": "insmod /lib/modules/*/extra/ane_overlay.ko", "log": "dmesg",
        "after": EVERYTHING})

    message = "iommu@285810000 is wired unlike ours: its power-domains has ane_cpu where we have "
    failed(session, "enable", message + "ane_sys")
    succeeded(session, "untouched")
    assert session["module"].status != 0 and message in session["log"].out
    assert session["after"].out == session["before"].out
    check, detail, fix = session["doctor"].problem
    assert (check, fix) == ("wiring", None) and message in detail


@pytest.fixture(name="m2", scope="module")
def m2_fixture(tmp_path_factory: pytest.TempPathFactory) -> Session:
    share = tmp_path_factory.mktemp("m2")
    image = f"/lib/firmware/{SOCS['t8112'].firmware}"
    vendor = image.replace("/apple/", "/vendor/apple/")
    install = "anectl firmware /tmp/image --sha256 $(sha256sum </tmp/image | cut -c-64)"
    tree = trees.disabled("t8112", share / "dtb")
    return boot(share, [*BARE, *QUICK, "--soc", "t8112", "--dtb", tree], {
        "missing": f"mv {image} /tmp/image && {DOCTOR}",
        "missing_enable": "anectl enable --untested",
        "wrong": f"echo wrong >{image} && {DOCTOR}",
        "wrong_status": "anectl firmware --json",
        "hidden": f"mkdir -p {Path(vendor).parent} && mv {image} {vendor} && {install}",
        "hidden_doctor": DOCTOR,
        "right_status": f"rm {vendor} && anectl firmware --json",
        "no_flag": "anectl enable",
        "no_flag_at_boot": "anectl enable --at-boot",
        "enable": f"{SYSTEMCTL} && anectl enable --untested --persistent --json",
        "at_boot": "anectl enable --at-boot",
        "healthy": DOCTOR,
        "disable": "anectl disable && test ! -e /var/lib/ane/untested",
    })


def test_doctor_on_missing_and_wrong_firmware(m2: Session) -> None:
    for name, words in (("missing", "is not installed"), ("wrong", "is not the firmware of")):
        check, detail, fix = m2[name].problem
        assert (check, fix) == ("firmware", "sudo anectl firmware --download") and words in detail
    failed(m2, "missing_enable", "is not installed")
    assert m2["wrong_status"].status == 1 and not m2["wrong_status"].json["ok"]
    assert m2["right_status"].status == 0 and m2["right_status"].json["ok"]


def test_a_wrong_vendor_copy_is_not_overlooked(m2: Session) -> None:
    failed(m2, "hidden", "the kernel finds /lib/firmware/vendor/")
    assert m2["hidden_doctor"].problem[2].startswith("sudo rm /lib/firmware/vendor/")


def test_a_chip_with_no_result_on_record_needs_a_flag_once(m2: Session) -> None:
    failed(m2, "no_flag", "--untested")
    failed(m2, "no_flag_at_boot", "--untested")
    succeeded(m2, "enable", "at_boot", "healthy", "disable")
    assert m2["enable"].json["smoke_passed"] and not m2["enable"].json["first_use_blocks_sleep"]
