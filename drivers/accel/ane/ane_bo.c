// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A buffer's pages: getting them, paying for them, and their lines in the CPU's
 * caches.
 *
 * The DMA API is a module's only way to those caches. We use it on the node's
 * device, which is behind no IOMMU, so that it does nothing else: a DMA address
 * is then the physical one, and no DART is touched.
 */

#include <linux/dma-mapping.h>
#include <linux/highmem.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/scatterlist.h>
#include <linux/sched/mm.h>
#include <linux/shmem_fs.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>

#include "ane_bo.h"
#include "ane_device.h"

int ane_bo_device_init(struct ane_device *ane)
{
	struct device *node = ane->drm.accel->kdev;

	node->dma_parms = &ane->dma_parms;
	dma_set_max_seg_size(node, UINT_MAX);
	drm_dev_set_dma_dev(&ane->drm, node);

	return dma_coerce_mask_and_coherent(node, DMA_BIT_MASK(64));
}

/* Pinned pages can't be reclaimed, so leave the rest of the system something. */
u64 ane_bo_pinned_limit(void)
{
	return (u64)(totalram_pages() / 8 * 7) << PAGE_SHIFT;
}

static bool ane_bo_charge(struct ane_device *ane, struct ane_bo *bo, size_t size)
{
	s64 pinned = atomic64_read(&ane->pinned_size);

	do {
		if (pinned + size > ane_bo_pinned_limit())
			return false;
	} while (!atomic64_try_cmpxchg(&ane->pinned_size, &pinned, pinned + size));

	bo->charged += size;
	return true;
}

/*
 * The OOM killer goes by a process's resident pages, which ours never are,
 * mapped or not. add_mm_counter() would do, but its tracepoint is not exported.
 */
static void ane_bo_blame(struct ane_bo *bo, long sign)
{
	percpu_counter_add(&bo->mm->rss_stat[MM_SHMEMPAGES], sign * (bo->charged >> PAGE_SHIFT));
}

/*
 * Pays as it goes, unlike drm_gem_get_pages(). A request that is going to fail,
 * for its cgroup's limit say, then keeps from others only what it really holds.
 */
static int ane_bo_populate(struct ane_device *ane, struct ane_bo *bo, bool charge)
{
	struct address_space *file = ane_bo_gem(bo)->filp->f_mapping;
	size_t count = ane_bo_gem(bo)->size >> PAGE_SHIFT;

	bo->pages = kvzalloc_objs(*bo->pages, count, GFP_KERNEL_ACCOUNT);
	if (!bo->pages)
		return -ENOMEM;

	/* The helper frees them, however many there are. */
	bo->shmem.pages = bo->pages;
	refcount_set(&bo->shmem.pages_use_count, 1);
	mapping_set_unevictable(file);

	for (size_t i = 0; i < count;) {
		struct folio *folio = shmem_read_folio(file, i);
		size_t pages;

		if (IS_ERR(folio))
			return -ENOMEM;

		pages = min_t(size_t, count - i, folio_nr_pages(folio));
		for (size_t end = i + pages; i < end; i++)
			bo->pages[i] = folio_file_page(folio, i);

		if (charge && !ane_bo_charge(ane, bo, pages << PAGE_SHIFT))
			return -ENOMEM;
		if (fatal_signal_pending(current))
			return -EINTR;
	}

	return 0;
}

/**
 * ane_bo_create() - Make a buffer of zeroed pages, which the caller's cgroup pays for
 * @ane: The device.
 * @size: Its size.
 * @charge: Count it against the device's limit. The firmware has a limit of its
 *          own, and clients must not be able to starve it.
 *
 * Return: The buffer, or an error pointer.
 */
struct ane_bo *ane_bo_create(struct ane_device *ane, size_t size, bool charge)
{
	struct drm_gem_shmem_object *shmem;
	struct ane_bo *bo;
	int ret;

	if (charge && atomic64_read(&ane->pinned_size) + PAGE_ALIGN(size) > ane_bo_pinned_limit())
		return ERR_PTR(-ENOMEM);

	/* shmem says ENOSPC when it can't allocate an inode, but here that means a file's limit. */
	shmem = drm_gem_shmem_create(&ane->drm, size);
	if (IS_ERR(shmem))
		return ERR_PTR(-ENOMEM);

	bo = to_ane_bo(&shmem->base);
	bo->mmap_pgoff = drm_vma_node_start(&shmem->base.vma_node);

	ret = ane_bo_populate(ane, bo, charge);
	if (ret) {
		drm_gem_object_put(&shmem->base);
		return ERR_PTR(ret);
	}

	/* The zeros are still in the cache, where an engine that does not snoop misses them. */
	if (!ane->backend->cached)
		ane_bo_sync(bo, 0, shmem->base.size, ANE_CACHE_FLUSH);

	if (charge && current->mm) {
		bo->mm = current->mm;
		mmgrab(bo->mm);
		ane_bo_blame(bo, 1);
	}

	return bo;
}

/* For one that ane_bo_create() made. */
void ane_bo_free(struct ane_bo *bo)
{
	struct ane_device *ane = to_ane(ane_bo_gem(bo)->dev);
	struct file *file = get_file(ane_bo_gem(bo)->filp);
	size_t charged = bo->charged;

	if (bo->mm) {
		ane_bo_blame(bo, -1);
		mmdrop(bo->mm);
	}
	drm_gem_shmem_free(&bo->shmem);

	/* The file's own release is put off, and the OOM killer may be waiting for these pages. */
	shmem_truncate_range(file_inode(file), 0, -1);
	fput(file);
	atomic64_sub(charged, &ane->pinned_size);
}

/* Only for our own cached buffers, which the kernel's linear map shows truly. */
void ane_bo_read(struct ane_bo *bo, size_t offset, void *to, size_t size)
{
	while (size) {
		size_t piece = min(size, PAGE_SIZE - offset_in_page(offset));

		memcpy_from_page(to, bo->pages[offset >> PAGE_SHIFT], offset_in_page(offset),
				 piece);
		to += piece;
		offset += piece;
		size -= piece;
	}
}

/* The API only syncs what is mapped, and mapping on this device is no more than arithmetic. */
static void ane_bo_sync_page(struct device *dev, struct page *page, size_t offset, size_t size,
			     enum ane_cache_op op)
{
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_set_page(&sg, page, size, offset);
	if (WARN_ON_ONCE(!dma_map_sg_attrs(dev, &sg, 1, DMA_BIDIRECTIONAL, DMA_ATTR_SKIP_CPU_SYNC)))
		return;

	if (op & ANE_CACHE_CLEAN)
		dma_sync_sg_for_device(dev, &sg, 1, DMA_BIDIRECTIONAL);
	if (op & ANE_CACHE_INVALIDATE)
		dma_sync_sg_for_cpu(dev, &sg, 1, DMA_BIDIRECTIONAL);

	dma_unmap_sg_attrs(dev, &sg, 1, DMA_BIDIRECTIONAL, DMA_ATTR_SKIP_CPU_SYNC);
}

/* Acts on whole cache lines. The API would put less in a bounce buffer. May sleep. */
void ane_bo_sync(struct ane_bo *bo, size_t offset, size_t size, enum ane_cache_op op)
{
	struct device *dev = drm_dev_dma_dev(ane_bo_gem(bo)->dev);
	size_t end = size ? ALIGN(offset + size, dma_get_cache_alignment()) : 0;

	for (offset = ALIGN_DOWN(offset, dma_get_cache_alignment()); offset < end;) {
		size_t piece = min(end - offset, PAGE_SIZE - offset_in_page(offset));

		ane_bo_sync_page(dev, bo->pages[offset >> PAGE_SHIFT], offset_in_page(offset),
				 piece, op);
		offset += piece;
		cond_resched();
	}
}
