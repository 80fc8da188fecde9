// SPDX-License-Identifier: GPL-2.0-only OR MIT
// BO_INIT, BO_FREE and mmap.
#include "harness/fixture.h"

namespace ane::test
{

namespace
{

class Buffers : public BareFixture<>
{
protected:
	Status free(uint32_t handle, uint32_t pad = 0) const
	{
		return client.call(DRM_IOCTL_ANE_BO_FREE, drm_ane_bo_free{ handle, pad });
	}

	Client client;
};

TEST_F(Buffers, StartZeroedEvenInRecycledPages)
{
	for (int round = 0; round < 3; round++) {
		Buffer buffer(client, 16 * pageSize);

		EXPECT_TRUE(isFilled(buffer.bytes(), 0));
		fill(buffer.bytes(), 0xa5);
	}
}

TEST_F(Buffers, AnySizeIsRoundedUpToAPage)
{
	for (const uint64_t size : { 1, 0x274, 0x4000, 0x4001, 0x80280 }) {
		const Buffer buffer(client, size);
		const uint64_t rounded = (size + pageSize - 1) / pageSize * pageSize;

		EXPECT_TRUE(isFilled(Mapping(client, rounded, buffer.offset()).bytes(), 0));
		EXPECT_THAT(Mapping::attempt(client, rounded + 1, buffer.offset()),
			    FailsWith(EINVAL));
	}
}

TEST_F(Buffers, EachHasItsOwnHandleAndMemory)
{
	Buffer first(client, pageSize);
	Buffer second(client, pageSize);

	fill(first.bytes(), 1);
	EXPECT_NE(first.handle(), 0U);
	EXPECT_NE(first.handle(), second.handle());
	EXPECT_TRUE(isFilled(second.bytes(), 0));
}

TEST_F(Buffers, MappingsOfOneBufferAgreeEvenAcrossAFork)
{
	Buffer buffer(client, 2 * pageSize);
	const auto inherited = buffer.bytes();

	EXPECT_THAT(Child([&] { fill(inherited, 7); }).wait(), Succeeds());
	EXPECT_TRUE(isFilled(Mapping(client, pageSize, buffer.offset()).bytes(), 7));
}

TEST_F(Buffers, MappingOutlivesTheHandleAndTheFile)
{
	Buffer buffer(client, 2 * pageSize);

	fill(buffer.bytes().first(pageSize), 3);
	buffer.free();
	client.close();
	EXPECT_TRUE(isFilled(buffer.bytes().first(pageSize), 3));
	EXPECT_TRUE(isFilled(buffer.bytes().last(pageSize), 0));
}

TEST_F(Buffers, MappingCannotGrowBeyondTheBuffer)
{
	Buffer buffer(client, pageSize);

	EXPECT_EQ(mremap(buffer.bytes().data(), pageSize, 2 * pageSize, MREMAP_MAYMOVE),
		  MAP_FAILED);
}

TEST_F(Buffers, MappingThatIsSplitKeepsItsPages)
{
	Buffer buffer(client, 2 * pageSize);
	const Mapping split(client, buffer.size(), buffer.offset());

	fill(buffer.bytes().last(pageSize), 5);
	ASSERT_EQ(mprotect(split.bytes().data(), pageSize, PROT_READ), 0);
	EXPECT_TRUE(isFilled(split.bytes().first(pageSize), 0));
	EXPECT_TRUE(isFilled(split.bytes().last(pageSize), 5));
}

TEST_F(Buffers, DmaBufCanBeMappedFromAnyPage)
{
	Buffer buffer(client, 2 * pageSize);

	fill(buffer.bytes().last(pageSize), 5);
	EXPECT_TRUE(isFilled(Mapping(buffer.share(), pageSize, pageSize).bytes(), 5));
}

TEST_F(Buffers, OnlyALiveBufferOfTheSameFileCanBeMapped)
{
	Buffer buffer(client, pageSize);

	EXPECT_THAT(Mapping::attempt(Client(), pageSize, buffer.offset()), FailsWith(EACCES));
	EXPECT_THAT(Mapping::attempt(client, pageSize, 0), FailsWith(EINVAL));
	buffer.free();
	EXPECT_THAT(Mapping::attempt(client, pageSize, buffer.offset()),
		    AnyOf(FailsWith(EINVAL), FailsWith(EACCES)));
}

TEST_F(Buffers, CopyOnWriteMappingIsRefused)
{
	const Buffer buffer(client, pageSize);

	EXPECT_THAT(Mapping::attempt(client, pageSize, buffer.offset(), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE),
		    FailsWith(EINVAL));
}

TEST_F(Buffers, ArePinnedUntilFreed)
{
	const uint64_t before = client.state().pinned_size;
	Buffer buffer(client, MiB);

	EXPECT_GE(client.state().pinned_size, before + MiB);
	buffer.free();
	EXPECT_TRUE(eventually([&] { return client.state().pinned_size == before; }));
}

TEST_F(Buffers, InitRefusesBadSizes)
{
	EXPECT_THAT(client.allocate(0), FailsWith(EINVAL));
	for (const uint64_t size : { uint64_t{ client.limits().buffer_size } + 1,
				     (1UL << 32) + pageSize, 1UL << 63, UINT64_MAX })
		EXPECT_THAT(client.allocate(size), FailsWith(E2BIG)) << size;
}

TEST_F(Buffers, InitRefusesPaddingAndABadPointer)
{
	EXPECT_THAT(client.call(DRM_IOCTL_ANE_BO_INIT, drm_ane_bo_init{ 0, 1, pageSize, 0 }),
		    FailsWith(EINVAL));
	EXPECT_THAT(client.callAt(DRM_IOCTL_ANE_BO_INIT, nullptr), FailsWith(EFAULT));
}

TEST_F(Buffers, InitIgnoresWhatItsOutputsHeld)
{
	drm_ane_bo_init argument{ unknownHandle, 0, pageSize, UINT64_MAX };

	ASSERT_THAT(client.call(DRM_IOCTL_ANE_BO_INIT, argument), Succeeds());
	EXPECT_THAT(Mapping::attempt(client, pageSize, argument.offset), Succeeds());
	EXPECT_THAT(free(argument.handle), Succeeds());
}

TEST_F(Buffers, ShortInitIsReadAsIfItEndedInZeros)
{
	drm_ane_bo_init argument{ 0, 0, pageSize, 42 };

	EXPECT_THAT(client.call(resized(DRM_IOCTL_ANE_BO_INIT, 8), argument), FailsWith(EINVAL));
	EXPECT_THAT(client.call(resized(DRM_IOCTL_ANE_BO_INIT, 16), argument), Succeeds());
	EXPECT_EQ(argument.offset, 42U);
	EXPECT_THAT(free(argument.handle), Succeeds());
}

TEST_F(Buffers, LongInitIgnoresTheRest)
{
	Longer<drm_ane_bo_init> argument{ { 0, 0, pageSize, 0 }, 42 };

	EXPECT_THAT(client.call(resized(DRM_IOCTL_ANE_BO_INIT, sizeof(argument)), argument),
		    Succeeds());
	EXPECT_EQ(argument.unknown, 42U);
	EXPECT_THAT(free(argument.known.handle), Succeeds());
}

TEST_F(Buffers, FreeTakesOnlyALiveHandleOfTheSameFile)
{
	const Buffer buffer(client, pageSize);

	EXPECT_THAT(free(0), FailsWith(EINVAL));
	EXPECT_THAT(free(unknownHandle), FailsWith(EINVAL));
	EXPECT_THAT(Client().call(DRM_IOCTL_ANE_BO_FREE, drm_ane_bo_free{ buffer.handle(), 0 }),
		    FailsWith(EINVAL));
	EXPECT_THAT(free(buffer.handle()), Succeeds());
	EXPECT_THAT(free(buffer.handle()), FailsWith(EINVAL));
	EXPECT_THAT(client.callAt(DRM_IOCTL_ANE_BO_FREE, nullptr), FailsWith(EFAULT));
}

TEST_F(Buffers, FreeIgnoresItsPad)
{
	const Buffer buffer(client, pageSize);

	EXPECT_THAT(free(buffer.handle(), 0xdeadbeef), Succeeds());
}

TEST_F(Buffers, FreeMayBeShortOrLong)
{
	const Buffer first(client, pageSize);
	const Buffer second(client, pageSize);
	Longer<drm_ane_bo_free> argument{ { first.handle(), 0 }, 42 };

	EXPECT_THAT(client.call(resized(DRM_IOCTL_ANE_BO_FREE, 0), argument), FailsWith(EINVAL));
	EXPECT_THAT(client.call(resized(DRM_IOCTL_ANE_BO_FREE, 4), argument), Succeeds());
	argument.known.handle = second.handle();
	EXPECT_THAT(client.call(resized(DRM_IOCTL_ANE_BO_FREE, sizeof(argument)), argument),
		    Succeeds());
}

TEST_F(Buffers, GemCloseFreesToo)
{
	const Buffer buffer(client, pageSize);

	EXPECT_THAT(client.call(DRM_IOCTL_GEM_CLOSE, drm_gem_close{ buffer.handle(), 0 }),
		    Succeeds());
	EXPECT_THAT(free(buffer.handle()), FailsWith(EINVAL));
}

} // namespace

} // namespace ane::test
