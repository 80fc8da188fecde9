# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""anectl info, smoke, bench, inspect and convert."""

import struct
from pathlib import Path

import numpy as np

import ane
from support import A, ANECTL, B, FAMILY, INFO, M1, SHAPE, SHAPE_TEXT, Case, program

HAS_SUBMIT = M1 and not INFO.simulated


class Info(Case):
    def test_it_names_the_device_and_its_limits(self) -> None:
        report = self.report("info")
        self.assertEqual((report["generation"], report["simulated"], report["features"]["submit"]),
                         (FAMILY, INFO.simulated, HAS_SUBMIT))
        self.assertEqual(report["limits"]["buffer_size"], 2 << 30)
        self.assertSays(self.anectl("info"), INFO.name, "2 GiB")


class Smoke(Case):
    def test_every_program_passes_through_each_interface(self) -> None:
        report = self.report("smoke")
        ran = {(result["name"], result["interface"]) for result in report["results"]}
        self.assertEqual((report["passed"], report["failed"]), (len(ran), 0))
        self.assertLessEqual({("add", "RUN"), ("matmul", "RUN")}, ran)
        self.assertEqual(("conv", "SUBMIT") in ran, HAS_SUBMIT)


class Bench(Case):
    def test_the_histogram_holds_every_run(self) -> None:
        report = self.report("bench", program("add"), "-n", 12, "-i", "a.npy", "b.npy")
        times = [report["latency_ns"][key] for key in ("min", "p50", "p90", "p99", "max")]
        self.assertEqual(times, sorted(times))
        self.assertGreater(times[0], 0)
        self.assertEqual((report["runs"], sum(bin["count"] for bin in report["histogram"])),
                         (12, 12))

    def test_it_needs_no_file(self) -> None:
        self.assertSays(self.anectl("bench", "-n", 3), INFO.name, "p99", "#")

    def test_submit_is_used_or_refused(self) -> None:
        if HAS_SUBMIT:
            self.assertEqual(self.report("bench", "--submit", "-n", 2)["interface"], "SUBMIT")
        else:
            self.assertSays(self.refusal("bench", "--submit"), "no SUBMIT", "leave out --submit")


class Inspect(Case):
    def test_it_lists_tensors_tasks_and_registers(self) -> None:
        report = self.report("inspect", program("two_outputs"), "--disassemble")
        self.assertEqual([(tensor["name"], tuple(tensor["shape"])) for tensor in report["outputs"]],
                         [("sum", SHAPE), ("product", SHAPE)])
        fields = {name: value for word in report["tasks"][1]["disassembly"]["words"]
                  for name, value in word["fields"].items()}
        self.assertEqual((fields["PeOp"], fields["Cin"]), (1, SHAPE[1]))
        self.assertEqual((report["generation"], report["warnings"]), (FAMILY, []))

    def test_it_works_on_what_the_datapath_cannot_run(self) -> None:
        self.assertSays(self.anectl("inspect", "-d", program("unknown_type")), SHAPE_TEXT,
                        "TaskType=7")

    def test_it_warns_of_a_broken_rule(self) -> None:
        self.assertSays(self.anectl("inspect", program("breaks_rule"), "--json"), '"R7"',
                        "task 0 breaks rule R7: SourceRoute is 1")

    def test_it_warns_of_a_task_that_reaches_past_its_buffer(self) -> None:
        self.assertSays(self.execute(ANECTL, "inspect", program("overrunning")).stderr,
                        "warning: task 0 reaches past its buffer")

    def test_names_stay_text(self) -> None:
        self.assertSays(self.anectl("inspect", program("odd_names")), r'a=b/"c"\x1b[2J\x0a\xff')
        self.assertEqual(self.report("inspect", program("odd_names"))["inputs"][0]["name"],
                         'a=b/"c"\x1b[2J\n\ufffd')


class Convert(Case):
    def test_the_result_follows_the_convention(self) -> None:
        self.anectl("convert", program("output_last", "h13"), "-o", "old.anec")
        anec = Path("old.anec").read_bytes()
        selectors, = struct.unpack_from("<I", anec, 0x1000 + 8 * 4)
        self.assertEqual(struct.unpack_from("<II", anec, 32), (2, 1))
        self.assertEqual((selectors >> 12 & 31, {selectors & 31, selectors >> 6 & 31}), (4, {5, 6}))
        if M1:
            self.assertSame(ane.model("old.anec").predict([A, B])[0], np.add(A, B))

    def test_an_m2_program_is_refused(self) -> None:
        self.assertSays(self.refusal("convert", program("add", "h14"), "new.anec"), "M2 (H14)")
