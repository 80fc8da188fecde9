/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_PROGRAM_H
#define ANE_PROGRAM_H

#include <linux/cleanup.h>
#include <linux/kref.h>

#include "ane_abi.h"
#include "ane_chain.h"
#include "ane_mapping.h"

/**
 * struct ane_program - A private, checked copy of a chain of tasks
 * @ref: Held by its id and by its jobs.
 * @ane: The device.
 * @buffer: Holds the copy, which the engine can only read.
 * @chain: The copy, and what the check found in it.
 * @constants: The buffer behind tile 1, or NULL.
 * @constants_offset: Where the tile starts in it.
 * @constants_size: Bytes of constants.
 * @declared: The tiles that a job must bind.
 * @tile_count: Their number.
 * @tiles: Them, in the order that the client gave.
 * @priv: The back end's, once the program is published.
 * @last_run_ns: How long its last job was seen to be running, or 0. Belongs to
 *               the engine's owner.
 *
 * Nothing else changes while a job holds the program.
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

int ane_program_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int ane_program_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif
