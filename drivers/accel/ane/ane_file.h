/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_FILE_H
#define ANE_FILE_H

#include <linux/types.h>

struct drm_device;
struct drm_file;
struct drm_printer;
struct file;
struct inode;

int ane_file_open_node(struct inode *inode, struct file *filp);
int ane_file_open(struct drm_device *drm, struct drm_file *file);
void ane_file_close(struct drm_device *drm, struct drm_file *file);
int ane_file_export(struct drm_device *drm, struct drm_file *file, u32 handle, u32 flags, int *fd);
void ane_file_show_fdinfo(struct drm_printer *p, struct drm_file *file);

#endif
