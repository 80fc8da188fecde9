/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H13_CHECK_H
#define ANE_H13_CHECK_H

#include "ane_chain.h"

/* The job's tag, which the first task and the events carry. */
#define ANE_H13_NID		0x40
#define ANE_H13_MIN_TASK_SIZE	0x28
#define ANE_H13_MAX_TASK_SIZE	0x800

const char *ane_h13_check(struct ane_chain *chain);
struct ane_task ane_h13_find_task(const struct ane_chain *chain, u32 index);

#endif
