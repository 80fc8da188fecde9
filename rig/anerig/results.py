# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Turns what a test command printed, and how it ended, into cases."""

import enum
import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree

SKIP_STATUS = 4

# KTAP nests by two spaces, and the kselftest runner by "# ".
NESTING = r"((?:  |# )*)"
RESULT = re.compile(NESTING + r"(not )?ok \d+\b(?: -)? *([^#]*?) *(?:# *(\w*) *(.*))?$")
PLAN = re.compile(NESTING + r"1\.\.(\d+)\b")
BAIL_OUT = re.compile(NESTING + r"Bail out!")


class Verdict(enum.Enum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Case:
    name: str
    verdict: Verdict
    reason: str = ""


def failure(name: str, reason: str) -> Case:
    return Case(name, Verdict.FAILED, reason)


def any_failed(cases: list[Case]) -> bool:
    return any(case.verdict is Verdict.FAILED for case in cases)


def _ktap_case(result: re.Match[str]) -> Case:
    if result[2]:
        return failure(result[3], " ".join(filter(None, result.group(4, 5))))
    if (result[4] or "").upper() == "SKIP":
        return Case(result[3], Verdict.SKIPPED, result[5])
    return Case(result[3], Verdict.PASSED)


def ktap(text: str) -> list[Case]:
    """The innermost results. A result that only sums up nested ones is not counted again."""
    cases: list[Case] = []
    nested: list[Case] = []
    planned = seen = depth = 0
    for line in text.splitlines():
        if result := RESULT.match(line):
            case, level = _ktap_case(result), len(result[1])
            seen += level == 0
            if level >= depth or (case.verdict is Verdict.FAILED and not any_failed(nested)):
                cases.append(case)
            nested = [*nested, case] if level else []
            depth = level
        elif (plan := PLAN.match(line)) and not plan[1]:
            planned += int(plan[2])
        elif BAIL_OUT.match(line):
            cases.append(failure("the plan", line.strip()))
    if seen != planned:
        cases.append(failure("the plan", f"{planned} results were planned, and {seen} printed"))
    return cases


def junit(text: str) -> Iterator[Case]:
    try:
        tests = ElementTree.fromstring(text).iter("testcase")
    except ElementTree.ParseError as error:
        yield failure("the JUnit file", str(error))
        return
    for test in tests:
        name = test.get("name", "")
        if (wrong := [*test.findall("failure"), *test.findall("error")]):
            yield failure(name, wrong[0].get("message", "").partition("\n")[0])
        elif (skipped := test.find("skipped")) is not None:
            yield Case(name, Verdict.SKIPPED, skipped.get("message", ""))
        else:
            yield Case(name, Verdict.PASSED)


def of_command(command: str, status: int, cases: list[Case]) -> list[Case]:
    """A command that reports no cases is one itself. Its status may never hide behind them."""
    if status not in (0, SKIP_STATUS) and not any_failed(cases):
        return [*cases, failure(command, f"exit status {status}")]
    return cases or [Case(command, Verdict.SKIPPED if status else Verdict.PASSED)]


def summary(cases: list[Case]) -> str:
    return ", ".join(f"{sum(case.verdict is verdict for case in cases)} {verdict.value}"
                     for verdict in Verdict)
