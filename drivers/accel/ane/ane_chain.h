/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_CHAIN_H
#define ANE_CHAIN_H

/* The checks include nothing else of the driver, so that they build and are fuzzed on a host. */

#include <linux/types.h>

#define ANE_CHAIN_TILES		32

/**
 * struct ane_chain - A chain of tasks in the kernel's own memory
 * @words: The tasks.
 * @size: Their size in bytes.
 * @count: How many of them a job runs.
 * @first_size: Bytes in the first one, where the format does not say.
 * @used: Returns the mask of the tiles that they name.
 * @written: Returns the mask of those that a task can write.
 * @bad_task: Returns the task that failed the check.
 * @unbounded_task: M2: returns the first task that is not bounded.
 * @unbounded: M2: returns NULL if every task stays within @reach and breaks no
 *             rule that is known to hang the engine, or else what is wrong with
 *             @unbounded_task, in words that follow "task N".
 * @reach: M2: returns the size that each tile must have. Reads may go on into the
 *         spare page that follows every buffer, but what they bring is not used.
 *         An access that is not understood adds nothing.
 * @reach_task: M2: returns the task that needs that size.
 */
struct ane_chain {
	u32 *words;
	u32 size;
	u32 count;
	u32 first_size;
	u32 used;
	u32 written;
	u32 bad_task;
	u32 unbounded_task;
	const char *unbounded;
	u64 reach[ANE_CHAIN_TILES];
	u32 reach_task[ANE_CHAIN_TILES];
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

#endif
