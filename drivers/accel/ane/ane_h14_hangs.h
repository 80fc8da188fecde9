/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_HANGS_H
#define ANE_H14_HANGS_H

#include "ane_h14_task.h"

const char *ane_h14_foresee_hang(const struct ane_h14_task *task);

#endif
