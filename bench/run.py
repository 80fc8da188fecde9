# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""make bench: measure the driver on the rig and the rest on this host, against their targets."""

import argparse
import json
import os
import subprocess
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from anerig import checkout, steps
from anerig.paths import BUILD, RIG, shown
from anerig.steps import RigError

CHIPS = {"m1": "t8103", "m2": "t6021", "base-m2": "t8112"}
# A group that has a script here runs on this machine. It prints figures as ane_bench does.
HOST = Path(__file__).with_name("host")
HEADINGS = ("Measure", "Baseline", "Target", "Measured", "Result")


@dataclass(frozen=True)
class Target:
    """A row of targets.toml, which explains the fields."""

    measure: str
    figures: str
    unit: str = ""
    baseline: str = ""
    at_most: float | None = None
    at_least: float | None = None
    decimals: int = 0
    m1: str = "held"
    m2: str = "held"
    base_m2: str = "absent"
    host: str = "held"

    @property
    def group(self) -> str:
        return self.figures.partition(".")[0]

    def role(self, place: str) -> str:
        if (HOST / f"{self.group}.py").exists():
            return self.host if place == "host" else "absent"
        return {"m1": self.m1, "m2": self.m2, "base-m2": self.base_m2}.get(place, "absent")

    def text(self) -> str:
        if self.at_least is None:
            return f"at most {self.at_most:,g}{self.unit}"
        if self.at_most is None:
            return f"at least {self.at_least:,g}{self.unit}"
        return f"{self.at_least:,g} to {self.at_most:,g}{self.unit}"

    def allows(self, value: float) -> bool:
        return ((self.at_least is None or value >= self.at_least)
                and (self.at_most is None or value <= self.at_most))


@dataclass(frozen=True)
class Result:
    target: Target
    measured: float
    # None for a figure that is only shown.
    met: bool | None

    def cells(self) -> tuple[str, ...]:
        target, held = self.target, self.met is not None
        return (target.measure, target.baseline * held, target.text() * held,
                f"{self.measured:,.{target.decimals}f}{target.unit}",
                "met" if self.met else "MISSED" * held)


def load_targets() -> list[Target]:
    with open(Path(__file__).with_name("targets.toml"), "rb") as file:
        return [Target(**row) for row in tomllib.load(file)["target"]]


def judge(target: Target, place: str, figures: Mapping[str, float]) -> Result:
    values = [value for key, value in figures.items() if fnmatchcase(key, target.figures)]
    if not values:
        raise RigError(f"there is no figure named {target.figures}")
    worst = min(values) if target.at_most is None else max(values)
    held = target.role(place) == "held"
    return Result(target, worst, all(map(target.allows, values)) if held else None)


def figures_of(command: Sequence[str | Path], title: str) -> dict[str, float]:
    steps.say(f"measuring {title}")
    run = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
                         check=False)
    if run.returncode:
        raise RigError(f"{run.stdout}measuring {title} ended with status {run.returncode}")
    return {key: float(value) for key, value in map(str.split, run.stdout.splitlines())}


def measure_host(groups: Iterable[str]) -> dict[str, float]:
    return {key: value for group in groups
            for key, value in figures_of([RIG / "python", HOST / f"{group}.py"], group).items()}


def measure(chip: str, kernel: str, groups: Iterable[str]) -> dict[str, float]:
    with checkout.cross("ane_bench"):
        program = checkout.CROSS / "bin/ane_bench"
    return figures_of(
        [RIG / "run", f"--soc={chip}", f"--kernel={kernel}", "--icount", "--silent",
         "--tools=none", f"--add={program}=/usr/bin/ane_bench", "--", "ane_bench", *groups], chip)


def table(results: Iterable[Result]) -> str:
    rows: list[Sequence[str]] = [HEADINGS, *(result.cells() for result in results)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(f"{cell:{side}{width}}" for cell, side, width
                               in zip(row, "<>>><", widths)).rstrip() for row in rows)


def main(argv: Sequence[str] | None = None) -> int:
    targets = load_targets()
    known = list(dict.fromkeys(target.group for target in targets))
    parser = argparse.ArgumentParser(prog="rig/python bench/run.py", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP",
                        help=f"any of {', '.join(known)}; default: all")
    parser.add_argument("--family", choices=CHIPS, help="default: all, and the host")
    parser.add_argument("--kernel", choices=("release", "debug"), default="release",
                        help="on debug, only the counts of flushes and wake-ups mean anything")
    parser.add_argument("--json", type=Path, default=BUILD / "bench.json", metavar="FILE")
    arguments = parser.parse_args(argv)
    if unknown := [group for group in arguments.groups if group not in known]:
        parser.error(f"there is no group {unknown[0]!r}; there are {', '.join(known)}")
    if arguments.json.parent != BUILD and not os.access(arguments.json.parent, os.W_OK):
        parser.error(f"can't write to {arguments.json.parent}")
    places = [arguments.family] if arguments.family else [*CHIPS, "host"]
    plan = {place: chosen for place in places
            if (chosen := [target for target in targets if target.role(place) != "absent"
                           and target.group in (arguments.groups or known)])}
    if not plan:
        parser.error("those groups have nothing to measure on that family")

    # A run that fails must not leave an older one's figures to be taken for its own.
    arguments.json.unlink(missing_ok=True)
    parts, verdicts = {}, []
    for place, chosen in plan.items():
        groups = dict.fromkeys(row.group for row in chosen)
        if chip := CHIPS.get(place):
            title, figures = f"{place.upper()} ({chip})", measure(chip, arguments.kernel, groups)
        else:
            title, figures = "This machine", measure_host(groups)
        results = [judge(target, place, figures) for target in chosen]
        print(f"\n{title}\n\n{table(results)}\n", flush=True)
        verdicts += [result.met for result in results if result.met is not None]
        parts[chip or place] = {"rows": [asdict(result) for result in results], "figures": figures}

    host = parts.pop("host", None)
    report = {"kernel": arguments.kernel, "met": all(verdicts), "chips": parts, "host": host}
    steps.update(arguments.json, json.dumps(report, indent=1).encode() + b"\n")
    print(f"{sum(verdicts)} of {len(verdicts)} targets are met. None of these figures is a time "
          f"on silicon.\nAll of them are in {shown(arguments.json)}.")
    return int(not all(verdicts))


if __name__ == "__main__":
    steps.main(main)
