// SPDX-License-Identifier: GPL-2.0-only OR MIT
// An M1's tasks choose their own events. Neither a job's result nor its core dump may be misled.
#include "harness/bringup.h"

namespace ane::test
{

namespace
{

/// The masks for lines 0 and 1.
struct Masks {
	uint32_t events;
	uint32_t debugEvents;
};

Workload chainWith(uint32_t tasks, Masks first, Masks middle, Masks last)
{
	return altered(longChain(tasks), [&](ProgramParts &parts) {
		for (uint32_t i = 0; i < tasks; i++) {
			const Masks masks = i == tasks - 1 ? last : i ? middle : first;

			parts.chain.patch(i, Field::Events, masks.events);
			parts.chain.patch(i, Field::DebugEvents, masks.debugEvents);
		}
	});
}

/// As Apple's newer compilers make them.
Workload quietChain(uint32_t tasks)
{
	return chainWith(tasks, { 0x408, 0xfff868 }, { 0x400, 0xfff800 }, { 0x422, 0xfff86a });
}

/// Every task posts all that a last one does.
Workload loudChain(uint32_t tasks)
{
	constexpr Masks all = { 0x42a, 0xfff86a };

	return chainWith(tasks, all, all, all);
}

Workload renumbered(const Workload &chain, const std::function<uint32_t(uint32_t)> &id)
{
	return altered(chain, [&](ProgramParts &parts) {
		for (uint32_t i = 0; i < parts.chain.taskCount(); i++)
			parts.chain.patch(i, Field::TaskId, id(i));
	});
}

class TaskEvents : public Fixture<Need::M1>
{
protected:
	void expectSuccess(const Workload &workload)
	{
		Job job(client, workload);

		EXPECT_THAT(job.run(), MatchesReference());
		EXPECT_THAT(job.submit(), MatchesReference());
	}
};

TEST_F(TaskEvents, ApplesMasksEndAJob)
{
	expectSuccess(quietChain(scaled(200, 1779)));
}

TEST_F(TaskEvents, LastTaskNeedNotAskForAny)
{
	need(Need::Disruptive);
	needDeparture("a private copy of the chain");
	for (const Masks last : { Masks{ 0, 0 }, Masks{ 0x422, 0 }, Masks{ 0x400, 0x68 } }) {
		for (const uint32_t tasks : { 1, 3 })
			expectSuccess(chainWith(tasks, { 0x400, 0x68 }, { 0, 0 }, last));
	}
}

TEST_F(TaskEvents, TasksMayHaveAnyIds)
{
	need(Need::Model);
	for (const char *setting : { "event_id=task", "event_id=index" }) {
		model.set(setting);
		expectSuccess(renumbered(longChain(1), [](uint32_t) { return 7; }));
		expectSuccess(renumbered(longChain(4), [](uint32_t i) { return 3 - i; }));
		expectSuccess(renumbered(loudChain(4), [](uint32_t) { return 0; }));
	}
}

TEST_F(TaskEvents, FifoMayFillDuringADrain)
{
	need(Need::Model);
	Job job(client, chainWith(120, { 0x400, 0x68 }, { 0x400, 0x68 }, { 0x422, 0x6a }));

	model.set("job_us=0;fifo_depth=84");
	for (const char *pause : { "pause_at=1", "pause_at=20", "pause_at=41" }) {
		const uint64_t dropped = model.count(ANE_COUNTER_EVENTS_DROPPED);

		model.set(pause);
		EXPECT_THAT(job.run(), MatchesReference()) << pause;
		EXPECT_GT(model.count(ANE_COUNTER_EVENTS_DROPPED), dropped);
	}
}

TEST_F(TaskEvents, BothFifosMayFill)
{
	need(Need::Model);
	for (const char *full : { "drop", "stall" }) {
		model.set(std::string("job_us=0;fifo_depth=84;fifo_full=") + full);
		expectSuccess(loudChain(120));
	}
}

using LastMoments = Fixture<Need::Model, Need::Recovery>;

TEST_F(LastMoments, FaultFailsAJobThatFinishes)
{
	for (const uint32_t tasks : { 1, 3 }) {
		Job job(client, longChain(tasks));
		const uint64_t finished = model.count(ANE_COUNTER_JOBS_FINISHED);

		model.set("fault_at_end=1;inject_tasks=" + std::to_string(tasks));
		ASSERT_THAT(job.run(), FailsWith(EIO));
		EXPECT_GT(model.count(ANE_COUNTER_JOBS_FINISHED), finished);
		EXPECT_EQ(driver::takeCoredump().text("cause"), "fault");
		EXPECT_THAT(job.run(), MatchesReference());
	}
}

class FailedTask : public Fixture<Need::M1, Need::Model, Need::Recovery>
{
protected:
	Fields dumpOf(const Workload &workload, const std::string &injection)
	{
		Job job(client, workload);
		const driver::Deadline deadline(300);

		job.id();
		model.set("job_us=0;" + injection);
		EXPECT_THAT(job.run(), AnyOf(FailsWith(ETIMEDOUT), FailsWith(EIO)));
		return driver::takeCoredump();
	}

	static void expectUnknown(const Fields &dump, uint64_t finished)
	{
		for (const char *key : { "task", "task-address", "task-words" })
			EXPECT_FALSE(dump.has(key)) << dump.all();
		EXPECT_EQ(dump.has("address"), dump.text("cause") == "fault");
		EXPECT_EQ(dump.number("tasks-finished"), finished);
	}
};

TEST_F(FailedTask, IsNamedWhereItsEventIsMissed)
{
	EXPECT_EQ(dumpOf(quietChain(5), "hang_jobs=1;inject_at=0").number("task"), 0U);
	EXPECT_EQ(dumpOf(quietChain(2), "hang_jobs=1;inject_at=1").number("task"), 1U);
	EXPECT_EQ(dumpOf(loudChain(5), "hang_jobs=1;inject_at=2").number("task"), 2U);
	EXPECT_EQ(dumpOf(longChain(1), "fault_jobs=1").number("task"), 0U);
}

TEST_F(FailedTask, IsUnknownAmongTasksThatPostNothing)
{
	expectUnknown(dumpOf(quietChain(5), "hang_jobs=1;inject_at=3"), 1);
}

TEST_F(FailedTask, IsUnknownIfIdsAreNotPlaces)
{
	const Workload chain = renumbered(longChain(5), [](uint32_t i) { return 4 - i; });

	expectUnknown(dumpOf(chain, "hang_jobs=1;inject_at=2"), 0);
}

TEST_F(FailedTask, IsUnknownIfEventsWereLost)
{
	expectUnknown(dumpOf(longChain(120), "fifo_depth=84;hang_jobs=1;inject_at=100"), 42);
}

TEST_F(FailedTask, IsUnknownAfterAFault)
{
	expectUnknown(dumpOf(longChain(5), "fault_jobs=1;inject_at=3"), 0);
}

} // namespace

} // namespace ane::test
