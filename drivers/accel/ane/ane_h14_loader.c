// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Booting the firmware, and loading and unloading a program, each hold the engine
 * for a while. A client that did so itself could be starved of the CPU meanwhile,
 * and could not be killed. So one thread does it for all.
 */

#include <linux/freezer.h>
#include <linux/slab.h>

#include <drm/drm_managed.h>

#include "ane_h14_boot.h"
#include "ane_h14_loader.h"
#include "ane_h14_program.h"
#include "ane_h14_wiper.h"

/* An eviction takes 20 ms. Each turn waits for a job, and then makes others wait. */
#define H14_EVICTIONS_PER_TURN	4

/**
 * struct ane_h14_request - A client's wish for a program to be resident
 * @work: Serves it.
 * @ref: Held by the client and by @work.
 * @program: The program, with a reference until @done.
 * @done: Completed when it has been served.
 * @result: Valid from then on.
 */
struct ane_h14_request {
	struct kthread_work work;
	refcount_t ref;
	struct ane_program *program;
	struct completion done;
	int result;
};

static void ane_h14_request_put(struct ane_h14_request *request)
{
	if (refcount_dec_and_test(&request->ref))
		kfree(request);
}

static int ane_h14_serve_request(struct ane_program *program)
{
	struct ane_device *ane = program->ane;
	int ret = ane_h14_boot_prepare(ane->priv);

	if (!ret)
		ret = ane_h14_wiper_prepare(ane->priv);
	if (ret)
		return ret;

	guard(ane_owner_awake)(ane);

	ret = ane_recovery_power_on_healthy(ane);
	if (ret)
		return ret;

	ret = ane_h14_make_resident(program);
	ane_pm_owner_put(ane);
	return ret;
}

static void ane_h14_request_work(struct kthread_work *work)
{
	struct ane_h14_request *request = container_of(work, struct ane_h14_request, work);

	/* Unless the client has been killed. */
	if (refcount_read(&request->ref) > 1)
		request->result = ane_h14_serve_request(request->program);

	ane_program_put(request->program);
	complete(&request->done);
	ane_h14_request_put(request);
}

/* Has the program made resident, with a boot if need be, and waits for that. */
int ane_h14_install(struct ane_program *program)
{
	struct ane_h14_request *request = kzalloc_obj(*request, GFP_KERNEL_ACCOUNT);
	struct ane_h14 *h14 = program->ane->priv;
	int ret;

	if (!request)
		return -ENOMEM;

	kthread_init_work(&request->work, ane_h14_request_work);
	refcount_set(&request->ref, 2);
	init_completion(&request->done);
	request->program = ane_program_get(program);
	kthread_queue_work(h14->loader.worker, &request->work);

	ret = wait_for_completion_state(&request->done, TASK_KILLABLE | TASK_FREEZABLE);
	if (!ret)
		ret = request->result;

	ane_h14_request_put(request);
	return ret;
}

static void ane_h14_queue_withdrawal(struct ane_h14_loader *loader, struct ane_h14_program *own)
{
	guard(spinlock)(&loader->lock);

	list_add_tail(&own->loader_link, &loader->withdrawn);
	WRITE_ONCE(loader->withdrawals, loader->withdrawals + 1);
	kthread_queue_work(loader->worker, &loader->reap_work);
}

void ane_h14_withdraw(struct ane_program *program)
{
	struct ane_h14 *h14 = program->ane->priv;

	ane_h14_queue_withdrawal(&h14->loader, program->priv);
}

/* The firmware has come back. The caller owns the engine. */
void ane_h14_retry_withdrawals(struct ane_h14 *h14)
{
	struct ane_h14_program *own, *next;

	list_for_each_entry_safe(own, next, &h14->loader.stranded, loader_link) {
		list_del(&own->loader_link);
		ane_h14_queue_withdrawal(&h14->loader, own);
	}
}

void ane_h14_await_withdrawals(struct ane_device *ane, long timeout)
{
	struct ane_h14_loader *loader = &((struct ane_h14 *)ane->priv)->loader;
	u64 wanted = READ_ONCE(loader->withdrawals);

	/* A signal only means that the memory comes back a little after the call has. */
	wait_event_freezable_timeout(loader->wait, READ_ONCE(loader->reaped) >= wanted, timeout);
}

static struct ane_h14_program *ane_h14_next_withdrawal(struct ane_h14_loader *loader)
{
	struct ane_h14_program *own;

	guard(spinlock)(&loader->lock);

	own = list_first_entry_or_null(&loader->withdrawn, typeof(*own), loader_link);
	if (own)
		list_del(&own->loader_link);

	return own;
}

/* Adds to @dead those that can be freed. Returns how many it dealt with. */
static unsigned int ane_h14_unload_withdrawn(struct ane_h14 *h14, struct list_head *dead)
{
	struct ane_h14_loader *loader = &h14->loader;
	unsigned int count = 0, evictions = 0;
	struct ane_device *ane = h14->ane;
	struct ane_h14_program *own;

	guard(ane_owner)(ane);

	while (evictions < H14_EVICTIONS_PER_TURN && (own = ane_h14_next_withdrawal(loader))) {
		if (ane_h14_is_resident(own) && ane_is_healthy(ane) && !ane_pm_owner_get(ane)) {
			ane_h14_evict(h14, own);
			ane_pm_owner_put(ane);
			evictions++;
		}

		list_add(&own->loader_link, ane_h14_is_resident(own) ? &loader->stranded : dead);
		count++;
	}

	if (evictions == H14_EVICTIONS_PER_TURN)
		kthread_queue_work(loader->worker, &loader->reap_work);

	return count;
}

static void ane_h14_reap(struct kthread_work *work)
{
	struct ane_h14 *h14 = container_of(work, struct ane_h14, loader.reap_work);
	struct ane_h14_program *own, *next;
	unsigned int count;
	LIST_HEAD(dead);

	count = ane_h14_unload_withdrawn(h14, &dead);
	list_for_each_entry_safe(own, next, &dead, loader_link)
		ane_h14_program_free(own);

	WRITE_ONCE(h14->loader.reaped, h14->loader.reaped + count);
	wake_up_all(&h14->loader.wait);
}

/* Twice, since a request can hold the last reference to its program. The device is gone. */
void ane_h14_loader_flush(struct ane_h14 *h14)
{
	kthread_flush_worker(h14->loader.worker);
	kthread_flush_worker(h14->loader.worker);
}

/* Programs outlive the binding, so the thread stays for as long as any file does. */
static void ane_h14_loader_fini(struct drm_device *drm, void *data)
{
	struct ane_h14 *h14 = data;

	ane_h14_loader_flush(h14);
	kthread_destroy_worker(h14->loader.worker);
}

int ane_h14_loader_init(struct ane_h14 *h14)
{
	struct ane_h14_loader *loader = &h14->loader;

	kthread_init_work(&loader->reap_work, ane_h14_reap);
	spin_lock_init(&loader->lock);
	INIT_LIST_HEAD(&loader->withdrawn);
	INIT_LIST_HEAD(&loader->stranded);
	init_waitqueue_head(&loader->wait);

	loader->worker = kthread_run_worker(KTW_FREEZABLE, "ane-loader");
	if (IS_ERR(loader->worker))
		return PTR_ERR(loader->worker);
	set_user_nice(loader->worker->task, MIN_NICE);

	return drmm_add_action_or_reset(&h14->ane->drm, ane_h14_loader_fini, h14);
}
