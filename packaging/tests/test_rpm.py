# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The RPM packages, built from the source archive and unpacked."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from unittest import mock

import common
import fedora
import numpy as np
import pytest
from anerig import checkout, packaging, venvs
from anerig.paths import TOP
from anerig.socs import SOCS

VERSION = checkout.version()
Packages = dict[str, Path]


def query(package: Path, template: str) -> str:
    return subprocess.check_output(
        ["rpm", "--dbpath", package.parent / "db", "-qp", "--qf", template, package], text=True)


def unpack(packages: Iterable[Path], root: Path) -> Path:
    for package in packages:
        subprocess.run(["cpio", "-id", "--quiet"], cwd=root, check=True,
                       input=subprocess.check_output(["rpm2cpio", package]))
    return root / "usr"


@pytest.fixture(name="packages", scope="module")
def packages_fixture(tmp_path_factory: pytest.TempPathFactory) -> Packages:
    with mock.patch.dict(os.environ, common.ONE_COMPILE):
        files = packaging.rpms(tmp_path_factory.mktemp("rpm"), "--define", "_lib lib64",
                               "--define", "_binary_payload w1.gzdio")
    return {query(file, "%{NAME}"): file for file in files if not file.name.endswith(".src.rpm")}


def test_there_is_a_package_for_each_part(packages: Packages) -> None:
    assert sorted(packages) == [
        "ane", "ane-dkms", "ane-dkms-headers", "ane-onnxruntime", "ane-selftests", "ane-tools",
        "ane-whisper", "libane", "libane-devel", "python3-ane"]
    assert {query(file, "%{VERSION}") for file in packages.values()} == {VERSION}
    common.check_parts("".join(query(file, "[%{FILENAMES}\n]")
                               for file in packages.values()).split())


def readme_commands() -> list[list[str]]:
    """The arguments of each "dnf install" of the README that names no file."""
    lines = re.findall(r"dnf (install [^/\n]*)$", (TOP / "README.md").read_text(), re.M)
    assert lines
    return [shlex.split(line.replace("$(uname -r)", f"{fedora.RUNNING}+16k")) for line in lines]


def new_machine(packages: Packages, folder: Path, dkms_needs: str) -> fedora.Machine:
    def names(tag: str) -> set[str]:
        return set("".join(query(file, f"[%{{{tag}}}\n]") for file in packages.values()).split())

    others = names("REQUIRENAME") - names("PROVIDENAME")
    others |= {word for command in readme_commands() for word in command}
    return fedora.Machine(folder, dkms_needs, sorted(
        name for name in others if not name.startswith(("rpmlib(", "kernel", "dkms"))))


@pytest.mark.parametrize("dkms_needs", [
    "kernel-devel", "kernel-devel-matched", "(kernel-16k-devel-matched if kernel-16k-core)"])
def test_dnf_adds_only_headers_to_a_kernel_that_is_not_up_to_date(
        packages: Packages, tmp_path: Path, dkms_needs: str) -> None:
    machine = new_machine(packages, tmp_path, dkms_needs)
    before = machine.kernel_packages()
    if "matched" in dkms_needs:
        unaided = machine.dnf("install", "--assumeno", "dkms", run=common.attempt).stdout
        assert re.search(r"kernel(-16k)?-core ", unaided), "the stand-ins must show the harm"

    for command in readme_commands():
        machine.dnf(*command)
    machine.dnf("install", *packages.values())
    added = machine.kernel_packages() - before - {f"kernel-devel-{fedora.NEWEST}"}
    assert added == {f"kernel-16k-devel-{fedora.RUNNING}"}

    machine.dnf("upgrade")
    assert {f"kernel-16k-{piece}-{fedora.NEWEST}"
            for piece in (*fedora.PIECES, "devel")} <= machine.kernel_packages()


def test_dnf_refuses_it_beside_the_other_ane_module(packages: Packages, tmp_path: Path) -> None:
    machine = new_machine(packages, tmp_path, "kernel-devel")
    machine.dnf("install", "omarchy-ane-dkms")
    result = machine.dnf("install", *packages.values(), run=common.attempt)
    assert result.returncode and "conflicts with omarchy-ane-dkms" in result.stderr, result


def test_the_tools_alone_run_a_program(packages: Packages, tmp_path: Path) -> None:
    usr = unpack([packages["ane-tools"]], tmp_path)
    assert common.call(usr / "bin/anectl", "--version") == f"anectl {VERSION}\n"
    add = usr / "share/ane/workloads/h13/add"
    subprocess.run([usr / "bin/anectl", "run", "--sim", add / "program.hwx", "-i", add / "in0.npy",
                    "-i", add / "in1.npy", "-o", tmp_path / "sum.npy"], check=True)
    np.testing.assert_allclose(np.load(tmp_path / "sum.npy"),
                               np.load(add / "in0.npy") + np.load(add / "in1.npy"), rtol=1e-3)

    (tmp_path / "bad.zip").write_text("PK")
    result = subprocess.run([usr / "bin/anectl", "firmware", "bad.zip", "--chip", "t6021", "--dir",
                             "."], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "can't be read as a restore archive" in result.stderr, "anectl-unzip was not found"


def test_the_python_package_alone_loads_its_library(packages: Packages, tmp_path: Path) -> None:
    (package,) = unpack([packages["python3-ane"]], tmp_path).glob("**/*-packages/ane")
    subprocess.run([sys.executable, "-c", "import ane; ane.Device.simulate()"], check=True,
                   env={"PYTHONPATH": str(package.parent)})


def test_the_provider_alone_runs_a_model(packages: Packages, tmp_path: Path) -> None:
    (site,) = unpack([packages["ane-onnxruntime"]], tmp_path).glob("**/*-packages")
    subprocess.run([venvs.python("onnx"), "-c", "from graphs import *\n"
                    "check(session(cnn(), whole=True), cnn(), x=noise(1, 3, 16, 16))"], check=True,
                   env={"PYTHONPATH": f"{site}:{TOP}/integrations/onnxruntime/tests",
                        "ANE_SIM": "1", "ANE_MODEL_CACHE_MIB": "0"})


def test_the_launcher_alone_finds_its_hook(packages: Packages, tmp_path: Path) -> None:
    usr = unpack([packages["ane-whisper"]], tmp_path)
    result = subprocess.run([usr / "bin/ane-whisper", "cat", "/proc/self/maps"],
                            capture_output=True, text=True, check=False)
    assert f"{usr}/lib64/ane/libane-whisper.so" in result.stdout, result.stderr


def test_the_development_files_link_a_program(packages: Packages, tmp_path: Path) -> None:
    usr = unpack([packages["libane"], packages["libane-devel"]], tmp_path)
    (tmp_path / "main.c").write_text(
        '#include <ane.h>\nint main(void) { return ane_init("/no such file") != 0; }\n')
    subprocess.run(["gcc", "main.c", f"-I{usr}/include/libane", f"-L{usr}/lib64", "-lane",
                    f"-Wl,-rpath,{usr}/lib64"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)


def test_the_selftests_skip_on_a_machine_with_no_engine(packages: Packages, tmp_path: Path) -> None:
    runner = unpack([packages["ane-selftests"]], tmp_path) / "libexec/ane/kselftests"
    output = subprocess.check_output([runner / "run_kselftest.sh"], text=True)
    assert re.search(r"^# Totals: pass:0 fail:0 skip:[1-9]", output, re.M)


def test_the_dkms_package_has_all_that_the_modules_need(packages: Packages, tmp_path: Path) -> None:
    source = unpack([packages["ane-dkms"]], tmp_path) / f"src/ane-{VERSION}"
    for name in checkout.sources(TOP, set(checkout.MODULE_SOURCES) - {"VERSION"}):
        assert (source / name).read_bytes() == (TOP / name).read_bytes()
    assert f'PACKAGE_VERSION="{VERSION}"' in (source / "dkms.conf").read_text()
    assert (source / "dts/overlays.bin_shipped").stat().st_size > 0


def test_systemd_accepts_the_unit(packages: Packages, tmp_path: Path) -> None:
    usr = unpack([packages["ane-tools"]], tmp_path)
    unit = usr / "lib/systemd/system/ane.service"
    assert "\nExecStart=anectl enable --at-boot\n" in unit.read_text()
    # It insists that the program exist.
    unit.write_text(unit.read_text().replace("=anectl", f"={usr}/bin/anectl"))
    result = subprocess.run(
        ["systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit],
        capture_output=True, text=True, check=False)
    assert result.returncode == 0 and "ane.service" not in result.stderr, result.stderr


def scriptlet(package: Path, name: str, remaining: int, folder: Path) -> list[str]:
    """What it asks of dkms, rm and systemctl, which all fail, on a machine with three kernels."""
    for program in ("dkms", "rm", "systemctl"):
        (folder / program).write_text(f'#!/bin/sh\necho {program} "$@"\nexit 1\n')
        (folder / program).chmod(0o755)
    for release in ("7.2.12+16k", "7.3.4+16k", "no-headers"):
        (folder / release / "build").mkdir(parents=True, exist_ok=True)
    for headers in folder.glob("7*/build"):
        (headers / "Makefile").touch()
    script = query(package, f"%{{{name}}}").replace("/lib/modules", str(folder))
    return subprocess.check_output(["sh", "-c", script, "sh", str(remaining)], text=True,
                                   env={"PATH": f"{folder}:{os.defpath}"}).splitlines()


def test_installing_builds_for_each_kernel_with_headers(packages: Packages, tmp_path: Path) -> None:
    assert scriptlet(packages["ane-dkms"], "POSTIN", 1, tmp_path) == [
        f"dkms add -m ane -v {VERSION} --rpm_safe_upgrade",
        f"dkms install -m ane -v {VERSION} -k 7.2.12+16k --force",
        f"dkms install -m ane -v {VERSION} -k 7.3.4+16k --force"]
    assert query(packages["ane-tools"], "%{POSTIN}") == "(none)"


def test_an_upgrade_keeps_what_anectl_wrote(packages: Packages, tmp_path: Path) -> None:
    def upgrade(package: Path) -> None:
        common.call("unshare", "--map-root-user", "rpm", "--root", tmp_path / "root", "-U",
                    "--nodeps", "--noscripts", package)

    # The release 1.0.0 owned these.
    written = ["/var/lib/ane/boot-guard", "/var/lib/ane/merged.dtb", "/var/lib/ane/untested",
               *{f"/usr/lib/firmware/{soc.firmware}" for soc in SOCS.values() if soc.firmware}]
    (tmp_path / "spec").write_text("\n".join([
        "Name: ane-tools", "Version: 1.0.0", "Release: 1", "License: MIT", "Summary: -",
        "%description", "%files", *(f"%ghost %attr(644,root,root) {name}" for name in written)]))
    common.call("rpmbuild", "-bb", "--dbpath", tmp_path / "db", "--define", f"_topdir {tmp_path}",
                tmp_path / "spec")
    upgrade(*tmp_path.glob("RPMS/*/*.rpm"))
    files = [tmp_path / f"root{name}" for name in written]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("kept")

    upgrade(packages["ane-tools"])
    assert [file for file in files if not file.exists()] == []


def test_removal_leaves_nothing_behind(packages: Packages, tmp_path: Path) -> None:
    assert scriptlet(packages["ane-dkms"], "PREUN", 0, tmp_path) == [
        f"dkms remove -m ane -v {VERSION} --all --rpm_safe_upgrade"]
    assert scriptlet(packages["ane-tools"], "PREUN", 0, tmp_path) == [
        "systemctl disable --now ane.service"]
    assert scriptlet(packages["ane-tools"], "PREUN", 1, tmp_path) == []
    assert scriptlet(packages["ane-tools"], "POSTUN", 0, tmp_path) == ["rm -rf /var/lib/ane"]
    assert scriptlet(packages["ane-tools"], "POSTUN", 1, tmp_path) == []

    written = {f"/usr/lib/firmware/{soc.firmware}" for soc in SOCS.values() if soc.firmware}
    assert written <= set(query(packages["ane-tools"], "[%{FILENAMES}\n]").split())
