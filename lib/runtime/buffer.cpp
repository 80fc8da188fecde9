// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "backend.h"

#include <linux/dma-buf.h>
#include <xf86drm.h>

namespace ane
{

uint64_t Buffer::size() const
{
	return impl_->size();
}

bool Buffer::writable() const
{
	return impl_->writable();
}

std::span<std::byte> Buffer::bytes() const
{
	return impl_->bytes();
}

UniqueFd Buffer::exportDmaBuf() const
{
	return impl_->exportDmaBuf();
}

uint32_t Buffer::handle() const
{
	return impl_->handle();
}

uint64_t Buffer::mapOffset() const
{
	return impl_->mapOffset();
}

void Buffer::Impl::noteStartedJob(const Fence &fence, Access access)
{
	const std::lock_guard guard(jobsLock_);
	everStarted_ = true;
	lastUser_ = fence;
	if (access == Access::Write)
		lastWriter_ = fence;
}

void Buffer::Impl::noteFinishedWrite()
{
	if (!everStarted_)
		return;
	const std::lock_guard guard(jobsLock_);
	lastWriter_.reset();
}

void Buffer::Impl::waitForWriter()
{
	std::unique_lock guard(jobsLock_);
	const std::optional<Fence> writer = lastWriter_;
	guard.unlock();
	if (writer)
		writer->wait();
}

void Buffer::Impl::waitForAllJobs()
{
	std::unique_lock guard(jobsLock_);
	const std::optional<Fence> user = lastUser_;
	if (!user)
		return;
	guard.unlock();
	user->impl().wait(Fence::Impl::forever);

	// Only now, so that another thread that writes the buffer has waited too.
	guard.lock();
	if (lastUser_ && &lastUser_->impl() == &user->impl()) {
		lastUser_.reset();
		lastWriter_.reset();
	}
}

Buffer::Impl::CpuAccess::CpuAccess(Impl &buffer, Access access)
	: dmaBuf_(buffer.sharedAs()),
	  direction_(access == Access::Write ? DMA_BUF_SYNC_RW : DMA_BUF_SYNC_READ)
{
	if (access == Access::Write)
		buffer.waitForAllJobs();
	else
		buffer.waitForWriter();

	// This waits for other devices' jobs, and lets the exporter maintain its caches.
	dma_buf_sync sync = { DMA_BUF_SYNC_START | direction_ };
	if (dmaBuf_ >= 0 && drmIoctl(dmaBuf_, DMA_BUF_IOCTL_SYNC, &sync) != 0) {
		const int code = errno;
		throw Error::system(code, "the dma-buf's exporter refused access by the CPU");
	}
}

Buffer::Impl::CpuAccess::~CpuAccess()
{
	dma_buf_sync sync = { DMA_BUF_SYNC_END | direction_ };
	if (dmaBuf_ >= 0)
		drmIoctl(dmaBuf_, DMA_BUF_IOCTL_SYNC, &sync);
}

} // namespace ane
