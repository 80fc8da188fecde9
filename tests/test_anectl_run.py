# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""anectl run: right answers, and no file harmed by a failure."""

from pathlib import Path

import numpy as np

import ane
from support import A, B, M1, OTHER_FAMILY, SHAPE_TEXT, Case, program

INPUTS = ["-i", "a.npy", "-i", "b.npy"]


class Answers(Case):
    def test_outputs_are_float16_in_tile_order(self) -> None:
        self.anectl("run", program("two_outputs"), *INPUTS, "-o", "sum.npy", "-o", "product.npy")
        self.assertSame(np.load("sum.npy"), A + B)
        self.assertSame(np.load("product.npy"), A * B)

    def test_named_files_go_to_their_tensors_and_the_rest_fill_in(self) -> None:
        self.anectl("run", program("two_outputs"), "-i", "a.npy", "b.npy",
                    "-o", "product=x=y.npy", "-o", "./s=t.npy")
        self.assertSame(np.load("s=t.npy"), A + B)
        self.assertSame(np.load("x=y.npy"), A * B)

    def test_a_name_may_hold_anything(self) -> None:
        name = 'a=b/"c"\x1b[2J\n\udcff'
        self.anectl("run", program("odd_names"), "-i", "b.npy", "-i", f"{name}=a.npy",
                    "-o", "résultat=out.npy")
        self.assertSame(np.load("out.npy"), A + B)

    def test_other_types_are_converted_and_infinity_passes(self) -> None:
        large = A.astype(">f8").squeeze(0)
        large.flat[0] = np.inf
        np.save("a.npy", large)
        self.anectl("run", program("add"), *INPUTS, "-o", "a.npy")
        self.assertEqual(np.load("a.npy").ravel().tolist(), [np.inf, *(A + B).ravel()[1:]])


class Refusals(Case):
    def test_a_truncated_program(self) -> None:
        Path("short.hwx").write_bytes(program("add").read_bytes()[:0x4100])
        self.assertSays(self.run_refusal("short.hwx"), "short.hwx", "truncated")

    def test_an_all_zero_task(self) -> None:
        self.assertSays(self.run_refusal(program("zero_task")), "zero_task.hwx", "task 0", "zero")

    def test_a_program_for_the_other_family(self) -> None:
        path = program("add", OTHER_FAMILY)
        for name in "a.npy", "b.npy":
            np.save(name, np.zeros(ane.Program.read(path).inputs[0].shape))
        names = ("M2 (H14)", "M1 (H13)") if M1 else ("M1 (H13)", "M2 (H14)")
        self.assertSays(self.run_refusal(path), "compiled for {}, but this is an {}".format(*names))

    def test_an_input_of_the_wrong_shape(self) -> None:
        np.save("b.npy", np.zeros((2, 3, 5), np.float16))
        self.assertSays(self.run_refusal(program("add")), "b.npy", SHAPE_TEXT, "(2, 3, 5)")

    def test_a_feature_that_the_datapath_lacks(self) -> None:
        self.assertSays(self.run_refusal(program("unknown_type"), "--sim"), "task 0", "TaskType")
        self.assertSays(self.run_refusal(program("breaks_rule"), "--sim"), "task 0", "rule R7")

    def test_an_overrun(self) -> None:
        self.assertSays(self.run_refusal(program("overrunning")), "task 0 reaches past its buffer",
                        "of tile", "damaged")

    def test_a_timeout_beyond_the_limit(self) -> None:
        self.assertSays(self.run_refusal(program("add"), "--timeout", 60000), "60000", "10000 ms")

    def test_a_tile_with_no_buffer(self) -> None:
        self.assertSays(self.run_refusal(program("unbound")), "task 0 uses tile 20")

    if M1:
        def test_a_task_that_writes_to_the_tasks(self) -> None:
            self.assertSays(self.run_refusal(program("writes_tasks")), "task 0 writes to the tasks")

        def test_a_task_that_is_not_aligned(self) -> None:
            self.assertSays(self.run_refusal(program("bad_link"), "-o", "product.npy"),
                            "task 0", "multiple of 64")
    else:
        def test_a_task_that_would_stall_the_firmware(self) -> None:
            self.assertSays(self.run_refusal(program("no_events")), "task 0 has Events = 0x0")

    def test_no_output_is_written_if_another_cannot_be(self) -> None:
        Path("folder").mkdir()
        for second in "missing/product.npy", "folder", "/dev/full":
            self.assertSays(self.run_refusal(program("two_outputs"), "-o", second), second)

    def test_two_outputs_to_one_file(self) -> None:
        self.assertSays(self.refusal("run", program("two_outputs"), *INPUTS, "-o", "x.npy",
                                     "-o", "./x.npy", status=2), "two outputs")

    def test_an_output_over_the_program(self) -> None:
        Path("add.hwx").write_bytes(program("add").read_bytes())
        self.assertSays(self.refusal("run", "add.hwx", *INPUTS, "-o", "./add.hwx", status=2),
                        "is the program")

    def test_too_few_files_lists_the_tensors(self) -> None:
        self.assertSays(self.run_refusal(program("two_outputs"), status=2),
                        "2 outputs", "'sum'", "'product'", SHAPE_TEXT, "anectl run --help")

    def test_an_unknown_name_lists_the_tensors_as_text(self) -> None:
        message = self.refusal("run", program("odd_names"), "-i", "nothing=a.npy", "-i", "b.npy",
                               "-o", "out.npy", status=2)
        self.assertSays(message, "no input named 'nothing'", r"\x1b[2J\x0a\xff")
        self.assertNotIn("\x1b", message)
