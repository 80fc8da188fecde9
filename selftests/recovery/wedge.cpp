// SPDX-License-Identifier: GPL-2.0-only OR MIT
// When a power cycle can't be confirmed, the engine is wedged until one is.
#include "harness/fixture.h"

#include <fcntl.h>

namespace ane::test
{

namespace
{

/// Keeps a recovery from succeeding: by the DART driver's own flaw if it has that, else by a power
/// domain that sticks.
class Wedge : public Fixture<Need::Model, Need::Stoppable>
{
protected:
	void block() const
	{
		expectKernelMessage("the engine is wedged: its power stayed on");
		if (!driver::canCyclePower())
			return;
		expectKernelMessage("Failed to reach power state 0x0 ");
		if (isM1())
			model.set("stick_on=ane_sys_cpu+ane_set1");
		else
			model.set(driver::info().chip == 0x8112 ? "stick_on=ane_sys_cpu"
								: "stick_on=ane_cpu");
	}

	void wedge(Job &job)
	{
		job.id();
		block();
		model.hangNextJob();
		if (runToDeadline(job).error != ETIMEDOUT || !driver::wedged())
			throw Error(EPROTO, "the hang did not wedge the engine");
	}

	/// System sleep takes the power away where nothing else can.
	void clear() const
	{
		model.restore();
		(driver::canCyclePower() ? driver::reset() : driver::suspendDevices())
			.require("clearing the wedge");
	}

	/// No idle power-off comes between a test's steps.
	Override awake{ driver::attribute("power/autosuspend_delay_ms"), "600000" };
};

TEST_F(Wedge, IsAnnouncedAndFailsJobsAtOnce)
{
	const driver::Uevents uevents;

	wedge(add);
	EXPECT_NE(uevents.waitFor("WEDGED"), "");
	EXPECT_TRUE(client.state().flags & DRM_ANE_STATE_WEDGED);
	EXPECT_EQ(driver::takeCoredump().text("recovery"), "wedged");

	const uint64_t started = model.jobsStarted();
	EXPECT_THAT(add.run(), FailsWith(ECANCELED));
	EXPECT_THAT(client.run(add.runRequest(0)), FailsWith(ECANCELED));
	EXPECT_THAT(isM1() ? add.submit() : client.create(add.programRequest()),
		    FailsWith(ECANCELED));
	EXPECT_THAT(driver::reset(), Not(Succeeds()));
	EXPECT_TRUE(driver::wedged());
	EXPECT_EQ(model.jobsStarted(), started);

	clear();
	EXPECT_FALSE(driver::wedged());
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Wedge, CancelsQueuedJobs)
{
	need(Need::Vgem);
	Job next(client, "mul");

	add.id();
	next.id();
	block();
	{
		const driver::Deadline deadline(hangMs);
		Gate gate(client);
		const Fence hung = add.start({ gate.sync() });
		const Fence queued = next.start();

		model.hangNextJob();
		gate.open();
		EXPECT_THAT(hung.wait(), FailsWith(ETIMEDOUT));
		EXPECT_THAT(queued.wait(), FailsWith(ECANCELED));
	}
	EXPECT_TRUE(next.untouched());
	clear();
	EXPECT_THAT(next.run(), MatchesReference());
}

/// The model stops the run if the driver reads a faulted engine that kept its power.
TEST_F(Wedge, FollowsAFaultToo)
{
	need(Need::M1);
	block();
	EXPECT_THAT(Peer(faulting()).job.run(), FailsWith(EIO));
	EXPECT_THAT(add.run(), FailsWith(ECANCELED));
	clear();
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Wedge, FollowsACycleOfAT8103ThatLeavesAneSysOn)
{
	if (driver::info().chip != 0x8103)
		skip("only for T8103");
	need(Need::Recovery);
	expectKernelMessage("the engine is wedged: its power stayed on");
	expectKernelMessage("PS ane_sys: Failed to reach power state 0x0 ");

	for (const bool faults : { false, true }) {
		const uint64_t recoveries = client.state().recoveries;

		ASSERT_THAT(add.run(), MatchesReference());
		model.set(faults ? "stick_on=ane_sys;fault_jobs=1"
				 : "stick_on=ane_sys;hang_jobs=1");
		EXPECT_THAT(faults ? add.run() : runToDeadline(add),
			    FailsWith(faults ? EIO : ETIMEDOUT));
		EXPECT_THAT(add.run(), FailsWith(ECANCELED));
		EXPECT_THAT(driver::reset(), FailsWith(EBUSY));
		EXPECT_EQ(client.state().recoveries, recoveries);
		clear();
	}
	EXPECT_THAT(add.run(), MatchesReference());
}

/// The model stops the run if the job, once it goes on, finds a page unmapped.
TEST_F(Wedge, KeepsTheJobsPagesAfterItsFileHasClosed)
{
	ASSERT_THAT(add.run(), MatchesReference());
	const uint64_t before = client.state().pinned_size;
	Peer bad;

	bad.job.setOutput(Buffer(bad.client, 4 * MiB));
	wedge(bad.job);
	bad.close();
	EXPECT_GE(client.state().pinned_size, before + 4 * MiB);
	EXPECT_TRUE(driver::wedged());
	model.set("resume=1");
	EXPECT_EQ(model.count(ANE_COUNTER_FIRMWARE_LOST_PAGES), 0U);

	clear();
	EXPECT_TRUE(eventually([&] { return client.state().pinned_size <= before; }));
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Wedge, IsClearedByALaterIdlePowerOff)
{
	need(Need::M1);
	need(Need::Recovery);
	wedge(add);
	model.restore();
	driver::powerOff();
	ASSERT_TRUE(eventually([] { return !driver::wedged(); }));
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Wedge, IsNotClearedByAPowerOffThatDidNotHappen)
{
	need(Need::M1);
	wedge(add);
	driver::powerOff();
	const Client waker;
	driver::powerOff();
	EXPECT_THAT(add.run(), FailsWith(ECANCELED));
	clear();
}

TEST_F(Wedge, IsClearedBySystemSleep)
{
	wedge(add);
	model.restore();
	ASSERT_THAT(driver::suspendDevices(), Succeeds());
	ASSERT_TRUE(eventually([] { return !driver::wedged(); }));
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Wedge, FollowsAPowerCycleThatLeavesTheHang)
{
	need(Need::M1);
	need(Need::Recovery);
	expectKernelMessage("the engine is wedged: it did not come back");
	model.set("retain_hang=1;hang_jobs=1");
	EXPECT_THAT(runToDeadline(add), FailsWith(ETIMEDOUT));
	EXPECT_THAT(add.run(), FailsWith(ECANCELED));
	clear();
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Wedge, IsTriedAgainAfterAnOpenThatWouldLeaveAHealthyEngineOff)
{
	need(Need::M1);
	need(Need::Recovery);
	expectKernelMessage("the engine is wedged: it did not come back");
	model.set("retain_hang=1;hang_jobs=1");
	ASSERT_THAT(runToDeadline(add), FailsWith(ETIMEDOUT));
	model.restore();
	driver::powerOff();
	ASSERT_TRUE(driver::wedged());

	const Fd visitor = Fd::open(driver::node(), O_RDWR | O_NONBLOCK);
	driver::powerOff();
	EXPECT_TRUE(eventually([] { return !driver::wedged(); }));
	clear();
}

TEST_F(Wedge, FollowsAPowerCycleThatLeavesThePowerOff)
{
	need(Need::Recovery);
	ASSERT_THAT(add.run(), MatchesReference());
	expectKernelMessage("the engine is wedged: it did not come back");
	expectKernelMessage("PS ane_set2: Failed to reach power state 0xf ");
	model.set("stick_off=ane_set2;hang_jobs=1");
	EXPECT_THAT(runToDeadline(add), FailsWith(ETIMEDOUT));
	EXPECT_THAT(add.run(), Not(Succeeds()));
	clear();
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Wedge, OutlastsUnbinding)
{
	need(Need::M1);
	wedge(add);
	expectKernelMessage("the engine (is still|was left) wedged");
	ASSERT_THAT(driver::unbind(), Succeeds());
	ASSERT_THAT(driver::bind(), Succeeds());
	Peer later;

	EXPECT_TRUE(driver::wedged());
	EXPECT_THAT(later.job.submit(), FailsWith(ECANCELED));
	clear();
	EXPECT_THAT(later.job.submit(), MatchesReference());
}

using StuckOff = Fixture<Need::M1, Need::Model>;

TEST_F(StuckOff, DomainFailsJobsUntilItComesBack)
{
	add.id();
	driver::powerOff();
	waitUntil("the power is off", [&] { return !model.count(ANE_COUNTER_POWERED); });
	expectKernelMessage("PS ane_set2: Failed to reach power state 0xf ");
	model.set("stick_off=ane_set2");
	EXPECT_THAT(add.run(), FailsWith(EIO));
	EXPECT_THAT(client.allocate(pageSize), Succeeds());
	model.restore();
	EXPECT_THAT(add.run(), MatchesReference());
}

} // namespace

} // namespace ane::test
