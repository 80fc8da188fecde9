// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * System sleep. Recovery needs runtime PM, which is out of order once devices
 * suspend, and a display that suspends waits for the fences of its buffers. So
 * new jobs are held back and the queue is emptied first.
 *
 * That leaves jobs that wait for another driver's fence. They run if it signals
 * before or after the devices' sleep, and are cancelled if it does so during it.
 */

#include <linux/delay.h>
#include <linux/pm_runtime.h>
#include <linux/suspend.h>

#include "ane_device.h"
#include "ane_sleep.h"

/* The queue is as empty as it will get once no job has come out of it for this long. */
#define ANE_SLEEP_QUIET_MS	1000
#define ANE_SLEEP_POLL_MS	5

static void ane_sleep_end(struct ane_device *ane)
{
	WRITE_ONCE(ane->pm.sleeping, false);
	wake_up_all(&ane->pm.wait);
}

/* Waits for the running job. */
static u64 ane_sleep_count_turns(struct ane_device *ane)
{
	guard(ane_owner)(ane);

	return ane->engine.turns;
}

static void ane_sleep_drain(struct ane_device *ane)
{
	u64 turns = ane_sleep_count_turns(ane);
	unsigned int quiet_ms = 0;

	while (atomic_read(&ane->engine.queued) && quiet_ms < ANE_SLEEP_QUIET_MS) {
		u64 before = turns;

		fsleep(ANE_SLEEP_POLL_MS * USEC_PER_MSEC);
		turns = ane_sleep_count_turns(ane);
		quiet_ms = turns == before ? quiet_ms + ANE_SLEEP_POLL_MS : 0;
	}
}

static int ane_sleep_begin(struct ane_device *ane)
{
	int ret = -EOPNOTSUPP;

	if (ane->features & DRM_ANE_FEATURE_RECOVERY || !READ_ONCE(ane->firmware_running)) {
		/* Pairs with the increment in ane_queue_take_room(). */
		smp_store_mb(ane->pm.sleeping, true);
		ane_sleep_drain(ane);

		scoped_guard(ane_owner, ane)
			ret = ane_recovery_stop_engine(ane);
	}
	if (ret) {
		dev_notice(ane->dev, "the firmware can't be stopped, so the system can't sleep\n");
		ane_sleep_end(ane);
		return -EBUSY;
	}

	/* Sleep takes the power away even where runtime PM can't. */
	ane_pm_rearm_recovery(ane);
	return 0;
}

/* Comes after the notifier, and before any device suspends. */
static int ane_sleep_prepare(struct device *dev)
{
	struct ane_device *ane = dev_get_drvdata(dev);

	guard(ane_owner)(ane);

	/* A job that got its fence just now has started it again, and it is too late to stop it. */
	if (ane->firmware_running)
		return -EBUSY;

	ane->pm.suspended = true;
	return 0;
}

static void ane_sleep_complete(struct device *dev)
{
	struct ane_device *ane = dev_get_drvdata(dev);

	guard(ane_owner)(ane);

	ane->pm.suspended = false;
}

const struct dev_pm_ops ane_sleep_pm_ops = {
	.prepare = pm_sleep_ptr(ane_sleep_prepare),
	.complete = pm_sleep_ptr(ane_sleep_complete),
	SYSTEM_SLEEP_PM_OPS(pm_runtime_force_suspend, pm_runtime_force_resume)
	RUNTIME_PM_OPS(ane_pm_runtime_suspend, ane_pm_runtime_resume, NULL)
};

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
		flush_work(&ane->pm.reset_work);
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
