# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Debian's packages, built with current compilers and libraries, and installed in a clean root.

The suite of those moves, so no test here fails for a warning.
"""

import json
import os
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import common
import pytest
from anerig import current
from anerig.steps import JOBS
from common import attempt, call

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="entering a clean root needs root")

NAMES = ["ane", "ane-dkms", "ane-onnxruntime", "ane-selftests", "ane-tools", "ane-whisper",
         "libane-dev", "libane1", "python3-ane"]
# Debian's own flags, less those that cost time.
QUICK = ("DEB_BUILD_OPTIONS=noopt", "DEB_CXXFLAGS_STRIP=-g", "DPKG_DEB_COMPRESSOR_TYPE=none",
         f"CMAKE_CXX_COMPILER_LAUNCHER={common.UNOPTIMISED}", f"ANE_JOBS={JOBS}")
SOURCE = "checkout/build/deb/source"


@pytest.fixture(name="built", scope="module")
def built_fixture(tmp_path_factory):
    """The packages of one commit in "old", and those of the next in "new"."""
    work, root = tmp_path_factory.mktemp("deb"), current.builder()

    def run(*command, run=call):
        return run(*current.inside(root, work, *command))

    def keep(name):
        (work / name).mkdir()
        for file in (work / SOURCE).parent.glob("*.deb"):
            shutil.move(file, work / name)

    old = common.clone(work / "checkout")
    run(*QUICK, "make", "-C", "checkout", "deb")
    keep("old")

    # The next commit's archive differs in its version alone, so the objects are kept.
    new = common.commit(work / "checkout", "2020-01-02T03:04:06Z")
    for name in ("VERSION", "dkms.conf", "debian/changelog"):
        file = work / SOURCE / name
        file.write_text(file.read_text().replace(old, new))
    (work / SOURCE / "debian/debhelper-build-stamp").unlink()
    run(*QUICK, f"DEB_BUILD_OPTIONS=noopt noautodbgsym parallel={JOBS}", "env", "-C", SOURCE,
        "dpkg-buildpackage", "--build=binary", "--no-sign", "--no-pre-clean")
    keep("new")
    yield SimpleNamespace(work=work, run=run, old=old, new=new)
    shutil.rmtree(work)


def test_fmt_is_one_whose_core_header_has_no_format(built):
    version = built.run("pkg-config", "--modversion", "fmt")
    assert [*map(int, version.split("."))] >= [12, 2]


def test_gcc_builds_what_no_package_holds(built):
    built.run("cmake", "-DANE_MODEL=ON", f"{SOURCE}/build")
    built.run("ninja", "-C", f"{SOURCE}/build", f"-j{JOBS}", "ane_model", "ane_bench")


def test_clang_accepts_all_of_it_and_the_unit_tests(built):
    built.run("CC=clang", "CXX=clang++", "cmake", "-S", SOURCE, "-B", "clang", "-G", "Ninja",
              "-DANE_TESTS=ON", "-DANE_MODEL=ON", "-DANE_SELFTESTS=ON")
    built.run("ninja", "-C", "clang", "ane_compiler_version", "ane_version_source")
    entries = json.loads((built.work / "clang/compile_commands.json").read_text())
    commands = {entry["file"]: shlex.split(entry["command"]) for entry in entries
                if not entry["file"].endswith(".S")}
    assert any("_test" in file for file in commands)
    with ThreadPoolExecutor(int(JOBS)) as pool:
        results = pool.map(lambda words: built.run(*words, "-fsyntax-only", "-w", run=attempt),
                           commands.values())
    errors = [result.stderr for result in results if result.returncode]
    assert not errors, "".join(errors)


def test_there_is_a_package_for_each_part(built):
    packages = sorted((built.work / "old").iterdir())
    assert sorted(call("dpkg-deb", "-W", file) for file in packages) == sorted(
        f"{name}\t{built.old}\n" for name in NAMES)
    common.check_parts([re.split(" +", line)[5] for file in packages
                        for line in call("dpkg-deb", "-c", file).splitlines()])


@pytest.fixture(name="machine")
def machine_fixture(built, tmp_path):
    root = tmp_path / "root"
    call("cp", "-a", "--reflink=auto", current.minimal(), root)
    yield SimpleNamespace(root=root, run=lambda *command, run=call: run(
        *current.inside(root, built.work, "ANE_SIM=m1", *command)))
    shutil.rmtree(root)


def check_installed(machine, built, version):
    assert machine.run("anectl", "--version") == f"anectl {version}\n"
    assert machine.run("python3", "-c", "import ane; print(ane.__version__)") == f"{version}\n"
    assert machine.run("dkms", "status") == f"ane/{version}: added\n"
    for command in (common.BY_ANECTL, ("python3", *common.BY_PYTHON)):
        common.check_onnx(built.work, lambda: machine.run(*command))


def test_install_upgrade_and_remove(machine, built):
    root = machine.root
    old, new = ([f"./{name}/{file}" for file in os.listdir(built.work / name)]
                for name in ("old", "new"))
    plan = machine.run("apt-get", "install", "--simulate", "--install-recommends", *old)
    assert re.findall(r"^Inst (dkms|linux-(?:image|modules|headers|binary)\S*) ", plan,
                      re.M) == ["dkms"]

    other = built.work / "other/DEBIAN"
    other.mkdir(parents=True)
    (other / "control").write_text("Package: omarchy-ane-dkms\nVersion: 0.4.8\nArchitecture: all\n"
                                   "Maintainer: none\nDescription: another ane.ko\n")
    machine.run("sh", "-c", "dpkg-deb -b other && dpkg -i other.deb")
    assert "Removing omarchy-ane-dkms" in machine.run("apt-get", "install", *old)
    check_installed(machine, built, built.old)
    assert not list(root.glob("etc/systemd/**/ane.service"))
    assert re.search(r"^# Totals: pass:0 fail:0 skip:[1-9]",
                     machine.run("/usr/libexec/ane/kselftests/run_kselftest.sh"), re.M)
    machine.run("python3", "-c", "import ctypes, onnxruntime_ep_ane as ep; "
                                 "ctypes.CDLL(ep.get_library_path())")
    assert "/ane/libane-whisper.so" in machine.run("ane-whisper", "cat", "/proc/self/maps",
                                                   run=attempt).stdout

    # What a user has by now, and a systemctl that only takes notes.
    state = [root / "var/lib/ane/bringup/state",
             root / "usr/lib/firmware/apple/ane/h14_ane_fw_bia_j4xx.macho"]
    for file in state:
        file.parent.mkdir(parents=True)
        file.touch()
    notes, systemctl = built.work / "systemctl.log", root / "usr/bin/systemctl"
    systemctl.write_text('#!/bin/sh\necho "$@" >>/mnt/systemctl.log\n')
    systemctl.chmod(0o755)

    machine.run("apt-get", "install", *new)
    check_installed(machine, built, built.new)
    assert not notes.exists() and all(file.exists() for file in state)

    common.check_removal((root / "var/lib/dpkg/info/ane-tools.postrm").read_text())
    machine.run("apt-get", "remove", *NAMES)
    assert notes.read_text() == "disable --now ane.service\n"
    assert machine.run("dkms", "status") == "" and all(file.exists() for file in state)
    machine.run("apt-get", "purge", "ane-tools")
    assert machine.run("find", "/", "-xdev", "-path", "/mnt", "-prune", "-o", "-regextype", "egrep",
                       "-regex", r".*/(lib|.*[-_])?ane(ctl)?([-_.][^/]*)?", "-print") == ""
