// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * No driver has made the engine's interrupt work, so completion is polled: a
 * short spin, then a timer. The timer and not the caller does the polling, so a
 * caller that is killed, frozen or starved holds nobody up.
 */

#include <linux/delay.h>

#include <drm/drm_managed.h>

#include "ane_client.h"
#include "ane_device.h"
#include "ane_job.h"

/* The shortest jobs on silicon take about 40 us, and a timer would add a quarter to that. */
#define ANE_SPIN_NS		(50 * NSEC_PER_USEC)
#define ANE_SPIN_STEP_US	1

#define ANE_STEP_MIN_NS		(5 * NSEC_PER_USEC)
#define ANE_STEP_FIRST_NS	(200 * NSEC_PER_USEC)

/*
 * Older compilers' tasks post two events each, the FIFO holds at least 84, and a
 * small task takes under 3 us.
 */
#define ANE_TASKS_PER_POLL	32U
#define ANE_EVENTS_PER_POLL	(2 * ANE_TASKS_PER_POLL)
#define ANE_PACE_FIRST_NS	(ANE_TASKS_PER_POLL * 3 * NSEC_PER_USEC)
#define ANE_PACE_MAX_NS		NSEC_PER_MSEC

static void ane_engine_clear_unfenced(struct ane_client *client)
{
	WRITE_ONCE(client->unfenced_job, 0);
	if (wq_has_sleeper(&client->room))
		wake_up(&client->room);
}

/* All of a job's end that needs the engine. With @in_use, recovery still has the job. */
static void ane_engine_settle(struct ane_device *ane, int result, bool in_use)
{
	struct ane_engine *engine = &ane->engine;
	struct ane_job *job = engine->job;

	if (likely(!in_use))
		ane_vm_set_use(job->client->vm, ANE_VM_IDLE);

	atomic64_inc(&engine->jobs);
	atomic64_add(engine->elapsed_ns, &engine->busy_ns);
	atomic64_add(engine->elapsed_ns, &job->client->busy_ns);
	if (unlikely(result))
		atomic64_inc(result == -ETIMEDOUT ? &engine->timeouts : &engine->faults);

	job->program->last_run_ns = result ? 0 : engine->running_ns;
	trace_ane_job_end(job->id, job->client->id, result, engine->elapsed_ns, engine->polls);

	ane_job_settle(job, result, in_use);
	if (!job->fence)
		ane_engine_clear_unfenced(job->client);
	ane_boost_touch(ane);
	/* Whoever sees the engine idle sees that its power lingers. */
	smp_store_release(&engine->job, NULL);
}

/* Gives up the engine and its power, then lets the job's end be seen. */
static void ane_engine_end(struct ane_device *ane, int result)
{
	struct ane_job *job = ane->engine.job;
	bool in_use = ane->recovery.job == job;

	if (likely(!in_use))
		ane_dart_unmask(ane);

	ane_engine_settle(ane, result, in_use);
	ane_pm_owner_put(ane);
	ane_pm_disown(ane);
	ane_job_signal(job, result);
}

static void ane_engine_end_work(struct work_struct *work)
{
	struct ane_device *ane = container_of(work, struct ane_device, engine.end_work);
	struct ane_job *job = ane->engine.job;
	int result = ane->engine.result;
	bool cookie;

	ane_pm_take_over(ane);
	cookie = dma_fence_begin_signalling();

	if (result) {
		/* A fault shows as a hang, on an engine whose back end does not poll the DARTs. */
		bool faulted = result == -ETIMEDOUT && ane_dart_faulted(ane);

		ane_recover(ane, job, result);
		if (faulted)
			result = -EIO;
	} else if (ane->backend->unload) {
		result = ane->backend->unload(job);
	}

	ane_job_sync_after(job);
	ane_engine_end(ane, result);
	dma_fence_end_signalling(cookie);
}

/* Whether a job whose last poll gave @result can be ended here and now. */
static bool ane_engine_ended_simply(struct ane_device *ane, int result)
{
	return !result && !ane->backend->unload && !ane_job_needs_sync_after(ane->engine.job);
}

/* The job no longer runs. Afterwards, the caller no longer owns the engine. */
static void ane_engine_finish(struct ane_device *ane, int result)
{
	if (ane_engine_ended_simply(ane, result)) {
		ane_engine_end(ane, 0);
		return;
	}

	ane->engine.result = result;
	ane_pm_hand_over(ane);
	queue_work(ane->engine.wq, &ane->engine.end_work);
}

/* Returns as &ane_backend.poll does, or -ETIMEDOUT. */
static __always_inline int ane_engine_poll(struct ane_device *ane)
{
	struct ane_engine *engine = &ane->engine;
	int result;

	/* The time comes first: only a job seen running after its deadline has missed it. */
	engine->elapsed_ns = ktime_get_ns() - engine->start_ns;
	engine->polls++;
	result = ane->backend->poll(engine->job);
	if (result != -EINPROGRESS)
		return result;

	engine->running_ns = engine->elapsed_ns;
	if (unlikely(engine->elapsed_ns >= (u64)engine->job->timeout_ms * NSEC_PER_MSEC))
		return -ETIMEDOUT;

	return -EINPROGRESS;
}

/* After a sleep of @slept_ns, aims to find ANE_EVENTS_PER_POLL events the next time. */
static void ane_engine_adjust_pace(struct ane_engine *engine, u64 slept_ns)
{
	u32 backlog = max(engine->backlog, ANE_EVENTS_PER_POLL / 2);

	if (engine->job->program->chain.count > ANE_TASKS_PER_POLL ||
	    engine->backlog > ANE_EVENTS_PER_POLL)
		engine->pace_ns = min_t(u64, div_u64(slept_ns * ANE_EVENTS_PER_POLL, backlog),
					ANE_PACE_MAX_NS);
	else
		engine->pace_ns = U64_MAX;
}

/*
 * Closes in on the time that the program took before, halving what is left, then
 * backs off. A job that repeats is seen within 0.5% of its time, in some 20 polls;
 * one that takes longer, or has not run before, within 2%; and one that is much
 * faster than before, within twice its time.
 */
static ktime_t ane_engine_next_step(const struct ane_engine *engine)
{
	u64 expected = engine->job->program->last_run_ns;
	u64 deadline = (u64)engine->job->timeout_ms * NSEC_PER_MSEC;
	u64 now = engine->elapsed_ns;
	u64 step;

	if (now < expected)
		step = min((expected - now) / 2, max_t(u64, now, ANE_STEP_FIRST_NS));
	else
		step = (now - expected) / 64;

	step = min3(max(step, now / 256), engine->pace_ns, deadline - now);
	return ns_to_ktime(max_t(u64, step, ANE_STEP_MIN_NS));
}

static enum hrtimer_restart ane_engine_tick(struct hrtimer *timer)
{
	struct ane_device *ane = container_of(timer, struct ane_device, engine.timer);
	struct ane_engine *engine = &ane->engine;
	u64 before_ns = engine->elapsed_ns;
	int result;

	ane_pm_take_over(ane);
	result = ane_engine_poll(ane);
	if (result != -EINPROGRESS) {
		ane_engine_finish(ane, result);
		return HRTIMER_NORESTART;
	}

	ane_engine_adjust_pace(engine, engine->elapsed_ns - before_ns);
	hrtimer_forward_now(timer, ane_engine_next_step(engine));
	ane_pm_hand_over(ane);
	return HRTIMER_RESTART;
}

static int ane_engine_spin(struct ane_device *ane)
{
	struct ane_engine *engine = &ane->engine;
	int result;

	if (engine->job->program->last_run_ns >= ANE_SPIN_NS && !ane_bringup)
		return -EINPROGRESS;

	while ((result = ane_engine_poll(ane)) == -EINPROGRESS) {
		if (ane_bringup)
			cond_resched();
		else if (engine->elapsed_ns >= ANE_SPIN_NS)
			break;

		udelay(ANE_SPIN_STEP_US);
	}

	return result;
}

/* Starts a loaded job, and spins for it if it may be short. Returns as ane_engine_poll() does. */
static int ane_engine_start(struct ane_device *ane, struct ane_job *job)
{
	struct ane_engine *engine = &ane->engine;

	WRITE_ONCE(engine->job, job);
	WRITE_ONCE(ane->pm.blank, false);
	engine->user = job->user;
	engine->elapsed_ns = 0;
	engine->running_ns = 0;
	engine->polls = 0;
	engine->backlog = 0;
	engine->pace_ns = job->program->chain.count > ANE_TASKS_PER_POLL ? ANE_PACE_FIRST_NS :
									   U64_MAX;
	ane_vm_set_use(job->client->vm, ANE_VM_RUNNING);
	ane_boost_request(ane);
	trace_ane_job_start(job->id, job->client->id);

	ane->backend->start(job);
	engine->start_ns = ktime_get_ns();

	return ane_engine_spin(ane);
}

/* The caller passes the engine, its power and a reference to the job that it has started. */
static void ane_engine_let_run(struct ane_device *ane, int result)
{
	struct ane_engine *engine = &ane->engine;

	if (result != -EINPROGRESS) {
		ane_engine_finish(ane, result);
		return;
	}

	ane_pm_hand_over(ane);
	hrtimer_start(&engine->timer, ane_engine_next_step(engine), HRTIMER_MODE_REL_SOFT);
}

/* On-chip memory and the datapath's registers keep a job's data, and any task can read them. */
static bool ane_engine_needs_wipe(struct ane_device *ane, const struct ane_job *job)
{
	const struct ane_user *last = &ane->engine.user;

	if (uid_eq(last->opener, job->user.opener) && uid_eq(last->caller, job->user.caller))
		return false;

	return !READ_ONCE(ane->pm.blank) && ane->features & DRM_ANE_FEATURE_ISOLATION;
}

/* What may have to wait for memory, and so stays outside the signalling section. */
static int ane_engine_load(struct ane_device *ane, struct ane_job *job)
{
	int ret;

	if (ane_job_inputs_spoilt(job))
		return -ECANCELED;

	ret = ane_recovery_power_on_healthy(ane);
	if (ret)
		return ret;

	if (ane_engine_needs_wipe(ane, job))
		ret = ane->backend->wipe(ane, job);
	if (!ret)
		ret = ane_vm_attach(job->client->vm);
	if (!ret && ane->backend->load)
		ret = ane->backend->load(job);
	if (ret) {
		ane_pm_owner_put(ane);
		return ane_note_error(ane, ret);
	}

	ane_job_sync_before(job);
	return 0;
}

/**
 * ane_engine_run() - Start a job that has come through the queue
 * @job: The job, with a reference for the engine.
 * @refusal: If not 0, the job fails with this error instead.
 *
 * The caller owns the engine, and passes that on to the job. Whatever happens,
 * ane_job_signal() is called once, perhaps before this returns.
 */
void ane_engine_run(struct ane_job *job, int refusal)
{
	struct ane_device *ane = job->client->ane;
	bool cookie;

	ane->engine.turns++;
	if (likely(!refusal))
		refusal = ane_engine_load(ane, job);

	cookie = dma_fence_begin_signalling();
	if (likely(!refusal)) {
		ane_engine_let_run(ane, ane_engine_start(ane, job));
	} else {
		ane_job_settle(job, refusal, false);
		ane_pm_disown(ane);
		ane_job_signal(job, refusal);
	}
	dma_fence_end_signalling(cookie);
}

/* As ane_engine_load(), if nothing needs to sleep. Otherwise does nothing. */
static bool ane_engine_try_load(struct ane_device *ane, struct ane_job *job)
{
	if (READ_ONCE(ane->pm.sleeping) || ane->gone || !ane_is_healthy(ane) ||
	    ane->iommu.attached != job->client->vm || ane_engine_needs_wipe(ane, job) ||
	    ane_job_has_shared_buffer(job) || ane_job_inputs_spoilt(job) ||
	    !ane_pm_owner_try_get(ane))
		return false;

	if (!ane->backend->try_load || ane->backend->try_load(job))
		return true;

	ane_pm_owner_put(ane);
	return false;
}

/* The caller owns the engine, and passes that on. Returns as ane_engine_try_run() does. */
static int ane_engine_run_unfenced(struct ane_device *ane, struct ane_job *job)
{
	int result;

	/* Either we see that a buffer is shared, or ane_file_export() sees this. */
	smp_store_mb(job->client->unfenced_job, job->id);

	if (!ane_engine_try_load(ane, job)) {
		ane_engine_clear_unfenced(job->client);
		ane_pm_disown(ane);
		return -EAGAIN;
	}

	trace_ane_job_submit(job->id, job->client->id, job->program->chain.count, false);
	result = ane_engine_start(ane, job);

	if (!ane_engine_ended_simply(ane, result)) {
		ane_job_detach(job);
		ane_job_get(job);
		ane_engine_let_run(ane, result);
		return -EINPROGRESS;
	}

	/* Starting the job asked for a boost, whose work will end this. */
	ane_pm_owner_linger(ane);
	ane_engine_settle(ane, 0, false);
	ane_pm_disown(ane);
	return 0;
}

/**
 * ane_engine_try_run() - Start a job in its caller, if that takes no waiting
 * @job: A job with no syncobj, whose caller waits for it.
 *
 * The caller can't be preempted while it owns the engine. If it were, one of low
 * priority on a busy CPU would keep every other client waiting for seconds. The
 * job starts only if it passes no other.
 *
 * Return: 0 if the job has already succeeded; -EINPROGRESS if it has started, and
 * ane_job_signal() will tell how it ends; -EAGAIN if it must be queued.
 */
int ane_engine_try_run(struct ane_job *job)
{
	struct ane_device *ane = job->client->ane;
	int ret = -EAGAIN;

	/* With bringup, the spin lasts for the whole job. */
	if (atomic_read(&ane->engine.queued) || ane_bringup)
		return ret;

	local_bh_disable();
	if (ane_pm_try_own(ane))
		ret = ane_engine_run_unfenced(ane, job);
	local_bh_enable();

	return ret;
}

int ane_engine_init(struct ane_device *ane)
{
	struct ane_engine *engine = &ane->engine;

	hrtimer_setup(&engine->timer, ane_engine_tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL_SOFT);
	INIT_WORK(&engine->end_work, ane_engine_end_work);

	engine->wq = drmm_alloc_ordered_workqueue(&ane->drm, "ane-engine",
						  WQ_MEM_RECLAIM | WQ_HIGHPRI);
	return PTR_ERR_OR_ZERO(engine->wq);
}

/* No job runs, but what ended the last one may not have returned yet. */
void ane_engine_fini(struct ane_device *ane)
{
	hrtimer_cancel(&ane->engine.timer);
	flush_work(&ane->engine.end_work);
}
