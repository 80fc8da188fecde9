// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A job that others can see outlives its file and its process, or else they get an error.
#include "harness/fixture.h"

#include <csignal>
#include <deque>
#include <thread>
#include <unistd.h>

namespace ane::test
{

namespace
{

/// A producer queues jobs that write to our buffer, while the engine holds the first.
class Closing : public BareFixture<Need::Model>
{
protected:
	/// Returns once the producer's process has made its last move.
	std::unique_ptr<Child> produceAnd(const std::function<void(Peer &)> &leave)
	{
		const Event queued;

		model.hold();
		auto child = std::make_unique<Child>([&] {
			Peer producer(addScalar(1));
			const Syncobj own(producer.client, sharedTimeline);
			producer.job.setOutput(Buffer(producer.client, sharedResult));
			RunRequest request = producer.job.runRequest(0);

			for (uint64_t point = 1; point <= jobs; point++) {
				request.out = { own.at(point) };
				producer.client.run(request).require("RUN");
			}
			queued.post();
			leave(producer);
		});
		queued.wait();
		last.emplace(Fence::before(readAccess, sharedResult));
		model.waitUntilBusy();
		return child;
	}

	void expectAllToFinishAfter(Child &producer)
	{
		ASSERT_THAT(producer.wait(), Succeeds());
		model.releaseAll();
		EXPECT_THAT(last->wait(), Succeeds());
		EXPECT_THAT(timeline.wait(jobs), Succeeds());
		EXPECT_EQ(model.jobsStarted(), started + jobs);
		// 0 + 1, in fp16.
		EXPECT_EQ(result.bytes()[1], std::byte{ 0x3c });
	}

	Client client;
	const uint64_t jobs = client.limits().queued_jobs;
	const uint64_t started = model.jobsStarted();
	Buffer result{ client, addScalar(1).program.outputs()[0].size };
	const Fd sharedResult = result.share();
	const Syncobj timeline{ client };
	const Fd sharedTimeline = timeline.share();
	std::optional<Fence> last;
};

TEST_F(Closing, CancelsNothing)
{
	expectAllToFinishAfter(*produceAnd([](Peer &producer) { producer.close(); }));
}

TEST_F(Closing, CancelsNothingIfASignalIsHandledMeanwhile)
{
	expectAllToFinishAfter(*produceAnd([](Peer &producer) {
		Background closing([&] {
			producer.close();
			return Status{};
		});

		closing.waitUntilBlockedIn(SYS_close);
		closing.interrupt();
	}));
}

TEST_F(Closing, ByAnExitWithThreadsCancelsNothing)
{
	expectAllToFinishAfter(*produceAnd([](Peer & /*producer*/) {
		for (int i = 0; i < 3; i++)
			std::thread(pause).detach();
		_exit(0);
	}));
}

TEST_F(Closing, ByAKillCancelsWhatHasNotStartedAndSpoilsItsOutput)
{
	produceAnd([](Peer & /*producer*/) { pause(); })->kill();
	model.releaseAll();
	EXPECT_THAT(last->wait(), FailsWith(ESRCH));
	EXPECT_EQ(model.jobsStarted(), started + 1);
	EXPECT_THAT(result.error(), FailsWith(ESRCH));
}

TEST_F(Closing, ByTheKillOfAChildThatOnlyInheritedTheFileCancelsNothing)
{
	Peer parent;

	parent.job.id();
	model.hold();
	parent.job.start();
	const Fence queued = parent.job.start();
	Child child(pause);
	parent.close();
	child.kill();
	model.releaseAll();
	EXPECT_THAT(queued.wait(), Succeeds());
}

/// The engine stays with another client for as long as the test likes.
class BesideAHeldJob : public Fixture<Need::Model>
{
protected:
	void holdTheEngine()
	{
		add.id();
		model.hold();
		add.start();
		model.waitUntilBusy();
	}

	static void expectToDie(Child &victim)
	{
		victim.signal(SIGKILL);
		EXPECT_TRUE(eventually([&] { return victim.ended(); }));
	}

	/// Longer than the test's patience.
	driver::Deadline never{ 10 * patienceMs };
	Event ready;
};

TEST_F(BesideAHeldJob, ClientWithProgramsDiesWhenKilled)
{
	Child victim([&] {
		const Client own;
		std::deque<Job> jobs;

		while (jobs.size() < 6)
			jobs.emplace_back(own, "add").id();
		ready.post();
		pause();
	});

	ready.wait();
	holdTheEngine();
	expectToDie(victim);
	model.releaseAll();
}

TEST_F(BesideAHeldJob, ClientThatIsLoadingOrDestroyingAProgramDiesWhenKilled)
{
	const Event held;
	Child victim([&] {
		Peer loaded;
		Peer next;

		loaded.job.id();
		ready.post();
		held.wait();
		const Background destroying([&] { return loaded.client.destroy(loaded.job.id()); });
		const Background loading(
			[&] { return next.client.create(next.job.programRequest()); });
		destroying.waitUntilBlockedIn(SYS_ioctl);
		loading.waitUntilBlockedIn(SYS_ioctl);
		ready.post();
		pause();
	});

	ready.wait();
	holdTheEngine();
	held.post();
	ready.wait();
	expectToDie(victim);
	model.releaseAll();
}

} // namespace

} // namespace ane::test
