// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "explain.h"
#include "kernel.h"

#include <drm/ane_accel.h>
#include <fmt/format.h>
#include <linux/dma-buf.h>
#include <xf86drm.h>

#include <cerrno>

#include <fcntl.h>

namespace ane
{

/// Owns one share of a GEM handle.
class GemHandle
{
public:
	/// @p make is the call that gives the handle: it returns 0 or an errno.
	template <typename Make>
	GemHandle(KernelDevice &device, uint64_t size, const char *verb, Make make)
		: device_(device), size_(size)
	{
		std::unique_lock guard(device.lock_);
		if (const int code = make(handle_)) {
			guard.unlock();
			throw explainCall(device, code,
					  fmt::format("can't {} a buffer of {} bytes", verb, size),
					  size);
		}
		if (device.handleOwners_[handle_]++ == 0) {
			device.usage_.buffers++;
			device.usage_.bytes += size;
		}
	}

	GemHandle(KernelDevice &device, uint64_t size, int dmaBuf)
		: GemHandle(device, size, "import", [&](uint32_t &handle) {
			  return drmPrimeFDToHandle(device.fd(), dmaBuf, &handle) == 0 ? 0 : errno;
		  })
	{
	}

	GemHandle(const GemHandle &) = delete;
	GemHandle &operator=(const GemHandle &) = delete;

	~GemHandle()
	{
		if (inherited())
			return;
		const std::lock_guard guard(device_.lock_);
		const auto owners = device_.handleOwners_.find(handle_);
		if (--owners->second == 0) {
			device_.handleOwners_.erase(owners);
			device_.usage_.buffers--;
			device_.usage_.bytes -= size_;
			drmCloseBufferHandle(device_.fd(), handle_);
		}
	}

	uint32_t get() const { return handle_; }
	bool inherited() const { return forks_ != forkCount(); }

private:
	KernelDevice &device_;
	uint64_t size_;
	uint32_t handle_ = 0;
	unsigned forks_ = forkCount();
};

namespace
{

class KernelMemory final : public Memory
{
public:
	KernelMemory(KernelDevice &home, uint64_t size)
		: Memory(size, true, false), home_(home.share())
	{
		recreate();
	}

	KernelMemory(KernelDevice &home, SharedMemory memory)
		: Memory(memory.size, memory.writable, true), home_(home.share()),
		  handle_(std::in_place, home, memory.size, memory.fd.get()),
		  dmaBuf_(std::move(memory.fd)), shared_(true)
	{
	}

	const KernelDevice &home() const { return *home_; }

	uint32_t handle()
	{
		claim();
		return homeHandle();
	}

	uint64_t mapOffset()
	{
		claim();
		return mapOffset_;
	}

	/// For another of the library's own files.
	UniqueFd lend()
	{
		claim();
		const std::lock_guard guard(lock_);
		return exportFd();
	}

private:
	uint32_t homeHandle() const { return handle_ ? handle_->get() : 0; }

	void recreate() override
	{
		drm_ane_bo_init request = {};

		request.size = size();
		handle_.emplace(*home_, size(), "make", [&](uint32_t &handle) {
			const int code = home_->call(DRM_IOCTL_ANE_BO_INIT, &request);
			handle = request.handle;
			return code;
		});
		mapOffset_ = request.offset;
	}

	void disown() noexcept override
	{
		handle_.reset();
		dmaBuf_ = {};
		shared_ = false;
	}

	Place place() override
	{
		return { mapOffset_ != 0 ? home_->fd() : dmaBuf_.get(), mapOffset_ };
	}

	UniqueFd exportFd() override
	{
		if (!dmaBuf_) {
			int fd = -1;
			if (drmPrimeHandleToFD(home_->fd(), homeHandle(), DRM_CLOEXEC | DRM_RDWR,
					       &fd) != 0) {
				const int code = errno;
				throw explainCall(*home_, code, "can't export a buffer");
			}
			dmaBuf_ = UniqueFd(fd);
			shared_ = true;
		}
		return duplicate(dmaBuf_.get());
	}

	bool shared() const override { return shared_; }

	/// This waits for other devices' jobs, and lets the exporter maintain its caches. Our own
	/// driver refuses a mere read if any byte is spoilt, though ours may be good, and takes a
	/// mere write to mean that all were replaced.
	Access begin(Range /*range*/, Access access) override
	{
		if (access == Access::Read && sync(DMA_BUF_SYNC_START, Access::Read) == 0)
			return Access::Read;
		if (const int code = sync(DMA_BUF_SYNC_START, Access::Write))
			throw Error::system(code,
					    "the dma-buf's exporter refused access by the CPU");
		return Access::Write;
	}

	void end(Access granted) noexcept override { sync(DMA_BUF_SYNC_END, granted); }

	int sync(uint64_t edge, Access access) const
	{
		dma_buf_sync request = { edge | (access == Access::Write ? DMA_BUF_SYNC_RW
									 : DMA_BUF_SYNC_READ) };
		return drmIoctl(dmaBuf_.get(), DMA_BUF_IOCTL_SYNC, &request) == 0 ? 0 : errno;
	}

	int getError(Range range) override
	{
		drm_ane_bo_error request = { homeHandle(), 0, range.offset, range.size };

		if (const int code = home_->call(DRM_IOCTL_ANE_BO_GET_ERROR, &request))
			throw explainCall(*home_, code,
					  "can't tell whether a buffer holds a result");
		return static_cast<int>(request.error);
	}

	void setError(Range range, int error) override
	{
		drm_ane_bo_error request = { homeHandle(), static_cast<uint32_t>(error),
					     range.offset, range.size };

		if (const int code = home_->call(DRM_IOCTL_ANE_BO_SET_ERROR, &request))
			throw explainCall(*home_, code, "can't record what a buffer holds");
	}

	std::shared_ptr<KernelDevice> home_;
	std::optional<GemHandle> handle_;
	/// 0 for an import, which its exporter maps.
	uint64_t mapOffset_ = 0;
	/// It does not change while shared_ is set.
	UniqueFd dmaBuf_;
	std::atomic<bool> shared_ = false;
};

/// Memory on the file that made or imported it.
class HomeBuffer final : public BufferImpl
{
public:
	using Impl::Impl;

	uint32_t handle() override { return static_cast<KernelMemory &>(memory()).handle(); }
	uint64_t mapOffset() override { return static_cast<KernelMemory &>(memory()).mapOffset(); }
};

/// Memory of another file in this process. A child's copies of the two still share it.
class BorrowedBuffer final : public BufferImpl
{
public:
	using Impl::Impl;

	uint32_t handle() override
	{
		const std::lock_guard guard(lock_);
		if (handle_ && !handle_->inherited())
			return handle_->get();
		const UniqueFd dmaBuf = static_cast<KernelMemory &>(memory()).lend();
		return handle_
			.emplace(static_cast<KernelDevice &>(device()), memory().size(),
				 dmaBuf.get())
			.get();
	}

private:
	ForkSafeMutex lock_;
	std::optional<GemHandle> handle_;
};

} // namespace

Buffer KernelDevice::allocate(uint64_t size)
{
	const auto page = static_cast<uint64_t>(getpagesize());

	return Handles::wrap<Buffer>(std::make_shared<HomeBuffer>(
		share(), makeHeir<KernelMemory>(*this, (size + page - 1) / page * page)));
}

Buffer KernelDevice::importDmaBuf(int fd)
try {
	return Handles::wrap<Buffer>(std::make_shared<HomeBuffer>(
		share(), makeHeir<KernelMemory>(*this, SharedMemory(fd))));
} catch (const Error &error) {
	if (error.code() != EINVAL)
		throw;
	throw Error(EINVAL, fmt::format("descriptor {} is not a dma-buf that the engine can use; "
					"/dev/udmabuf makes one from a memory file",
					fd));
}

Buffer KernelDevice::adopt(const Buffer &buffer)
{
	const BufferImpl &theirs = implOf(buffer);

	if (&theirs.device() == this)
		return buffer;
	if (theirs.device().info.simulated)
		throw Error(EINVAL, "the engine can't use a simulated device's buffer");
	if (&static_cast<KernelMemory &>(theirs.memory()).home() == this)
		return Handles::wrap<Buffer>(
			std::make_shared<HomeBuffer>(share(), theirs.shareMemory()));

	auto borrowed = std::make_shared<BorrowedBuffer>(share(), theirs.shareMemory());
	borrowed->handle();
	return Handles::wrap<Buffer>(std::move(borrowed));
}

} // namespace ane
