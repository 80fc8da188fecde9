/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_H
#define ANE_H14_H

#include "ane_backend.h"

extern const struct ane_soc ane_soc_t8112;
extern const struct ane_soc ane_soc_t6020;
extern const struct ane_soc ane_soc_t6021;
extern const struct ane_soc ane_soc_t6022;

#endif
