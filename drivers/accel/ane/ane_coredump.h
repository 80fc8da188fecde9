/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_COREDUMP_H
#define ANE_COREDUMP_H

#include <linux/workqueue.h>

struct ane_device;
struct ane_dump;
struct ane_job;

/**
 * struct ane_coredump - Reports of failures
 * @work: Hands one to devcoredump, which allocates and so must not hold up a fence.
 * @pending: The one that it will hand over. Taken with xchg().
 */
struct ane_coredump {
	struct work_struct work;
	struct ane_dump *pending;
};

void ane_coredump_init(struct ane_device *ane);
void ane_coredump_flush(struct ane_device *ane);
struct ane_dump *ane_coredump_take(struct ane_device *ane, struct ane_job *job, int error);
void ane_coredump_publish(struct ane_device *ane, struct ane_dump *dump);

#endif
