// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Between two users' jobs, the driver calls a program of its own that overwrites
 * all that a task could read of the last job. A power cycle would do too, but it
 * costs a boot of the firmware, and on most chips has never been tried.
 */

#include <linux/iopoll.h>

#include "ane_client.h"
#include "ane_h14_call.h"
#include "ane_h14_check.h"
#include "ane_h14_heap.h"
#include "ane_h14_program.h"
#include "ane_h14_wipe.h"
#include "ane_h14_wiper.h"
#include "ane_job.h"

#define H14_WIPE_POLL_US	50

static int ane_h14_wiper_build(struct ane_h14 *h14, struct ane_program *program)
{
	struct ane_h14_program *own;
	int ret;

	ret = ane_h14_ensure_buffer(h14, &program->constants, ANE_H14_WIPE_CONSTANTS_SIZE);
	if (ret)
		return ret;

	program->constants_size = ANE_H14_WIPE_CONSTANTS_SIZE;
	program->tiles[program->tile_count++] = (struct drm_ane_tile){
		ANE_H14_WIPE_INPUT_TILE, DRM_ANE_TILE_INPUT, ANE_H14_WIPE_INPUT_SIZE
	};
	program->tiles[program->tile_count++] = (struct drm_ane_tile){
		ANE_H14_WIPE_OUTPUT_TILE, DRM_ANE_TILE_OUTPUT, ANE_H14_WIPE_OUTPUT_SIZE
	};

	ane_h14_write_wipe_constants(program->constants->cpu.vaddr);
	ane_h14_write_wipe(&program->chain);
	if (WARN_ON_ONCE(ane_h14_check(&program->chain)))
		return -EINVAL;

	ret = ane_h14_program_init(program);
	if (ret)
		return ret;

	/* In the firmware's part of the space, entering them later might have to allocate. */
	own = program->priv;
	ret = ane_mapping_enter_for_good(own->parts[H14_PART_SECTIONS]);
	return ret ? ret : ane_mapping_enter_for_good(own->parts[H14_PART_TEXT]);
}

/* Gets all the memory for a wipe, since a fence waits for one. Needs ane_h14_boot_prepare(). */
int ane_h14_wiper_prepare(struct ane_h14 *h14)
{
	struct ane_h14_wiper *wiper = &h14->wiper;
	int ret;

	if (wiper->program)
		return 0;

	ret = ane_h14_ensure_buffer(h14, &wiper->input, ANE_H14_WIPE_INPUT_SIZE);
	if (!ret)
		ret = ane_h14_ensure_buffer(h14, &wiper->output, ANE_H14_WIPE_OUTPUT_SIZE);
	if (ret)
		return ret;

	struct ane_program *program __free(ane_program_put) =
		ane_program_create(h14->client, ANE_H14_WIPE_CHAIN_SIZE);
	if (IS_ERR(program))
		return PTR_ERR(program);

	ret = ane_h14_wiper_build(h14, program);
	if (!ret)
		wiper->program = no_free_ptr(program);

	return ret;
}

/* The device is gone. A firmware that could not be stopped may be in the middle of a wipe. */
void ane_h14_wiper_fini(struct ane_h14 *h14)
{
	bool running = h14->ane->firmware_running;
	void (*release)(struct ane_mapping *) = running ? ane_mapping_abandon : ane_mapping_put;

	release(h14->wiper.input);
	release(h14->wiper.output);
	ane_program_put(h14->wiper.program);
}

static int ane_h14_wiper_call(struct ane_h14 *h14)
{
	const struct ane_binding bindings[ANE_TILE_COUNT] = {
		[ANE_H14_WIPE_INPUT_TILE] = { h14->wiper.input },
		[ANE_H14_WIPE_OUTPUT_TILE] = { h14->wiper.output },
	};
	int ret;

	ane_h14_call_start(h14->wiper.program, bindings);
	if (read_poll_timeout(ane_h14_call_poll, ret, ret != -EINPROGRESS, H14_WIPE_POLL_US,
			      H14_COMMAND_TIMEOUT_MS * USEC_PER_MSEC, false, h14))
		return ane_h14_blame(h14, "it did not finish a wipe", -ETIMEDOUT);

	return ret;
}

int ane_h14_wipe(struct ane_device *ane, struct ane_job *job)
{
	struct ane_h14_program *next = job->program->priv;
	struct ane_h14 *h14 = ane->priv;
	struct ane_h14_program *own = h14->wiper.program->priv;
	int ret;

	/* If a program must go to make room for ours, it is the oldest, and so not that one. */
	own->period = 0;
	if (ane_h14_is_resident(next))
		ane_h14_touch(h14, next);

	ret = ane_h14_make_resident(h14->wiper.program);
	if (ret)
		return ret;

	ret = ane_h14_wiper_call(h14);
	if (ret) {
		ane_recover(ane, NULL, ret);
		return -EIO;
	}

	if (ane_h14_call_went_wrong(h14)) {
		ret = -EIO;
		ane_coredump_publish(ane, ane_coredump_take(ane, NULL, ret));
	}
	ane_h14_call_end(h14);
	return ret;
}
