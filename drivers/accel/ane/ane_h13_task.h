/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H13_TASK_H
#define ANE_H13_TASK_H

/* The words of an M1 task's header. */

#include <linux/bitfield.h>
#include <linux/bits.h>

#include "ane_chain.h"

#define TD_ID				0
#define   TD_ID_NID			GENMASK(23, 16)
#define   TD_ID_TASK			GENMASK(15, 0)
#define TD_SIZES			1
#define   TD_SIZES_NEXT			GENMASK(24, 16)
/* A mask for each event line. An event's type is the number of its bit. */
#define TD_EVENTS0			2
#define TD_EVENTS1			4
#define   TD_EVENTS_FINISH		BIT(5)
#define TD_FLAGS			6
#define   TD_FLAGS_EXTRA_WORD		BIT(24)
#define TD_NEXT				7
#define TD_DATA_TILES			8
#define TD_KERNEL_TILES			9
#define TD_HEADER_WORDS			10

static inline u32 *ane_h13_task_words(const struct ane_chain *chain, struct ane_task task)
{
	return chain->words + task.offset / sizeof(u32);
}

static inline struct ane_task ane_h13_next_task(const u32 *header)
{
	return (struct ane_task){
		.offset = header[TD_NEXT],
		.size = (FIELD_GET(TD_SIZES_NEXT, header[TD_SIZES]) + 1) * sizeof(u32),
	};
}

#endif
