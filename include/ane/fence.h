// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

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
	void wait() const;

	/// The same, but returns false if the job has not ended after @p timeout.
	[[nodiscard]] bool waitFor(std::chrono::nanoseconds timeout) const;

	/// Whether the job has ended, with any result.
	bool done() const;

	/// A sync file for another device or process, which also polls as readable when the job has
	/// ended. A simulated device gives a socket, which another simulated device can import.
	UniqueFd exportSyncFile() const;

	class Impl;
	explicit Fence(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
	Impl &impl() const { return *impl_; }

private:
	std::shared_ptr<Impl> impl_;
};

} // namespace ane
