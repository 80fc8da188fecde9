// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Stopping the coprocessor, and starting afresh once its power has been off. The
 * caller owns the engine.
 */

#include <linux/delay.h>
#include <linux/iopoll.h>
#include <linux/pm_runtime.h>

#include "ane_h14_boot.h"
#include "ane_h14_heap.h"
#include "ane_h14_loader.h"
#include "ane_h14_program.h"
#include "ane_h14_regs.h"
#include "ane_h14_restart.h"
#include "ane_h14_ring.h"

#define H14_STOP_POLL_US	100
#define H14_STOP_TIMEOUT_US	(100 * USEC_PER_MSEC)
#define H14_IDLE_READS		20

static void ane_h14_drop_power(struct ane_h14 *h14)
{
	if (h14->holds_power)
		pm_runtime_put_noidle(h14->ane->dev);
	h14->holds_power = false;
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

static void ane_h14_stop_and_cycle(struct ane_h14 *h14)
{
	struct ane_device *ane = h14->ane;
	int ret = ane_h14_power_down(h14);

	if (ret) {
		ane_recover(ane, NULL, ret);
		return;
	}

	if (ane_h14_clear_run(ane)) {
		ane_h14_drop_power(h14);
		ret = ane_pm_cycle(ane);
		if (!ret)
			ret = ane_h14_restore(ane);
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

	ret = ane_recovery_power_on_healthy(ane);
	if (ret)
		return ret;

	ane_h14_stop_and_cycle(ane->priv);
	ane_pm_owner_put(ane);

	return ane->firmware_running ? -EIO : 0;
}
