/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_SLEEP_H
#define ANE_SLEEP_H

#include <linux/pm.h>

struct ane_device;

extern const struct dev_pm_ops ane_sleep_pm_ops;

int ane_sleep_init(struct ane_device *ane);
void ane_sleep_fini(struct ane_device *ane);

#endif
