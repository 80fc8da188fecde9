/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_MAPPING_H
#define ANE_MAPPING_H

#include <linux/cleanup.h>
#include <linux/err.h>
#include <linux/iosys-map.h>
#include <linux/kref.h>

#include <drm/drm_mm.h>

#include "ane_bo.h"

struct ane_client;

/**
 * struct ane_mapping - A buffer at its address in a client's address space
 * @ref: Held by the handle, by programs and by jobs.
 * @link: In &ane_bo.mappings while there is a handle.
 * @client: The owner, which is charged for it.
 * @bo: The buffer.
 * @node: The address, while it is entered. It also covers the client's spare
 *        page, which follows the buffer because the engine reads ahead.
 * @writable: The engine may write to it.
 * @entered: Holders of its page-table entries. Once others can see the mapping,
 *           it belongs to the engine's owner.
 * @cpu: The kernel's view of a private buffer.
 */
struct ane_mapping {
	struct kref ref;
	struct list_head link;
	struct ane_client *client;
	struct ane_bo *bo;
	struct drm_mm_node node;
	bool writable;
	unsigned int entered;
	struct iosys_map cpu;
};

struct ane_mapping *ane_mapping_create(struct ane_client *client, struct ane_bo *bo, bool writable);
struct ane_mapping *ane_mapping_create_private(struct ane_client *client, size_t size,
					       bool writable);
void ane_mapping_release(struct kref *ref);
void ane_mapping_abandon(struct ane_mapping *mapping);
int ane_mapping_map_at(struct ane_mapping *mapping, u64 address, gfp_t gfp);
int ane_mapping_enter_for_good(struct ane_mapping *mapping);
int ane_mappings_enter(struct ane_mapping *const *mappings, unsigned int count);
void ane_mappings_leave(struct ane_mapping *const *mappings, unsigned int count);

static inline struct ane_mapping *ane_mapping_get(struct ane_mapping *mapping)
{
	if (mapping)
		kref_get(&mapping->ref);
	return mapping;
}

static inline void ane_mapping_put(struct ane_mapping *mapping)
{
	if (!IS_ERR_OR_NULL(mapping))
		kref_put(&mapping->ref, ane_mapping_release);
}

DEFINE_FREE(ane_mapping_put, struct ane_mapping *, ane_mapping_put(_T))

/* Drops the reference, in any context, unless it is the last. Returns whether it did. */
static inline bool ane_mapping_put_unless_last(struct ane_mapping *mapping)
{
	return refcount_dec_not_one(&mapping->ref.refcount);
}

static inline u32 ane_mapping_address(const struct ane_mapping *mapping)
{
	return mapping->node.start;
}

static inline size_t ane_mapping_size(const struct ane_mapping *mapping)
{
	return ane_bo_gem(mapping->bo)->size;
}

/* Whether @size bytes from @offset on lie in the buffer. */
static inline bool ane_mapping_holds(const struct ane_mapping *mapping, u64 offset, u64 size)
{
	return offset <= ane_mapping_size(mapping) && size <= ane_mapping_size(mapping) - offset;
}

#endif
