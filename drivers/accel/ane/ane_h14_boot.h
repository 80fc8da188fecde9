/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_BOOT_H
#define ANE_H14_BOOT_H

#include "ane_h14_device.h"

int ane_h14_boot_prepare(struct ane_h14 *h14);
int ane_h14_boot(struct ane_h14 *h14);
void ane_h14_boot_fini(struct ane_h14 *h14);
bool ane_h14_is_cold(struct ane_h14 *h14);

#endif
