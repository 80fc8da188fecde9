# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""make kselftest-install, under the kernel's runner and under ours."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from anerig import kernel
from anerig.paths import RIG, TOP

COLLECTION = "drivers/accel/ane"
# A few cases of each program, since other suites run them all. "make soak" sets this to "*".
CASES = os.environ.get("GTEST_FILTER", "Buffers.*:Syncobjs.*:Coredump.*:Cgroup.*:Firmware.*")
EXITS = {"fails": "exit 1", "hangs": "exec sleep 60", "passes": "echo ok 1; pwd", "skips": "exit 4"}


def add_kernel_runner(top: Path, whole: bool = True) -> None:
    theirs = kernel.source().path / "tools/testing/selftests"
    shutil.copy(theirs / "run_kselftest.sh", top)
    if whole:
        shutil.copytree(theirs / "kselftest", top / "kselftest", dirs_exist_ok=True)


def verdicts(output: str) -> dict[str, str]:
    lines = re.findall(rf"^(ok|not ok) \d+ selftests: {COLLECTION}: (\w+)( # SKIP)?", output, re.M)
    return {name: "skip" if skip else verdict for verdict, name, skip in lines}


@pytest.fixture(scope="module", name="installed")
def installed_fixture(tmp_path_factory: pytest.TempPathFactory) -> Path:
    top = tmp_path_factory.mktemp("share") / "kselftests"
    subprocess.run(["make", "-C", TOP, "kselftest-install", f"INSTALL_PATH={top}"], check=True)
    add_kernel_runner(top)
    return top


@pytest.fixture(scope="module", name="outputs")
def outputs_fixture(installed: Path) -> dict[str, str]:
    """Nothing else of ours is in this guest. On an M1, the firmware's tests would skip."""
    script = f"""
        export GTEST_FILTER=$1
        echo @no engine; "$0"
        modprobe ane_overlay; echo 1 >/sys/kernel/debug/rig/settle
        echo @engine; "$0"
        cd /share/kselftests/{COLLECTION}
        echo @flags; GTEST_FILTER= ANE_SELFTEST_FLAGS='--gtest_filter=Query.Names* --seed=5' \\
            ./ane_interface --seed=6
        echo @empty root; mkdir -p /tmp/root/dev /tmp/root/proc /tmp/root/sys /tmp/root/tests
        for folder in dev proc sys; do mount --bind /$folder /tmp/root/$folder; done
        mount --bind . /tmp/root/tests
        for test in ane_*; do chroot /tmp/root /tests/$test --help >&2 && echo $test; done
        chroot /tmp/root /tests/ane_jobs --gtest_filter='Workloads.GiveTheRightAnswerByRun/add'
        rmmod ane
        echo @no driver; "$0"
        echo @container; mount -t tmpfs none /sys/firmware; "$0"
        true"""
    run = subprocess.run(
        [RIG / "run", "--soc", "t8112", "--kernel", "release", "--tools", "none", "--no-overlay",
         "--share", installed.parent, "--", "sh", "-c", script,
         "/share/kselftests/run_kselftest.sh", CASES],
        stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    parts = re.split(r"^@(.*)\n", run.stdout, flags=re.M)
    return dict(zip(parts[1::2], parts[2::2]))


def names_in(top: Path) -> list[str]:
    names = [line.split(":")[1] for line in (top / "kselftest-list.txt").read_text().split()]
    assert names
    return names


def test_the_collection_has_its_config_and_settings(installed: Path) -> None:
    assert "CONFIG_DRM_ACCEL=y" in (installed / COLLECTION / "config").read_text()
    assert "timeout=" in (installed / COLLECTION / "settings").read_text()


@pytest.mark.parametrize("machine, verdict", [
    ("no engine", "skip"), ("engine", "ok"), ("no driver", "not ok"), ("container", "not ok")])
def test_only_a_machine_with_no_engine_skips(installed: Path, outputs: dict[str, str], machine: str,
                                             verdict: str) -> None:
    assert verdicts(outputs[machine]) == dict.fromkeys(names_in(installed), verdict)


def test_the_environment_may_hold_googletests_flags(outputs: dict[str, str]) -> None:
    assert "\n1..1\n# T8112, seed 6\nok 1 Query.Names" in re.sub("# took.*\n", "", outputs["flags"])


def test_they_run_in_a_root_with_no_library(installed: Path, outputs: dict[str, str]) -> None:
    assert outputs["empty root"].startswith("\n".join([*names_in(installed), "KTAP"]))
    assert "# Totals: pass:1 fail:0" in outputs["empty root"]


def lay_out(folder: Path) -> Path:
    """A layout of tests that end in each possible way."""
    (tests := folder / "tests").mkdir(exist_ok=True)
    (tests / "settings").write_text("timeout=1\n")
    for name, line in EXITS.items():
        (tests / name).write_text(f"#!/bin/sh\n{line}\n")
        (tests / name).chmod(0o755)
    subprocess.run([sys.executable, TOP / "packaging/kselftest/layout.py", tests, folder / "top"],
                   check=True)
    return folder / "top"


def run_in(top: Path, *options: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([top / "run_kselftest.sh", *options], capture_output=True, text=True,
                          check=False)


@pytest.mark.parametrize("runner", ["ours", "their script", "theirs"])
def test_each_runner_gives_the_same_verdicts(runner: str, tmp_path: Path) -> None:
    top = lay_out(tmp_path)
    if runner != "ours":
        add_kernel_runner(top, whole=runner == "theirs")
    result = run_in(top, "-c", COLLECTION, "-S", f"{COLLECTION}:hangs", "-o", "60")
    assert result.returncode == 1 and result.stdout.startswith("TAP version 13\n1..3\n")
    assert verdicts(result.stdout) == {"fails": "not ok", "passes": "ok", "skips": "skip"}
    assert f"# ok 1\n# {top / COLLECTION}\n" in result.stdout
    assert verdicts(run_in(top, "-t", f"{COLLECTION}:hangs").stdout) == {"hangs": "not ok"}

    assert run_in(top, "-s", "-o", "60", "-t", f"{COLLECTION}:passes").returncode == 0
    assert "# ok 1\n" in (top / "output.log").read_text()
    assert run_in(top, "-l").stdout.split() == [f"{COLLECTION}:{name}" for name in EXITS]
    assert run_in(top, "-t", "no:such").returncode == 1


def test_it_joins_an_installation_of_the_kernels(tmp_path: Path) -> None:
    (top := tmp_path / "top").mkdir()
    add_kernel_runner(top)
    (top / "kselftest-list.txt").write_text(f"timers:nanosleep\n{COLLECTION}:gone\n")
    before = {file: file.read_bytes() for file in top.rglob("*.sh")}
    lay_out(tmp_path)
    assert {file: file.read_bytes() for file in top.rglob("*.sh")} == before
    assert run_in(top, "-l").stdout.split() == [
        "timers:nanosleep", *(f"{COLLECTION}:{name}" for name in EXITS)]
