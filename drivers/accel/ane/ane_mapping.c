// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A shared buffer is one object in several address spaces, so its address
 * belongs to the pair. Every IOMMU call flushes all three DARTs, so a buffer
 * and its spare page go in, and come out, in one.
 */

#include <linux/iommu.h>
#include <linux/kmemleak.h>
#include <linux/slab.h>

#include "ane_client.h"
#include "ane_device.h"
#include "ane_mapping.h"

static size_t ane_mapping_extent(const struct ane_mapping *mapping)
{
	return ane_mapping_size(mapping) + PAGE_SIZE;
}

static int ane_mapping_enter(struct ane_mapping *mapping, gfp_t gfp)
{
	struct ane_client *client = mapping->client;
	int prot = IOMMU_READ;
	ssize_t ret;

	if (mapping->entered++)
		return 0;

	if (mapping->writable)
		prot |= IOMMU_WRITE;
	if (client->ane->backend->cached)
		prot |= IOMMU_CACHE;

	ret = iommu_map_sg(client->vm->domain, ane_mapping_address(mapping),
			   mapping->table.sgt.sgl, mapping->table.sgt.orig_nents, prot, gfp);
	if (ret < 0) {
		mapping->entered = 0;
		return ret;
	}

	return 0;
}

/* For a mapping that nobody else can see yet. */
int ane_mapping_enter_powered(struct ane_mapping *mapping)
{
	ACQUIRE(ane_pm, pm)(mapping->client->ane);

	return ACQUIRE_ERR(ane_pm, &pm) ?: ane_mapping_enter(mapping, GFP_KERNEL_ACCOUNT);
}

static void ane_mapping_leave(struct ane_mapping *mapping)
{
	if (!--mapping->entered)
		iommu_unmap(mapping->client->vm->domain, ane_mapping_address(mapping),
			    ane_mapping_extent(mapping));
}

void ane_mappings_leave(struct ane_mapping *const *mappings, unsigned int count)
{
	while (count--) {
		if (mappings[count])
			ane_mapping_leave(mappings[count]);
	}
}

/* Enters all that are not NULL, or none. The caller owns the engine and holds its power. */
int ane_mappings_enter(struct ane_mapping *const *mappings, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		int ret = mappings[i] ? ane_mapping_enter(mappings[i], GFP_NOWAIT) : 0;

		if (ret) {
			ane_mappings_leave(mappings, i);
			return ret;
		}
	}

	return 0;
}

static void ane_mapping_free_table(struct ane_mapping *mapping)
{
	sg_free_append_table(&mapping->table);
	mapping->table = (struct sg_append_table){};
}

static int ane_mapping_build(struct ane_mapping *mapping)
{
	struct ane_client *client = mapping->client;
	struct ane_device *ane = client->ane;
	size_t size = ane_mapping_size(mapping);
	/* Where clients share the space, a short overrun should fault and not reach the next. */
	size_t gap = ane->backend->map_per_job ? PAGE_SIZE : 0;
	int ret;

	ret = ane_vm_reserve(client->vm, &mapping->node, ane_mapping_extent(mapping) + gap,
			     client->id == ANE_CLIENT_FIRMWARE);
	if (ret)
		return ret;

	ret = sg_alloc_append_table_from_pages(&mapping->table, mapping->bo->pages,
					       size >> PAGE_SHIFT, 0, size, UINT_MAX, 1,
					       GFP_KERNEL_ACCOUNT);
	if (ret)
		return ret;

	ret = sg_alloc_append_table_from_pages(&mapping->table, client->spare->pages, 1, 0,
					       PAGE_SIZE, UINT_MAX, 0, GFP_KERNEL_ACCOUNT);
	if (ret || ane->backend->map_per_job)
		return ret;

	ret = ane_mapping_enter_powered(mapping);
	ane_mapping_free_table(mapping);
	return ret;
}

static void ane_mapping_release(struct kref *ref)
{
	struct ane_mapping *mapping = container_of(ref, struct ane_mapping, ref);
	struct drm_gem_object *obj = ane_bo_gem(mapping->bo);
	struct ane_client *client = mapping->client;

	if (mapping->entered) {
		guard(ane_pm)(client->ane);
		ane_mapping_leave(mapping);
	}
	if (iosys_map_is_set(&mapping->cpu))
		drm_gem_vunmap(obj, &mapping->cpu);
	if (drm_mm_node_allocated(&mapping->node))
		ane_vm_unreserve(client->vm, &mapping->node);
	ane_mapping_free_table(mapping);

	ane_client_uncharge(client, obj->size);
	drm_gem_object_put(obj);
	ane_client_put(client);
	kfree(mapping);
}

void ane_mapping_put(struct ane_mapping *mapping)
{
	if (!IS_ERR_OR_NULL(mapping))
		kref_put(&mapping->ref, ane_mapping_release);
}

struct ane_mapping *ane_mapping_create(struct ane_client *client, struct ane_bo *bo, bool writable)
{
	struct ane_mapping *mapping = kzalloc_obj(*mapping, GFP_KERNEL_ACCOUNT);
	int ret;

	if (!mapping)
		return ERR_PTR(-ENOMEM);

	ret = ane_client_charge(client, ane_bo_gem(bo)->size);
	if (ret) {
		kfree(mapping);
		return ERR_PTR(ret);
	}

	kref_init(&mapping->ref);
	mapping->client = ane_client_get(client);
	mapping->bo = bo;
	drm_gem_object_get(ane_bo_gem(bo));
	mapping->writable = writable;

	ret = ane_mapping_build(mapping);
	if (ret) {
		ane_mapping_put(mapping);
		return ERR_PTR(ret);
	}

	return mapping;
}

/* A new buffer that the kernel can reach and user space can't. */
struct ane_mapping *ane_mapping_create_private(struct ane_client *client, size_t size,
					       bool writable)
{
	struct ane_bo *bo = ane_bo_create(client, size);
	struct ane_mapping *mapping;
	int ret;

	if (IS_ERR(bo))
		return ERR_CAST(bo);

	drm_gem_free_mmap_offset(ane_bo_gem(bo));
	mapping = ane_mapping_create(client, bo, writable);
	drm_gem_object_put(ane_bo_gem(bo));
	if (IS_ERR(mapping))
		return mapping;

	ret = drm_gem_vmap(ane_bo_gem(bo), &mapping->cpu);
	if (ret) {
		ane_mapping_put(mapping);
		return ERR_PTR(ret);
	}

	return mapping;
}

/*
 * Leaks the caller's reference on purpose: the device is going, and an engine
 * that could not be stopped may still use the pages.
 */
void ane_mapping_abandon(struct ane_mapping *mapping)
{
	if (!mapping)
		return;

	/* The offsets' allocator goes with the device, and wants to be empty. */
	drm_gem_free_mmap_offset(ane_bo_gem(mapping->bo));
	kmemleak_not_leak(mapping);
}
