// SPDX-License-Identifier: GPL-2.0-only OR MIT
// RUN's arguments.
#include "harness/fixture.h"

#include <algorithm>

namespace ane::test
{

namespace
{

using Binding = drm_ane_binding;

class Running : public Fixture<>
{
protected:
	Running() { add.prepare(); }

	Binding &bindingOf(const Tile &tile)
	{
		return *std::ranges::find(request.bindings, tile.index, &Binding::index);
	}

	/// Runs with one field of a binding changed.
	template <typename Member, typename Value>
	Status runWith(Binding &binding, Member Binding::*member, const Value &value)
	{
		const Binding before = std::exchange(binding, with(binding, member, value));
		Status status = client.run(request);

		binding = before;
		return status;
	}

	Status runWith(drm_ane_array drm_ane_run::*member, const drm_ane_array &array) const
	{
		return client.run(with(request.argument(), member, array));
	}

	RunRequest request = add.runRequest();
	Binding &input = bindingOf(add.program().inputs()[0]);
	Binding &output = bindingOf(add.program().outputs()[0]);
	const uint64_t alignment = isM1() ? 64 : pageSize;
};

TEST_F(Running, BindingsMayComeInAnyOrder)
{
	std::ranges::reverse(request.bindings);
	EXPECT_THAT(add.check(client.run(request)), MatchesReference());
}

TEST_F(Running, OneBufferServesSeveralTilesAtOffsets)
{
	const uint64_t size = add.output().size();
	Buffer arena(client, alignment + 3 * size);
	const auto place = [&](const Tile &tile, uint64_t slot) {
		bindingOf(tile).handle = arena.handle();
		bindingOf(tile).offset = alignment + slot * size;
		return arena.bytes().subspan(bindingOf(tile).offset, size);
	};

	std::ranges::copy(add.input(0).bytes(), place(add.program().inputs()[0], 0).begin());
	std::ranges::copy(add.input(1).bytes(), place(add.program().inputs()[1], 1).begin());
	const auto result = place(add.program().outputs()[0], 2);
	ASSERT_THAT(client.run(request), Succeeds());
	EXPECT_TRUE(add.untouched());
	std::ranges::copy(result, add.output().bytes().begin());
	EXPECT_THAT(add.check(), MatchesReference());
}

TEST_F(Running, EachJobMayBindOtherBuffers)
{
	ASSERT_THAT(add.run(), MatchesReference());
	add.setInput(Buffer(client, add.input().size()));
	add.setOutput(Buffer(client, add.output().size()));
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Running, AllThirtyTilesCanBeBound)
{
	const Workload wide = altered(workload("add"), [](ProgramParts &parts) {
		for (unsigned index = 2; index < ANE_TILE_COUNT; index++)
			if (!std::ranges::count(parts.tiles, index, &Tile::index))
				parts.tiles.push_back({ index, Role::Scratch, pageSize, "", {} });
	});

	EXPECT_THAT(Job(client, wide).run(), MatchesReference());
}

TEST_F(Running, StrongerAccessIsAllowed)
{
	input.access = output.access = readAccess | writeAccess;
	EXPECT_THAT(add.check(client.run(request)), MatchesReference());
}

TEST_F(Running, DeadlineBeyondTheLimitIsRefused)
{
	request.timeoutMs = client.limits().timeout_max_ms;
	EXPECT_THAT(add.check(client.run(request)), MatchesReference());
	for (const uint32_t beyond : { request.timeoutMs + 1, UINT32_MAX })
		EXPECT_THAT(client.run(with(request, &RunRequest::timeoutMs, beyond)),
			    FailsWith(EINVAL));
}

TEST_F(Running, RefusesUnknownFlagsAndPadding)
{
	for (const uint32_t flag : { 1U << 3, 1U << 31 })
		EXPECT_THAT(client.run(with(request, &RunRequest::flags, flag)), FailsWith(EINVAL));
	EXPECT_THAT(client.run(with(request.argument(), &drm_ane_run::pad, 1)), FailsWith(EINVAL));
	EXPECT_THAT(runWith(input, &Binding::pad, 1), FailsWith(EINVAL));
	EXPECT_TRUE(add.untouched());
}

TEST_F(Running, RefusesUnknownProgramsAndHandles)
{
	for (const uint32_t id : { 0U, unknownHandle }) {
		EXPECT_THAT(client.run(with(request, &RunRequest::program, id)), FailsWith(ENOENT));
		EXPECT_THAT(runWith(input, &Binding::handle, id), FailsWith(ENOENT));
		EXPECT_THAT(runWith(output, &Binding::handle, id), FailsWith(ENOENT));
	}
}

TEST_F(Running, RefusesMissingRepeatedAndUndeclaredTiles)
{
	for (const uint32_t index : { 0U, 1U, output.index, 20U, 32 + input.index, UINT32_MAX })
		EXPECT_THAT(runWith(input, &Binding::index, index), FailsWith(EINVAL)) << index;

	const Binding last = request.bindings.back();
	request.bindings.push_back(last);
	EXPECT_THAT(client.run(request), FailsWith(EINVAL));
	request.bindings.back().index = 20;
	EXPECT_THAT(client.run(request), FailsWith(EINVAL));
	request.bindings.resize(request.bindings.size() - 2);
	EXPECT_THAT(client.run(request), FailsWith(EINVAL));
	EXPECT_TRUE(add.untouched());
}

TEST_F(Running, RefusesATileThatDoesNotFit)
{
	for (const uint64_t offset : { alignment, add.output().size(), 1UL << 32, -pageSize })
		EXPECT_THAT(runWith(output, &Binding::offset, offset), FailsWith(EINVAL)) << offset;
}

TEST_F(Running, RefusesAMisalignedTile)
{
	const Buffer roomy(client, add.output().size() + pageSize);

	output.handle = roomy.handle();
	EXPECT_THAT(runWith(output, &Binding::offset, alignment / 2), FailsWith(EINVAL));
	EXPECT_THAT(runWith(output, &Binding::offset, pageSize), Succeeds());
}

TEST_F(Running, RefusesAccessThatIsUnknownOrTooWeak)
{
	for (const uint32_t access : { 0U, 4U, readAccess | 1U << 31 })
		EXPECT_THAT(runWith(input, &Binding::access, access), FailsWith(EINVAL)) << access;
	EXPECT_THAT(runWith(output, &Binding::access, readAccess), FailsWith(EINVAL));
}

TEST_F(Running, ScratchAndAnyDestinationNeedWriteAccess)
{
	ProgramRequest program = add.programRequest();

	for (drm_ane_tile &tile : program.tiles)
		tile.role = tile.index == input.index ? DRM_ANE_TILE_SCRATCH : DRM_ANE_TILE_INPUT;
	drm_ane_program_create argument = program.argument();
	ASSERT_THAT(client.call(DRM_IOCTL_ANE_PROGRAM_CREATE, argument), Succeeds());
	request.program = argument.program;
	EXPECT_THAT(client.run(request), FailsWith(EINVAL));
	input.access = writeAccess;
	EXPECT_THAT(runWith(output, &Binding::access, readAccess), FailsWith(EINVAL));
	EXPECT_THAT(add.check(client.run(request)), MatchesReference());
}

TEST_F(Running, RefusesBadArrays)
{
	const auto [pointer, count, stride] = request.argument().bindings;

	for (const drm_ane_array &bad : { drm_ane_array{ pointer, count, stride - 1 },
					  { pointer, count, 0 },
					  { pointer, 0, stride },
					  { pointer, UINT32_MAX, stride } })
		EXPECT_THAT(runWith(&drm_ane_run::bindings, bad), FailsWith(EINVAL));
	EXPECT_THAT(runWith(&drm_ane_run::bindings, { badPointer, count, stride }),
		    FailsWith(EFAULT));
	EXPECT_THAT(client.callAt(DRM_IOCTL_ANE_RUN, nullptr), FailsWith(EFAULT));
}

TEST_F(Running, BindingsMayBeLongerIfTheRestIsZero)
{
	std::vector<Longer<Binding>> bindings;

	for (const Binding &binding : request.bindings)
		bindings.push_back({ binding });
	EXPECT_THAT(add.check(runWith(&drm_ane_run::bindings, arrayOf(bindings))),
		    MatchesReference());
	bindings.back().unknown = 1;
	EXPECT_THAT(runWith(&drm_ane_run::bindings, arrayOf(bindings)), FailsWith(E2BIG));
}

TEST_F(Running, RefusesBadSyncs)
{
	const Syncobj signalled(client, DRM_SYNCOBJ_CREATE_SIGNALED);
	const drm_ane_sync good = signalled.at();
	const std::vector tooMany(client.limits().syncs + 1, good);

	for (const auto array : { &drm_ane_run::in_syncs, &drm_ane_run::out_syncs }) {
		const auto runAfterGood = [&](const drm_ane_sync &sync) {
			return runWith(array, arrayOf(std::vector{ good, sync }));
		};

		EXPECT_THAT(runAfterGood({ 0, 0, 0 }), FailsWith(ENOENT));
		EXPECT_THAT(runAfterGood({ unknownHandle, 0, 1 }), FailsWith(ENOENT));
		EXPECT_THAT(runAfterGood({ good.handle, 1, 0 }), FailsWith(EINVAL));
		EXPECT_THAT(runWith(array, arrayOf(tooMany)), FailsWith(E2BIG));
		EXPECT_THAT(runWith(array, { addressOf(&good), 1, 15 }), FailsWith(EINVAL));
		EXPECT_THAT(runWith(array, { badPointer, 1, 16 }), FailsWith(EFAULT));
	}
	EXPECT_TRUE(add.untouched());
}

TEST_F(Running, SyncArraysMayBeEmptyFullOrOfLongerElements)
{
	const Syncobj signalled(client, DRM_SYNCOBJ_CREATE_SIGNALED);
	const std::vector most(client.limits().syncs, signalled.at());

	for (const auto array : { &drm_ane_run::in_syncs, &drm_ane_run::out_syncs }) {
		std::vector<Longer<drm_ane_sync>> longer(2, { signalled.at() });

		EXPECT_THAT(runWith(array, { badPointer, 0, 3 }), Succeeds());
		EXPECT_THAT(runWith(array, arrayOf(most)), Succeeds());
		EXPECT_THAT(runWith(array, arrayOf(longer)), Succeeds());
		longer.back().unknown = 1;
		EXPECT_THAT(runWith(array, arrayOf(longer)), FailsWith(E2BIG));
	}
}

TEST_F(Running, RefusesAnInSyncobjWithNoFence)
{
	const Syncobj empty(client);

	for (const uint64_t point : { 0, 1 }) {
		request.in = { empty.at(point) };
		EXPECT_THAT(client.run(request), FailsWith(EINVAL));
	}
}

TEST_F(Running, RefusedCallQueuesNothingAndChangesNoSyncobj)
{
	const Syncobj binary(client);
	const Syncobj timeline(client);
	const uint64_t jobs = client.state().jobs;

	request.out = { binary.at(), timeline.at(1), { unknownHandle, 0, 0 } };
	EXPECT_THAT(client.run(request), FailsWith(ENOENT));
	EXPECT_FALSE(binary.hasFence());
	EXPECT_FALSE(timeline.hasFence());
	EXPECT_THAT(add.run(), MatchesReference());
	EXPECT_EQ(client.state().jobs, jobs + 1);
}

TEST_F(Running, ShortOneIsReadAsIfItEndedInZeros)
{
	drm_ane_run argument = request.argument();

	argument.in_syncs = { badPointer, 1, 1 };
	argument.pad = 1;
	EXPECT_THAT(client.call(resized(DRM_IOCTL_ANE_RUN, 8), argument), FailsWith(EINVAL));
	EXPECT_THAT(add.check(client.call(
			    resized(DRM_IOCTL_ANE_RUN, offsetof(drm_ane_run, in_syncs)), argument)),
		    MatchesReference());
}

TEST_F(Running, LongOneIgnoresTheRest)
{
	Longer<drm_ane_run> argument{ request.argument(), 42 };

	EXPECT_THAT(add.check(client.call(resized(DRM_IOCTL_ANE_RUN, sizeof(argument)), argument)),
		    MatchesReference());
}

} // namespace

} // namespace ane::test
