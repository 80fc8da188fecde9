# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Several tasks or threads on one network."""

import asyncio
import errno
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ane
from support import A, B, SHAPE, Adding, program, values

INPUTS = [values(SHAPE, seed) for seed in range(24)]


def gather(*calls: Any) -> list[Any]:
    async def together() -> list[Any]:
        return list(await asyncio.gather(*calls, return_exceptions=True))

    return asyncio.run(together())


class OneCall(Adding):
    def test_each_task_gets_its_own_answer_beside_blocking_calls(self) -> None:
        first, second = self.add.inputs.names

        async def blocking() -> Any:
            return self.add(B, B)

        *results, last = gather(*(self.add.call_async({first: each, second: B}) for each in INPUTS),
                                blocking())
        for each, (total,) in zip(INPUTS, results):
            self.assertSame(total, each + B)
        self.assertSame(last[0], B + B)

    def test_a_call_that_is_cancelled_or_fails_costs_no_other(self) -> None:
        async def main() -> None:
            # The first call has to wait for this job, and the loop must not.
            gate = self.gate(self.device)
            self.add.start(timeout=10, after=gate.fences)
            wrong = asyncio.create_task(self.add.call_async(A.reshape(2, -1), B))
            tasks = [asyncio.create_task(self.add.call_async(each, B)) for each in INPUTS[:6]]
            await asyncio.sleep(0.1)
            for task in tasks[::2]:
                task.cancel()
            gate.open()
            for each, task in zip(INPUTS[1::2], tasks[1::2]):
                self.assertSame((await task)[0], each + B)
            self.assertTrue(all(task.cancelled() for task in tasks[::2]))
            self.assertIsInstance(wrong.exception(), ValueError)

        asyncio.run(main())


class Interleaving(Adding):
    def assertRightOrRefused(self, results: list[Any]) -> None:
        refused = [each for each in results if isinstance(each, ane.Error)]
        self.assertEqual({(each.errno, "call_async" in str(each)) for each in refused},
                         {(errno.EBUSY, True)})
        self.assertLess(len(refused), len(results))
        for given, result in zip(INPUTS, results):
            if not isinstance(result, ane.Error):
                self.assertSame(result, given + B)

    def test_no_task_reads_anothers_answer(self) -> None:
        self.add.inputs[1].write(B)

        async def copying(given: Any) -> Any:
            self.add.inputs[0].write(given)
            await self.add.start()
            return self.add.outputs[0].read()

        self.assertRightOrRefused(gather(*map(copying, INPUTS)))
        view = self.add.inputs[0].array

        async def viewing(given: Any) -> Any:
            view[...] = given
            await self.add.start()
            return self.add.outputs[0].array.copy()

        self.assertRightOrRefused(gather(*map(viewing, INPUTS)))

    def test_no_task_runs_on_anothers_input(self) -> None:
        self.add.inputs[1].write(B)

        async def sequence(given: Any) -> Any:
            self.add.inputs[0].write(given)
            await asyncio.sleep(0)
            self.add.run()
            return self.add.outputs[0].read()

        self.assertRightOrRefused(gather(*map(sequence, INPUTS)))

    def test_nor_on_what_anothers_run_passed_on(self) -> None:
        second = self.device.load(program("add"))
        second.inputs[0].bind(self.add.outputs[0])
        second.inputs[1].write(B)

        async def chain(given: Any) -> Any:
            self.add.inputs[0].write(given)
            await self.add.start()
            second.run()
            return second.outputs[0].read()

        self.assertRightOrRefused(gather(*map(chain, INPUTS)))

    def test_nor_does_a_thread(self) -> None:
        self.add.inputs[0].write(A)
        self.add.run()
        with ThreadPoolExecutor(1) as other:
            other.submit(self.add, B, B).result()
        with self.assertFails(errno.EBUSY, "another task or thread"):
            self.add.outputs[0].read()

    def test_tasks_may_take_turns_or_bring_their_own_buffers(self) -> None:
        self.add.inputs[1].write(B)
        lock = asyncio.Lock()

        async def locking(given: Any) -> Any:
            async with lock:
                self.add.inputs[0].write(given)
                await self.add.start()
                return self.add.outputs[0].read()

        async def binding(given: Any) -> Any:
            output = self.device.allocate(self.add.outputs[0].info.size)
            self.add.inputs[0].bind(self.device.allocate(self.add.inputs[0].info.size))
            self.add.outputs[0].bind(output)
            self.add.inputs[0].write(given)
            await self.add.start()
            self.add.outputs[0].bind(output)
            return self.add.outputs[0].read()

        for sequence in locking, binding:
            for given, result in zip(INPUTS, gather(*map(sequence, INPUTS[:6]))):
                self.assertSame(result, given + B)

    def test_each_step_may_be_on_another_thread(self) -> None:
        self.add.inputs[1].write(B)
        with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as two:
            for index, given in enumerate(INPUTS[:8]):
                writer, runner, reader = ((one, two)[index >> bit & 1] for bit in range(3))
                writer.submit(self.add.inputs[0].write, given).result()
                runner.submit(self.add.run).result()
                self.assertSame(reader.submit(self.add.outputs[0].read).result(), given + B)
