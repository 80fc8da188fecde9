// SPDX-License-Identifier: GPL-2.0-only OR MIT
// QUERY.
#include "harness/bringup.h"

#include <array>
#include <cstring>

namespace ane::test
{

namespace
{

class Query : public BareFixture<>
{
protected:
	Query() { fill(room, 0xee); }

	drm_ane_query ask(uint32_t type, uint32_t size)
	{
		return { type, size, addressOf(room.data()) };
	}

	Status query(drm_ane_query argument) const
	{
		return client.call(DRM_IOCTL_ANE_QUERY, argument);
	}

	Client client;
	std::array<std::byte, 4100> room{};
};

TEST_F(Query, NamesTheChipOfTheDeviceTree)
{
	const drm_ane_device_info info = client.info();
	std::ostringstream compatible;

	compatible << "apple,t" << std::hex << info.chip;
	EXPECT_THAT(readFile("/sys/firmware/devicetree/base/compatible"),
		    HasSubstr(compatible.str()));
	EXPECT_EQ(info.generation, info.chip == 0x8103 || info.chip <= 0x6002 ? 13U : 14U);
}

TEST_F(Query, M1HasSubmitIsolationAndRecovery)
{
	need(Need::M1);
	EXPECT_EQ(client.info().features,
		  DRM_ANE_FEATURE_SUBMIT | DRM_ANE_FEATURE_RECOVERY | DRM_ANE_FEATURE_BO_ERRORS |
			  !plainSequences() * uint64_t{ DRM_ANE_FEATURE_ISOLATION });
}

TEST_F(Query, M2HasFirmwareAndIsolationAndRestartsByDefaultOnlyOnT8112)
{
	need(Need::M2);
	const int restart = std::stoi(readFile(driver::parameter("restart")));
	const bool recovers = restart < 0 ? client.info().chip == 0x8112 : restart > 0;

	EXPECT_EQ(client.info().features, DRM_ANE_FEATURE_FIRMWARE | DRM_ANE_FEATURE_ISOLATION |
						  DRM_ANE_FEATURE_BO_ERRORS |
						  recovers * uint64_t{ DRM_ANE_FEATURE_RECOVERY });
}

TEST_F(Query, LimitsAreAboveRealUse)
{
	const drm_ane_limits limits = client.limits();

	EXPECT_GT(limits.buffer_size, 458 * MiB);
	EXPECT_GT(limits.pinned_size, 2400 * MiB);
	EXPECT_GT(limits.device_pinned_size, 0U);
	EXPECT_GT(limits.buffers, 38U * ANE_TILE_COUNT);
	EXPECT_GT(limits.programs, 300U);
	EXPECT_GT(limits.tasks, 13701U);
	EXPECT_GT(limits.chain_size, 13701U * 0x300);
	EXPECT_GT(limits.syncs, 1U);
	EXPECT_GT(limits.queued_jobs, 1U);
	EXPECT_EQ(limits.pad, 0U);
}

TEST_F(Query, DeadlinesAreFromOneToTenSeconds)
{
	need(Need::Root);
	const driver::Deadline usual(0);
	const drm_ane_limits limits = client.limits();

	EXPECT_EQ(limits.timeout_min_ms, 1000U);
	EXPECT_EQ(limits.timeout_max_ms, 10000U);
	EXPECT_GE(limits.timeout_default_ms, 2000U);
	EXPECT_LE(limits.timeout_default_ms, limits.timeout_max_ms);
}

TEST_F(Query, ShowsADeadlineThatRootHasFixed)
{
	need(Need::Root);
	const driver::Deadline fixed(12345);
	const drm_ane_limits limits = client.limits();

	EXPECT_THAT((std::array{ limits.timeout_min_ms, limits.timeout_max_ms,
				 limits.timeout_default_ms }),
		    Each(12345U));
}

TEST_F(Query, StateCountsJobs)
{
	Job add(client, "add");
	const drm_ane_state before = client.state();

	EXPECT_THAT(add.run(), MatchesReference());
	EXPECT_THAT(add.finish(add.start()), MatchesReference());
	const drm_ane_state after = client.state();
	EXPECT_EQ(after.jobs, before.jobs + 2);
	EXPECT_GT(after.busy_ns, before.busy_ns);
	EXPECT_EQ(after.timeouts, before.timeouts);
	EXPECT_EQ(after.faults, before.faults);
	EXPECT_EQ(after.recoveries, before.recoveries);
}

TEST_F(Query, NoRoomGivesTheSize)
{
	const std::array sizes = { sizeof(drm_ane_device_info), sizeof(drm_ane_limits),
				   sizeof(drm_ane_state) };

	for (uint32_t type = 0; type < sizes.size(); type++) {
		drm_ane_query argument{ type, 0, badPointer };

		EXPECT_THAT(client.call(DRM_IOCTL_ANE_QUERY, argument), Succeeds());
		EXPECT_EQ(argument.size, sizes[type]);
	}
}

TEST_F(Query, AnswerIsCutShortToTheRoom)
{
	drm_ane_query argument = ask(DRM_ANE_QUERY_DEVICE, 4);
	const uint32_t chip = client.info().chip;

	ASSERT_THAT(client.call(DRM_IOCTL_ANE_QUERY, argument), Succeeds());
	EXPECT_EQ(argument.size, sizeof(drm_ane_device_info));
	EXPECT_EQ(std::memcmp(room.data(), &chip, 4), 0);
	EXPECT_TRUE(isFilled(std::span(room).subspan(4), 0xee));
}

TEST_F(Query, SpareRoomIsZeroFilled)
{
	drm_ane_query argument = ask(DRM_ANE_QUERY_LIMITS, 4096);

	ASSERT_THAT(client.call(DRM_IOCTL_ANE_QUERY, argument), Succeeds());
	EXPECT_TRUE(isFilled(std::span(room).first(4096).subspan(argument.size), 0));
	EXPECT_TRUE(isFilled(std::span(room).subspan(4096), 0xee));
}

TEST_F(Query, RefusesBadArguments)
{
	EXPECT_THAT(query(ask(3, 16)), FailsWith(EINVAL));
	EXPECT_THAT(query(ask(UINT32_MAX, 0)), FailsWith(EINVAL));
	EXPECT_THAT(query(ask(DRM_ANE_QUERY_STATE, 4097)), FailsWith(E2BIG));
	EXPECT_THAT(query({ DRM_ANE_QUERY_STATE, 16, badPointer }), FailsWith(EFAULT));
	EXPECT_THAT(client.callAt(DRM_IOCTL_ANE_QUERY, nullptr), FailsWith(EFAULT));
	EXPECT_TRUE(isFilled(room, 0xee));
}

TEST_F(Query, MayBeShortOrLong)
{
	Longer<drm_ane_query> argument{ ask(DRM_ANE_QUERY_DEVICE, 0), 42 };

	EXPECT_THAT(client.call(resized(DRM_IOCTL_ANE_QUERY, 8), argument), Succeeds());
	EXPECT_EQ(argument.known.size, sizeof(drm_ane_device_info));
	EXPECT_THAT(client.call(resized(DRM_IOCTL_ANE_QUERY, 8), argument), FailsWith(EFAULT));
	EXPECT_THAT(client.call(resized(DRM_IOCTL_ANE_QUERY, sizeof(argument)), argument),
		    Succeeds());
	EXPECT_FALSE(isFilled(room, 0xee));
	EXPECT_EQ(argument.unknown, 42U);
}

} // namespace

} // namespace ane::test
