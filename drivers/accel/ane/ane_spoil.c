// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A fence's error is forgotten as soon as the fence has signalled, so a buffer
 * keeps its own record of the bytes that failed jobs left. Jobs end in atomic
 * context, so nothing here sleeps or can fail: without memory, the record gets
 * coarser, and calls more bytes spoilt than are.
 */

#include <linux/minmax.h>
#include <linux/slab.h>

#include "ane_spoil.h"

/* A change can split one range and put another between the halves. */
#define ANE_SPOIL_GROWTH	2

void ane_spoil_init(struct ane_spoil *spoil)
{
	spin_lock_init(&spoil->lock);
	spoil->ranges = spoil->few;
	spoil->capacity = ARRAY_SIZE(spoil->few);
}

void ane_spoil_fini(struct ane_spoil *spoil)
{
	if (spoil->ranges != spoil->few)
		kfree(spoil->ranges);
}

static bool ane_spoil_grow(struct ane_spoil *spoil)
{
	u32 capacity = min_t(u32, 2 * spoil->capacity, ANE_SPOIL_MAX_RANGES + ANE_SPOIL_GROWTH);
	struct ane_spoilt_range *ranges;

	if (capacity == spoil->capacity)
		return false;

	ranges = kmalloc_objs(*ranges, capacity, GFP_NOWAIT | __GFP_ACCOUNT);
	if (!ranges)
		return false;

	memcpy(ranges, spoil->ranges, spoil->count * sizeof(*ranges));
	ane_spoil_fini(spoil);
	spoil->ranges = ranges;
	spoil->capacity = capacity;
	return true;
}

/* Puts @count ranges in the place of those from @first to before @last. */
static void ane_spoil_replace(struct ane_spoil *spoil, u32 first, u32 last,
			      const struct ane_spoilt_range *with, u32 count)
{
	struct ane_spoilt_range *ranges = spoil->ranges;

	memmove(ranges + first + count, ranges + last, (spoil->count - last) * sizeof(*ranges));
	memcpy(ranges + first, with, count * sizeof(*ranges));
	WRITE_ONCE(spoil->count, spoil->count - (last - first) + count);
}

static void ane_spoil_join_nearest(struct ane_spoil *spoil)
{
	const struct ane_spoilt_range *ranges = spoil->ranges;
	struct ane_spoilt_range joined;
	u32 best = 1;

	for (u32 i = 2; i < spoil->count; i++) {
		if (ranges[i].start - ranges[i - 1].end < ranges[best].start - ranges[best - 1].end)
			best = i;
	}

	joined = ranges[best - 1];
	joined.end = ranges[best].end;
	joined.newest_job = max(joined.newest_job, ranges[best].newest_job);
	ane_spoil_replace(spoil, best - 1, best + 1, &joined, 1);
}

/* Returns the index of the first range that ends after byte @at. */
static u32 ane_spoil_seek(const struct ane_spoil *spoil, u32 at)
{
	u32 i = 0;

	while (i < spoil->count && spoil->ranges[i].end <= at)
		i++;

	return i;
}

/* With an error of 0, makes the bytes good. */
void ane_spoil_set(struct ane_spoil *spoil, struct ane_spoilt_range range)
{
	struct ane_spoilt_range pieces[1 + ANE_SPOIL_GROWTH];
	u32 first, last, count = 0;

	guard(spinlock_bh)(&spoil->lock);

	if (!range.error && spoil->holds)
		return;

	while (spoil->count + ANE_SPOIL_GROWTH > spoil->capacity && !ane_spoil_grow(spoil))
		ane_spoil_join_nearest(spoil);

	first = ane_spoil_seek(spoil, range.start);
	for (last = first; last < spoil->count && spoil->ranges[last].start < range.end; last++)
		;

	if (first < last && spoil->ranges[first].start < range.start) {
		pieces[count] = spoil->ranges[first];
		pieces[count++].end = range.start;
	}
	if (range.error)
		pieces[count++] = range;
	if (first < last && spoil->ranges[last - 1].end > range.end) {
		pieces[count] = spoil->ranges[last - 1];
		pieces[count++].start = range.end;
	}

	ane_spoil_replace(spoil, first, last, pieces, count);
}

/* Returns the error of the first byte that was spoilt once @job existed; with 0, at any time. */
u32 ane_spoil_get(struct ane_spoil *spoil, u32 start, u32 end, u64 job)
{
	guard(spinlock_bh)(&spoil->lock);

	for (u32 i = ane_spoil_seek(spoil, start); i < spoil->count; i++) {
		const struct ane_spoilt_range *range = &spoil->ranges[i];

		if (range->start < end && range->newest_job >= job)
			return range->error;
	}

	return 0;
}

/* Until ane_spoil_release(), no byte can be made good: a late write could undo that. */
void ane_spoil_hold(struct ane_spoil *spoil)
{
	guard(spinlock_bh)(&spoil->lock);

	spoil->holds++;
}

void ane_spoil_release(struct ane_spoil *spoil)
{
	guard(spinlock_bh)(&spoil->lock);

	spoil->holds--;
}
