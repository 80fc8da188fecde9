// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Every reference workload, on seeded inputs and over patterned outputs.
#include "harness/fixture.h"

#include <algorithm>

namespace ane::test
{

namespace
{

class Workloads : public Fixture<>, public testing::WithParamInterface<std::string>
{
protected:
	/// The M2 family's workloads are among the M1 family's.
	static const Workload &chosen()
	{
		if (!std::ranges::count(reference::names(generation()), GetParam()))
			skip("no such workload for this family");
		return workload(GetParam());
	}

	Job job{ client, chosen() };
};

TEST_P(Workloads, GiveTheRightAnswerByRun)
{
	for (unsigned i = 0; i < scaled(1, 20); i++) {
		EXPECT_THAT(job.run(), MatchesReference());
		EXPECT_THAT(job.finish(job.start()), MatchesReference());
	}
}

TEST_P(Workloads, GiveTheRightAnswerBySubmit)
{
	need(Need::M1);
	for (unsigned i = 0; i < scaled(1, 20); i++)
		EXPECT_THAT(job.submit(), MatchesReference());
}

/// Both clients have their buffers at the same addresses.
TEST_P(Workloads, AlternateBetweenClients)
{
	const Client other;
	const Job sameHistory(other, "add");
	Job twin(other, chosen());

	for (unsigned i = 0; i < scaled(1, 20); i++) {
		EXPECT_THAT(job.run(), MatchesReference());
		EXPECT_THAT(isM1() ? twin.submit() : twin.run(), MatchesReference());
		EXPECT_THAT(job.check(), MatchesReference());
	}
}

TEST_P(Workloads, GiveTheRightAnswerAfterAnIdlePowerOff)
{
	need(Need::M1);
	need(Need::Root);
	job.submitRequest();
	job.id();
	driver::powerOff();
	EXPECT_THAT(job.run(), MatchesReference());
	driver::powerOff();
	EXPECT_THAT(job.submit(), MatchesReference());
}

TEST_P(Workloads, GiveTheRightAnswerOnASlowEngine)
{
	need(Need::Model);
	model.set(isM1() ? "job_us=6000;idle_lag_us=3000" : "job_us=6000");
	EXPECT_THAT(job.run(), MatchesReference());
	EXPECT_THAT(isM1() ? job.submit() : job.run(), MatchesReference());
}

INSTANTIATE_TEST_SUITE_P(, Workloads, testing::ValuesIn(reference::names(Generation::H13)),
			 [](const auto &named) { return named.param; });

using Completion = Fixture<>;

TEST_F(Completion, EveryTaskOfALongChainRuns)
{
	for (const uint32_t tasks : { 2U, 99U, scaled(400, 13701), scaled(1, 65535) }) {
		Job chain(client, longChain(tasks));

		EXPECT_THAT(chain.run(), MatchesReference()) << tasks;
		EXPECT_THAT(isM1() ? chain.submit() : chain.run(), MatchesReference()) << tasks;
	}
}

/// The status register says idle all through this job.
TEST_F(Completion, IdleAloneIsNotTheEnd)
{
	need(Need::M1);
	need(Need::Model);
	model.set("job_us=200000;idle_lag_us=190000");
	EXPECT_THAT(add.submit(), MatchesReference());
	EXPECT_THAT(add.finish(add.start()), MatchesReference());
}

TEST_F(Completion, EventOfAnEarlierJobIsNotTheEnd)
{
	need(Need::Model);
	ASSERT_THAT(add.run(), MatchesReference());
	model.hold();
	const Fence fence = add.start();
	model.waitUntilBusy();
	const uint64_t reads = model.count(ANE_COUNTER_MMIO_READS);
	waitUntil("the driver has polled", [&] {
		return model.count(ANE_COUNTER_MMIO_READS) > reads + 10 || fence.signalled();
	});
	EXPECT_FALSE(fence.signalled());
	model.releaseAll();
	EXPECT_THAT(add.finish(fence), MatchesReference());
}

TEST_F(Completion, ProgramMayBeFasterOrSlowerThanLastTime)
{
	need(Need::Model);
	for (const char *time : { "50000", "0", "300", "30000", "30000" }) {
		model.set(std::string("job_us=") + time);
		EXPECT_THAT(add.run(), MatchesReference()) << time;
	}
}

TEST_F(Completion, FloodOfEventsIsNoFailure)
{
	need(Need::M1);
	need(Need::Model);
	for (const char *count : { "65", "5000" }) {
		model.set(std::string("flood_events=") + count);
		EXPECT_THAT(add.run(), MatchesReference()) << count;
		EXPECT_THAT(add.submit(), MatchesReference()) << count;
	}
}

} // namespace

} // namespace ane::test
