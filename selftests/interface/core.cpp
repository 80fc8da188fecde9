// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The calls that every DRM node has.
#include "harness/fixture.h"

#include <array>

namespace ane::test
{

namespace
{

using Core = Fixture<>;

bool isOurs(unsigned number)
{
	const unsigned index = number - DRM_COMMAND_BASE;

	return (index >= DRM_ANE_BO_INIT && index <= DRM_ANE_SUBMIT) ||
	       (index >= DRM_ANE_QUERY && index <= DRM_ANE_BO_SET_ERROR);
}

TEST_F(Core, VersionIsAneOne)
{
	std::array<char, 16> name{};
	drm_version version{};

	version.name = name.data();
	version.name_len = name.size() - 1;
	ASSERT_THAT(client.call(DRM_IOCTL_VERSION, version), Succeeds());
	EXPECT_STREQ(name.data(), "ane");
	EXPECT_EQ(version.version_major, 1);
}

TEST_F(Core, CapabilitiesArePrimeAndSyncobjs)
{
	const auto capability = [&](uint64_t which) {
		drm_get_cap argument{ which, 0 };

		client.call(DRM_IOCTL_GET_CAP, argument).require("GET_CAP");
		return argument.value;
	};

	EXPECT_EQ(capability(DRM_CAP_PRIME),
		  uint64_t{ DRM_PRIME_CAP_IMPORT | DRM_PRIME_CAP_EXPORT });
	EXPECT_EQ(capability(DRM_CAP_SYNCOBJ), 1U);
	EXPECT_EQ(capability(DRM_CAP_SYNCOBJ_TIMELINE), 1U);
}

TEST_F(Core, CallsOfADisplaysMasterAreRefused)
{
	need(Need::Disruptive);
	std::array<uint64_t, 8> zeros{};

	for (const unsigned long request : { DRM_IOCTL_GET_UNIQUE, DRM_IOCTL_GET_MAGIC,
					     DRM_IOCTL_AUTH_MAGIC, DRM_IOCTL_SET_VERSION })
		EXPECT_THAT(client.call(request, zeros), FailsWith(EACCES)) << std::hex << request;
	EXPECT_THAT(client.call(DRM_IOCTL_SET_MASTER, zeros), FailsWith(EACCES));
	EXPECT_THAT(client.call(DRM_IOCTL_DROP_MASTER, zeros), FailsWith(EACCES));
}

TEST_F(Core, GlobalNamesAreRefused)
{
	EXPECT_THAT(client.call(DRM_IOCTL_GEM_FLINK, drm_gem_flink{ add.input().handle(), 0 }),
		    FailsWith(EACCES));
	EXPECT_THAT(client.call(DRM_IOCTL_GEM_OPEN, drm_gem_open{ 1, 0, 0 }), FailsWith(EACCES));
}

/// Libraries probe these to tell which driver they have.
TEST_F(Core, NumbersOfOtherDriversAreRefused)
{
	std::array<uint64_t, 4> zeros{};

	for (unsigned number = DRM_COMMAND_BASE; number < DRM_COMMAND_END; number++) {
		if (isOurs(number))
			continue;
		EXPECT_THAT(client.call(DRM_IOWR(number, decltype(zeros)), zeros),
			    FailsWith(EINVAL))
			<< std::hex << number;
	}
	EXPECT_THAT(
		client.call(_IOWR('x', DRM_COMMAND_BASE + DRM_ANE_BO_INIT, drm_ane_bo_init), zeros),
		FailsWith(ENOTTY));
}

/// An unsafe call would crash this process or the kernel, or put a warning in the kernel's log.
TEST_F(Core, EveryNumberIsSafe)
{
	need(Need::Disruptive);
	std::array<uint32_t, 32> words{};

	for (const uint32_t filler : { 0U, 1U, UINT32_MAX }) {
		const Client scratch;

		for (unsigned number = 0; number < 256; number++) {
			const unsigned long request = DRM_IOWR(number, decltype(words));

			words.fill(filler);
			scratch.call(request, words);
			scratch.call(DRM_IO(number), words);
			scratch.callAt(request, nullptr);
		}
	}
	EXPECT_THAT(add.run(), MatchesReference());
}

} // namespace

} // namespace ane::test
