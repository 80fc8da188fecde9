/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_CHECK_H
#define ANE_H14_CHECK_H

#include "ane_chain.h"

const char *ane_h14_check(struct ane_chain *chain);

#endif
