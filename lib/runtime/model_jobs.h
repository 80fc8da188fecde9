// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A model's programs and buffers on a device, and the jobs that make one run of it.
#pragma once

#include "backend.h"
#include "model_parts.h"

namespace ane
{

/// The end of jobs that each wait for the one before.
class ChainFence final : public FenceImpl
{
public:
	explicit ChainFence(std::vector<Fence> jobs) : jobs_(std::move(jobs)) {}

	bool wait(std::chrono::nanoseconds timeout) override;
	void throwIfFailed() override;
	UniqueFd exportSyncFile() override { return last().exportSyncFile(); }
	bool inherited() const override { return forks_ != forkCount(); }
	FenceImpl &last() override { return implOf(jobs_.back()); }

private:
	const std::vector<Fence> jobs_;
	const unsigned forks_ = forkCount();
	/// Only then are a child's copies of the buffers sure to hold the results.
	std::atomic<bool> seenToEnd_ = false;
};

/// What a simulated device tells of each task of a model, counted over all of its jobs.
using TaskObserver = std::function<void(uint64_t task, std::string_view overflow)>;

/// Knows nothing of what the buffers hold, or whether that is a result.
class ModelJobs
{
public:
	/// With no @p observer, an overflow goes unremarked, as it does on silicon.
	ModelJobs(const Device &device, const ModelParts &parts, const TaskObserver &observer = {});

	/// The caller's, or one that keeps a doubtful program apart.
	const Device &device() const { return device_; }

	const Buffer &buffer(uint32_t index) const { return buffers_[index]; }
	/// Later jobs use @p buffer, which is at least as large, in place of one of the model's.
	void bind(uint32_t index, const Buffer &buffer);

	void run(const RunOptions &options);
	/// Adds each job's fence to @p started, where they stay if a later job is refused.
	void start(const RunOptions &options, std::vector<Fence> &started);

private:
	struct Job {
		Executable *executable;
		std::vector<Tensor> tensors;
		std::shared_ptr<const Stage> stage;
	};

	struct Use {
		size_t job;
		size_t tensor;
	};

	ModelJobs(const Device &device, const ModelParts &parts, const TaskObserver &observer,
		  std::vector<std::shared_ptr<const Code>> codes);
	void prepare(const RunOptions &options) const;

	Device device_;
	std::vector<std::shared_ptr<const Code>> codes_;
	std::vector<std::unique_ptr<Executable>> executables_;
	std::vector<Buffer> buffers_;
	/// For each buffer, the tiles that lie in it.
	std::vector<std::vector<Use>> uses_;
	std::vector<Job> jobs_;
};

} // namespace ane
