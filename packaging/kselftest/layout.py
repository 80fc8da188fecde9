# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Put the selftests into a folder with kselftest's installed layout.

A folder that the kernel's own `make install` has filled keeps its runner and its other tests.
"""

import argparse
import os
import shutil
from pathlib import Path

HERE = Path(__file__).resolve().parent
COLLECTION = "drivers/accel/ane"
RUNNER = ("run_kselftest.sh", "kselftest/runner.sh")
OUR_MARK = "the ane project"


def install(collection: Path, top: Path) -> None:
    tests = sorted(file.name for file in collection.iterdir()
                   if file.is_file() and os.access(file, os.X_OK))
    shutil.copytree(collection, top / COLLECTION, dirs_exist_ok=True)

    index = top / "kselftest-list.txt"
    lines = index.read_text().splitlines() if index.exists() else []
    lines = [line for line in lines if not line.startswith(f"{COLLECTION}:")]
    lines += [f"{COLLECTION}:{test}" for test in tests]
    index.write_text("".join(f"{line}\n" for line in lines))

    for name in RUNNER:
        if not (top / name).exists() or OUR_MARK in (top / name).read_text():
            (top / name).parent.mkdir(exist_ok=True)
            shutil.copy(HERE / name, top / name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection", type=Path, help="the tests, with their config and settings")
    parser.add_argument("top", type=Path)
    arguments = parser.parse_args()
    install(arguments.collection, arguments.top)
