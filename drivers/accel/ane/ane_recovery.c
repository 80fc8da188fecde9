// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Only a power cycle is known to clear a hang. If one can't be confirmed, the
 * engine is wedged: it takes no job, and keeps the pages of the one it has.
 */

#include <linux/kobject.h>

#include <drm/drm_file.h>

#include "ane_device.h"
#include "ane_job.h"

/* The caller owns the hung engine and holds its power. */
static int ane_recovery_attempt(struct ane_device *ane)
{
	const struct ane_backend *backend = ane->backend;
	struct ane_recovery *recovery = &ane->recovery;
	int ret = 0;

	if (!READ_ONCE(ane->pm.was_reset)) {
		ret = backend->halt ? backend->halt(ane) : 0;
		ret = ret ?: ane_pm_cycle(ane);
	}
	ret = ret ?: ane_iommu_reclaim(ane) ?: backend->restore(ane);
	trace_ane_recovery(ret);
	if (ret) {
		WRITE_ONCE(recovery->futile, ret != -EBUSY);
		WRITE_ONCE(ane->pm.was_reset, false);
		return ret;
	}

	if (recovery->job) {
		if (backend->unload)
			backend->unload(recovery->job);
		ane_job_put_async(recovery->job);
		recovery->job = NULL;
	}

	atomic64_inc(&recovery->count);
	WRITE_ONCE(recovery->hung, false);
	WRITE_ONCE(recovery->wedged, false);
	return 0;
}

/* The caller owns the engine. */
void ane_recovery_wedge(struct ane_device *ane, int error)
{
	const char *reason = error == -EBUSY ? "its power stayed on" :
			     error == -EOPNOTSUPP ? "restart is turned off" :
			     "it did not come back";

	dev_err(ane->dev, "the engine is wedged: %s\n", reason);

	WRITE_ONCE(ane->pm.was_reset, false);
	WRITE_ONCE(ane->recovery.hung, true);
	WRITE_ONCE(ane->recovery.wedged, true);
	queue_work(system_dfl_wq, &ane->recovery.event_work);
}

/**
 * ane_recover() - Bring back an engine that has failed, or wedge it
 * @ane: The device. The caller owns the engine and holds its power.
 * @job: The job that it failed on, or NULL.
 * @error: How it failed: -ETIMEDOUT or -EIO.
 */
void ane_recover(struct ane_device *ane, struct ane_job *job, int error)
{
	struct ane_dump *dump = ane_coredump_take(ane, job, error);
	int ret;

	ane->recovery.job = job ? ane_job_get(job) : NULL;
	WRITE_ONCE(ane->recovery.hung, true);
	WRITE_ONCE(ane->pm.was_reset, false);

	ret = ane_recovery_attempt(ane);
	if (ret)
		ane_recovery_wedge(ane, ret);

	ane_coredump_publish(ane, dump);
}

static int ane_recovery_revive(struct ane_device *ane)
{
	int ret;

	/* A domain that fails to come on is reported as having gone off. */
	WRITE_ONCE(ane->recovery.futile, true);

	ret = ane_engine_power_on(ane);
	if (ret)
		return ret;

	ret = ane_recovery_attempt(ane);
	if (!ret)
		dev_info(ane->dev, "the engine is no longer wedged\n");

	ane_engine_power_off(ane);
	return ret;
}

/* Cycles the power on request. The caller owns the engine. */
int ane_recovery_reset(struct ane_device *ane)
{
	int ret;

	if (!(ane->features & DRM_ANE_FEATURE_RECOVERY))
		return -EOPNOTSUPP;
	if (ane->recovery.hung)
		return ane_recovery_revive(ane);
	if (ane->backend->stop)
		return ane_engine_stop(ane);

	ret = ane_engine_power_on(ane);
	if (ret)
		return ret;

	ret = ane_pm_cycle(ane);
	ane_engine_power_off(ane);
	return ret;
}

static void ane_recovery_revive_work(struct work_struct *work)
{
	struct ane_device *ane = container_of(work, struct ane_device, recovery.revive_work);

	guard(ane_engine)(ane);

	if (ane->recovery.hung && READ_ONCE(ane->pm.was_reset))
		ane_recovery_revive(ane);
}

/* Called in atomic context each time that the engine loses its power. */
void ane_recovery_saw_reset(struct ane_device *ane)
{
	if (READ_ONCE(ane->recovery.wedged) && !READ_ONCE(ane->recovery.futile))
		queue_work(system_freezable_wq, &ane->recovery.revive_work);
}

void ane_recovery_rearm(struct ane_device *ane)
{
	WRITE_ONCE(ane->recovery.futile, false);
}

/* drm_dev_wedged_event() sends this from the primary node, and oopses without one. */
static void ane_recovery_event_work(struct work_struct *work)
{
	struct ane_device *ane = container_of(work, struct ane_device, recovery.event_work);
	char event[] = "WEDGED=unknown";
	char *env[2] = { event, NULL };

	kobject_uevent_env(&ane->drm.accel->kdev->kobj, KOBJ_CHANGE, env);
}

void ane_recovery_init(struct ane_device *ane)
{
	struct ane_recovery *recovery = &ane->recovery;

	INIT_WORK(&recovery->revive_work, ane_recovery_revive_work);
	INIT_WORK(&recovery->event_work, ane_recovery_event_work);

	/* An earlier binding left the engine hung, with the DARTs' interrupt masked. */
	recovery->hung = ane->iommu.inherited;
	recovery->wedged = ane->iommu.inherited;
	ane->dart.masked = ane->iommu.inherited;
}

void ane_recovery_fini(struct ane_device *ane)
{
	disable_work_sync(&ane->recovery.revive_work);
	disable_work_sync(&ane->recovery.event_work);
}
