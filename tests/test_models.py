# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""From an ONNX graph to an answer, through anectl and Python. These also run in the guest."""

import asyncio
import errno
import json
import os
import threading

import numpy as np

import ane
from support import ANECTL, INFO, M1, Case, set_model, values

WEIGHTS = values((32, 24), 3) / 16
BIAS = values((24,), 4)
X = values((2, 5, 32), 5).astype(np.float32) / 8


def layer(batch=2):
    """Every sum is a multiple of 1/128, and small enough that fp16 nearly holds it."""
    graph = ane.Graph()
    x = graph.input("x", (batch, 5, 32))
    product = graph.node("MatMul", x, WEIGHTS.astype(np.float32), name="product")
    total = graph.node("Add", product, BIAS.astype(np.float32), name="bias")
    graph.output(graph.node("Relu", total, name="relu"), "y")
    return graph


def answer(x):
    return np.maximum(x.astype(np.float32) @ WEIGHTS + BIAS, 0)


def counter():
    """It reads its old total after it has written the new one."""
    graph = ane.Graph()
    total = graph.input("total", (3, 40))
    after = graph.node("Add", total, graph.input("step", (3, 40)))
    graph.output(after, "next")
    graph.output(graph.node("Sub", after, total), "change")
    return ane.compile(graph, plain=["total", "next"])


class Near(Case):
    def assertNear(self, got, expected):
        self.assertEqual((got.shape, got.dtype), (expected.shape, expected.dtype))
        np.testing.assert_allclose(got, expected, rtol=2e-3, atol=1e-2)


class Models(Near):
    def test_compile_run_and_verify_for_this_machine(self):
        layer().write("net.onnx")
        np.save("x.npy", X)
        self.anectl("compile", "net.onnx", "-o", "net.anem")
        self.anectl("run", "net.anem", "-i", "x=x.npy", "-o", "y=y.npy")
        self.assertNear(np.load("y.npy"), answer(X))
        report = json.loads(self.execute(ANECTL, "verify", "net.anem", "--json").stdout)
        self.assertEqual((report["mismatch"], report["simulated"]), (None, INFO.simulated))

    def test_the_other_familys_model_is_refused(self):
        with self.assertFails(errno.ENOEXEC, f"--target {'m1' if M1 else 'm2'}"):
            ane.Device.open().load(ane.compile(layer(), target="m2" if M1 else "m1"))

    def test_a_cache_stays_on_the_device(self):
        network = ane.Device.open().load(counter())
        step = values((3, 40), 1).astype(np.float32)
        network.inputs["total"].bind(network.outputs["next"])
        network.inputs["step"].write(step)
        for _ in range(3):
            network.run()
        self.assertSame(network.outputs["next"].read(), 3 * step)
        self.assertSame(network.outputs["change"].read(), step)

    def test_callers_get_their_own_answers(self):
        network = ane.Device.open().load(ane.compile(layer()))

        async def together():
            return await asyncio.gather(*(network.call_async(X + n) for n in range(3)))

        for n, (got,) in enumerate(asyncio.run(together())):
            self.assertNear(got, answer(X + n))

        network.inputs[0].write(X)
        network.run()
        done, leave = threading.Event(), threading.Event()
        self.addCleanup(leave.set)
        threading.Thread(target=lambda: (network(-X), done.set(), leave.wait())).start()
        done.wait()
        with self.assertFails(errno.EBUSY, "output 'y'"):
            network.outputs[0].read()

    def test_a_child_of_fork_does_not_get_an_unfinished_run(self):
        device = ane.Device.open()
        network = device.load(ane.compile(layer()))
        network(-X)
        network.inputs[0].write(X)
        gate = self.gate(device)
        network.start(after=gate.fences, timeout=10)
        if not (child := os.fork()):
            try:
                network.outputs[0].read()
            except ane.Error as error:
                os._exit(error.errno)
            os._exit(0)
        status = os.waitpid(child, 0)[1]
        gate.open()
        self.assertEqual(os.waitstatus_to_exitcode(status), errno.ECHILD)
        self.assertNear(network.outputs[0].read(), answer(X))

    def test_a_run_after_a_failed_one_is_right(self):
        network = ane.Device.open().load(ane.compile(layer()))
        network(-X)
        if INFO.simulated:
            self.assertRaises(ValueError, network, X * np.nan)
        else:
            self.addCleanup(set_model, "defaults=1")
            set_model("fault_jobs=1")
            self.assertRaises(ane.Error, network, X)
        self.assertRaisesRegex(ane.Error, "'y' holds no result", network.outputs[0].read)
        self.assertNear(network(X)[0], answer(X))
