// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The check of an M1 chain is about safety and not about meaning: a task stays
 * in its copy, can't rewrite it, and writes only datapath registers. Its reads
 * and writes are bounded by the client's address space.
 */

#include <linux/bitfield.h>
#include <linux/bits.h>

#include "ane_h13_check.h"
#include "ane_h13_task.h"

/* What Apple's compilers ask for in every last task, and on line 0 in no other. */
#define LAST_EVENTS0		0x422
#define LAST_EVENTS1		0x6a
#define ONLY_LAST_EVENTS0	0x22

/* Words 8 and 9 hold four tile selectors each. */
#define SELECTOR_BITS		6
#define SELECTOR_TILE		GENMASK(4, 0)
#define SELECTOR_ENABLE		BIT(5)
#define SELECTOR_DESTINATION	2
#define SELECTOR_NEXT_TASK	3

#define PACKET_ADDRESS		GENMASK(25, 0)
#define PACKET_EXTRA_VALUES	GENMASK(31, 26)

/* DMA ignores the low six bits of an offset. A task fetch may, and run what was not checked. */
#define TD_NEXT_ALIGN		0x40

#define TILE_CHAIN		BIT(0)

/* The datapath's blocks of registers are one page each, at multiples of this. */
#define BLOCK_PITCH		0x800
#define BLOCK_COUNT		64
#define BLOCK(address)		(1ULL << ((address) / BLOCK_PITCH))

static const u64 ane_h13_blocks =
	BLOCK(0x00000) |	/* common */
	BLOCK(0x04800) |	/* L2 */
	BLOCK(0x08800) |	/* planar engine */
	BLOCK(0x0c800) |	/* neural engines */
	BLOCK(0x13800) |	/* source DMA */
	BLOCK(0x17800) |	/* destination DMA */
	BLOCK(0x1f800);		/* kernel DMA */

static bool ane_h13_in_datapath(u32 address, u32 size)
{
	return address < BLOCK_COUNT * BLOCK_PITCH && ane_h13_blocks & BLOCK(address) &&
	       address % BLOCK_PITCH + size <= ANE_REGISTER_PAGE;
}

/* Returns the selector's tile as a mask, or 0 if it is not enabled. */
static u32 ane_h13_selected(u32 word, unsigned int selector)
{
	word >>= selector * SELECTOR_BITS;

	return word & SELECTOR_ENABLE ? BIT(word & SELECTOR_TILE) : 0;
}

static u32 ane_h13_all_selected(u32 word)
{
	return ane_h13_selected(word, 0) | ane_h13_selected(word, 1) |
	       ane_h13_selected(word, 2) | ane_h13_selected(word, 3);
}

static const char *ane_h13_check_place(const struct ane_chain *chain, struct ane_task task)
{
	if (task.size < ANE_H13_MIN_TASK_SIZE || task.size > ANE_H13_MAX_TASK_SIZE ||
	    task.size % sizeof(u32))
		return "has an impossible size";
	if (task.offset % TD_NEXT_ALIGN)
		return "is not aligned";
	if (task.offset > chain->size || task.size > chain->size - task.offset)
		return "lies outside the chain";

	return NULL;
}

static const char *ane_h13_check_packets(const u32 *words, u32 count)
{
	u32 at = TD_HEADER_WORDS + !!(words[TD_FLAGS] & TD_FLAGS_EXTRA_WORD);

	while (at < count) {
		u32 address = FIELD_GET(PACKET_ADDRESS, words[at]);
		u32 values = FIELD_GET(PACKET_EXTRA_VALUES, words[at]) + 1;

		if (address % sizeof(u32))
			return "has a packet that is not aligned";
		if (!ane_h13_in_datapath(address, values * sizeof(u32)))
			return "writes outside the datapath's registers";

		at += 1 + values;
	}

	return at == count ? NULL : "ends inside its header or a packet";
}

static const char *ane_h13_check_tiles(struct ane_chain *chain, const u32 *header, bool last)
{
	u32 data = header[TD_DATA_TILES];

	chain->used |= ane_h13_all_selected(data) | ane_h13_all_selected(header[TD_KERNEL_TILES]);
	chain->written |= ane_h13_selected(data, SELECTOR_DESTINATION);
	if (chain->written & TILE_CHAIN)
		return "writes to the chain";
	if (!last && ane_h13_selected(data, SELECTOR_NEXT_TASK) != TILE_CHAIN)
		return "does not fetch the next task from the chain";

	return NULL;
}

/*
 * A job's end is known by a finish event on both lines, so the last task must ask
 * for those, and no other for line 0's. Returns whether that needed a change.
 */
static bool ane_h13_mend_events(u32 *header, bool last)
{
	u32 events0 = header[TD_EVENTS0];

	if (!last) {
		if (!(events0 & TD_EVENTS_FINISH))
			return false;

		header[TD_EVENTS0] &= ~ONLY_LAST_EVENTS0;
		return true;
	}

	if (events0 & header[TD_EVENTS1] & TD_EVENTS_FINISH)
		return false;

	header[TD_EVENTS0] |= LAST_EVENTS0;
	header[TD_EVENTS1] |= LAST_EVENTS1;
	return true;
}

/* Changes no event unless given @mended, which it sets if it did. */
static const char *ane_h13_walk(struct ane_chain *chain, bool *mended)
{
	struct ane_task task = { .size = chain->first_size };

	chain->used = 0;
	chain->written = 0;

	for (u32 i = 0; i < chain->count; i++) {
		const char *fault = ane_h13_check_place(chain, task);
		bool last = i == chain->count - 1;
		u32 *words;

		chain->bad_task = i;
		if (fault)
			return fault;

		words = ane_h13_task_words(chain, task);
		if (!i)
			words[TD_ID] = (words[TD_ID] & ~TD_ID_NID) |
				       FIELD_PREP(TD_ID_NID, ANE_H13_NID);
		if (mended && ane_h13_mend_events(words, last))
			*mended = true;

		fault = ane_h13_check_packets(words, task.size / sizeof(u32));
		if (!fault)
			fault = ane_h13_check_tiles(chain, words, last);
		if (fault)
			return fault;

		task = ane_h13_next_task(words);
	}

	return NULL;
}

/* Also stamps the first task with the job's tag, and sees that the job's end will show. */
const char *ane_h13_check(struct ane_chain *chain)
{
	bool mended = false;
	const char *fault = ane_h13_walk(chain, &mended);

	/* Tasks may overlap, so a changed word may be part of one that had already passed. */
	if (!fault && mended)
		fault = ane_h13_walk(chain, NULL);

	return fault;
}

/* The chain has passed the check, and @index is below its count. */
struct ane_task ane_h13_find_task(const struct ane_chain *chain, u32 index)
{
	struct ane_task task = { .size = chain->first_size };

	while (index--)
		task = ane_h13_next_task(ane_h13_task_words(chain, task));

	return task;
}
