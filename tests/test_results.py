# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A read gives this run's answer, or an error."""

import asyncio
import ctypes
import errno
import os
import shutil
import subprocess
import sys

import numpy as np

import ane
from support import A, B, INFO, M1, Adding, Case, libane, program, set_model

STEP = 0x8000

PRODUCER = """
import os, sys, numpy as np, ane
device = ane.Device.open()
network = device.load(sys.argv[1])
network.outputs[0].bind(device.import_buffer(int(sys.argv[2])))
network.inputs[0].write(np.load("a.npy"))
network.inputs[1].write(np.load("b.npy"))
network.start(timeout=float(sys.argv[3]), after=[device.import_fence(int(fd))
                                                 for fd in sys.argv[4:]])
print("started", flush=True)
sys.stdin.read()
"""


class Failures(Adding):
    def setUp(self) -> None:
        super().setUp()
        self.add(A, B)
        self.sum = self.add.outputs[0]
        self.hanging = self.device.load(program("hanging"))
        self.hanging.outputs[0].bind(self.sum)

    def hang(self) -> None:
        with self.assertFails(errno.ETIMEDOUT):
            self.hanging.run(timeout=0.001)

    def assertNoResult(self, tensor: ane.Tensor, code: int, *words: str) -> None:
        for look in tensor.read, lambda: tensor.array, lambda: tensor.buffer.array:
            with self.assertFails(code, "no result", *words):
                look()

    def test_a_failed_run_leaves_no_earlier_answer(self) -> None:
        self.hang()
        self.assertNoResult(self.sum, errno.ETIMEDOUT, "hanging")
        self.assertSame(self.add(B, B)[0], B + B)

    def test_nor_does_a_refused_one(self) -> None:
        many = [self.add.start()] * (self.device.limits.syncs + 1)
        for refused, code in ((lambda: self.add.run(after=many), errno.E2BIG),
                              (lambda: self.add.start(after=many), errno.E2BIG),
                              (lambda: self.add.start(timeout=0), errno.EINVAL),
                              (lambda: self.add(B, B.reshape(2, -1)), errno.EINVAL),
                              (lambda: asyncio.run(self.add.call_async(B)), errno.EINVAL)):
            self.add.start()
            self.assertRaises((ane.Error, ValueError, TypeError), refused)
            self.assertNoResult(self.sum, code)
        self.add.run()
        self.assertSame(self.sum.read(), A + B)

    def test_a_refusal_neither_waits_for_earlier_jobs_nor_fails_them(self) -> None:
        second = self.device.load(program("add"))
        second.inputs[0].bind(self.sum)
        gate = self.gate(self.device)
        first = self.add.start(timeout=10, after=gate.fences)
        second.start()
        self.assertRaises(ValueError, self.add.start, timeout=0)
        self.assertFalse(first.done())
        gate.open()
        self.assertSame(second.outputs[0].read(), A + B)
        self.assertNoResult(self.sum, errno.EINVAL)

    def test_a_failure_is_kept_by_range_in_a_buffer_of_inputs_and_output(self) -> None:
        for shared in False, True:
            buffer = self.device.allocate(3 * STEP)
            if shared:
                os.close(buffer.export())
            for network in self.add, self.hanging:
                for place, tensor in enumerate([*network.inputs, *network.outputs]):
                    tensor.bind(buffer, place * STEP)
            self.hanging.start(timeout=0.001)
            self.add.inputs[0].write(A)
            self.assertNoResult(self.sum, errno.ETIMEDOUT)
            self.assertSame(self.add.inputs[0].read(), A)
            self.add.run()
            self.assertSame(self.sum.read(), A)

    def test_it_reaches_another_client(self) -> None:
        other = ane.Device.open()
        bound, imported = other.load(program("add")), other.load(program("add"))
        bound.inputs[0].bind(self.sum)
        descriptor = self.sum.buffer.export()
        imported.inputs[0].bind(other.import_buffer(descriptor))
        os.close(descriptor)

        self.hanging.start(timeout=0.001)
        for network in imported, bound:
            self.assertNoResult(network.inputs[0], errno.ETIMEDOUT)
        imported.inputs[0].write(B)
        self.assertSame(self.sum.read(), B)
        self.assertRaises(ValueError, self.add.run, timeout=0)
        self.assertNoResult(imported.inputs[0], errno.EINVAL)

    def test_it_follows_the_data_through_queued_jobs(self) -> None:
        second, third = self.device.load(program("add")), ane.Device.open().load(program("add"))
        second.inputs[0].bind(self.sum)
        third.inputs[0].bind(second.outputs[0])
        self.hanging.start(timeout=0.001)
        second.start()
        with self.assertFails(errno.ECANCELED, "holds no result"):
            third.start().wait()
        self.assertNoResult(third.outputs[0], errno.ECANCELED)
        with self.assertFails(errno.ECANCELED, second.inputs[0].name, "hanging"):
            second.run()

        for network in self.add, second, third:
            network.start()
        self.assertSame(third.outputs[0].read(), A + B)

    def test_a_write_through_a_view_counts_once_it_is_marked(self) -> None:
        second = self.device.load(program("add"))
        second.inputs[0].bind(self.sum)
        view = second.inputs[0].array
        self.hang()
        view[...] = B
        with self.assertFails(errno.ECANCELED):
            second.run()
        second.inputs[0].mark_written()
        second.run()
        self.assertSame(second.outputs[0].read(), B)

    def test_a_file_that_has_changed_does_not_hide_the_error(self) -> None:
        shutil.copy(program("large_hanging"), "large.hwx")
        network = self.device.load("large.hwx")
        os.truncate("large.hwx", 0)
        with self.assertFails(errno.ETIMEDOUT):
            network.run(timeout=0.001)


class Waiting(Adding):
    def test_views_wait_for_the_job(self) -> None:
        self.add.inputs[0].write(A)
        for look in (lambda: self.add.outputs[0].array, lambda: self.add.inputs[0].array,
                     lambda: self.add.outputs[0].buffer.array):
            gate = self.gate(self.device)
            fence = self.add.start(timeout=10, after=gate.fences)
            self.addCleanup(gate.open_soon().join)
            look()
            self.assertTrue(fence.done())

    def test_one_half_of_a_buffer_is_filled_while_the_engine_reads_the_other(self) -> None:
        buffer = self.device.allocate(2 * STEP)
        self.add.inputs[0].bind(buffer)
        self.add.inputs[0].write(A)
        gate = self.gate(self.device)
        fence = self.add.start(timeout=10, after=gate.fences)
        self.add.inputs[0].bind(buffer, STEP)
        self.add.inputs[0].write(B)
        self.assertFalse(fence.done())
        gate.open()
        self.assertSame(self.add.outputs[0].read(), A)

    if M1:
        def test_jobs_keep_their_order_around_a_program_that_is_not_understood(self) -> None:
            obscure = self.device.load(program("obscure"))
            for first, second in (self.add, obscure), (obscure, self.add):
                gate = self.gate(self.device)
                fences = [first.start(timeout=10, after=gate.fences), first.start(), first.start()]
                last = second.start()
                gate.open()
                last.wait()
                self.assertTrue(fences[-1].done())


class Processes(Adding):
    def produce(self, name: str, timeout: float = 10) -> subprocess.Popen[bytes]:
        """Start a process that queues a job for our input, behind `self.held`."""
        self.held = self.gate(self.device)
        passed = [self.add.inputs[0].buffer.export(), *(each.export() for each in self.held.fences)]
        producer = subprocess.Popen(
            [sys.executable, "-c", PRODUCER, program(name), str(passed[0]), str(timeout),
             *map(str, passed[1:])], pass_fds=passed, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.addCleanup(producer.__exit__, None, None, None)
        self.addCleanup(self.held.open)
        for descriptor in passed:
            os.close(descriptor)
        self.assertEqual(producer.stdout.readline(), b"started\n")
        return producer

    def test_the_job_of_a_producer_that_exits_is_finished(self) -> None:
        self.produce("add").stdin.close()
        self.addCleanup(self.held.open_soon().join)
        self.add.run()
        self.assertSame(self.add.outputs[0].read(), A + B)

    def test_a_producers_failure_reaches_its_reader(self) -> None:
        self.produce("hanging", 0.001)
        self.held.open()
        with self.assertFails(errno.ETIMEDOUT, "no result"):
            self.add.inputs[0].read()

    if INFO.simulated:
        def test_so_does_its_death(self) -> None:
            self.produce("add").kill()
            with self.assertFails(errno.ESRCH, "no result"):
                self.add.inputs[0].read()


class InC(Case):
    def setUp(self) -> None:
        super().setUp()
        self.library = libane()
        self.result = np.zeros_like(A)

    def load(self, name: str) -> None:
        self.nn = ctypes.c_void_p(self.library.init(bytes(program(name)), 0))
        self.addCleanup(self.library["__ane_free"], self.nn)

    def call(self, name: str, *arguments: object) -> int:
        return int(self.library[name](self.nn, *arguments))

    def assertNoResult(self, code: int) -> None:
        padded = np.zeros(self.call("__ane_dst_size", 0) // 2, np.float16)
        self.call("__ane_read", padded.ctypes, 0)
        self.assertEqual(self.call("__ane_tile_read", self.result.ctypes, 0), -code)
        self.assertTrue(np.isnan(self.result).all() and np.isnan(padded).all())

    def test_an_overrun_is_refused(self) -> None:
        self.load("overrunning")
        self.assertEqual((self.nn.value, ctypes.get_errno()), (None, errno.ERANGE))

    def test_a_refused_run_leaves_no_earlier_answer(self) -> None:
        self.load("two_outputs")
        for code, name, *arguments in ((errno.ENOSYS, "ane_exec_batch", 2),
                                       (errno.EINVAL, "ane_exec_loop", 0, 0, 1),
                                       (errno.EINVAL, "ane_exec_loop", 2, 9, 0)):
            self.assertEqual(self.call("ane_exec"), 0)
            self.assertEqual(self.call(name, *arguments), -code)
            self.assertNoResult(code)

    def test_a_failed_send_fails_the_run_until_the_input_is_replaced(self) -> None:
        self.load("add")
        self.call("__ane_tile_send", B.ctypes, 1)
        self.assertEqual(self.call("ane_exec"), 0)
        self.call("__ane_tile_send", np.full_like(A, np.nan).ctypes, 0)
        self.assertEqual(self.call("ane_exec"), -1)
        self.assertNoResult(errno.ECANCELED)

        # Through ane_nn.chans[5].map.
        ctypes.memset(ctypes.c_void_p.from_address(self.nn.value + 1720 + 5 * 32), 0,
                      self.call("__ane_src_size", 0))
        self.assertEqual(self.call("ane_exec"), 0)
        self.call("__ane_tile_read", self.result.ctypes, 0)
        self.assertSame(self.result, B)

    if not INFO.simulated:
        def test_a_failed_run_gives_nans(self) -> None:
            self.load("add")
            self.assertEqual(self.call("ane_exec"), 0)
            set_model("fault_jobs=1")
            self.assertEqual(self.call("ane_exec"), -1)
            self.assertNoResult(errno.EIO)
