/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_CHAIN_H
#define ANE_CHAIN_H

/* The checks include nothing else of the driver, so that they build and are fuzzed on a host. */

#include <linux/types.h>

/**
 * struct ane_chain - A chain of tasks in the kernel's own memory
 * @words: The tasks.
 * @size: Their size in bytes.
 * @count: How many of them a job runs.
 * @first_size: Bytes in the first one, where the format does not say.
 * @used: Returns the mask of the tiles that they name.
 * @written: Returns the mask of those named as a destination.
 * @bad_task: Returns the task that failed the check.
 */
struct ane_chain {
	u32 *words;
	u32 size;
	u32 count;
	u32 first_size;
	u32 used;
	u32 written;
	u32 bad_task;
};

/**
 * struct ane_task - A task's place in its chain
 * @offset: Its start, in bytes.
 * @size: Its size, in bytes.
 */
struct ane_task {
	u32 offset;
	u32 size;
};

/* Real networks use registers that nobody has named, so a block counts in whole pages of this. */
#define ANE_REGISTER_PAGE	0x100

/* The job's tag, which the first task and the events carry. */
#define ANE_H13_NID		0x40
#define ANE_H13_MIN_TASK_SIZE	0x28
#define ANE_H13_MAX_TASK_SIZE	0x800

const char *ane_h13_check(struct ane_chain *chain);
struct ane_task ane_h13_find_task(const struct ane_chain *chain, u32 index);

/* The stream opens with bytes that are no task. */
#define ANE_H14_FIRST_TASK	16

const char *ane_h14_check(struct ane_chain *chain);

#endif
