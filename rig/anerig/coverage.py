# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""make coverage: which of ane.ko's lines the guest suites run."""

import dataclasses
import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from . import check, checkout, kernel, results
from .paths import BUILD, CROSS_COMPILE, TOP, shown
from .plan import Suite
from .steps import RigError, capture, fresh

TARGET_PERCENT = 90
DRIVER = Path("drivers/accel/ane")
OUTPUT = BUILD / "coverage"

Counts = dict[Path, Counter[int]]


def _counts(module: Path, boots: Iterable[Path]) -> Counts:
    """Sums over the boots. An object that no boot reported counts as never run."""
    counts: Counts = defaultdict(Counter)
    for boot in boots:
        notes = [shutil.copy(file, boot) for file in module.rglob("*.gcno")]
        if not notes:
            raise RigError("ANE_GCOV=1 profiled nothing")
        text = capture(f"{CROSS_COMPILE}gcov", "--json-format", "--stdout", *notes)
        for file in (file for line in text.splitlines() for file in json.loads(line)["files"]):
            source = (module / file["file"]).resolve()
            if source.is_relative_to(TOP / DRIVER):
                for line in file["lines"]:
                    counts[source][line["line_number"]] += line["count"]
    return counts


def _annotate(source: Path, lines: Counter[int]) -> None:
    with open(OUTPUT / f"{source.name}.txt", "w") as listing:
        for number, text in enumerate(source.read_text().splitlines(), 1):
            count = (lines[number] or "#####") if number in lines else ""
            print(f"{count:>10} {number:>4}:\t{text}", file=listing)


def _row(name: str, counts: Sequence[int]) -> float:
    run = sum(count > 0 for count in counts)
    percent = 100 * run / len(counts)
    print(f"{name:<28} {run:>5} of {len(counts):>5} lines  {percent:5.1f}%")
    return percent


def measure(suites: Sequence[Suite]) -> int:
    if host := [suite.name for suite in suites if suite.guest is None]:
        raise RigError(f"only guest suites can be profiled, not {', '.join(host)}")
    check.prepare(suites)
    module = checkout.driver(kernel.guest("debug"), gcov=True)
    fresh(OUTPUT)
    boots = [fresh(OUTPUT / "boots" / suite.name) for suite in suites]
    cases = check.Runner(OUTPUT / "logs").run([
        dataclasses.replace(suite, guest=[*(suite.guest or []), f"--gcov={boot}"])
        for suite, boot in zip(suites, boots)])

    counts = _counts(module, boots)
    for source, lines in sorted(counts.items()):
        _annotate(source, lines)
        _row(str(source.relative_to(TOP / DRIVER)), list(lines.values()))
    percent = _row("ane.ko", [count for lines in counts.values() for count in lines.values()])
    print(f"Lines that never ran are marked ##### in {shown(OUTPUT)}/*.txt")
    if percent < TARGET_PERCENT:
        cases.append(results.failure("coverage", f"{percent:.1f}% is under {TARGET_PERCENT}%"))
    return check.conclude(cases)
