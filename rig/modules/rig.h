/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef RIG_H
#define RIG_H

#include <linux/fs.h>

void rig_counter_register(struct dentry *folder);
int rig_cpufreq_register(void);
void rig_defer_register(struct dentry *folder);
void rig_fence_register(struct dentry *folder);
int rig_importer_register(struct dentry *folder);
void rig_importer_unregister(void);
void rig_stall_register(struct dentry *folder);

extern const struct file_operations rig_dump_fops;
extern const struct file_operations rig_provoke_fops;

#endif
