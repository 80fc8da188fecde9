/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_CLIENT_H
#define ANE_CLIENT_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/uidgid.h>
#include <linux/wait.h>
#include <linux/xarray.h>

#include <drm/gpu_scheduler.h>

struct ane_device;
struct ane_job;

/* The id of the client that holds the firmware's memory, and has no file. DRM's start at 1. */
#define ANE_CLIENT_FIRMWARE	0

/**
 * struct ane_client - An open file, for as long as anything of its is in use
 * @ref: Held by the file, its mappings and its detached jobs.
 * @ane: The device.
 * @id: The DRM client's id, or %ANE_CLIENT_FIRMWARE.
 * @opener: The user who opened the file.
 * @vm: Its address space.
 * @spare: A zeroed page that follows each of its buffers.
 * @lock: Guards @pinned_size and @buffers.
 * @pinned_size: Bytes in its mappings.
 * @buffers: Their number.
 * @programs: Its programs, by id.
 * @submit_chain: The chain buffer that SUBMIT reuses. A call takes it with xchg().
 * @spare_job: The memory of a job that ended within its call, for the next. Likewise.
 * @entity: Its queue.
 * @entity_users: The file, and the jobs that went through the queue. These outlive it.
 * @killed: The process that closed the file, if a signal killed it. Its jobs that
 *          have not started won't.
 * @push_lock: Keeps the order of its fences that of its queue.
 * @queued: Its jobs that went through the queue and have not ended.
 * @unfenced_job: The id of its job that runs with no fence, or 0. Written by the
 *                engine's owner.
 * @room: Woken when either drops.
 * @busy_ns: Engine time of its jobs.
 */
struct ane_client {
	struct kref ref;
	struct ane_device *ane;
	u64 id;
	kuid_t opener;
	struct ane_vm *vm;
	struct ane_bo *spare;

	spinlock_t lock; /* guards pinned_size and buffers */
	u64 pinned_size;
	u32 buffers;

	struct xarray programs;
	struct ane_program *submit_chain;
	struct ane_job *spare_job;

	struct drm_sched_entity entity;
	refcount_t entity_users;
	pid_t killed;
	struct mutex push_lock; /* held from arming a job until it is pushed */
	atomic_t queued;
	u64 unfenced_job;
	wait_queue_head_t room;
	atomic64_t busy_ns;
};

struct ane_client *ane_client_create(struct ane_device *ane, u64 id);
void ane_client_put(struct ane_client *client);
bool ane_client_has_room(struct ane_client *client, size_t size);
int ane_client_charge(struct ane_client *client, size_t size);
void ane_client_uncharge(struct ane_client *client, size_t size);
void ane_client_put_entity(struct ane_client *client);

static inline struct ane_client *ane_client_get(struct ane_client *client)
{
	kref_get(&client->ref);
	return client;
}

#endif
