// SPDX-License-Identifier: GPL-2.0-only OR MIT
// PROGRAM_CREATE and PROGRAM_DESTROY.
#include "harness/fixture.h"

namespace ane::test
{

namespace
{

using Create = drm_ane_program_create;

class Programs : public BareFixture<>
{
protected:
	template <typename Member, typename Value>
	Status createWith(Member Create::*member, const Value &value) const
	{
		return client.create(with(good, member, value));
	}

	Status createWithTile(const drm_ane_tile &extra) const
	{
		ProgramRequest changed = request;

		changed.tiles.push_back(extra);
		return client.create(changed);
	}

	Status runAs(uint32_t program)
	{
		job.prepare();
		return job.check(client.run(with(job.runRequest(), &RunRequest::program, program)));
	}

	Client client;
	/// Its answer depends on its constants.
	Job job{ client, "sigmoid" };
	ProgramRequest request = job.programRequest();
	Create good = request.argument();
};

TEST_F(Programs, IdsAreDistinctAndNeverZero)
{
	ASSERT_THAT(client.call(DRM_IOCTL_ANE_PROGRAM_CREATE, good), Succeeds());
	EXPECT_NE(good.program, 0U);
	EXPECT_NE(good.program, job.id());
}

TEST_F(Programs, IdsArePrivateToTheFile)
{
	Peer other("sigmoid");

	EXPECT_THAT(other.client.run(job.runRequest()), FailsWith(ENOENT));
	EXPECT_THAT(other.client.destroy(job.id()), FailsWith(ENOENT));
	EXPECT_THAT(job.run(), MatchesReference());
}

TEST_F(Programs, TasksAreCopied)
{
	ASSERT_THAT(client.call(DRM_IOCTL_ANE_PROGRAM_CREATE, good), Succeeds());
	fill(request.tasks, 0xff);
	EXPECT_THAT(runAs(good.program), MatchesReference());
}

TEST_F(Programs, ConstantsAreNotCopied)
{
	job.id();
	fill(job.constants().bytes(), 0);
	EXPECT_THAT(job.run(), Not(MatchesReference()));
	job.program().readConstants(job.constants().bytes());
	EXPECT_THAT(job.run(), MatchesReference());
}

TEST_F(Programs, ConstantsAreHeldAfterTheirHandleIsFreed)
{
	job.id();
	job.constants().unmap();
	job.constants().free();
	Buffer reuse(client, job.program().constantsSize());
	fill(reuse.bytes(), 0xff);
	EXPECT_THAT(job.run(), MatchesReference());
}

TEST_F(Programs, ConstantsMayStartInsideABuffer)
{
	const uint64_t offset = isM1() ? pageSize + ANE_CMD_GRAN : pageSize;
	Buffer arena(client, offset + good.constants_size);

	job.program().readConstants(arena.bytes().subspan(offset));
	good.constants_handle = arena.handle();
	good.constants_offset = offset;
	ASSERT_THAT(client.call(DRM_IOCTL_ANE_PROGRAM_CREATE, good), Succeeds());
	EXPECT_THAT(runAs(good.program), MatchesReference());
}

TEST_F(Programs, NeedNoConstantsIfNoTaskUsesThem)
{
	const Workload bare = altered(workload("add"), [](ProgramParts &parts) {
		parts.constants.clear();
		parts.constantsSize = 0;
	});

	EXPECT_THAT(Job(client, bare).run(), MatchesReference());
}

TEST_F(Programs, RefuseFlagsAndPadding)
{
	EXPECT_THAT(createWith(&Create::flags, 1), FailsWith(EINVAL));
	EXPECT_THAT(createWith(&Create::flags, 1U << 31), FailsWith(EINVAL));
	EXPECT_THAT(createWith(&Create::pad, 1), FailsWith(EINVAL));
}

TEST_F(Programs, RefuseZeroAndOddSizes)
{
	EXPECT_THAT(createWith(&Create::tasks_size, 0), FailsWith(EINVAL));
	EXPECT_THAT(createWith(&Create::tasks_size, 4), FailsWith(EINVAL));
	EXPECT_THAT(createWith(&Create::tasks_size, good.tasks_size - 1), FailsWith(EINVAL));
	EXPECT_THAT(createWith(&Create::task_count, 0), FailsWith(EINVAL));
	EXPECT_THAT(createWith(&Create::task_count, 2), FailsWith(EINVAL));
	for (const uint32_t size : { isM1() ? 0U : 0x274U, 0x24U, 0x273U, 0x804U, UINT32_MAX })
		EXPECT_THAT(createWith(&Create::first_task_size, size), FailsWith(EINVAL)) << size;
}

TEST_F(Programs, RefuseMoreThanTheLimits)
{
	const drm_ane_limits limits = client.limits();

	EXPECT_THAT(createWith(&Create::task_count, limits.tasks + 1), FailsWith(E2BIG));
	EXPECT_THAT(createWith(&Create::tasks_size, limits.chain_size + 4), FailsWith(E2BIG));
}

TEST_F(Programs, RefuseAnotherGeneration)
{
	const Generation other = isM1() ? Generation::H14 : Generation::H13;

	EXPECT_THAT(client.create(Job(client, reference::make(other, "add")).programRequest()),
		    FailsWith(ENOEXEC));
}

TEST_F(Programs, RefuseBadPointers)
{
	drm_ane_array tiles = good.tiles;

	tiles.pointer = badPointer;
	EXPECT_THAT(createWith(&Create::tasks, badPointer), FailsWith(EFAULT));
	EXPECT_THAT(createWith(&Create::tiles, tiles), FailsWith(EFAULT));
	EXPECT_THAT(client.callAt(DRM_IOCTL_ANE_PROGRAM_CREATE, nullptr), FailsWith(EFAULT));
}

TEST_F(Programs, RefuseConstantsOutsideTheirBuffer)
{
	const uint64_t size = (good.constants_size + pageSize - 1) & -pageSize;

	EXPECT_THAT(createWith(&Create::constants_handle, unknownHandle), FailsWith(ENOENT));
	for (const uint64_t bad : { 0UL, size + 1, 1UL << 32, UINT64_MAX })
		EXPECT_THAT(createWith(&Create::constants_size, bad), FailsWith(EINVAL)) << bad;
	for (const uint64_t bad : { size, 1UL << 32, -pageSize })
		EXPECT_THAT(createWith(&Create::constants_offset, bad), FailsWith(EINVAL)) << bad;
}

TEST_F(Programs, RefuseMisalignedConstants)
{
	const Buffer arena(client, pageSize + good.constants_size);

	good.constants_handle = arena.handle();
	EXPECT_THAT(createWith(&Create::constants_offset, (isM1() ? ANE_CMD_GRAN : pageSize) / 2),
		    FailsWith(EINVAL));
}

TEST_F(Programs, RefuseAnExtentOfConstantsWithNoBuffer)
{
	request = Job(client, "add").programRequest();
	good = with(request.argument(), &Create::constants_handle, 0);
	good.constants_size = 0;
	EXPECT_THAT(createWith(&Create::constants_size, 16), FailsWith(EINVAL));
	EXPECT_THAT(createWith(&Create::constants_offset, pageSize), FailsWith(EINVAL));
	EXPECT_THAT(client.create(good), Succeeds());
}

TEST_F(Programs, RefuseBadTiles)
{
	const uint64_t largest = client.limits().buffer_size;

	for (const uint32_t index : { 0U, 1U, request.tiles[0].index, 32U, 64U + 20, UINT32_MAX })
		EXPECT_THAT(createWithTile({ index, DRM_ANE_TILE_INPUT, 64 }), FailsWith(EINVAL))
			<< index;
	EXPECT_THAT(createWithTile({ 20, 3, 64 }), FailsWith(EINVAL));
	EXPECT_THAT(createWithTile({ 20, DRM_ANE_TILE_INPUT, 0 }), FailsWith(EINVAL));
	EXPECT_THAT(createWithTile({ 20, DRM_ANE_TILE_INPUT, largest + 1 }), FailsWith(EINVAL));
	EXPECT_THAT(createWithTile({ 31, DRM_ANE_TILE_SCRATCH, largest }), Succeeds());
}

TEST_F(Programs, RefuseBadTileArrays)
{
	const auto [pointer, count, stride] = good.tiles;

	for (const drm_ane_array &bad : { drm_ane_array{ pointer, count, stride - 1 },
					  { pointer, count, 0 },
					  { pointer, 0, stride },
					  { pointer, count - 1, stride },
					  { pointer, ANE_TILE_COUNT + 1, stride },
					  { pointer, UINT32_MAX, stride } })
		EXPECT_THAT(createWith(&Create::tiles, bad), FailsWith(EINVAL))
			<< bad.count << " of " << bad.stride;
}

TEST_F(Programs, TilesMayBeLongerIfTheRestIsZero)
{
	std::vector<Longer<drm_ane_tile>> tiles;

	for (const drm_ane_tile &tile : request.tiles)
		tiles.push_back({ tile });
	good.tiles = arrayOf(tiles);
	ASSERT_THAT(client.call(DRM_IOCTL_ANE_PROGRAM_CREATE, good), Succeeds());
	EXPECT_THAT(runAs(good.program), MatchesReference());
	tiles.back().unknown = 1;
	EXPECT_THAT(client.create(good), FailsWith(E2BIG));
}

TEST_F(Programs, CreateMayBeShortOrLong)
{
	constexpr unsigned long create = DRM_IOCTL_ANE_PROGRAM_CREATE;
	Longer<Create> argument{ good, 42 };

	EXPECT_THAT(client.call(resized(create, sizeof(argument)), argument), Succeeds());
	argument.known.pad = 1;
	EXPECT_THAT(client.call(resized(create, offsetof(Create, pad)), argument), Succeeds());
	EXPECT_THAT(runAs(argument.known.program), MatchesReference());
	EXPECT_THAT(client.call(resized(create, offsetof(Create, tiles)), argument),
		    FailsWith(EINVAL));
}

TEST_F(Programs, DestroyDropsTheId)
{
	const RunRequest run = job.runRequest();

	EXPECT_THAT(client.destroy(run.program), Succeeds());
	EXPECT_THAT(client.run(run), FailsWith(ENOENT));
	for (const uint32_t id : { run.program, 0U, unknownHandle, UINT32_MAX })
		EXPECT_THAT(client.destroy(id), FailsWith(ENOENT)) << id;
}

TEST_F(Programs, DestroyRefusesPaddingAndABadPointer)
{
	EXPECT_THAT(
		client.call(DRM_IOCTL_ANE_PROGRAM_DESTROY, drm_ane_program_destroy{ job.id(), 1 }),
		FailsWith(EINVAL));
	EXPECT_THAT(client.callAt(DRM_IOCTL_ANE_PROGRAM_DESTROY, nullptr), FailsWith(EFAULT));
	EXPECT_THAT(job.run(), MatchesReference());
}

TEST_F(Programs, DestroyMayBeShortOrLong)
{
	constexpr unsigned long destroy = DRM_IOCTL_ANE_PROGRAM_DESTROY;

	ASSERT_THAT(client.call(DRM_IOCTL_ANE_PROGRAM_CREATE, good), Succeeds());
	EXPECT_THAT(client.call(resized(destroy, 4), drm_ane_program_destroy{ good.program, 1 }),
		    Succeeds());
	EXPECT_THAT(client.call(resized(destroy, 16),
				Longer<drm_ane_program_destroy>{ { job.id(), 0 }, 42 }),
		    Succeeds());
}

} // namespace

} // namespace ane::test
