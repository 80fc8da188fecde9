# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs suites, a few at a time, and counts their cases."""

import dataclasses
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path

from . import checkout, debian, flavours, kernel, options, qemu, results, venvs
from .paths import BUILD, RIG, TOP, shown
from .plan import Suite
from .results import Case, Verdict
from .steps import JOBS, Argument, duration, printable

# Runs each argument as a shell line, and says how it ended.
GUEST_SCRIPT = r'for line; do sh -c "$line" 2>&1; printf "\nrig: status %d\n" $?; done'
GUEST_STATUS = re.compile(r"\nrig: status (\d+)\n")
TAIL_LINES = 60
GRACE_SECONDS = 10


def prepare(suites: Sequence[Suite]) -> None:
    """Build first, with every core, so that no suite's time limit runs during a build."""
    needs = {need for suite in suites for need in suite.needs}
    kernels = {options.parse(suite.guest).kernel for suite in suites if suite.guest is not None}
    kernels |= {"debug"} if "guest" in needs else set()
    if "kernel-src" in needs:
        kernel.source()
    if "debian-kernel" in needs:
        checkout.rig_modules(flavours.get("debian"))
    if "oldest-kernel" in needs:
        kernel.oldest()
    if "onnx" in needs:
        venvs.python("onnx")
    for flavour in sorted(kernels):
        checkout.driver(flavours.get(flavour))
        checkout.rig_modules(flavours.get(flavour))
    if "host" in needs:
        checkout.host_tests("all")
    if kernels:
        qemu.program()
        debian.root()
        checkout.host("ane_model", "ane_workloads", "ane_test_firmware", ANE_MODEL="ON")
        with checkout.cross("all"):
            pass


class Runner:
    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._stopping = threading.Event()
        self._environment = {
            **os.environ, "ANE_BUILD": str(BUILD), "ANE_PYTHON": sys.executable}

    def _execute(self, command: Sequence[Argument], log: Path, deadline: float,
                 junit: Path) -> tuple[int | None, str]:
        """The exit status, or None after a time-out, and the output."""
        with open(log, "a+b") as output:
            start = output.tell()
            process = subprocess.Popen(
                command, cwd=TOP, env={**self._environment, "ANE_JUNIT": str(junit)},
                stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
            while (status := process.poll()) is None and time.monotonic() < deadline:
                if self._stopping.wait(0.1):
                    break
            for number in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, number)
                    process.wait(GRACE_SECONDS)
            output.seek(start)
            return status, output.read().decode(errors="replace")

    def _on_host(self, suite: Suite, log: Path) -> list[Case]:
        cases: list[Case] = []
        junit = self._logs / f"{suite.name}.xml"
        deadline = time.monotonic() + suite.timeout
        for line in suite.commands:
            junit.unlink(missing_ok=True)
            status, text = self._execute(["sh", "-c", line], log, deadline, junit)
            if status is None:
                return [*cases, results.failure(line, f"timed out after {suite.timeout} s")]
            found = (list(results.junit(junit.read_text(errors="replace"))) if junit.exists()
                     else results.ktap(text))
            cases += results.of_command(line, status, found)
        return cases

    def _in_guest(self, suite: Suite, log: Path) -> list[Case]:
        command: list[Argument] = [
            RIG / "run", "--silent", f"--timeout={suite.timeout}",
            f"--log={self._logs / suite.name}.kernel.log", *(suite.guest or []),
            "--", "sh", "-c", GUEST_SCRIPT, "sh", *suite.commands]
        status, text = self._execute(command, log, float("inf"), Path(os.devnull))
        *ended, rest = GUEST_STATUS.split(text)
        cases = [case for line, output, code in zip(suite.commands, ended[::2], ended[1::2])
                 for case in results.of_command(line, int(code), results.ktap(output))]
        if status or len(ended) != 2 * len(suite.commands):
            reasons = re.findall(r"^rig: (?!the kernel's log is in)(.*)", rest, re.M)
            cases += results.ktap(rest)
            cases.append(results.failure("the boot", (reasons or [f"exit status {status}"])[-1]))
        return cases

    def _run(self, suite: Suite) -> list[Case]:
        log, start = self._logs / f"{suite.name}.log", time.monotonic()
        log.write_bytes(b"")
        cases = (self._on_host if suite.guest is None else self._in_guest)(suite, log)
        if not suite.may_skip and all(case.verdict is Verdict.SKIPPED for case in cases):
            cases.append(results.failure("the suite", "every case was skipped"))
        if self._stopping.is_set():
            return cases

        failed = results.any_failed(cases)
        report = [f"{'FAIL' if failed else 'ok  '}  {suite.name:<28} {results.summary(cases)} "
                  f"({duration(time.monotonic() - start)})"]
        if failed:
            report += ["      | " + line[:200]
                       for line in log.read_text(errors="replace").splitlines()[-TAIL_LINES:]]
            report.append(f"      The whole log is {shown(log)}.")
        skips = dict.fromkeys(case.reason or case.name for case in cases
                              if case.verdict is Verdict.SKIPPED)
        report += [f"      skipped: {reason}" for reason in skips]
        sys.stdout.write(printable("\n".join(report)) + "\n")
        sys.stdout.flush()
        return [dataclasses.replace(case, name=f"{suite.name}: {case.name}") for case in cases]

    def run(self, suites: Sequence[Suite]) -> list[Case]:
        self._logs.mkdir(parents=True, exist_ok=True)
        print(f"Running {len(suites)} suites, {JOBS} at a time; logs are in {shown(self._logs)}",
              flush=True)
        with ThreadPoolExecutor(int(JOBS)) as pool:
            try:
                futures = [pool.submit(self._run, suite) for suite in suites]
                return [case for future in as_completed(futures) for case in future.result()]
            finally:
                self._stopping.set()
                pool.shutdown(cancel_futures=True)


def conclude(cases: list[Case]) -> int:
    for case in cases:
        if case.verdict is Verdict.FAILED:
            print(printable(f"FAILED {case.name}" + (f": {case.reason}" if case.reason else "")))
    print(results.summary(cases))
    return int(results.any_failed(cases))
