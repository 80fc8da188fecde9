// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Things that go away in the middle of a job.
#include "harness/fixture.h"

#include "support/footprint.h"

#include <csignal>

namespace ane::test
{

namespace
{

/// The model stops the run if a page of a running job is unmapped.
class MidJob : public BareFixture<Need::Model>
{
protected:
	Fence startHeld(Job &which)
	{
		which.id();
		model.hold();
		Fence fence = which.start();
		model.waitUntilBusy();
		return fence;
	}

	/// Returns once the call has gone as far as it can while the job is held.
	template <typename Call>
	Status whileHeld(long systemCall, Call call)
	{
		Background thread(call);

		thread.waitUntilBlockedIn(systemCall);
		model.releaseAll();
		return thread.wait();
	}

	Peer peer{ "sigmoid" };
	Job &job = peer.job;
};

TEST_F(MidJob, FreedBuffersAndDestroyedProgramsLastUntilTheEnd)
{
	Job queued(peer.client, "conv");

	queued.id();
	const Fence first = startHeld(job);
	const Fence second = queued.start();
	job.freeAll();
	queued.freeAll();
	Buffer reuse(peer.client, 8 * pageSize);
	model.releaseAll();
	EXPECT_THAT(job.finish(first), MatchesReference());
	EXPECT_THAT(queued.finish(second), MatchesReference());
	EXPECT_TRUE(isFilled(reuse.bytes(), 0));
}

TEST_F(MidJob, BuffersOfASubmitLastUntilTheEnd)
{
	need(Need::M1);
	model.hold();
	Background call([&] { return job.submit(); });
	model.waitUntilBusy();
	job.freeAll();
	model.releaseAll();
	EXPECT_THAT(call.wait(), MatchesReference());
}

TEST_F(MidJob, OthersCanOpenMapAndClose)
{
	const Fence fence = startHeld(job);

	EXPECT_THAT(Client().allocate(MiB), Succeeds());
	Buffer(peer.client, MiB).free();
	model.releaseAll();
	EXPECT_THAT(job.finish(fence), MatchesReference());
}

TEST_F(MidJob, ClosingLetsItsJobsFinish)
{
	Peer other;

	other.job.id();
	job.setOutput(Buffer(peer.client, Buffer(other.client, job.output().size()).share()));
	const Fence running = startHeld(job);
	const Syncobj done(peer.client);
	peer.client.run(with(job.runRequest(0), &RunRequest::out, std::vector{ done.at() }))
		.require("RUN");
	const Fence queued = done.fence();
	peer.close();
	model.releaseAll();
	EXPECT_THAT(job.finish(running), MatchesReference());
	EXPECT_THAT(job.finish(queued), MatchesReference());
	EXPECT_THAT(other.job.run(), MatchesReference());
}

TEST_F(MidJob, ClosingKeepsAJobThatWaitsForAnotherClients)
{
	Peer waiter;

	waiter.job.id();
	const Fence running = startHeld(job);
	const Fence waiting = waiter.job.start({ Syncobj(waiter.client, running).at() });
	waiter.close();
	model.releaseAll();
	EXPECT_THAT(waiting.wait(), Succeeds());
	EXPECT_THAT(job.finish(running), MatchesReference());
}

TEST_F(MidJob, KilledProcessDiesAtOnceAndLeavesNothing)
{
	job.id();
	const Footprint before = Footprint::now();

	for (const int way : { 0, 1, 2 }) {
		model.hold();
		Child victim([way] {
			Peer own;

			if (way == 0) {
				for (;;)
					own.job.start();
			}
			way == 1 && isM1() ? own.job.submit() : own.job.run();
		});
		model.waitUntilBusy();
		victim.signal(SIGKILL);
		EXPECT_TRUE(eventually([&] { return victim.ended(); })) << way;
		model.releaseAll();
		EXPECT_THAT(job.run(), MatchesReference()) << way;
	}
	EXPECT_EQ(before.growth(), "");
}

TEST_F(MidJob, HangOfAKilledProcessIsStillRecovered)
{
	need(Need::Recovery);
	const uint64_t started = model.jobsStarted();

	job.id();
	{
		Peer hang(hanging());
		const RunRequest request = hang.job.runRequest();
		const driver::Deadline deadline(300);
		Child victim([&] { hang.client.run(request); });

		waitUntil("the job has started", [&] { return model.jobsStarted() > started; });
	}
	EXPECT_THAT(job.run(), MatchesReference());
	EXPECT_EQ(driver::takeCoredump().text("cause"), "timeout");
}

TEST_F(MidJob, UnbindingLetsTheRunningJobFinishAndFailsTheRest)
{
	need(Need::Stoppable);
	Peer other;

	other.job.id();
	const Fence running = startHeld(job);
	const Fence next = other.job.start();
	const Fence last = other.job.start();
	Background unbinding(driver::unbind);
	waitUntil("calls fail", [&] { return peer.client.destroy(0).error == ENODEV; });
	waitUntil("removal waits for the engine", [&] {
		return readFile(unbinding.folder() + "stack").find("ane_pm_own+") !=
		       std::string::npos;
	});
	model.releaseAll();
	ASSERT_THAT(unbinding.wait(), Succeeds());
	EXPECT_THAT(job.finish(running), MatchesReference());
	EXPECT_THAT(next.wait(), FailsWith(ENODEV));
	EXPECT_THAT(last.wait(), FailsWith(ENODEV));
	EXPECT_TRUE(other.job.untouched());
	ASSERT_THAT(driver::bind(), Succeeds());
	EXPECT_THAT(Peer().job.run(), MatchesReference());
}

TEST_F(MidJob, SuspendLosesNoJob)
{
	need(Need::Stoppable);
	Peer queued;
	Peer blocked("add");

	queued.job.id();
	blocked.job.id();
	const Fence running = startHeld(job);
	const Fence next = queued.job.start();
	Background call([&] { return isM1() ? blocked.job.submit() : blocked.job.run(); });
	call.waitUntilBlockedIn(SYS_ioctl);
	const uint64_t cycles = model.count(ANE_COUNTER_CPU_POWER_CYCLES);

	EXPECT_THAT(whileHeld(SYS_write, driver::suspendDevices), Succeeds());
	EXPECT_GT(model.count(ANE_COUNTER_CPU_POWER_CYCLES), cycles);
	EXPECT_THAT(job.finish(running), MatchesReference());
	EXPECT_THAT(queued.job.finish(next), MatchesReference());
	EXPECT_THAT(call.wait(), MatchesReference());
}

TEST_F(MidJob, SuspendToIdleIsFollowedByRightAnswers)
{
	need(Need::Stoppable);
	for (unsigned i = 0; i < scaled(1, 10); i++) {
		Status slept{ EBUSY };

		for (unsigned seconds = 2; slept.error == EBUSY && seconds < 60; seconds *= 2) {
			const Fence running = startHeld(job);

			slept = whileHeld(SYS_write,
					  [=] { return driver::suspendToIdle(seconds); });
			EXPECT_THAT(job.finish(running), MatchesReference());
		}
		EXPECT_THAT(slept, Succeeds());
		EXPECT_THAT(job.run(), MatchesReference());
	}
}

using Unbinding = BareFixture<Need::Stoppable>;

TEST_F(Unbinding, FailsEveryCallOfOpenFilesAndKeepsTheirMappings)
{
	Peer old;
	const RunRequest request = old.job.runRequest();
	const std::string node = driver::node();

	ASSERT_THAT(old.job.run(), MatchesReference());
	ASSERT_THAT(driver::unbind(), Succeeds());
	EXPECT_FALSE(exists(node));
	EXPECT_THAT((std::vector{ old.client.allocate(pageSize), old.client.run(request),
				  old.client.submit({}), old.client.destroy(request.program),
				  old.client.create(drm_ane_program_create{}),
				  old.client.call(DRM_IOCTL_ANE_QUERY, drm_ane_query{}),
				  old.client.call(DRM_IOCTL_ANE_BO_FREE, drm_ane_bo_free{}) }),
		    Each(FailsWith(ENODEV)));
	EXPECT_THAT(old.job.check(), MatchesReference());
	old.client.fdinfo();

	ASSERT_THAT(driver::bind(), Succeeds());
	Peer later;
	EXPECT_THAT(later.job.run(), MatchesReference());
	old.close();
	EXPECT_THAT(later.job.run(), MatchesReference());
}

TEST_F(Unbinding, FailsAJobThatStillWaitsForAFence)
{
	need(Need::Vgem);
	Peer old;

	old.job.id();
	Gate gate(old.client);
	const Fence fence = old.job.start({ gate.sync() });
	ASSERT_THAT(driver::unbind(), Succeeds());
	gate.open();
	EXPECT_THAT(fence.wait(), FailsWith(ENODEV));
	EXPECT_TRUE(old.job.untouched());
	EXPECT_THAT(driver::bind(), Succeeds());
}

TEST_F(Unbinding, LeavesSharedBuffersUsable)
{
	need(Need::Udmabuf);
	Peer old(addScalar(1));
	const Fd exported = old.job.output().share();

	old.job.setInput(Buffer(old.client, Udmabuf(old.job.input().size()).dmaBuf()));
	ASSERT_THAT(old.job.run(), MatchesReference());
	ASSERT_THAT(driver::unbind(), Succeeds());
	old.close();
	ASSERT_THAT(driver::bind(), Succeeds());

	Peer later(addScalar(2));
	later.job.setInput(Buffer(later.client, exported));
	later.job.assumeInputs(old.job.expected());
	EXPECT_THAT(later.job.run(), MatchesReference());
}

TEST_F(Unbinding, RacesWithBusyClientsAndTurnsThePowerOff)
{
	need(Need::Model);
	const Footprint before = Footprint::now();

	for (unsigned i = 0; i < scaled(1, 50); i++) {
		Peer runner;
		Repeater running([&] { return runner.job.run(); });
		Repeater mapping([&] { return runner.client.allocate(pageSize); });

		ASSERT_THAT(driver::unbind(), Succeeds());
		running.waitForStep();
		EXPECT_THAT(running.stop(), AnyOf(MatchesReference(), FailsWith(ENODEV)));
		EXPECT_THAT(mapping.stop(), AnyOf(Succeeds(), FailsWith(ENODEV)));
		EXPECT_TRUE(eventually([&] { return !model.count(ANE_COUNTER_POWERED); }));
		ASSERT_THAT(driver::bind(), Succeeds());
	}
	EXPECT_EQ(before.growth(), "");
}

using Unloading = BareFixture<Need::Stoppable>;

TEST_F(Unloading, IsRefusedWhileAFileOrAnExportIsOpen)
{
	Peer peer;
	const Fd exported = peer.job.output().share();

	EXPECT_THAT(driver::unload(), FailsWith(EWOULDBLOCK));
	peer.close();
	EXPECT_THAT(driver::unload(), FailsWith(EWOULDBLOCK));
}

/// Neither a fence nor an unread devcoredump holds the module.
TEST_F(Unloading, AndReloadingIsFollowedByARightAnswer)
{
	const Footprint before = Footprint::now();

	for (unsigned i = 0; i < scaled(1, 30); i++) {
		const Fence survivor = Peer().job.start();

		ASSERT_THAT(survivor.wait(), Succeeds());
		if (driver::canCyclePower()) {
			ASSERT_THAT(Peer(faulting()).job.run(), FailsWith(EIO));
		}
		driver::reload();
		EXPECT_THAT(survivor.wait(), Succeeds());
		EXPECT_THAT(Peer().job.run(), MatchesReference());
	}
	if (Model::present()) {
		EXPECT_EQ(before.growth(), "");
	}
}

} // namespace

} // namespace ane::test
