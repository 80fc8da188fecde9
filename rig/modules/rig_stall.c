// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Holds up all that runtime PM and genpd leave for later, so that it loses every race. */

#include <linux/debugfs.h>
#include <linux/pm_runtime.h>
#include <linux/wait_bit.h>
#include <linux/workqueue.h>

#include "rig.h"

static bool rig_stalling;

static void rig_stall_wait(struct work_struct *work)
{
	wait_var_event(&rig_stalling, !READ_ONCE(rig_stalling));
}

static DECLARE_WORK(rig_stall_work, rig_stall_wait);

static int rig_stall_set(void *data, u64 value)
{
	WRITE_ONCE(rig_stalling, value);
	workqueue_set_max_active(pm_wq, value ? 1 : WQ_DFL_ACTIVE);

	if (value) {
		queue_work(pm_wq, &rig_stall_work);
	} else {
		/* Orders the store before the look for waiters. */
		smp_mb();
		wake_up_var(&rig_stalling);
	}

	return 0;
}

DEFINE_DEBUGFS_ATTRIBUTE(rig_stall_fops, NULL, rig_stall_set, "%llu\n");

void rig_stall_register(struct dentry *folder)
{
	debugfs_create_file_unsafe("stall_pm", 0200, folder, NULL, &rig_stall_fops);
}
