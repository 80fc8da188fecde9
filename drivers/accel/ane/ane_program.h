/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_PROGRAM_H
#define ANE_PROGRAM_H

#include <linux/cleanup.h>
#include <linux/kref.h>

#include "ane_abi.h"
#include "ane_chain.h"
#include "ane_mapping.h"

/**
 * struct ane_program - A chain of tasks that has been checked, and what it runs on
 * @ref: Held by its id and by its jobs.
 * @ane: The device.
 * @buffer: Holds the kernel's own copy of the tasks. User space can't map it,
 *          and the engine can't write it, so what runs is what was checked.
 * @chain: Points into @buffer, and has what the check found there.
 * @constants: The buffer behind tile 1, which has the weights, or NULL.
 * @constants_offset: Where the tile starts in it.
 * @constants_size: Bytes of constants.
 * @declared: The mask of the tiles in @tiles.
 * @inputs: The mask of the inputs among them.
 * @sizes: The size of each of them, by its index.
 * @tile_count: Elements of @tiles in use.
 * @tiles: The inputs, outputs and scratch space for which every job must bring
 *         a buffer, in the order that the client listed them.
 * @priv: The back end's, once the program is published.
 * @last_run_ns: How long its last job was seen to be running, or 0. The engine's
 *               owner writes it, and paces the next job's polls by it.
 *
 * Apart from @last_run_ns, nothing changes while a job holds the program.
 */
struct ane_program {
	struct kref ref;
	struct ane_device *ane;
	struct ane_mapping *buffer;
	struct ane_chain chain;

	struct ane_mapping *constants;
	u32 constants_offset;
	u32 constants_size;
	u32 declared;
	u32 inputs;
	u32 sizes[ANE_TILE_COUNT];
	u32 tile_count;
	struct drm_ane_tile tiles[ANE_TILE_COUNT];

	void *priv;
	u64 last_run_ns;
};

struct ane_program *ane_program_create(struct ane_client *client, size_t size);
struct ane_program *ane_program_lookup(struct ane_client *client, u32 id);
void ane_program_put(struct ane_program *program);
int ane_program_check(struct ane_program *program, u32 bound);

DEFINE_FREE(ane_program_put, struct ane_program *, ane_program_put(_T))

static inline struct ane_program *ane_program_get(struct ane_program *program)
{
	kref_get(&program->ref);
	return program;
}

int ane_program_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int ane_program_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif
