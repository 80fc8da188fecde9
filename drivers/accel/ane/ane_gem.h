/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_GEM_H
#define ANE_GEM_H

#include <drm/drm_gem_shmem_helper.h>

struct ane_client;
struct ane_device;
struct ane_mapping;

/**
 * struct ane_bo - A buffer
 * @shmem: The GEM object.
 * @pages: Its pages, pinned for as long as it lives.
 * @mmap_pgoff: Where the first is in the node, for mappings that outlive the device.
 * @counted: It is part of &ane_device.pinned_size.
 * @shared: It has been a dma-buf, so others may be watching its fences.
 * @lock: Guards @mappings.
 * @mappings: One &struct ane_mapping for each of its handles.
 */
struct ane_bo {
	struct drm_gem_shmem_object shmem;
	struct page **pages;
	pgoff_t mmap_pgoff;
	bool counted;
	bool shared;
	spinlock_t lock; /* guards mappings */
	struct list_head mappings;
};

static inline struct drm_gem_object *ane_bo_gem(struct ane_bo *bo)
{
	return &bo->shmem.base;
}

int ane_gem_init(struct ane_device *ane);
u64 ane_gem_pinned_limit(void);
struct ane_bo *ane_bo_create(struct ane_client *client, size_t size);
void ane_bo_read(struct ane_bo *bo, size_t offset, void *to, size_t size);
struct ane_mapping *ane_gem_lookup(struct drm_file *file, u32 handle);

struct drm_gem_object *ane_gem_create_object(struct drm_device *drm, size_t size);
struct drm_gem_object *ane_gem_import(struct drm_device *drm, struct dma_buf *dmabuf);
struct drm_gem_object *ane_gem_import_sg_table(struct drm_device *drm,
					       struct dma_buf_attachment *attach,
					       struct sg_table *sgt);

int ane_bo_init_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int ane_bo_free_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif
