# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The suite that runs a folder of workloads through anectl, and prints KTAP."""

import argparse
import json
import os
import subprocess
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from . import checkout, options, steps, workloads
from .paths import ANECTL, BUILD, RIG, WORKLOADS
from .results import SKIP_STATUS
from .socs import SOCS
from .steps import RigError
from .workloads import Workload


def simulate(chosen: Sequence[Workload]) -> list[str | None]:
    """What is wrong with each workload's result on the simulated device."""
    with steps.scratch(BUILD / "guest") as top:
        folders = workloads.stage(chosen, top, [str(ANECTL), "run", "--sim"])
        subprocess.run(["sh", top / "run.sh"], check=False)
        return [workload.check(folder) for workload, folder in zip(chosen, folders)]


def boot(chosen: Sequence[Workload], rig_options: Sequence[str], first: str = ":",
         share: Path | None = None) -> tuple[list[str | None], dict[str, int]]:
    """The same through the module, in one boot, after a shell line; and the model's totals.

    The guest's /share is `share`, or a folder that is then removed.
    """
    with nullcontext(share) if share else steps.scratch(BUILD / "guest") as top:
        folders = workloads.stage(chosen, top, ["anectl", "run"])
        stats = top / "stats.json"
        # The programs run in turn, and a second CPU would only spin when the host is busy.
        status = subprocess.call(
            [RIG / "run", "--silent", "--cpus=1", "--tools=anectl", f"--share={top}",
             f"--stats={stats}", *rig_options,
             "--", "sh", "-c", f"{first}; exec sh /share/run.sh"], stdin=subprocess.DEVNULL)
        if status:
            raise RigError(f"rig/run ended with status {status}")
        totals: dict[str, int] = json.loads(stats.read_text())
        problems = [workload.check(folder) for workload, folder in zip(chosen, folders)]
    if totals["jobs"] < problems.count(None):
        raise RigError(f"the model ran only {totals['jobs']} jobs, so some answers are not its")
    return problems, totals


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="rig/python -m anerig.corpus", description=__doc__, allow_abbrev=False,
        epilog="Other options go to rig/run. The chip chooses the workloads.")
    parser.add_argument("--sim", action="store_true", help="run them all on the host")
    parser.add_argument("--reference", action="store_true",
                        help="the project's own workloads as well as those of ANE_CORPUS")
    parser.add_argument("--match", default="", metavar="TEXT", help="only names with this in them")
    arguments, rig_options = parser.parse_known_args()
    generation = "h14" if SOCS[options.parse(rig_options).soc].firmware else "h13"

    checkout.host("ane_workloads", *(["anectl"] if arguments.sim else []))
    corpus = os.environ.get("ANE_CORPUS")
    chosen = []
    for top in [*([WORKLOADS] if arguments.reference else []), *([Path(corpus)] if corpus else [])]:
        if not (found := workloads.find(top)):
            raise RigError(f"there is no vector.json under {top}")
        chosen += [workload for workload in found if arguments.match in workload.name
                   and (arguments.sim or workload.generation == generation)]

    problems = []
    if chosen:
        problems = simulate(chosen) if arguments.sim else boot(chosen, rig_options)[0]
    lines = [f"not ok {number} {workload.name} # {problem}" if problem else
             f"ok {number} {workload.name}"
             for number, (workload, problem) in enumerate(zip(chosen, problems), 1)]
    if not corpus:
        lines.append(f"ok {len(lines) + 1} corpus # SKIP there is no corpus; give CORPUS=DIR")
    print("KTAP version 1", f"1..{len(lines)}", *lines, sep="\n")
    return int(any(problems)) if chosen else SKIP_STATUS


if __name__ == "__main__":
    steps.main(main)
