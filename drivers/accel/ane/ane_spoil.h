/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_SPOIL_H
#define ANE_SPOIL_H

#include <linux/spinlock.h>
#include <linux/types.h>

#define ANE_SPOIL_MAX_RANGES	1024

/**
 * struct ane_spoilt_range - Bytes that don't hold what a job was to put there
 * @start: The first.
 * @end: The one after the last.
 * @newest_job: The id of the last job that existed when they were spoilt.
 * @error: Why, as a positive errno.
 */
struct ane_spoilt_range {
	u32 start;
	u32 end;
	u64 newest_job;
	u32 error;
};

/**
 * struct ane_spoil - The spoilt bytes of one buffer
 * @lock: Guards the rest.
 * @count: Elements of @ranges in use. May be compared with 0 without the lock.
 * @capacity: Elements of @ranges.
 * @holds: Failed jobs that may still write to the buffer.
 * @ranges: In order, and apart. Points to @few until more are needed.
 * @few: Room that needs no allocation.
 */
struct ane_spoil {
	spinlock_t lock; /* guards the rest */
	u32 count;
	u32 capacity;
	u32 holds;
	struct ane_spoilt_range *ranges;
	struct ane_spoilt_range few[4];
};

void ane_spoil_init(struct ane_spoil *spoil);
void ane_spoil_fini(struct ane_spoil *spoil);
void ane_spoil_set(struct ane_spoil *spoil, struct ane_spoilt_range range);
u32 ane_spoil_get(struct ane_spoil *spoil, u32 start, u32 end, u64 job);
void ane_spoil_hold(struct ane_spoil *spoil);
void ane_spoil_release(struct ane_spoil *spoil);

static inline bool ane_spoil_any(const struct ane_spoil *spoil)
{
	return READ_ONCE(spoil->count);
}

#endif
