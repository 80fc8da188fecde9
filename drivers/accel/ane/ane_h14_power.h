/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_POWER_H
#define ANE_H14_POWER_H

#include "ane_h14_device.h"

int ane_h14_gate_event(struct ane_device *ane, const char *label, unsigned long event);
bool ane_h14_powered(struct ane_h14 *h14);

#endif
