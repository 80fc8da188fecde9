// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * What every part needs of the device: the module's settings, its last error,
 * and register windows.
 */

#include <linux/module.h>

#include "ane_device.h"

bool ane_bringup;
module_param_named(bringup, ane_bringup, bool, 0444);
MODULE_PARM_DESC(bringup,
		 "Do as the drivers tested on Macs do: no isolation, no private chain, no sleeping (taints)");

unsigned int ane_timeout_ms;
module_param_named(timeout_ms, ane_timeout_ms, uint, 0644);
MODULE_PARM_DESC(timeout_ms, "The deadline of every job (default: 0, each client's choice)");

/*
 * Remembers @error if the hardware or its firmware is to blame, and returns it.
 * The totals of jobs miss those that could not even start. The caller owns the engine.
 */
int ane_note_error(struct ane_device *ane, int error)
{
	if (error == -EIO || error == -EREMOTEIO || error == -ETIMEDOUT) {
		u64 started = atomic64_read(&ane->engine.jobs) + !!ane->engine.job;

		WRITE_ONCE(ane->jobs_at_error, started);
		WRITE_ONCE(ane->last_error, error == -ETIMEDOUT ? error : -EIO);
	}

	return error;
}

static void ane_iounmap(void *regs)
{
	iounmap((void __iomem __force *)regs);
}

/*
 * Maps a window that others may have requested all or part of. Always non-posted,
 * whatever the tree says: a posted write resets the SoC.
 */
void __iomem *ane_ioremap_shared(struct ane_device *ane, const struct resource *res)
{
	void __iomem *regs = ioremap_np(res->start, resource_size(res));

	if (!regs || devm_add_action_or_reset(ane->dev, ane_iounmap, (void __force *)regs))
		return NULL;

	return regs;
}
