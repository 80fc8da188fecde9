/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_RESTART_H
#define ANE_H14_RESTART_H

#include "ane_h14_device.h"

int ane_h14_stop(struct ane_device *ane);
int ane_h14_halt(struct ane_device *ane);
int ane_h14_restore(struct ane_device *ane);

#endif
