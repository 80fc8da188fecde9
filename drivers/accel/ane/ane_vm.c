// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A task reaches any address that is mapped, so each client has an address
 * space of its own, attached to all three DARTs while its jobs run.
 */

#include <linux/iommu.h>
#include <linux/kmemleak.h>
#include <linux/slab.h>

#include <drm/drm_managed.h>

#include "ane_device.h"

static struct ane_vm *ane_vm_create(struct ane_device *ane)
{
	struct ane_vm *vm __free(kfree) = kzalloc_obj(*vm, GFP_KERNEL_ACCOUNT);

	if (!vm)
		return ERR_PTR(-ENOMEM);

	vm->domain = iommu_paging_domain_alloc(ane->dev);
	if (IS_ERR(vm->domain))
		return ERR_CAST(vm->domain);

	if (!vm->domain->ops->map_pages || !vm->domain->ops->unmap_pages) {
		dev_err_once(ane->dev, "this kernel's apple-dart is newer than the driver\n");
		iommu_domain_free(vm->domain);
		return ERR_PTR(-EOPNOTSUPP);
	}

	kref_init(&vm->ref);
	vm->ane = ane;
	spin_lock_init(&vm->lock);
	drm_mm_init(&vm->mm, ANE_VM_START, ANE_VM_END - ANE_VM_START);

	scoped_guard(spinlock, &ane->iommu.lock)
		list_add_tail(&vm->link, &ane->iommu.vms);

	return_ptr(vm);
}

/* Returns the address space for a new client. */
struct ane_vm *ane_vm_open(struct ane_device *ane)
{
	if (!ane->iommu.shared)
		return ane_vm_create(ane);

	kref_get(&ane->iommu.shared->ref);
	return ane->iommu.shared;
}

static void ane_vm_release(struct kref *ref)
{
	struct ane_vm *vm = container_of(ref, struct ane_vm, ref);

	scoped_guard(spinlock, &vm->ane->iommu.lock)
		list_del(&vm->link);

	drm_mm_takedown(&vm->mm);
	iommu_domain_free(vm->domain);
	kfree(vm);
}

void ane_vm_put(struct ane_vm *vm)
{
	kref_put(&vm->ref, ane_vm_release);
}

int ane_vm_reserve(struct ane_vm *vm, struct drm_mm_node *node, size_t size, bool firmware)
{
	u64 border = vm->ane->backend->client_end;

	guard(spinlock_bh)(&vm->lock);

	return drm_mm_insert_node_in_range(&vm->mm, node, size, 0, 0,
					   firmware ? border : ANE_VM_START,
					   firmware ? ANE_VM_END : border, DRM_MM_INSERT_BEST);
}

void ane_vm_unreserve(struct ane_vm *vm, struct drm_mm_node *node)
{
	guard(spinlock_bh)(&vm->lock);

	drm_mm_remove_node(node);
}

/* The caller must flush or commit before the pages are freed. */
void ane_vm_unmap(struct ane_vm *vm, u64 address, size_t size)
{
	struct iommu_iotlb_gather unused;
	size_t done;

	iommu_iotlb_gather_init(&unused);
	for (; size; address += done, size -= done) {
		done = vm->domain->ops->unmap_pages(vm->domain, address, PAGE_SIZE,
						    size >> PAGE_SHIFT, &unused);
		if (WARN_ON_ONCE(!done))
			return;
	}
}

/*
 * Maps all of the pages or none. The caller must flush or commit either way.
 *
 * iommu_map() always flushes, and apple-dart then flushes the live DARTs even for
 * a domain that is not attached, in the middle of another client's job. The core
 * exports no way to map without that, so these two use the domain's operations.
 */
int ane_vm_map(struct ane_vm *vm, u64 address, struct page **pages, size_t count, int prot,
	       gfp_t gfp)
{
	size_t done = 0;

	while (done < count) {
		unsigned long pfn = page_to_pfn(pages[done]);
		size_t run = 1, mapped = 0;
		int ret;

		while (done + run < count && page_to_pfn(pages[done + run]) == pfn + run)
			run++;

		ret = vm->domain->ops->map_pages(vm->domain, address + (done << PAGE_SHIFT),
						 PFN_PHYS(pfn), PAGE_SIZE, run, prot, gfp, &mapped);
		done += mapped >> PAGE_SHIFT;
		if (ret) {
			ane_vm_unmap(vm, address, done << PAGE_SHIFT);
			return ret;
		}
	}

	return 0;
}

/* The caller holds the power, so the DARTs are awake and this does not sleep. */
void ane_vm_flush(struct ane_vm *vm)
{
	iommu_flush_iotlb_all(vm->domain);
}

static void ane_vm_refresh(struct ane_vm *vm)
{
	lockdep_assert_held(&vm->lock);

	ane_vm_flush(vm);
	/* Pairs with the acquire in ane_vm_set_use(). */
	smp_store_release(&vm->stale, false);
}

/* Makes sure that the engine does not go by the page table as it was. May sleep. */
void ane_vm_commit(struct ane_vm *vm)
{
	scoped_guard(spinlock_bh, &vm->lock) {
		/* Either we see a change of use, or ane_vm_set_use() sees this and waits for us. */
		smp_store_mb(vm->stale, true);

		switch (READ_ONCE(vm->use)) {
		case ANE_VM_IDLE:
			return;
		case ANE_VM_RUNNING:
			/* So the job can't end, and let another client's start, meanwhile. */
			ane_vm_refresh(vm);
			return;
		case ANE_VM_UNKNOWN:
			break;
		}
	}

	guard(ane_pm)(vm->ane);
	ane_vm_flush(vm);
}

static noinline void ane_vm_catch_up(struct ane_vm *vm)
{
	guard(spinlock_bh)(&vm->lock);

	if (vm->use == ANE_VM_RUNNING && vm->stale)
		ane_vm_refresh(vm);
}

/* The caller owns the engine and holds its power, and the space is attached. */
void ane_vm_set_use(struct ane_vm *vm, enum ane_vm_use use)
{
	ane_pm_assert_owner(vm->ane);

	if (vm == vm->ane->iommu.shared)
		return;

	/* Pairs with the store in ane_vm_commit(). */
	smp_store_mb(vm->use, use);
	/* Pairs with the release in ane_vm_refresh(). */
	if (unlikely(smp_load_acquire(&vm->stale)))
		ane_vm_catch_up(vm);
}

static void ane_vm_detach(struct ane_iommu *iommu)
{
	if (!iommu->attached)
		return;

	iommu_detach_group(iommu->attached->domain, iommu->group);
	ane_vm_put(iommu->attached);
	iommu->attached = NULL;
}

/*
 * The caller owns the idle engine and holds its power. The IOMMU core allocates
 * under the lock that this takes, so it can't be in a fence-signalling section.
 */
int ane_vm_attach(struct ane_vm *vm)
{
	struct ane_iommu *iommu = &vm->ane->iommu;
	int ret;

	ane_pm_assert_owner(vm->ane);

	if (likely(iommu->attached == vm))
		return 0;

	/* Attaching flushes. */
	scoped_guard(spinlock_bh, &vm->lock)
		vm->stale = false;

	ane_vm_detach(iommu);
	ret = iommu_attach_group(vm->domain, iommu->group);
	if (ret)
		return ret;

	kref_get(&vm->ref);
	iommu->attached = vm;
	return 0;
}

void ane_iommu_init(struct ane_device *ane)
{
	struct ane_iommu *iommu = &ane->iommu;

	spin_lock_init(&iommu->lock);
	INIT_LIST_HEAD(&iommu->vms);
	iommu->group = ane->dev->iommu_group;
	iommu->inherited = iommu_group_dma_owner_claimed(iommu->group);
}

/* As the owner we park on the blocked domain between clients, which halves a switch. */
static int ane_iommu_take_ownership(struct ane_device *ane)
{
	return iommu_device_claim_dma_owner(ane->dev, ane->dev);
}

static void ane_iommu_put_shared(struct drm_device *drm, void *vm)
{
	ane_vm_put(vm);
}

/* The caller holds the power. */
int ane_iommu_claim(struct ane_device *ane)
{
	struct ane_vm *vm;
	int ret;

	if (ane->backend->map_per_job || ane_bringup) {
		vm = ane_vm_create(ane);
		if (IS_ERR(vm))
			return PTR_ERR(vm);

		ret = drmm_add_action_or_reset(&ane->drm, ane_iommu_put_shared, vm);
		if (ret)
			return ret;
		vm->use = ANE_VM_UNKNOWN;
		ane->iommu.shared = vm;
	}

	return ane->iommu.inherited ? 0 : ane_iommu_take_ownership(ane);
}

/* Takes over from an earlier binding, now that its hung job is known to be dead. */
int ane_iommu_reclaim(struct ane_device *ane)
{
	if (!ane->iommu.inherited)
		return 0;

	ane->iommu.inherited = false;
	iommu_device_release_dma_owner(ane->dev);

	return ane_iommu_take_ownership(ane);
}

/* The engine is idle. */
void ane_iommu_release(struct ane_device *ane)
{
	ane_vm_detach(&ane->iommu);
	iommu_device_release_dma_owner(ane->dev);
}

/* Leaks the attached address space, which a hung engine is still using. */
void ane_iommu_abandon(struct ane_device *ane)
{
	kmemleak_not_leak(ane->iommu.attached);
}
