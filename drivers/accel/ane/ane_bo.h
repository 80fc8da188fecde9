/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_BO_H
#define ANE_BO_H

#include <drm/drm_gem_shmem_helper.h>

#include "ane_spoil.h"

struct ane_device;
struct ane_foreign;
struct ane_mapping;

/**
 * enum ane_cache_op - What to do with a buffer's lines in the CPU's caches
 * @ANE_CACHE_CLEAN: Write to memory what it does not have yet.
 * @ANE_CACHE_INVALIDATE: Drop them, even if memory does not have them yet.
 * @ANE_CACHE_FLUSH: Both, a page at a time.
 */
enum ane_cache_op {
	ANE_CACHE_CLEAN = 1,
	ANE_CACHE_INVALIDATE = 2,
	ANE_CACHE_FLUSH = ANE_CACHE_CLEAN | ANE_CACHE_INVALIDATE,
};

/**
 * struct ane_bo - A buffer
 * @shmem: The GEM object.
 * @pages: Its pages, pinned for as long as it lives.
 * @mmap_pgoff: Where the first is in the node, for mappings that outlive the device.
 * @charged: Its part of &ane_device.pinned_size.
 * @mm: The process that the OOM killer blames for those bytes, or NULL.
 * @shared: It has been a dma-buf, so others may be watching its fences.
 * @cache_care: Another device has used it, so jobs maintain the CPU's caches for it.
 * @spoil: Its spoilt bytes: @own_spoil, or the record that all importers share.
 * @own_spoil: See @spoil.
 * @foreign: What the importers of another driver's buffer share, or NULL.
 * @lock: Guards @mappings.
 * @mappings: One &struct ane_mapping for each of its handles.
 * @home_file: The file of the first of those, until that handle is closed.
 * @home: Its mapping. These two change under both @lock and the table lock of
 *        @home_file, so that file needs only the latter to find its mapping.
 */
struct ane_bo {
	struct drm_gem_shmem_object shmem;
	struct page **pages;
	pgoff_t mmap_pgoff;
	size_t charged;
	struct mm_struct *mm;
	bool shared;
	bool cache_care;
	struct ane_spoil *spoil;
	struct ane_spoil own_spoil;
	struct ane_foreign *foreign;
	spinlock_t lock; /* guards mappings */
	struct list_head mappings;
	struct drm_file *home_file;
	struct ane_mapping *home;
};

int ane_bo_device_init(struct ane_device *ane);
u64 ane_bo_pinned_limit(void);
struct ane_bo *ane_bo_create(struct ane_device *ane, size_t size, bool charge);
void ane_bo_free(struct ane_bo *bo);
void ane_bo_read(struct ane_bo *bo, size_t offset, void *to, size_t size);
void ane_bo_sync(struct ane_bo *bo, size_t offset, size_t size, enum ane_cache_op op);

static inline struct drm_gem_object *ane_bo_gem(struct ane_bo *bo)
{
	return &bo->shmem.base;
}

static inline struct ane_bo *to_ane_bo(struct drm_gem_object *obj)
{
	return container_of(obj, struct ane_bo, shmem.base);
}

static inline bool ane_bo_needs_cache_care(struct ane_bo *bo)
{
	return READ_ONCE(bo->cache_care);
}

#endif
