/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_JOB_H
#define ANE_JOB_H

#include <linux/cleanup.h>
#include <linux/completion.h>
#include <linux/kref.h>
#include <linux/sched.h>

#include <drm/gpu_scheduler.h>

#include "ane_mapping.h"
#include "ane_program.h"
#include "ane_sync.h"

/**
 * struct ane_binding - The buffer behind one tile
 * @mapping: The buffer, or NULL.
 * @offset: Where the tile starts in it.
 * @size: Its size.
 */
struct ane_binding {
	struct ane_mapping *mapping;
	u32 offset;
	u32 size;
};

/**
 * struct ane_job - One run of a program
 * @base: For drm_sched. Unused if the job starts directly.
 * @ref: Held by the caller, the scheduler, the engine, and recovery.
 * @id: Names it in traces and dumps.
 * @client: Whose it is.
 * @user: Whose data it leaves in the engine.
 * @program: What it runs.
 * @bindings: What it runs on. Until it is settled, only those in @bound have a mapping.
 * @bound: The mask of the tiles that have a buffer.
 * @writable: The mask of those that it may write.
 * @inputs: The mask of those whose bytes must not be spoilt.
 * @outputs: The mask of those that it fills.
 * @check_inputs: See %DRM_ANE_RUN_CHECK_INPUTS.
 * @detached: It may outlive its call. See ane_job_detach().
 * @queued: It went through the queue, and holds &ane_client.entity.
 * @first_task: Where the engine fetches the first task, if not from tile 0.
 * @syncs: The syncobjs that it waits for and signals.
 * @timeout_ms: Its deadline.
 * @pid: The process that submitted it, if it is detached.
 * @comm: That process's name.
 * @fence: Tells the scheduler of its end. NULL if the job starts directly.
 * @finished_cb: Told when the scheduler has passed that on.
 * @done: Completed at its end, if it is detached.
 * @result: Valid from then on.
 * @release_work: Frees it, where the last reference can't.
 *
 * A job holds a reference to all that it uses, and does not change from when it
 * is submitted until ane_job_settle(). A new field may need ane_job_recycle().
 */
struct ane_job {
	struct drm_sched_job base;
	struct kref ref;
	u64 id;
	struct ane_client *client;
	struct ane_user user;
	struct ane_program *program;
	struct ane_binding bindings[ANE_TILE_COUNT];
	u32 bound;
	u32 writable;
	u32 inputs;
	u32 outputs;
	bool check_inputs;
	bool detached;
	bool queued;
	struct ane_mapping *first_task;
	struct ane_syncs syncs;
	u32 timeout_ms;
	pid_t pid;
	char comm[TASK_COMM_LEN];

	struct dma_fence *fence;
	struct dma_fence_cb finished_cb;
	struct completion done;
	int result;
	struct work_struct release_work;
};

int ane_job_module_init(void);
void ane_job_module_exit(void);

u32 ane_job_timeout_ms(u32 wanted_ms);
struct ane_job *ane_job_create(struct ane_client *client, struct ane_program *program,
			       u32 timeout_ms);
void ane_job_detach(struct ane_job *job);
void ane_job_put(struct ane_job *job);
void ane_job_put_async(struct ane_job *job);
void ane_job_abandon(struct ane_job *job);
bool ane_job_has_shared_buffer(const struct ane_job *job);
bool ane_job_inputs_spoilt(const struct ane_job *job);
void ane_job_hold_outputs(const struct ane_job *job, bool hold);
void ane_job_sync_before(const struct ane_job *job);
bool ane_job_needs_sync_after(const struct ane_job *job);
void ane_job_sync_after(const struct ane_job *job);
void ane_job_settle(struct ane_job *job, int result, bool in_use);
void ane_job_signal(struct ane_job *job, int result);

DEFINE_FREE(ane_job_put, struct ane_job *, ane_job_put(_T))

/* Sets @tile to each bit of @mask in turn, in fewer instructions than for_each_set_bit(). */
#define ane_for_each_tile(tile, mask) \
	for (u32 __left = (mask); __left && ((tile) = __ffs(__left), true); __left &= __left - 1)

#define ane_for_each_binding(binding, job, mask) \
	for (u32 __left = (mask); __left && ((binding) = (job)->bindings + __ffs(__left), true); \
	     __left &= __left - 1)

/* Takes over the caller's reference to @mapping. */
static inline void ane_job_bind(struct ane_job *job, unsigned int tile,
				struct ane_mapping *mapping, u32 offset, u32 size)
{
	job->bindings[tile] = (struct ane_binding){ mapping, offset, size };
	job->bound |= BIT(tile);
}

static inline struct ane_job *ane_job_get(struct ane_job *job)
{
	WARN_ON_ONCE(!job->detached);
	kref_get(&job->ref);
	return job;
}

static inline u32 ane_binding_address(const struct ane_binding *binding)
{
	return binding->mapping ? ane_mapping_address(binding->mapping) + binding->offset : 0;
}

#endif
