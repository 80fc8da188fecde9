// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * System sleep. Recovery needs runtime PM, which is out of order once devices
 * suspend, so the running job is finished or recovered before that. Queued jobs
 * stay queued until the system wakes.
 */

#include <linux/suspend.h>

#include "ane_device.h"

static void ane_sleep_end(struct ane_device *ane)
{
	if (!ane->pm.sleeping)
		return;

	WRITE_ONCE(ane->pm.sleeping, false);
	wake_up_all(&ane->pm.wait);
	drm_sched_wqueue_start(&ane->sched);
}

static int ane_sleep_begin(struct ane_device *ane)
{
	int ret;

	WRITE_ONCE(ane->pm.sleeping, true);
	drm_sched_wqueue_stop(&ane->sched);

	scoped_guard(ane_engine, ane)
		ret = ane_engine_stop(ane);
	if (ret) {
		dev_notice(ane->dev, "the firmware can't be stopped, so the system can't sleep\n");
		ane_sleep_end(ane);
		return -EBUSY;
	}

	/* Sleep takes the power away even where runtime PM can't. */
	ane_recovery_rearm(ane);
	return 0;
}

static int ane_sleep_event(struct notifier_block *nb, unsigned long event, void *unused)
{
	struct ane_device *ane = container_of(nb, struct ane_device, pm.sleep_notifier);

	switch (event) {
	case PM_SUSPEND_PREPARE:
	case PM_HIBERNATION_PREPARE:
	case PM_RESTORE_PREPARE:
		return notifier_from_errno(ane_sleep_begin(ane));
	case PM_POST_SUSPEND:
	case PM_POST_HIBERNATION:
	case PM_POST_RESTORE:
		flush_work(&ane->recovery.revive_work);
		ane_sleep_end(ane);
		return NOTIFY_OK;
	default:
		return NOTIFY_DONE;
	}
}

int ane_sleep_init(struct ane_device *ane)
{
	ane->pm.sleep_notifier.notifier_call = ane_sleep_event;

	return register_pm_notifier(&ane->pm.sleep_notifier);
}

void ane_sleep_fini(struct ane_device *ane)
{
	unregister_pm_notifier(&ane->pm.sleep_notifier);
	ane_sleep_end(ane);
}
