/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_RECOVERY_H
#define ANE_RECOVERY_H

#include <linux/atomic.h>
#include <linux/workqueue.h>

struct ane_device;
struct ane_job;

/**
 * struct ane_recovery - Hangs and faults
 * @hung: The engine failed and has not been brought back. Written by its owner.
 * @wedged: That, and recovery has given up for now. Written by its owner.
 * @job: The job that it failed on, whose buffers it may still use. Belongs to
 *       its owner.
 * @futile: The engine did not come back from a power cycle, and nobody has used
 *          the device since. Without this, each attempt's power-off would start
 *          another.
 * @revive_work: Tries again after a later power-off.
 * @event_work: Tells user space of a wedge.
 * @count: Total of recoveries that worked.
 */
struct ane_recovery {
	bool hung;
	bool wedged;
	struct ane_job *job;
	bool futile;
	struct work_struct revive_work;
	struct work_struct event_work;
	atomic64_t count;
};

void ane_recovery_init(struct ane_device *ane);
void ane_recovery_fini(struct ane_device *ane);
void ane_recover(struct ane_device *ane, struct ane_job *job, int error);
void ane_recovery_wedge(struct ane_device *ane, int error);
int ane_recovery_reset(struct ane_device *ane);
void ane_recovery_saw_reset(struct ane_device *ane);
void ane_recovery_rearm(struct ane_device *ane);

#endif
