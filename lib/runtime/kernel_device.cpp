// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "explain.h"
#include "kernel.h"

#include <ane/text.h>

#include <drm/ane_accel.h>
#include <fmt/format.h>
#include <xf86drm.h>

#include <cerrno>
#include <climits>
#include <cstdlib>

namespace ane
{

int KernelDevice::fd() const
{
	if (!inherited_)
		return fd_.get();

	const std::lock_guard guard(openLock_);
	try {
		if (inherited_)
			fd_ = Node::open(absolutePath_).fd;
	} catch (const Error &error) {
		throw failedAfterFork("the device", error);
	}
	inherited_ = false;
	return fd_.get();
}

void KernelDevice::afterForkInChild() noexcept
{
	fd_ = {};
	inherited_ = true;
	handleOwners_.clear();
	usage_ = {};
}

int KernelDevice::call(unsigned long request, void *argument) const
{
	return drmIoctl(fd(), request, argument) == 0 ? 0 : errno;
}

template <typename Answer>
Answer KernelDevice::query(uint32_t type) const
{
	Answer answer = {};
	drm_ane_query request = { type, sizeof(answer), reinterpret_cast<uintptr_t>(&answer) };
	const int code = call(DRM_IOCTL_ANE_QUERY, &request);

	if (code == EINVAL || code == ENOTTY)
		throw Error(
			EPROTONOSUPPORT,
			fmt::format("{} belongs to another driver named ane, which this library "
				    "can't use: remove that one, then run 'sudo anectl enable'",
				    printable(info.path)));
	if (code != 0)
		throw explainCall(*this, code, "can't query " + printable(info.path));
	return answer;
}

KernelDevice::KernelDevice(Node node, std::shared_ptr<KernelDevice> origin)
	: origin_(std::move(origin)), fd_(std::move(node.fd))
{
	using std::chrono::milliseconds;

	std::array<char, PATH_MAX> resolved{};
	absolutePath_ = realpath(node.path.c_str(), resolved.data()) ? resolved.data() : node.path;
	info.path = std::move(node.path);

	const auto device = query<drm_ane_device_info>(DRM_ANE_QUERY_DEVICE);
	if ((device.features & DRM_ANE_FEATURE_BO_ERRORS) == 0)
		throw Error(EPROTONOSUPPORT,
			    fmt::format("the driver of {} is older than this library, and can't "
					"say which bytes a failed job spoilt: install the module "
					"that came with the library, and load it or reboot",
					printable(info.path)));
	info.chip = device.chip;
	info.generation = static_cast<Generation>(device.generation);
	info.submit = (device.features & DRM_ANE_FEATURE_SUBMIT) != 0;
	info.isolation = (device.features & DRM_ANE_FEATURE_ISOLATION) != 0;
	info.recovery = (device.features & DRM_ANE_FEATURE_RECOVERY) != 0;
	info.firmware = (device.features & DRM_ANE_FEATURE_FIRMWARE) != 0;

	const auto answer = query<drm_ane_limits>(DRM_ANE_QUERY_LIMITS);
	limits = {
		.bufferSize = answer.buffer_size,
		.pinnedSize = answer.pinned_size,
		.devicePinnedSize = answer.device_pinned_size,
		.buffers = answer.buffers,
		.programs = answer.programs,
		.tasks = answer.tasks,
		.chainSize = answer.chain_size,
		.syncs = answer.syncs,
		.queuedJobs = answer.queued_jobs,
		.minTimeout = milliseconds(answer.timeout_min_ms),
		.maxTimeout = milliseconds(answer.timeout_max_ms),
		.defaultTimeout = milliseconds(answer.timeout_default_ms),
	};
}

std::chrono::milliseconds KernelDevice::longestDeadline() const
{
	return std::chrono::milliseconds(
		query<drm_ane_limits>(DRM_ANE_QUERY_LIMITS).timeout_max_ms);
}

std::shared_ptr<DeviceImpl> KernelDevice::quarantine()
{
	// An M1's files each have an address space. On an M2 the driver bounds each task.
	if (dedicated || info.generation != Generation::H13)
		return shared_from_this();

	const ForkGuard guard;
	return makeHeir<KernelDevice>(Node::open(absolutePath_), share());
}

std::shared_ptr<JobOrder> KernelDevice::jobOrder()
{
	if (origin_) {
		std::shared_ptr<JobOrder> order = origin_->jobOrder();
		order->spread = true;
		return order;
	}

	const std::lock_guard guard(lock_);
	std::shared_ptr<JobOrder> order = order_.lock();
	if (!order)
		order_ = order = std::make_shared<JobOrder>();
	return order;
}

KernelDevice::Usage KernelDevice::usage() const
{
	const std::lock_guard guard(lock_);
	return usage_;
}

void KernelDevice::countProgram(const Program &program, int change)
{
	const int64_t page = getpagesize();
	const std::lock_guard guard(lock_);

	usage_.programs += change;
	usage_.buffers += change;
	usage_.bytes += change * ((program.tasksSize() + page - 1) / page * page);
}

DeviceState KernelDevice::state() const
{
	const auto answer = query<drm_ane_state>(DRM_ANE_QUERY_STATE);
	return {
		.powered = (answer.flags & DRM_ANE_STATE_POWERED) != 0,
		.wedged = (answer.flags & DRM_ANE_STATE_WEDGED) != 0,
		.firmwareRunning = (answer.flags & DRM_ANE_STATE_FIRMWARE) != 0,
		.jobs = answer.jobs,
		.busy = std::chrono::nanoseconds(answer.busy_ns),
		.timeouts = answer.timeouts,
		.faults = answer.faults,
		.recoveries = answer.recoveries,
		.pinnedSize = answer.pinned_size,
	};
}

} // namespace ane
