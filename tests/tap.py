# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""tap.py MODULE... -- PATTERN...: runs unittest cases and prints TAP. The guest has no pytest."""

import sys
import time
import unittest


class TapResult(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.count = 0
        self.failed = False
        self.start = time.monotonic()

    def report(self, name: str) -> None:
        problems = self.errors + self.failures + self.skipped
        for test, text in problems:
            print(*(f"# {line}" for line in f"{test}\n{text}".splitlines()), sep="\n")
        self.count += 1
        print(f"{'not ok' if problems else 'ok'} {self.count} {name}")
        print(f"# {time.monotonic() - self.start:.1f} s", flush=True)
        self.failed |= bool(problems)
        self.errors, self.failures, self.skipped = [], [], []
        self.start = time.monotonic()

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        self.report(test.id())


def main(arguments: list[str]) -> int:
    split = arguments.index("--")
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{pattern}*" for pattern in arguments[split + 1:]] or None
    result = TapResult()
    print("TAP version 13")
    loader.loadTestsFromNames(arguments[:split]).run(result)
    if result.errors or not result.count:
        result.report("set-up")
        result.failed = True
    print(f"1..{result.count}")
    return int(result.failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
