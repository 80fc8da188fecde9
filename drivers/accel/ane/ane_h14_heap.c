// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Memory that the firmware can reach.
 *
 * It asks for memory at any time, even in the middle of a job, where
 * the driver must not wait for any. So it is served from a reserve, which a worker
 * refills. If that runs dry, the request waits, under the deadline of whatever
 * caused it.
 */

#include <linux/bitmap.h>
#include <linux/slab.h>

#include <drm/drm_managed.h>

#include "ane_h14_heap.h"
#include "ane_mapping.h"

/* The limits of the drivers that have run on silicon. A chunk is the largest request. */
#define H14_CHUNK_SIZE		SZ_2M
#define H14_HEAP_MAX_CHUNKS	(SZ_512M / H14_CHUNK_SIZE)
#define H14_HEAP_MAX_BUFFERS	8192

#define H14_CHUNK_PAGES		(H14_CHUNK_SIZE >> PAGE_SHIFT)
#define H14_RESERVE_CHUNKS	2
#define H14_REFILL_WAIT_MS	50

/**
 * struct ane_h14_chunk - Memory to hand out in pages
 * @link: In &ane_h14_heap.chunks.
 * @mapping: The memory.
 * @used: The pages that the firmware holds.
 * @lengths: For the first page of each buffer, its number of pages.
 */
struct ane_h14_chunk {
	struct list_head link;
	struct ane_mapping *mapping;
	DECLARE_BITMAP(used, H14_CHUNK_PAGES);
	u16 lengths[H14_CHUNK_PAGES];
};

/* Returns zeroed memory that the firmware can reach. Only kernel threads ask, so no client pays. */
struct ane_mapping *ane_h14_new_buffer(struct ane_h14 *h14, size_t size)
{
	struct ane_mapping *mapping = ane_mapping_create_private(h14->client, size, true);
	int ret;

	if (IS_ERR(mapping))
		return mapping;

	ret = ane_mapping_enter_for_good(mapping);
	if (ret) {
		ane_mapping_put(mapping);
		return ERR_PTR(ret);
	}

	return mapping;
}

/* Makes sure that *@mapping holds @size bytes. The firmware must not know the old one. */
int ane_h14_ensure_buffer(struct ane_h14 *h14, struct ane_mapping **mapping, size_t size)
{
	struct ane_mapping *bigger;

	if (*mapping && ane_mapping_size(*mapping) >= size)
		return 0;

	bigger = ane_h14_new_buffer(h14, size);
	if (IS_ERR(bigger))
		return PTR_ERR(bigger);

	ane_mapping_put(*mapping);
	*mapping = bigger;
	return 0;
}

static bool ane_h14_chunk_empty(const struct ane_h14_chunk *chunk)
{
	return bitmap_empty(chunk->used, H14_CHUNK_PAGES);
}

static void ane_h14_heap_rebalance(struct ane_h14_heap *heap)
{
	lockdep_assert_held(&heap->lock);

	if (heap->empty < H14_RESERVE_CHUNKS || heap->empty > 2 * H14_RESERVE_CHUNKS)
		queue_work(heap->wq, &heap->work);
}

int ane_h14_heap_fill(struct ane_h14 *h14)
{
	struct ane_h14_heap *heap = &h14->heap;

	while (READ_ONCE(heap->empty) < H14_RESERVE_CHUNKS) {
		struct ane_h14_chunk *chunk __free(kfree) = kzalloc_obj(*chunk);

		if (!chunk)
			return -ENOMEM;

		chunk->mapping = ane_h14_new_buffer(h14, H14_CHUNK_SIZE);
		if (IS_ERR(chunk->mapping))
			return PTR_ERR(chunk->mapping);

		guard(spinlock_bh)(&heap->lock);
		list_add_tail(&no_free_ptr(chunk)->link, &heap->chunks);
		heap->empty++;
		wake_up(&heap->refilled);
	}

	return 0;
}

/*
 * There is no use in polling a firmware that can't be given memory. The wait is
 * bounded, since the worker may be in reclaim, waiting for the caller's fence.
 */
void ane_h14_heap_await(struct ane_h14 *h14)
{
	struct ane_h14_heap *heap = &h14->heap;

	wait_event_timeout(heap->refilled, READ_ONCE(heap->empty),
			   msecs_to_jiffies(H14_REFILL_WAIT_MS));
}

static struct ane_h14_chunk *ane_h14_heap_take_surplus(struct ane_h14_heap *heap)
{
	struct ane_h14_chunk *chunk;

	guard(spinlock_bh)(&heap->lock);

	list_for_each_entry_reverse(chunk, &heap->chunks, link) {
		if (heap->empty > 2 * H14_RESERVE_CHUNKS && ane_h14_chunk_empty(chunk)) {
			list_del(&chunk->link);
			heap->empty--;
			return chunk;
		}
	}

	return NULL;
}

static void ane_h14_heap_work(struct work_struct *work)
{
	struct ane_h14 *h14 = container_of(work, struct ane_h14, heap.work);
	struct ane_h14_chunk *chunk;

	/* After an error, the next poll of the waiting request brings us back. */
	ane_h14_heap_fill(h14);

	while ((chunk = ane_h14_heap_take_surplus(&h14->heap))) {
		ane_mapping_put(chunk->mapping);
		kfree(chunk);
	}
}

static struct ane_h14_chunk *ane_h14_heap_claim(struct ane_h14_heap *heap, unsigned int pages,
						unsigned long *first)
{
	struct ane_h14_chunk *chunk, *found = NULL;

	guard(spinlock_bh)(&heap->lock);

	list_for_each_entry(chunk, &heap->chunks, link) {
		*first = bitmap_find_next_zero_area(chunk->used, H14_CHUNK_PAGES, 0, pages, 0);
		if (*first >= H14_CHUNK_PAGES)
			continue;

		if (ane_h14_chunk_empty(chunk)) {
			heap->empty--;
			heap->in_use++;
		}
		heap->buffers++;
		bitmap_set(chunk->used, *first, pages);
		chunk->lengths[*first] = pages;
		found = chunk;
		break;
	}

	ane_h14_heap_rebalance(heap);
	return found;
}

/* Gives zeroed memory. Returns -EAGAIN while the reserve is dry, or -EIO to refuse. */
int ane_h14_heap_alloc(struct ane_h14 *h14, u64 size, u32 *address)
{
	struct ane_h14_heap *heap = &h14->heap;
	struct ane_h14_chunk *chunk;
	unsigned long first;

	if (!PAGE_ALIGNED(size) || size > H14_CHUNK_SIZE)
		return ane_h14_blame(h14, "it asked for an impossible amount of memory", -EIO);

	/* Only the engine's owner changes these two, so they hold without the lock. */
	if (heap->in_use == H14_HEAP_MAX_CHUNKS || heap->buffers == H14_HEAP_MAX_BUFFERS)
		return ane_h14_blame(h14, "it asked for too much memory in all", -EIO);

	chunk = ane_h14_heap_claim(heap, size >> PAGE_SHIFT, &first);
	if (!chunk)
		return -EAGAIN;

	iosys_map_memset(&chunk->mapping->cpu, first << PAGE_SHIFT, 0, size);
	*address = ane_mapping_address(chunk->mapping) + (first << PAGE_SHIFT);
	return 0;
}

static struct ane_h14_chunk *ane_h14_heap_lookup(struct ane_h14_heap *heap, u64 address, u64 size,
						 u64 *offset)
{
	struct ane_h14_chunk *chunk;

	lockdep_assert_held(&heap->lock);

	list_for_each_entry(chunk, &heap->chunks, link) {
		*offset = address - ane_mapping_address(chunk->mapping);
		if (ane_mapping_holds(chunk->mapping, *offset, size))
			return chunk;
	}

	return NULL;
}

/* Ignores an address that is not the start of a buffer. */
void ane_h14_heap_free(struct ane_h14 *h14, u64 address)
{
	struct ane_h14_heap *heap = &h14->heap;
	struct ane_h14_chunk *chunk;
	unsigned int pages;
	u64 offset;

	guard(spinlock_bh)(&heap->lock);

	chunk = ane_h14_heap_lookup(heap, address, PAGE_SIZE, &offset);
	pages = chunk && PAGE_ALIGNED(offset) ? chunk->lengths[offset >> PAGE_SHIFT] : 0;
	if (!pages)
		return;

	chunk->lengths[offset >> PAGE_SHIFT] = 0;
	bitmap_clear(chunk->used, offset >> PAGE_SHIFT, pages);
	if (ane_h14_chunk_empty(chunk)) {
		heap->empty++;
		heap->in_use--;
	}
	heap->buffers--;
	ane_h14_heap_rebalance(heap);
}

/* Returns our view of @size (not 0) bytes, if they lie in one buffer that the firmware holds. */
void *ane_h14_heap_find(struct ane_h14 *h14, u64 address, u64 size)
{
	struct ane_h14_chunk *chunk;
	unsigned int first;
	u64 offset;

	guard(spinlock_bh)(&h14->heap.lock);

	chunk = ane_h14_heap_lookup(&h14->heap, address, size, &offset);
	if (!chunk || !test_bit(offset >> PAGE_SHIFT, chunk->used))
		return NULL;

	for (first = offset >> PAGE_SHIFT; !chunk->lengths[first]; first--)
		;
	if (offset + size > (u64)(first + chunk->lengths[first]) << PAGE_SHIFT)
		return NULL;

	return chunk->mapping->cpu.vaddr + offset;
}

/* Takes everything back from a firmware whose power has been seen off. */
void ane_h14_heap_reset(struct ane_h14 *h14)
{
	struct ane_h14_heap *heap = &h14->heap;
	struct ane_h14_chunk *chunk;

	guard(spinlock_bh)(&heap->lock);

	list_for_each_entry(chunk, &heap->chunks, link) {
		bitmap_zero(chunk->used, H14_CHUNK_PAGES);
		memset(chunk->lengths, 0, sizeof(chunk->lengths));
	}

	heap->empty += heap->in_use;
	heap->in_use = 0;
	heap->buffers = 0;
	if (heap->empty)
		ane_h14_heap_rebalance(heap);
}

int ane_h14_heap_init(struct ane_h14 *h14)
{
	struct ane_h14_heap *heap = &h14->heap;

	spin_lock_init(&heap->lock);
	INIT_LIST_HEAD(&heap->chunks);
	INIT_WORK(&heap->work, ane_h14_heap_work);
	init_waitqueue_head(&heap->refilled);

	heap->wq = drmm_alloc_ordered_workqueue(&h14->ane->drm, "ane-heap",
						WQ_FREEZABLE | WQ_HIGHPRI);
	return PTR_ERR_OR_ZERO(heap->wq);
}

void ane_h14_heap_fini(struct ane_h14 *h14, void (*release)(struct ane_mapping *mapping))
{
	struct ane_h14_chunk *chunk, *next;

	disable_work_sync(&h14->heap.work);

	list_for_each_entry_safe(chunk, next, &h14->heap.chunks, link) {
		release(chunk->mapping);
		kfree(chunk);
	}
}
