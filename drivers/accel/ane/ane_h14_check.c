// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The check of an M2 task stream. A stream that is cut short, or whose tasks ask
 * for the wrong events, stalls the firmware for every client, so nobody may load
 * one. Each task of a good stream is then bounded.
 */

#include <linux/align.h>
#include <linux/array_size.h>
#include <linux/bitops.h>
#include <linux/string.h>

#include "ane_h14_bounds.h"
#include "ane_h14_check.h"
#include "ane_h14_hangs.h"
#include "ane_h14_task.h"

#define STREAM_PREFIX_WORDS	(ANE_H14_FIRST_TASK / sizeof(u32))

static const bool ane_h14_pages[] = {
	[0x0000 / ANE_REGISTER_PAGE] = true,	/* common */
	[0x0500 / ANE_REGISTER_PAGE] = true,	/* L2 */
	[0x0900 / ANE_REGISTER_PAGE] = true,	/* planar engine */
	[0x0d00 / ANE_REGISTER_PAGE] = true,	/* neural engines */
	[0x1100 / ANE_REGISTER_PAGE] = true,	/* source DMA */
	[0x1500 / ANE_REGISTER_PAGE] = true,	/* destination DMA */
	[0x1900 / ANE_REGISTER_PAGE] = true,	/* kernel DMA */
	[0x1a00 / ANE_REGISTER_PAGE] = true,
};

/* A record spans at most a page's worth of registers, so its ends tell for all of it. */
static bool ane_h14_in_datapath(u32 address, u32 size)
{
	u32 last = (address + size - 1) / ANE_REGISTER_PAGE;

	return last < ARRAY_SIZE(ane_h14_pages) && ane_h14_pages[last] &&
	       ane_h14_pages[address / ANE_REGISTER_PAGE];
}

static const char *ane_h14_check_tile(struct ane_chain *chain, u32 head, u32 address, u32 size)
{
	u32 tile = FIELD_GET(RECORD_TILE, head);

	if (!tile)
		return "names the chain";
	if (tile >= ANE_CHAIN_TILES)
		return "names a tile that can't be bound";

	chain->used |= BIT(tile);
	if (!ane_h14_is_read_address(address, size / sizeof(u32)))
		chain->written |= BIT(tile);

	return NULL;
}

static void ane_h14_note_unbounded(struct ane_chain *chain, const char *why)
{
	if (why && !chain->unbounded) {
		chain->unbounded = why;
		chain->unbounded_task = chain->bad_task;
	}
}

static void ane_h14_check_bounds(struct ane_chain *chain, const struct ane_h14_task *task,
				 const u32 *header)
{
	const char *why = ane_h14_task_vet(task, header);

	if (!why)
		why = ane_h14_bound(task, chain, chain->bad_task);
	if (!why)
		why = ane_h14_foresee_hang(task);

	ane_h14_note_unbounded(chain, why);
}

/* What even a record that is not understood must keep to. */
static const char *ane_h14_check_records(struct ane_chain *chain, const u32 *words, u32 at,
					 u32 count)
{
	while (at < count) {
		u32 head = words[at];
		u32 address = FIELD_GET(RECORD_REGISTER, head) * sizeof(u32);
		u32 values = FIELD_GET(RECORD_EXTRA_VALUES, head) + 1;
		u32 size = values * sizeof(u32);
		const char *fault = NULL;

		if (head & RECORD_SCATTER) {
			values = 1 + hweight32(head & RECORD_MASK);
			size = (1 + fls(FIELD_GET(RECORD_MASK, head))) * sizeof(u32);
		} else if (head & RECORD_ADDRESS) {
			fault = ane_h14_check_tile(chain, head, address, size);
		}
		if (fault)
			return fault;
		if (!ane_h14_in_datapath(address, size))
			return "writes outside the datapath's registers";

		at += 1 + values;
	}

	return at == count ? NULL : "ends inside its header or a record";
}

static const char *ane_h14_check_body(struct ane_chain *chain, struct ane_h14_task *task,
				      const u32 *words, u32 count)
{
	bool extra = (words[TASK_FLAGS] & TASK_FLAGS_EXTRA_WORD) == TASK_FLAGS_EXTRA_WORD;
	const u32 *record = words + TASK_HEADER_WORDS + extra;
	const char *unknown, *fault;

	ane_h14_task_reset(task);
	unknown = ane_h14_task_apply(task, chain, &record, words + count);
	fault = ane_h14_check_records(chain, words, record - words, count);
	if (fault)
		return fault;

	if (unknown)
		ane_h14_note_unbounded(chain, unknown);
	else
		ane_h14_check_bounds(chain, task, words);

	return NULL;
}

static const char *ane_h14_check_task(struct ane_chain *chain, struct ane_h14_task *task, u32 at,
				      u32 *end)
{
	u32 total = chain->size / sizeof(u32);
	const u32 *words;
	u32 events = 0;
	u32 count;

	if (at + TASK_HEADER_WORDS > total)
		return "lies outside the chain";

	words = chain->words + at;
	count = FIELD_GET(TASK_ID_WORDS, words[TASK_ID]);
	if (count > total - at)
		return "lies outside the chain";

	if (!chain->bad_task)
		events |= TASK_EVENTS_FIRST;
	if (chain->bad_task == chain->count - 1)
		events |= TASK_EVENTS_LAST;
	if (words[TASK_EVENTS] != events)
		return "asks for the wrong events for its place";

	*end = at + count;
	return ane_h14_check_body(chain, task, words, count);
}

/* Also zeroes the stream's prefix, as every run on silicon has. */
const char *ane_h14_check(struct ane_chain *chain)
{
	struct ane_h14_task task __uninitialized;
	u32 end = STREAM_PREFIX_WORDS;

	chain->used = 0;
	chain->written = 0;
	chain->bad_task = 0;
	chain->unbounded = NULL;
	chain->unbounded_task = 0;
	memset(chain->reach, 0, sizeof(chain->reach));
	memset(chain->reach_task, 0, sizeof(chain->reach_task));

	if (chain->first_size)
		return "has a size given, which this format does not need";

	for (u32 i = 0; i < chain->count; i++) {
		const char *fault;

		chain->bad_task = i;
		fault = ane_h14_check_task(chain, &task, ALIGN(end, TASK_ALIGN_WORDS), &end);
		if (fault)
			return fault;
	}

	if (end * sizeof(u32) != chain->size)
		return "is not the last in the chain";

	for (u32 i = 0; i < STREAM_PREFIX_WORDS; i++)
		chain->words[i] = 0;

	return NULL;
}
