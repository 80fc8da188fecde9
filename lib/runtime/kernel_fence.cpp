// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "explain.h"
#include "kernel.h"

#include <fmt/format.h>
#include <linux/sync_file.h>
#include <xf86drm.h>

#include <cerrno>

namespace ane
{

KernelFence::KernelFence(std::shared_ptr<KernelDevice> device, std::optional<Program> program)
	: device_(std::move(device)), program_(std::move(program))
{
	if (drmSyncobjCreate(device_->fd(), 0, &syncobj_) != 0) {
		const int code = errno;
		throw explainCall(*device_, code, "can't make a fence");
	}
}

KernelFence::~KernelFence()
{
	if (!inherited_)
		drmSyncobjDestroy(device_->fd(), syncobj_);
}

bool KernelFence::wait(std::chrono::nanoseconds timeout)
{
	if (error_ != unknown || inherited_)
		return true;

	// The kernel wants a time of CLOCK_MONOTONIC, which is steady_clock.
	std::chrono::nanoseconds deadline = timeout;
	if (timeout != forever && timeout.count() != 0)
		deadline += std::chrono::steady_clock::now().time_since_epoch();

	const int code = -drmSyncobjWait(device_->fd(), &syncobj_, 1, deadline.count(), 0, nullptr);
	if (code != 0 && code != ETIME)
		throw explainCall(*device_, code, "can't wait for a job");
	return code == 0;
}

void KernelFence::learnResult()
{
	if (error_ != unknown)
		return;

	// A syncobj does not tell its fence's error, but a sync file does.
	const UniqueFd file = exportSyncFile();
	sync_file_info answer = {};
	if (drmIoctl(file.get(), SYNC_IOC_FILE_INFO, &answer) != 0) {
		const int code = errno;
		throw Error::system(code, "can't read a job's result");
	}
	if (answer.status != 0)
		error_ = std::max(-answer.status, 0);
}

void KernelFence::beforeFork() noexcept
try {
	if (!inherited_)
		learnResult();
} catch (const Error &) {
	// To the child, the job had not ended.
}

void KernelFence::throwIfFailed()
{
	if (inherited_ && error_ == unknown)
		throw unfinishedAtFork();
	learnResult();
	if (error_ != 0)
		throw program_ ? explainJob(*device_, error_, *program_)
			       : Error::system(error_, "the job behind an imported fence failed");
}

UniqueFd KernelFence::exportSyncFile()
{
	if (inherited_)
		throw Error(ECHILD, "a fence from before fork() can't be exported: export it in "
				    "the parent");

	int fd = -1;
	if (drmSyncobjExportSyncFile(device_->fd(), syncobj_, &fd) != 0) {
		const int code = errno;
		throw explainCall(*device_, code, "can't export a fence");
	}
	return UniqueFd(fd);
}

Fence KernelDevice::importSyncFile(int fd)
{
	auto fence = makeHeir<KernelFence>(share(), std::nullopt);
	if (drmSyncobjImportSyncFile(this->fd(), fence->syncobj(), fd) != 0) {
		const int code = errno;
		if (code == EINVAL)
			throw Error(code, fmt::format("descriptor {} is not a sync file", fd));
		throw explainCall(*this, code, "can't import a fence");
	}
	return Handles::wrap<Fence>(std::move(fence));
}

} // namespace ane
