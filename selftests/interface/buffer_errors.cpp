// SPDX-License-Identifier: GPL-2.0-only OR MIT
// BO_GET_ERROR and BO_SET_ERROR.
#include "harness/fixture.h"

#include <algorithm>
#include <random>

namespace ane::test
{

namespace
{

class BufferErrors : public BareFixture<>
{
protected:
	Client client;
	Buffer buffer{ client, pageSize };
};

TEST_F(BufferErrors, AgreeWithARecordOfEveryByte)
{
	std::vector<int> record(96);
	std::minstd_rand random(options().seed);
	const auto someBytes = [&] {
		const size_t offset = random() % record.size();

		return std::span(record).subspan(
			offset, 1 + random() % std::min<size_t>(record.size() - offset, 12));
	};

	for (unsigned step = 0; step < 1000; step++) {
		const std::span<int> changed = someBytes();
		const int error = static_cast<int>(random() % 3);

		std::ranges::fill(changed, error);
		ASSERT_THAT(buffer.setError(error, changed.data() - record.data(), changed.size()),
			    Succeeds());

		const std::span<int> asked = someBytes();
		const auto spoilt = std::ranges::find_if(asked, std::identity());
		ASSERT_EQ(buffer.error(asked.data() - record.data(), asked.size()).error,
			  spoilt == asked.end() ? 0 : *spoilt)
			<< step;
	}
}

TEST_F(BufferErrors, AreExactUpToTheLimitAndNeverLostBeyondIt)
{
	constexpr uint64_t limit = 1024;
	constexpr uint64_t pitch = 8;

	for (uint64_t i = 0; i < limit; i++)
		ASSERT_THAT(buffer.setError(EIO, i * pitch, 1), Succeeds());
	for (uint64_t i = 0; i < limit; i++)
		ASSERT_THAT(buffer.error(i * pitch + 1, pitch - 1), Succeeds()) << i;

	for (uint64_t i = limit; i < limit + 50; i++)
		ASSERT_THAT(buffer.setError(EIO, i * pitch, 1), Succeeds());
	for (uint64_t i = 0; i < limit + 50; i++)
		ASSERT_THAT(buffer.error(i * pitch, 1), FailsWith(EIO)) << i;

	ASSERT_THAT(buffer.setError(0, 0, buffer.size()), Succeeds());
	EXPECT_THAT(buffer.error(), Succeeds());
}

TEST_F(BufferErrors, RefuseBadArguments)
{
	const drm_ane_bo_error good{ buffer.handle(), 0, 0, pageSize };

	for (const unsigned long request :
	     { DRM_IOCTL_ANE_BO_GET_ERROR, DRM_IOCTL_ANE_BO_SET_ERROR }) {
		const auto call = [&](drm_ane_bo_error argument) {
			return client.call(request, argument);
		};

		EXPECT_THAT(call(good), Succeeds());
		EXPECT_THAT(call(with(good, &drm_ane_bo_error::handle, unknownHandle)),
			    FailsWith(ENOENT));
		EXPECT_THAT((std::vector{ call(with(good, &drm_ane_bo_error::size, 0)),
					  call(with(good, &drm_ane_bo_error::size, UINT64_MAX)),
					  call(with(good, &drm_ane_bo_error::offset, 1)),
					  call(with(good, &drm_ane_bo_error::offset, 1ULL << 32)),
					  call(with(good, &drm_ane_bo_error::error, 4096)) }),
			    Each(FailsWith(EINVAL)));
	}
}

TEST_F(BufferErrors, CanBeReadButNotChangedThroughAReadOnlyShare)
{
	const Client other;
	const Buffer view(other, buffer.share(0));

	ASSERT_THAT(buffer.setError(EIO, 64, 64), Succeeds());
	EXPECT_THAT(view.setError(0, 0, pageSize), FailsWith(EACCES));
	EXPECT_THAT(view.error(), FailsWith(EIO));
}

} // namespace

} // namespace ane::test
