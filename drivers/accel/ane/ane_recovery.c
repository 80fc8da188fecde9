// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Only a power cycle is known to clear a hang. If one can't be confirmed, the
 * engine is wedged: it takes no job, and keeps the pages of the one it has.
 * Where the power can't be cycled at all, what looked like a hang may only have
 * been slow, so the driver goes on looking for the answer.
 */

#include <linux/delay.h>
#include <linux/kobject.h>

#include <drm/drm_file.h>

#include "ane_client.h"
#include "ane_device.h"
#include "ane_job.h"

/* How often to look for an overdue answer, while jobs wait for it and afterwards */
#define ANE_OVERDUE_POLL_MS	2
#define ANE_HOPELESS_POLL_MS	250

/* The engine is well, and has let go of the job that it failed on. */
static void ane_recovery_succeed(struct ane_device *ane)
{
	struct ane_recovery *recovery = &ane->recovery;
	struct ane_job *job = recovery->job;

	if (job) {
		if (ane->backend->unload)
			ane->backend->unload(job);
		ane_vm_set_use(job->client->vm, ANE_VM_IDLE);
		ane_job_hold_outputs(job, false);
		ane_job_put_async(job);
		recovery->job = NULL;
	}

	atomic64_inc(&recovery->count);
	WRITE_ONCE(recovery->health, ANE_HEALTHY);
}

/* The caller owns the hung engine and holds its power. */
static int ane_recovery_attempt(struct ane_device *ane)
{
	const struct ane_backend *backend = ane->backend;
	int ret = 0;

	if (!READ_ONCE(ane->pm.was_reset)) {
		ret = backend->halt ? backend->halt(ane) : 0;
		if (!ret)
			ret = ane_pm_cycle(ane);
	}
	if (!ret)
		ret = ane_iommu_reclaim(ane);
	if (!ret)
		ret = backend->restore(ane);
	trace_ane_recovery(ret);
	if (ret) {
		WRITE_ONCE(ane->pm.reset_futile, ret != -EBUSY);
		WRITE_ONCE(ane->pm.was_reset, false);
		return ret;
	}

	ane_recovery_succeed(ane);
	return 0;
}

static void ane_recovery_set_wedged(struct ane_device *ane, enum ane_health health)
{
	WRITE_ONCE(ane->pm.was_reset, false);
	/* Whoever sees this sees &ane_recovery.hope_ends too. */
	smp_store_release(&ane->recovery.health, health);
	queue_work(system_dfl_wq, &ane->recovery.event_work);
}

/* The caller owns the engine. */
void ane_recovery_wedge(struct ane_device *ane, int error)
{
	const char *reason = error == -EBUSY ? "its power stayed on" :
			     error == -EOPNOTSUPP ? "restart is turned off" :
			     "it did not come back";

	dev_err(ane->dev, "the engine is wedged: %s\n", reason);

	ane_recovery_set_wedged(ane, ANE_WEDGED);
}

static bool ane_recovery_is_hopeful(struct ane_device *ane)
{
	return time_before(jiffies, READ_ONCE(ane->recovery.hope_ends));
}

/* Whether a new job should fail at once, rather than wait for the engine. */
bool ane_recovery_refuses_jobs(struct ane_device *ane)
{
	/* Pairs with the release in ane_recovery_set_wedged(). */
	enum ane_health health = smp_load_acquire(&ane->recovery.health);

	return health == ANE_WEDGED || (health == ANE_OVERDUE && !ane_recovery_is_hopeful(ane));
}

/* Others wait as long as they might have for any job. */
static void ane_recovery_begin_waiting(struct ane_device *ane)
{
	struct ane_recovery *recovery = &ane->recovery;

	dev_notice_ratelimited(ane->dev, "the engine is wedged until its firmware answers\n");

	WRITE_ONCE(recovery->hope_ends, jiffies + msecs_to_jiffies(ANE_TIMEOUT_MAX_MS));
	ane_recovery_set_wedged(ane, ANE_OVERDUE);
	queue_delayed_work(system_dfl_wq, &recovery->overdue_work, 0);
}

/* The caller owns the engine. A firmware that runs holds the power itself. */
static void ane_recovery_look_for_answer(struct ane_device *ane)
{
	int ret = ane->backend->catch_up(ane);

	if (ret == -EINPROGRESS)
		return;

	trace_ane_recovery(ret);
	if (ret) {
		dev_err(ane->dev, "the engine is wedged: restart is turned off\n");
		WRITE_ONCE(ane->recovery.health, ANE_WEDGED);
	} else {
		ane_recovery_succeed(ane);
		dev_info_ratelimited(ane->dev, "the engine is no longer wedged\n");
	}
}

/* Waits for an overdue answer while there is hope. Returns whether the engine is well. */
static bool ane_recovery_await(struct ane_device *ane)
{
	while (ane->recovery.health == ANE_OVERDUE && ane_recovery_is_hopeful(ane)) {
		ane_recovery_look_for_answer(ane);
		if (ane->recovery.health == ANE_OVERDUE)
			fsleep(ANE_OVERDUE_POLL_MS * USEC_PER_MSEC);
	}

	return ane_is_healthy(ane);
}

/* As ane_pm_owner_get(), for whoever has work for the engine. */
int ane_recovery_power_on_healthy(struct ane_device *ane)
{
	if (unlikely(!ane_is_healthy(ane) && !ane->gone) && !ane_recovery_await(ane))
		return -ECANCELED;

	return ane_pm_owner_get(ane);
}

static void ane_recovery_overdue_work(struct work_struct *work)
{
	struct ane_device *ane = container_of(work, struct ane_device, recovery.overdue_work.work);
	unsigned int pause_ms = ane_recovery_is_hopeful(ane) ? ANE_OVERDUE_POLL_MS :
							       ANE_HOPELESS_POLL_MS;

	guard(ane_owner)(ane);

	if (ane->recovery.health != ANE_OVERDUE || ane->gone)
		return;

	ane_recovery_look_for_answer(ane);
	if (ane->recovery.health == ANE_OVERDUE)
		queue_delayed_work(system_dfl_wq, &ane->recovery.overdue_work,
				   msecs_to_jiffies(pause_ms));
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

	ane_pm_assert_owner(ane);

	ane_note_error(ane, error);
	if (job) {
		ane->recovery.job = ane_job_get(job);
		ane_vm_set_use(job->client->vm, ANE_VM_UNKNOWN);
		ane_job_hold_outputs(job, true);
	}
	WRITE_ONCE(ane->recovery.health, ANE_RECOVERING);
	WRITE_ONCE(ane->pm.was_reset, false);

	ret = ane_recovery_attempt(ane);
	if (ret == -EOPNOTSUPP && error == -ETIMEDOUT && ane->backend->catch_up)
		ane_recovery_begin_waiting(ane);
	else if (ret)
		ane_recovery_wedge(ane, ret);

	ane_coredump_publish(ane, dump);
}

static int ane_recovery_revive(struct ane_device *ane)
{
	int ret;

	/* A domain that fails to come on is reported as having gone off. */
	WRITE_ONCE(ane->pm.reset_futile, true);

	ret = ane_pm_owner_get(ane);
	if (ret)
		return ret;

	ret = ane_recovery_attempt(ane);
	if (!ret)
		dev_info(ane->dev, "the engine is no longer wedged\n");

	ane_pm_owner_put(ane);
	return ret;
}

/* The caller owns the engine. Afterwards, nothing runs on it by itself. */
int ane_recovery_stop_engine(struct ane_device *ane)
{
	return ane->backend->stop ? ane->backend->stop(ane) : 0;
}

/* Cycles the power on request. The caller owns the engine. */
int ane_recovery_reset(struct ane_device *ane)
{
	int ret;

	if (!(ane->features & DRM_ANE_FEATURE_RECOVERY))
		return -EOPNOTSUPP;
	if (!ane_is_healthy(ane))
		return ane_recovery_revive(ane);
	if (ane->backend->stop)
		return ane_recovery_stop_engine(ane);

	ret = ane_pm_owner_get(ane);
	if (ret)
		return ret;

	ret = ane_pm_cycle(ane);
	ane_pm_owner_put(ane);
	return ret;
}

static void ane_recovery_revive_work(struct work_struct *work)
{
	struct ane_device *ane = container_of(work, struct ane_device, pm.reset_work);

	guard(ane_owner)(ane);

	if (!ane_is_healthy(ane) && READ_ONCE(ane->pm.was_reset))
		ane_recovery_revive(ane);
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

	INIT_DELAYED_WORK(&recovery->overdue_work, ane_recovery_overdue_work);
	INIT_WORK(&ane->pm.reset_work, ane_recovery_revive_work);
	INIT_WORK(&recovery->event_work, ane_recovery_event_work);

	/* An earlier binding left the engine hung, with the DARTs' interrupt masked. */
	recovery->health = ane->iommu.inherited ? ANE_WEDGED : ANE_HEALTHY;
	ane->dart.masked = ane->iommu.inherited;
}

void ane_recovery_fini(struct ane_device *ane)
{
	disable_delayed_work_sync(&ane->recovery.overdue_work);
	disable_work_sync(&ane->pm.reset_work);
	disable_work_sync(&ane->recovery.event_work);
}
