/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_SYNC_H
#define ANE_SYNC_H

#include <linux/types.h>

struct ane_sync_in;
struct ane_sync_out;
struct dma_fence;
struct drm_ane_run;
struct drm_file;
struct drm_sched_job;

/**
 * struct ane_syncs - The syncobjs of one job
 * @in: The fences that it waits for.
 * @out: The syncobjs that get its fence.
 * @in_count: Elements of @in.
 * @out_count: Elements of @out.
 */
struct ane_syncs {
	struct ane_sync_in *in;
	struct ane_sync_out *out;
	u32 in_count;
	u32 out_count;
};

int ane_syncs_init(struct ane_syncs *syncs, struct drm_file *file, const struct drm_ane_run *args);
void ane_syncs_fini(struct ane_syncs *syncs);
int ane_syncs_wait(struct ane_syncs *syncs, struct drm_sched_job *job);
void ane_syncs_signal(struct ane_syncs *syncs, struct dma_fence *fence);
bool ane_syncs_failed(struct ane_syncs *syncs);

/* Whether ane_syncs_init() has left anything. Even an empty array is not NULL. */
static inline bool ane_syncs_used(const struct ane_syncs *syncs)
{
	return syncs->in;
}

#endif
