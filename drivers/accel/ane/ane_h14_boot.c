// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Starting and stopping the coprocessor. From the moment that it runs, nothing
 * that it can see is freed or unmapped until its power has been seen off. The
 * caller owns the engine.
 */

#include <linux/delay.h>
#include <linux/iopoll.h>
#include <linux/module.h>
#include <linux/pm_runtime.h>

#include "ane_client.h"
#include "ane_h14_program.h"
#include "ane_h14_regs.h"
#include "ane_mapping.h"

#define H14_READY_POLL_US	USEC_PER_MSEC
#define H14_READY_TIMEOUT_US	USEC_PER_SEC
#define H14_STOP_POLL_US	100
#define H14_STOP_TIMEOUT_US	(100 * USEC_PER_MSEC)
#define H14_IDLE_READS		20
#define H14_MAX_FAILED_BOOTS	2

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

static void ane_h14_pause(void)
{
	fsleep(READ_ONCE(ane_h14_boot_pause_ms) * USEC_PER_MSEC);
}

/* A core that has run boots again only after a power cycle. */
static bool ane_h14_is_cold(struct ane_h14 *h14)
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

static void ane_h14_drop_power(struct ane_h14 *h14)
{
	if (h14->holds_power)
		pm_runtime_put_noidle(h14->ane->dev);
	h14->holds_power = false;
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
		writeq(ASC_RVBAR_FLAGS | h14->entry, ane->regs + ASC_RVBAR);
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

static int ane_h14_provide_zeroed(struct ane_h14 *h14, struct ane_mapping **mapping, size_t size)
{
	int ret = ane_h14_provide_buffer(h14, mapping, size);

	if (ret)
		return ane_h14_blame(h14, "there was no memory for its boot", ret);

	iosys_map_memset(&(*mapping)->cpu, 0, 0, ane_mapping_size(*mapping));
	return 0;
}

/* Gives the firmware the memory that it wants, and tells it where all that is. */
static int ane_h14_introduce(struct ane_h14 *h14)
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
	ret = ane_h14_provide_zeroed(h14, &h14->pool, H14_POOL_SIZE) ?:
	      ane_h14_provide_zeroed(h14, &h14->ipc, ipc_size);
	if (!ret && heap_size) {
		heap_size = max_t(u64, heap_size, PAGE_SIZE);
		ret = ane_h14_provide_zeroed(h14, &h14->boot_heap, heap_size);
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
	ret = ane_h14_introduce(h14) ?: ane_h14_wait_ready(h14, "it did not set up its channels");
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

/* Makes sure that the firmware runs. The caller has called ane_h14_provide(), and holds power. */
int ane_h14_boot(struct ane_h14 *h14)
{
	struct ane_device *ane = h14->ane;
	bool latched;
	u64 rvbar;
	int ret;

	if (likely(ane->firmware_running))
		return 0;

	if (!ane_h14_is_cold(h14)) {
		dev_err_ratelimited(ane->dev, "the coprocessor has no power, or has already run\n");
		return -EIO;
	}

	rvbar = readq(ane->regs + ASC_RVBAR);
	latched = rvbar & ASC_RVBAR_LATCHED;

	ret = ane_vm_attach(h14->client->vm) ?:
	      ane_h14_map_entry(h14, latched ? rvbar & ASC_RVBAR_ENTRY :
					       ane_mapping_address(h14->image)) ?:
	      ane_h14_image_stage(h14);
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

/* Returns whether the core stopped, which a hung one never does. */
static bool ane_h14_clear_run(struct ane_device *ane)
{
	u32 status;

	ane_write(ane, ASC_CONTROL, ane_read(ane, ASC_CONTROL) & ~ASC_CONTROL_RUN);
	ane_read(ane, ASC_CONTROL);

	return !read_poll_timeout(ane_read, status,
				  (status & (ASC_STATUS_STOPPED | ASC_STATUS_RUNNING)) ==
				  ASC_STATUS_STOPPED,
				  H14_STOP_POLL_US, H14_STOP_TIMEOUT_US, false, ane, ASC_STATUS);
}

int ane_h14_halt(struct ane_device *ane)
{
	struct ane_h14 *h14 = ane->priv;

	if (!(ane->features & DRM_ANE_FEATURE_RECOVERY))
		return -EOPNOTSUPP;

	/* Without the hold, an earlier attempt may have left some domains off. */
	if (h14->holds_power && !ane_h14_clear_run(ane))
		fsleep(H14_STOP_TIMEOUT_US);

	ane_h14_drop_power(h14);
	return 0;
}

/* The power has been off, so the firmware and all that it knew are gone. It boots at next use. */
int ane_h14_restore(struct ane_device *ane)
{
	struct ane_h14 *h14 = ane->priv;

	if (!ane_h14_is_cold(h14) || ane_read(ane, ASC_CONTROL) & ASC_CONTROL_RUN)
		return -EIO;

	h14->call.active = false;
	h14->command_pending = false;
	h14->detail = NULL;
	ane_h14_forget_programs(h14);
	ane_h14_retry_withdrawals(h14);
	ane_h14_heap_reset(h14);
	ane_dart_acknowledge(ane);
	ane_dart_unmask(ane);

	for (unsigned int i = 0; ane->firmware_running && i < ANE_DART_COUNT; i++)
		pm_runtime_put(ane->dart.devs[i]);
	WRITE_ONCE(ane->firmware_running, false);

	return 0;
}

static unsigned int ane_h14_count_idle(struct ane_device *ane, unsigned int so_far)
{
	return ane_read(ane, ASC_STATUS) & ASC_STATUS_IDLE ? so_far + 1 : 0;
}

static int ane_h14_power_down(struct ane_h14 *h14)
{
	struct h14_header *header = ane_h14_command_begin(h14, H14_POWER_DOWN, sizeof(*header));
	unsigned int idle = 0;
	__le16 status;
	int ret;

	header->status = cpu_to_le16(H14_STATUS_UNSEEN);
	ret = ane_h14_command_post(h14);
	if (ret)
		return ret;

	if (read_poll_timeout(READ_ONCE, status, !status, H14_STOP_POLL_US / 2,
			      H14_STOP_TIMEOUT_US, false, header->status))
		return ane_h14_blame(h14, "it did not power down", -ETIMEDOUT);

	/* By count and not by time, so that a busy host can't make a good stop fail. */
	for (unsigned int i = 0; i < H14_STOP_TIMEOUT_US / H14_STOP_POLL_US; i++) {
		idle = ane_h14_count_idle(h14->ane, idle);
		if (idle == H14_IDLE_READS)
			return 0;
		fsleep(H14_STOP_POLL_US);
	}

	return ane_h14_blame(h14, "it did not go idle", -ETIMEDOUT);
}

static void ane_h14_stop_core(struct ane_h14 *h14)
{
	struct ane_device *ane = h14->ane;
	int ret = ane_h14_power_down(h14);

	if (ret) {
		ane_recover(ane, NULL, ret);
		return;
	}

	if (ane_h14_clear_run(ane)) {
		ane_h14_drop_power(h14);
		ret = ane_pm_cycle(ane) ?: ane_h14_restore(ane);
	} else {
		ret = -ETIMEDOUT;
	}
	if (ret)
		ane_recovery_wedge(ane, ret);
}

int ane_h14_stop(struct ane_device *ane)
{
	int ret;

	if (!ane->firmware_running)
		return 0;
	if (!(ane->features & DRM_ANE_FEATURE_RECOVERY))
		return -EOPNOTSUPP;
	if (!ane_is_healthy(ane))
		return ane_recovery_reset(ane);

	ret = ane_engine_open(ane);
	if (ret)
		return ret;

	ane_h14_stop_core(ane->priv);
	ane_engine_power_off(ane);

	return ane->firmware_running ? -EIO : 0;
}
