/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_WIPER_H
#define ANE_H14_WIPER_H

#include "ane_h14_device.h"

struct ane_job;

int ane_h14_wiper_prepare(struct ane_h14 *h14);
void ane_h14_wiper_fini(struct ane_h14 *h14);
int ane_h14_wipe(struct ane_device *ane, struct ane_job *job);

#endif
