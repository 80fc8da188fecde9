/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_DMABUF_H
#define ANE_DMABUF_H

struct ane_bo;
struct dma_buf;
struct dma_buf_attachment;
struct drm_device;
struct drm_gem_object;
struct sg_table;

struct dma_buf *ane_dmabuf_export(struct drm_gem_object *obj, int flags);
struct drm_gem_object *ane_dmabuf_import(struct drm_device *drm, struct dma_buf *dmabuf);
struct drm_gem_object *ane_dmabuf_import_sg_table(struct drm_device *drm,
						  struct dma_buf_attachment *attach,
						  struct sg_table *sgt);
void ane_dmabuf_free_import(struct ane_bo *bo);
void ane_dmabuf_module_exit(void);

#endif
