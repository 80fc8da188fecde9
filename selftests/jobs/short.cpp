// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A job that ends within its call leaves things for the next: the power, the DARTs' masked
// interrupt, and its own memory. Nobody may be the worse for that.
#include "harness/bringup.h"
#include "harness/fixture.h"

namespace ane::test
{

namespace
{

class ShortJob : public Fixture<Need::M1, Need::Model, Need::Root>
{
protected:
	ShortJob()
	{
		if (plainSequences())
			skip("with bringup=1 no job ends within its call");
		model.set("job_us=0");
	}

	static bool masked()
	{
		return Fields(readFile(driver::debugFile("state"))).text("dart-masked") == "yes";
	}

	/// It lasts only some milliseconds, so a slow guest may need several tries to see it.
	void leaveThingsForTheNext()
	{
		waitUntil("a job leaves the interrupt masked", [&] {
			add.run().require("a short job");
			return masked();
		});
	}
};

TEST_F(ShortJob, GivesBackTheInterruptAndThePowerIfNoOtherFollows)
{
	leaveThingsForTheNext();
	EXPECT_TRUE(eventually([] { return !masked(); }));
	driver::powerOff();
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(ShortJob, DoesNotStandInTheWayOfAPowerCycle)
{
	need(Need::Recovery);
	leaveThingsForTheNext();
	const uint64_t cycles = model.count(ANE_COUNTER_POWER_CYCLES);

	ASSERT_THAT(driver::reset(), Succeeds());
	EXPECT_FALSE(masked());
	EXPECT_GT(model.count(ANE_COUNTER_POWER_CYCLES), cycles);
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(ShortJob, DoesNotHideTheNextOnesFault)
{
	need(Need::Recovery);
	leaveThingsForTheNext();
	model.faultNextJob();
	EXPECT_THAT(add.run(), FailsWith(EIO));
	EXPECT_FALSE(masked());
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(ShortJob, LeavesNoBufferBoundForTheNext)
{
	need(Need::Recovery);
	const uint32_t second = add.program().inputs().at(1).index;
	Job fewerTiles(client, addScalar(1));

	ASSERT_EQ(fewerTiles.program().inputs().size(), 1U);
	fewerTiles.id();
	leaveThingsForTheNext();
	model.faultNextJob();
	ASSERT_THAT(fewerTiles.run(), FailsWith(EIO));

	const Fields dump = driver::takeCoredump();
	EXPECT_TRUE(dump.has("tile-0"));
	EXPECT_FALSE(dump.has("tile-" + std::to_string(second))) << dump.all();
}

} // namespace

} // namespace ane::test
