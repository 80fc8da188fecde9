// SPDX-License-Identifier: GPL-2.0-only OR MIT

#include <linux/pm_runtime.h>

#include "ane_bo.h"
#include "ane_device.h"
#include "ane_job.h"
#include "ane_query.h"

static void ane_query_device(struct ane_device *ane, struct drm_ane_device_info *info)
{
	*info = (struct drm_ane_device_info){
		.chip = ane->soc->chip,
		.generation = ane->backend->generation,
		.features = ane->features | DRM_ANE_FEATURE_BO_ERRORS,
	};
}

static void ane_query_limits(struct drm_ane_limits *limits)
{
	*limits = (struct drm_ane_limits){
		.buffer_size = ANE_MAX_BUFFER_SIZE,
		.pinned_size = ANE_MAX_PINNED_SIZE,
		.device_pinned_size = ane_bo_pinned_limit(),
		.buffers = ANE_MAX_BUFFERS,
		.programs = ANE_MAX_PROGRAMS,
		.tasks = ANE_MAX_TASKS,
		.chain_size = ANE_MAX_CHAIN_SIZE,
		.syncs = ANE_MAX_SYNCS,
		.queued_jobs = ANE_MAX_QUEUED_JOBS,
		.timeout_min_ms = ane_job_timeout_ms(1),
		.timeout_max_ms = ane_job_timeout_ms(U32_MAX),
		.timeout_default_ms = ane_job_timeout_ms(0),
	};
}

void ane_query_state(struct ane_device *ane, struct drm_ane_state *state)
{
	*state = (struct drm_ane_state){
		.jobs = atomic64_read(&ane->engine.jobs),
		.busy_ns = atomic64_read(&ane->engine.busy_ns),
		.timeouts = atomic64_read(&ane->engine.timeouts),
		.faults = atomic64_read(&ane->engine.faults),
		.recoveries = atomic64_read(&ane->recovery.count),
		.pinned_size = atomic64_read(&ane->pinned_size),
	};

	if (!pm_runtime_status_suspended(ane->dev))
		state->flags |= DRM_ANE_STATE_POWERED;
	if (ane_is_wedged(ane))
		state->flags |= DRM_ANE_STATE_WEDGED;
	if (READ_ONCE(ane->firmware_running))
		state->flags |= DRM_ANE_STATE_FIRMWARE;
}

int ane_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_ane_query *args = data;
	struct ane_device *ane = to_ane(drm);
	u32 room = args->size;
	union {
		struct drm_ane_device_info info;
		struct drm_ane_limits limits;
		struct drm_ane_state state;
	} answer;

	if (room > ANE_MAX_STRUCT_SIZE)
		return -E2BIG;

	switch (args->type) {
	case DRM_ANE_QUERY_DEVICE:
		ane_query_device(ane, &answer.info);
		args->size = sizeof(answer.info);
		break;
	case DRM_ANE_QUERY_LIMITS:
		ane_query_limits(&answer.limits);
		args->size = sizeof(answer.limits);
		break;
	case DRM_ANE_QUERY_STATE:
		ane_query_state(ane, &answer.state);
		args->size = sizeof(answer.state);
		break;
	default:
		return -EINVAL;
	}

	return copy_struct_to_user(u64_to_user_ptr(args->pointer), room, &answer, args->size, NULL);
}
