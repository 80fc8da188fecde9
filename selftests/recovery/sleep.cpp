// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A display that suspends waits for its buffers' fences, so none may be left for the wake-up.
#include "harness/fixture.h"

namespace ane::test
{

namespace
{

class Sleep : public Fixture<Need::Model, Need::Stoppable>
{
protected:
	Sleep()
	{
		add.id();
		other.job.id();
	}

	static void waitUntilTheDriverHasBeenTold()
	{
		waitUntil("the system is going to sleep", [] {
			return Fields(readFile(driver::debugFile("state"))).text("sleeping") ==
			       "yes";
		});
	}

	Peer other;
};

TEST_F(Sleep, ComesOnlyAfterEveryQueuedJob)
{
	const uint64_t started = model.jobsStarted();

	model.hold();
	const std::array fences = { add.start(), other.job.start(), other.job.start() };
	model.waitUntilBusy();
	const uint64_t cycles = model.count(ANE_COUNTER_CPU_POWER_CYCLES);
	Background sleep(driver::suspendDevices);
	sleep.waitUntilBlockedIn(SYS_write);

	for (uint64_t i = 1; i <= fences.size(); i++) {
		waitUntil("the next job starts",
			  [&] { return model.jobsStarted() >= started + i; });
		EXPECT_EQ(model.count(ANE_COUNTER_CPU_POWER_CYCLES), cycles) << i;
		model.releaseOne();
	}
	EXPECT_THAT(sleep.wait(), Succeeds());
	EXPECT_GT(model.count(ANE_COUNTER_CPU_POWER_CYCLES), cycles);
	EXPECT_THAT(other.job.finish(fences[2]), MatchesReference());
}

TEST_F(Sleep, HoldsNewJobsBackUntilTheWakeUp)
{
	model.hold();
	add.start();
	model.waitUntilBusy();
	Background sleep(driver::suspendDevices);
	waitUntilTheDriverHasBeenTold();
	EXPECT_THAT(other.client.run(other.job.runRequest(DRM_ANE_RUN_NONBLOCK)), FailsWith(EBUSY));

	const uint64_t cycles = model.count(ANE_COUNTER_CPU_POWER_CYCLES);
	Background late([&] {
		Status status = other.job.run();

		EXPECT_GT(model.count(ANE_COUNTER_CPU_POWER_CYCLES), cycles);
		return status;
	});
	late.waitUntilBlockedIn(SYS_ioctl);
	model.releaseAll();
	EXPECT_THAT(late.wait(), MatchesReference());
	EXPECT_THAT(sleep.wait(), Succeeds());
}

TEST_F(Sleep, DoesNotWaitForAnotherDriversFenceAndKeepsTheJobBehindIt)
{
	need(Need::Vgem);
	Gate gate(client);
	const Fence fence = add.start({ gate.sync() });

	EXPECT_THAT(driver::suspendDevices(), Succeeds());
	gate.open();
	EXPECT_THAT(add.finish(fence), MatchesReference());
}

} // namespace

} // namespace ane::test
