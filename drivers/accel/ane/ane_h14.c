// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The M2 back end: its table of operations, and a job as one call of the firmware.
 */

#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/seq_buf.h>
#include <linux/seq_file.h>
#include <linux/string_choices.h>

#include <drm/drm_managed.h>

#include "ane_h14.h"
#include "ane_h14_boot.h"
#include "ane_h14_call.h"
#include "ane_h14_check.h"
#include "ane_h14_heap.h"
#include "ane_h14_image.h"
#include "ane_h14_loader.h"
#include "ane_h14_power.h"
#include "ane_h14_program.h"
#include "ane_h14_regs.h"
#include "ane_h14_restart.h"
#include "ane_h14_ring.h"
#include "ane_h14_wiper.h"
#include "ane_job.h"

/* Mapping more than this takes too long to do with preemption off. */
#define H14_QUICK_LOAD_SIZE	SZ_256M

static int ane_h14_restart = -1;
module_param_named(restart, ane_h14_restart, int, 0444);
MODULE_PARM_DESC(restart,
		 "M2: restart the firmware after a hang and for sleep (default: -1, only on T8112)");

static const struct ane_dart_layout ane_h14_dart = {
	.error = DART_T8110_ERROR,
	.address = DART_T8110_ERROR_ADDRESS,
	.streams = DART_T8110_ERROR_STREAMS,
	.write_mask = DART_T8110_ERROR_WRITE_FAULT,
	.read_mask = DART_T8110_ERROR_READ_FAULT,
};

static bool ane_h14_can_stop(const struct ane_soc *soc)
{
	const struct ane_h14_soc *data = soc->data;

	return ane_h14_restart < 0 ? data->restarts : ane_h14_restart;
}

/* Loads the program at once, so that the caller hears of missing firmware or a refusal. */
static int ane_h14_publish(struct ane_program *program)
{
	int ret;

	/* A call needs a buffer. */
	if (!program->tile_count)
		return -EINVAL;

	ret = ane_h14_program_init(program);
	return ret ? ret : ane_h14_install(program);
}

/* After a restart or system sleep, the caller waits for the boot, and not its fence. */
static int ane_h14_prepare(struct ane_job *job)
{
	if (likely(READ_ONCE(job->program->ane->firmware_running)))
		return 0;

	return ane_h14_install(job->program);
}

/* Returns their number. The chain and the constants are mapped with the program. */
static unsigned int ane_h14_list_tensors(struct ane_job *job, struct ane_mapping **mappings)
{
	unsigned int count = 0;
	u32 tile;

	ane_for_each_tile(tile, job->program->declared)
		mappings[count++] = job->bindings[tile].mapping;

	return count;
}

static int ane_h14_place_job(struct ane_h14 *h14, struct ane_job *job)
{
	struct ane_mapping *tensors[ANE_TILE_COUNT];
	unsigned int count = ane_h14_list_tensors(job, tensors);
	int ret = ane_h14_make_resident(job->program);

	return ret ? ret : ane_h14_enter(h14, job->program->priv, tensors, count);
}

/* All clients share one address space, so a job's tensors are in it only while it runs. */
static int ane_h14_load_job(struct ane_job *job)
{
	struct ane_h14_program *own = job->program->priv;
	struct ane_h14 *h14 = job->program->ane->priv;
	int ret;

	/* Nobody knows where its tasks reach, so it runs with no other program in reach. */
	if (unlikely(job->program->chain.unbounded)) {
		do {
			ret = ane_h14_evict_another(h14, own);
		} while (!ret);
		if (ret != -ENOSPC)
			return ret;
	}

	ret = ane_h14_place_job(h14, job);
	if (likely(ret != -ENOSPC) || !ane_h14_is_resident(own))
		return ret;

	/* Its own program cuts the space in two. All that one file holds fits an empty one. */
	ret = ane_h14_evict(h14, own);
	return ret ? ret : ane_h14_place_job(h14, job);
}

static bool ane_h14_try_load_job(struct ane_job *job)
{
	struct ane_h14_program *own = job->program->priv;
	struct ane_mapping *tensors[ANE_TILE_COUNT];
	unsigned int count = ane_h14_list_tensors(job, tensors);
	size_t size = 0;

	for (unsigned int i = 0; i < count; i++)
		size += ane_mapping_size(tensors[i]);

	if (!ane_h14_is_resident(own) || own->process == H14_NO_ID ||
	    job->program->chain.unbounded || size > H14_QUICK_LOAD_SIZE ||
	    ane_mappings_enter(tensors, count))
		return false;

	ane_h14_touch(job->program->ane->priv, own);
	return true;
}

static void ane_h14_start(struct ane_job *job)
{
	ane_h14_call_start(job->program, job->bindings);
}

static int ane_h14_poll(struct ane_job *job)
{
	return ane_h14_call_poll(job->program->ane->priv);
}

static int ane_h14_unload_job(struct ane_job *job)
{
	struct ane_mapping *tensors[ANE_TILE_COUNT];
	struct ane_device *ane = job->program->ane;
	struct ane_h14 *h14 = ane->priv;
	int ret = 0;

	/* After a recovery, the call is long over. */
	if (h14->call.active) {
		if (ane_h14_call_went_wrong(h14)) {
			ret = -EIO;
			ane_coredump_publish(ane, ane_coredump_take(ane, job, ret));
		}
		ane_h14_call_end(h14);
	}

	ane_mappings_leave(tensors, ane_h14_list_tensors(job, tensors));
	return ret;
}

static int ane_h14_catch_up(struct ane_device *ane)
{
	struct ane_h14 *h14 = ane->priv;
	int ret = -EIO;

	if (h14->call.active)
		ret = ane_h14_call_poll(h14);
	else if (h14->command_pending)
		ret = ane_h14_take_late_reply(h14);
	if (ret)
		return ret;

	/* Its job has failed already, so a fault need only be cleared. */
	ane_dart_faulted(ane);
	ane_h14_call_end(h14);
	ane_h14_retry_withdrawals(h14);
	return 0;
}

/* The firmware does not say how far a call got, so no task is named. */
static void ane_h14_describe(struct ane_device *ane, struct ane_job *job, struct seq_buf *text)
{
	struct ane_h14 *h14 = ane->priv;

	seq_buf_printf(text, "reg-cpu-status: 0x%08x\nreg-command: 0x%03x\n",
		       ane_read(ane, ASC_STATUS), h14->command_id);
	if (h14->detail) {
		seq_buf_printf(text, "detail: %s\n", h14->detail);
		dev_notice_ratelimited(ane->dev, "the firmware failed: %s\n", h14->detail);
	}
}

static void ane_h14_show(struct ane_device *ane, struct seq_file *m)
{
	struct ane_h14 *h14 = ane->priv;

	seq_printf(m, "firmware: %s\n", READ_ONCE(ane->firmware_running) ? "running" : "stopped");
	seq_printf(m, "restart: %s\n", str_on_off(ane->features & DRM_ANE_FEATURE_RECOVERY));
	seq_printf(m, "resident-programs: %u\n", READ_ONCE(h14->resident_count));
	seq_printf(m, "firmware-buffers: %u\n", READ_ONCE(h14->heap.buffers));
}

static void __iomem *ane_h14_map_window(struct ane_device *ane, const char *name, size_t least,
					struct resource **res)
{
	void __iomem *window;

	*res = platform_get_resource_byname(to_platform_device(ane->dev), IORESOURCE_MEM, name);
	if (!*res || resource_size(*res) < least)
		return IOMEM_ERR_PTR(dev_err_probe(ane->dev, -EINVAL,
						   "the device tree has no \"%s\" window of %#zx bytes\n",
						   name, least));

	window = ane_ioremap_shared(ane, *res);
	return window ? window : IOMEM_ERR_PTR(-ENOMEM);
}

static int ane_h14_map_windows(struct ane_h14 *h14)
{
	struct ane_device *ane = h14->ane;
	struct resource *res;

	ane->regs = ane_h14_map_window(ane, "engine", H14_WINDOW_SIZE, &res);
	if (IS_ERR(ane->regs))
		return PTR_ERR(ane->regs);
	h14->base = res->start;

	h14->pmgr = ane_h14_map_window(ane, "pmgr", sizeof(u32), &res);
	if (IS_ERR(h14->pmgr))
		return PTR_ERR(h14->pmgr);
	h14->pmgr_size = resource_size(res);

	if (!h14->soc->has_gate)
		return 0;

	h14->set = ane_h14_map_window(ane, "set", SET_GATE + sizeof(u32), &res);
	if (IS_ERR(h14->set))
		return PTR_ERR(h14->set);

	h14->fuse = ane_h14_map_window(ane, "fuse", FUSE_WORD1 + sizeof(u32), &res);
	return PTR_ERR_OR_ZERO(h14->fuse);
}

/* Boots nothing: an engine that is never used can't block sleep or spoil a boot. */
static int ane_h14_init(struct ane_device *ane)
{
	struct ane_h14 *h14;
	int ret;

	if (ane->iommu.inherited)
		return dev_err_probe(ane->dev, -EBUSY,
				     "the firmware was left wedged, and only a reboot clears that\n");

	h14 = drmm_kzalloc(&ane->drm, sizeof(*h14), GFP_KERNEL);
	if (!h14)
		return -ENOMEM;

	h14->ane = ane;
	h14->soc = ane->soc->data;
	INIT_LIST_HEAD(&h14->resident);
	h14->turn = 1;

	ane->priv = h14;
	ane->dart.layout = &ane_h14_dart;
	ane->features = DRM_ANE_FEATURE_FIRMWARE | DRM_ANE_FEATURE_ISOLATION;
	if (ane_h14_can_stop(ane->soc))
		ane->features |= DRM_ANE_FEATURE_RECOVERY;

	ret = ane_h14_heap_init(h14);
	if (ret)
		return ret;

	ret = ane_h14_loader_init(h14);
	if (ret)
		return ret;

	return ane_h14_map_windows(h14);
}

static void ane_h14_fini(struct ane_device *ane)
{
	ane_h14_loader_flush(ane->priv);
	ane_h14_wiper_fini(ane->priv);
	ane_h14_loader_flush(ane->priv);
	ane_h14_programs_fini(ane->priv);
	ane_h14_boot_fini(ane->priv);
}

static const struct ane_backend ane_h14_backend = {
	.generation = 14,
	.client_end = H14_CLIENT_END,
	.tile_align = PAGE_SIZE,
	.constants_align = PAGE_SIZE,
	.map_per_job = true,
	.can_stop = ane_h14_can_stop,
	.init = ane_h14_init,
	.fini = ane_h14_fini,
	.domain_event = ane_h14_gate_event,
	.check = ane_h14_check,
	.publish = ane_h14_publish,
	.withdraw = ane_h14_withdraw,
	.await_withdrawals = ane_h14_await_withdrawals,
	.prepare = ane_h14_prepare,
	.wipe = ane_h14_wipe,
	.load = ane_h14_load_job,
	.try_load = ane_h14_try_load_job,
	.start = ane_h14_start,
	.poll = ane_h14_poll,
	.unload = ane_h14_unload_job,
	.describe = ane_h14_describe,
	.show = ane_h14_show,
	.stop = ane_h14_stop,
	.halt = ane_h14_halt,
	.catch_up = ane_h14_catch_up,
	.restore = ane_h14_restore,
};

#define H14_T602X_POWER_PAGE	0x28e084000

/* The table holds 256, but each may cost 2 MiB of the 512 that the firmware is allowed. */
#define H14_T602X_MAX_RESIDENT	240

static const struct ane_h14_soc ane_h14_t8112 = {
	.image = &ane_h14_bia,
	.tuning = H14_TUNING_T8112,
	.power_page = 0x23b70c000,
	/* With eight processes present, another load never finished. */
	.max_resident = 8,
	.has_gate = true,
	.restarts = true,
};

static const struct ane_h14_soc ane_h14_t6020 = {
	.image = &ane_h14_selene,
	.tuning = H14_TUNING_T6020,
	.revision = 0x01,
	.power_page = H14_T602X_POWER_PAGE,
	.max_resident = H14_T602X_MAX_RESIDENT,
};

static const struct ane_h14_soc ane_h14_t6021 = {
	.image = &ane_h14_selene,
	.tuning = H14_TUNING_T6021,
	.revision = 0x11,
	.power_page = H14_T602X_POWER_PAGE,
	.max_resident = H14_T602X_MAX_RESIDENT,
};

const struct ane_soc ane_soc_t8112 = { 0x8112, &ane_h14_backend, &ane_h14_t8112 };
const struct ane_soc ane_soc_t6020 = { 0x6020, &ane_h14_backend, &ane_h14_t6020 };
const struct ane_soc ane_soc_t6021 = { 0x6021, &ane_h14_backend, &ane_h14_t6021 };
const struct ane_soc ane_soc_t6022 = { 0x6022, &ane_h14_backend, &ane_h14_t6021 };
