// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/export.h>
#include <ane/unique_fd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace ane
{

/// Memory that the engine can reach. Copies refer to the same memory, which lasts until the last
/// copy, network and job lets go of it.
class Buffer
{
public:
	ANE_EXPORT uint64_t size() const;

	/// False for a dma-buf that was shared read-only.
	ANE_EXPORT bool writable() const;

	/// The memory itself, once the jobs that were started on it have ended. If any of it holds
	/// no result, throws the error of the run that was to write it.
	ANE_EXPORT std::span<std::byte> bytes() const;

	/// The same, but waits for nothing and checks nothing.
	ANE_EXPORT std::span<std::byte> uncheckedBytes() const;

	/// Says that the caller has replaced these bytes through a pointer. Only bytes that held no
	/// result need this.
	ANE_EXPORT void markWritten(uint64_t offset, uint64_t count) const;

	/// A dma-buf for another device or process. A simulated device gives a memory file, which
	/// another simulated device can import.
	ANE_EXPORT UniqueFd exportDmaBuf() const;

	/// For ioctls of your own on Device::fd(). Both are 0 on a simulated device.
	ANE_EXPORT uint32_t handle() const;
	ANE_EXPORT uint64_t mapOffset() const;

	bool operator==(const Buffer &) const = default;

private:
	friend struct Handles;
	class Impl;
	explicit Buffer(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

	std::shared_ptr<Impl> impl_;
};

} // namespace ane
