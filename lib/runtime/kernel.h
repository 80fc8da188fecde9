// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The device that the kernel's driver provides.
#pragma once

#include "backend.h"
#include "node.h"

#include <unordered_map>

namespace ane
{

/// Keeps the jobs of one Device in order when quarantine spreads them over several files.
struct JobOrder {
	std::atomic<bool> spread = false;
	ForkSafeMutex lock;
	std::optional<Fence> lastStarted;
};

/// One open file. A child of fork() closes its parent's at once, and opens its own on first use.
class KernelDevice final : public DeviceImpl, public Heir
{
public:
	/// What the file holds through this library, to tell which limit it has met.
	struct Usage {
		uint64_t bytes = 0;
		uint32_t buffers = 0;
		uint32_t programs = 0;
	};

	/// @p origin is the device that this one is a quarantine of.
	explicit KernelDevice(Node node, std::shared_ptr<KernelDevice> origin = {});

	DeviceState state() const override;
	int fd() const override;
	std::chrono::milliseconds longestDeadline() const override;

	Buffer allocate(uint64_t size) override;
	Buffer importDmaBuf(int fd) override;
	Fence importSyncFile(int fd) override;
	Buffer adopt(const Buffer &buffer) override;
	std::shared_ptr<DeviceImpl> quarantine() override;

	std::unique_ptr<Executable> load(std::shared_ptr<const Code> code,
					 const Constants &constants) override;
	std::unique_ptr<Executable> loadForSubmit(const Program &program);

	/// Returns 0 or the errno.
	[[nodiscard]] int call(unsigned long request, void *argument) const;

	std::shared_ptr<KernelDevice> share()
	{
		return std::static_pointer_cast<KernelDevice>(shared_from_this());
	}

	std::shared_ptr<JobOrder> jobOrder();

	Usage usage() const;
	/// @p change is 1 or -1.
	void countProgram(const Program &program, int change);

private:
	friend class GemHandle;

	template <typename Answer>
	Answer query(uint32_t type) const;
	void afterForkInChild() noexcept override;

	std::shared_ptr<KernelDevice> origin_;
	/// The node, whatever becomes of the working folder.
	std::string absolutePath_;
	mutable UniqueFd fd_;
	mutable std::atomic<bool> inherited_ = false;
	mutable ForkSafeMutex openLock_;

	/// Guards those below. It also covers the calls that make and close handles: importing a
	/// buffer that the file already has gives the same handle again, which the kernel does not
	/// count.
	mutable ForkSafeMutex lock_;
	std::unordered_map<uint32_t, unsigned> handleOwners_;
	Usage usage_;
	/// The networks own it, since its fence holds a device.
	std::weak_ptr<JobOrder> order_;
};

/// A syncobj that holds one fence.
class KernelFence final : public FenceImpl, public Heir
{
public:
	/// @p program is the one that the job runs, if that is known.
	KernelFence(std::shared_ptr<KernelDevice> device, std::optional<Program> program);
	~KernelFence() override;

	bool wait(std::chrono::nanoseconds timeout) override;
	void throwIfFailed() override;
	UniqueFd exportSyncFile() override;
	bool inherited() const override { return inherited_; }

	const KernelDevice &device() const { return *device_; }
	uint32_t syncobj() const { return syncobj_; }

private:
	static constexpr int unknown = -1;

	void learnResult();
	void beforeFork() noexcept override;
	void afterForkInChild() noexcept override { inherited_ = true; }

	std::shared_ptr<KernelDevice> device_;
	std::optional<Program> program_;
	uint32_t syncobj_ = 0;
	std::atomic<int> error_ = unknown;
	bool inherited_ = false;
};

} // namespace ane
