# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""One boot of the guest that runs named steps, for tests to examine afterwards."""

import json
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anerig.paths import RIG


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self) -> dict[str, Any]:
        return dict(json.loads(self.out))

    @property
    def problem(self) -> tuple[str, str, str]:
        """What `anectl doctor --json` found: the check, the detail and the fix."""
        assert self.status == 1 and not self.json["ok"], self.out + self.err
        found = self.json["problem"]
        assert [check for check in self.json["checks"] if check["status"] == "problem"] == [found]
        return found["check"], found["detail"], found["fix"]

    def check(self, name: str) -> tuple[str, str, str]:
        """One check of `anectl doctor --json`: the status, the detail and the fix."""
        (found,) = (check for check in self.json["checks"] if check["check"] == name)
        return found["status"], found["detail"], found["fix"]


Session = dict[str, Result]

DOCTOR = "anectl doctor --json"
NODE = "/dev/accel/accel0"
BARE: list[str | Path] = ["--no-overlay", "--no-load", "--set", "behaviour=strict"]
# For a boot that runs no kernel code beyond what another runs under KASAN.
QUICK: list[str | Path] = ["--kernel", "release", "--cpus", "1"]


def as_nobody(command: str, groups: str = "") -> str:
    return (f"python3 -ISc 'import os, sys; os.setgroups([{groups}]); os.setgid(65534); "
            f"os.setuid(65534); os.execvp(sys.argv[1], sys.argv[1:])' {command}")


def succeeded(session: Session, *names: str) -> None:
    for name in names:
        assert session[name].status == 0, session[name]


def failed(session: Session, name: str, message: str) -> None:
    assert session[name].status == 1 and message in session[name].err, session[name]


def boot(share: Path, options: list[str | Path], steps: dict[str, str], end: str = "",
         status: int = 0) -> Session:
    """Each step is a line of shell, and runs whatever became of those before it."""
    script = "".join(f"sh -c {shlex.quote(line)} >/share/{name}.out 2>/share/{name}.err; "
                     f"echo $? >/share/{name}.status\n" for name, line in steps.items())
    run = subprocess.run([RIG / "run", "--silent", "--tools", "anectl", "--share", share,
                          *options, "--", "sh", "-c", script + end],
                         stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert run.returncode == status, run.stderr

    def text(name: str, kind: str) -> str:
        return (share / f"{name}.{kind}").read_text()

    return {name: Result(int(text(name, "status")), text(name, "out"), text(name, "err"))
            for name in steps}
