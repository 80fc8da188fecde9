// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * RUN. The program was checked when it was created, so this only compares sizes.
 */

#include <drm/drm_file.h>

#include "ane_client.h"
#include "ane_device.h"
#include "ane_gem.h"
#include "ane_job.h"
#include "ane_queue.h"
#include "ane_run.h"

#define ANE_RUN_FLAGS		(DRM_ANE_RUN_WAIT | DRM_ANE_RUN_NONBLOCK | DRM_ANE_RUN_CHECK_INPUTS)
#define ANE_ACCESS_FLAGS	(DRM_ANE_ACCESS_READ | DRM_ANE_ACCESS_WRITE)

static int ane_run_bind(struct ane_job *job, struct drm_file *file,
			const struct drm_ane_binding *arg)
{
	const struct ane_program *program = job->program;
	struct ane_mapping *mapping;
	u32 tile = arg->index, size;

	if (arg->pad || !arg->access || arg->access & ~ANE_ACCESS_FLAGS ||
	    tile >= ANE_TILE_COUNT || !(program->declared & ~job->bound & BIT(tile)))
		return -EINVAL;

	mapping = ane_gem_lookup(file, arg->handle);
	if (!mapping)
		return -ENOENT;

	size = program->sizes[tile];
	ane_job_bind(job, tile, mapping, arg->offset, size);

	if (!IS_ALIGNED(arg->offset, program->ane->backend->tile_align) ||
	    !ane_mapping_holds(mapping, arg->offset, size))
		return -EINVAL;
	if (!(arg->access & DRM_ANE_ACCESS_WRITE))
		return 0;

	job->writable |= BIT(tile);
	return mapping->writable ? 0 : -EACCES;
}

static int ane_run_bind_all(struct ane_job *job, struct drm_file *file,
			    const struct drm_ane_array *array)
{
	const struct ane_program *program = job->program;

	if (array->count != program->tile_count)
		return -EINVAL;

	for (u32 i = 0; i < array->count; i++) {
		struct drm_ane_binding arg;
		int ret;

		ret = ane_array_read(array, i, &arg, sizeof(arg));
		if (!ret)
			ret = ane_run_bind(job, file, &arg);
		if (ret)
			return ret;
	}

	/* No tile was bound twice, so each that is declared has been. */
	job->inputs = program->inputs;
	job->outputs = program->declared & ~program->inputs;

	if (program->constants) {
		ane_job_bind(job, ANE_TILE_CONSTANTS, ane_mapping_get(program->constants),
			     program->constants_offset, program->constants_size);
		job->inputs |= BIT(ANE_TILE_CONSTANTS);
		job->writable |= program->chain.written & BIT(ANE_TILE_CONSTANTS);
	}

	return (job->outputs | program->chain.written) & ~job->writable ? -EINVAL : 0;
}

int ane_run_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct ane_client *client = file->driver_priv;
	struct drm_ane_run *args = data;
	struct ane_program *program;
	int ret;

	if (args->pad || args->flags & ~ANE_RUN_FLAGS)
		return -EINVAL;
	if (args->timeout_ms > ANE_TIMEOUT_MAX_MS && args->timeout_ms > READ_ONCE(ane_timeout_ms))
		return -EINVAL;

	program = ane_program_lookup(client, args->program);
	if (!program)
		return -ENOENT;

	struct ane_job *job __free(ane_job_put) = ane_job_create(client, program, args->timeout_ms);
	if (IS_ERR(job))
		return PTR_ERR(job);

	job->check_inputs = args->flags & DRM_ANE_RUN_CHECK_INPUTS;

	ret = ane_run_bind_all(job, file, &args->bindings);
	if (!ret && (args->in_syncs.count || args->out_syncs.count))
		ret = ane_syncs_init(&job->syncs, file, args);
	if (ret)
		return ret;

	return ane_queue_submit(job, args->flags);
}
