# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Tests the installed product as its users meet it, and prints TAP.

    rig/python tests/run.py m1|m2         on a simulated device of that family
    rig/python tests/run.py SOC           through the driver, in one boot of the debug kernel
    rig/python tests/run.py SOC-release   the same on the release kernel, which is much quicker

Further arguments are patterns for the names of the tests to run.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from anerig import checkout, debian, steps
from anerig.paths import BUILD, CROSS_COMPILE, RIG, TOP

TESTS = TOP / "tests"
EVERYWHERE = ["test_anectl_run", "test_anectl_reports", "test_python", "test_results",
              "test_callers", "test_fork", "test_old_clients", "test_files", "test_models"]

# The one warning that the tests bring about.
EXPECTED_LOG = "the engine is wedged|Failed to reach power state"


def call(*command: str | Path, **environment: str) -> None:
    subprocess.run(command, check=True, env=os.environ | environment, stdout=sys.stderr)


def install(build: Path, root: Path) -> Path:
    """Returns the prefix."""
    subprocess.run(["cmake", "--install", build], check=True, stdout=subprocess.DEVNULL,
                   env=os.environ | {"DESTDIR": str(root)})
    cache = (build / "CMakeCache.txt").read_text()
    return root / re.findall(r"^CMAKE_INSTALL_PREFIX:\w+=/(.*)$", cache, re.M)[0]


def prepare(files: Path, prefix: Path, tools: str = "", *flags: str) -> None:
    """Write the programs, and build each client as its authors would, against `prefix`."""
    clients = TESTS / "clients"
    library = next(prefix.glob("lib*/**/libane.so")).parent
    gcc = [f"{tools}gcc", *flags, "-Wall", "-Wextra", "-Werror", f"-I{prefix}/include/libane"]
    gxx = [f"{tools}g++", *gcc[1:]]

    checkout.host_tests("make_programs")
    call(BUILD / "tests/make_programs", files)
    call(*gcc, clients / "plain.c", f"-L{library}", "-lane", "-o", files / "plain")
    call(*gcc, clients / "plain.c", prefix / "lib/libane.a", "-o", files / "plain-static")
    call(*gxx, "-std=c++11", clients / "encoder.cpp", prefix / "lib/libane.a",
         "-o", files / "encoder")
    call(*gcc, clients / "worker.c", "-o", files / "worker")
    call(*gcc, TOP / "examples/add.c", f"-L{library}", "-lane", "-o", files / "add-c")
    call(*gxx, "-std=c++20", f"-I{prefix}/include", TOP / "examples/add.cpp", f"-L{library}",
         "-lane", "-o", files / "add-cpp")
    shutil.copy(TOP / "examples/add.py", files)


def on_host(scratch: Path, family: str, patterns: list[str]) -> int:
    checkout.host_tests("ane_wheel", "ane_shared", "ane_compiler_shared", "ane_static",
                        "ane_workloads")
    prefix = install(BUILD, scratch / "root")
    prepare(scratch / "files", prefix)
    return subprocess.call([sys.executable, "-B", TESTS / "tap.py", *EVERYWHERE, "test_host",
                            "test_model_files", "--", *patterns], env=os.environ | {
        "ANE_SIM": family,
        "ANE_TEST_FILES": str(scratch / "files"),
        "ANE_TEST_PREFIX": str(prefix),
        "LD_LIBRARY_PATH": str(next(prefix.glob("lib*/**/libane.so")).parent),
        "PYTHONPATH": str(next(prefix.glob("lib*/python3*/*-packages"))),
    })


def on_rig(scratch: Path, machine: str, patterns: list[str]) -> int:
    soc, _, kernel = machine.partition("-")
    files = scratch / "files"
    with checkout.cross("all", "runtime_test"):
        prepare(files, install(checkout.CROSS, scratch / "root"), CROSS_COMPILE,
                f"--sysroot={debian.sysroot()}")
        shutil.copy(checkout.CROSS / "tests/runtime_test", files)
    return subprocess.call([
        RIG / "run", "--soc", soc, "--kernel", kernel or "debug", "--silent",
        "--allow", EXPECTED_LOG, "--timeout", "2400",
        "--add", f"{TESTS}=/opt/tests", "--add", f"{files}=/opt/files", "--",
        "env", "ANE_TEST_FILES=/opt/files", "ANE_TEST_PREFIX=/usr", "python3", "-B",
        "/opt/tests/tap.py", *EVERYWHERE, "test_driver", "--", *patterns])


def main() -> int:
    if len(sys.argv) < 2:
        raise steps.RigError(__doc__)
    where, *patterns = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        return (on_host if where in ("m1", "m2") else on_rig)(Path(scratch), where, patterns)


if __name__ == "__main__":
    steps.main(main)
