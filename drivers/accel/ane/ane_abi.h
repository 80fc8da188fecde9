/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_ABI_H
#define ANE_ABI_H

#include <linux/sizes.h>
#include <linux/uaccess.h>
#include <linux/uidgid.h>

/* By path, because a kernel that has its own ane_accel.h would otherwise win. */
#include "../../../include/uapi/drm/ane_accel.h"

/*
 * The largest uses on record are one program of 458 MB and 13,701 tasks, and 38
 * programs of 2.4 GB in all.
 */
#define ANE_MAX_BUFFER_SIZE	SZ_2G
#define ANE_MAX_PINNED_SIZE	(3ULL * SZ_1G)
#define ANE_MAX_BUFFERS		16384
#define ANE_MAX_PROGRAMS	1024
#define ANE_MAX_TASKS		0xffff
#define ANE_MAX_CHAIN_SIZE	SZ_64M
#define ANE_MAX_SYNCS		64
#define ANE_MAX_STRUCT_SIZE	SZ_4K

/* drm_sched is first-in first-out, so this is how far one client gets ahead of another. */
#define ANE_MAX_QUEUED_JOBS	4

#define ANE_TIMEOUT_MIN_MS	1000
#define ANE_TIMEOUT_DEFAULT_MS	5000
#define ANE_TIMEOUT_MAX_MS	10000

#define ANE_TILE_CHAIN		0
#define ANE_TILE_CONSTANTS	1

/**
 * struct ane_user - Whose a job is. Jobs are one user's if both of these are equal.
 * @opener: Who opened its file, who may be a broker that hands files out.
 * @caller: Who submitted it.
 */
struct ane_user {
	kuid_t opener;
	kuid_t caller;
};

/* Every element type is still at its first version, so @size is also the least stride. */
static inline int ane_array_read(const struct drm_ane_array *array, u32 index,
				 void *element, size_t size)
{
	if (array->stride < size)
		return -EINVAL;
	if (array->stride > ANE_MAX_STRUCT_SIZE)
		return -E2BIG;

	return copy_struct_from_user(element, size,
				     u64_to_user_ptr(array->pointer + (u64)index * array->stride),
				     array->stride);
}

#endif
