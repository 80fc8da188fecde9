/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_SYSFS_H
#define ANE_SYSFS_H

struct attribute_group;

extern const struct attribute_group *ane_sysfs_groups[];

#endif
