/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_BOUNDS_H
#define ANE_H14_BOUNDS_H

#include "ane_h14_task.h"

const char *ane_h14_bound(const struct ane_h14_task *task, struct ane_chain *chain, u32 number);

#endif
