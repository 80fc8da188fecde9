# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The source archive through the real DKMS, in a private tree."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from anerig import checkout, kernel, packaging
from anerig.paths import CROSS_COMPILE, RIG, TOP
from anerig.steps import JOBS

VERSION = checkout.version()
MODULE = f"ane/{VERSION}"
RELEASE = "7.3.4-401.asahi.fc44.aarch64+16k"
SKIPPED = 77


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
        """The rig's kernel under another name, with an ane_accel.h of its own."""
        real, headers = kernel.guest("debug"), self.modules / release / "build"
        headers.mkdir(parents=True)
        for entry in real.build.iterdir():
            if entry.name not in ("Makefile", "include"):
                (headers / entry.name).symlink_to(entry)
        subprocess.run(["cp", "-as", real.build / "include", headers], check=True)
        (headers / "Makefile").write_text(
            f"export KBUILD_OUTPUT = {headers}\ninclude {real.source.path}/Makefile\n")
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


def test_install_run_and_remove(tree: Tree) -> None:
    tree.add_headers(RELEASE)
    before = tree.listing()
    tree.must("add", MODULE)
    for action in ("build", "install"):
        tree.must(action, MODULE, "-k", RELEASE, "-a", "aarch64")
    assert f"{MODULE}, {RELEASE}, aarch64: installed" in tree.must("status")

    (folder,) = {file.parent for file in (tree.modules / RELEASE).glob("[eu]*/**/*.ko")}
    assert sorted(os.listdir(folder)) == ["ane.ko", "ane_overlay.ko"]
    versions = subprocess.check_output(
        [RIG / "run", "--silent", "--tools", "anectl", "--modules", folder, "--", "sh", "-c",
         "anectl smoke >&2 && cat /sys/module/ane/version /sys/module/ane_overlay/version"],
        stdin=subprocess.DEVNULL, text=True)
    assert versions.split() == [VERSION, VERSION]

    tree.must("remove", MODULE, "--all")
    assert tree.listing() == before


@pytest.mark.parametrize("release, architecture, old, new", [
    ("7.1.13-402.asahi.fc44.aarch64+16k", "aarch64", "", ""),
    ("7.3.4-401.asahi.fc44.aarch64", "aarch64", "ARM64_16K_PAGES=y", "ARM64_4K_PAGES=y"),
    (RELEASE, "aarch64", "CONFIG_DRM_ACCEL=y", "# CONFIG_DRM_ACCEL is not set"),
    (RELEASE, "aarch64", "CONFIG_DRM_ACCEL=y", "CONFIG_DRM_ACCEL=y\nCONFIG_DRM_ACCEL_ANE=m"),
    (RELEASE, "x86_64", "", ""),
], ids=["too old", "4 KiB pages", "no accel", "a driver of its own", "another architecture"])
def test_an_unfit_kernel_is_skipped(tree: Tree, release: str, architecture: str, old: str,
                                    new: str) -> None:
    file = tree.add_headers(release) / "include/config/auto.conf"
    config = file.read_text()
    assert old in config
    # It is a link to the rig's own.
    file.unlink()
    file.write_text(config.replace(old, new))
    tree.must("add", MODULE)
    assert tree.dkms("build", MODULE, "-k", release, "-a", architecture).returncode == SKIPPED


def test_no_kernel_is_claimed_that_is_older_than_the_one_we_build_for() -> None:
    for file, pattern in (("dkms.conf", r'KERNEL_MIN="(.*)"'),
                          ("tools/anectl/system/check_install.cpp", r'TestedKernel = "(.*)"')):
        assert re.findall(pattern, (TOP / file).read_text()) == [kernel.OLDEST_SERIES]


def test_the_archive_can_be_made_again_from_itself(tree: Tree, tmp_path: Path) -> None:
    first = tmp_path / f"ane-{VERSION}.tar.gz"
    subprocess.run(["python3", tree.root / f"src/ane-{VERSION}/packaging/dist.py", tmp_path / "2"],
                   check=True)
    assert (tmp_path / "2" / first.name).read_bytes() == first.read_bytes()
