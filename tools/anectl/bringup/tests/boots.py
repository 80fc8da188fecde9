# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Boots of the guest that share a folder, as those of a Mac share its disk."""

import json
import re
import shlex
import subprocess
from dataclasses import dataclass

from anerig.paths import RIG

BRINGUP = "anectl bringup -o /share/report.json"
BARE = ["--no-overlay", "--no-load"]
HAZARD = 121

# Tasks that only one form has, among those of the additions and the selftests too.
POOL = "TaskType:1"
OFFSET_AND_GAIN = "TaskType:4"
BILINEAR = "MacBit18:1"


@dataclass(frozen=True)
class Result:
    status: int
    text: str
    # As it was when the line ended.
    report: dict | None


def boot(share, soc, lines, options=(), settings=(), status=0, kernel="release"):
    """Runs each line of shell in turn. One that a reset ends has the status None."""
    script = "".join(
        f"sh -c {shlex.quote(line)} >/share/{name}.text 2>&1; echo $? >/share/{name}.status; "
        f"cp /share/report.json /share/{name}.report 2>/dev/null\n" for name, line in lines.items())
    for name in lines:
        for old in share.glob(f"{name}.*"):
            old.unlink()
    run = subprocess.run(
        [RIG / "run", "--soc", soc, "--kernel", kernel, "--share", share, *options,
         *(f"--set={setting}" for setting in ("behaviour=strict", *settings)),
         "--", "sh", "-c", script + "true"],
        stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert run.returncode == status, run.stderr
    assert status != HAZARD or "hazard RESET" in run.stderr, run.stderr

    def result(name):
        ended = (share / f"{name}.status").exists()
        report = share / (f"{name}.report" if ended else "report.json")
        return Result(int((share / f"{name}.status").read_text()) if ended else None,
                      (share / f"{name}.text").read_text(),
                      json.loads(report.read_text()) if report.exists() else None)

    return {name: result(name) for name in lines if (share / f"{name}.text").exists()}


def as_nobody(command):
    return ("python3 -ISc 'import os, sys; os.setgid(65534); os.setuid(65534); "
            f"os.execvp(sys.argv[1], sys.argv[1:])' {command}")


def step(report, name):
    return next(each for each in report["steps"] if each["name"] == name)


def attempts(report, name):
    return [(each["driver"], each["result"]) for each in step(report, name)["attempts"]]


def not_passed(report):
    """The result of each step that was taken and did not pass."""
    return {each["name"]: each["result"] for each in report["steps"]
            if each["result"] not in ("passed", "not taken")}


def assert_same_trace(report):
    assert report["trace"]["result"] == "same" and None not in report["trace"]["steps"].values(), (
        f"{report['trace']['first_difference']}; if that is meant, run: make traces")


def assert_clean(result):
    report = result.report
    assert_same_trace(report)
    assert result.status == 0 and report["passed"] and not report["problems"], result.text
    assert {each["result"] for each in report["steps"]} == {"passed"}
    assert not report["failed_forms"] and report["doctor"]["ok"]

    groups = [re.sub(r"/.*/|/.*", " ", each["name"]).strip() for each in report["steps"]]
    assert list(dict.fromkeys(groups))[:10] == [
        "nodes", "power", "addition", "idle", "selftests", "form silicon", "form apple",
        "form inferred", "timings", "network"]
    assert len(report["timings"]) == 5
    for timing in report["timings"]:
        assert timing["median_ns"] > 0 and timing["engine_ns"] > 0
        assert 0 < timing["estimate_fast_ns"] <= timing["estimate_slow_ns"]
