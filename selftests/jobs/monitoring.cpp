// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What monitors and developers can see: fdinfo, sysfs, debugfs and tracepoints.
#include "harness/fixture.h"

#include <sys/stat.h>

namespace ane::test
{

namespace
{

using Monitoring = Fixture<>;

unsigned modeOf(const std::string &path)
{
	struct stat status {
	};

	Status::of(stat(path.c_str(), &status)).require(path.c_str());
	return status.st_mode & ACCESSPERMS;
}

TEST_F(Monitoring, FdinfoNamesTheDriverAndTheClient)
{
	EXPECT_EQ(client.fdinfo().text("drm-driver"), "ane");
	EXPECT_NE(client.fdinfo().number("drm-client-id"),
		  Client().fdinfo().number("drm-client-id"));
}

TEST_F(Monitoring, FdinfoChargesEngineTimeToItsClientAlone)
{
	const Client idle;
	const uint64_t busy = client.state().busy_ns;

	EXPECT_EQ(client.fdinfo().text("drm-engine-ane"), "0 ns");
	ASSERT_THAT(add.run(), MatchesReference());
	ASSERT_THAT(add.finish(add.start()), MatchesReference());
	EXPECT_EQ(client.fdinfo().number("drm-engine-ane"), client.state().busy_ns - busy);
	EXPECT_EQ(idle.fdinfo().number("drm-engine-ane"), 0U);
}

TEST_F(Monitoring, EngineTimeCoversTheJob)
{
	need(Need::Model);
	add.id();
	model.set("job_us=100000");
	const uint64_t start = nowMs();

	ASSERT_THAT(add.run(), MatchesReference());
	const uint64_t milliseconds = client.fdinfo().number("drm-engine-ane") / 1'000'000;
	EXPECT_GT(milliseconds, 0U);
	EXPECT_LE(milliseconds, nowMs() - start);
}

TEST_F(Monitoring, FdinfoCountsMemory)
{
	const Client owner;
	const Buffer kept(owner, MiB);
	Buffer shared(owner, 2 * MiB);
	const Fd dmaBuf = shared.share();

	EXPECT_EQ(owner.fdinfo().number("drm-total-memory"), 3 * MiB);
	EXPECT_EQ(owner.fdinfo().number("drm-resident-memory"), 3 * MiB);
	EXPECT_EQ(owner.fdinfo().number("drm-shared-memory"), 2 * MiB);
	shared.free();
	EXPECT_EQ(owner.fdinfo().number("drm-total-memory"), MiB);
}

TEST_F(Monitoring, StatsFileAgreesWithQuery)
{
	ASSERT_THAT(add.run(), MatchesReference());
	const Fields stats(
		readFile("/sys/class/accel/" + baseName(driver::node()) + "/device/ane_stats"));

	EXPECT_THAT(stats.all(), testing::StartsWith("busy_ns "));
	EXPECT_EQ(stats.number("busy_ns"), client.state().busy_ns);
	EXPECT_EQ(stats.number("jobs"), client.state().jobs);
}

TEST_F(Monitoring, AnyoneMayLookAndOnlyRootMayChange)
{
	EXPECT_EQ(modeOf(driver::attribute("ane_stats")), 0444U);
	EXPECT_EQ(modeOf(driver::attribute("wedged")), 0444U);
	EXPECT_EQ(modeOf(driver::attribute("reset")), 0200U);
	EXPECT_EQ(modeOf(driver::parameter("timeout_ms")), 0644U);
	EXPECT_EQ(modeOf(driver::parameter("bringup")), 0444U);
}

class Debugfs : public Fixture<Need::Root>
{
protected:
	Debugfs()
	{
		if (!exists("/sys/kernel/debug/dri"))
			skip("needs debugfs");
	}

	static Fields state() { return Fields(readFile(driver::debugFile("state"))); }
};

TEST_F(Debugfs, StateAgreesWithQuery)
{
	ASSERT_THAT(add.run(), MatchesReference());
	EXPECT_EQ(state().number("jobs"), client.state().jobs);
	EXPECT_EQ(state().text("wedged"), "no");
	EXPECT_EQ(state().text("running"), "no");
}

TEST_F(Debugfs, StateCanBeReadDuringAJob)
{
	need(Need::Model);
	add.id();
	model.hold();
	add.start();
	add.start();
	model.waitUntilBusy();
	EXPECT_EQ(state().text("running"), "yes");
	EXPECT_EQ(state().text("powered"), "yes");
	EXPECT_EQ(state().number("queued"), 2U);
}

TEST_F(Debugfs, AddressSpacesShowBuffersAndOnAnM2OnlyDuringTheirJob)
{
	need(Need::Model);
	const auto spaces = [] { return readFile(driver::debugFile("address_spaces")); };
	const auto showsBuffer =
		HasSubstr(std::to_string((isM1() ? 78 : 79) * pageSize) + ": used");

	EXPECT_THAT(spaces(), Not(showsBuffer));
	add.setOutput(Buffer(client, 77 * pageSize));
	add.id();
	model.hold();
	const Fence fence = add.start();
	model.waitUntilBusy();
	EXPECT_THAT(spaces(), showsBuffer);
	model.releaseAll();
	ASSERT_THAT(add.finish(fence), MatchesReference());
	EXPECT_EQ(testing::Value(spaces(), showsBuffer), isM1());
}

class Tracepoints : public Fixture<Need::Root>
{
protected:
	Tracepoints()
	{
		if (!exists(tracefs + "events/ane"))
			skip("needs tracefs");
		add.id();
		for (const char *event : { "job_submit", "job_start", "job_end", "recovery" })
			enabled.emplace_back(std::make_unique<Override>(
				tracefs + "events/ane/ane_" + event + "/enable", "1"));
		writeFile(tracefs + "trace", "");
	}

	/// Each event's name and fields, in order.
	std::vector<std::string> events() const
	{
		std::istringstream lines(readFile(tracefs + "trace"));
		std::vector<std::string> found;

		for (std::string line; std::getline(lines, line);)
			if (const size_t at = line.find(": ane_"); at != std::string::npos)
				found.push_back(line.substr(at + 2));
		return found;
	}

	const std::string tracefs = "/sys/kernel/tracing/";
	std::vector<std::unique_ptr<Override>> enabled;
};

TEST_F(Tracepoints, FollowAJobsLife)
{
	ASSERT_THAT(add.run(), MatchesReference());
	ASSERT_THAT(add.finish(add.start()), MatchesReference());
	const auto seen = events();
	ASSERT_EQ(seen.size(), 6U);

	for (const size_t first : { 0, 3 }) {
		const size_t from = seen[first].find("job=");
		const std::string job =
			seen[first].substr(from, seen[first].find(' ', from) - from) +
			" client=" + client.fdinfo().text("drm-client-id");

		EXPECT_THAT(seen[first], HasSubstr("ane_job_submit: " + job));
		EXPECT_THAT(seen[first + 1], HasSubstr("ane_job_start: " + job));
		EXPECT_THAT(seen[first + 2], HasSubstr("ane_job_end: " + job + " result=0"));
	}
}

TEST_F(Tracepoints, ShowARecovery)
{
	need(Need::Model);
	need(Need::Recovery);
	model.hangNextJob();
	ASSERT_THAT(runToDeadline(add), FailsWith(ETIMEDOUT));
	EXPECT_THAT(events(), testing::Contains("ane_recovery: result=0"));
	EXPECT_THAT(events(), testing::Contains(HasSubstr("result=-110")));
}

} // namespace

} // namespace ane::test
