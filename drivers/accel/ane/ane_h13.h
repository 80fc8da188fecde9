/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H13_H
#define ANE_H13_H

#include "ane_backend.h"

extern const struct ane_soc ane_soc_t8103;
extern const struct ane_soc ane_soc_t6000;
extern const struct ane_soc ane_soc_t6001;
extern const struct ane_soc ane_soc_t6002;

#endif
