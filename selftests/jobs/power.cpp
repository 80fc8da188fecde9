// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Idle power-off and the CPU-frequency request.
#include "harness/fixture.h"

#include <algorithm>
#include <sched.h>

namespace ane::test
{

namespace
{

using Power = Fixture<Need::M1, Need::Root>;

TEST_F(Power, EngineIdlesAfterASecondAndAHalf)
{
	EXPECT_EQ(readFile(driver::attribute("power/control")), "auto");
	EXPECT_EQ(readNumber(driver::attribute("power/autosuspend_delay_ms")), 1500U);
}

TEST_F(Power, JobAfterEachIdlePowerOffGivesTheRightAnswer)
{
	Peer other;

	for (unsigned i = 0; i < scaled(4, 300); i++) {
		Job &job = i % 4 < 2 ? add : other.job;

		driver::powerOff();
		if (Model::present())
			waitUntil("the power is off",
				  [&] { return !model.count(ANE_COUNTER_POWERED); });
		ASSERT_THAT(i % 2 ? job.run() : job.submit(), MatchesReference()) << i;
	}
}

TEST_F(Power, JobsRaceWithPowerOffs)
{
	const Override delay(driver::attribute("power/autosuspend_delay_ms"), "0");
	Peer other;
	Repeater racer([&] { return other.job.submit(); });

	for (unsigned i = 0; i < scaled(10, 2000); i++)
		ASSERT_THAT(add.finish(add.start()), MatchesReference());
	EXPECT_THAT(racer.stop(), MatchesReference());
}

TEST_F(Power, BuffersCanChangeWhileThePowerIsOff)
{
	ASSERT_THAT(add.run(), MatchesReference());
	driver::powerOff();
	add.output().free();
	driver::powerOff();
	add.setOutput(Buffer(client, add.output().size()));
	driver::powerOff();
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Power, LastClientCanCloseWhileThePowerIsOff)
{
	Peer last;

	ASSERT_THAT(last.job.run(), MatchesReference());
	driver::powerOff();
	last.close();
	driver::powerOff();
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Power, LookingNeverPowersTheEngineOn)
{
	need(Need::Model);
	driver::powerOff();
	waitUntil("the power is off", [&] { return !model.count(ANE_COUNTER_POWERED); });
	const uint64_t cycles = model.count(ANE_COUNTER_POWER_CYCLES);

	client.info();
	client.limits();
	client.fdinfo();
	EXPECT_EQ(client.state().flags, 0U);
	for (const std::string &path :
	     { driver::attribute("ane_stats"), driver::attribute("wedged"),
	       driver::debugFile("state"), driver::debugFile("address_spaces") })
		readFile(path);
	EXPECT_EQ(model.count(ANE_COUNTER_POWERED), 0U);
	EXPECT_EQ(model.count(ANE_COUNTER_POWER_CYCLES), cycles);
}

TEST_F(Power, StaysOnDuringAJob)
{
	need(Need::Model);
	model.hold();
	const Fence fence = add.start();
	model.waitUntilBusy();
	const Override delay(driver::attribute("power/autosuspend_delay_ms"), "0");

	EXPECT_EQ(client.state().flags, uint64_t{ DRM_ANE_STATE_POWERED });
	model.releaseAll();
	EXPECT_THAT(add.finish(fence), MatchesReference());
	EXPECT_TRUE(eventually(driver::suspended));
}

using CpuFrequency = Fixture<Need::Model>;

/// Whether every policy's minimum equals the value in this file.
bool minimumIs(const std::string &file)
{
	const auto policies = glob("/sys/devices/system/cpu/cpufreq/policy*/");

	return !policies.empty() && std::ranges::all_of(policies, [&](const std::string &policy) {
		return readFile(policy + "scaling_min_freq") == readFile(policy + file);
	});
}

TEST_F(CpuFrequency, IsRaisedWhileAJobRunsAndDroppedAfterwards)
{
	for (int round = 0; round < 2; round++) {
		ASSERT_TRUE(eventually([] { return minimumIs("cpuinfo_min_freq"); }));
		ASSERT_FALSE(minimumIs("cpuinfo_max_freq"));

		model.hold();
		Background call([&] { return round ? add.run() : add.finish(add.start()); });
		EXPECT_TRUE(eventually([] { return minimumIs("cpuinfo_max_freq"); }));
		// Well beyond the time for which the request outlasts a job.
		sleepMs(300);
		EXPECT_TRUE(minimumIs("cpuinfo_max_freq"));
		model.releaseAll();
		EXPECT_THAT(call.wait(), MatchesReference());
	}
	EXPECT_TRUE(eventually([] { return minimumIs("cpuinfo_min_freq"); }));
}

/// Keeps the calling thread on the first CPU.
class OnFirstCpu
{
public:
	OnFirstCpu()
	{
		cpu_set_t first;

		CPU_ZERO(&first);
		CPU_SET(0, &first);
		Status::of(sched_getaffinity(0, sizeof(before_), &before_)).require("affinity");
		Status::of(sched_setaffinity(0, sizeof(first), &first)).require("affinity");
	}
	OnFirstCpu(const OnFirstCpu &) = delete;
	OnFirstCpu &operator=(const OnFirstCpu &) = delete;
	~OnFirstCpu() { sched_setaffinity(0, sizeof(before_), &before_); }

private:
	cpu_set_t before_{};
};

/// This proves the most if all else is kept off that CPU, so that nothing prompts its governor.
TEST_F(CpuFrequency, OfAnIdleClusterFollowsTheRequest)
{
	const std::string policy = "/sys/devices/system/cpu/cpufreq/policy1/";
	if (!exists(policy))
		skip("needs a second CPU");

	const OnFirstCpu pinned;
	const auto reaches = [&](const char *file) {
		return eventually([&] {
			return readFile(policy + "scaling_cur_freq") == readFile(policy + file);
		});
	};

	for (int round = 0; round < 3; round++) {
		model.hold();
		const Fence fence = add.start();
		EXPECT_TRUE(reaches("cpuinfo_max_freq"));
		model.releaseAll();
		ASSERT_THAT(add.finish(fence), MatchesReference());
		ASSERT_TRUE(reaches("cpuinfo_min_freq"));
	}
}

TEST_F(CpuFrequency, IsDroppedAtUnbind)
{
	need(Need::Stoppable);
	ASSERT_THAT(add.run(), MatchesReference());
	ASSERT_THAT(driver::unbind(), Succeeds());
	EXPECT_TRUE(eventually([] { return minimumIs("cpuinfo_min_freq"); }));
	EXPECT_THAT(driver::bind(), Succeeds());
}

} // namespace

} // namespace ane::test
