# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""make traces: renews the register traces that `anectl bringup` compares a Mac's with."""

import json
import subprocess
from pathlib import Path

from . import steps
from .paths import BUILD, RIG, TOP
from .steps import RigError, update

FOLDER = TOP / "tools/anectl/bringup/traces"
# The chip that stands for each file. An x is any digit.
CHIPS = {"t8103": "t8103", "t600x": "t6001", "t8112": "t8112", "t602x": "t6021"}
HEADER = """\
# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The driver's register accesses on the model of {soc}, folded. 'make traces' writes this file.
"""


def _capture(soc: str) -> dict[str, list[str]]:
    with steps.scratch(BUILD / "traces") as share:
        # It exits with 1, since it leaves the other steps out.
        run = subprocess.run(
            [RIG / "run", "--soc", soc, "--kernel", "release", "--tools", "anectl", "--share",
             share, "--", "anectl", "bringup", "-o", "/share/report.json", "--only", "idle"],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=False)
        if run.returncode == 1 and (share / "report.json").exists():
            report = json.loads((share / "report.json").read_text())
            traces: dict[str, list[str]] = report["trace"]["steps"]
            if all(step["result"] == "passed" and traces[step["name"]] is not None
                   for step in report["steps"] if step["name"] in traces):
                return traces
    raise RigError(f"bring-up gave no whole trace on {soc}:\n{run.stdout}")


def renew() -> list[Path]:
    # All are captured first, since each file that changes has anectl built again.
    texts = {FOLDER / f"{name}.txt": HEADER.format(soc=soc) + "".join(
        "\n".join(["", f"[{step}]", *lines, ""]) for step, lines in _capture(soc).items())
        for name, soc in CHIPS.items()}
    for file, text in texts.items():
        update(file, text.encode())
    return list(texts)
