// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A job that hangs or faults fails alone, and leaves a devcoredump.
#include "harness/fixture.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

namespace ane::test
{

namespace
{

/// A client that misbehaves, beside one that does not.
class Recovery : public Fixture<Need::Recovery>
{
protected:
	Peer hang{ hanging() };
	Peer fault{ faulting() };
};

TEST_F(Recovery, JobAfterAHangGivesTheRightAnswer)
{
	const drm_ane_state before = client.state();

	EXPECT_THAT(runToDeadline(hang.job), FailsWith(ETIMEDOUT));
	EXPECT_THAT(Job(hang.client, "add").run(), MatchesReference());
	EXPECT_THAT(add.run(), MatchesReference());
	EXPECT_EQ(client.state().timeouts, before.timeouts + 1);
	EXPECT_EQ(client.state().faults, before.faults);
	EXPECT_EQ(client.state().recoveries, before.recoveries + 1);
}

TEST_F(Recovery, JobAfterAFaultGivesTheRightAnswer)
{
	const drm_ane_state before = client.state();

	EXPECT_THAT(fault.job.run(), FailsWith(EIO));
	EXPECT_THAT(Job(fault.client, "add").run(), MatchesReference());
	EXPECT_THAT(add.run(), MatchesReference());
	EXPECT_EQ(client.state().timeouts, before.timeouts);
	EXPECT_EQ(client.state().faults, before.faults + 1);
	// The model's M2 finishes a call that faults, and then needs no restart. Silicon may not.
	if (isM1() || Model::present()) {
		EXPECT_EQ(client.state().recoveries, before.recoveries + isM1());
	}
}

TEST_F(Recovery, SubmitGivesTheSameErrors)
{
	need(Need::M1);
	EXPECT_THAT(fault.job.submit(), FailsWith(EIO));
	{
		const driver::Deadline deadline(hangMs);
		EXPECT_THAT(hang.job.submit(), FailsWith(ETIMEDOUT));
	}
	EXPECT_THAT(Job(hang.client, "add").submit(), MatchesReference());
}

TEST_F(Recovery, FailureInTheMiddleOfALongChainFailsTheJob)
{
	need(Need::Model);
	Job chain(client, longChain(200));

	model.set("job_us=2000;fault_jobs=1;inject_at=150");
	EXPECT_THAT(chain.run(), FailsWith(EIO));
	EXPECT_THAT(chain.run(), MatchesReference());
}

TEST_F(Recovery, JobThatIsOnlyLateWritesNothingAfterItsError)
{
	need(Need::Model);
	model.hold();
	EXPECT_THAT(runToDeadline(add), FailsWith(ETIMEDOUT));
	model.set("hold=0;resume=1");
	EXPECT_THAT(Peer().job.run(), MatchesReference());
	EXPECT_TRUE(add.untouched());
}

TEST_F(Recovery, ClientsDeadlineIsRaisedToASecond)
{
	const RunRequest request = with(hang.job.runRequest(), &RunRequest::timeoutMs, 1);
	const driver::Deadline usual(0);
	const uint64_t start = nowMs();

	EXPECT_THAT(hang.client.run(request), FailsWith(ETIMEDOUT));
	EXPECT_GE(nowMs() - start, 1000U);
	EXPECT_EQ(driver::takeCoredump().number("timeout-ms"), 1000U);
}

TEST_F(Recovery, DeadlineIsTheClientsWithinTheLimits)
{
	need(Need::M1);
	const driver::Deadline usual(0);
	const auto deadlineFor = [&](uint32_t asked) {
		fault.client.run(with(fault.job.runRequest(), &RunRequest::timeoutMs, asked));
		return driver::takeCoredump().number("timeout-ms");
	};

	EXPECT_EQ(deadlineFor(0), client.limits().timeout_default_ms);
	EXPECT_EQ(deadlineFor(4321), 4321U);
	EXPECT_EQ(deadlineFor(10000), 10000U);
}

/// The good job is queued while the bad one is on the engine.
TEST_F(Recovery, GoodClientGetsOnlyRightAnswersBesideHangsAndFaults)
{
	need(Need::Model);
	for (unsigned i = 0; i < scaled(2, 100); i++) {
		const Fence hung = startToDeadline(hang.job);
		ASSERT_THAT(add.run(), MatchesReference()) << i;
		ASSERT_THAT(hung.wait(), FailsWith(ETIMEDOUT)) << i;

		const Fence faulted = fault.job.start();
		ASSERT_THAT(add.finish(add.start()), MatchesReference()) << i;
		ASSERT_THAT(faulted.wait(), FailsWith(EIO)) << i;
	}
}

TEST_F(Recovery, GoodClientRunsFreelyBesideFaults)
{
	Repeater good([&] { return isM1() ? add.submit() : add.run(); });

	for (unsigned i = 0; i < scaled(2, 100); i++) {
		ASSERT_THAT(fault.job.run(), FailsWith(EIO)) << i;
		good.waitForStep();
	}
	EXPECT_THAT(good.stop(), MatchesReference());
}

TEST_F(Recovery, WorksWhileAnotherClientMapsAndCloses)
{
	Repeater mapper([] {
		const Client other;

		Buffer(other, pageSize).free();
		return other.allocate(4 * pageSize);
	});

	for (unsigned i = 0; i < scaled(2, 100); i++) {
		ASSERT_THAT(runToDeadline(hang.job), FailsWith(ETIMEDOUT)) << i;
		ASSERT_THAT(fault.job.run(), FailsWith(EIO)) << i;
		ASSERT_THAT(add.run(), MatchesReference()) << i;
	}
	EXPECT_THAT(mapper.stop(), Succeeds());
}

TEST_F(Recovery, WorksWithPowerControlOn)
{
	std::vector<std::string> devices = driver::darts();

	devices.push_back(driver::folder());
	ASSERT_EQ(devices.size(), 4U);
	for (const std::string &device : devices) {
		const Override on(device + "/power/control", "on");

		EXPECT_THAT(runToDeadline(hang.job), FailsWith(ETIMEDOUT));
		EXPECT_THAT(add.run(), MatchesReference()) << device;
		EXPECT_EQ(readFile(device + "/power/control"), "on");
	}
}

TEST_F(Recovery, WorksWithIdlePowerOffForbiddenByANegativeDelay)
{
	const std::string delay = driver::attribute("power/autosuspend_delay_ms");
	const Override never(delay, "-1");

	EXPECT_THAT(runToDeadline(hang.job), FailsWith(ETIMEDOUT));
	EXPECT_THAT(add.run(), MatchesReference());
	EXPECT_EQ(readFile(delay), "-1");
}

TEST_F(Recovery, WorksWhileTheSystemSuspends)
{
	need(Need::Model);
	add.id();
	fault.job.id();
	model.hold();
	const Fence faulted = fault.job.start();
	const Fence queued = add.start();
	model.waitUntilBusy();
	Background sleep(driver::suspendDevices);
	sleep.waitUntilBlockedIn(SYS_write);
	model.releaseAll();
	EXPECT_THAT(sleep.wait(), Succeeds());
	EXPECT_THAT(faulted.wait(), FailsWith(EIO));
	EXPECT_THAT(add.finish(queued), MatchesReference());
}

TEST_F(Recovery, SuspendWaitsOutAHang)
{
	need(Need::Model);
	hang.job.id();
	{
		const driver::Deadline deadline(400);
		const Fence hung = hang.job.start();

		eventually([&] { return model.count(ANE_COUNTER_BUSY) || hung.signalled(); });
		EXPECT_THAT(driver::suspendDevices(), Succeeds());
		EXPECT_THAT(hung.wait(), FailsWith(ETIMEDOUT));
	}
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Recovery, ResetCyclesThePowerOfAHealthyEngine)
{
	need(Need::Model);
	const Override on(driver::attribute("power/control"), "on");
	ASSERT_THAT(add.run(), MatchesReference());
	const uint64_t cycles = model.count(ANE_COUNTER_POWER_CYCLES);

	EXPECT_THAT(tryWrite(driver::attribute("reset"), "0"), FailsWith(EINVAL));
	EXPECT_THAT(driver::reset(), Succeeds());
	EXPECT_THAT(add.run(), MatchesReference());
	EXPECT_GT(model.count(ANE_COUNTER_POWER_CYCLES), cycles);
}

using Coredump = Fixture<Need::Recovery>;

TEST_F(Coredump, OfAHangNamesTheCauseTheProcessAndTheTask)
{
	need(Need::Model);
	Job chain(client, longChain(5));
	const Chain tasks(chain.program());

	model.set("job_us=0;hang_jobs=1;inject_at=3");
	chain.id();
	{
		const driver::Deadline deadline(300);
		ASSERT_THAT(chain.run(), FailsWith(ETIMEDOUT));
	}
	ASSERT_TRUE(driver::hasCoredump());
	const Fields dump = driver::takeCoredump();
	EXPECT_THAT(dump.all(), testing::StartsWith("ane-coredump: 1\n"));
	EXPECT_EQ(std::stoul(dump.text("chip").substr(1), nullptr, 16), client.info().chip);
	EXPECT_EQ(dump.text("cause"), "timeout");
	EXPECT_EQ(dump.text("recovery"), "recovered");
	EXPECT_EQ(dump.text("process"), readFile("/proc/self/comm"));
	EXPECT_EQ(dump.number("pid"), static_cast<uint64_t>(getpid()));
	EXPECT_EQ(dump.number("timeout-ms"), 300U);
	EXPECT_GE(dump.number("elapsed-us"), 300'000U);
	EXPECT_EQ(dump.number("tasks"), 5U);
	if (!isM1())
		return;

	std::istringstream text(dump.text("task-words"));
	std::vector<uint32_t> words;
	for (uint32_t word = 0; text >> std::hex >> word;)
		words.push_back(word);
	EXPECT_EQ(dump.number("task"), 3U);
	EXPECT_EQ(dump.number("task-address"), dump.number("tile-0") + tasks.offset(3));
	EXPECT_EQ(dump.number("address"), dump.number("task-address"));
	EXPECT_EQ(words, std::vector(tasks.words(3).begin(), tasks.words(3).end()));
}

TEST_F(Coredump, OfAFaultNamesTheAddressAndTheAccess)
{
	for (const Port port : { Port::Source1, Port::Destination }) {
		Job job(client, aimed(port, nowhere));
		Task task(generation());

		task.load(Chain(job.program()).words(0));
		ASSERT_THAT(job.start().wait(), FailsWith(EIO));
		const Fields dump = driver::takeCoredump();
		const uint64_t base =
			dump.number("tile-" + std::to_string(task.tile(port).value()));
		EXPECT_EQ(dump.text("cause"), "fault");
		EXPECT_EQ(dump.number("address") & -pageSize, base + nowhere);
		// An M2's DART does not say which it was, for an address that is not mapped.
		if (isM1() || dump.has("fault-access")) {
			EXPECT_EQ(dump.text("fault-access"),
				  port == Port::Source1 ? "read" : "write");
		}
		EXPECT_LT(dump.number("fault-dart"), 3U);
		EXPECT_NE(dump.number("fault-status"), 0U);
	}
}

TEST_F(Coredump, NewerReplacesAnUnreadOne)
{
	Job fault(client, faulting());
	Job hang(client, hanging());

	ASSERT_THAT(fault.run(), FailsWith(EIO));
	ASSERT_THAT(runToDeadline(hang), FailsWith(ETIMEDOUT));
	EXPECT_EQ(driver::takeCoredump().text("cause"), "timeout");
}

TEST_F(Coredump, NewerSurvivesTheSlowEndOfADismissedOne)
{
	need(Need::Model);
	Job fault(client, faulting());
	const std::string name = baseName(driver::folder());
	Fd hold = Fd::open("/sys/kernel/debug/rig/hold_dump", O_WRONLY);

	ASSERT_THAT(fault.run(), FailsWith(EIO));
	ASSERT_THAT(Status::of(write(hold.get(), name.data(), name.size())), Succeeds());
	driver::dismissCoredump();

	ASSERT_THAT(fault.finish(fault.start()), FailsWith(EIO));
	sleepMs(100);
	hold.close();
	EXPECT_EQ(driver::takeCoredump().text("cause"), "fault");
}

TEST_F(Coredump, ProcessNameCannotForgeALine)
{
	Child forger([] {
		prctl(PR_SET_NAME, "x\ncause: no\\");
		Peer(faulting()).job.run();
	});

	ASSERT_THAT(forger.wait(), Succeeds());
	const Fields dump = driver::takeCoredump();
	EXPECT_EQ(dump.text("process"), R"(x\x0acause: no\x5c)");
}

TEST_F(Coredump, GoodJobLeavesNone)
{
	ASSERT_THAT(add.run(), MatchesReference());
	EXPECT_FALSE(driver::hasCoredump());
}

} // namespace

} // namespace ane::test
