// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "backend.h"

#include <condition_variable>

namespace ane
{

/// Its sync file is a socket, which gets the job's errno when the job ends.
class SimulatedFence final : public FenceImpl, public Heir
{
public:
	void signal(std::optional<Error> error);

	bool wait(std::chrono::nanoseconds timeout) override;
	void throwIfFailed() override;
	UniqueFd exportSyncFile() override;
	bool inherited() const override { return inherited_; }

private:
	void tellListeners();
	void afterForkInChild() noexcept override;

	std::mutex lock_;
	std::condition_variable changed_;
	bool ended_ = false;
	bool inherited_ = false;
	std::optional<Error> error_;
	std::vector<UniqueFd> listeners_;
};

/// Takes a SimulatedFence's socket or a real sync file.
Fence importPollableFence(int fd);

} // namespace ane
