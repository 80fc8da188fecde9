// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Opening and closing the node. Jobs outlive their file, since others may be
 * waiting for what they write.
 */

#include <linux/cred.h>
#include <linux/freezer.h>

#include <drm/drm_accel.h>
#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_prime.h>
#include <drm/drm_print.h>

#include "ane_client.h"
#include "ane_device.h"
#include "ane_file.h"
#include "ane_program.h"

/* For a caller that reads its mappings, or counts on the memory, once close() returns. */
#define ANE_CLOSE_WAIT_MS	1000

/* The part of an exit code that holds a fatal signal's number */
#define ANE_EXIT_SIGNAL		0x7f

int ane_file_open(struct drm_device *drm, struct drm_file *file)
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
	refcount_set(&client->entity_users, 1);
	client->opener = current_euid();

	file->driver_priv = client;
	return 0;
}

/* The core does not show ane_file_open() the flags. */
int ane_file_open_node(struct inode *inode, struct file *filp)
{
	int ret = accel_open(inode, filp);
	struct ane_device *ane;
	struct drm_file *file;

	if (ret)
		return ret;

	file = filp->private_data;
	ane = to_ane(file->minor->dev);

	/*
	 * One existing client gives up unless the engine is awake just after it has opened it.
	 * A wedged engine gets another attempt at recovery from the power-off that follows.
	 */
	if (ane->features & DRM_ANE_FEATURE_SUBMIT &&
	    (!(filp->f_flags & O_NONBLOCK) || ane_is_wedged(ane)))
		ane_pm_wake(ane);

	return 0;
}

/* PF_SIGNALED won't do: every other thread of a process that calls exit() has it. */
static bool ane_file_caller_was_killed(void)
{
	return current->flags & PF_EXITING && current->exit_code & ANE_EXIT_SIGNAL;
}

void ane_file_close(struct drm_device *drm, struct drm_file *file)
{
	struct ane_client *client = file->driver_priv;
	bool had_programs = !xa_empty(&client->programs);
	long patience = msecs_to_jiffies(ANE_CLOSE_WAIT_MS);
	struct ane_device *ane = to_ane(drm);
	struct ane_program *program;
	unsigned long id;

	if (ane_file_caller_was_killed())
		WRITE_ONCE(client->killed, task_tgid_nr(current));
	else
		patience = wait_event_freezable_timeout(client->room, !atomic_read(&client->queued),
							patience);
	ane_client_put_entity(client);

	xa_for_each(&client->programs, id, program)
		ane_program_put(program);
	xa_destroy(&client->programs);
	ane_program_put(client->submit_chain);

	if (had_programs && !client->killed && patience > 0 && ane->backend->await_withdrawals)
		ane->backend->await_withdrawals(ane, patience);

	ane_client_put(client);
}

/*
 * Another thread's job may have started with no fence while the buffer was still
 * private. An importer could not wait for it, so we do. Not in the exporter
 * itself, which runs under a lock that all clients need.
 */
int ane_file_export(struct drm_device *drm, struct drm_file *file, u32 handle, u32 flags, int *fd)
{
	struct ane_client *client = file->driver_priv;
	int ret = drm_gem_prime_handle_to_fd(drm, file, handle, flags, fd);
	u64 job;

	/* Pairs with the store in ane_engine_try_run(). */
	smp_mb();
	job = READ_ONCE(client->unfenced_job);
	if (!ret && job)
		wait_event_state(client->room, READ_ONCE(client->unfenced_job) != job,
				 (TASK_KILLABLE | TASK_FREEZABLE));

	return ret;
}

void ane_file_show_fdinfo(struct drm_printer *p, struct drm_file *file)
{
	struct ane_client *client = file->driver_priv;

	drm_printf(p, "drm-engine-ane:\t%lld ns\n", atomic64_read(&client->busy_ns));
	drm_show_memory_stats(p, file);
}
