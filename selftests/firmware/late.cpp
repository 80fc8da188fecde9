// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Without restart, a firmware that is only slow must not cost a reboot.
#include "harness/fixture.h"

namespace ane::test
{

namespace
{

class LateAnswer : public Fixture<Need::M2, Need::Model>
{
protected:
	LateAnswer()
	{
		if (driver::has(DRM_ANE_FEATURE_RECOVERY))
			skip("restart is on");
		add.id();
		other.job.id();
	}

	void missTheDeadline()
	{
		model.hold();
		if (runToDeadline(add).error != ETIMEDOUT)
			throw Error(EPROTO, "the job did not miss its deadline");
	}

	void expectEngineToComeBack()
	{
		EXPECT_TRUE(eventually([] { return !driver::wedged(); }));
		EXPECT_THAT(add.run(), MatchesReference());
		EXPECT_EQ(model.count(ANE_COUNTER_FIRMWARE_LOST_PAGES), 0U);
	}

	Peer other;
};

TEST_F(LateAnswer, BringsTheEngineBackWithNobodyAsking)
{
	missTheDeadline();
	EXPECT_TRUE(driver::wedged());
	EXPECT_EQ(driver::takeCoredump().text("late-answer"), "awaited");
	model.releaseAll();
	expectEngineToComeBack();
}

TEST_F(LateAnswer, IsAwaitedByOthersWhoThenSucceed)
{
	Peer newcomer("conv");

	missTheDeadline();
	const Fence queued = other.job.start();
	Background loading([&] { return newcomer.job.run(); });
	loading.waitUntilBlockedIn(SYS_ioctl);
	model.releaseAll();
	EXPECT_THAT(other.job.finish(queued), MatchesReference());
	EXPECT_THAT(loading.wait(), MatchesReference());
}

TEST_F(LateAnswer, CountsEvenAfterOthersHaveGivenUp)
{
	missTheDeadline();
	EXPECT_THAT(other.job.run(), FailsWith(ECANCELED));
	model.releaseAll();
	expectEngineToComeBack();
}

TEST_F(LateAnswer, MayStillWriteSoItsOutputCannotBeMadeGood)
{
	missTheDeadline();
	ASSERT_THAT(add.output().setError(0, 0, add.output().size()), Succeeds());
	EXPECT_THAT(add.output().error(), FailsWith(ETIMEDOUT));
	model.releaseAll();
	expectEngineToComeBack();
	EXPECT_THAT(add.output().error(), Succeeds());
}

TEST_F(LateAnswer, FreesWhatWasClosedMeanwhile)
{
	const uint64_t programs = model.count(ANE_COUNTER_FIRMWARE_PROGRAMS);

	missTheDeadline();
	other.close();
	model.releaseAll();
	expectEngineToComeBack();
	EXPECT_TRUE(
		eventually([&] { return model.count(ANE_COUNTER_FIRMWARE_PROGRAMS) < programs; }));
}

/// The command whose reply comes only after the driver has stopped waiting for it.
class LateReply : public LateAnswer, public testing::WithParamInterface<std::string>
{
};

TEST_P(LateReply, BringsTheEngineBackAndLosesNoProgram)
{
	const bool loading = GetParam() == "load" || GetParam() == "create";
	Job victim(client, "conv");
	const ProgramRequest request = victim.programRequest();

	ASSERT_THAT(add.run(), MatchesReference());
	const uint64_t programs = model.count(ANE_COUNTER_FIRMWARE_PROGRAMS);
	const uint64_t recoveries = client.state().recoveries;
	if (!loading)
		victim.id();
	model.set("late_reply_at=" + GetParam() +
		  ";late_reply_us=" + (GetParam() == "load" ? "7000000" : "5000000"));
	if (loading)
		EXPECT_THAT(client.create(request), FailsWith(ETIMEDOUT));
	else
		victim.destroyProgram();

	EXPECT_THAT(other.job.run(), MatchesReference());
	expectEngineToComeBack();
	EXPECT_EQ(client.state().recoveries, recoveries + 1);
	EXPECT_TRUE(
		eventually([&] { return model.count(ANE_COUNTER_FIRMWARE_PROGRAMS) <= programs; }));
	EXPECT_THAT(victim.run(), MatchesReference());
}

INSTANTIATE_TEST_SUITE_P(, LateReply, testing::Values("load", "create", "terminate", "destroy"),
			 [](const auto &named) { return named.param; });

} // namespace

} // namespace ane::test
