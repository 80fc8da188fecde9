# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Where things are.

The cache may be shared by many checkouts, so whatever depends on a checkout's sources is either
in its own build folder or under a name made from their content.
"""

import os
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
RIG = TOP / "rig"
BUILD = TOP / "build"
LOGS = BUILD / "logs"
CACHE = Path(os.environ.get("ANE_CACHE") or "~/.cache/ane").expanduser().resolve()

ANECTL = BUILD / "bin/anectl"
WORKLOADS = BUILD / "share/ane/workloads"

CROSS_COMPILE = "aarch64-linux-gnu-"


def shown(path: Path) -> str:
    """A path as short as it can be for the user to open."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
