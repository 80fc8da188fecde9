# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""make bench: measure the driver on the rig, and compare the figures with their targets."""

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

CHIPS = {"m1": "t8103", "m2": "t6021"}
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

    @property
    def group(self) -> str:
        return self.figures.partition(".")[0]

    def role(self, family: str) -> str:
        return self.m1 if family == "m1" else self.m2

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


def judge(target: Target, family: str, figures: Mapping[str, float]) -> Result:
    values = [value for key, value in figures.items() if fnmatchcase(key, target.figures)]
    if not values:
        raise RigError(f"the guest reported no figure named {target.figures}")
    worst = min(values) if target.at_most is None else max(values)
    held = target.role(family) == "held"
    return Result(target, worst, all(map(target.allows, values)) if held else None)


def measure(chip: str, kernel: str, groups: Iterable[str]) -> dict[str, float]:
    with checkout.cross("ane_bench"):
        program = checkout.CROSS / "bin/ane_bench"
    steps.say(f"measuring {chip}")
    guest = subprocess.run(
        [str(RIG / "run"), f"--soc={chip}", f"--kernel={kernel}", "--icount", "--silent",
         "--tools=none", f"--add={program}=/usr/bin/ane_bench", "--", "ane_bench", *groups],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=False)
    if guest.returncode:
        raise RigError(f"{guest.stdout}the run on {chip} ended with status {guest.returncode}")
    return {key: float(value) for key, value in map(str.split, guest.stdout.splitlines())}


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
    parser.add_argument("--family", choices=CHIPS, help="default: both")
    parser.add_argument("--kernel", choices=("release", "debug"), default="release",
                        help="on debug, only the counts of flushes and wake-ups mean anything")
    parser.add_argument("--json", type=Path, default=BUILD / "bench.json", metavar="FILE")
    arguments = parser.parse_args(argv)
    if unknown := [group for group in arguments.groups if group not in known]:
        parser.error(f"there is no group {unknown[0]!r}; there are {', '.join(known)}")
    if arguments.json.parent != BUILD and not os.access(arguments.json.parent, os.W_OK):
        parser.error(f"can't write to {arguments.json.parent}")
    plan = {family: chosen for family in CHIPS if arguments.family in (None, family)
            and (chosen := [target for target in targets if target.role(family) != "absent"
                            and target.group in (arguments.groups or known)])}
    if not plan:
        parser.error("those groups have nothing to measure on that family")

    # A run that fails must not leave an older one's figures to be taken for its own.
    arguments.json.unlink(missing_ok=True)
    chips, verdicts = {}, []
    for family, chosen in plan.items():
        chip = CHIPS[family]
        figures = measure(chip, arguments.kernel, dict.fromkeys(row.group for row in chosen))
        results = [judge(target, family, figures) for target in chosen]
        print(f"\n{family.upper()} ({chip})\n\n{table(results)}\n", flush=True)
        verdicts += [result.met for result in results if result.met is not None]
        chips[chip] = {"rows": [asdict(result) for result in results], "figures": figures}

    report = {"kernel": arguments.kernel, "met": all(verdicts), "chips": chips}
    steps.update(arguments.json, json.dumps(report, indent=1).encode() + b"\n")
    print(f"{sum(verdicts)} of {len(verdicts)} targets are met. These are the driver's costs on "
          f"a model, and not times on silicon.\nAll figures are in {shown(arguments.json)}.")
    return int(not all(verdicts))


if __name__ == "__main__":
    steps.main(main)
