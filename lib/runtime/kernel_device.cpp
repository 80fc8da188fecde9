// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "explain.h"
#include "kernel.h"

#include <ane/text.h>

#include <drm/ane_accel.h>
#include <fmt/core.h>
#include <xf86drm.h>

#include <cerrno>

namespace ane
{

int KernelDevice::call(unsigned long request, void *argument) const
{
	return drmIoctl(fd_.get(), request, argument) == 0 ? 0 : errno;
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

KernelDevice::KernelDevice(Node node) : fd_(std::move(node.fd))
{
	using std::chrono::milliseconds;

	info.path = std::move(node.path);

	const auto device = query<drm_ane_device_info>(DRM_ANE_QUERY_DEVICE);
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
