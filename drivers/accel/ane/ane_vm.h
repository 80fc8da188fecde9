/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_VM_H
#define ANE_VM_H

#include <linux/kref.h>
#include <linux/list.h>
#include <linux/spinlock.h>

#include <drm/drm_mm.h>

/* Page 0 stays unmapped so that an unset tile faults. Nothing has been tried above 4 GiB. */
#define ANE_VM_START	PAGE_SIZE
#define ANE_VM_END	(SZ_4G - PAGE_SIZE)

struct ane_device;
struct page;

/**
 * enum ane_vm_use - Whether the engine is using an address space
 * @ANE_VM_IDLE: It is not, so a stale TLB does no harm until the next job.
 * @ANE_VM_RUNNING: A job runs in it, and holds the power.
 * @ANE_VM_UNKNOWN: It may be: the space is shared, or its job has failed.
 */
enum ane_vm_use {
	ANE_VM_IDLE,
	ANE_VM_RUNNING,
	ANE_VM_UNKNOWN,
};

/**
 * struct ane_vm - An address space
 * @ref: Held by clients, and by the engine while it is attached.
 * @ane: The device.
 * @link: In &ane_iommu.vms.
 * @domain: Its page table.
 * @use: What the engine does with it. Written by the engine's owner.
 * @lock: Guards what follows.
 * @mm: Hands out addresses.
 * @stale: The page table has changed, and no flush of the TLBs has finished since.
 *         While this is false, @use may change without the lock.
 */
struct ane_vm {
	struct kref ref;
	struct ane_device *ane;
	struct list_head link;
	struct iommu_domain *domain;
	enum ane_vm_use use;
	spinlock_t lock; /* guards what follows */
	struct drm_mm mm;
	bool stale;
};

/**
 * struct ane_iommu - The engine's hold on its DARTs
 * @group: The three DARTs together.
 * @inherited: An earlier binding left a hung job's address space attached.
 * @shared: The only address space, where clients are not isolated.
 * @attached: The one that the DARTs use. Belongs to the engine's owner.
 * @lock: Guards @vms.
 * @vms: All address spaces.
 */
struct ane_iommu {
	struct iommu_group *group;
	bool inherited;
	struct ane_vm *shared;
	struct ane_vm *attached;
	spinlock_t lock; /* guards vms */
	struct list_head vms;
};

void ane_iommu_init(struct ane_device *ane);
int ane_iommu_claim(struct ane_device *ane);
int ane_iommu_reclaim(struct ane_device *ane);
void ane_iommu_release(struct ane_device *ane);
void ane_iommu_abandon(struct ane_device *ane);

struct ane_vm *ane_vm_open(struct ane_device *ane);
void ane_vm_put(struct ane_vm *vm);
int ane_vm_attach(struct ane_vm *vm);
int ane_vm_reserve(struct ane_vm *vm, struct drm_mm_node *node, size_t size, bool firmware);
void ane_vm_unreserve(struct ane_vm *vm, struct drm_mm_node *node);
int ane_vm_map(struct ane_vm *vm, u64 address, struct page **pages, size_t count, int prot,
	       gfp_t gfp);
void ane_vm_unmap(struct ane_vm *vm, u64 address, size_t size);
void ane_vm_flush(struct ane_vm *vm);
void ane_vm_commit(struct ane_vm *vm);
void ane_vm_set_use(struct ane_vm *vm, enum ane_vm_use use);

#endif
