// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the kernel's device and the simulated one each provide.
#pragma once

#include "diagnosis.h"
#include "handles.h"
#include "memory.h"

#include <ane/device.h>

namespace ane
{

/// A program that may be loaded, with its tasks: the file may change while a network lives.
struct Code {
	/// Throws ERANGE for a task that is certain to reach past its buffer.
	explicit Code(const Program &source);

	Access accessTo(const Tile &tile) const
	{
		return tile.role != Role::Input || written[tile.index] ? Access::Write
								       : Access::Read;
	}

	const Program program;
	const Chain chain;
	/// Whether every access is known to stay within its tile.
	const bool understood;
	const TileSet written;
};

/// Tile 1.
struct Constants {
	Buffer buffer;
	Range range;
};

/// Marks a job as one of a model's, which is not cancelled for spoilt bytes: the model keeps its
/// own account. Only a simulated device looks inside.
struct Stage {
	/// Scratch that holds nothing when the job starts.
	std::vector<Buffer> stale;
	/// Is told how the job has overflowed, if it has, and may throw.
	std::function<void(uint32_t task, std::string_view overflow)> afterTask;
};

/// A program as a device holds it. The tensors are those of all of its tiles.
class Executable
{
public:
	virtual ~Executable() = default;

	virtual void run(std::span<const Tensor> tensors, const RunOptions &options,
			 const std::shared_ptr<const Stage> &stage) = 0;
	virtual Fence start(std::span<const Tensor> tensors, const RunOptions &options,
			    const std::shared_ptr<const Stage> &stage) = 0;
};

class Device::Impl : public std::enable_shared_from_this<DeviceImpl>
{
public:
	virtual ~Impl() = default;

	virtual DeviceState state() const = 0;
	virtual int fd() const = 0;
	/// Limits::maxTimeout as it is now: root can change it.
	virtual std::chrono::milliseconds longestDeadline() const { return limits.maxTimeout; }

	virtual Buffer allocate(uint64_t size) = 0;
	virtual Buffer importDmaBuf(int fd) = 0;
	virtual Fence importSyncFile(int fd) = 0;

	/// The same memory, as this device can bind it.
	virtual Buffer adopt(const Buffer &buffer) = 0;

	/// A device from which a stray access reaches no other network's memory.
	virtual std::shared_ptr<Impl> quarantine() { return shared_from_this(); }

	virtual std::unique_ptr<Executable> load(std::shared_ptr<const Code> code,
						 const Constants &constants) = 0;

	DeviceInfo info;
	Limits limits;
	/// It will never hold a second network.
	bool dedicated = false;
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
	/// The job is the parent's. It counts as ended, and as failed if it had not ended at
	/// fork().
	virtual bool inherited() const { return false; }
	/// The device's own fence, where this one stands for several jobs.
	virtual Impl &last() { return *this; }

	/// What throwIfFailed() throws.
	std::optional<Error> failure();
};

/// Memory as one device knows it.
class Buffer::Impl
{
public:
	Impl(std::shared_ptr<DeviceImpl> device, std::shared_ptr<Memory> memory)
		: device_(std::move(device)), memory_(std::move(memory))
	{
	}
	virtual ~Impl() = default;

	DeviceImpl &device() const { return *device_; }
	Memory &memory() const { return *memory_; }
	const std::shared_ptr<Memory> &shareMemory() const { return memory_; }

	virtual uint32_t handle() { return 0; }
	virtual uint64_t mapOffset() { return 0; }

private:
	std::shared_ptr<DeviceImpl> device_;
	std::shared_ptr<Memory> memory_;
};

inline Memory &memoryOf(const Tensor &tensor)
{
	return implOf(tensor.buffer()).memory();
}

inline Range rangeOf(const Tensor &tensor)
{
	return { tensor.offset(), tensor.tile().size };
}

/// A tile's offset in its buffer is a multiple of this.
constexpr uint64_t tileAlignment(Generation generation)
{
	return generation == Generation::H13 ? 64 : 0x4000;
}

constexpr uint64_t constantsAlignment(Generation generation)
{
	return generation == Generation::H13 ? 16 : 0x4000;
}

/// Throws EINVAL, with the limit, for a deadline that the device would refuse.
void requireDeadline(const DeviceImpl &device, const Program &program,
		     std::chrono::milliseconds timeout);

/// The same for all that a job can be refused for, before it is submitted.
void requireOptions(const Device &device, const Program &program, const RunOptions &options);

std::shared_ptr<const Code> examine(const Program &program);
/// Reads them from the program's file straight into a new buffer.
Constants loadConstants(const Device &device, const Code &code);

/// Gives each tile a buffer. @p constants are given if the user can reach them.
Network makeNetwork(const Device &device, std::shared_ptr<const Code> code,
		    std::optional<Constants> constants, std::unique_ptr<Executable> executable);

std::shared_ptr<DeviceImpl> makeSimulatedDevice(std::optional<Generation> generation);

} // namespace ane
