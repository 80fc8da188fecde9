# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Programs of the first release still build and run: first_release.py BUILD

Its examples and headers come from the repository's history.
"""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOP = HERE.parents[1]
BUILD = Path(sys.argv[1]).resolve()
RELEASE = "cadb995"
SUMS = "3 + 2 = 5\n3 + 2 + 10 = 15\n"
SKIPPED = 4


def call(*command: object, **environment: object) -> str:
    changes = {name: str(value) for name, value in environment.items()}
    result = subprocess.run([str(word) for word in command], text=True, capture_output=True,
                            env=os.environ | changes)
    assert result.returncode == 0, f"{command} failed:\n{result.stdout}{result.stderr}"
    return result.stdout


class FirstRelease(unittest.TestCase):
    old: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.old = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        call("git", "-C", TOP, "archive", "-o", cls.old / "old.tar", RELEASE, "examples", "include",
             "lib/c/libane.map")
        call("tar", "-C", cls.old, "-xf", cls.old / "old.tar")

    def old_library(self, client: Path) -> Path:
        """Stands in for the release's library while linking, so that the client asks for the
        symbols' old versions. It has the same version script, and empty functions."""
        wanted = re.findall(r"U (_ZNK?3ane\w+|_*ane_\w+)$", call("nm", "-u", client), re.M)
        self.assertTrue(wanted)
        (self.old / "stub.c").write_text("".join(f"void {name}(void) {{}}\n" for name in wanted))
        call("cc", "-shared", "-fPIC", self.old / "stub.c", "-o", self.old / "stub.so",
             f"-Wl,-soname,libane.so.1,--version-script={self.old}/lib/c/libane.map")
        return self.old / "stub.so"

    def expect(self, source: Path, output: str) -> None:
        compiler = ["cc"] if source.suffix == ".c" else ["c++", "-std=c++20"]
        client, program = self.old / "client.o", self.old / "client"
        for headers in (self.old, TOP):
            with self.subTest(headers="old" if headers == self.old else "new"):
                call(*compiler, "-Wall", "-Wextra", "-Werror", f"-I{headers}/include",
                     f"-I{headers}/include/libane", "-c", source, "-o", client)
                call(*compiler, client, "-o", program,
                     self.old_library(client) if headers == self.old else BUILD / "lib/libane.so")
                for family, folder in (("m1", "h13"), ("m2", "h14")):
                    add = BUILD / "share/ane/workloads" / folder / "add/program.hwx"
                    self.assertEqual(call(program, add, ANE_SIM=family, LD_BIND_NOW=1,
                                          LD_LIBRARY_PATH=BUILD / "lib"), output)

    def test_the_c_example(self) -> None:
        self.expect(self.old / "examples/add.c", SUMS[:10])

    def test_the_cpp_example(self) -> None:
        self.expect(self.old / "examples/add.cpp", SUMS)

    def test_a_client_of_all_that_has_changed_since(self) -> None:
        self.expect(HERE / "first_client.cpp", "all is well\n")

    def test_the_python_example(self) -> None:
        for family in ("m1", "m2"):
            self.assertEqual(call(sys.executable, "-B", self.old / "examples/add.py",
                                  ANE_SIM=family, PYTHONPATH=BUILD / "python"), SUMS)


if __name__ == "__main__":
    if subprocess.call(["git", "-C", TOP, "cat-file", "-e", RELEASE], stderr=subprocess.DEVNULL):
        print(f"skipped: this checkout's history lacks commit {RELEASE}")
        sys.exit(SKIPPED)
    unittest.main(argv=sys.argv[:1], verbosity=2)
