/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_DEVICE_H
#define ANE_DEVICE_H

#include <linux/atomic.h>
#include <linux/device.h>
#include <linux/io.h>

#include <drm/drm_device.h>
#include <drm/gpu_scheduler.h>

#include "ane_abi.h"
#include "ane_backend.h"
#include "ane_boost.h"
#include "ane_coredump.h"
#include "ane_dart.h"
#include "ane_engine.h"
#include "ane_pm.h"
#include "ane_recovery.h"
#include "ane_trace.h"
#include "ane_vm.h"

#define ANE_DRIVER_NAME		"ane"

/* Module parameters */
extern bool ane_bringup;
extern unsigned int ane_timeout_ms;

/**
 * struct ane_device - One engine
 * @drm: The accel device.
 * @dev: The platform device.
 * @soc: The chip.
 * @backend: The chip's family.
 * @priv: The back end's state.
 * @features: A mask of &enum drm_ane_feature.
 * @regs: The engine's window. Needs power, and ownership of the engine.
 * @gone: Removal has begun, so nothing may reach the hardware any more. Written
 *        by the engine's owner.
 * @firmware_running: The coprocessor has been started, and not seen off since.
 *                    Written by the engine's owner.
 * @pinned_size: Bytes in all buffers but the firmware's and foreign ones.
 * @last_error: The last failure of the hardware or its firmware, or 0. Written by
 *              the engine's owner.
 * @jobs_at_error: The total of jobs that had started by then. Likewise.
 * @dma_parms: Those of the node's device.
 * @sched: Orders the queued jobs.
 * @dart: The DARTs' fault latches.
 * @iommu: The address spaces.
 * @pm: Power.
 * @engine: The running job.
 * @boost: The CPU-frequency request.
 * @recovery: Hangs and faults.
 * @coredump: Their reports.
 */
struct ane_device {
	struct drm_device drm;
	struct device *dev;
	const struct ane_soc *soc;
	const struct ane_backend *backend;
	void *priv;
	u64 features;
	void __iomem *regs;
	bool gone;
	bool firmware_running;
	atomic64_t pinned_size;
	int last_error;
	u64 jobs_at_error;
	struct device_dma_parameters dma_parms;

	struct drm_gpu_scheduler sched;
	struct ane_dart dart;
	struct ane_iommu iommu;
	struct ane_pm pm;
	struct ane_engine engine;
	struct ane_boost boost;
	struct ane_recovery recovery;
	struct ane_coredump coredump;
};

static inline struct ane_device *to_ane(struct drm_device *drm)
{
	return container_of(drm, struct ane_device, drm);
}

static inline bool ane_is_healthy(const struct ane_device *ane)
{
	return READ_ONCE(ane->recovery.health) == ANE_HEALTHY;
}

static inline bool ane_is_wedged(const struct ane_device *ane)
{
	return READ_ONCE(ane->recovery.health) >= ANE_OVERDUE;
}

int ane_note_error(struct ane_device *ane, int error);
void __iomem *ane_ioremap_shared(struct ane_device *ane, const struct resource *res);

static __always_inline u32 ane_read(struct ane_device *ane, u32 reg)
{
	u32 value = readl_relaxed(ane->regs + reg);

	if (trace_ane_reg_read_enabled())
		ane_trace_reg_read(reg, value);
	return value;
}

static __always_inline void ane_write(struct ane_device *ane, u32 reg, u32 value)
{
	if (trace_ane_reg_write_enabled())
		ane_trace_reg_write(reg, value);
	writel_relaxed(value, ane->regs + reg);
}

#endif
