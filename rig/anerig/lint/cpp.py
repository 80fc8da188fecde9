# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Linters for user-space C and C++."""

import json
import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ..paths import BUILD, LOGS, TOP
from ..steps import Step, capture, digest, locked
from .files import Files, complaint, for_each, unless_known_clean

CONFIGURED = BUILD / "lint/cmake"
# What the rig compiles without CMake.
OWN_FLAGS = {Path("rig/guest/init.cpp"): ["-std=c++20", f"-I{TOP}/model/include"]}


def clang_format(files: Files) -> Iterator[str]:
    if files.user:
        yield complaint("clang-format", "--dry-run", "--Werror", "--ferror-limit=3", *files.user)


def _flags() -> dict[Path, list[str]]:
    """What decides the meaning of each source file, with every part of the project turned on."""
    title = "configuring for clang-tidy"
    with locked(BUILD / "lint/cmake.lock", title), Step(title, LOGS / "lint-cmake.log") as step:
        step.run("cmake", "-S", TOP, "-B", CONFIGURED, "-G", "Ninja", "-DANE_TESTS=ON",
                 "-DANE_MODEL=ON", "-DANE_SELFTESTS=ON")
        entries = json.loads((CONFIGURED / "compile_commands.json").read_text())
    flags = dict(OWN_FLAGS)
    for entry in entries:
        words = re.sub(r" (-isystem|-include) +", r" \1", entry["command"])
        if (file := Path(entry["file"])).is_relative_to(TOP):
            flags.setdefault(file.relative_to(TOP), [
                word for word in shlex.split(words)
                if word.startswith(("-D", "-U", "-I", "-isystem", "-include", "-std="))])
    return flags


def clang_tidy(files: Files) -> Iterator[str]:
    """Headers are checked through the files that include them."""
    if not (sources := [file for file in files.user if file.suffix == ".cpp"]):
        return
    flags = _flags()
    version = capture("clang-tidy", "--version").splitlines()[0]
    ours = re.sub(r"[^\w/]", ".", str(TOP)) + "/[^b]"

    def look(file: Path) -> str:
        # A test compiles this one, against the installed files.
        if file not in flags:
            return ""
        text = subprocess.run(["clang", "-E", "-C", *flags[file], TOP / file],
                              capture_output=True, check=False).stdout
        key = digest(version, TOP / ".clang-tidy", TOP / file, text.replace(bytes(TOP), b""))
        return unless_known_clean(key, lambda: complaint(
            "clang-tidy", "--quiet", f"--header-filter=^{ours}", TOP / file, "--", *flags[file]))

    yield from for_each(sources, look)
