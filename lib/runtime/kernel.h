// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The device that the kernel's driver provides.
#pragma once

#include "backend.h"
#include "node.h"

#include <unordered_map>

namespace ane
{

class KernelDevice final : public Device::Impl
{
public:
	explicit KernelDevice(Node node);

	DeviceState state() const override;
	int fd() const override { return fd_.get(); }

	Buffer allocate(uint64_t size) override;
	Buffer importDmaBuf(int fd) override;
	Fence importSyncFile(int fd) override;
	Buffer adopt(const Buffer &buffer) override;

	std::unique_ptr<Executable> load(const Program &program, const Buffer &constants,
					 uint64_t offset) override;
	std::unique_ptr<Executable> loadForSubmit(const Program &program);

	/// Returns 0 or the errno.
	[[nodiscard]] int call(unsigned long request, void *argument) const;

	std::shared_ptr<KernelDevice> share()
	{
		return std::static_pointer_cast<KernelDevice>(shared_from_this());
	}

private:
	friend class GemHandle;

	template <typename Answer>
	Answer query(uint32_t type) const;

	UniqueFd fd_;

	/// Importing a buffer that the file already has gives the same handle again, and the
	/// kernel does not count that. The lock also covers the calls that make and close handles.
	std::mutex handlesLock_;
	std::unordered_map<uint32_t, unsigned> handleOwners_;
};

/// A syncobj that holds one fence.
class KernelFence final : public Fence::Impl
{
public:
	/// @p program is the one that the job runs, if that is known.
	KernelFence(std::shared_ptr<KernelDevice> device, std::optional<Program> program);
	KernelFence(const KernelFence &) = delete;
	KernelFence &operator=(const KernelFence &) = delete;
	~KernelFence() override;

	bool wait(std::chrono::nanoseconds timeout) override;
	void throwIfFailed() override;
	UniqueFd exportSyncFile() override;

	const KernelDevice &device() const { return *device_; }
	uint32_t syncobj() const { return syncobj_; }

private:
	static constexpr int unknown = -1;

	std::shared_ptr<KernelDevice> device_;
	std::optional<Program> program_;
	uint32_t syncobj_ = 0;
	std::atomic<int> error_ = unknown;
};

} // namespace ane
