/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_PROGRAM_H
#define ANE_H14_PROGRAM_H

#include "ane_h14_device.h"
#include "ane_program.h"

enum ane_h14_part {
	H14_PART_SECTIONS,
	H14_PART_TEXT,
	H14_PART_CONSTANTS,
	H14_PART_COUNT
};

/**
 * struct ane_h14_argument - One buffer of a call
 * @tile: The tile that it comes from.
 * @id: The firmware's name for it.
 * @is_output: It is an output.
 * @size: Its size, in whole pages.
 */
struct ane_h14_argument {
	u8 tile;
	u8 id;
	bool is_output;
	u32 size;
};

/**
 * struct ane_h14_program - What the firmware needs of a program
 * @link: In &ane_h14.resident, or empty.
 * @loader_link: In a list of the loader's, once the program has been withdrawn.
 * @parts: Its memory, which is mapped while it is resident.
 * @arguments: The buffers of a call: inputs, outputs, then scratch.
 * @argument_count: Their number.
 * @id: The firmware's name for it, while it is resident.
 * @process: The same for its one process, or %H14_NO_ID.
 * @last_turn: The value of &ane_h14.turn when it was last used.
 * @period: The turns from the use before to that one.
 *
 * @link, and all from @id on, belong to the engine's owner.
 */
struct ane_h14_program {
	struct list_head link;
	struct list_head loader_link;
	struct ane_mapping *parts[H14_PART_COUNT];
	struct ane_h14_argument arguments[ANE_TILE_COUNT];
	u32 argument_count;
	u32 id;
	u32 process;
	u64 last_turn;
	u64 period;
};

int ane_h14_program_init(struct ane_program *program);
void ane_h14_program_free(struct ane_h14_program *own);
int ane_h14_make_resident(struct ane_program *program);
int ane_h14_evict(struct ane_h14 *h14, struct ane_h14_program *own);
int ane_h14_evict_another(struct ane_h14 *h14, struct ane_h14_program *keep);
int ane_h14_enter(struct ane_h14 *h14, struct ane_h14_program *keep,
		  struct ane_mapping *const *mappings, unsigned int count);
int ane_h14_take_late_reply(struct ane_h14 *h14);
void ane_h14_forget_programs(struct ane_h14 *h14);
void ane_h14_programs_fini(struct ane_h14 *h14);

static inline bool ane_h14_is_resident(const struct ane_h14_program *own)
{
	return !list_empty(&own->link);
}

/* Notes a use of a resident program. */
static inline void ane_h14_touch(struct ane_h14 *h14, struct ane_h14_program *own)
{
	list_move_tail(&own->link, &h14->resident);
	if (own->last_turn == h14->turn)
		return;

	h14->turn++;
	own->period = h14->turn - own->last_turn;
	own->last_turn = h14->turn;
}

#endif
