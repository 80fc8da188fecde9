// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A slow reader of a fence's name. Whoever finds a fence unsignalled under RCU may
 * call its operations until the section ends, however long it is preempted.
 */

#include <linux/debugfs.h>
#include <linux/dma-fence.h>
#include <linux/jiffies.h>
#include <linux/sched/signal.h>
#include <linux/sync_file.h>

#include "rig.h"

#define RIG_LINGER_MS	1500

static bool rig_fence_reading;

/* Freed memory shows to KASAN, or as another name if the kernel clears it. */
static int rig_fence_read(struct dma_fence *fence)
{
	unsigned long end = jiffies + msecs_to_jiffies(RIG_LINGER_MS);
	const struct dma_fence_ops *ops;
	const char *name;
	int err = 0;

	guard(rcu)();

	ops = rcu_dereference(fence->ops);
	if (!ops || test_bit(DMA_FENCE_FLAG_SIGNALED_BIT, &fence->flags))
		return -EALREADY;

	name = ops->get_timeline_name(fence);
	WRITE_ONCE(rig_fence_reading, true);

	while (!err && time_before(jiffies, end)) {
		cpu_relax();
		if (!test_bit(DMA_FENCE_FLAG_SIGNALED_BIT, &fence->flags))
			end = jiffies + msecs_to_jiffies(RIG_LINGER_MS);

		if (ops->get_timeline_name(fence) != name)
			err = -ESTALE;
		else if (fatal_signal_pending(current))
			err = -EINTR;
	}

	WRITE_ONCE(rig_fence_reading, false);
	return err;
}

/* Takes a sync_file's descriptor, and returns some time after its fence has signalled. */
static int rig_fence_set(void *data, u64 fd)
{
	struct dma_fence *fence = sync_file_get_fence(fd);
	int err;

	if (!fence)
		return -EBADF;

	err = rig_fence_read(fence);
	dma_fence_put(fence);
	return err;
}

DEFINE_DEBUGFS_ATTRIBUTE(rig_fence_fops, NULL, rig_fence_set, "%llu\n");

void rig_fence_register(struct dentry *folder)
{
	debugfs_create_file_unsafe("read_fence", 0200, folder, NULL, &rig_fence_fops);
	debugfs_create_bool("reading_fence", 0400, folder, &rig_fence_reading);
}
