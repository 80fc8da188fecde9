/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_QUERY_H
#define ANE_QUERY_H

struct ane_device;
struct drm_ane_state;
struct drm_device;
struct drm_file;

void ane_query_state(struct ane_device *ane, struct drm_ane_state *state);
int ane_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif
