// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the kernel's device and the simulated one each provide.
#pragma once

#include <ane/device.h>

#include <atomic>
#include <mutex>

namespace ane
{

/// A program as a device holds it. The tensors are those of all of its tiles.
class Executable
{
public:
	virtual ~Executable() = default;

	virtual void run(std::span<const Tensor> tensors, const RunOptions &options) = 0;
	virtual Fence start(std::span<const Tensor> tensors, const RunOptions &options) = 0;
};

class Device::Impl : public std::enable_shared_from_this<Device::Impl>
{
public:
	virtual ~Impl() = default;

	virtual DeviceState state() const = 0;
	virtual int fd() const = 0;

	virtual Buffer allocate(uint64_t size) = 0;
	virtual Buffer importDmaBuf(int fd) = 0;
	virtual Fence importSyncFile(int fd) = 0;

	/// The same memory, as this device can bind it.
	virtual Buffer adopt(const Buffer &buffer) = 0;

	virtual std::unique_ptr<Executable> load(const Program &program, const Buffer &constants,
						 uint64_t offset) = 0;

	DeviceInfo info;
	Limits limits;
};

class Fence::Impl
{
public:
	static constexpr auto forever = std::chrono::nanoseconds::max();

	virtual ~Impl() = default;

	/// Whether the job ended in time.
	virtual bool wait(std::chrono::nanoseconds timeout) = 0;
	/// For a job that has ended.
	virtual void throwIfFailed() = 0;
	virtual UniqueFd exportSyncFile() = 0;
};

class Buffer::Impl
{
public:
	enum class Access {
		Read,
		Write,
	};

	/// Holds the CPU's turn at the buffer. It begins once the jobs in its way have ended.
	class CpuAccess
	{
	public:
		CpuAccess(Impl &buffer, Access access);
		CpuAccess(const CpuAccess &) = delete;
		CpuAccess &operator=(const CpuAccess &) = delete;
		~CpuAccess();

	private:
		int dmaBuf_;
		uint64_t direction_;
	};

	Impl(std::shared_ptr<Device::Impl> device, uint64_t size, bool writable)
		: device_(std::move(device)), size_(size), writable_(writable)
	{
	}
	virtual ~Impl() = default;

	Device::Impl &device() const { return *device_; }
	uint64_t size() const { return size_; }
	bool writable() const { return writable_; }

	virtual std::span<std::byte> bytes() = 0;
	virtual UniqueFd exportDmaBuf() = 0;
	virtual uint32_t handle() const { return 0; }
	virtual uint64_t mapOffset() const { return 0; }

	void noteStartedJob(const Fence &fence, Access access);
	/// A blocking job wrote the buffer, so the result of an earlier writer no longer matters.
	void noteFinishedWrite();

private:
	/// The dma-buf through which other devices see the buffer, or -1.
	virtual int sharedAs() { return -1; }

	void waitForWriter();
	void waitForAllJobs();

	std::shared_ptr<Device::Impl> device_;
	uint64_t size_;
	bool writable_;

	/// One device's jobs end in order, so the last of each kind stands for all.
	std::mutex jobsLock_;
	std::optional<Fence> lastUser_;
	std::optional<Fence> lastWriter_;
	/// Keeps the lock out of a program that only makes blocking runs.
	std::atomic<bool> everStarted_ = false;
};

/// A tile's offset in its buffer is a multiple of this.
constexpr uint64_t tileAlignment(Generation generation)
{
	return generation == Generation::H13 ? 64 : 0x4000;
}

constexpr uint64_t constantsAlignment(Generation generation)
{
	return generation == Generation::H13 ? 16 : 0x4000;
}

/// Gives each tile a buffer.
Network makeNetwork(const Device &device, const Program &program,
		    std::unique_ptr<Executable> executable);

std::shared_ptr<Device::Impl> makeSimulatedDevice(std::optional<Generation> generation);

} // namespace ane
