// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * RUN. The program was checked when it was created, so this only compares sizes.
 */

#include <drm/drm_file.h>

#include "ane_client.h"
#include "ane_device.h"
#include "ane_job.h"

#define ANE_RUN_FLAGS		(DRM_ANE_RUN_WAIT | DRM_ANE_RUN_NONBLOCK)
#define ANE_ACCESS_FLAGS	(DRM_ANE_ACCESS_READ | DRM_ANE_ACCESS_WRITE)

static int ane_run_bind(struct ane_job *job, struct drm_file *file,
			const struct drm_ane_binding *arg)
{
	struct ane_binding *binding;

	if (arg->pad || !arg->access || arg->access & ~ANE_ACCESS_FLAGS ||
	    arg->index >= ANE_TILE_COUNT || !(job->program->declared & BIT(arg->index)))
		return -EINVAL;

	binding = &job->bindings[arg->index];
	if (binding->mapping)
		return -EINVAL;

	binding->mapping = ane_gem_lookup(file, arg->handle);
	if (!binding->mapping)
		return -ENOENT;

	if (!IS_ALIGNED(arg->offset, job->client->ane->backend->tile_align) ||
	    !ane_mapping_holds(binding->mapping, arg->offset, 0))
		return -EINVAL;

	binding->offset = arg->offset;
	binding->write = arg->access & DRM_ANE_ACCESS_WRITE;

	return binding->write && !binding->mapping->writable ? -EACCES : 0;
}

static bool ane_run_satisfies(const struct ane_job *job, const struct drm_ane_tile *tile)
{
	const struct ane_binding *binding = &job->bindings[tile->index];
	bool written = tile->role != DRM_ANE_TILE_INPUT ||
		       job->program->chain.written & BIT(tile->index);

	return binding->mapping && (binding->write || !written) &&
	       ane_mapping_holds(binding->mapping, binding->offset, tile->size);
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

		ret = ane_array_read(array, i, &arg, sizeof(arg)) ?: ane_run_bind(job, file, &arg);
		if (ret)
			return ret;
	}

	for (u32 i = 0; i < program->tile_count; i++) {
		if (!ane_run_satisfies(job, &program->tiles[i]))
			return -EINVAL;
	}

	job->bindings[ANE_TILE_CONSTANTS] = (struct ane_binding){
		.mapping = ane_mapping_get(program->constants),
		.offset = program->constants_offset,
		.write = program->chain.written & BIT(ANE_TILE_CONSTANTS),
	};

	return 0;
}

int ane_run_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct ane_client *client = file->driver_priv;
	struct drm_ane_run *args = data;

	if (args->pad || args->flags & ~ANE_RUN_FLAGS)
		return -EINVAL;

	struct ane_program *program __free(ane_program_put) =
		ane_program_lookup(client, args->program);
	if (!program)
		return -ENOENT;

	struct ane_job *job __free(ane_job_put) = ane_job_create(client, program, args->timeout_ms);
	if (IS_ERR(job))
		return PTR_ERR(job);

	return ane_run_bind_all(job, file, &args->bindings) ?:
	       ane_syncs_init(&job->syncs, file, args) ?:
	       ane_job_submit(job, args->flags);
}
