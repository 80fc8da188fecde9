# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The Python package's own interface."""

import asyncio
import errno
import gc
import os
import pickle
import threading

import numpy as np

import ane
from support import A, B, INFO, M1, OTHER_FAMILY, SHAPE, Adding, program, values


class Calls(Adding):
    def test_inputs_go_by_position_or_by_name(self) -> None:
        network = self.device.load(program("two_outputs"))
        self.assertEqual(network.outputs.names, ["sum", "product"])
        total, product = network(A, **{network.inputs[1].name: B})
        self.assertSame(total, A + B)
        self.assertSame(product, A * B)
        self.assertSame(network.outputs["product"].read(np.float32), (A * B).astype(np.float32))

    def test_inputs_go_in_a_dictionary(self) -> None:
        network = self.device.load(program("odd_names"))
        first, second = network.inputs.names
        self.assertSame(network({second: B, first: A})[0], A + B)
        self.assertSame(network.inputs[0].read(), A)
        for given in {first: A}, {first: A, second: B, "third": B}, {0: A, 1: B}:
            self.assertRaisesRegex(TypeError, second, network, given)

    def test_constants_in_the_callers_buffer_are_shared_and_can_change(self) -> None:
        conv = ane.Program.read(program("conv"))
        data = values(conv.inputs[0].shape, 4)
        buffer = self.device.allocate(0x4000 + conv.constants_size)
        networks = [device.load(conv, constants=buffer, offset=0x4000)
                    for device in (self.device, ane.Device.open())]
        self.assertFalse(networks[0](data)[0].any())
        buffer.array[0x4000:][:conv.constants_size] = conv.read_constants()
        for network in networks:
            self.assertSame(network(data)[0], self.device.load(conv)(data)[0])
        with self.assertFails(errno.EINVAL, "constants need"):
            self.device.load(conv, constants=buffer, offset=buffer.size)
        self.assertRaisesRegex(TypeError, "Buffer", self.device.load, conv, constants=b"weights")

    def test_an_overrun_is_refused_however_it_is_loaded(self) -> None:
        for options in {}, {"constants": self.device.allocate(1)}:
            with self.assertFails(errno.ERANGE, "task 0", "of tile"):
                self.device.load(program("overrunning"), **options)

    def test_a_timeout_beyond_the_limit_is_refused(self) -> None:
        for begin in self.add.run, self.add.start:
            for timeout in 10.001, 60, float("inf"):
                with self.assertFails(errno.EINVAL, "limit is 10000 ms"):
                    begin(timeout=timeout)
        self.add.run(timeout=self.device.limits.max_timeout)

    if M1:
        def test_a_program_that_is_not_understood_runs_and_shares(self) -> None:
            obscure = self.device.load(program("obscure"))
            obscure.inputs[0].bind(self.add.outputs[0])
            obscure.inputs[1].write(B)
            self.add(A, B)
            obscure.run()
            self.assertSame(obscure.outputs[0].read(), A + B + B)

    def test_a_missing_or_repeated_input_is_refused(self) -> None:
        first = self.add.inputs[0].name
        for arguments, named in ([A], {}), ([A, B, B], {}), ([A], {first: B}):
            self.assertRaisesRegex(TypeError, first, self.add, *arguments, **named)
        self.assertRaisesRegex(KeyError, first, lambda: self.add.inputs["nothing"])

    def test_arrays_of_any_real_type_and_order_give_the_same(self) -> None:
        strided = np.repeat(A, 2, axis=1)[:, ::2]
        for form in (A.astype(">f2"), A.astype(">f4"), A.astype(np.float32), A.astype(np.int8),
                     np.asfortranarray(A, np.float64), A[0], A[None], A.ravel(), strided,
                     A.tolist()):
            self.assertSame(self.add(form, B)[0], A + B)

    def test_doubles_are_rounded_once(self) -> None:
        self.add.inputs[0].write(np.full(SHAPE, 1 + 2.0**-11 + 2.0**-40))
        self.assertEqual(self.add.inputs[0].read().flat[0], 1 + 2.0**-10)

    def test_other_shapes_and_types_are_refused(self) -> None:
        for form in A.reshape(2, -1), A.reshape(1, 1, 1, -1), A.ravel()[:1]:
            with self.assertRaises(ValueError) as caught:
                self.add(form, B)
            self.assertSays(str(caught.exception), str(SHAPE), str(form.shape))
        self.assertRaisesRegex(TypeError, "complex", self.add, A.astype(complex), B)

    def test_a_refused_value_changes_no_input(self) -> None:
        second = self.add.inputs[1]
        for value in 30521, -70000.0, np.nan:
            self.add(A, B)
            self.assertRaisesRegex(ValueError, second.name, second.write, np.full(SHAPE, value))
            self.assertSame(self.add.outputs[0].read(), A + B)
            self.assertRaisesRegex(ValueError, second.name, self.add, B, np.full(SHAPE, value))
            self.assertRaises(ane.Error, self.add.outputs[0].read)
            self.add.run()
            self.assertSame(self.add.outputs[0].read(), A + B)

    def test_programs_come_from_bytes_or_are_built_in(self) -> None:
        for source in (ane.Program.parse(program("mul").read_bytes()),
                       ane.Program.builtin("mul", INFO.generation)):
            self.assertSame(self.device.load(source)(A, B)[0], A * B)

    def test_failures_carry_an_errno(self) -> None:
        for source, code in ("missing.hwx", errno.ENOENT), (program("add", OTHER_FAMILY),
                                                            errno.ENOEXEC):
            with self.assertRaises(ane.Error) as caught:
                self.device.load(source)
            self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).errno, code)
        self.assertRaises(ValueError, self.add.run, timeout=0)
        self.assertRaises(ValueError, self.device.allocate, -1)

    def test_the_state_counts_jobs(self) -> None:
        before = self.device.state().jobs
        self.add.run(timeout=5)
        self.assertEqual(self.device.state().jobs, before + 1)
        self.assertEqual(self.device.limits.tasks, 65535)


class Memory(Adding):
    def test_views_are_the_engines_memory(self) -> None:
        total = self.add.outputs[0].array
        self.add.inputs[0].array[...] = A
        self.add.inputs[1].array[...] = B
        self.add.run()
        self.assertSame(total, A + B)
        self.assertEqual(total.strides[1], 64)

    def test_a_view_outlives_its_network_and_device(self) -> None:
        with self.device, self.add:
            self.add(A, B)
            total = self.add.outputs[0].array
        self.assertRaisesRegex(ValueError, "closed", self.add.run)
        self.assertRaisesRegex(ValueError, "closed", self.add.inputs[0].read)
        self.assertRaisesRegex(ValueError, "closed", self.device.state)
        del self.add, self.device
        gc.collect()
        self.assertSame(total, A + B)

    def test_the_last_reference_frees_everything(self) -> None:
        before = os.listdir("/proc/self/fd")
        gc.disable()
        self.addCleanup(gc.enable)
        ane.Device.open().load(program("add")).start().wait()
        self.assertEqual(os.listdir("/proc/self/fd"), before)

    def test_buffers_and_fences_pass_to_another_client(self) -> None:
        other = ane.Device.open()
        second = other.load(program("add"))
        self.add.inputs[0].write(A)
        second.inputs[1].write(B)
        memory, ended = self.add.outputs[0].buffer.export(), self.add.start().export()
        second.inputs[0].bind(other.import_buffer(memory))
        second.run(after=[other.import_fence(ended)])
        os.close(memory)
        os.close(ended)
        self.assertSame(second.outputs[0].read(), A + B)

    def test_a_tensor_binds_at_an_offset(self) -> None:
        output = self.add.outputs[0]
        buffer = self.device.allocate(0x4000 + output.info.size)
        output.bind(buffer, 0x4000)
        self.add(A, B)
        self.assertEqual(output.offset, 0x4000)
        self.assertSame(buffer.array[0x4000:].view(np.float16)[:32 * A.size:32], (A + B).ravel())


class Concurrency(Adding):
    def test_a_chain_is_awaited(self) -> None:
        second = self.device.load(program("add"))
        second.inputs[0].bind(self.add.outputs[0])
        for tensor in *self.add.inputs, second.inputs[1]:
            tensor.write(B)

        async def chain() -> None:
            await second.start(after=[self.add.start()])

        asyncio.run(chain())
        self.assertSame(second.outputs[0].array, 3 * B)

    def test_a_failed_job_raises_from_its_fence(self) -> None:
        fence = self.device.load(program("hanging")).start(timeout=0.001)
        with self.assertRaises(ane.Error) as caught:
            fence.wait()
        self.assertEqual((caught.exception.errno, fence.done()), (errno.ETIMEDOUT, True))

    def test_threads_share_a_network(self) -> None:
        right: list[bool] = []

        def work(seed: int) -> None:
            mine = values(SHAPE, seed)
            right.extend((self.add(mine, B)[0] == mine + B).all() for _ in range(5))

        threads = [threading.Thread(target=work, args=(seed,)) for seed in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(right, [True] * 15)
