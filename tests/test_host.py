# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What needs no device: the command line, the manual page and saved dumps."""

import io
import os
import re
import struct
import socket
import subprocess
from pathlib import Path

import numpy as np

from support import A, ANECTL, B, PREFIX, Case, program

FAULT = """\
ane-coredump: 1
chip: t8103
cause: fault
recovery: recovered
process: evil\x1b[2J
pid: 42
job: 7
elapsed-us: 81
tasks: 3
task: 1
task-address: 0x10300
address: 0x28040
fault-dart: 1
fault-status: 0x80000404
fault-access: write
tile-0: 0x10000 0x4000
tile-4: 0x24000 0x4000
tile-5: 0x30000 0x4000
reg-STATUS: 0x1
key-of-a-later-driver: whatever
"""


class CommandLine(Case):
    def commands(self, *words: str) -> dict[tuple[str, ...], str]:
        """The help of a command and of all those beneath it."""
        text = self.anectl(*words, "--help")
        listed = re.findall(r"^  ([a-z]+)  ", text.partition("\nCommands:\n")[2], re.M)
        found = {words: text}
        for name in listed:
            found |= self.commands(*words, name)
        return found

    def test_the_manual_page_has_every_command_and_option(self) -> None:
        page = (PREFIX / "share/man/man1/anectl.1").read_text().replace("\\-", "-")
        commands = self.commands()
        self.assertIn(("run",), commands)
        for words, text in commands.items():
            self.assertIn(" ".join(("anectl", *words)), page)
            for option in re.findall(r"^  (?:-\w,)?(--[a-z-]+)", text, re.M):
                self.assertIn(option, page, words)

    def test_wrong_usage_exits_with_2_and_points_to_the_help(self) -> None:
        for words in (["frobnicate"], ["run"], ["run", "x", "--nothing"], ["bench", "-n", "0"],
                      ["bench", "-n", "1x"], ["info", "--sim", "--device", "0"],
                      ["info", "--device", "first"], ["convert", "x.hwx"], []):
            self.assertSays(self.refusal(*words, status=2), "--help")

    def test_help_is_a_command_too(self) -> None:
        self.assertEqual(self.anectl("help", "run"), self.anectl("run", "--help"))

    def test_the_program_may_come_anywhere(self) -> None:
        self.anectl("run", "-i", "a.npy", "-i", "b.npy", program("add"), "-o", "out.npy")
        self.assertSame(np.load("out.npy"), A + B)
        self.assertSays(self.anectl("bench", "-n1", "-i", "a.npy", "-i", "b.npy", program("mul")),
                        "mul")
        self.assertSays(self.refusal("bench", "-i", "a.npy", "-i", "b.npy", status=2), "FILE")

    def test_a_dash_may_be_a_socket(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, ours.makefile("rb") as answer:
            ours.sendall(Path("a.npy").read_bytes())
            ours.shutdown(socket.SHUT_WR)
            with theirs:
                subprocess.check_call([ANECTL, "run", program("add"), "-i", "-", "-i", "b.npy",
                                       "-o", "-"], stdin=theirs, stdout=theirs)
            self.assertSame(np.load(io.BytesIO(answer.read())), A + B)

    def test_a_dash_is_a_pipe(self) -> None:
        piped = subprocess.check_output([ANECTL, "run", program("add"), "-i", "-", "-i", "b.npy",
                                         "-o", "-"], input=Path("a.npy").read_bytes())
        self.assertSame(np.load(io.BytesIO(piped)), A + B)

    def test_the_simulated_device_is_never_a_fallback(self) -> None:
        environment = {name: value for name, value in os.environ.items() if name != "ANE_SIM"}
        self.assertRegex(self.refusal("info", "--device", "99", env=environment),
                         "no engine|doctor")
        self.assertSays(self.refusal("info", env=environment | {"ANE_SIM": "yes"}), "m1 or m2")
        self.anectl("run", "--sim", program("add"), "-i", "a.npy", "b.npy", "-o", "out.npy",
                    env=environment)
        self.assertSame(np.load("out.npy"), A + B)

    def test_smoke_names_the_simulated_device_and_tries_both_families(self) -> None:
        self.assertSays(self.anectl("smoke", "--sim"), "simulated", "h13", "h14", " 0 failed")

    def test_a_later_chips_program_is_refused_by_name(self) -> None:
        later = bytearray(program("add").read_bytes())
        struct.pack_into("<I", later, 8, 6)
        Path("later.hwx").write_bytes(later)
        self.assertSays(self.run_refusal("later.hwx", "--sim"), "H15")

    def test_a_report_that_cannot_be_written_is_a_failure(self) -> None:
        with open("/dev/full", "w") as full:
            result = subprocess.run([ANECTL, "info"], stdout=full, stderr=subprocess.PIPE,
                                    text=True)
        self.assertEqual(result.returncode, 1)
        self.assertSays(result.stderr, "No space left")


class SavedDumps(Case):
    def test_a_fault_is_placed_against_the_tiles(self) -> None:
        text = self.anectl("dump", "-", input=FAULT)
        self.assertSays(text, "write address 0x28040, 64 bytes past the end of tile 4", "1 of 3",
                        r"evil\x1b[2J (pid 42)", "anectl inspect")
        self.assertSays(self.anectl("dump", "-", input=FAULT.replace("0x28040", "0x10040")),
                        "offset 0x40 of tile 0 (the tasks)")

    def test_a_task_is_named_only_as_surely_as_it_is_known(self) -> None:
        silent = re.sub(r"task(-address)?: .*\n", "", FAULT)
        for dump, said, task, certain in (
                (FAULT + "tasks-finished: 1\n", "1 of 3, counting from 0, at 0x10300\n", 1, True),
                (FAULT, "0x10300; or a later one", 1, False),
                (silent + "tasks-finished: 2\n", "can't tell which of 3; at least 2", None, False),
                (silent, "can't tell which of 3\n", None, False)):
            Path("dump").write_text(dump)
            self.assertSays(self.anectl("dump", "dump"), said)
            report = self.report("dump", "dump")
            self.assertEqual((report["task"], report["task_is_certain"]), (task, certain))

    def test_the_task_in_an_old_m2_dump_is_not_believed(self) -> None:
        for chip, cause, address in (("t8112", "fault", 0x28040), ("t6021", "timeout", None)):
            Path("dump").write_text(FAULT.replace("t8103", chip).replace("task: 1", "task: 0")
                                    .replace("cause: fault", f"cause: {cause}"))
            self.assertSays(self.anectl("dump", "dump"), "can't tell which of 3")
            report = self.report("dump", "dump")
            self.assertEqual((report["task"], report["task_address"], report["address"]),
                             (None, None, address))

    def test_a_pasted_dump_reads_the_same(self) -> None:
        Path("clean").write_text(FAULT)
        Path("pasted").write_text("\ufeffIt said:\n\n" + FAULT.replace("\n", " \r\n    "))
        report = self.report("dump", "clean")
        self.assertEqual((report["fault_tile"], report["fault_offset"], report["registers"]),
                         (4, 0x4040, {"STATUS": 1}))
        self.assertEqual(self.report("dump", "pasted"), report)

    def test_other_files_are_refused(self) -> None:
        for text, cause in (("hello", "not a dump"), ("ane-coredump: 2\n", "newer anectl"),
                            (FAULT[:20], "cut short"), (FAULT.replace("0x24000 ", ""), "tile-4"),
                            (FAULT * 5000, "larger than")):
            Path("dump").write_text(text)
            self.assertSays(self.refusal("dump", "dump"), cause)
