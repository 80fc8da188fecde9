# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The contract of rig/run, on real boots. A boot is slow, so each serves several tests."""

import json
import os
import pty
import random
import select
import shlex
import subprocess
from types import SimpleNamespace

import pytest

from anerig import kernel, kernellog
from anerig.paths import RIG
from anerig.run import HAZARD, KERNEL_WARNING, RIG_FAILURE, TIME_OUT

PROVOKE = "/sys/kernel/debug/rig/provoke"
ARGUMENTS = [b"", b"a b", b"$HOME `id` *", b"'\"\\", b"line\nbreak", b"\xff\xfe", b"--", b"-h"]
NOISE = random.Random(1).randbytes(700_000)


def rig(*arguments, stdin=b""):
    return subprocess.run([RIG / "run", *arguments], input=stdin, capture_output=True, check=False)


def bare(*arguments):
    """A boot that needs neither the driver nor the project's programs."""
    return rig("--tools=none", "--no-load", "--cpus=1", *arguments)


def provoking(*faults):
    return ["--", "sh", "-c", "; ".join(f"echo {fault} >{PROVOKE}" for fault in faults)]


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a, b")
    (folder / "in").write_text("from the host")
    script = f"""
        cat; echo to stderr >/dev/stderr
        cd /share; printf '%s\\0' "$@" >arguments; id -u >user; cp in copy
        cat /opt/new/file >added
        echo message >{PROVOKE}; echo hazard >{PROVOKE}
        rmmod ane && modprobe ane && cat /sys/module/ane/parameters/timeout_ms >parameter
        for i in 1 2 3; do
            w=/usr/share/ane/workloads/h13/relu
            anectl run $w/program.hwx -i $w/in0.npy -o /tmp/out.npy >&2
        done
        echo +2 >/sys/class/rtc/rtc0/wakealarm; echo freeze >/sys/power/state
        python3 -c 'import numpy; print(numpy.arange(5).sum())' >numpy
        cat /sys/devices/system/cpu/cpufreq/policy0/scaling_driver >cpufreq
        sleep 1000 &
        exit 7"""
    result = rig("--share", folder, "--add", f"{folder}/in=/opt/new/file", "--set", "hazards=warn",
                 "--set", "job_us=5000", "--param", "timeout_ms=4321", "--stats", folder / "stats",
                 "--silent", "--allow", "a provoked message", "--log", folder / "log",
                 "--", "sh", "-c", script, "sh", *ARGUMENTS, stdin=NOISE)
    print(result.stderr.decode())
    return SimpleNamespace(result=result, file=lambda name: (folder / name).read_bytes())


def test_exit_status_is_the_commands(ordinary):
    assert ordinary.result.returncode == 7


def test_stdin_and_stdout_carry_any_bytes_and_nothing_else(ordinary):
    assert ordinary.result.stdout == NOISE


def test_stderr_stays_apart(ordinary):
    assert b"to stderr\n" in ordinary.result.stderr


def test_arguments_arrive_as_they_were_given(ordinary):
    assert ordinary.file("arguments").split(b"\0")[:-1] == ARGUMENTS


def test_command_runs_as_root(ordinary):
    assert ordinary.file("user") == b"0\n"


def test_share_is_read_and_written(ordinary):
    assert ordinary.file("copy") == b"from the host"


def test_added_file_is_in_the_guest(ordinary):
    assert ordinary.file("added") == b"from the host"


def test_parameter_outlasts_a_reload(ordinary):
    assert ordinary.file("parameter") == b"4321\n"


def test_root_survives_a_suspend_and_has_numpy(ordinary):
    assert b"PM: suspend exit" in ordinary.file("log")
    assert ordinary.file("numpy") == b"10\n"


def test_guest_has_a_cpufreq_driver(ordinary):
    assert ordinary.file("cpufreq") == b"rig\n"


def test_stats_count_jobs_their_time_and_forgiven_hazards(ordinary):
    stats = json.loads(ordinary.file("stats"))
    assert (stats["jobs"], stats["hazards"]) == (3, 1)
    assert stats["busy_ns"] >= 3 * 5000 * 1000
    assert min(stats[key] for key in
               ("mmio_reads", "mmio_writes", "tlb_flushes", "power_cycles")) > 0


@pytest.fixture(scope="module")
def unloaded(tmp_path_factory):
    stats = tmp_path_factory.mktemp("unloaded") / "stats"
    result = bare("--soc=t6002", "--dart=mainline", "--cpus=2", "--icount", "--memory=512",
                  "--silent", "--stats", stats, "--", "sh", "-c",
                  "nproc; grep MemTotal /proc/meminfo; cut -d ' ' -f 1 /proc/modules; "
                  f"ls /sys/bus/platform/devices; echo message >{PROVOKE}")
    print(result.stderr.decode())
    return SimpleNamespace(result=result, words=result.stdout.decode().split(), stats=stats)


def test_no_load_gives_nodes_and_no_module(unloaded):
    assert "285c04000.ane" in unloaded.words
    assert "apple_dart" in unloaded.words
    assert not {"ane", "ane_overlay"} & set(unloaded.words)


def test_icount_has_one_cpu_and_memory_is_as_asked(unloaded):
    assert unloaded.words[0] == "1"
    assert 256 << 10 < int(unloaded.words[2]) < 512 << 10


def test_stats_leave_out_the_boot(unloaded):
    assert json.loads(unloaded.stats.read_text())["mmio_writes"] == 0


def test_silent_fails_on_a_message_and_shows_it(unloaded):
    assert unloaded.result.returncode == KERNEL_WARNING
    assert b"a provoked message" in unloaded.result.stderr


def test_hazard_stops_the_run_and_is_named():
    result = bare("--", "sh", "-c", f"echo hazard >{PROVOKE}; echo went on")
    assert (result.returncode, result.stdout) == (HAZARD, b"")
    assert b"hazard H3" in result.stderr


HARDENING = {"index": "UBSAN: array-index-out-of-bounds", "shift": "UBSAN: shift-out-of-bounds",
             "memcpy": "provoke_memcpy", "usercopy": "usercopy: Kernel memory overwrite"}
DEBUGGING = {"warning": "provoke_warning", "inversion": "circular locking",
             "overflow": "KASAN: slab-out-of-bounds"}


@pytest.mark.parametrize("flavour, signs", [("debug", DEBUGGING | HARDENING),
                                            ("release", HARDENING)])
def test_each_kind_of_kernel_warning_is_seen(tmp_path, flavour, signs):
    """A bad copy from user space is fatal, so it comes last."""
    result = bare("--kernel", flavour, "--log", tmp_path / "log", *provoking(*signs))
    assert result.returncode == KERNEL_WARNING
    assert next(iter(signs.values())).encode() in result.stderr
    splats = "\n".join(kernellog.splats((tmp_path / "log").read_text()))
    assert [sign for sign in signs.values() if sign not in splats] == []


@pytest.mark.parametrize("flavour", ["debug", "release"])
def test_the_kernels_are_hardened_as_fedoras_are(flavour):
    config = (kernel.guest(flavour).build / ".config").read_text().split()
    assert {f"CONFIG_{name}=y" for name in (
        "FORTIFY_SOURCE", "HARDENED_USERCOPY", "HARDENED_USERCOPY_DEFAULT_ON", "UBSAN",
        "UBSAN_BOUNDS", "UBSAN_SHIFT")} <= set(config)


def test_panic_ends_the_run():
    result = bare(*provoking("panic"))
    assert result.returncode == KERNEL_WARNING
    assert b"a provoked panic" in result.stderr


def test_leak_fails_a_run_that_asks_for_the_scan():
    result = bare("--kmemleak", *provoking("leak"))
    assert result.returncode == KERNEL_WARNING
    assert b"provoke_leak" in result.stderr


def test_time_out_ends_the_run():
    result = bare("--timeout=1", "--", "sleep", "1000")
    assert result.returncode == TIME_OUT
    assert b"timed out after 1 s" in result.stderr


def test_setting_that_the_model_lacks_is_named():
    result = bare("--set", "no_such_key=1", "--", "true")
    assert result.returncode == RIG_FAILURE
    assert b"no_such_key" in result.stderr


def test_no_command_gives_a_shell_on_a_terminal():
    command = f"exec {shlex.quote(str(RIG / 'run'))} --tools=none --no-load --timeout=600"
    ours, theirs = pty.openpty()
    with subprocess.Popen(["setsid", "--ctty", "--wait", "sh", "-c", command],
                          stdin=theirs, stdout=theirs) as shell:
        screen = b""
        for awaited, typed in ((b"t8103:/# ", b"tty\n"), (b"/dev/pts/0", b"exit 3\n")):
            while awaited not in screen:
                assert shell.poll() is None, screen
                if select.select([ours], [], [], 1)[0]:
                    screen += os.read(ours, 4096)
            os.write(ours, typed)
        assert shell.wait() == 3


def test_kernel_dir_is_all_that_is_printed():
    result = rig("--print-kernel-dir")
    assert os.path.isfile(result.stdout.removesuffix(b"\n") + b"/Module.symvers")
