// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Asynchronous jobs: syncobjs, errors in fences, and the queue.
#include "harness/fixture.h"

#include <deque>

namespace ane::test
{

namespace
{

using Syncobjs = Fixture<>;

TEST_F(Syncobjs, EachOutSyncobjGetsTheFence)
{
	const Syncobj binary(client);
	const Syncobj timeline(client);
	RunRequest request = add.runRequest(0);

	add.prepare();
	request.out = { binary.at(), timeline.at(7) };
	ASSERT_THAT(client.run(request), Succeeds());
	EXPECT_THAT(add.check(timeline.wait(7)), MatchesReference());
	EXPECT_EQ(timeline.value(), 7U);
	EXPECT_THAT(binary.fence().wait(), Succeeds());
}

TEST_F(Syncobjs, BlockingJobSignalsThemToo)
{
	const Syncobj binary(client);
	const Syncobj timeline(client);
	RunRequest request = add.runRequest();

	request.out = { binary.at(), timeline.at(1ULL << 40) };
	ASSERT_THAT(client.run(request), Succeeds());
	EXPECT_TRUE(binary.fence().signalled());
	EXPECT_EQ(timeline.value(), 1ULL << 40);
}

TEST_F(Syncobjs, JobWithNoneStillRuns)
{
	add.prepare();
	ASSERT_THAT(client.run(add.runRequest(0)), Succeeds());
	EXPECT_THAT(Job(client, "mul").run(), MatchesReference());
	EXPECT_THAT(add.check(), MatchesReference());
}

TEST_F(Syncobjs, JobWaitsForEveryInSyncobjAndLetsOthersPass)
{
	need(Need::Vgem);
	Peer other;
	Gate first(client);
	Gate second(client);
	const Fence fence = add.start({ first.sync(), second.sync() });

	first.open();
	EXPECT_THAT(other.job.finish(other.job.start()), MatchesReference());
	EXPECT_THAT(other.job.run(), MatchesReference());
	EXPECT_FALSE(fence.signalled());
	EXPECT_TRUE(add.untouched());
	second.open();
	EXPECT_THAT(add.finish(fence), MatchesReference());
}

TEST_F(Syncobjs, BlockingJobWaitsForThemToo)
{
	need(Need::Vgem);
	RunRequest request = add.runRequest();
	Gate gate(client);

	add.prepare();
	request.in = { gate.sync() };
	Background call([&] { return client.run(request); });
	call.waitUntilBlockedIn(SYS_ioctl);
	call.interrupt();
	EXPECT_THAT(Peer().job.run(), MatchesReference());
	EXPECT_TRUE(add.untouched());
	gate.open();
	EXPECT_THAT(add.check(call.wait()), MatchesReference());
}

TEST_F(Syncobjs, JobWaitsForItsPointOfATimelineAndNoLaterOne)
{
	need(Need::Vgem);
	const Syncobj timeline(client);
	Peer other;
	Gate first(client);
	const Gate second(client);

	timeline.add(1, first.fence());
	timeline.add(2, second.fence());
	const Fence fence = add.start({ timeline.at(1) });
	EXPECT_THAT(other.job.finish(other.job.start()), MatchesReference());
	EXPECT_FALSE(fence.signalled());
	first.open();
	EXPECT_THAT(add.finish(fence), MatchesReference());
	EXPECT_EQ(timeline.value(), 1U);
}

/// Both have one fence context, in which the later point is the one that is already signalled.
TEST_F(Syncobjs, JobWaitsForBothBranchesOfAForkedTimeline)
{
	need(Need::Vgem);
	const Syncobj trunk(client);
	const Syncobj branch(client);
	const auto signal = [&](const drm_ane_sync &sync) {
		client.call(DRM_IOCTL_SYNCOBJ_TIMELINE_SIGNAL,
			    drm_syncobj_timeline_array{ addressOf(&sync.handle),
							addressOf(&sync.point), 1, 0 })
			.require("SYNCOBJ_TIMELINE_SIGNAL");
	};
	RunRequest request = add.runRequest(0);
	Peer other;

	signal(trunk.at(1));
	client.call(DRM_IOCTL_SYNCOBJ_TRANSFER,
		    drm_syncobj_transfer{ trunk.at().handle, branch.at().handle, 0, 0, 0, 0 })
		.require("SYNCOBJ_TRANSFER");
	signal(branch.at(3));
	other.job.id();
	add.prepare();
	Gate gate(client);
	request.in = { gate.sync() };
	request.out = { trunk.at(2) };
	ASSERT_THAT(client.run(request), Succeeds());
	const Fence second = other.job.start({ Syncobj(other.client, trunk.share()).at(),
					       Syncobj(other.client, branch.share()).at() });

	EXPECT_THAT(Peer().job.run(), MatchesReference());
	EXPECT_FALSE(second.signalled());
	gate.open();
	EXPECT_THAT(other.job.finish(second), MatchesReference());
	EXPECT_THAT(add.check(trunk.wait(2)), MatchesReference());
}

TEST_F(Syncobjs, OneMayBeBothInAndOut)
{
	const Syncobj binary(client, DRM_SYNCOBJ_CREATE_SIGNALED);
	const Syncobj timeline(client);
	RunRequest request = add.runRequest(0);

	add.prepare();
	request.in = { binary.at() };
	for (uint64_t point = 1; point <= 6; point++) {
		request.out = { binary.at(), timeline.at(point) };
		ASSERT_THAT(client.run(request), Succeeds());
		request.in = request.out;
	}
	EXPECT_THAT(add.check(timeline.wait(6)), MatchesReference());
}

using FenceErrors = Fixture<Need::Model, Need::Recovery>;

TEST_F(FenceErrors, FenceCarriesTheJobsError)
{
	model.hangNextJob();
	EXPECT_THAT(startToDeadline(add).wait(), FailsWith(ETIMEDOUT));
	model.faultNextJob();
	EXPECT_THAT(add.start().wait(), FailsWith(EIO));
}

TEST_F(FenceErrors, FenceOfABlockingJobDoesToo)
{
	const Syncobj done(client);
	RunRequest request = add.runRequest();

	request.out = { done.at() };
	model.faultNextJob();
	EXPECT_THAT(client.run(request), FailsWith(EIO));
	EXPECT_THAT(done.fence().wait(), FailsWith(EIO));
}

TEST_F(FenceErrors, CancelEveryJobThatDependsOnThem)
{
	need(Need::Vgem);
	Job sameClient(client, "mul");
	Peer other;

	sameClient.id();
	other.job.id();
	add.id();
	Gate gate(client);
	const uint64_t started = model.jobsStarted();
	const Syncobj failed(client, add.start({ gate.sync() }));
	const Fence second = sameClient.start({ failed.at() });
	const Fence third = other.job.start({ Syncobj(other.client, second).at() });

	model.faultNextJob();
	gate.open();
	EXPECT_THAT(second.wait(), FailsWith(ECANCELED));
	EXPECT_THAT(third.wait(), FailsWith(ECANCELED));
	EXPECT_EQ(model.jobsStarted(), started + 1);
	EXPECT_THAT(sameClient.run(), MatchesReference());
}

TEST_F(FenceErrors, CancelEvenIfTheyAreOldOrFollowedByAGoodFence)
{
	model.faultNextJob();
	const Syncobj failed(client, add.start());
	const Syncobj good(client, add.start());
	ASSERT_THAT(good.fence().wait(), Succeeds());

	EXPECT_THAT(add.start({ failed.at(), good.at() }).wait(), FailsWith(ECANCELED));
	EXPECT_THAT(client.run(with(add.runRequest(), &RunRequest::in, std::vector{ failed.at() })),
		    FailsWith(ECANCELED));
	EXPECT_TRUE(add.untouched());
}

TEST_F(FenceErrors, InATimelineCancelNothing)
{
	const Syncobj timeline(client);
	Job mul(client, "mul");
	RunRequest request = add.runRequest(0);

	mul.id();
	request.out = { timeline.at(1) };
	model.faultNextJob();
	ASSERT_THAT(client.run(request), Succeeds());
	EXPECT_THAT(mul.finish(mul.start({ timeline.at(1) })), MatchesReference());
}

TEST_F(FenceErrors, InAnImplicitFenceCancelNothing)
{
	Peer other;

	other.job.setOutput(Buffer(other.client, add.output().share()));
	other.job.id();
	add.id();
	model.faultNextJob();
	const Fence failed = add.start();
	EXPECT_THAT(other.job.finish(other.job.start()), MatchesReference());
	EXPECT_THAT(failed.wait(), FailsWith(EIO));
}

/// The engine holds its first job, and the client's queue is full.
class FullQueue : public Fixture<Need::Model>
{
protected:
	FullQueue()
	{
		add.id();
		other.job.id();
		model.hold();
		while (fences.size() < cap)
			fences.push_back(add.start());
		model.waitUntilBusy();
	}

	/// Lets jobs through one at a time until @p fence is signalled, and counts them.
	unsigned jobsUntil(const Fence &fence) const
	{
		for (unsigned jobs = 0;; jobs++) {
			waitUntil("the next job starts", [&] {
				return fence.signalled() || model.jobsStarted() > started + jobs;
			});
			if (fence.signalled())
				return jobs;
			model.releaseOne();
		}
	}

	Peer other;
	const unsigned cap = client.limits().queued_jobs;
	const uint64_t started = model.jobsStarted();
	std::deque<Fence> fences;
};

TEST_F(FullQueue, RunsInOrder)
{
	for (unsigned i = 0; i < cap; i++) {
		waitUntil("the next job starts", [&] { return model.jobsStarted() > started + i; });
		EXPECT_FALSE(fences[i].signalled());
		model.releaseOne();
		EXPECT_THAT(fences[i].wait(), Succeeds());
	}
}

TEST_F(FullQueue, RefusesACallThatWillNotWait)
{
	const Syncobj done(client);
	RunRequest request = add.runRequest(DRM_ANE_RUN_NONBLOCK);

	request.out = { done.at() };
	EXPECT_THAT(client.run(request), FailsWith(EBUSY));
	EXPECT_FALSE(done.hasFence());
	EXPECT_THAT(other.client.run(other.job.runRequest(DRM_ANE_RUN_NONBLOCK)), Succeeds());

	model.releaseOne();
	ASSERT_THAT(fences[0].wait(), Succeeds());
	EXPECT_THAT(client.run(request), Succeeds());
}

TEST_F(FullQueue, MakesACallWaitForRoom)
{
	Background call([&] { return client.run(add.runRequest(0)); });

	call.waitUntilBlockedIn(SYS_ioctl);
	EXPECT_FALSE(call.done());
	model.releaseOne();
	EXPECT_THAT(call.wait(), Succeeds());
	EXPECT_FALSE(fences[1].signalled());
}

TEST_F(FullQueue, SignalRestartsTheWaitForRoom)
{
	Background call([&] { return client.run(add.runRequest(0)); });

	call.waitUntilBlockedIn(SYS_ioctl);
	call.interrupt();
	call.waitUntilBlockedIn(SYS_ioctl);
	model.releaseAll();
	EXPECT_THAT(call.wait(), Succeeds());
	EXPECT_THAT(add.run(), MatchesReference());
	EXPECT_EQ(model.jobsStarted(), started + cap + 2);
}

TEST_F(FullQueue, GreedyClientDelaysAnotherByAFewJobs)
{
	const RunRequest request = add.runRequest(0);
	Repeater greedy([&] {
		Status status = client.run(with(request, &RunRequest::flags, DRM_ANE_RUN_NONBLOCK));

		sleepMs(1);
		return status.error == EBUSY ? Status{} : status;
	});

	greedy.waitForStep();
	const Fence fence = other.job.start();
	EXPECT_LE(jobsUntil(fence), cap + 1);
	model.releaseAll();
	EXPECT_THAT(other.job.finish(fence), MatchesReference());
	EXPECT_THAT(greedy.stop(), Succeeds());
}

using Queue = Fixture<Need::Vgem>;

TEST_F(Queue, BlockingJobDoesNotOvertakeItsOwnFile)
{
	Job mul(client, "mul");

	mul.id();
	Gate gate(client);
	const Fence fence = add.start({ gate.sync() });
	Background call([&] { return mul.run(); });
	call.waitUntilBlockedIn(SYS_ioctl);
	EXPECT_THAT(Peer().job.run(), MatchesReference());
	EXPECT_FALSE(call.done());
	gate.open();
	EXPECT_THAT(call.wait(), MatchesReference());
	EXPECT_TRUE(fence.signalled());
}

TEST_F(Queue, JobsOfOneFileFeedEachOtherWithNoSyncobj)
{
	Job first(client, addScalar(1));
	Job second(client, addScalar(2));

	second.id();
	Gate gate(client);
	first.start({ gate.sync() });
	second.follow(first);
	const Fence fence = second.start();
	gate.open();
	EXPECT_THAT(second.finish(fence), MatchesReference());
}

} // namespace

} // namespace ane::test
