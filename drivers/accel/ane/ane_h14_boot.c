// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Starting the coprocessor. Its fixed buffers are made at first use, and kept
 * across restarts so that one needs no memory. From the moment that it runs,
 * nothing that it can see is freed or unmapped until its power has been seen off.
 */

#include <linux/delay.h>
#include <linux/firmware.h>
#include <linux/iommu.h>
#include <linux/iopoll.h>
#include <linux/module.h>
#include <linux/pm_runtime.h>

#include "ane_client.h"
#include "ane_h14_boot.h"
#include "ane_h14_heap.h"
#include "ane_h14_image.h"
#include "ane_h14_power.h"
#include "ane_h14_regs.h"
#include "ane_h14_ring.h"
#include "ane_mapping.h"

#define H14_READY_POLL_US	USEC_PER_MSEC
#define H14_READY_TIMEOUT_US	USEC_PER_SEC
#define H14_MAX_FAILED_BOOTS	2

/* The addresses that one leaf of the page table covers */
#define H14_LEAF_SPAN		SZ_32M

#define H14_PROT		(IOMMU_READ | IOMMU_WRITE)

static unsigned int ane_h14_boot_pause_ms = 30;
module_param_named(boot_pause_ms, ane_h14_boot_pause_ms, uint, 0644);
MODULE_PARM_DESC(boot_pause_ms,
		 "M2: pause between the steps of a boot (default: 30, as in every boot on record)");

/* What they mean is unknown, and some don't read back. */
static const struct {
	u32 offset;
	u32 value;
} ane_h14_bridge[] = {
	{ 0x000, 0x10 }, { 0x038, 0x50020 }, { 0x03c, 0xa0030 }, { 0x400, 0x40010001 },
	{ 0x600, 0x1ffffff }, { 0x738, 0x200020 }, { 0x798, 0x100030 }, { 0x7f8, 0x100000a },
	{ 0x900, 0x101 }, { 0x410, 0x1100 }, { 0x420, 0x1100 }, { 0x430, 0x1100 },
};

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

static int ane_h14_create_client(struct ane_h14 *h14)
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

/* Gets all that a boot is known to need. After an error, another call goes on from there. */
int ane_h14_boot_prepare(struct ane_h14 *h14)
{
	int ret = 0;

	if (READ_ONCE(h14->ane->gone))
		return -ENODEV;
	if (h14->provided)
		return 0;

	if (!h14->file)
		ret = ane_h14_image_load(h14);
	if (!ret && !h14->client)
		ret = ane_h14_create_client(h14);
	if (!ret)
		ret = ane_h14_ensure_buffer(h14, &h14->image, H14_IMAGE_BUFFER_SIZE);
	if (!ret)
		ret = ane_h14_ensure_buffer(h14, &h14->pool, H14_POOL_SIZE);
	if (!ret)
		ret = ane_h14_ensure_buffer(h14, &h14->ipc, H14_IPC_MIN_SIZE + 1);
	if (!ret)
		ret = ane_h14_ensure_buffer(h14, &h14->command, PAGE_SIZE);
	if (!ret)
		ret = ane_h14_heap_fill(h14);

	h14->provided = !ret;
	return ret;
}

/*
 * The boot loader latched the address at which the coprocessor starts, so the
 * image appears there a second time. The power page appears at its own address.
 */
static int ane_h14_map_entry(struct ane_h14 *h14, u64 entry)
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
void ane_h14_boot_fini(struct ane_h14 *h14)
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

static void ane_h14_pause(void)
{
	fsleep(READ_ONCE(ane_h14_boot_pause_ms) * USEC_PER_MSEC);
}

/* A core that has run boots again only after a power cycle. */
bool ane_h14_is_cold(struct ane_h14 *h14)
{
	return ane_h14_powered(h14) && ane_read(h14->ane, ASC_STATUS) & ASC_STATUS_STOPPED;
}

/* Holds the DARTs apart from the engine, because they must keep their power through a restart. */
static void ane_h14_hold_power(struct ane_h14 *h14)
{
	struct ane_device *ane = h14->ane;

	for (unsigned int i = 0; i < ANE_DART_COUNT; i++)
		pm_runtime_get_sync(ane->dart.devs[i]);
	pm_runtime_get_noresume(ane->dev);
	h14->holds_power = true;
	WRITE_ONCE(ane->firmware_running, true);

	/* For good: nothing could take over from us. */
	if (!(ane->features & DRM_ANE_FEATURE_RECOVERY))
		__module_get(THIS_MODULE);
}

/* The one register of 64 bits. It is traced as its two halves. */
static u64 ane_h14_read_rvbar(struct ane_device *ane)
{
	u64 value = readq(ane->regs + ASC_RVBAR);

	ane_trace_reg_read(ASC_RVBAR, lower_32_bits(value));
	ane_trace_reg_read(ASC_RVBAR + 4, upper_32_bits(value));
	return value;
}

static void ane_h14_write_rvbar(struct ane_device *ane, u64 value)
{
	ane_trace_reg_write(ASC_RVBAR, lower_32_bits(value));
	ane_trace_reg_write(ASC_RVBAR + 4, upper_32_bits(value));
	writeq(value, ane->regs + ASC_RVBAR);
}

static void ane_h14_start_core(struct ane_h14 *h14, bool latched)
{
	struct ane_device *ane = h14->ane;

	for (unsigned int i = 0; i < ARRAY_SIZE(ane_h14_bridge); i++) {
		ane_h14_pause();
		ane_write(ane, ane_h14_bridge[i].offset, ane_h14_bridge[i].value);
		ane_h14_pause();
	}

	for (unsigned int i = 0; i < ASC_SCRATCH_COUNT; i++)
		ane_write(ane, ASC_SCRATCH(i), 0);
	ane_write(ane, ASC_BOOT_MODE, ASC_BOOT_MODE_RINGS);
	ane_h14_pause();
	ane_write(ane, ASC_BOOT_SIGNAL, 1);
	ane_write(ane, ASC_BOOT_SIGNAL, 0);
	ane_h14_pause();

	if (!latched)
		ane_h14_write_rvbar(ane, ASC_RVBAR_FLAGS | h14->entry);
	ane_h14_pause();

	ane_h14_hold_power(h14);
	/* The staged image must be in memory before the core fetches it. */
	wmb();
	ane_write(ane, ASC_CONTROL, 0);
	ane_h14_pause();
	ane_write(ane, ASC_CONTROL, ASC_CONTROL_RUN);
}

static int ane_h14_wait_ready(struct ane_h14 *h14, const char *failure)
{
	u32 value;

	ane_h14_pause();
	if (read_poll_timeout(ane_read, value, value == ASC_BOOT_READY, H14_READY_POLL_US,
			      H14_READY_TIMEOUT_US, false, h14->ane, ASC_BOOT_SIGNAL))
		return ane_h14_blame(h14, failure, -ETIMEDOUT);

	/* What it wrote to memory before the signal is read after it. */
	rmb();
	return 0;
}

static int ane_h14_ensure_zeroed(struct ane_h14 *h14, struct ane_mapping **mapping, size_t size)
{
	int ret = ane_h14_ensure_buffer(h14, mapping, size);

	if (ret)
		return ane_h14_blame(h14, "there was no memory for its boot", ret);

	iosys_map_memset(&(*mapping)->cpu, 0, 0, ane_mapping_size(*mapping));
	return 0;
}

/* Gives the firmware the memory that it wants, and tells it where all that is. */
static int ane_h14_give_boot_memory(struct ane_h14 *h14)
{
	struct ane_device *ane = h14->ane;
	u32 channels = ane_read(ane, ASC_BOOT_CHANNELS);
	u64 ipc_size = ane_read(ane, ASC_BOOT_IPC_SIZE) + 1ULL;
	u64 heap_size = ane_read(ane, ASC_BOOT_HEAP_SIZE);
	int ret;

	if (channels > H14_MAX_CHANNELS || ipc_size < H14_IPC_MIN_SIZE ||
	    ipc_size > H14_IPC_MAX_SIZE || heap_size > H14_HEAP_MAX_SIZE)
		return ane_h14_blame(h14, "it wants an impossible amount of memory at boot", -EIO);

	ane_h14_pause();
	ret = ane_h14_ensure_zeroed(h14, &h14->pool, H14_POOL_SIZE);
	if (!ret)
		ret = ane_h14_ensure_zeroed(h14, &h14->ipc, ipc_size);
	if (!ret && heap_size) {
		heap_size = max_t(u64, heap_size, PAGE_SIZE);
		ret = ane_h14_ensure_zeroed(h14, &h14->boot_heap, heap_size);
	}
	if (ret)
		return ret;

	ane_h14_pause();
	*(struct h14_init *)h14->pool->cpu.vaddr = (struct h14_init){
		.image = cpu_to_le64(ane_mapping_address(h14->image)),
		.ipc = cpu_to_le64(ane_mapping_address(h14->ipc)),
		.image_space = cpu_to_le64(H14_IMAGE_SPACE),
		.rest_of_256m = cpu_to_le64(SZ_256M - H14_IMAGE_SPACE),
		.heap = cpu_to_le64(heap_size ? ane_mapping_address(h14->boot_heap) : 0),
		.heap_size = cpu_to_le64(heap_size),
		.ipc_size = cpu_to_le64(ipc_size),
		.pool = cpu_to_le64(ane_mapping_address(h14->pool)),
		.pool_size = cpu_to_le64(H14_POOL_SIZE),
		.word_68 = cpu_to_le32(H14_INIT_WORD_68),
		.no_nap = 1,
		.word_12c = cpu_to_le32(H14_INIT_WORD_12C),
	};
	/* It reads all that as soon as it is woken. */
	wmb();

	ane_h14_pause();
	ane_write(ane, ASC_BOOT_ADDRESS_LOW, ane_mapping_address(h14->pool));
	ane_write(ane, ASC_BOOT_ADDRESS_HIGH, 0);
	ane_h14_pause();
	ane_write(ane, ASC_BOOT_SIGNAL, ASC_BOOT_WAKE);
	return 0;
}

static int ane_h14_handshake(struct ane_h14 *h14)
{
	struct ane_device *ane = h14->ane;
	int ret;

	ret = ane_h14_wait_ready(h14, "it did not start");
	if (ret)
		return ret;

	ane_h14_pause();
	ret = ane_h14_give_boot_memory(h14);
	if (!ret)
		ret = ane_h14_wait_ready(h14, "it did not set up its channels");
	if (ret)
		return ret;

	if (ane_read(ane, ASC_BOOT_ADDRESS_LOW) != ane_mapping_address(h14->ipc) ||
	    ane_read(ane, ASC_BOOT_ADDRESS_HIGH))
		return ane_h14_blame(h14, "its channel table is in the wrong place", -EIO);

	ret = ane_h14_rings_open(h14);
	if (ret)
		return ret;

	/* It starts on the rings as soon as it is told to. */
	wmb();
	ane_write(ane, ASC_BOOT_GO, ASC_BOOT_READY);

	ane_h14_command_begin(h14, H14_CONFIG_GET, sizeof(struct h14_config_get));
	return ane_h14_command_run(h14, H14_COMMAND_TIMEOUT_MS);
}

/* Makes sure that the firmware runs. Needs ane_h14_boot_prepare(), the engine and its power. */
int ane_h14_boot(struct ane_h14 *h14)
{
	struct ane_device *ane = h14->ane;
	bool latched;
	u64 rvbar, entry;
	int ret;

	if (likely(ane->firmware_running))
		return 0;

	if (!ane_h14_is_cold(h14)) {
		dev_err_ratelimited(ane->dev, "the coprocessor has no power, or has already run\n");
		return -EIO;
	}

	rvbar = ane_h14_read_rvbar(ane);
	latched = rvbar & ASC_RVBAR_LATCHED;
	entry = latched ? rvbar & ASC_RVBAR_ENTRY : ane_mapping_address(h14->image);

	ret = ane_vm_attach(h14->client->vm);
	if (!ret)
		ret = ane_h14_map_entry(h14, entry);
	if (!ret)
		ret = ane_h14_image_stage(h14);
	if (ret)
		return ret;

	ane_h14_start_core(h14, latched);
	ret = ane_h14_handshake(h14);
	if (!ret) {
		h14->failed_boots = 0;
		return 0;
	}

	ane_recover(ane, NULL, ret);
	if (ret != -ENOMEM && ++h14->failed_boots >= H14_MAX_FAILED_BOOTS && ane_is_healthy(ane))
		ane_recovery_wedge(ane, ret);

	return ret == -EREMOTEIO ? -EIO : ret;
}
