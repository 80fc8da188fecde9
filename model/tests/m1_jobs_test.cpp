// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the M1 family does when the driver does everything right.

#include "m1_host.h"

#include <ane/task.h>

#include <random>

#include <gtest/gtest.h>

namespace ane::test
{
namespace
{

using Events = std::vector<uint32_t>;

class M1Chip : public testing::TestWithParam<const char *>
{
};

INSTANTIATE_TEST_SUITE_P(, M1Chip, testing::Values("t8103", "t6000", "t6001", "t6002"),
			 [](const auto &chip) { return chip.param; });

TEST_P(M1Chip, RunsJobsAcrossPowerCycles)
{
	M1Host host(GetParam());

	for (const char *name : { "add", "sigmoid", "conv", "concat" }) {
		EXPECT_EQ(host.start().run(host.load(name)), "right") << name;
		host.lower();
	}
	EXPECT_EQ(host.counter(ANE_COUNTER_JOBS_FINISHED), 4U);
	EXPECT_EQ(host.counter(ANE_COUNTER_POWER_CYCLES), 4U);
	EXPECT_EQ(host.counter(ANE_COUNTER_CPU_POWER_CYCLES), 4U);
}

TEST_P(M1Chip, RandomTasksNeverStopTheModel)
{
	M1Host host(GetParam(), "job_us=0;unmodelled=hang");
	const Loaded job = host.load("concat");
	std::minstd_rand random(1);

	for (int round = 0; round < 300; round++) {
		job.workload.program.readTasks(host.ram(job.tasks.physical, job.tasks.size));
		for (int i = 0; i < 4; i++)
			host.poke<uint8_t>(job.tasks, random() % job.tasks.size, random() & 0xff);
		host.start().submit(job);
		host.lower();
	}
	EXPECT_GT(host.counter(ANE_COUNTER_HANGS), 0U);
	EXPECT_GT(host.counter(ANE_COUNTER_JOBS_FINISHED), 0U);
}

TEST(M1Power, SetWordsReadAsOnSilicon)
{
	M1Host host("t6001");

	EXPECT_EQ(host.read(0x28e08c010), 0x300U);
	host.raise();
	host.write(0x28e08c010, 0x1000000f);
	EXPECT_EQ(host.read(0x28e08c010), 0x3ffU);

	host.write(0x28e08c030, 0xf);
	EXPECT_EQ(host.read(0x28e08c030), 0U) << "T600x has no ane_set5";
}

TEST(M1Power, OtherDevicesStartOnAndObey)
{
	Board board("t6002");

	EXPECT_EQ(board.read(0x228e580100) & 0xff, 0xffU);
	board.write(0x228e580100, 0);
	EXPECT_EQ(board.read(0x228e580100) & 0xff, 0U);
}

TEST(M1Power, TheBootLoaderMayLeaveTheTaskManagerOn)
{
	M1Host host("t8103", "boot_power=on");

	EXPECT_EQ(host.read(host.tm(0x0c)), 0x2000U);
	EXPECT_EQ(host.read(host.tm(0x58)), 0x22222222U);
	EXPECT_FALSE(host.counter(ANE_COUNTER_POWERED));
}

TEST(M1Power, AStuckDomainIgnoresWritesAndStaysWhenFreed)
{
	M1Host host("t8103", "stick_off=ane_set5");

	host.raise();
	EXPECT_EQ(host.read(0x23b70c030), 0x300U);

	host.set("stick_off=none;stick_on=ane_set1+ane_set2");
	host.lower(3);
	host.set("stick_on=none");
	EXPECT_EQ(host.read(0x23b70c010), 0x3ffU);
	EXPECT_EQ(host.read(0x23b70c018), 0x3ffU);
	EXPECT_EQ(host.read(0x23b70c020), 0x300U);
	EXPECT_EQ(host.counter(ANE_COUNTER_POWER_CYCLES), 0U);
}

TEST(M1Power, RegistersMaySurviveAPowerCycle)
{
	for (const bool retain : { false, true }) {
		M1Host host("t6000", retain ? "retain_registers=1" : "");

		host.start().lower();
		host.raise();
		EXPECT_EQ(host.read(host.tm(0x0c)), retain ? 0x3000U : 0x2000U);
		EXPECT_EQ(host.read(host.dart(0) + 0x200), 0U);
	}
}

TEST(M1Power, AHangMaySurviveAPowerCycle)
{
	M1Host host("t6001", "hang_jobs=1;retain_hang=1");

	host.start().run(host.load());
	host.lower();
	EXPECT_FALSE(host.start().idle());

	host.set("retain_hang=0");
	host.lower();
	EXPECT_TRUE(host.start().idle());
}

TEST(M1Time, AJobEndsOnTimeEvenIfTheTimerIsLate)
{
	M1Host host("t8103", "job_us=100;idle_lag_us=0");
	const Loaded job = host.load();

	host.start().submit(job);
	const uint64_t start = host.now();
	host.waitWithoutTimer(100 * us - 1);
	EXPECT_FALSE(host.idle());
	EXPECT_TRUE(host.isZero(job.output()));

	host.waitWithoutTimer(ms);
	EXPECT_TRUE(host.idle());
	EXPECT_EQ(host.counter(ANE_COUNTER_JOB_START_NS), start);
	EXPECT_EQ(host.counter(ANE_COUNTER_JOB_END_NS), start + 100 * us);
	EXPECT_EQ(host.counter(ANE_COUNTER_BUSY_NS), 100 * us);
}

TEST(M1Time, AJobOfNoTimeEndsAtPush)
{
	M1Host host("t8103", "job_us=0");
	const Loaded job = host.load();

	host.start().submit(job);
	EXPECT_EQ(host.verdict(job), "right");
	EXPECT_EQ(finishesIn(host.drain(0)), Events{ finishEvent(0) });
	EXPECT_EQ(finishesIn(host.drain(1)), Events{ finishEvent(0) });
	EXPECT_EQ(host.read(host.tm(0x44)), 0x400000U);
}

TEST(M1Time, TasksAreSpreadOverTheJobWithFewTimers)
{
	M1Host host("t8103", "job_us=2000;fifo_depth=4096");
	const Loaded job = host.loadChain(1000);

	host.start().submit(job);
	host.wait(500 * us);
	EXPECT_EQ(finishesIn(host.drain(1)).size(), 250U);
	EXPECT_EQ(finishesIn(host.drain(0)), Events{});

	host.wait(1500 * us);
	EXPECT_EQ(host.verdict(job), "right") << "with no access to prompt the model";
	EXPECT_EQ(finishesIn(host.drain(0)), Events{ finishEvent(999) });
	EXPECT_LE(host.ticks(), 5U);
}

TEST(M1Events, AFullFifoDrops)
{
	M1Host host("t8103", "job_us=0;fifo_depth=84");

	host.start().submit(host.loadChain(99));
	EXPECT_TRUE(host.idle());
	const Events events = host.drain(1);
	ASSERT_EQ(events.size(), 84U);
	EXPECT_EQ(events.back(), finishEvent(41));
	EXPECT_EQ(host.counter(ANE_COUNTER_EVENTS_DROPPED), (101U - 84) + (199U - 84));
}

TEST(M1Events, AFullFifoStallsTheJobUntilItIsRead)
{
	M1Host host("t8103", "fifo_depth=84;fifo_full=stall");
	const Loaded job = host.loadChain(300);

	host.start().submit(job);
	host.wait(50 * ms);
	EXPECT_FALSE(host.idle());
	EXPECT_EQ(host.counter(ANE_COUNTER_TASKS), 43U);

	EXPECT_TRUE(host.complete(job));
	EXPECT_EQ(host.verdict(job), "right");
	EXPECT_EQ(host.counter(ANE_COUNTER_EVENTS_DROPPED), 0U);
}

TEST(M1Events, AFloodComesAheadOfOneJobsFinish)
{
	M1Host host("t8103", "job_us=0;flood_events=100");
	const Loaded job = host.load();

	host.start().submit(job);
	const Events events = host.drain(1);
	ASSERT_EQ(events.size(), 103U);
	EXPECT_EQ(events.back(), finishEvent(0));

	host.submit(job);
	EXPECT_EQ(host.drain(1).size(), 3U);
}

TEST(M1Events, TheTaskChoosesItsEventsAndTheirId)
{
	M1Host host("t8103", "job_us=0");
	const Loaded job = host.load();

	host.poke<uint16_t>(job.tasks, 0, 7);
	host.poke<uint32_t>(job.tasks, 8, 0);
	host.start().submit(job);
	EXPECT_EQ(host.drain(0), Events{});
	EXPECT_EQ(host.drain(1), (Events{ 0x01400007, 0x03400007, finishEvent(7) }));

	host.set("event_id=index");
	host.submit(job);
	EXPECT_EQ(finishesIn(host.drain(1)), Events{ finishEvent(0) });
}

TEST(M1Events, ALongJobWithApplesMasksPostsThreeAndFiveAsOnSilicon)
{
	constexpr uint32_t tasks = 1779;
	M1Host host("t8103", "job_us=0");
	reference::Workload workload = reference::longChain(Generation::H13, tasks);
	ProgramParts parts(workload.program);

	for (uint32_t i = 0; i < tasks; i++)
		parts.chain.patch(i, Field::Events, 0x400).patch(i, Field::DebugEvents, 0xfff800);
	parts.chain.patch(0, Field::Events, 0x408).patch(0, Field::DebugEvents, 0xfff868);
	parts.chain.patch(tasks - 1, Field::Events, 0x422);
	parts.chain.patch(tasks - 1, Field::DebugEvents, 0xfff86a);
	workload.program = parts.assemble("chain");

	host.start().submit(host.Host::load(workload));
	EXPECT_EQ(host.drain(0).size(), 3U);
	EXPECT_EQ(host.drain(1).size(), 5U);
}

TEST(M1Events, APausedJobCanFillTheFifoDuringADrain)
{
	M1Host host("t8103", "job_us=0;fifo_depth=84;pause_at=40");

	host.start().submit(host.loadChain(99));
	EXPECT_EQ(host.drain(1).size(), 80U);
	EXPECT_TRUE(host.idle());
	EXPECT_EQ(host.drain(1).size(), 4U);
}

TEST(M1Dma, ReadAheadFaultsWithoutASparePage)
{
	for (const char *setting : { "read_ahead=0", "read_ahead=16384" }) {
		M1Host host("t6000", setting);
		const bool ahead = host.get("read_ahead") != "0";

		EXPECT_EQ(host.start().run(host.load()), "right");
		EXPECT_EQ(host.run(host.load("add", AddressSpace::NoSparePage)),
			  ahead ? "failed" : "right");
	}
}

TEST(M1Dma, EachDartFaultsWithItsCauseAndAddress)
{
	M1Host host("t8103", "job_us=0");
	const Loaded readOnly = host.load("add", AddressSpace::ReadOnly);

	host.start().submit(readOnly);
	EXPECT_EQ(host.latch(2), 0x80000408U);
	EXPECT_EQ(host.read(host.dart(2) + 0x50), readOnly.output().iova);
	EXPECT_TRUE(host.irq(ANE_MODEL_SPI_DART));
	host.lower();
	EXPECT_FALSE(host.irq(ANE_MODEL_SPI_DART));

	const Loaded job = host.load();
	host.space().unmap(job.input());
	host.start().submit(job);
	EXPECT_EQ(host.latch(1), 0x80000004U);
	host.lower();

	host.space().unmap(job.tasks);
	host.start().submit(job);
	EXPECT_EQ(host.latch(0), 0x80000004U);
	host.lower();

	host.set("fetch_dart=1");
	host.start().submit(job);
	EXPECT_EQ(host.latch(0), 0U);
	EXPECT_EQ(host.read(host.dart(1) + 0x50), job.tasks.iova);
}

TEST(M1Dma, NothingWorksFromE0000000Up)
{
	M1Host host("t6000");
	Loaded job = host.load();
	Buffer &output = job.tiles.at(job.workload.program.outputs()[0].index);

	output.iova = 0xe0000000;
	host.space().map(output);
	EXPECT_EQ(host.start().run(job), "failed");
	EXPECT_EQ(host.counter(ANE_COUNTER_FAULT_ADDRESS), 0xe0000000U);
}

TEST(M1Dma, AFaultComesBackUntilItsCauseIsGone)
{
	M1Host host("t8103", "job_us=0");
	const Loaded job = host.load();

	host.space().unmap(job.output());
	host.start().submit(job);
	host.write(host.dart(2) + 0x40, host.latch(2));
	EXPECT_FALSE(host.irq(ANE_MODEL_SPI_DART));
	host.wait(2 * ms);
	EXPECT_TRUE(host.irq(ANE_MODEL_SPI_DART));

	host.space().map(job.output());
	host.write(host.dart(2) + 0x40, host.latch(2));
	host.wait(2 * ms);
	EXPECT_TRUE(host.complete(job));
	EXPECT_EQ(host.verdict(job), "right");
	EXPECT_EQ(host.counter(ANE_COUNTER_FAULTS), 1U);
}

TEST(M1Injection, AHangStrikesTheChosenTaskOfTheChosenJobAndCanResume)
{
	M1Host host("t8103", "hang_jobs=1;inject_at=3;inject_tasks=5");
	const Loaded job = host.loadChain(5);

	EXPECT_EQ(host.start().run(host.load()), "right");
	EXPECT_EQ(host.run(job), "failed");
	EXPECT_EQ(host.read(host.queue(0x00c)), 2U);

	host.set("resume=1");
	EXPECT_TRUE(host.complete(job));
	EXPECT_EQ(host.verdict(job), "right");
}

TEST(M1Injection, FaultsStrikeAsManyJobsAsAsked)
{
	M1Host host("t6001", "fault_jobs=2");
	const Loaded job = host.load("relu");

	for (const char *expected : { "failed", "failed", "right" }) {
		EXPECT_EQ(host.start().run(job), expected);
		host.lower();
	}
	EXPECT_EQ(host.counter(ANE_COUNTER_FAULT_ADDRESS), job.input().iova);
}

TEST(M1Injection, AFaultAtTheEndSlipsPastTheKnownGoodPoll)
{
	M1Host host("t6001", "fault_at_end=1");
	const Loaded job = host.load();

	host.start().submit(job);
	EXPECT_TRUE(host.complete(job));
	EXPECT_TRUE(host.isZero(job.output()));
	EXPECT_TRUE(host.latch(2) >> 31);
}

TEST(M1Counters, FlushesDuringAJobAreCountedApart)
{
	M1Host host("t8103", "hold=1");
	const Loaded job = host.load();

	host.start().submit(job);
	host.flushTlbs();
	host.set("hold=0");
	ASSERT_TRUE(host.complete(job));
	host.flushTlbs();
	EXPECT_EQ(host.counter(ANE_COUNTER_TLB_FLUSHES_IN_JOBS), 3U);
}

TEST(M1Injection, HeldJobsGoOnOneAtATimeOrAll)
{
	M1Host host("t8103", "hold=1");
	const Loaded job = host.load();

	host.start();
	for (const char *release : { "release=1", "hold=0" }) {
		EXPECT_EQ(host.run(job), "failed");
		EXPECT_TRUE(host.counter(ANE_COUNTER_BUSY));
		host.set(release);
		EXPECT_TRUE(host.complete(job));
	}
	EXPECT_EQ(host.run(job), "right");
}

TEST(M1Abort, StopsTheQueueOrIsIgnoredButNeverClearsTheHang)
{
	for (const bool accepted : { true, false }) {
		M1Host host("t6001", accepted ? "hang_jobs=1" : "hang_jobs=1;abort=ignore");

		host.start().run(host.load());
		host.write(host.tm(0xf4), 0x14);
		EXPECT_EQ(host.read(host.tm(0xf4)), accepted ? 0x04U : 0x14U);
		EXPECT_EQ(host.read(host.queue(0x004)), accepted);
		EXPECT_EQ(host.read(host.queue(0x00c)), !accepted);
		EXPECT_FALSE(host.idle());
	}
}

reference::Workload withUnknownTaskType()
{
	reference::Workload workload = reference::make(Generation::H13, "add");
	ProgramParts parts(workload.program);

	parts.chain.patch(0, Field::TaskType, 7);
	workload.program = parts.assemble("unknown");
	return workload;
}

TEST(M1Datapath, WhatItCannotExecuteStopsTheRunAndIsNamed)
{
	M1Host host("t8103", "hazards=warn");

	host.start().run(host.Host::load(withUnknownTaskType()));
	EXPECT_TRUE(host.logged("not modelled: task 0 of job 1: TaskType")) << host.log();
	EXPECT_EQ(host.takeExitStatus(), ANE_MODEL_EXIT_UNMODELLED);
}

TEST(M1Datapath, WhatItCannotExecuteHangsIfTheTestAsks)
{
	M1Host host("t8103", "unmodelled=hang");

	EXPECT_EQ(host.start().run(host.Host::load(withUnknownTaskType())), "failed");
	EXPECT_TRUE(host.logged("TaskType")) << host.log();
	EXPECT_FALSE(host.exitStatus());
}

} // namespace
} // namespace ane::test
