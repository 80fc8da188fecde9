// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Buffers as user space sees them: handles, mmap() and the ioctls. A handle comes
 * with a mapping in its file's address space.
 */

#include <linux/dma-buf.h>
#include <linux/mm.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>

#include "ane_client.h"
#include "ane_device.h"
#include "ane_dmabuf.h"
#include "ane_gem.h"
#include "ane_mapping.h"

static void ane_gem_free(struct drm_gem_object *obj)
{
	struct ane_bo *bo = to_ane_bo(obj);

	ane_spoil_fini(&bo->own_spoil);
	if (drm_gem_is_imported(obj))
		ane_dmabuf_free_import(bo);
	else
		ane_bo_free(bo);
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

	guard(spinlock)(&file->table_lock);
	guard(spinlock)(&bo->lock);

	if (list_empty(&bo->mappings)) {
		WRITE_ONCE(bo->home_file, file);
		bo->home = mapping;
	}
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

	scoped_guard(spinlock, &file->table_lock) {
		guard(spinlock)(&bo->lock);

		mapping = ane_bo_find_mapping(bo, file);
		list_del(&mapping->link);
		if (mapping == bo->home)
			WRITE_ONCE(bo->home_file, NULL);
	}
	ane_mapping_put(mapping);
}

/* Returns a reference to the mapping behind a handle, or NULL. */
struct ane_mapping *ane_gem_lookup(struct drm_file *file, u32 handle)
{
	struct drm_gem_object *obj;
	struct ane_bo *bo;

	/* A handle holds its object, and leaves the table before it is closed. */
	guard(spinlock)(&file->table_lock);

	obj = idr_find(&file->object_idr, handle);
	if (!obj)
		return NULL;

	bo = to_ane_bo(obj);
	if (likely(READ_ONCE(bo->home_file) == file))
		return ane_mapping_get(bo->home);

	guard(spinlock)(&bo->lock);
	return ane_mapping_get(ane_bo_find_mapping(bo, file));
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

static enum drm_gem_object_status ane_gem_status(struct drm_gem_object *obj)
{
	return DRM_GEM_OBJECT_RESIDENT;
}

static const struct drm_gem_object_funcs ane_gem_funcs = {
	.free = ane_gem_free,
	.open = ane_gem_open,
	.close = ane_gem_close,
	.export = ane_dmabuf_export,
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
	ane_spoil_init(&bo->own_spoil);
	bo->spoil = &bo->own_spoil;
	bo->shmem.map_wc = !to_ane(drm)->backend->cached;
	ane_bo_gem(bo)->funcs = &ane_gem_funcs;

	return ane_bo_gem(bo);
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

	bo = ane_bo_create(to_ane(drm), args->size, true);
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

static int ane_gem_check_range(struct ane_mapping *mapping, const struct drm_ane_bo_error *args)
{
	if (!mapping)
		return -ENOENT;

	return args->size && ane_mapping_holds(mapping, args->offset, args->size) ? 0 : -EINVAL;
}

int ane_bo_get_error_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_ane_bo_error *args = data;
	struct ane_mapping *mapping __free(ane_mapping_put) = ane_gem_lookup(file, args->handle);
	int ret = ane_gem_check_range(mapping, args);

	if (ret)
		return ret;
	if (args->error)
		return -EINVAL;

	args->error = ane_spoil_get(mapping->bo->spoil, args->offset, args->offset + args->size, 0);
	return 0;
}

int ane_bo_set_error_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_ane_bo_error *args = data;
	struct ane_mapping *mapping __free(ane_mapping_put) = ane_gem_lookup(file, args->handle);
	int ret = ane_gem_check_range(mapping, args);

	if (ret)
		return ret;
	if (args->error > MAX_ERRNO)
		return -EINVAL;
	if (!mapping->writable)
		return -EACCES;

	ane_spoil_set(mapping->bo->spoil, (struct ane_spoilt_range){
		.start = args->offset,
		.end = args->offset + args->size,
		.error = args->error,
	});
	return 0;
}
