# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The test suites, as rig/plan/*.toml declares them. Documentation/testing.rst has the format."""

import fnmatch
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .steps import RigError

TARGETS = ("check", "soak", "coverage")
NEEDS = ("host", "guest", "kernel-src", "debian-kernel", "oldest-kernel", "onnx")
KEYS: dict[str, type] = {
    "name": str, "each": list, "guest": list, "run": list, "allow": list, "kmemleak": bool,
    "needs": list, "may_skip": bool, "timeout": int, "cost": int, "in": list,
}


@dataclass(frozen=True)
class Suite:
    name: str
    commands: list[str]
    # The options of rig/run; None for a suite that runs on the host.
    guest: list[str] | None
    needs: list[str]
    may_skip: bool
    timeout: int
    cost: int
    targets: list[str]


def _validate(table: dict[str, Any]) -> None:
    for key, value in table.items():
        if key not in KEYS:
            raise ValueError(f"unknown key {key!r}")
        if not isinstance(value, KEYS[key]):
            raise ValueError(f"{key} must be a {KEYS[key].__name__}")
    if not table.get("name") or not table.get("run"):
        raise ValueError("a suite needs a name and something to run")
    for key, known in (("in", TARGETS), ("needs", NEEDS)):
        if not set(table.get(key, [])) <= set(known):
            raise ValueError(f"{key} takes {', '.join(known)}")
    if "guest" not in table and {"allow", "kmemleak"} & set(table):
        raise ValueError("allow and kmemleak are for guest suites")


def _expand(table: dict[str, Any], values: dict[str, Any]) -> Suite:
    def fill(text: str) -> str:
        return re.sub(r"\{(\w+)\}", lambda match: str(values.get(match[1], match[0])), text)

    guest = None
    if "guest" in table:
        guest = [fill(option) for option in table["guest"]]
        guest += [f"--allow={text}" for text in table.get("allow", [])]
        guest += ["--kmemleak"] if table.get("kmemleak") else []
    return Suite(fill(table["name"]), [*map(fill, table["run"])], guest, table.get("needs", []),
                 table.get("may_skip", False), table.get("timeout", 1200), table.get("cost", 30),
                 table.get("in", ["check"]))


def _read(file: Path) -> Iterator[Suite]:
    try:
        document = tomllib.loads(file.read_text())
        if set(document) != {"suite"}:
            raise ValueError("a plan holds [[suite]] tables and nothing else")
        for table in document["suite"]:
            _validate(table)
            yield from (_expand(table, values) for values in table.get("each", [{}]))
    except ValueError as error:
        raise RigError(f"{file}: {error}") from None


def load(folder: Path, target: str, only: str) -> list[Suite]:
    """The suites of a target whose names match any of the patterns in `only`, longest first."""
    suites = [suite for file in sorted(folder.glob("*.toml")) for suite in _read(file)
              if target in suite.targets]
    names = [suite.name for suite in suites]
    for name in names:
        if names.count(name) > 1 or not re.fullmatch(r"[\w.=+-]+", name):
            raise RigError(f"the suite name {name!r} is used twice, or cannot name a log file")
    chosen = set()
    for pattern in only.replace(",", " ").split() or ["*"]:
        if not (matches := fnmatch.filter(names, pattern)):
            raise RigError(f"no suite of `make {target}` matches {pattern!r}. "
                           f"There are: {' '.join(names) or 'none'}")
        chosen.update(matches)
    return sorted((suite for suite in suites if suite.name in chosen), key=lambda s: -s.cost)
