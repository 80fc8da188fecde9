// SPDX-License-Identifier: GPL-2.0-only OR MIT

#include <linux/dma-fence-chain.h>
#include <linux/dma-fence-unwrap.h>
#include <linux/slab.h>

#include <drm/drm_syncobj.h>
#include <drm/gpu_scheduler.h>

#include "ane_abi.h"
#include "ane_sync.h"

struct ane_sync_in {
	struct dma_fence *fence;
	bool binary;
};

struct ane_sync_out {
	struct drm_syncobj *syncobj;
	struct dma_fence_chain *chain;
	u64 point;
};

static int ane_sync_read(const struct drm_ane_array *array, u32 index, struct drm_ane_sync *sync)
{
	int ret = ane_array_read(array, index, sync, sizeof(*sync));

	if (ret)
		return ret;

	return sync->pad ? -EINVAL : 0;
}

static int ane_syncs_init_in(struct ane_syncs *syncs, struct drm_file *file,
			     const struct drm_ane_array *array)
{
	syncs->in = kzalloc_objs(*syncs->in, array->count, GFP_KERNEL_ACCOUNT);
	if (!syncs->in)
		return -ENOMEM;

	while (syncs->in_count < array->count) {
		struct ane_sync_in *in = &syncs->in[syncs->in_count];
		struct drm_ane_sync sync;
		int ret;

		ret = ane_sync_read(array, syncs->in_count, &sync);
		if (!ret)
			ret = drm_syncobj_find_fence(file, sync.handle, sync.point, 0, &in->fence);
		if (ret)
			return ret;

		in->binary = !sync.point;
		syncs->in_count++;
	}

	return 0;
}

static int ane_syncs_init_out(struct ane_syncs *syncs, struct drm_file *file,
			      const struct drm_ane_array *array)
{
	syncs->out = kzalloc_objs(*syncs->out, array->count, GFP_KERNEL_ACCOUNT);
	if (!syncs->out)
		return -ENOMEM;

	while (syncs->out_count < array->count) {
		struct ane_sync_out *out = &syncs->out[syncs->out_count];
		struct drm_ane_sync sync;
		int ret;

		ret = ane_sync_read(array, syncs->out_count, &sync);
		if (ret)
			return ret;

		out->syncobj = drm_syncobj_find(file, sync.handle);
		if (!out->syncobj)
			return -ENOENT;
		syncs->out_count++;

		out->point = sync.point;
		if (out->point) {
			out->chain = dma_fence_chain_alloc();
			if (!out->chain)
				return -ENOMEM;
		}
	}

	return 0;
}

/* Even after an error, @syncs needs ane_syncs_fini(). */
int ane_syncs_init(struct ane_syncs *syncs, struct drm_file *file, const struct drm_ane_run *args)
{
	int ret;

	if (args->in_syncs.count > ANE_MAX_SYNCS || args->out_syncs.count > ANE_MAX_SYNCS)
		return -E2BIG;

	ret = ane_syncs_init_in(syncs, file, &args->in_syncs);
	if (ret)
		return ret;

	return ane_syncs_init_out(syncs, file, &args->out_syncs);
}

void ane_syncs_fini(struct ane_syncs *syncs)
{
	for (u32 i = 0; i < syncs->in_count; i++)
		dma_fence_put(syncs->in[i].fence);
	kfree(syncs->in);

	for (u32 i = 0; i < syncs->out_count; i++) {
		dma_fence_chain_free(syncs->out[i].chain);
		drm_syncobj_put(syncs->out[i].syncobj);
	}
	kfree(syncs->out);
}

/*
 * drm_sched keeps only the later of two fences with one context, but user space
 * can give unrelated timelines the same. So it is given the fences inside them.
 */
int ane_syncs_wait(struct ane_syncs *syncs, struct drm_sched_job *job)
{
	struct dma_fence_unwrap cursor;
	struct dma_fence *fence;
	int ret = 0;

	/* Leaving the inner loop early would leak the cursor's reference. */
	for (u32 i = 0; i < syncs->in_count; i++) {
		dma_fence_unwrap_for_each(fence, &cursor, syncs->in[i].fence) {
			if (!ret)
				ret = drm_sched_job_add_dependency(job, dma_fence_get(fence));
		}
	}

	return ret;
}

void ane_syncs_signal(struct ane_syncs *syncs, struct dma_fence *fence)
{
	for (u32 i = 0; i < syncs->out_count; i++) {
		struct ane_sync_out *out = &syncs->out[i];

		if (out->chain)
			drm_syncobj_add_point(out->syncobj, out->chain, fence, out->point);
		else
			drm_syncobj_replace_fence(out->syncobj, fence);
		out->chain = NULL;
	}
}

/* drm_sched runs a job whatever became of its dependencies. */
bool ane_syncs_failed(struct ane_syncs *syncs)
{
	struct dma_fence_unwrap cursor;
	struct dma_fence *fence;
	bool failed = false;

	for (u32 i = 0; i < syncs->in_count; i++) {
		if (!syncs->in[i].binary)
			continue;

		dma_fence_unwrap_for_each(fence, &cursor, syncs->in[i].fence) {
			/* The scheduler moves on from a job just before it signals its fence. */
			dma_fence_wait(fence, false);
			failed |= dma_fence_get_status(fence) < 0;
		}
	}

	return failed;
}
