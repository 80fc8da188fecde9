/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_GEM_H
#define ANE_GEM_H

#include <linux/types.h>

struct ane_mapping;
struct drm_device;
struct drm_file;
struct drm_gem_object;

struct ane_mapping *ane_gem_lookup(struct drm_file *file, u32 handle);
struct drm_gem_object *ane_gem_create_object(struct drm_device *drm, size_t size);

int ane_bo_init_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int ane_bo_free_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int ane_bo_get_error_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int ane_bo_set_error_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif
