// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Firmware that misbehaves gives an error and no crash, and loses nothing that it may still use.
#include "harness/fixture.h"

#include <algorithm>

namespace ane::test
{

namespace
{

enum class Outcome {
	/// The firmware can't be trusted any more.
	Broken,
	/// The call fails, and the firmware is well.
	Refused,
	Harmless,
};

struct Misdeed {
	std::string fault;
	/// The command at which it strikes, or "boot" or "event".
	std::string stage;
	Outcome outcome = Outcome::Broken;
	/// It takes one of the driver's fixed waits, of some seconds.
	bool slow = false;

	std::string name() const { return fault + "_at_" + stage; }
};

void PrintTo(const Misdeed &misdeed, std::ostream *out)
{
	*out << misdeed.name();
}

const Misdeed misdeeds[] = {
	{ "no_ready", "boot" },
	{ "many_channels", "boot" },
	{ "huge_heap", "boot" },
	{ "no_table", "boot" },
	{ "bad_table", "boot" },
	{ "refuse", "config" },
	{ "bad_reply_id", "config" },
	{ "stall", "config", Outcome::Broken, true },
	{ "refuse", "load", Outcome::Refused },
	{ "bad_reply_length", "load" },
	{ "huge_request", "load" },
	{ "bad_free", "load", Outcome::Harmless },
	{ "stall", "load", Outcome::Broken, true },
	{ "endless_requests", "load", Outcome::Broken, true },
	{ "refuse", "create", Outcome::Refused },
	{ "odd_request", "create" },
	{ "stall", "create" },
	{ "refuse", "call", Outcome::Refused },
	{ "bad_reply_address", "call" },
	{ "huge_request", "call" },
	{ "stall", "call" },
	{ "bad_event_address", "event" },
	{ "bad_event_length", "event" },
	{ "bad_event_state", "event" },
	{ "bad_event_cookie", "event" },
	{ "refuse", "terminate" },
	{ "stall", "terminate", Outcome::Broken, true },
	{ "bad_reply_id", "destroy" },
	{ "stall", "destroy", Outcome::Broken, true },
};

class Misbehaviour : public Fixture<Need::M2, Need::Model>,
		     public testing::WithParamInterface<Misdeed>
{
protected:
	bool at(std::initializer_list<const char *> stages) const
	{
		return std::ranges::count(stages, misdeed.stage);
	}

	/// Makes the call that meets the misdeed, and checks how that ends.
	void provoke()
	{
		const bool booting = at({ "boot", "config" });
		const ProgramRequest request = victim.programRequest();

		if (!booting)
			add.run().require("the job before");
		else if (client.state().flags & DRM_ANE_STATE_FIRMWARE)
			driver::reset().require("stopping the firmware");
		if (at({ "call", "event", "terminate", "destroy" }))
			victim.id();
		model.set("firmware_fault=" + misdeed.fault +
			  (at({ "boot", "event" }) ? "" : ";firmware_fault_at=" + misdeed.stage));

		if (at({ "terminate", "destroy" }))
			EXPECT_THAT(client.destroy(victim.id()), Succeeds());
		else if (misdeed.outcome == Outcome::Harmless)
			EXPECT_THAT(client.create(request), Succeeds());
		else if (!at({ "call", "event" }))
			EXPECT_THAT(client.create(request),
				    AnyOf(FailsWith(EIO), FailsWith(ETIMEDOUT)));
		else if (misdeed.fault == "stall")
			EXPECT_THAT(runToDeadline(victim), FailsWith(ETIMEDOUT));
		else
			EXPECT_THAT(victim.run(), FailsWith(EIO));
	}

	const Misdeed &misdeed = GetParam();
	Job victim{ client, "mul" };
};

TEST_P(Misbehaviour, IsFollowedByARightAnswer)
{
	const uint64_t recoveries = client.state().recoveries;

	if (misdeed.slow)
		need(Need::Soak);
	if (misdeed.outcome == Outcome::Broken)
		need(Need::Recovery);
	provoke();
	if (misdeed.outcome == Outcome::Broken) {
		EXPECT_EQ(driver::takeCoredump().text("cause"),
			  misdeed.name() == "stall_at_call" ? "timeout" : "firmware");
	}
	EXPECT_THAT(add.run(), MatchesReference());
	EXPECT_EQ(client.state().recoveries, recoveries + (misdeed.outcome == Outcome::Broken));
	EXPECT_EQ(model.count(ANE_COUNTER_FIRMWARE_LOST_PAGES), 0U);
}

const auto nameOf = [](const auto &named) { return named.param.name(); };

INSTANTIATE_TEST_SUITE_P(, Misbehaviour, testing::ValuesIn(misdeeds), nameOf);

/// One of these uses up a boot, so choose it with --gtest_filter.
class WithoutRestart : public Misbehaviour
{
};

TEST_P(WithoutRestart, WedgesCleanlyAndKeepsItsMemory)
{
	if (driver::has(DRM_ANE_FEATURE_RECOVERY))
		skip("restart is on");
	if (!options().untilReboot)
		skip("leaves the engine wedged; --until-reboot runs it");
	const driver::Uevents uevents;

	expectPermanentWedge();
	expectKernelMessage("the engine is wedged: restart is turned off");
	provoke();
	EXPECT_NE(uevents.waitFor("WEDGED"), "");
	EXPECT_EQ(driver::takeCoredump().text("recovery"), "wedged");
	EXPECT_THAT(client.create(add.programRequest()), FailsWith(ECANCELED));
	if (!at({ "boot", "config" })) {
		EXPECT_THAT(add.run(), FailsWith(ECANCELED));
	}
	EXPECT_THAT(driver::suspendDevices(), FailsWith(EBUSY));

	add.unmapAll();
	victim.unmapAll();
	client.close();
	const Client later;
	fill(Buffer(later, 16 * MiB).bytes(), 0xff);
	EXPECT_TRUE(driver::wedged());
	EXPECT_EQ(model.count(ANE_COUNTER_CPU_POWERED), 1U);
	EXPECT_EQ(model.count(ANE_COUNTER_FIRMWARE_LOST_PAGES), 0U);
}

INSTANTIATE_TEST_SUITE_P(, WithoutRestart,
			 testing::Values(Misdeed{ "no_ready", "boot" },
					 Misdeed{ "bad_table", "boot" }, Misdeed{ "stall", "load" },
					 Misdeed{ "huge_request", "create" },
					 Misdeed{ "stall", "call" },
					 Misdeed{ "bad_event_address", "event" },
					 Misdeed{ "bad_reply_id", "destroy" }),
			 nameOf);

} // namespace

} // namespace ane::test
