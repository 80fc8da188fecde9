# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A child never disturbs its parent, and what it inherits either works or says 'fork'."""

import asyncio
import ctypes
import errno
import gc
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import numpy as np

import ane
from support import A, B, INFO, SHAPE, Adding, libane, program, values

DAEMON = """
import os, sys, numpy as np, ane
network = ane.Device.open().load(sys.argv[1])
network(np.load("a.npy"), np.load("b.npy"))
gone, alive = os.pipe()
if os.fork():
    sys.exit()
os.close(alive)
os.read(gone, 1)
network.run()
np.save("sum.npy", network.outputs[0].read())
"""

pooled: list[ane.Network] = []


def is_right(seed: int) -> bool:
    given = values(SHAPE, seed)
    return bool((pooled[0](given, B)[0] == given + B).all())


def engine_files() -> list[str]:
    """This process's descriptors and mappings of the engine's memory."""
    links = [os.readlink(fd) for fd in Path("/proc/self/fd").iterdir() if fd.is_symlink()]
    return [line for line in links + Path("/proc/self/maps").read_text().splitlines()
            if "/dev/accel" in line or "memfd:ane" in line or "dmabuf" in line]


class Fork(Adding):
    def in_child(self, work: Callable[[], object],
                 meanwhile: Callable[[], object] = lambda: None) -> None:
        """The child starts its work once the parent has done `meanwhile`."""
        wait, go = os.pipe()
        child = os.fork()
        if child == 0:
            try:
                signal.alarm(120)
                os.close(go)
                os.read(wait, 1)
                work()
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        os.close(wait)
        try:
            meanwhile()
        finally:
            os.close(go)
        self.assertEqual(os.waitpid(child, 0)[1], 0)

    def test_a_pool_gets_every_answer_right(self) -> None:
        pooled.append(self.add)
        self.addCleanup(pooled.clear)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            seeds = range(2000 if INFO.simulated else 100)
            self.assertTrue(all(pool.map(is_right, seeds, 1)))

    def test_a_child_that_drops_everything_and_opens_again_disturbs_nothing(self) -> None:
        self.add(A, B)
        fences = [self.add.start()]

        def child() -> None:
            # These get the numbers that the parent's objects have.
            own = self.device.load(program("mul"))
            own.start()
            self.add.close()
            fences.clear()
            gc.collect()
            for network in own, ane.Device.open().load(program("mul")):
                self.assertSame(network(B, B)[0], B * B)

        self.in_child(child)
        fences[0].wait()
        self.assertSame(self.add.outputs[0].read(), A + B)
        self.assertSame(self.add(B, B)[0], B + B)

    def test_the_child_has_the_values_and_views_of_the_moment_of_fork(self) -> None:
        self.add.inputs[0].write(A)
        view = self.add.inputs[1].array
        view[...] = B
        ended = self.add.start()
        ended.wait()

        def child() -> None:
            self.assertSame(self.add.outputs[0].read(), A + B)
            view[...] = A
            self.add.run(after=[ended])
            self.assertSame(self.add.outputs[0].read(), A + A)
            view[...] = 1
            self.in_child(lambda: self.assertSame(self.add(B, view)[0], B + 1))

        self.in_child(child, lambda: self.add(B, B))
        self.assertSame(view, B)

    def test_networks_of_two_clients_stay_joined_in_the_child_alone(self) -> None:
        second = ane.Device.open().load(program("add"))
        second.inputs[0].bind(self.add.outputs[0])
        self.add(A, B)

        def child() -> None:
            self.add(B, B)
            second.run()
            self.assertSame(second.outputs[0].read(), B + B)

        self.in_child(child)
        self.assertSame(second.inputs[0].read(), A + B)

    def test_constants_are_inherited(self) -> None:
        shutil.copy(program("large_conv"), "large.hwx")
        networks = [self.device.load(path) for path in (program("conv"), "large.hwx")]
        data = values(networks[0].inputs[0].shape, 4)
        expected, = networks[0](data)

        def child() -> None:
            for network in networks:
                self.assertSame(network(data)[0], expected)

        def too_late() -> None:
            with self.assertFails(errno.ESTALE, "fork"):
                networks[1](data)

        self.in_child(child)
        self.in_child(too_late, lambda: os.truncate("large.hwx", 0))
        self.in_child(child)

    def test_a_failure_is_inherited(self) -> None:
        hanging = self.device.load(program("hanging"))
        self.assertRaises(ane.Error, hanging.start(timeout=0.001).wait)

        def child() -> None:
            with self.assertFails(errno.ETIMEDOUT):
                hanging.outputs[0].read()

        self.in_child(child)

    def test_an_unfinished_job_stays_with_the_parent(self) -> None:
        self.add(A, B)
        gate = self.gate(self.device)
        fence = self.add.start(timeout=10, after=gate.fences)

        def child() -> None:
            for use in fence.wait, self.add.outputs[0].read, lambda: self.add.run(after=[fence]):
                with self.assertFails(errno.ECHILD, "fork"):
                    use()
            self.add.run()
            self.assertSame(self.add.outputs[0].read(), A + B)

        self.in_child(child, gate.open)
        self.assertTrue(fence.wait())

    def test_so_does_the_run_of_a_thread_that_holds_the_network(self) -> None:
        asyncio.run(self.add.call_async(A, B))
        gate = self.gate(self.device)
        thread = threading.Thread(target=lambda: self.add.run(timeout=10, after=gate.fences))
        thread.start()
        self.addCleanup(thread.join)
        time.sleep(1)

        def child() -> None:
            with self.assertFails(errno.ECHILD, "fork"):
                self.add.outputs[0].read()
            self.assertSame(asyncio.run(self.add.call_async(B, B))[0], B + B)

        self.in_child(child, gate.open)

    def test_memory_shared_by_descriptor_must_be_imported_again(self) -> None:
        descriptor = self.add.outputs[0].buffer.export()
        self.addCleanup(os.close, descriptor)

        def child() -> None:
            with self.assertFails(errno.ECHILD, "fork", "import"):
                self.add(A, B)
            self.add.outputs[0].bind(self.device.import_buffer(descriptor))
            self.add(A, B)

        self.in_child(child)
        self.assertSame(self.add.outputs[0].read(), A + B)

    def test_an_idle_child_holds_nothing_of_the_engine(self) -> None:
        self.add(A, B)
        self.assertNotEqual(engine_files(), [])
        self.in_child(lambda: self.assertEqual(engine_files(), []))

    def test_a_daemon_works_after_its_parent_has_exited(self) -> None:
        self.assertEqual(self.execute(sys.executable, "-c", DAEMON, program("add")).stderr, "")
        self.assertSame(np.load("sum.npy"), A + B)

    def test_libane(self) -> None:
        library = libane()
        nn = ctypes.c_void_p(library.init(bytes(program("add")), 0))
        self.addCleanup(library["__ane_free"], nn)
        total = np.zeros_like(A)

        def check(expected: np.ndarray) -> None:
            self.assertEqual(library.ane_exec(nn), 0)
            library["__ane_tile_read"](nn, total.ctypes, 0)
            self.assertSame(total, expected)
            descriptor = ctypes.c_int.from_address(nn.value).value
            node = os.readlink(f"/proc/self/fd/{descriptor}") if descriptor >= 0 else None
            self.assertEqual(node, INFO.path)

        def child() -> None:
            library["__ane_tile_send"](nn, B.ctypes, 1)
            check(A + B)
            library["__ane_free"](nn)

        library["__ane_tile_send"](nn, A.ctypes, 0)
        self.in_child(child)
        self.in_child(lambda: library["__ane_free"](nn))
        check(A)
