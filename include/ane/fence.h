// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/export.h>
#include <ane/unique_fd.h>

#include <chrono>
#include <memory>

namespace ane
{

/// The end of a job. Copies refer to the same job, any thread may wait, and dropping a fence
/// does not stop its job.
class Fence
{
public:
	/// Returns when the job has ended, and throws its error if it failed.
	ANE_EXPORT void wait() const;

	/// The same, but returns false if the job has not ended after @p timeout.
	[[nodiscard]] ANE_EXPORT bool waitFor(std::chrono::nanoseconds timeout) const;

	/// Whether the job has ended, with any result.
	ANE_EXPORT bool done() const;

	/// A sync file for another device or process, which also polls as readable when the job has
	/// ended. A simulated device gives a socket, which another simulated device can import.
	ANE_EXPORT UniqueFd exportSyncFile() const;

private:
	friend struct Handles;
	class Impl;
	explicit Fence(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

	std::shared_ptr<Impl> impl_;
};

} // namespace ane
