// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A job's life, from its ioctl until the last of its users lets go.
 */

#include <linux/cred.h>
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
	u32 forced_ms = READ_ONCE(ane_timeout_ms);

	if (forced_ms)
		return forced_ms;
	if (!wanted_ms)
		return ANE_TIMEOUT_DEFAULT_MS;

	return clamp(wanted_ms, ANE_TIMEOUT_MIN_MS, ANE_TIMEOUT_MAX_MS);
}

static void ane_job_uncount(struct ane_device *ane)
{
	drm_dev_put(&ane->drm);
	atomic_dec_and_wake_up(&ane_live_jobs);
}

/* Clears all that a call can set before it detaches its job, and ane_job_create() does not. */
static void ane_job_recycle(struct ane_job *job)
{
	job->bound = 0;
	job->writable = 0;
	job->inputs = 0;
	job->outputs = 0;
	job->check_inputs = false;
	job->first_task = NULL;
	job->syncs = (struct ane_syncs){};
	job->fence = NULL;

	if (cmpxchg(&job->client->spare_job, NULL, job))
		kfree(job);
}

static void ane_job_free(struct ane_job *job)
{
	struct ane_client *client = job->client;
	struct ane_device *ane = client->ane;
	struct ane_binding *binding;

	if (ane_syncs_used(&job->syncs))
		ane_syncs_fini(&job->syncs);
	ane_for_each_binding(binding, job, job->bound) {
		ane_mapping_put(binding->mapping);
		binding->mapping = NULL;
	}
	ane_mapping_put(job->first_task);
	ane_program_put(job->program);

	if (!job->detached) {
		ane_job_recycle(job);
		return;
	}

	if (job->queued)
		ane_client_put_entity(client);
	ane_client_put(client);
	kfree(job);

	ane_job_uncount(ane);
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
	const struct ane_binding *binding;

	ane_for_each_binding(binding, job, job->bound)
		ane_mapping_abandon(binding->mapping);
	ane_mapping_abandon(job->first_task);
	kmemleak_not_leak(job);
	if (job->queued)
		ane_client_put_entity(job->client);

	ane_job_uncount(job->client->ane);
}

/* Returns a job with only its chain bound. Takes over a reference to @program, even if it fails. */
struct ane_job *ane_job_create(struct ane_client *client, struct ane_program *program,
			       u32 timeout_ms)
{
	struct ane_job *job = xchg(&client->spare_job, NULL);

	if (!job)
		job = kzalloc_obj(*job, GFP_KERNEL_ACCOUNT);
	if (!job) {
		ane_program_put(program);
		return ERR_PTR(-ENOMEM);
	}

	kref_init(&job->ref);
	job->id = atomic64_inc_return(&ane_last_job_id);
	job->client = client;
	job->program = program;
	ane_job_bind(job, ANE_TILE_CHAIN, ane_mapping_get(program->buffer), 0, 0);
	job->user = (struct ane_user){ client->opener, current_euid() };
	job->timeout_ms = ane_job_timeout_ms(timeout_ms);

	return job;
}

/*
 * Lets a job outlive its call. The caller does this once, before anyone else can
 * see the job. Until then the open file holds the client, the device and the module.
 */
void ane_job_detach(struct ane_job *job)
{
	struct ane_client *client = ane_client_get(job->client);

	atomic_inc(&ane_live_jobs);
	drm_dev_get(&client->ane->drm);

	init_completion(&job->done);
	job->pid = task_tgid_nr(current);
	get_task_comm(job->comm, current);
	job->detached = true;
}

bool ane_job_has_shared_buffer(const struct ane_job *job)
{
	const struct ane_binding *binding;

	ane_for_each_binding(binding, job, job->bound & ~BIT(ANE_TILE_CHAIN)) {
		if (READ_ONCE(binding->mapping->bo->shared))
			return true;
	}

	return false;
}

bool ane_job_inputs_spoilt(const struct ane_job *job)
{
	const struct ane_binding *input;

	ane_for_each_binding(input, job, job->inputs) {
		struct ane_spoil *spoil = input->mapping->bo->spoil;

		if (unlikely(ane_spoil_any(spoil)) &&
		    ane_spoil_get(spoil, input->offset, input->offset + input->size,
				  job->check_inputs ? 0 : job->id))
			return true;
	}

	return false;
}

/* The tiles that a job leaves results in. A task may work in place, on an input. */
static u32 ane_job_results(const struct ane_job *job)
{
	return job->outputs | (job->program->chain.written & ~BIT(ANE_TILE_CONSTANTS));
}

/* Keeps them spoilt, for as long as an engine that did not stop may write to them. */
void ane_job_hold_outputs(const struct ane_job *job, bool hold)
{
	const struct ane_binding *output;

	ane_for_each_binding(output, job, ane_job_results(job)) {
		struct ane_spoil *spoil = output->mapping->bo->spoil;

		if (hold)
			ane_spoil_hold(spoil);
		else
			ane_spoil_release(spoil);
	}
}

/* Cache maintenance, for those of the tiles whose buffers other devices use. */
static void ane_job_sync(const struct ane_job *job, u32 tiles, enum ane_cache_op op)
{
	const struct ane_binding *binding;

	ane_for_each_binding(binding, job, tiles) {
		struct ane_bo *bo = binding->mapping->bo;

		if (ane_bo_needs_cache_care(bo))
			ane_bo_sync(bo, binding->offset, binding->size, op);
	}
}

/*
 * An engine that does not snoop needs the CPU's writes in memory. One that does
 * must not find the copies that the caches took before another device wrote.
 */
void ane_job_sync_before(const struct ane_job *job)
{
	bool snoops = job->client->ane->backend->cached;

	ane_job_sync(job, job->bound, snoops ? ANE_CACHE_FLUSH : ANE_CACHE_CLEAN);
}

bool ane_job_needs_sync_after(const struct ane_job *job)
{
	const struct ane_binding *binding;

	ane_for_each_binding(binding, job, job->writable) {
		if (ane_bo_needs_cache_care(binding->mapping->bo))
			return true;
	}

	return false;
}

/* What a snooping engine wrote may be in the caches. What another wrote may be hidden by them. */
void ane_job_sync_after(const struct ane_job *job)
{
	bool snoops = job->client->ane->backend->cached;

	ane_job_sync(job, job->writable, snoops ? ANE_CACHE_CLEAN : ANE_CACHE_INVALIDATE);
}

static void ane_job_mark_results(const struct ane_job *job, int result)
{
	const struct ane_binding *output;

	ane_for_each_binding(output, job, result ? ane_job_results(job) : job->outputs) {
		struct ane_spoil *spoil = output->mapping->bo->spoil;

		if (likely(!result && !ane_spoil_any(spoil)))
			continue;

		ane_spoil_set(spoil, (struct ane_spoilt_range){
			.start = output->offset,
			.end = output->offset + output->size,
			.newest_job = atomic64_read(&ane_last_job_id),
			.error = -result,
		});
	}
}

/**
 * ane_job_settle() - Do all that must be done before anyone sees a job's end
 * @job: The job. The caller owns the engine, in any context.
 * @result: How it ended.
 * @in_use: The engine failed, and may still use the job's buffers.
 *
 * A detached job is freed later, by a worker. So that memory comes back as soon
 * as its handle is freed, the job lets go now of all that it is not the last to hold.
 */
void ane_job_settle(struct ane_job *job, int result, bool in_use)
{
	u32 tile;

	ane_pm_assert_owner(job->client->ane);

	ane_job_mark_results(job, result);
	if (!job->detached || unlikely(in_use))
		return;

	ane_for_each_tile(tile, job->bound) {
		if (ane_mapping_put_unless_last(job->bindings[tile].mapping))
			job->bound &= ~BIT(tile);
	}
	if (refcount_dec_not_one(&job->program->ref.refcount))
		job->program = NULL;
}

/* Ends a detached job, in any context, and drops the engine's reference. */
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
