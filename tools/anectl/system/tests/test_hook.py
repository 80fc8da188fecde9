# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The hook, read by Debian's real update-m1n1. The paths in both are moved under a folder."""

import gzip
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import trees
from anerig import apt, fdt
from anerig.paths import ANECTL, CACHE, TOP
from anerig.steps import Step, cached, digest, fresh

BOARDS = ("t6001-j314c", "t8103-j274", "t8103-j293")
M1N1, U_BOOT = b"m1n1" * 4, b"u-boot"
RELEASE = "7.3.4-401.asahi.fc44.aarch64+16k"
WARNING = "ane: the boot image gets the stock device trees"


def asahi_scripts(suite: str) -> Path:
    folder = CACHE / f"asahi-scripts/{suite}"

    def unpack(step: Step) -> None:
        with apt.download(step, suite, "arm64", "download", "asahi-scripts") as (package,):
            apt.unpack(step, package, fresh(folder))

    return cached(folder, digest(suite), f"fetching {suite}'s asahi-scripts", unpack)


class Mac:
    """An M1 MacBook Pro. trixie's script takes DTBS as a list, and sid's also as a folder."""

    def __init__(self, root: Path, suite: str) -> None:
        self.root = root
        package = asahi_scripts(suite)
        for name in ("usr/bin/update-m1n1", "usr/share/asahi-scripts/functions.sh"):
            self.write(name, self.moved((package / name).read_text()))
        self.write("hook", self.moved((TOP / "packaging/update-m1n1.sh").read_text()))
        self.write("usr/lib/m1n1/m1n1.bin", M1N1)
        self.write("usr/lib/u-boot/apple_m1/u-boot-nodtb.bin", U_BOOT)
        self.write("proc/device-tree/compatible", fdt.strings("apple,j293", "apple,t8103"))
        for folder in ("run", "boot", "usr/local/bin"):
            (root / folder).mkdir(parents=True)
        (root / "usr/local/bin/anectl").symlink_to(ANECTL)

    def moved(self, text: str) -> bytes:
        folders = "boot|etc|lib|proc|run|usr/lib|usr/local|usr/share|var"
        return re.sub(rf"(?<![\w/}}])/({folders})/", rf"{self.root}/\1/", text).encode()

    def write(self, name: str, content: bytes) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content)

    def install_trees(self, folder: str, boards: tuple[str, ...] = BOARDS) -> None:
        for board in boards:
            self.write(f"{folder}/{board}.dtb", trees.stock(board).read_bytes())

    def update(self, settings: str = "", hook: bool = True) -> tuple[list[bytes], str]:
        """The trees in the new image, found as m1n1 finds them, and the script's messages."""
        line = f"[ ! -r {self.root}/hook ] || . {self.root}/hook\n" if hook else ""
        self.write("etc/default/update-m1n1", self.moved(settings + "\n") + line.encode())
        result = subprocess.run(
            ["bash", self.root / "usr/bin/update-m1n1", self.root / "boot.bin"],
            env={"PATH": os.defpath}, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr

        image, found = (self.root / "boot.bin").read_bytes(), []
        assert image.startswith(M1N1)
        image = image[len(M1N1):]
        while image.startswith(fdt.cells(fdt.MAGIC)):
            size = int.from_bytes(image[4:8], "big")
            found.append(image[:size])
            image = image[size:]
        assert gzip.decompress(image) == U_BOOT
        return found, result.stderr

    def keeps_the_engine(self, settings: str = "") -> None:
        (*stock, last), messages = self.update(settings)
        assert stock == [trees.stock(board).read_bytes() for board in BOARDS], messages
        root = fdt.parse(last, "the last tree")
        assert root.strings("compatible")[0] == "apple,j293" and len(trees.engines(root)) == 1


@pytest.mark.parametrize("suite", ["trixie", "sid"])
def test_debian_gives_no_dtbs_and_takes_the_newest_kernel(suite: str, tmp_path: Path) -> None:
    mac = Mac(tmp_path, suite)
    mac.install_trees("usr/lib/linux-image-7.9.1-asahi/apple", BOARDS[1:])
    mac.install_trees("usr/lib/linux-image-7.10.1-asahi/apple")
    mac.keeps_the_engine()


def test_a_default_like_that_of_arch(tmp_path: Path) -> None:
    mac = Mac(tmp_path, "trixie")
    script = tmp_path / "usr/bin/update-m1n1"
    default = mac.moved(': ${KERNELS:="/lib/modules"}\n'
                        ": ${DTBS:=$(/bin/ls -d $KERNELS/*-ARCH | sort -rV | head -1)/dtbs/*.dtb}")
    text, count = re.subn(rb"(?m)^: \$\{DTBS:=.*", default, script.read_bytes())
    assert count == 1
    script.write_bytes(text)
    mac.install_trees("lib/modules/7.2.1-asahi-1-ARCH/dtbs")
    mac.keeps_the_engine()


@pytest.mark.parametrize("target", [f"dtb-{RELEASE}", f"/boot/dtb-{RELEASE}"])
@pytest.mark.parametrize("dtbs", ["/boot/dtb", "/boot/dtb/", "/boot/dtb/apple/*.dtb"])
def test_fedora_during_and_after_a_kernel_update(dtbs: str, target: str, tmp_path: Path) -> None:
    mac = Mac(tmp_path, "sid")
    (tmp_path / "boot/dtb").symlink_to(mac.moved(target).decode())
    mac.install_trees(f"usr/lib/modules/{RELEASE}/dtb/apple")
    mac.keeps_the_engine(f'DTBS="{dtbs}"')

    shutil.move(tmp_path / f"usr/lib/modules/{RELEASE}/dtb", tmp_path / f"boot/dtb-{RELEASE}")
    mac.keeps_the_engine(f'DTBS="{dtbs}"')


@pytest.mark.parametrize("doubt", ["no anectl", "no board", "another board", "no room", "miswired"])
def test_in_any_doubt_the_image_is_the_stock_one(doubt: str, tmp_path: Path) -> None:
    mac = Mac(tmp_path, "trixie")
    folder = "usr/lib/linux-image-7.2.1-asahi/apple"
    mac.install_trees(folder)
    mac.keeps_the_engine()

    if doubt == "no anectl":
        (tmp_path / "usr/local/bin/anectl").unlink()
        mac.write("usr/local/bin/anectl", b"")
    elif doubt == "no board":
        (tmp_path / "proc/device-tree/compatible").unlink()
    elif doubt == "another board":
        mac.write("proc/device-tree/compatible", fdt.strings("apple,j504", "apple,t8122"))
    elif doubt == "no room":
        shutil.rmtree(tmp_path / "var")
        mac.write("var", b"")
    else:
        root = trees.read(trees.stock("t8103-j293"))
        trees.labelled(root, "ane_sys").properties["reg"] = fdt.cells(0x478, 4)
        trees.save(root, tmp_path / folder / "t8103-j293.dtb")

    found, messages = mac.update()
    assert WARNING in messages and found == mac.update(hook=False)[0]


@pytest.mark.parametrize("dtbs", ["", "missing", "link", "t8103-j293.dtb"])
def test_a_plain_shell_gets_its_dtbs_back_if_there_is_no_tree(dtbs: str, tmp_path: Path) -> None:
    (tmp_path / "link").symlink_to("dtb-none")
    (tmp_path / "t8103-j293.dtb").write_text("not a tree")
    (tmp_path / "compatible").write_bytes(fdt.strings("apple,j293", "apple,t8103"))
    result = subprocess.run(
        ["sh", "-euc", '. "$1"; printf %s "$DTBS"', "sh", TOP / "packaging/update-m1n1.sh"],
        env={"PATH": f"{ANECTL.parent}:{os.defpath}", "DTBS": dtbs, "ANE_COMPATIBLE": "compatible",
             "ANE_MERGED_DTB": "state/merged.dtb"},
        cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout == dtbs and WARNING in result.stderr
