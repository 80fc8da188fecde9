// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Each planted fault strikes what it names, every time, and nothing else.

#include "m1_host.h"
#include "m2_host.h"

#include <gmock/gmock.h>

namespace ane::test
{
namespace
{

TEST(Planted, WrongValuesComeOnlyFromTheChosenTasks)
{
	M1Host host("t8103", "plant_wrong=TaskType:3+PeOp:1");

	host.start();
	for (int round = 0; round < 2; round++) {
		EXPECT_EQ(host.run(host.load("add")), "right");
		EXPECT_THAT(host.run(host.load("mul")),
			    testing::Not(testing::AnyOf("right", "failed")));
		host.set("defaults=1");
	}
	host.set("plant_wrong=none");
	EXPECT_EQ(host.run(host.load("mul")), "right");
}

TEST(Planted, AHangStrikesAnM2Too)
{
	M2Host host("t6021", "plant_hang=TaskType:0");

	ASSERT_TRUE(host.boot());
	Sectioned add = host.prepare("add");
	Sectioned convolution = host.prepare("conv");
	ASSERT_TRUE(host.install(add) && host.install(convolution));
	EXPECT_EQ(host.run(add), "right");
	EXPECT_EQ(host.run(convolution), "failed");
	EXPECT_EQ(host.counter(ANE_COUNTER_HANGS), 1U);
}

TEST(Planted, ATaskOrAnAccessResetsTheMachine)
{
	for (const char *setting : { "plant_reset=any", "plant_reset_at=ane+0x1c24008" }) {
		M1Host host("t8103", setting);

		host.start();
		EXPECT_EQ(host.takeHazards(), "");
		host.run(host.load());
		EXPECT_EQ(host.exitStatus(), ANE_MODEL_EXIT_HAZARD);
		EXPECT_EQ(host.takeHazards(), "RESET");
	}
}

TEST(Planted, BitsAreFlippedInOneRegister)
{
	M1Host host("t8103", "plant_read=ane+0x1c24058:0x102");

	host.start();
	EXPECT_EQ(host.read(host.tm(0x58)), 0x22222320U);
	EXPECT_EQ(host.read(host.tm(0x5c)), 0x22222222U);
}

TEST(Planted, BadSettingsAreRefused)
{
	for (const char *setting :
	     { "plant_hang=Nonsense:1", "plant_hang=TaskType", "plant_wrong=+", "plant_reset=1",
	       "plant_reset_at=0x10", "plant_reset_at=gpu+0", "plant_read=ane+0x10" })
		EXPECT_THROW(M1Host("t8103", setting), Error) << setting;
}

} // namespace
} // namespace ane::test
