// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A task is a list of register writes, so the engine only ever fetches a copy
 * that was checked and that user space can't change.
 */

#include <linux/capability.h>
#include <linux/slab.h>

#include <drm/drm_file.h>
#include <drm/drm_print.h>

#include "ane_client.h"
#include "ane_device.h"
#include "ane_gem.h"
#include "ane_program.h"

/* An empty program with room for @size bytes of tasks. */
struct ane_program *ane_program_create(struct ane_client *client, size_t size)
{
	struct ane_program *program __free(kfree) = kzalloc_obj(*program, GFP_KERNEL_ACCOUNT);

	if (!program)
		return ERR_PTR(-ENOMEM);

	/* No tested driver maps anything read-only. */
	program->buffer = ane_mapping_create_private(client, size, ane_bringup);
	if (IS_ERR(program->buffer))
		return ERR_CAST(program->buffer);

	kref_init(&program->ref);
	program->ane = client->ane;
	program->chain.words = program->buffer->cpu.vaddr;

	return_ptr(program);
}

static void ane_program_release(struct kref *ref)
{
	struct ane_program *program = container_of(ref, struct ane_program, ref);

	if (program->priv)
		program->ane->backend->withdraw(program);
	ane_mapping_put(program->constants);
	ane_mapping_put(program->buffer);
	kfree(program);
}

void ane_program_put(struct ane_program *program)
{
	if (!IS_ERR_OR_NULL(program))
		kref_put(&program->ref, ane_program_release);
}

struct ane_program *ane_program_lookup(struct ane_client *client, u32 id)
{
	struct ane_program *program;

	xa_lock(&client->programs);
	program = xa_load(&client->programs, id);
	if (program)
		kref_get(&program->ref);
	xa_unlock(&client->programs);

	return program;
}

/* @bound is the mask of the tiles that will have a buffer. */
int ane_program_check(struct ane_program *program, u32 bound)
{
	struct ane_chain *chain = &program->chain;
	struct ane_device *ane = program->ane;
	const char *fault = ane->backend->check(chain);

	if (fault) {
		drm_dbg(&ane->drm, "task %u %s\n", chain->bad_task, fault);
		return -EINVAL;
	}

	/* An unbound tile is address 0, which faults. */
	if (chain->used & ~bound) {
		drm_dbg(&ane->drm, "tile %d has no buffer\n", ffs(chain->used & ~bound) - 1);
		return -EINVAL;
	}

	return 0;
}

static int ane_program_declare_tiles(struct ane_program *program, const struct drm_ane_array *array)
{
	for (u32 i = 0; i < array->count; i++) {
		struct drm_ane_tile *tile = &program->tiles[i];
		int ret = ane_array_read(array, i, tile, sizeof(*tile));

		if (ret)
			return ret;

		if (tile->index <= ANE_TILE_CONSTANTS || tile->index >= ANE_TILE_COUNT ||
		    program->declared & BIT(tile->index) || tile->role > DRM_ANE_TILE_SCRATCH ||
		    !tile->size || tile->size > ANE_MAX_BUFFER_SIZE)
			return -EINVAL;

		program->declared |= BIT(tile->index);
		program->sizes[tile->index] = tile->size;
		if (tile->role == DRM_ANE_TILE_INPUT)
			program->inputs |= BIT(tile->index);
	}

	program->tile_count = array->count;
	return 0;
}

static int ane_program_bind_constants(struct ane_program *program, struct drm_file *file,
				      const struct drm_ane_program_create *args)
{
	if (!args->constants_handle)
		return args->constants_offset || args->constants_size ? -EINVAL : 0;

	program->constants = ane_gem_lookup(file, args->constants_handle);
	if (!program->constants)
		return -ENOENT;

	if (!args->constants_size ||
	    !IS_ALIGNED(args->constants_offset, program->ane->backend->constants_align) ||
	    !ane_mapping_holds(program->constants, args->constants_offset, args->constants_size))
		return -EINVAL;

	program->constants_offset = args->constants_offset;
	program->constants_size = args->constants_size;
	return 0;
}

static int ane_program_check_tile(const struct ane_program *program, u32 tile, u64 size)
{
	if (program->chain.reach[tile] <= size)
		return 0;

	drm_dbg(&program->ane->drm, "task %u needs %llu bytes of tile %u, which has %llu\n",
		program->chain.reach_task[tile], program->chain.reach[tile], tile, size);
	return -ERANGE;
}

/* Where clients share an address space, nothing else keeps a task out of the others' memory. */
static int ane_program_check_reach(const struct ane_program *program)
{
	const struct ane_chain *chain = &program->chain;
	int ret = ane_program_check_tile(program, ANE_TILE_CONSTANTS, program->constants_size);

	for (u32 i = 0; !ret && i < program->tile_count; i++)
		ret = ane_program_check_tile(program, program->tiles[i].index,
					     program->tiles[i].size);
	if (ret || !chain->unbounded || capable(CAP_SYS_RAWIO))
		return ret;

	drm_dbg(&program->ane->drm, "task %u needs CAP_SYS_RAWIO: it %s\n", chain->unbounded_task,
		chain->unbounded);
	return -EPERM;
}

static int ane_program_copy_tasks(struct ane_program *program,
				  const struct drm_ane_program_create *args)
{
	struct ane_chain *chain = &program->chain;
	u32 bound = program->declared | BIT(ANE_TILE_CHAIN);
	int ret;

	if (copy_from_user(chain->words, u64_to_user_ptr(args->tasks), args->tasks_size))
		return -EFAULT;

	chain->size = args->tasks_size;
	chain->count = args->task_count;
	chain->first_size = args->first_task_size;

	if (program->constants)
		bound |= BIT(ANE_TILE_CONSTANTS);

	ret = ane_program_check(program, bound);
	if (ret)
		return ret;

	if (chain->written & BIT(ANE_TILE_CONSTANTS) && !program->constants->writable)
		return -EACCES;

	return ane_program_check_reach(program);
}

int ane_program_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	const struct ane_backend *backend = to_ane(drm)->backend;
	struct ane_client *client = file->driver_priv;
	struct drm_ane_program_create *args = data;
	int ret;

	if (args->flags || args->pad || !args->tasks_size || !args->task_count ||
	    args->tiles.count > ANE_TILE_COUNT)
		return -EINVAL;
	if (args->generation != backend->generation)
		return -ENOEXEC;
	if (args->tasks_size > ANE_MAX_CHAIN_SIZE || args->task_count > ANE_MAX_TASKS)
		return -E2BIG;

	struct ane_program *program __free(ane_program_put) =
		ane_program_create(client, args->tasks_size);
	if (IS_ERR(program))
		return PTR_ERR(program);

	ret = ane_program_declare_tiles(program, &args->tiles);
	if (!ret)
		ret = ane_program_bind_constants(program, file, args);
	if (!ret)
		ret = ane_program_copy_tasks(program, args);
	if (!ret && backend->publish)
		ret = backend->publish(program);
	if (ret)
		return ret;

	ret = xa_alloc(&client->programs, &args->program, program, XA_LIMIT(1, ANE_MAX_PROGRAMS),
		       GFP_KERNEL);
	if (ret)
		return ret == -EBUSY ? -ENOSPC : ret;

	retain_and_null_ptr(program);
	return 0;
}

int ane_program_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct ane_client *client = file->driver_priv;
	struct drm_ane_program_destroy *args = data;
	struct ane_device *ane = to_ane(drm);
	struct ane_program *program;

	if (args->pad)
		return -EINVAL;

	program = xa_erase(&client->programs, args->program);
	if (!program)
		return -ENOENT;

	ane_program_put(program);
	if (ane->backend->await_withdrawals)
		ane->backend->await_withdrawals(ane, MAX_SCHEDULE_TIMEOUT);

	return 0;
}
