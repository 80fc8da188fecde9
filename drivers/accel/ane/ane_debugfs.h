/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_DEBUGFS_H
#define ANE_DEBUGFS_H

struct ane_device;

void ane_debugfs_init(struct ane_device *ane);

#endif
