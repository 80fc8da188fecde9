# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Several tasks or threads on one network."""

import asyncio
import contextvars
import errno
import gc
import pickle
import random
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

import ane
from support import A, B, SHAPE, Adding, program, values

INPUTS = [values(SHAPE, seed) for seed in range(24)]


def gather(*calls: Any) -> list[Any]:
    async def together() -> list[Any]:
        return list(await asyncio.gather(*calls, return_exceptions=True))

    return asyncio.run(together())


def on_a_thread(work: Callable[[], object]) -> None:
    with ThreadPoolExecutor(1) as thread:
        thread.submit(work).result()


async def in_a_task(work: Callable[[], Any]) -> Any:
    async def helper() -> Any:
        result = work()
        return await result if isinstance(result, ane.Fence) else result

    return await asyncio.create_task(helper())


async def in_the_executor(work: Callable[[], Any]) -> Any:
    return await asyncio.get_running_loop().run_in_executor(None, work)


async def with_a_deadline(work: Callable[[], Any]) -> Any:
    return await asyncio.wait_for(asyncio.to_thread(work), 600)


async def in_another_librarys_thread(work: Callable[..., Any], *arguments: Any) -> Any:
    """As AnyIO does it: a thread that is in no executor gets a copy of the context."""
    future: Future[Any] = Future()

    def serve() -> None:
        try:
            future.set_result(work(*arguments))
        except ane.Error as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[serve]).start()
    return await asyncio.wrap_future(future)


async def directly(work: Callable[[], Any]) -> Any:
    result = work()
    await asyncio.sleep(0)
    return result


HELPERS = [asyncio.to_thread, in_the_executor, in_a_task, with_a_deadline]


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
        self.assertLessEqual({(each.errno, "call_async" in str(each)) for each in refused},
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

    def test_nor_if_it_delegates_steps(self) -> None:
        async def sequence(given: Any, write: Any, run: Any, read: Any) -> Any:
            await write(lambda: self.add.inputs[0].write(given))
            await run(self.add.start if run is in_a_task else self.add.run)
            return await read(self.add.outputs[0].read)

        async def at_once(work: Callable[[], Any]) -> Any:
            return work()

        ways = directly, asyncio.to_thread, in_a_task
        for steps in [(at_once, run, read) for run in (*ways, in_the_executor) for read in ways]:
            self.add = self.device.load(program("add"))
            self.add.inputs[1].write(B)
            results = gather(*(sequence(given, *steps) for given in INPUTS))
            self.assertRightOrRefused(results)
            self.assertSame(gather(sequence(A, *steps))[0], A + B)

    def test_nor_if_it_delegates_every_step(self) -> None:
        self.add.inputs[1].write(B)

        async def sequence(given: Any, way: Any) -> Any:
            await way(lambda: self.add.inputs[0].write(given))
            await way(self.add.run)
            return await way(self.add.outputs[0].read)

        async def elsewhere(given: Any) -> Any:
            await in_another_librarys_thread(self.add.inputs[0].write, given)
            await in_another_librarys_thread(self.add.run)
            return await in_another_librarys_thread(self.add.outputs[0].read)

        for way in HELPERS:
            self.assertRightOrRefused(gather(*(sequence(given, way) for given in INPUTS[:8])))
            self.assertSame(gather(sequence(A, way))[0], A + B)
        self.assertRightOrRefused(gather(*map(elsewhere, INPUTS[:8])))

    def test_nor_do_threads_that_leave_every_step_to_one_pool(self) -> None:
        self.add.inputs[1].write(B)
        with (ThreadPoolExecutor(1) as engine, ThreadPoolExecutor(1) as others):
            ran, replaced = threading.Event(), threading.Event()

            def request(given: Any, meanwhile: Callable[[], object]) -> Any:
                engine.submit(self.add.inputs[0].write, given).result()
                engine.submit(self.add.run).result()
                meanwhile()
                return engine.submit(self.add.outputs[0].read).result()

            first = others.submit(request, A, lambda: (ran.set(), replaced.wait()))
            ran.wait()
            self.assertSame(request(B, replaced.set), B + B)
            with self.assertFails(errno.EBUSY, "another task or thread"):
                first.result()

    def test_a_second_read_is_not_of_anothers_run(self) -> None:
        self.add.inputs[1].write(B)

        async def twice(way: Any, read: asyncio.Event, replaced: asyncio.Event) -> Any:
            await way(lambda: self.add(A, B))
            self.assertSame(await way(self.add.outputs[0].read), A + B)
            read.set()
            await replaced.wait()
            return await way(self.add.outputs[0].read)

        async def rival(reads: bool, read: asyncio.Event, replaced: asyncio.Event) -> None:
            await read.wait()
            self.add.inputs[0].write(B)
            self.add.run()
            if reads:
                self.add.outputs[0].read()
            replaced.set()

        for way in directly, *HELPERS:
            for reads in False, True:
                events = asyncio.Event(), asyncio.Event()
                first, second = gather(twice(way, *events), rival(reads, *events))
                self.assertEqual((getattr(first, "errno", None), second), (errno.EBUSY, None))

    def test_nor_if_only_its_second_write_is_a_helpers(self) -> None:
        self.add.inputs[1].write(B)

        async def owner(way: Any, written: asyncio.Event, replaced: asyncio.Event) -> None:
            self.add.inputs[0].write(B)
            self.add.run()
            self.add.outputs[0].read()
            await way(lambda: self.add.inputs[0].write(A))
            written.set()
            await replaced.wait()
            self.add.run()

        async def rival(written: asyncio.Event, replaced: asyncio.Event) -> None:
            await written.wait()
            self.add.inputs[0].write(INPUTS[0])
            replaced.set()

        for way in HELPERS:
            events = asyncio.Event(), asyncio.Event()
            first, _ = gather(owner(way, *events), rival(*events))
            self.assertEqual(getattr(first, "errno", None), errno.EBUSY)

    def test_nor_in_any_order_of_such_steps(self) -> None:
        ways = [directly, *HELPERS]

        class Prompt(ThreadPoolExecutor):
            """Each job ends before the loop goes on, so that the seed alone decides the order."""

            def submit(self, *arguments: Any) -> Any:
                future = super().submit(*arguments)
                future.exception()
                return future

        async def sequence(choose: Any, index: int) -> list[bool]:
            if not index:
                asyncio.get_running_loop().set_default_executor(Prompt(1))

            async def step(way: Any, work: Callable[[], Any]) -> Any:
                for _ in range(choose(range(3))):
                    await asyncio.sleep(0)
                return await way(work)

            right = []
            for given in INPUTS[3 * index:][:3]:
                try:
                    await step(choose(ways), lambda: self.add.inputs[1].write(INPUTS[-index]))
                    await step(choose(ways), lambda: self.add.inputs[0].write(given))
                    await step(choose(ways), self.add.run)
                    for _ in range(choose([1, 2])):
                        result = await step(choose(ways), self.add.outputs[0].read)
                        right.append(bool((result == given + INPUTS[-index]).all()))
                except ane.Error as error:
                    self.assertEqual(error.errno, errno.EBUSY)
            return right

        right = []
        for seed in range(40):
            choose = random.Random(seed).choice
            right += sum(gather(*(sequence(choose, index) for index in range(3))), [])
        self.assertEqual(set(right), {True})

    def test_nor_if_a_helper_both_writes_and_starts(self) -> None:
        self.add.inputs[1].write(B)

        async def helper(given: Any) -> None:
            self.add.inputs[0].write(given)
            await self.add.start()

        async def sequence(given: Any) -> Any:
            await asyncio.create_task(helper(given))
            return self.add.outputs[0].read()

        for given, result in zip(INPUTS, gather(*map(sequence, INPUTS))):
            if not isinstance(result, ane.Error):
                self.assertSame(result, given + B)
        self.assertSame(gather(sequence(A))[0], A + B)

    def test_an_input_that_was_written_once_stays_its_writers(self) -> None:
        async def loop(own: Any) -> None:
            self.add.inputs[1].write(own)
            for given in INPUTS[:3]:
                self.add.inputs[0].write(given)
                self.add.run()
                self.assertSame(self.add.outputs[0].read(), given + own)
                await asyncio.sleep(0)

        first, second = gather(loop(A), loop(B))
        self.assertEqual((getattr(first, "errno", first), second), (errno.EBUSY, None))

    def test_so_do_weights(self) -> None:
        matmul = ane.Program.read(program("matmul"))
        weights = np.frombuffer(matmul.read_constants(), np.uint8)
        buffer = self.device.allocate(len(weights))
        network = self.device.load(matmul, constants=buffer)
        network.inputs[0].write(values(network.inputs[0].shape, 3))

        async def sequence(factor: int, early: bool) -> bool:
            buffer.array[:len(weights)] = weights * factor
            if early:
                await asyncio.sleep(0)
            await network.start()
            return bool(network.outputs[0].read().any())

        for early in False, True:
            first, second = gather(sequence(0, early), sequence(1, early))
            self.assertEqual((getattr(first, "errno", first), second), (errno.EBUSY, True))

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

    def test_even_one_that_came_and_went_for_its_own_answer(self) -> None:
        def request() -> None:
            self.add.inputs[0].write(A)
            on_a_thread(lambda: self.add(B, B))
            self.add.run()

        with self.assertFails(errno.EBUSY, "another task or thread"):
            on_a_thread(request)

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


class HandingOver(Adding):
    """Programs that do one thing at a time."""

    WAYS = [on_a_thread, lambda work: asyncio.run(directly(work)),
            lambda work: asyncio.run(asyncio.to_thread(work))]

    def test_a_warm_up_need_not_be_read(self) -> None:
        def work() -> None:
            self.add.inputs[0].write(A)
            self.add.run()

        for way in self.WAYS:
            self.add.inputs[0].write(B)
            self.add.run()
            way(work)
            self.assertSame(self.add.outputs[0].read(), A)

    def test_a_loader_may_replace_the_inputs(self) -> None:
        def owner(way: Any) -> None:
            self.add.inputs[0].write(B)
            way(lambda: self.add.inputs[0].write(A))
            self.add.inputs[1].write(B)
            for _ in range(2):
                self.add.run()
                self.assertSame(self.add.outputs[0].read(), A + B)

        for way in self.WAYS:
            owner(way)
            on_a_thread(lambda: owner(way))

    def test_a_runner_that_has_warmed_up_takes_a_producers_input(self) -> None:
        with ThreadPoolExecutor(1) as producer:
            producer.submit(threading.current_thread).result()
            self.add(B, B)
            for given in INPUTS[:3]:
                producer.submit(self.add.inputs[0].write, given).result()
                self.add.run()
                self.assertSame(self.add.outputs[0].read(), given + B)

    def test_a_consumer_that_has_warmed_up_takes_a_producers_results(self) -> None:
        turn = threading.Barrier(2, timeout=600)

        def producer() -> None:
            for given in INPUTS[:3]:
                turn.wait()
                self.add.inputs[0].write(given)
                self.add.run()
                turn.wait()

        threading.Thread(target=producer, daemon=True).start()
        self.add(B, B)
        for given in INPUTS[:3]:
            turn.wait()
            turn.wait()
            for _ in range(2):
                self.assertSame(self.add.outputs[0].read(), given + B)

    def test_tasks_that_take_turns_may_delegate_all_and_leave_work_unused(self) -> None:
        self.add.inputs[1].write(B)

        async def sequence(given: Any, way: Any, lock: asyncio.Lock) -> Any:
            async with lock:
                for each in A, B, given:
                    await way(lambda: self.add.inputs[0].write(each))
                    if each is not A:
                        await way(self.add.run)
                return await way(self.add.outputs[0].read)

        for way in HELPERS:
            lock = asyncio.Lock()
            results = gather(*(sequence(given, way, lock) for given in INPUTS[:3]))
            for given, result in zip(INPUTS, results):
                self.assertSame(result, given + B)

    def test_a_pools_jobs_are_otherwise_as_they_were(self) -> None:
        with ThreadPoolExecutor(1) as pool:
            self.assertEqual(pool.submit(dict, fn=1, self=2).result(), {"fn": 1, "self": 2})
            self.assertIsInstance(pool.submit(int, "x").exception(), ValueError)
        self.assertEqual(pickle.loads(pickle.dumps(ane._callers._Job(abs)))(-1), 1)

    def test_callers_that_have_gone_are_not_kept(self) -> None:
        threads = []

        def work() -> None:
            threads.append(weakref.ref(threading.current_thread()))
            self.add(A, B)

        for _ in range(3):
            on_a_thread(work)
        gc.collect()
        self.assertIsNone(threads[0]())
