// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A job's life, from its ioctl until the last of its users lets go.
 */

#include <linux/kmemleak.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include <drm/drm_drv.h>

#include "ane_client.h"
#include "ane_device.h"
#include "ane_job.h"

/*
 * A job that waits for a foreign fence outlives its file and even its device, so
 * these are the module's. Freeing unmaps, so it must not run during system sleep.
 */
static struct workqueue_struct *ane_release_wq;
static atomic_t ane_live_jobs;
static atomic64_t ane_last_job_id;

int ane_job_module_init(void)
{
	ane_release_wq = alloc_workqueue("ane-release", WQ_UNBOUND | WQ_FREEZABLE, 0);

	return ane_release_wq ? 0 : -ENOMEM;
}

void ane_job_module_exit(void)
{
	wait_var_event(&ane_live_jobs, !atomic_read(&ane_live_jobs));
	destroy_workqueue(ane_release_wq);
}

/* Returns the deadline of a job that asks for @wanted_ms. */
u32 ane_job_timeout_ms(u32 wanted_ms)
{
	return READ_ONCE(ane_timeout_ms) ?:
	       clamp(wanted_ms ?: ANE_TIMEOUT_DEFAULT_MS, ANE_TIMEOUT_MIN_MS, ANE_TIMEOUT_MAX_MS);
}

static void ane_job_forget(struct ane_device *ane)
{
	drm_dev_put(&ane->drm);
	atomic_dec_and_wake_up(&ane_live_jobs);
}

static void ane_job_free(struct ane_job *job)
{
	struct ane_device *ane = job->client->ane;

	ane_syncs_fini(&job->syncs);
	for (unsigned int i = 0; i < ANE_TILE_COUNT; i++) {
		if (job->bindings[i].mapping)
			ane_mapping_put(job->bindings[i].mapping);
	}
	ane_mapping_put(job->first_task);
	ane_program_put(job->program);
	ane_client_put(job->client);
	kfree(job);

	ane_job_forget(ane);
}

static void ane_job_release(struct kref *ref)
{
	ane_job_free(container_of(ref, struct ane_job, ref));
}

void ane_job_put(struct ane_job *job)
{
	if (!IS_ERR_OR_NULL(job))
		kref_put(&job->ref, ane_job_release);
}

static void ane_job_release_work(struct work_struct *work)
{
	ane_job_free(container_of(work, struct ane_job, release_work));
}

static void ane_job_release_async(struct kref *ref)
{
	struct ane_job *job = container_of(ref, struct ane_job, ref);

	INIT_WORK(&job->release_work, ane_job_release_work);
	queue_work(ane_release_wq, &job->release_work);
}

/* For atomic context, and for any that a fence depends on: freeing takes buffers' locks. */
void ane_job_put_async(struct ane_job *job)
{
	kref_put(&job->ref, ane_job_release_async);
}

/* Leaks the caller's reference, and with it all that a hung engine may still use. */
void ane_job_abandon(struct ane_job *job)
{
	for (unsigned int i = 0; i < ANE_TILE_COUNT; i++)
		ane_mapping_abandon(job->bindings[i].mapping);
	ane_mapping_abandon(job->first_task);
	kmemleak_not_leak(job);

	ane_job_forget(job->client->ane);
}

/* Returns a job with only its chain bound. */
struct ane_job *ane_job_create(struct ane_client *client, struct ane_program *program,
			       u32 timeout_ms)
{
	struct ane_job *job = kzalloc_obj(*job, GFP_KERNEL_ACCOUNT);

	if (!job)
		return ERR_PTR(-ENOMEM);

	atomic_inc(&ane_live_jobs);
	drm_dev_get(&client->ane->drm);

	kref_init(&job->ref);
	init_completion(&job->done);
	job->id = atomic64_inc_return(&ane_last_job_id);
	job->client = ane_client_get(client);
	job->program = program;
	kref_get(&program->ref);
	job->bindings[ANE_TILE_CHAIN].mapping = ane_mapping_get(program->buffer);
	job->timeout_ms = ane_job_timeout_ms(timeout_ms);
	job->pid = task_tgid_nr(current);
	get_task_comm(job->comm, current);

	return job;
}

/* Ends a job, in any context, and drops the engine's reference. */
void ane_job_signal(struct ane_job *job, int result)
{
	if (job->fence) {
		if (result)
			dma_fence_set_error(job->fence, result);
		dma_fence_signal(job->fence);
	} else {
		job->result = result;
		complete(&job->done);
	}

	ane_job_put_async(job);
}

/* Whether anybody but the caller could be waiting for the job, or it for anybody. */
static bool ane_job_needs_fence(const struct ane_job *job)
{
	if (job->syncs.in_count || job->syncs.out_count)
		return true;

	for (unsigned int i = 0; i < ANE_TILE_COUNT; i++) {
		const struct ane_mapping *mapping = job->bindings[i].mapping;

		if (mapping && READ_ONCE(mapping->bo->shared))
			return true;
	}

	return false;
}

static int ane_job_wait(struct ane_job *job)
{
	int ret = wait_for_completion_state(&job->done, TASK_KILLABLE | TASK_FREEZABLE);

	if (ret)
		return ret;

	if (unlikely(job->result))
		ane_coredump_flush(job->client->ane);

	return job->result;
}

/**
 * ane_job_submit() - Start or queue a job
 * @job: The job, with all its tiles bound.
 * @flags: A mask of &enum drm_ane_run_flag.
 *
 * A blocking job that nothing else can observe needs no fence, and so no
 * scheduler: it starts at once if it would pass no other.
 *
 * Return: 0 or an error; with %DRM_ANE_RUN_WAIT, perhaps the job's.
 */
int ane_job_submit(struct ane_job *job, u32 flags)
{
	struct ane_device *ane = job->client->ane;
	bool wait = flags & DRM_ANE_RUN_WAIT;
	int ret;

	if (unlikely(READ_ONCE(ane->recovery.wedged)))
		return -ECANCELED;

	if (ane->backend->prepare) {
		ret = ane->backend->prepare(job);
		if (ret)
			return ret;
	}

	if (wait && !ane_job_needs_fence(job) && ane_engine_try_acquire(ane)) {
		trace_ane_job_submit(job->id, job->client->id, job->program->chain.count, false);
		ane_engine_run(ane_job_get(job));
	} else {
		ret = ane_queue_push(job, flags & DRM_ANE_RUN_NONBLOCK);
		if (ret || !wait)
			return ret;
	}

	return ane_job_wait(job);
}
