# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Nothing that the project says or requires installs part of a kernel.

This reads the words. test_rpm.py and test_deb.py ask dnf and apt what they would do.
"""

import re
from pathlib import Path

import pytest
from anerig.lint.files import Files, is_test
from anerig.paths import TOP

COMMAND = re.compile(
    r"\b(dnf|apt-get|apt|pacman) +((?:-|install|upgrade|update|reinstall)[^\n`&;#]*)")
KERNEL = re.compile(r"\bkernel-[\w-]+|\blinux-[\w-]+|\S*-headers\b")
# The headers of one kernel, which bring no other, and the package that requires all of a kernel.
HARMLESS = {"dnf": r'kernel-devel-uname-r = |kernel-16k(?![\w-])',
            "apt": r"linux-headers-(\$\(uname -r\)|\{\}|RELEASE|\" *\+)"}


def faults(text):
    for program, words in COMMAND.findall(re.sub(r"\\+\n", " ", text)):
        if program == "pacman":
            # Arch has only the newest headers, which fit once the whole system is upgraded.
            wrong = not words.startswith("-Syu") and (re.match(r"-S\w*y", words)
                                                      or KERNEL.search(words))
        else:
            wrong = KERNEL.search(re.sub(HARMLESS[program[:3]], "", words))
            # Only ane-dkms-headers keeps Fedora's dkms from bringing a kernel's core.
            wrong = wrong or (program == "dnf" and re.search(r" dkms\b", words))
        if wrong:
            yield f"{program} {words}"


@pytest.mark.parametrize("command", [
    "sudo dnf install rpm-build \\\n    kernel-16k-devel-matched", "dnf upgrade kernel-16k-core",
    "dnf -y install dkms", "apt-get install linux-headers-arm64", "apt install linux-image-asahi",
    "pacman -S linux-asahi-headers", "pacman -Sy dkms"])
def test_the_reader_knows_a_harmful_command(command):
    assert list(faults(command))


def test_no_page_message_or_script_gives_one():
    files = [file for file in Files([]).all if not is_test(file)] + [Path(".copr/Makefile")]
    texts = {file: (TOP / file).read_text(errors="replace") for file in files}
    assert [f"{file}: {fault}" for file, text in texts.items() for fault in faults(text)] == []
    assert {"dnf", "apt", "pacman"} <= dict(COMMAND.findall(texts[Path("README.md")])).keys()


@pytest.mark.parametrize("file, field, allowed", [
    ("packaging/ane.spec", r"^(?:\w*Requires\S*|Recommends|Suggests|Supplements):.*",
     ["kernel-16k-devel", "%{name}-dkms-headers"]),
    ("debian/control", r"^(?:[\w-]*Depends|Recommends|Suggests):.*(?:\n .*)*", []),
    ("packaging/arch/PKGBUILD", r"(?:depends|_libraries)=\([^)]*", [])])
def test_no_package_asks_for_one(file, field, allowed):
    fields = re.findall(field, (TOP / file).read_text(), re.M)
    assert fields and sorted(KERNEL.findall("\n".join(fields))) == sorted(allowed)
