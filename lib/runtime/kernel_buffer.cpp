// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "explain.h"
#include "kernel.h"
#include "mapping.h"

#include <drm/ane_accel.h>
#include <fmt/core.h>
#include <xf86drm.h>

#include <cerrno>

#include <fcntl.h>

namespace ane
{

/// Owns one share of a GEM handle.
class GemHandle
{
public:
	/// @p make is the call that gives the handle.
	template <typename Make>
	GemHandle(KernelDevice &device, Make make) : device_(&device)
	{
		const std::lock_guard guard(device.handlesLock_);
		handle_ = make();
		device.handleOwners_[handle_]++;
	}

	GemHandle(GemHandle &&other) noexcept
		: device_(other.device_), handle_(std::exchange(other.handle_, 0))
	{
	}

	~GemHandle()
	{
		if (handle_ == 0)
			return;
		const std::lock_guard guard(device_->handlesLock_);
		const auto owners = device_->handleOwners_.find(handle_);
		if (--owners->second == 0) {
			device_->handleOwners_.erase(owners);
			drmCloseBufferHandle(device_->fd(), handle_);
		}
	}

	uint32_t get() const { return handle_; }

private:
	KernelDevice *device_;
	uint32_t handle_ = 0;
};

namespace
{

class KernelBuffer final : public Buffer::Impl
{
public:
	KernelBuffer(KernelDevice &device, GemHandle handle, uint64_t size, uint64_t mapOffset)
		: Impl(device.share(), size, true), handle_(std::move(handle)),
		  mapOffset_(mapOffset)
	{
	}

	KernelBuffer(KernelDevice &device, GemHandle handle, SharedMemory memory)
		: Impl(device.share(), memory.size, memory.writable), handle_(std::move(handle)),
		  dmaBuf_(std::move(memory.fd))
	{
	}

	/// Scratch space, and buffers that only pass between devices, are never mapped.
	std::span<std::byte> bytes() override
	{
		const std::lock_guard guard(lock_);
		if (!mapping_)
			mapping_.emplace(mapOffset_ != 0 ? device().fd() : dmaBuf_.get(),
					 mapOffset_, size(), writable());
		return mapping_->bytes();
	}

	UniqueFd exportDmaBuf() override
	{
		const std::lock_guard guard(lock_);
		if (!dmaBuf_) {
			int fd = -1;
			if (drmPrimeHandleToFD(device().fd(), handle(), DRM_CLOEXEC | DRM_RDWR,
					       &fd) != 0) {
				const int code = errno;
				throw explainCall(device(), code, "can't export a buffer");
			}
			dmaBuf_ = UniqueFd(fd);
		}
		return duplicate(dmaBuf_.get());
	}

	uint32_t handle() const override { return handle_.get(); }
	uint64_t mapOffset() const override { return mapOffset_; }

private:
	int sharedAs() override
	{
		const std::lock_guard guard(lock_);
		return dmaBuf_.get();
	}

	GemHandle handle_;
	/// 0 for an import, which its exporter maps.
	uint64_t mapOffset_ = 0;

	/// Guards the two below, each of which is set once.
	std::mutex lock_;
	UniqueFd dmaBuf_;
	std::optional<Mapping> mapping_;
};

} // namespace

Buffer KernelDevice::allocate(uint64_t size)
{
	const auto page = static_cast<uint64_t>(getpagesize());
	drm_ane_bo_init request = {};

	request.size = size;
	GemHandle handle(*this, [&] {
		if (const int code = call(DRM_IOCTL_ANE_BO_INIT, &request))
			throw explainCall(*this, code,
					  fmt::format("can't make a buffer of {} bytes", size));
		return request.handle;
	});
	return Buffer(std::make_shared<KernelBuffer>(
		*this, std::move(handle), (size + page - 1) / page * page, request.offset));
}

Buffer KernelDevice::importDmaBuf(int fd)
{
	SharedMemory memory(fd);
	GemHandle handle(*this, [&] {
		uint32_t result = 0;
		if (drmPrimeFDToHandle(fd_.get(), fd, &result) == 0)
			return result;
		const int code = errno;
		if (code == EINVAL)
			throw Error(
				code,
				fmt::format("descriptor {} is not a dma-buf that the engine can "
					    "use; /dev/udmabuf makes one from a memory file",
					    fd));
		throw explainCall(*this, code,
				  fmt::format("can't import a dma-buf of {} bytes", memory.size));
	});
	return Buffer(std::make_shared<KernelBuffer>(*this, std::move(handle), std::move(memory)));
}

Buffer KernelDevice::adopt(const Buffer &buffer)
{
	const Device::Impl &owner = buffer.impl().device();

	if (&owner == this)
		return buffer;
	if (owner.info.simulated)
		throw Error(EINVAL, "the engine can't use a simulated device's buffer");
	return importDmaBuf(buffer.exportDmaBuf().get());
}

} // namespace ane
