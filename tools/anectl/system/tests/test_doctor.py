# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The verdicts of anectl doctor, and that looking leaves the engine off. One boot a family."""

import shlex
import subprocess
from pathlib import Path

import pytest
from anerig import kernel
from anerig.paths import CROSS_COMPILE
from anerig.socs import SOCS
from session import DOCTOR, NODE, QUICK, Session, as_nobody, boot, failed, succeeded

DEVICE = "/sys/class/accel/accel0/device"
MODULES = "/lib/modules/$(uname -r)"
TIMEOUT = "/sys/module/ane/parameters/timeout_ms"
CONTROL = "python3 -IS /control.py"
OPTIONS: list[str | Path] = [
    *QUICK, "--add", f"{Path(__file__).with_name('control.py')}=/control.py",
    "--allow", r"\.ane: "]
# With no delay, any power-on is soon counted as a cycle.
IDLE = (f"echo 0 >{DEVICE}/power/autosuspend_delay_ms && "
        "while grep -Eq '^ane_(set[0-9]|sys_cpu) +on' /sys/kernel/debug/pm_genpd/pm_genpd_summary; "
        f"do sleep 0.1; done && {CONTROL}")
AWAIT_DUMP = "until test -e /sys/class/devcoredump/devcd*; do sleep 0.1; done"
DROP_DUMP = ("echo 1 >$(echo /sys/class/devcoredump/devcd*)/data && "
             "while test -e /sys/class/devcoredump/devcd*; do sleep 0.1; done")

RELEASES = {
    "fedora": 'NAME="Fedora Linux Asahi Remix"\nID=fedora-asahi-remix\nID_LIKE=fedora',
    "arch": "ID=archarm\nID_LIKE=arch",
    "ubuntu": 'ID="pop"\nID_LIKE="ubuntu debian"',
    "other": "ID=gentoo\nVARIANT_ID=fedora",
}
UNAME = """
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>
int uname(struct utsname *names)
{
    syscall(SYS_uname, names);
    strcpy(names->release, getenv("RELEASE"));
    return 0;
}
"""
FOREIGN = """
#include <linux/module.h>
static int timeout_ms;
module_param(timeout_ms, int, 0444);
static int __init start(void) { return 0; }
static void __exit stop(void) {}
module_init(start);
module_exit(stop);
MODULE_DESCRIPTION("Apple Neural Engine driver");
MODULE_VERSION("1.0.0");
MODULE_LICENSE("GPL");
"""


def hiding(folder: str, command: str) -> str:
    """As container engines hide /sys/firmware."""
    return f"unshare -m sh -c {shlex.quote(f'mount -t tmpfs none {folder} && {command}')}"


def on(distribution: str, command: str) -> str:
    return f"cp /share/{distribution} /etc/os-release && {command}"


def running(release: str) -> str:
    return f"RELEASE={release} LD_PRELOAD=/share/uname.so {DOCTOR}"


def looking(*more: str) -> dict[str, str]:
    commands = ["anectl info", "anectl info --json", "anectl doctor", "! anectl dump",
                hiding("/sys/firmware", "anectl doctor"), *more]
    return {"idle": IDLE, "look": " && ".join(commands), "still_idle": IDLE}


def prepare(share: Path) -> None:
    for name, text in RELEASES.items():
        (share / name).write_text(text + "\n")
    subprocess.run([f"{CROSS_COMPILE}gcc", "-shared", "-xc", "-o", share / "uname.so", "-"],
                   input=UNAME, text=True, check=True)
    (share / "foreign").mkdir()
    (share / "foreign/ane.c").write_text(FOREIGN)
    (share / "foreign/Kbuild").write_text("obj-m := ane.o\n")
    subprocess.run([*kernel.guest("release").make, "-s", f"M={share}/foreign", "modules"],
                   check=True)


@pytest.fixture(name="m1", scope="module")
def m1_fixture(tmp_path_factory: pytest.TempPathFactory) -> Session:
    share = tmp_path_factory.mktemp("m1")
    prepare(share)
    dkms = "/var/lib/dkms/theirs"
    return boot(share, OPTIONS, {
        **looking(),
        "woken": f"true <{NODE} && {IDLE}",
        "healthy": "anectl doctor",

        "container": hiding("/sys/firmware", DOCTOR),
        "container_text": hiding("/sys/firmware", "anectl doctor"),
        "container_enable": hiding("/sys/firmware", "anectl enable"),
        "no_sysfs": hiding("/sys", DOCTOR),
        "no_node": hiding("/sys/firmware", f"mount -t tmpfs none /dev/accel && {DOCTOR}"),
        "toolbox": hiding("/lib/modules", f"mount -t tmpfs none /run && : >/run/.containerenv && "
                                          f"{DOCTOR}"),

        "hang": f"echo 30 >{TIMEOUT} && {CONTROL} hang_jobs=1 && ! anectl smoke && "
                f"echo 0 >{TIMEOUT} && {AWAIT_DUMP}",
        "failed": DOCTOR,
        "failed_container": hiding("/sys", "anectl doctor"),
        "reloaded": f"anectl disable >&2 && modprobe ane && {DOCTOR}",
        "hang_again": f"{DROP_DUMP} && echo 30 >{TIMEOUT} && {CONTROL} hang_jobs=1 && "
                      f"! anectl smoke && echo 0 >{TIMEOUT} && {AWAIT_DUMP} && {DROP_DUMP}",
        "no_dump": f"chmod 666 {NODE} && {as_nobody(DOCTOR)}",
        "passed_since": f"anectl smoke >&2 && {DOCTOR}",
        "passed_since_text": as_nobody("anectl doctor"),

        "linux_7_1": running("7.1.13-402.asahi.fc44.aarch64+16k"),
        "linux_7_10": running("7.10.1"),
        **{f"old_{name}": on(name, running("7.0.13-400")) for name in RELEASES},

        "older": f"mkdir {MODULES}/updates && v=$(cat /sys/module/ane/version) && "
                 f"sed \"s/version=$v/version=0${{v#?}}/\" {MODULES}/extra/ane.ko "
                 f">{MODULES}/updates/ane.ko && depmod && {DOCTOR}",
        "older_loaded": f"rmmod ane && modprobe ane && {DOCTOR}",
        "shadowed": f"rmmod ane && cp /share/foreign/ane.ko {MODULES}/updates && depmod && "
                    f"mkdir -p {dkms}/2/k/aarch64/module && : >{dkms}/2/k/aarch64/module/ane.ko.xz "
                    f"&& ln -s 2/k/aarch64 {dkms}/kernel-$(uname -r)-aarch64 && {DOCTOR}",
        "shadowed_enable": "anectl enable",
        "foreign": f"modprobe ane && rm {MODULES}/updates/ane.ko && depmod && {DOCTOR}",
        "foreign_enable": "anectl enable",

        "uninstall": f"rmmod ane ane_overlay && rm {MODULES}/extra/ane*.ko && "
                     f"depmod && echo linux-edge >{MODULES}/pkgbase",
        **{f"headers_{name}": on(name, DOCTOR) for name in RELEASES},
        "no_source": f"mkdir {MODULES}/build && : >{MODULES}/build/Makefile && {DOCTOR}",
        "not_built": f"mkdir -p /var/lib/dkms/ane/0.9/source && {DOCTOR}",
        "removed_kernel": hiding("/lib/modules", DOCTOR),
    })


@pytest.fixture(name="m2", scope="module")
def m2_fixture(tmp_path_factory: pytest.TempPathFactory) -> Session:
    def stub(version: str, command: str) -> str:
        chosen = "/sys/firmware/devicetree/base/chosen"
        return hiding(chosen, f"printf '{version}\\0' >{chosen}/asahi,os-fw-version && {command}")

    return boot(tmp_path_factory.mktemp("m2"), [*OPTIONS, "--soc", "t8112"], {
        **looking("anectl firmware"),
        "container": hiding("/sys/firmware", DOCTOR),
        "waived": stub("14.8.3", DOCTOR),
        "refused_load": f"{CONTROL} 'firmware_fault=refuse;firmware_fault_at=load' && "
                        f"! anectl smoke >&2 && {DOCTOR}",
        "no_waiver": "rmmod ane && rm /etc/modprobe.d/rig.conf "
                     f"/lib/firmware/{SOCS['t8112'].firmware}",
        "other_stub": stub("14.8.3", DOCTOR),
        "other_stub_enable": stub("14.8.3", "anectl enable --untested"),
        "right_stub": stub("13.5", DOCTOR),
    })


@pytest.mark.parametrize("family", ["m1", "m2"])
def test_looking_leaves_an_idle_engine_off(family: str, request: pytest.FixtureRequest) -> None:
    session = request.getfixturevalue(family)
    succeeded(session, "idle", "look", "still_idle")
    assert session["still_idle"].out == session["idle"].out
    assert "off until the next job" in session["look"].out


def test_a_plain_open_still_wakes_an_m1(m1: Session) -> None:
    assert int(m1["woken"].out.split()[0]) == int(m1["idle"].out.split()[0]) + 1


def test_a_healthy_machine(m1: Session) -> None:
    assert m1["healthy"].status == 0 and "Nothing is wrong." in m1["healthy"].out


def test_a_container_does_not_deny_the_mac(m1: Session, m2: Session) -> None:
    succeeded(m1, "container", "container_text", "no_sysfs", "toolbox")
    for result in (m1["container"], m1["no_sysfs"]):
        assert result.check("chip")[:2] == ("ok", "M1 (t8103)")
        assert [result.check(name)[0] for name in ("binding", "permission", "engine", "jobs",
                                                   "headers", "overlay")] == [
            "ok", "ok", "ok", "ok", "unknown", "unknown"]
    assert "can't see the device tree" in m1["container_text"].out
    assert "Nothing is wrong" not in m1["container_text"].out
    assert [m1["toolbox"].check(name)[0] for name in ("dkms", "darts")] == ["unknown", "ok"]
    assert m2["container"].check("firmware")[0] == "unknown" and m2["container"].status == 0
    failed(m1, "container_enable", "on the host")


def test_a_container_without_the_node(m1: Session) -> None:
    check, detail, _ = m1["no_node"].problem
    assert check == "permission" and f"--device {NODE}" in detail


def test_a_failed_job_is_a_problem_until_one_passes(m1: Session) -> None:
    succeeded(m1, "hang", "hang_again", "passed_since")
    check, detail, fix = m1["failed"].problem
    assert (check, fix) == ("jobs", "sudo anectl dump") and "1 timed out" in detail
    assert m1["no_dump"].problem[::2] == ("jobs", "anectl smoke")
    assert m1["passed_since"].check("jobs")[0] == "warning"
    for name in ("passed_since_text", "failed_container"):
        assert "1 timed out" in m1[name].out and "Nothing is wrong" not in m1[name].out


def test_a_dump_outlasts_disable(m1: Session) -> None:
    assert m1["reloaded"].check("jobs")[::2] == ("warning", "sudo anectl dump")


def test_a_failure_before_any_job_starts(m2: Session) -> None:
    check, detail, _ = m2["refused_load"].problem
    assert check == "jobs" and "before a job could start" in detail


def test_kernels_from_7_1_are_accepted(m1: Session) -> None:
    assert m1["linux_7_1"].check("kernel")[0] == "ok"
    assert m1["linux_7_10"].check("kernel")[0] == "ok"


@pytest.mark.parametrize("name, headers, upgrade", [
    ("fedora", 'sudo dnf install "kernel-devel-uname-r = $(uname -r)"',
     "sudo dnf upgrade --refresh && sudo reboot"),
    ("arch", "sudo pacman -Syu linux-edge-headers", "sudo pacman -Syu && sudo reboot"),
    ("ubuntu", "sudo apt install linux-headers-$(uname -r)",
     "sudo apt update && sudo apt full-upgrade && sudo reboot"),
    ("other", None, None),
])
def test_advice_fits_the_distribution(name: str, headers: str, upgrade: str, m1: Session) -> None:
    assert m1[f"headers_{name}"].problem[::2] == ("headers", headers)
    assert m1[f"old_{name}"].problem[::2] == ("kernel", upgrade)
    assert "Upgrade the whole system" in m1[f"old_{name}"].problem[1]


def test_doctor_follows_dkms_step_by_step(m1: Session) -> None:
    check, detail, _ = m1["no_source"].problem
    assert check == "dkms" and "ane-dkms" in detail
    assert m1["not_built"].problem[::2] == ("dkms", "sudo dkms install ane/0.9")
    assert m1["removed_kernel"].problem[::2] == ("kernel", "sudo reboot")


def test_our_module_at_another_version_is_a_warning(m1: Session) -> None:
    assert m1["passed_since"].check("module")[0] == "ok"
    assert m1["older"].check("module")[::2] == ("warning", "sudo reboot")
    status, detail, _ = m1["older_loaded"].check("module")
    assert status == "warning" and detail.startswith("the driver is 0.")


def test_a_module_that_is_not_ours(m1: Session) -> None:
    check, detail, fix = m1["shadowed"].problem
    assert (check, fix) == ("module", "sudo dkms remove theirs/2 --all")
    assert "updates/ane.ko" in detail
    check, detail, _ = m1["foreign"].problem
    assert check == "module" and "is loaded" in detail
    failed(m1, "shadowed_enable", "another project's driver")
    failed(m1, "foreign_enable", "another project's driver")


def test_an_m2_under_another_boot_stub(m2: Session) -> None:
    check, detail, fix = m2["other_stub"].problem
    assert check == "boot-stub" and "14.8.3" in detail and "firmware_sha256=af587dfa" in fix
    failed(m2, "other_stub_enable", "boot stub of macOS 14.8.3")
    assert m2["right_stub"].check("boot-stub")[0] == "ok"
    assert m2["waived"].check("boot-stub")[0] == "note" and m2["waived"].status == 0
