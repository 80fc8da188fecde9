# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Linters for user-space C and C++."""

import json
import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ..paths import BUILD, LOGS, TOP
from ..steps import Step, capture, digest, locked, update
from .files import Files, complaint, for_each, unless_known_clean

CONFIGURED = BUILD / "lint/cmake"
BATCH = 10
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
                 "-DANE_MODEL=ON", "-DANE_SELFTESTS=ON", "-DCMAKE_UNITY_BUILD=OFF")
        entries = json.loads((CONFIGURED / "compile_commands.json").read_text())
    flags = dict(OWN_FLAGS)
    for entry in entries:
        words = re.sub(r" (-isystem|-include) +", r" \1", entry["command"])
        if (file := Path(entry["file"])).is_relative_to(TOP):
            flags.setdefault(file.relative_to(TOP), [
                word for word in shlex.split(words)
                if word.startswith(("-D", "-U", "-I", "-isystem", "-include", "-std="))])
    return flags


def _batches(sources: list[Path], flags: dict[Path, list[str]]) -> list[list[Path]]:
    """Files that may fit in one unit: those of a folder, with the same flags and no entry point."""
    groups: dict[tuple[str, ...], list[Path]] = {}
    for file in sources:
        alone = re.search(r"\b(main|LLVMFuzzerTestOneInput)\(", (TOP / file).read_text())
        groups.setdefault((str(file if alone else file.parent), *flags[file]), []).append(file)
    return [group[at:at + BATCH] for group in groups.values() for at in range(0, len(group), BATCH)]


def _unit(batch: list[Path]) -> Path:
    if len(batch) == 1:
        return TOP / batch[0]
    unit = BUILD / "lint/units" / f"{digest(*map(str, batch))}.cpp"
    update(unit, "".join(f'#include "{TOP / file}" // NOLINT\n' for file in batch).encode())
    return unit


def clang_tidy(files: Files) -> Iterator[str]:
    """Headers are checked through the files that include them.

    Most of clang-tidy's time goes on the system's headers, so it reads several files as one unit.
    """
    if not (sources := [file for file in files.user if file.suffix == ".cpp"]):
        return
    flags = _flags()
    version = capture("clang-tidy", "--version").splitlines()[0]
    ours = re.sub(r"[^\w/]", ".", str(TOP)) + "/([^b]|bench/)"

    def check(batch: list[Path]) -> str:
        unit, options = _unit(batch), flags[batch[0]]
        # Two files may use one name for different things.
        if len(batch) > 1 and complaint("clang", "-fsyntax-only", "-w", *options, unit):
            return look(batch[:len(batch) // 2]) + look(batch[len(batch) // 2:])
        return complaint("clang-tidy", "--quiet", f"--header-filter=^{ours}", unit, "--", *options)

    def look(batch: list[Path]) -> str:
        text = subprocess.run(["clang", "-E", "-C", *flags[batch[0]], _unit(batch)],
                              capture_output=True, check=False).stdout
        key = digest(version, TOP / ".clang-tidy", *(TOP / file for file in batch),
                     text.replace(bytes(TOP), b""))
        return unless_known_clean(key, lambda: check(batch))

    # A test compiles those that have no flags, against the installed files.
    yield from for_each(_batches([file for file in sources if file in flags], flags), look)
