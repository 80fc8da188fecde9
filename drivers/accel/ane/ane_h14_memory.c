// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The firmware's fixed buffers. They are made at first use, and kept across
 * restarts so that one needs no memory.
 */

#include <linux/firmware.h>
#include <linux/iommu.h>

#include "ane_client.h"
#include "ane_h14.h"
#include "ane_mapping.h"

/* The addresses that one leaf of the page table covers */
#define H14_LEAF_SPAN		SZ_32M

#define H14_PROT		(IOMMU_READ | IOMMU_WRITE)

/* Returns zeroed memory that the firmware can reach. Only kernel threads ask, so no client pays. */
struct ane_mapping *ane_h14_alloc(struct ane_h14 *h14, size_t size)
{
	struct ane_mapping *mapping = ane_mapping_create_private(h14->client, size, true);
	int ret;

	if (IS_ERR(mapping))
		return mapping;

	ret = ane_mapping_enter_for_good(mapping);
	if (ret) {
		ane_mapping_put(mapping);
		return ERR_PTR(ret);
	}

	return mapping;
}

/* Leaves outlive their entries. So after this, mapping a job's buffers allocates nothing. */
static int ane_h14_grow_page_table(struct ane_h14 *h14)
{
	struct ane_client *client = h14->client;
	int ret = 0;

	for (unsigned long at = ANE_VM_START; !ret && at < H14_CLIENT_END; at += H14_LEAF_SPAN) {
		ret = ane_vm_map(client->vm, at, client->spare->pages, 1, H14_PROT, GFP_KERNEL);
		if (!ret)
			ane_vm_unmap(client->vm, at, PAGE_SIZE);
	}

	ane_vm_commit(client->vm);
	return ret;
}

static int ane_h14_provide_client(struct ane_h14 *h14)
{
	int ret;

	h14->client = ane_client_create(h14->ane, ANE_CLIENT_FIRMWARE);
	if (IS_ERR(h14->client)) {
		ret = PTR_ERR(h14->client);
		h14->client = NULL;
		return ret;
	}

	ret = ane_h14_grow_page_table(h14);
	if (ret) {
		ane_client_put(h14->client);
		h14->client = NULL;
	}

	return ret;
}

/* Makes sure that *@mapping holds @size bytes. The firmware must not know the old one. */
int ane_h14_provide_buffer(struct ane_h14 *h14, struct ane_mapping **mapping, size_t size)
{
	struct ane_mapping *bigger;

	if (*mapping && ane_mapping_size(*mapping) >= size)
		return 0;

	bigger = ane_h14_alloc(h14, size);
	if (IS_ERR(bigger))
		return PTR_ERR(bigger);

	ane_mapping_put(*mapping);
	*mapping = bigger;
	return 0;
}

/* Gets all that a boot is known to need. After an error, another call goes on from there. */
int ane_h14_provide(struct ane_h14 *h14)
{
	int ret = 0;

	if (READ_ONCE(h14->ane->gone))
		return -ENODEV;
	if (h14->provided)
		return 0;

	if (!h14->file)
		ret = ane_h14_image_load(h14);
	if (!ret && !h14->client)
		ret = ane_h14_provide_client(h14);

	ret = ret ?: ane_h14_provide_buffer(h14, &h14->image, H14_IMAGE_BUFFER_SIZE) ?:
	      ane_h14_provide_buffer(h14, &h14->pool, H14_POOL_SIZE) ?:
	      ane_h14_provide_buffer(h14, &h14->ipc, H14_IPC_MIN_SIZE + 1) ?:
	      ane_h14_provide_buffer(h14, &h14->command, PAGE_SIZE) ?:
	      ane_h14_heap_fill(h14);

	h14->provided = !ret;
	return ret;
}

/*
 * The boot loader latched the address at which the coprocessor starts, so the
 * image appears there a second time. The power page appears at its own address.
 */
int ane_h14_map_entry(struct ane_h14 *h14, u64 entry)
{
	phys_addr_t power_page = h14->soc->power_page;
	bool alias = entry != ane_mapping_address(h14->image);
	struct ane_vm *vm = h14->client->vm;
	int ret;

	if (h14->entry == entry)
		return 0;
	if (h14->entry || (alias && (entry < SZ_16G || !PAGE_ALIGNED(entry)))) {
		dev_err(h14->ane->dev, "the coprocessor would start at %#llx\n", entry);
		return -EIO;
	}

	ret = iommu_map(vm->domain, power_page, power_page, PAGE_SIZE, H14_PROT | IOMMU_MMIO,
			GFP_KERNEL);
	if (ret)
		return ret;

	if (alias) {
		ret = ane_mapping_map_at(h14->image, entry, GFP_KERNEL);
		ane_vm_flush(vm);
	}
	if (ret) {
		iommu_unmap(vm->domain, power_page, PAGE_SIZE);
		return ret;
	}

	h14->entry = entry;
	return 0;
}

static void ane_h14_unmap_entry(struct ane_h14 *h14)
{
	struct ane_vm *vm = h14->client->vm;

	if (h14->entry != ane_mapping_address(h14->image))
		ane_vm_unmap(vm, h14->entry, H14_IMAGE_BUFFER_SIZE + PAGE_SIZE);
	iommu_unmap(vm->domain, h14->soc->power_page, PAGE_SIZE);
}

/* Frees the firmware's memory, or leaks it if the firmware could not be stopped. */
void ane_h14_memory_fini(struct ane_h14 *h14)
{
	bool running = h14->ane->firmware_running;
	void (*release)(struct ane_mapping *) = running ? ane_mapping_abandon : ane_mapping_put;

	if (h14->entry && !running)
		ane_h14_unmap_entry(h14);

	ane_h14_heap_fini(h14, release);
	release(h14->command);
	release(h14->boot_heap);
	release(h14->ipc);
	release(h14->pool);
	release(h14->image);

	if (h14->client)
		ane_client_put(h14->client);
	release_firmware(h14->file);
}
