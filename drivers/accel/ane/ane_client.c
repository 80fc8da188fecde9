// SPDX-License-Identifier: GPL-2.0-only OR MIT

#include <linux/slab.h>

#include "ane_bo.h"
#include "ane_client.h"
#include "ane_device.h"

struct ane_client *ane_client_create(struct ane_device *ane, u64 id)
{
	struct ane_client *client __free(kfree) = kzalloc_obj(*client, GFP_KERNEL_ACCOUNT);

	if (!client)
		return ERR_PTR(-ENOMEM);

	client->ane = ane;
	client->id = id;

	client->spare = ane_bo_create(ane, PAGE_SIZE, id != ANE_CLIENT_FIRMWARE);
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
	kfree(client->spare_job);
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

/* The queue is empty by the time that its last user goes, so this cancels nothing. */
void ane_client_put_entity(struct ane_client *client)
{
	if (refcount_dec_and_test(&client->entity_users))
		drm_sched_entity_fini(&client->entity);
}
