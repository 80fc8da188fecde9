// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A shared buffer is one object in several address spaces, so its address
 * belongs to the pair. A mapping has an address only while it is in the page
 * table, so buffers that are not in use take nothing of a space that all share.
 */

#include <linux/iommu.h>
#include <linux/kmemleak.h>
#include <linux/slab.h>

#include "ane_client.h"
#include "ane_device.h"
#include "ane_mapping.h"

/* Maps the buffer, and the spare page after it. Does not flush. */
int ane_mapping_map_at(struct ane_mapping *mapping, u64 address, gfp_t gfp)
{
	struct ane_client *client = mapping->client;
	size_t size = ane_mapping_size(mapping);
	int prot = IOMMU_READ;
	int ret;

	if (mapping->writable)
		prot |= IOMMU_WRITE;
	if (client->ane->backend->cached)
		prot |= IOMMU_CACHE;

	ret = ane_vm_map(client->vm, address, mapping->bo->pages, size >> PAGE_SHIFT, prot, gfp);
	if (ret)
		return ret;

	ret = ane_vm_map(client->vm, address + size, client->spare->pages, 1, prot, gfp);
	if (ret)
		ane_vm_unmap(client->vm, address, size);

	return ret;
}

/* Does not flush. */
static int ane_mapping_enter(struct ane_mapping *mapping, gfp_t gfp)
{
	struct ane_client *client = mapping->client;
	/* Where clients share the space, a short overrun should fault and not reach the next. */
	size_t gap = client->ane->backend->map_per_job ? PAGE_SIZE : 0;
	int ret;

	if (!mapping->entered) {
		ret = ane_vm_reserve(client->vm, &mapping->node,
				     ane_mapping_size(mapping) + PAGE_SIZE + gap,
				     client->id == ANE_CLIENT_FIRMWARE);
		if (ret)
			return ret;

		ret = ane_mapping_map_at(mapping, ane_mapping_address(mapping), gfp);
		if (ret) {
			ane_vm_unreserve(client->vm, &mapping->node);
			return ret;
		}
	}

	mapping->entered++;
	return 0;
}

/* Does not flush. */
static void ane_mapping_leave(struct ane_mapping *mapping)
{
	struct ane_vm *vm = mapping->client->vm;

	if (--mapping->entered)
		return;

	ane_vm_unmap(vm, ane_mapping_address(mapping), ane_mapping_size(mapping) + PAGE_SIZE);
	ane_vm_unreserve(vm, &mapping->node);
}

/* Enters a mapping that nobody else can see yet, until it is released. */
int ane_mapping_enter_for_good(struct ane_mapping *mapping)
{
	int ret = ane_mapping_enter(mapping, GFP_KERNEL_ACCOUNT);

	ane_vm_commit(mapping->client->vm);
	return ret;
}

/* Leaves those that are not NULL. The first never is. The caller is as for ane_mappings_enter(). */
void ane_mappings_leave(struct ane_mapping *const *mappings, unsigned int count)
{
	while (count--) {
		if (mappings[count])
			ane_mapping_leave(mappings[count]);
	}

	ane_vm_flush(mappings[0]->client->vm);
}

/*
 * Enters all that are not NULL, or none. The caller owns the engine and holds its
 * power. Does not sleep. Returns -ENOSPC if the address space has no room.
 */
int ane_mappings_enter(struct ane_mapping *const *mappings, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		int ret = mappings[i] ? ane_mapping_enter(mappings[i], GFP_NOWAIT) : 0;

		if (ret) {
			ane_mappings_leave(mappings, i);
			return ret;
		}
	}

	ane_vm_flush(mappings[0]->client->vm);
	return 0;
}

void ane_mapping_release(struct kref *ref)
{
	struct ane_mapping *mapping = container_of(ref, struct ane_mapping, ref);
	struct drm_gem_object *obj = ane_bo_gem(mapping->bo);
	struct ane_client *client = mapping->client;

	if (mapping->entered) {
		ane_mapping_leave(mapping);
		ane_vm_commit(client->vm);
	}
	if (iosys_map_is_set(&mapping->cpu))
		drm_gem_vunmap(obj, &mapping->cpu);

	ane_client_uncharge(client, obj->size);
	drm_gem_object_put(obj);
	ane_client_put(client);
	kfree(mapping);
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

	ret = client->ane->backend->map_per_job ? 0 : ane_mapping_enter_for_good(mapping);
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
	struct ane_bo *bo = ane_bo_create(client->ane, size, client->id != ANE_CLIENT_FIRMWARE);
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
