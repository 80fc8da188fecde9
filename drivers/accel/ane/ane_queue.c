// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Submitting a job, and waiting for it. One that has a fence, or that can't start
 * at once, goes through drm_sched.
 */

#include <linux/dma-resv.h>
#include <linux/freezer.h>
#include <linux/rcupdate.h>
#include <linux/slab.h>

#include <drm/drm_managed.h>

#include "ane_client.h"
#include "ane_compat.h"
#include "ane_device.h"
#include "ane_job.h"
#include "ane_queue.h"

/**
 * struct ane_reservations - The distinct buffers of a job
 * @objects: The buffers, each with a reference.
 * @written: The mask of those that it may write.
 * @count: Their number.
 * @ctx: For locking them together.
 */
struct ane_reservations {
	struct drm_gem_object *objects[ANE_TILE_COUNT];
	u32 written;
	unsigned int count;
	struct ww_acquire_ctx ctx;
};

static struct ane_job *to_ane_job(struct drm_sched_job *base)
{
	return container_of(base, struct ane_job, base);
}

static const char *ane_fence_name(struct dma_fence *fence)
{
	return ANE_DRIVER_NAME;
}

static const struct dma_fence_ops ane_fence_ops = {
	.get_driver_name = ane_fence_name,
	.get_timeline_name = ane_fence_name,
};

static struct dma_fence *ane_queue_run_job(struct drm_sched_job *base)
{
	struct ane_job *job = to_ane_job(base);
	struct ane_device *ane = job->client->ane;
	int refusal = 0;

	if (READ_ONCE(job->client->killed) == job->pid)
		refusal = -ESRCH;
	else if (ane_syncs_failed(&job->syncs))
		refusal = -ECANCELED;

	/* Its only user is the scheduler, which keeps the order itself. */
	dma_fence_init(job->fence, &ane_fence_ops, NULL, dma_fence_context_alloc(1), 1);

	ane_pm_own(ane);
	ane_engine_run(ane_job_get(job), refusal);

	return dma_fence_get(job->fence);
}

static void ane_queue_free_job(struct drm_sched_job *base)
{
	struct ane_job *job = to_ane_job(base);

	dma_fence_put(job->fence);
	drm_sched_job_cleanup(base);
	ane_job_put_async(job);
}

static const struct drm_sched_backend_ops ane_sched_ops = {
	.run_job = ane_queue_run_job,
	.free_job = ane_queue_free_job,
};

static void ane_queue_give_room(struct ane_client *client)
{
	atomic_dec(&client->ane->engine.queued);
	atomic_dec(&client->queued);
	wake_up(&client->room);
}

static void ane_queue_job_finished(struct dma_fence *finished, struct dma_fence_cb *cb)
{
	struct ane_job *job = container_of(cb, struct ane_job, finished_cb);

	ane_queue_give_room(job->client);

	job->result = finished->error;
	complete(&job->done);
	ane_job_put_async(job);
}

static int ane_queue_take_room(struct ane_client *client, bool nonblock)
{
	struct ane_device *ane = client->ane;
	int ret;

	for (;;) {
		if (!atomic_add_unless(&client->queued, 1, ANE_MAX_QUEUED_JOBS)) {
			if (nonblock)
				return -EBUSY;
			ret = wait_event_freezable(client->room,
						   atomic_read(&client->queued) <
						   ANE_MAX_QUEUED_JOBS);
		} else {
			/* Fully ordered, so that either sleep sees this job or we see sleep. */
			atomic_inc_return(&ane->engine.queued);
			if (likely(!READ_ONCE(ane->pm.sleeping)))
				return 0;

			ane_queue_give_room(client);
			if (nonblock)
				return -EBUSY;
			ret = wait_event_freezable(ane->pm.wait, !READ_ONCE(ane->pm.sleeping));
		}
		if (ret)
			return ret;
	}
}

/* The job may end, and let go of the buffers, before they are unlocked. */
static void ane_reservations_collect(struct ane_reservations *set, const struct ane_job *job)
{
	u32 tile;

	ane_for_each_tile(tile, job->bound & ~BIT(ANE_TILE_CHAIN)) {
		struct drm_gem_object *obj = ane_bo_gem(job->bindings[tile].mapping->bo);
		unsigned int i = 0;

		while (i < set->count && set->objects[i]->resv != obj->resv)
			i++;
		if (i == set->count) {
			drm_gem_object_get(obj);
			set->objects[set->count++] = obj;
		}
		if (job->writable & BIT(tile))
			set->written |= BIT(i);
	}
}

static int ane_reservations_wait(struct ane_reservations *set, struct ane_job *job)
{
	for (unsigned int i = 0; i < set->count; i++) {
		int ret = dma_resv_reserve_fences(set->objects[i]->resv, 1);

		if (ret)
			return ret;

		ret = drm_sched_job_add_implicit_dependencies(&job->base, set->objects[i],
							      set->written & BIT(i));
		if (ret)
			return ret;
	}

	return 0;
}

/* Nothing can fail from here on. */
static void ane_queue_commit(struct ane_job *job, struct ane_reservations *set)
{
	struct ane_client *client = job->client;
	struct dma_fence *finished;

	ane_job_detach(job);

	guard(mutex)(&client->push_lock);

	drm_sched_job_arm(&job->base);
	finished = &job->base.s_fence->finished;
	dma_fence_add_callback(finished, &ane_job_get(job)->finished_cb, ane_queue_job_finished);

	/* Private buffers too, since they can be exported while the job is queued. */
	for (unsigned int i = 0; i < set->count; i++)
		dma_resv_add_fence(set->objects[i]->resv, finished,
				   set->written & BIT(i) ? DMA_RESV_USAGE_WRITE :
							   DMA_RESV_USAGE_READ);
	ane_syncs_signal(&job->syncs, finished);

	job->queued = true;
	refcount_inc(&client->entity_users);
	trace_ane_job_submit(job->id, client->id, job->program->chain.count, true);
	drm_sched_entity_push_job(&ane_job_get(job)->base);
}

static int ane_queue_lock_and_commit(struct ane_job *job)
{
	struct ane_reservations set = {};
	int ret;

	ret = ane_syncs_wait(&job->syncs, &job->base);
	if (ret)
		return ret;

	ane_reservations_collect(&set, job);
	ret = drm_gem_lock_reservations(set.objects, set.count, &set.ctx);
	if (!ret) {
		ret = ane_reservations_wait(&set, job);
		if (!ret)
			ane_queue_commit(job, &set);
		drm_gem_unlock_reservations(set.objects, set.count, &set.ctx);
	}

	while (set.count--)
		drm_gem_object_put(set.objects[set.count]);
	return ret;
}

static int ane_queue_add(struct ane_job *job)
{
	struct dma_fence *fence __free(kfree) = kzalloc_obj(*fence, GFP_KERNEL_ACCOUNT);
	struct ane_client *client = job->client;
	int ret;

	if (!fence)
		return -ENOMEM;

	ret = drm_sched_job_init(&job->base, &client->entity, 1, client, client->id);
	if (ret)
		return ret;

	job->fence = fence;
	ret = ane_queue_lock_and_commit(job);
	if (ret) {
		drm_sched_job_cleanup(&job->base);
		return ret;
	}

	retain_and_null_ptr(fence);
	return 0;
}

/* Not inlined, so that a job that starts at once does not pay for this stack frame. */
static noinline int ane_queue_push(struct ane_job *job, bool nonblock)
{
	int ret = ane_queue_take_room(job->client, nonblock);

	if (!ret) {
		ret = ane_queue_add(job);
		if (ret)
			ane_queue_give_room(job->client);
	}

	/* Nothing has happened yet, and old clients don't retry after EINTR. */
	return ret == -ERESTARTSYS || ret == -EINTR ? -ERESTARTNOINTR : ret;
}

static int ane_queue_wait(struct ane_job *job)
{
	int ret = wait_for_completion_state(&job->done, TASK_KILLABLE | TASK_FREEZABLE);

	if (ret)
		return ret;

	if (unlikely(job->result))
		ane_coredump_flush(job->client->ane);

	return job->result;
}

/**
 * ane_queue_submit() - Start or queue a job
 * @job: The job, with all its tiles bound.
 * @flags: A mask of &enum drm_ane_run_flag.
 *
 * A blocking job that nothing else can observe needs no fence, and so no
 * scheduler, if it can start at once.
 *
 * Return: 0 or an error; with %DRM_ANE_RUN_WAIT, perhaps the job's.
 */
int ane_queue_submit(struct ane_job *job, u32 flags)
{
	struct ane_device *ane = job->client->ane;
	bool wait = flags & DRM_ANE_RUN_WAIT;
	int ret;

	if (unlikely(ane_is_wedged(ane)) && ane_recovery_refuses_jobs(ane))
		return -ECANCELED;

	if (ane->backend->prepare) {
		/* It would wait for the wake-up. */
		if (flags & DRM_ANE_RUN_NONBLOCK && READ_ONCE(ane->pm.sleeping))
			return -EBUSY;

		ret = ane->backend->prepare(job);
		if (ret)
			return ret;
	}

	if (wait && !ane_syncs_used(&job->syncs)) {
		ret = ane_engine_try_run(job);
		if (ret != -EAGAIN)
			return ret == -EINPROGRESS ? ane_queue_wait(job) : ret;
	}

	ret = ane_queue_push(job, flags & DRM_ANE_RUN_NONBLOCK);
	return ret || !wait ? ret : ane_queue_wait(job);
}

static void ane_queue_fini(struct drm_device *drm, void *sched)
{
	drm_sched_fini(sched);

	/* Whoever found a fence unsignalled may look at its scheduler for a grace period. */
	synchronize_rcu();
}

int ane_queue_init(struct ane_device *ane)
{
	struct drm_sched_init_args args = {
		.ops = &ane_sched_ops,
		.num_rqs = DRM_SCHED_PRIORITY_COUNT,
		.credit_limit = 1,
		/* The engine keeps the deadlines, of jobs that start directly as well. */
		.timeout = MAX_SCHEDULE_TIMEOUT,
		.name = ANE_DRIVER_NAME,
		.dev = ane->dev,
	};
	int ret;

	/* The engine idles from one job's end until this has started the next. */
	args.submit_wq = drmm_alloc_ordered_workqueue(&ane->drm, "ane-queue",
						      WQ_MEM_RECLAIM | WQ_HIGHPRI);
	if (IS_ERR(args.submit_wq))
		return PTR_ERR(args.submit_wq);

	ret = drm_sched_init(&ane->sched, &args);
	if (ret)
		return ret;

	return drmm_add_action_or_reset(&ane->drm, ane_queue_fini, &ane->sched);
}
