// SPDX-License-Identifier: GPL-2.0-only OR MIT

#include <linux/freezer.h>
#include <linux/slab.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_print.h>

#include "ane_client.h"
#include "ane_device.h"
#include "ane_gem.h"
#include "ane_program.h"

/* How long close() lets a file's queued jobs run before it cancels the rest. */
#define ANE_CLOSE_GRACE_MS	1000

struct ane_client *ane_client_create(struct ane_device *ane, u64 id)
{
	struct ane_client *client __free(kfree) = kzalloc_obj(*client, GFP_KERNEL_ACCOUNT);

	if (!client)
		return ERR_PTR(-ENOMEM);

	client->ane = ane;
	client->id = id;

	client->spare = ane_bo_create(client, PAGE_SIZE);
	if (IS_ERR(client->spare))
		return ERR_CAST(client->spare);
	drm_gem_free_mmap_offset(ane_bo_gem(client->spare));

	client->vm = ane_vm_open(ane);
	if (IS_ERR(client->vm)) {
		drm_gem_object_put(ane_bo_gem(client->spare));
		return ERR_CAST(client->vm);
	}

	kref_init(&client->ref);
	spin_lock_init(&client->lock);
	xa_init_flags(&client->programs, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	mutex_init(&client->push_lock);
	init_waitqueue_head(&client->room);

	return_ptr(client);
}

static void ane_client_release(struct kref *ref)
{
	struct ane_client *client = container_of(ref, struct ane_client, ref);

	mutex_destroy(&client->push_lock);
	ane_vm_put(client->vm);
	drm_gem_object_put(ane_bo_gem(client->spare));
	kfree(client);
}

void ane_client_put(struct ane_client *client)
{
	kref_put(&client->ref, ane_client_release);
}

static bool ane_client_fits(struct ane_client *client, size_t size)
{
	lockdep_assert_held(&client->lock);

	return client->buffers < ANE_MAX_BUFFERS &&
	       client->pinned_size + size <= ANE_MAX_PINNED_SIZE;
}

bool ane_client_has_room(struct ane_client *client, size_t size)
{
	guard(spinlock)(&client->lock);

	return ane_client_fits(client, size);
}

int ane_client_charge(struct ane_client *client, size_t size)
{
	guard(spinlock)(&client->lock);

	if (!ane_client_fits(client, size))
		return -ENOSPC;

	client->buffers++;
	client->pinned_size += size;
	return 0;
}

void ane_client_uncharge(struct ane_client *client, size_t size)
{
	guard(spinlock)(&client->lock);

	client->buffers--;
	client->pinned_size -= size;
}

int ane_client_open(struct drm_device *drm, struct drm_file *file)
{
	struct ane_device *ane = to_ane(drm);
	struct drm_gpu_scheduler *sched = &ane->sched;
	struct ane_client *client;
	int ret;

	client = ane_client_create(ane, file->client_id);
	if (IS_ERR(client))
		return PTR_ERR(client);

	ret = drm_sched_entity_init(&client->entity, DRM_SCHED_PRIORITY_NORMAL, &sched, 1, NULL);
	if (ret) {
		ane_client_put(client);
		return ret;
	}

	/* One existing client gives up unless the engine is awake just after it has opened it. */
	if (ane->features & DRM_ANE_FEATURE_SUBMIT)
		ane_pm_put(ane_pm_get(ane));

	file->driver_priv = client;
	return 0;
}

void ane_client_close(struct drm_device *drm, struct drm_file *file)
{
	struct ane_client *client = file->driver_priv;
	bool killed = current->flags & PF_SIGNALED;
	struct ane_program *program;
	unsigned long id;

	/* drm_sched_entity_flush() would wait without end, and keep the freezer out. */
	if (!killed)
		wait_event_freezable_timeout(client->room, !atomic_read(&client->queued),
					     msecs_to_jiffies(ANE_CLOSE_GRACE_MS));
	drm_sched_entity_fini(&client->entity);

	xa_for_each(&client->programs, id, program)
		ane_program_put(program);
	xa_destroy(&client->programs);
	ane_program_put(client->submit_chain);

	ane_client_put(client);
}

void ane_client_show_fdinfo(struct drm_printer *p, struct drm_file *file)
{
	struct ane_client *client = file->driver_priv;

	drm_printf(p, "drm-engine-ane:\t%lld ns\n", atomic64_read(&client->busy_ns));
	drm_show_memory_stats(p, file);
}
