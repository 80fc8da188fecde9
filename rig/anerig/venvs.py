# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Python environments for what Debian lacks, one for each file of rig/requirements.

    rig/python -m anerig.venvs NAME [ARGUMENT...]

runs that environment's Python, or prints its path if there is no argument. The caller's variables
reach pip and the program, so indexes, certificates and Hugging Face's settings hold.
"""

import os
import sys
from pathlib import Path

from . import steps
from .paths import CACHE, RIG
from .steps import RigError, Step

REQUIREMENTS = RIG / "requirements"


def _pins(file: Path) -> list[str]:
    return [pin for line in steps.listed(file)
            for pin in (_pins(file.with_name(line[3:])) if line.startswith("-r ") else [line])]


def python(name: str) -> Path:
    """The interpreter of an environment, which is made first if need be."""
    file = REQUIREMENTS / f"{name}.txt"
    if not file.is_file():
        known = ", ".join(sorted(path.stem for path in REQUIREMENTS.glob("*.txt")))
        raise RigError(f"there is no Python environment {name!r}. There are: {known}")
    key = steps.digest(sys.version, *_pins(file))
    folder = CACHE / "python" / f"{name}-{key}"

    def make(step: Step) -> None:
        step.run(sys.executable, "-m", "venv", "--clear", folder)
        # Most of the modules are never imported, and the cache already holds what pip would keep.
        step.run(folder / "bin/python", "-m", "pip", "install", "--no-compile", "--no-cache-dir",
                 "--only-binary=:all:", "-r", file, env={"PYTHONPATH": ""})

    return steps.cached(folder, key, f"installing the {name} environment", make) / "bin/python"


def main() -> int:
    if len(sys.argv) < 2:
        raise RigError(__doc__)
    interpreter = python(sys.argv[1])
    if arguments := sys.argv[2:]:
        os.execv(interpreter, [str(interpreter), *arguments])
    print(interpreter)
    return 0


if __name__ == "__main__":
    steps.main(main)
