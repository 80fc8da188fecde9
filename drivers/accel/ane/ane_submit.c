// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * SUBMIT, the interface of earlier drivers: copy and check the chain, run it, wait.
 */

#include <linux/dma-buf.h>

#include <drm/drm_file.h>

#include "ane_client.h"
#include "ane_device.h"
#include "ane_gem.h"
#include "ane_h13_check.h"
#include "ane_job.h"
#include "ane_queue.h"
#include "ane_submit.h"

static bool ane_submit_well_formed(const struct drm_ane_submit *args)
{
	return !args->pad && !args->handles[ANE_TILE_CONSTANTS] && args->tsk_size &&
	       args->td_count && args->td_count <= ANE_MAX_TASKS &&
	       args->td_size >= ANE_H13_MIN_TASK_SIZE && args->td_size <= ANE_H13_MAX_TASK_SIZE;
}

/* We can't know how a foreign buffer may be read. */
static bool ane_submit_can_copy(struct ane_mapping *mapping)
{
	return mapping && !drm_gem_is_imported(ane_bo_gem(mapping->bo));
}

/* Takes the file's chain buffer, or makes one if that is too small or another thread has it. */
static struct ane_program *ane_submit_take_chain(struct ane_client *client, size_t size)
{
	struct ane_program *program = xchg(&client->submit_chain, NULL);

	if (program && ane_mapping_size(program->buffer) >= size)
		return program;

	ane_program_put(program);
	return ane_program_create(client, size);
}

/* The first task comes from its own buffer, and the engine finds the others from there. */
static void ane_submit_copy_chain(struct ane_program *program, const struct drm_ane_submit *args,
				  struct ane_mapping *first, struct ane_mapping *tasks, u32 size)
{
	struct ane_chain *chain = &program->chain;

	if (chain->size != size || chain->count != args->td_count)
		program->last_run_ns = 0;

	chain->size = size;
	chain->count = args->td_count;
	chain->first_size = args->td_size;

	ane_bo_read(first->bo, 0, chain->words, args->td_size);
	ane_bo_read(tasks->bo, args->td_size, (void *)chain->words + args->td_size,
		    size - args->td_size);
}

/* The call gives no sizes, so a tile is the rest of its buffer. */
static void ane_submit_bind_tile(struct ane_job *job, unsigned int tile,
				 struct ane_mapping *mapping, u32 offset)
{
	ane_job_bind(job, tile, mapping, offset, ane_mapping_size(mapping) - offset);
	if (mapping->writable)
		job->writable |= BIT(tile);
}

static int ane_submit_bind(struct ane_job *job, struct drm_file *file,
			   const struct drm_ane_submit *args, struct ane_mapping *tasks)
{
	const struct ane_chain *chain = &job->program->chain;
	const u32 *handles = args->handles;
	int ret;

	ane_submit_bind_tile(job, ANE_TILE_CONSTANTS, ane_mapping_get(tasks),
			     round_up(args->tsk_size, ANE_CMD_GRAN));

	for (unsigned int i = ANE_TILE_CONSTANTS + 1; i < ANE_TILE_COUNT; i++) {
		struct ane_mapping *mapping;

		if (!handles[i])
			continue;

		mapping = ane_gem_lookup(file, handles[i]);
		if (!mapping)
			return -EINVAL;
		ane_submit_bind_tile(job, i, mapping, 0);
	}

	ret = ane_program_check(job->program, job->bound);
	if (ret)
		return ret;

	job->outputs = chain->written & ~BIT(ANE_TILE_CONSTANTS);
	job->inputs = chain->used & ~job->outputs & ~BIT(ANE_TILE_CHAIN);

	return chain->written & ~job->writable ? -EACCES : 0;
}

/* As the tested drivers do, and with their risk: what runs may differ from what was checked. */
static void ane_submit_bypass_copy(struct ane_job *job, struct ane_mapping *first,
				   struct ane_mapping *tasks)
{
	struct ane_binding *binding = &job->bindings[ANE_TILE_CHAIN];

	ane_mapping_put(binding->mapping);
	binding->mapping = ane_mapping_get(tasks);
	job->first_task = ane_mapping_get(first);
}

int ane_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct ane_client *client = file->driver_priv;
	struct drm_ane_submit *args = data;
	u32 size;
	int ret;

	if (!(to_ane(drm)->features & DRM_ANE_FEATURE_SUBMIT))
		return -EOPNOTSUPP;
	if (!ane_submit_well_formed(args))
		return -EINVAL;

	struct ane_mapping *tasks __free(ane_mapping_put) =
		ane_gem_lookup(file, args->handles[ANE_TILE_CHAIN]);
	struct ane_mapping *first __free(ane_mapping_put) = ane_gem_lookup(file, args->btsp_handle);

	if (!ane_submit_can_copy(tasks) || !ane_submit_can_copy(first) ||
	    args->tsk_size >= ane_mapping_size(tasks))
		return -EINVAL;
	if (args->tsk_size > ANE_MAX_CHAIN_SIZE)
		return -E2BIG;
	size = max_t(u32, args->tsk_size, args->td_size);

	struct ane_program *program __free(ane_program_put) = ane_submit_take_chain(client, size);
	if (IS_ERR(program))
		return PTR_ERR(program);

	struct ane_job *job __free(ane_job_put) =
		ane_job_create(client, ane_program_get(program), 0);
	if (IS_ERR(job))
		return PTR_ERR(job);

	ane_submit_copy_chain(program, args, first, tasks, size);
	ret = ane_submit_bind(job, file, args, tasks);
	if (!ret) {
		if (ane_bringup)
			ane_submit_bypass_copy(job, first, tasks);

		/* After an error the engine may still be reading the chain. */
		ret = ane_queue_submit(job, DRM_ANE_RUN_WAIT);
		if (ret)
			return ret;
	}

	program = xchg(&client->submit_chain, program);
	return ret;
}
