// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Buffers that are shared: ours as dma-bufs, and other drivers' dma-bufs as ours.
 * No device tree says which devices snoop the CPU's caches, so none is trusted to.
 */

#include <linux/dma-buf.h>
#include <linux/dma-resv.h>
#include <linux/module.h>
#include <linux/xarray.h>

#include <drm/drm_prime.h>

#include "ane_bo.h"
#include "ane_device.h"
#include "ane_dmabuf.h"

#define ANE_MAX_IDLE_FOREIGN	4096

/**
 * struct ane_foreign - What the importers of another driver's dma-buf share
 * @spoil: Its spoilt bytes.
 * @inode: Its number, which is never used again.
 * @importers: Their number.
 * @idle: In ane_foreign_idle while there are none.
 *
 * A reader may import the buffer after the writer has gone, and nothing tells us
 * when the buffer itself goes. So a record with spoilt bytes is kept with no
 * importer, until it is the oldest of too many.
 */
struct ane_foreign {
	struct ane_spoil spoil;
	unsigned long inode;
	unsigned int importers;
	struct list_head idle;
};

/* Guards the three below, and each record but for its spoilt bytes. */
static DEFINE_MUTEX(ane_foreign_lock);
static DEFINE_XARRAY(ane_foreign_records);
static LIST_HEAD(ane_foreign_idle);
static unsigned int ane_foreign_idle_count;

static void ane_foreign_free(struct ane_foreign *foreign)
{
	xa_erase(&ane_foreign_records, foreign->inode);
	ane_spoil_fini(&foreign->spoil);
	kfree(foreign);
}

static void ane_foreign_forget_oldest(void)
{
	struct ane_foreign *oldest = list_first_entry(&ane_foreign_idle, typeof(*oldest), idle);

	list_del(&oldest->idle);
	ane_foreign_idle_count--;
	ane_foreign_free(oldest);
}

static struct ane_foreign *ane_foreign_get(struct dma_buf *dmabuf)
{
	unsigned long inode = file_inode(dmabuf->file)->i_ino;
	struct ane_foreign *foreign;

	guard(mutex)(&ane_foreign_lock);

	foreign = xa_load(&ane_foreign_records, inode);
	if (foreign) {
		if (!foreign->importers++) {
			list_del(&foreign->idle);
			ane_foreign_idle_count--;
		}
		return foreign;
	}

	foreign = kzalloc_obj(*foreign, GFP_KERNEL_ACCOUNT);
	if (!foreign || xa_insert(&ane_foreign_records, inode, foreign, GFP_KERNEL)) {
		kfree(foreign);
		return NULL;
	}

	ane_spoil_init(&foreign->spoil);
	foreign->inode = inode;
	foreign->importers = 1;
	return foreign;
}

static void ane_foreign_put(struct ane_foreign *foreign)
{
	guard(mutex)(&ane_foreign_lock);

	if (--foreign->importers)
		return;
	if (!ane_spoil_any(&foreign->spoil)) {
		ane_foreign_free(foreign);
		return;
	}

	list_add_tail(&foreign->idle, &ane_foreign_idle);
	if (++ane_foreign_idle_count > ANE_MAX_IDLE_FOREIGN)
		ane_foreign_forget_oldest();
}

/* Any other record belongs to a buffer that was leaked to a wedged engine. */
void ane_dmabuf_module_exit(void)
{
	while (ane_foreign_idle_count)
		ane_foreign_forget_oldest();
	xa_destroy(&ane_foreign_records);
}

static struct ane_bo *ane_dmabuf_bo(struct dma_buf *dmabuf)
{
	return to_ane_bo(dmabuf->priv);
}

/* The helper maps with no cache maintenance, so the device could read what was there before. */
static struct sg_table *ane_dmabuf_map(struct dma_buf_attachment *attach,
				       enum dma_data_direction direction)
{
	struct ane_bo *bo = ane_dmabuf_bo(attach->dmabuf);

	WRITE_ONCE(bo->cache_care, true);
	ane_bo_sync(bo, 0, attach->dmabuf->size, ANE_CACHE_CLEAN);
	return drm_gem_map_dma_buf(attach, direction);
}

static int ane_dmabuf_begin_cpu_access(struct dma_buf *dmabuf, enum dma_data_direction direction)
{
	struct ane_bo *bo = ane_dmabuf_bo(dmabuf);
	bool write = direction != DMA_FROM_DEVICE;
	long ret;

	/* The core waits too, but only after this. */
	ret = dma_resv_wait_timeout(dmabuf->resv, dma_resv_usage_rw(write), true,
				    MAX_SCHEDULE_TIMEOUT);
	if (ret < 0)
		return ret;
	if (!write && ane_spoil_any(bo->spoil))
		return -EIO;

	/* Cleaned first, since a mapping of the node can be written with no call to us. */
	if (ane_bo_needs_cache_care(bo))
		ane_bo_sync(bo, 0, dmabuf->size, ANE_CACHE_FLUSH);

	return 0;
}

static int ane_dmabuf_end_cpu_access(struct dma_buf *dmabuf, enum dma_data_direction direction)
{
	struct ane_bo *bo = ane_dmabuf_bo(dmabuf);

	if (direction != DMA_FROM_DEVICE && ane_bo_needs_cache_care(bo))
		ane_bo_sync(bo, 0, dmabuf->size, ANE_CACHE_CLEAN);
	if (direction == DMA_TO_DEVICE && dmabuf->file->f_mode & FMODE_WRITE)
		ane_spoil_set(bo->spoil, (struct ane_spoilt_range){ .end = dmabuf->size });

	return 0;
}

static const struct dma_buf_ops ane_dmabuf_ops = {
	.attach = drm_gem_map_attach,
	.detach = drm_gem_map_detach,
	.map_dma_buf = ane_dmabuf_map,
	.unmap_dma_buf = drm_gem_unmap_dma_buf,
	.release = drm_gem_dmabuf_release,
	.mmap = drm_gem_dmabuf_mmap,
	.vmap = drm_gem_dmabuf_vmap,
	.vunmap = drm_gem_dmabuf_vunmap,
	.begin_cpu_access = ane_dmabuf_begin_cpu_access,
	.end_cpu_access = ane_dmabuf_end_cpu_access,
};

struct dma_buf *ane_dmabuf_export(struct drm_gem_object *obj, int flags)
{
	DEFINE_DMA_BUF_EXPORT_INFO(info);

	info.ops = &ane_dmabuf_ops;
	info.size = obj->size;
	info.flags = flags;
	info.priv = obj;
	info.resv = obj->resv;

	WRITE_ONCE(to_ane_bo(obj)->shared, true);
	return drm_gem_dmabuf_export(obj->dev, &info);
}

/* An exporter may hide its pages, but for our device a DMA address is the physical one. */
static int ane_dmabuf_find_pages(struct sg_table *sgt, struct page **pages, size_t count)
{
	struct scatterlist *sg;
	size_t found = 0;
	unsigned int i;

	for_each_sgtable_dma_sg(sgt, sg, i) {
		if (!PAGE_ALIGNED(sg_dma_address(sg) | sg_dma_len(sg)))
			return -EINVAL;

		for (size_t at = 0; at < sg_dma_len(sg) && found < count; at += PAGE_SIZE) {
			unsigned long pfn = PHYS_PFN(sg_dma_address(sg) + at);

			if (!pfn_valid(pfn))
				return -EINVAL;
			pages[found++] = pfn_to_page(pfn);
		}
	}

	return found == count ? 0 : -EINVAL;
}

struct drm_gem_object *ane_dmabuf_import_sg_table(struct drm_device *drm,
						  struct dma_buf_attachment *attach,
						  struct sg_table *sgt)
{
	struct dma_buf *dmabuf = attach->dmabuf;
	size_t count = PFN_UP(dmabuf->size);
	struct page **pages __free(kvfree) = kvmalloc_objs(*pages, count, GFP_KERNEL_ACCOUNT);
	struct ane_foreign *foreign;
	struct drm_gem_object *obj;
	struct ane_bo *bo;
	int ret;

	if (!pages)
		return ERR_PTR(-ENOMEM);

	ret = ane_dmabuf_find_pages(sgt, pages, count);
	if (ret)
		return ERR_PTR(ret);

	foreign = ane_foreign_get(dmabuf);
	if (!foreign)
		return ERR_PTR(-ENOMEM);

	obj = drm_gem_shmem_prime_import_sg_table(drm, attach, sgt);
	if (IS_ERR(obj)) {
		ane_foreign_put(foreign);
		return obj;
	}

	bo = to_ane_bo(obj);
	bo->pages = no_free_ptr(pages);
	bo->shared = true;
	bo->cache_care = true;
	bo->foreign = foreign;
	/* One of ours gets here if it comes from before the device was bound again. */
	bo->spoil = dmabuf->ops == &ane_dmabuf_ops ? ane_dmabuf_bo(dmabuf)->spoil : &foreign->spoil;
	return obj;
}

struct drm_gem_object *ane_dmabuf_import(struct drm_device *drm, struct dma_buf *dmabuf)
{
	struct drm_gem_object *obj = dmabuf->priv;

	if (dmabuf->size > ANE_MAX_BUFFER_SIZE)
		return ERR_PTR(-E2BIG);
	if (dmabuf->ops != &ane_dmabuf_ops || obj->dev != drm)
		return drm_gem_prime_import(drm, dmabuf);

	drm_gem_object_get(obj);
	return obj;
}

void ane_dmabuf_free_import(struct ane_bo *bo)
{
	ane_foreign_put(bo->foreign);
	kvfree(bo->pages);
	drm_gem_shmem_free(&bo->shmem);
}
