// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "backend.h"

namespace ane
{

std::optional<Error> Fence::Impl::failure()
try {
	throwIfFailed();
	return {};
} catch (const Error &error) {
	return error;
}

void Fence::wait() const
{
	impl_->wait(Impl::forever);
	impl_->throwIfFailed();
}

bool Fence::waitFor(std::chrono::nanoseconds timeout) const
{
	// No clock can hold a time that is centuries away.
	constexpr std::chrono::hours century(100 * 365 * 24);

	if (!impl_->wait(timeout > century ? Impl::forever : std::max(timeout, {})))
		return false;
	impl_->throwIfFailed();
	return true;
}

bool Fence::done() const
{
	return impl_->wait({});
}

UniqueFd Fence::exportSyncFile() const
{
	return impl_->exportSyncFile();
}

} // namespace ane
