/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_STATUS_H
#define ANE_STATUS_H

struct ane_device;
struct attribute_group;
struct drm_ane_state;
struct drm_device;
struct drm_file;

extern const struct attribute_group *ane_sysfs_groups[];

void ane_query_state(struct ane_device *ane, struct drm_ane_state *state);
int ane_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
void ane_debugfs_init(struct ane_device *ane);

#endif
