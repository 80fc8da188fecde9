/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_BOOST_H
#define ANE_BOOST_H

#include <linux/atomic.h>
#include <linux/workqueue.h>

struct ane_boost_request;
struct ane_device;

/**
 * struct ane_boost - A request for full CPU frequency while jobs run
 * @work: Makes the requests, and drops them when the engine has been idle.
 * @requests: One for each CPU, used for the first of each policy. Belong to @work.
 * @wanted: @work is queued, and will queue itself until the engine is idle.
 * @last_busy: When a job last started or ended, in jiffies.
 */
struct ane_boost {
	struct delayed_work work;
	struct ane_boost_request *requests;
	atomic_t wanted;
	unsigned long last_busy;
};

int ane_boost_init(struct ane_device *ane);
void ane_boost_fini(struct ane_device *ane);
void ane_boost_request(struct ane_device *ane);
void ane_boost_touch(struct ane_device *ane);

#endif
