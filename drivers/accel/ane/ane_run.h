/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_RUN_H
#define ANE_RUN_H

struct drm_device;
struct drm_file;

int ane_run_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif
