// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The limits that QUERY states.
#include "harness/fixture.h"

#include "support/footprint.h"

namespace ane::test
{

namespace
{

using Limits = Fixture<>;

void needMemory(uint64_t bytes)
{
	if (driver::state().pinned_size + bytes > Client().limits().device_pinned_size ||
	    meminfo("MemAvailable") < bytes + bytes / 16)
		skip("needs " + std::to_string(bytes / MiB) + " MiB of free memory");
}

TEST_F(Limits, DeviceRefusesMoreThanItsShareOfMemory)
{
	const drm_ane_limits limits = client.limits();

	EXPECT_LT(limits.device_pinned_size, meminfo("MemTotal"));
	if (limits.device_pinned_size >= limits.buffer_size)
		skip("needs a machine with less memory than the largest buffer");
	EXPECT_THAT(client.allocate(limits.device_pinned_size), FailsWith(ENOMEM));
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Limits, FileRefusesMoreThanItsShare)
{
	need(Need::Soak);
	const drm_ane_limits limits = client.limits();
	const uint64_t rest = limits.pinned_size - limits.buffer_size;

	needMemory(rest);
	const Buffer held(client, rest);
	EXPECT_THAT(client.allocate(limits.buffer_size), FailsWith(ENOSPC));
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Limits, FileCanHoldAllOfItsShare)
{
	need(Need::Soak);
	const drm_ane_limits limits = client.limits();
	const Client full;

	needMemory(limits.pinned_size);
	Buffer largest(full, limits.buffer_size);
	const Buffer rest(full, limits.pinned_size - limits.buffer_size);
	const Fd shared = add.input().share();
	EXPECT_THAT(full.allocate(1), FailsWith(ENOSPC));
	EXPECT_THAT(full.call(DRM_IOCTL_PRIME_FD_TO_HANDLE, drm_prime_handle{ 0, 0, shared.get() }),
		    FailsWith(ENOSPC));
	EXPECT_THAT(add.run(), MatchesReference());
	largest.free();
	EXPECT_THAT(Job(full, "add").run(), MatchesReference());
}

TEST_F(Limits, FileHoldsSoManyBuffersAndNoMore)
{
	need(Need::Soak);
	const Client full;
	Buffer first(full, 1);

	needMemory(2 * pageSize * client.limits().buffers);
	for (unsigned i = 1; i < client.limits().buffers; i++)
		ASSERT_THAT(full.allocate(1), Succeeds()) << i;
	EXPECT_THAT(full.allocate(1), FailsWith(ENOSPC));
	first.free();
	EXPECT_THAT(full.allocate(1), Succeeds());
}

TEST_F(Limits, FileHoldsSoManyProgramsAndNoMore)
{
	if (!isM1())
		need(Need::Soak);
	const ProgramRequest request = add.programRequest();
	const unsigned most = client.limits().programs;

	add.id();
	for (unsigned i = 1; i < most; i++)
		ASSERT_THAT(client.create(request), Succeeds()) << i;
	EXPECT_THAT(client.create(request), FailsWith(ENOSPC));
	add.destroyProgram();
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Limits, LargestKnownProgramRuns)
{
	need(Need::Soak);
	constexpr uint64_t size = 458'000'000;

	needMemory(2 * size);
	Job job(client, reference::longChain(generation(), 13701, size));
	EXPECT_THAT(job.run(), MatchesReference());
	EXPECT_THAT(isM1() ? job.submit() : job.run(), MatchesReference());
}

} // namespace

} // namespace ane::test
