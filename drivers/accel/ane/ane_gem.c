// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Buffers, our own and foreign. A handle comes with a mapping in its file's
 * address space.
 */

#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/highmem.h>
#include <linux/iommu.h>
#include <linux/mm.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_prime.h>

#include "ane_client.h"
#include "ane_device.h"
#include "ane_gem.h"
#include "ane_mapping.h"

static struct ane_bo *to_ane_bo(struct drm_gem_object *obj)
{
	return container_of(obj, struct ane_bo, shmem.base);
}

/* Pinned pages can't be reclaimed, so leave the rest of the system something. */
u64 ane_gem_pinned_limit(void)
{
	return (u64)(totalram_pages() / 8 * 7) << PAGE_SHIFT;
}

int ane_gem_init(struct ane_device *ane)
{
	dma_set_max_seg_size(ane->dev, UINT_MAX);

	return dma_set_mask_and_coherent(ane->dev, DMA_BIT_MASK(32)) ?:
	       dma_coerce_mask_and_coherent(ane->drm.accel->kdev, DMA_BIT_MASK(64));
}

static void ane_gem_free(struct drm_gem_object *obj)
{
	struct ane_device *ane = to_ane(obj->dev);
	struct ane_bo *bo = to_ane_bo(obj);

	if (drm_gem_is_imported(obj)) {
		guard(ane_pm)(ane);
		kvfree(bo->pages);
		drm_gem_shmem_free(&bo->shmem);
		return;
	}

	if (bo->pages)
		drm_gem_shmem_unpin(&bo->shmem);
	if (bo->counted)
		atomic64_sub(obj->size, &ane->pinned_size);
	drm_gem_shmem_free(&bo->shmem);
}

static int ane_gem_open(struct drm_gem_object *obj, struct drm_file *file)
{
	/* Only an import finds a dma-buf here: the creator's handle comes first. */
	bool writable = !obj->dma_buf || obj->dma_buf->file->f_mode & FMODE_WRITE;
	struct ane_bo *bo = to_ane_bo(obj);
	struct ane_mapping *mapping;

	mapping = ane_mapping_create(file->driver_priv, bo, writable);
	if (IS_ERR(mapping))
		return PTR_ERR(mapping);

	guard(spinlock)(&bo->lock);
	list_add(&mapping->link, &bo->mappings);
	return 0;
}

static struct ane_mapping *ane_bo_find_mapping(struct ane_bo *bo, struct drm_file *file)
{
	struct ane_mapping *mapping;

	lockdep_assert_held(&bo->lock);

	list_for_each_entry(mapping, &bo->mappings, link) {
		if (mapping->client == file->driver_priv)
			return mapping;
	}

	return NULL;
}

static void ane_gem_close(struct drm_gem_object *obj, struct drm_file *file)
{
	struct ane_bo *bo = to_ane_bo(obj);
	struct ane_mapping *mapping;

	scoped_guard(spinlock, &bo->lock) {
		mapping = ane_bo_find_mapping(bo, file);
		list_del(&mapping->link);
	}
	ane_mapping_put(mapping);
}

/* Returns a reference to the mapping behind a handle, or NULL. */
struct ane_mapping *ane_gem_lookup(struct drm_file *file, u32 handle)
{
	struct drm_gem_object *obj = drm_gem_object_lookup(file, handle);
	struct ane_mapping *mapping;
	struct ane_bo *bo;

	if (!obj)
		return NULL;

	bo = to_ane_bo(obj);
	scoped_guard(spinlock, &bo->lock)
		mapping = ane_mapping_get(ane_bo_find_mapping(bo, file));

	drm_gem_object_put(obj);
	return mapping;
}

static bool ane_bo_writable_by(struct ane_bo *bo, struct drm_file *file)
{
	struct ane_mapping *mapping;

	guard(spinlock)(&bo->lock);

	mapping = ane_bo_find_mapping(bo, file);
	return mapping && mapping->writable;
}

/*
 * The shmem helper counts pages from the start of the VMA. That finds the wrong
 * one once a mapping has been split, or where a dma-buf is mapped at an offset.
 */
static vm_fault_t ane_gem_fault(struct vm_fault *vmf)
{
	struct drm_gem_object *obj = vmf->vma->vm_private_data;
	struct ane_bo *bo = to_ane_bo(obj);
	pgoff_t index = vmf->pgoff - bo->mmap_pgoff;

	if (index >= obj->size >> PAGE_SHIFT)
		return VM_FAULT_SIGBUS;

	return vmf_insert_pfn(vmf->vma, vmf->address, page_to_pfn(bo->pages[index]));
}

static void ane_gem_vm_open(struct vm_area_struct *vma)
{
	drm_gem_shmem_vm_ops.open(vma);
}

static void ane_gem_vm_close(struct vm_area_struct *vma)
{
	drm_gem_shmem_vm_ops.close(vma);
}

/* Pinned pages are never written out, so nothing needs to know which are dirty. */
static const struct vm_operations_struct ane_gem_vm_ops = {
	.fault = ane_gem_fault,
	.open = ane_gem_vm_open,
	.close = ane_gem_vm_close,
};

/* Any handle lets its file map the buffer through the node, whatever the dma-buf's mode. */
static int ane_gem_mmap(struct drm_gem_object *obj, struct vm_area_struct *vma)
{
	struct file *filp = vma->vm_file;

	if (filp->f_op == obj->dev->driver->fops &&
	    !ane_bo_writable_by(to_ane_bo(obj), filp->private_data))
		return -EACCES;

	/* Only a dma-buf can get here after ane_mapping_abandon(). */
	if (!drm_vma_node_size(&obj->vma_node))
		return -ENODEV;

	return drm_gem_shmem_object_mmap(obj, vma);
}

static struct dma_buf *ane_gem_export(struct drm_gem_object *obj, int flags)
{
	WRITE_ONCE(to_ane_bo(obj)->shared, true);

	return drm_gem_prime_export(obj, flags);
}

static enum drm_gem_object_status ane_gem_status(struct drm_gem_object *obj)
{
	return DRM_GEM_OBJECT_RESIDENT;
}

static const struct drm_gem_object_funcs ane_gem_funcs = {
	.free = ane_gem_free,
	.open = ane_gem_open,
	.close = ane_gem_close,
	.export = ane_gem_export,
	.status = ane_gem_status,
	.print_info = drm_gem_shmem_object_print_info,
	.pin = drm_gem_shmem_object_pin,
	.unpin = drm_gem_shmem_object_unpin,
	.get_sg_table = drm_gem_shmem_object_get_sg_table,
	.vmap = drm_gem_shmem_object_vmap,
	.vunmap = drm_gem_shmem_object_vunmap,
	.mmap = ane_gem_mmap,
	.vm_ops = &ane_gem_vm_ops,
};

struct drm_gem_object *ane_gem_create_object(struct drm_device *drm, size_t size)
{
	struct ane_bo *bo = kzalloc_obj(*bo, GFP_KERNEL_ACCOUNT);

	if (!bo)
		return ERR_PTR(-ENOMEM);

	spin_lock_init(&bo->lock);
	INIT_LIST_HEAD(&bo->mappings);
	bo->shmem.map_wc = !to_ane(drm)->backend->cached;
	ane_bo_gem(bo)->funcs = &ane_gem_funcs;

	return ane_bo_gem(bo);
}

/*
 * New pages were zeroed through the cache, where an engine that does not snoop
 * would miss it. Mapping them for DMA is a module's only way to clean them. For
 * the node's device, which is behind no IOMMU, it does nothing else.
 */
static int ane_bo_clean(struct ane_device *ane, struct ane_bo *bo)
{
	struct device *node = ane->drm.accel->kdev;

	for (size_t i = 0; i < ane_bo_gem(bo)->size >> PAGE_SHIFT; i++) {
		dma_addr_t address = dma_map_page(node, bo->pages[i], 0, PAGE_SIZE,
						  DMA_BIDIRECTIONAL);

		if (dma_mapping_error(node, address))
			return -ENOMEM;

		dma_unmap_page(node, address, PAGE_SIZE, DMA_BIDIRECTIONAL);
		cond_resched();
	}

	return 0;
}

static int ane_bo_populate(struct ane_client *client, struct ane_bo *bo)
{
	struct ane_device *ane = client->ane;
	int ret;

	/* The firmware has a limit of its own, and clients must not be able to starve it. */
	bo->counted = client->id != ANE_CLIENT_FIRMWARE;
	if (bo->counted &&
	    atomic64_add_return(ane_bo_gem(bo)->size, &ane->pinned_size) > ane_gem_pinned_limit())
		return -ENOMEM;

	ret = drm_gem_shmem_pin(&bo->shmem);
	if (ret)
		return ret;

	bo->pages = bo->shmem.pages;
	bo->mmap_pgoff = drm_vma_node_start(&ane_bo_gem(bo)->vma_node);
	return ane->backend->cached ? 0 : ane_bo_clean(ane, bo);
}

/* The pages are zeroed, and charged to the caller's cgroup. */
struct ane_bo *ane_bo_create(struct ane_client *client, size_t size)
{
	struct drm_gem_shmem_object *shmem = drm_gem_shmem_create(&client->ane->drm, size);
	int ret;

	/* shmem says ENOSPC when it can't allocate an inode, but here that means a file's limit. */
	if (IS_ERR(shmem))
		return ERR_PTR(-ENOMEM);

	ret = ane_bo_populate(client, to_ane_bo(&shmem->base));
	if (ret) {
		drm_gem_object_put(&shmem->base);
		return ERR_PTR(ret);
	}

	return to_ane_bo(&shmem->base);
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

/*
 * An exporter may hide its pages and give only DMA addresses, which are in the
 * default domain. That domain's page table says what is behind them.
 */
static int ane_gem_resolve(struct ane_device *ane, struct sg_table *sgt,
			   struct page **pages, size_t count)
{
	struct iommu_domain *domain = READ_ONCE(ane->iommu.default_domain);
	struct scatterlist *sg;
	size_t found = 0;
	unsigned int i;

	if (!domain)
		return -ECANCELED;

	for_each_sgtable_dma_sg(sgt, sg, i) {
		if (!PAGE_ALIGNED(sg_dma_address(sg) | sg_dma_len(sg)))
			return -EINVAL;

		for (size_t at = 0; at < sg_dma_len(sg) && found < count; at += PAGE_SIZE) {
			phys_addr_t phys = iommu_iova_to_phys(domain, sg_dma_address(sg) + at);

			if (!phys || !pfn_valid(PHYS_PFN(phys)))
				return -EINVAL;
			pages[found++] = phys_to_page(phys);
		}
	}

	return found == count ? 0 : -EINVAL;
}

struct drm_gem_object *ane_gem_import_sg_table(struct drm_device *drm,
					       struct dma_buf_attachment *attach,
					       struct sg_table *sgt)
{
	size_t count = PFN_UP(attach->dmabuf->size);
	struct page **pages __free(kvfree) = kvmalloc_objs(*pages, count, GFP_KERNEL_ACCOUNT);
	struct drm_gem_object *obj;
	int ret;

	if (!pages)
		return ERR_PTR(-ENOMEM);

	ret = ane_gem_resolve(to_ane(drm), sgt, pages, count);
	if (ret)
		return ERR_PTR(ret);

	obj = drm_gem_shmem_prime_import_sg_table(drm, attach, sgt);
	if (IS_ERR(obj))
		return obj;

	to_ane_bo(obj)->pages = no_free_ptr(pages);
	to_ane_bo(obj)->shared = true;
	return obj;
}

struct drm_gem_object *ane_gem_import(struct drm_device *drm, struct dma_buf *dmabuf)
{
	int ret;

	if (dmabuf->size > ANE_MAX_BUFFER_SIZE)
		return ERR_PTR(-E2BIG);

	/* Mapping the attachment flushes the DARTs. */
	ACQUIRE(ane_pm, pm)(to_ane(drm));
	ret = ACQUIRE_ERR(ane_pm, &pm);
	if (ret)
		return ERR_PTR(ret);

	return drm_gem_prime_import(drm, dmabuf);
}

int ane_bo_init_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_ane_bo_init *args = data;
	struct ane_bo *bo;
	int ret;

	if (args->pad || !args->size)
		return -EINVAL;
	if (args->size > ANE_MAX_BUFFER_SIZE)
		return -E2BIG;

	/* Only to refuse quickly: the handle's mapping is what gets charged. */
	if (!ane_client_has_room(file->driver_priv, PAGE_ALIGN(args->size)))
		return -ENOSPC;

	bo = ane_bo_create(file->driver_priv, args->size);
	if (IS_ERR(bo))
		return PTR_ERR(bo);

	ret = drm_gem_handle_create(file, ane_bo_gem(bo), &args->handle);
	if (!ret)
		args->offset = drm_vma_node_offset_addr(&ane_bo_gem(bo)->vma_node);

	drm_gem_object_put(ane_bo_gem(bo));
	return ret;
}

int ane_bo_free_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_ane_bo_free *args = data;

	return drm_gem_handle_delete(file, args->handle);
}
