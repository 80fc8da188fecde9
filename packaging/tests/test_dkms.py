# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The source archive through the real DKMS, in a private tree."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from anerig import checkout, flavours, kernel, packaging
from anerig.paths import CROSS_COMPILE, RIG, TOP
from anerig.steps import JOBS

VERSION = checkout.version()
MODULE = f"ane/{VERSION}"
RELEASE = "7.3.4-401.asahi.fc44.aarch64+16k"
SKIPPED = 77
# What depends most on the kernel: its scheduler and fences, dma-bufs, power, and unbinding.
ON_DEBIAN = {
    "t6001": "ane_jobs --gtest_filter='Syncobjs.*:Sharing.Udmabuf*:Power.JobAfter*'; "
             "ane_recovery --gtest_filter='Recovery.JobAfter*:MidJob.Unbinding*:StuckOff.*'",
    "t8112": "ane_recovery --gtest_filter='Recovery.JobAfterAHang*:*LeavesThePowerOff'",
}


class Tree:
    """A machine that has the source, and no DKMS state yet."""

    def __init__(self, root: Path) -> None:
        self.root, self.modules = root, root / "lib/modules"
        for folder in ("dkms", "src", "lib/modules"):
            (root / folder).mkdir(parents=True)
        subprocess.run(["tar", "-xf", packaging.archive(root), "-C", root / "src"], check=True)

    def dkms(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*(["fakeroot"] if os.geteuid() else []), packaging.dkms(), *arguments,
             "--dkmstree", self.root / "dkms", "--sourcetree", self.root / "src",
             "--installtree", self.modules, "--no-depmod", "-j", JOBS],
            # With no dtc, as in many packages of kernel headers.
            env={**os.environ, "ARCH": "arm64", "CROSS_COMPILE": CROSS_COMPILE, "ANE_DTC": ""},
            capture_output=True, text=True, check=False)

    def must(self, *arguments: str) -> str:
        result = self.dkms(*arguments)
        logs = "".join(log.read_text() for log in (self.root / "dkms").rglob("make.log"))
        assert result.returncode == 0, result.stdout + result.stderr + logs
        return result.stdout

    def add_headers(self, release: str) -> Path:
        """Debian's headers under another name, with an ane_accel.h of their own."""
        real, headers = flavours.get("debian"), self.modules / release / "build"
        headers.mkdir(parents=True)
        for entry in real.build.iterdir():
            if entry.name not in ("Makefile", "include"):
                (headers / entry.name).symlink_to(entry)
        subprocess.run(["cp", "-as", real.build / "include", headers], check=True)
        (headers / "Makefile").write_text(
            (real.build / "Makefile").read_text().replace(str(real.build), str(headers)))
        for folder in ("include/drm", "include/uapi/drm", "include/generated/uapi/drm"):
            (headers / folder).mkdir(parents=True, exist_ok=True)
            (headers / folder / "ane_accel.h").write_text("#error another driver's header\n")
        return headers

    def listing(self) -> list[Path]:
        return sorted(Path(folder, name) for folder, folders, files in os.walk(self.root)
                      for name in folders + files)


@pytest.fixture(name="tree")
def tree_fixture(tmp_path: Path) -> Tree:
    return Tree(tmp_path)


def configure(headers: Path, old: str, new: str) -> None:
    file = headers / "include/config/auto.conf"
    config = file.read_text()
    assert old in config
    # It is a link to the rig's own.
    file.unlink()
    file.write_text(config.replace(old, new))


def test_install_run_on_debians_kernel_and_remove(tree: Tree) -> None:
    tree.add_headers(RELEASE)
    before = tree.listing()
    tree.must("add", MODULE)
    for action in ("build", "install"):
        tree.must(action, MODULE, "-k", RELEASE, "-a", "aarch64")
    assert f"{MODULE}, {RELEASE}, aarch64: installed" in tree.must("status")

    (folder,) = {file.parent for file in (tree.modules / RELEASE).glob("[eu]*/**/*.ko")}
    assert sorted(os.listdir(folder)) == ["ane.ko", "ane_overlay.ko"]
    for soc, tests in ON_DEBIAN.items():
        output = subprocess.check_output(
            [RIG / "run", "--kernel", "debian", "--soc", soc, "--cpus", "1", "--silent",
             "--modules", folder, "--", "sh", "-ec",
             f"exec 3>&1 >&2; anectl smoke; {tests}; exec >&3; uname -r; "
             "cat /sys/module/ane/version /sys/module/ane_overlay/version"],
            stdin=subprocess.DEVNULL, text=True)
        release, *versions = output.split()
        assert re.fullmatch(r"7\.2\..*-arm64-16k", release)
        assert versions == [VERSION, VERSION]

    tree.must("remove", MODULE, "--all")
    assert tree.listing() == before


@pytest.mark.parametrize("release, architecture, old, new", [
    ("7.0.13-400.asahi.fc44.aarch64+16k", "aarch64", "", ""),
    ("7.3.4-401.asahi.fc44.aarch64", "aarch64", "ARM64_16K_PAGES=y", "ARM64_4K_PAGES=y"),
    (RELEASE, "aarch64", "CONFIG_DRM_ACCEL=y", "# CONFIG_DRM_ACCEL is not set"),
    (RELEASE, "aarch64", "CONFIG_DRM_ACCEL=y", "CONFIG_DRM_ACCEL=y\nCONFIG_DRM_ACCEL_ANE=m"),
    (RELEASE, "x86_64", "", ""),
], ids=["too old", "4 KiB pages", "no accel", "a driver of its own", "another architecture"])
def test_an_unfit_kernel_is_skipped(tree: Tree, release: str, architecture: str, old: str,
                                    new: str) -> None:
    configure(tree.add_headers(release), old, new)
    tree.must("add", MODULE)
    assert tree.dkms("build", MODULE, "-k", release, "-a", architecture).returncode == SKIPPED


@pytest.mark.parametrize("compiler, llvm", [("GCC", ""), ("CLANG", "1")])
def test_the_oldest_kernel_is_built_for_with_its_own_compiler(tree: Tree, compiler: str,
                                                              llvm: str) -> None:
    """Like Debian's, these headers have a vmlinux that names no compiler."""
    release = "7.1.13-402.asahi.fc44.aarch64+16k"
    headers = tree.add_headers(release)
    configure(headers, "CONFIG_CC_IS_GCC=y", f"CONFIG_CC_IS_{compiler}=y")
    (headers / "Makefile").write_text("modules:\n\t$(error asked to build with LLVM=[$(LLVM)])\n")
    tree.must("add", MODULE)
    assert tree.dkms("build", MODULE, "-k", release, "-a", "aarch64").returncode != SKIPPED
    (log,) = (tree.root / "dkms/ane" / VERSION).rglob("make.log")
    assert f"asked to build with LLVM=[{llvm}]" in log.read_text()


@pytest.mark.parametrize("minor, refused", [(0, True), (1, False)])
def test_the_source_itself_refuses_a_kernel_whose_fences_need_a_lock(tmp_path: Path, minor: int,
                                                                     refused: bool) -> None:
    (tmp_path / "linux").mkdir()
    (tmp_path / "linux/version.h").write_text(
        "#define KERNEL_VERSION(a, b, c) (((a) << 16) + ((b) << 8) + (c))\n"
        f"#define LINUX_VERSION_CODE KERNEL_VERSION(7, {minor}, 13)\n")
    result = subprocess.run(["cpp", f"-I{tmp_path}", TOP / "drivers/accel/ane/ane_compat.h"],
                            capture_output=True, text=True, check=False)
    assert (result.returncode != 0, "needs Linux 7.1" in result.stderr) == (refused, refused)


def test_no_kernel_is_claimed_that_is_older_than_the_one_we_build_for() -> None:
    for file, pattern in (("dkms.conf", r'KERNEL_MIN="(.*)"'),
                          ("rig/build-modules", r"older than ([\d.]+)"),
                          ("tools/anectl/system/check_install.cpp", r'oldestKernel = "(.*)"')):
        assert re.findall(pattern, (TOP / file).read_text()) == [kernel.OLDEST_SERIES]


def test_the_archive_can_be_made_again_from_itself(tree: Tree, tmp_path: Path) -> None:
    first = tmp_path / f"ane-{VERSION}.tar.gz"
    subprocess.run(["python3", tree.root / f"src/ane-{VERSION}/packaging/dist.py", tmp_path / "2"],
                   check=True)
    assert (tmp_path / "2" / first.name).read_bytes() == first.read_bytes()
