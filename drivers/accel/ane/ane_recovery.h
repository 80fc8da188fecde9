/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_RECOVERY_H
#define ANE_RECOVERY_H

#include <linux/atomic.h>
#include <linux/workqueue.h>

struct ane_device;
struct ane_job;

/**
 * enum ane_health - Whether the engine can run jobs
 * @ANE_HEALTHY: It can.
 * @ANE_RECOVERING: It has failed, and its owner is bringing it back.
 * @ANE_OVERDUE: It is wedged, but only for want of an answer that may yet come.
 * @ANE_WEDGED: Recovery has given up, until the power next goes off.
 */
enum ane_health {
	ANE_HEALTHY,
	ANE_RECOVERING,
	ANE_OVERDUE,
	ANE_WEDGED,
};

/**
 * struct ane_recovery - Hangs and faults
 * @health: The engine's. Written by its owner.
 * @job: The job that it failed on, whose buffers it may still use. Belongs to
 *       its owner.
 * @hope_ends: Until this time, in jiffies, jobs wait for an overdue answer.
 * @overdue_work: Looks for it.
 * @event_work: Tells user space of a wedge.
 * @count: Total of recoveries that worked.
 */
struct ane_recovery {
	enum ane_health health;
	struct ane_job *job;
	unsigned long hope_ends;
	struct delayed_work overdue_work;
	struct work_struct event_work;
	atomic64_t count;
};

void ane_recovery_init(struct ane_device *ane);
void ane_recovery_fini(struct ane_device *ane);
void ane_recover(struct ane_device *ane, struct ane_job *job, int error);
void ane_recovery_wedge(struct ane_device *ane, int error);
bool ane_recovery_refuses_jobs(struct ane_device *ane);
int ane_recovery_power_on_healthy(struct ane_device *ane);
int ane_recovery_stop_engine(struct ane_device *ane);
int ane_recovery_reset(struct ane_device *ane);

#endif
