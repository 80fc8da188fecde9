// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A failure leaves a devcoredump of "key: value" lines, which `anectl dump`
 * explains. It holds the failed task but none of the job's data.
 */

#include <linux/devcoredump.h>
#include <linux/iopoll.h>
#include <linux/seq_buf.h>
#include <linux/slab.h>
#include <linux/string_helpers.h>
#include <linux/sysfs.h>
#include <linux/vmalloc.h>

#include "ane_device.h"
#include "ane_job.h"

#define ANE_DUMP_VERSION	1

/* The longest task is 0x800 bytes, and prints as 4,608. */
#define ANE_DUMP_TEXT_SIZE	8000

#define ANE_DUMP_UNLINK_US	(10 * USEC_PER_SEC)

struct ane_dump {
	struct seq_buf text;
	char bytes[ANE_DUMP_TEXT_SIZE];
};

static void ane_coredump_job(struct ane_device *ane, struct ane_job *job, const char *cause,
			     struct seq_buf *text)
{
	char comm[4 * TASK_COMM_LEN] = {};

	string_escape_str(job->comm, comm, sizeof(comm) - 1,
			  ESCAPE_HEX | ESCAPE_NAP | ESCAPE_APPEND, "\\");
	dev_notice_ratelimited(ane->dev, "job %llu of %s[%d] failed: %s\n",
			       job->id, comm, job->pid, cause);

	seq_buf_printf(text, "process: %s\npid: %d\njob: %llu\n", comm, job->pid, job->id);
	seq_buf_printf(text, "timeout-ms: %u\nelapsed-us: %llu\n", job->timeout_ms,
		       div_u64(ane->engine.elapsed_ns, NSEC_PER_USEC));
	seq_buf_printf(text, "tasks: %u\n", job->program->chain.count);

	for (unsigned int i = 0; i < ANE_TILE_COUNT; i++) {
		const struct ane_binding *binding = &job->bindings[i];

		if (binding->mapping)
			seq_buf_printf(text, "tile-%u: 0x%x 0x%zx\n", i,
				       ane_binding_address(binding),
				       ane_mapping_size(binding->mapping) - binding->offset);
	}
}

static void ane_coredump_fault(const struct ane_fault *fault, const struct ane_dart_layout *layout,
			       struct seq_buf *text)
{
	seq_buf_printf(text, "address: 0x%llx\nfault-dart: %u\nfault-status: 0x%x\n",
		       fault->address, fault->dart, fault->status);

	if (fault->status & (layout->write_mask | layout->read_mask))
		seq_buf_printf(text, "fault-access: %s\n",
			       str_write_read(fault->status & layout->write_mask));
}

/**
 * ane_coredump_take() - Record a failure, before recovery destroys the evidence
 * @ane: The device. The caller owns the engine and holds its power.
 * @job: The job that failed, or NULL.
 * @error: -ETIMEDOUT or -EIO.
 *
 * Return: The record, or NULL if memory is short.
 */
struct ane_dump *ane_coredump_take(struct ane_device *ane, struct ane_job *job, int error)
{
	struct ane_dump *dump = kmalloc_obj(*dump, GFP_NOWAIT);
	const struct ane_fault *fault = &ane->dart.fault;
	const char *cause = "firmware";
	struct seq_buf *text;

	if (!dump)
		return NULL;

	if (fault->status)
		cause = "fault";
	else if (job && error == -ETIMEDOUT)
		cause = "timeout";

	text = &dump->text;
	seq_buf_init(text, dump->bytes, sizeof(dump->bytes));
	seq_buf_printf(text, "ane-coredump: %d\nchip: t%x\ncause: %s\n",
		       ANE_DUMP_VERSION, ane->soc->chip, cause);
	if (job)
		ane_coredump_job(ane, job, cause, text);
	if (fault->status)
		ane_coredump_fault(fault, ane->dart.layout, text);
	ane->backend->describe(ane, job, text);

	return dump;
}

void ane_coredump_publish(struct ane_device *ane, struct ane_dump *dump)
{
	if (!dump)
		return;

	seq_buf_printf(&dump->text, "recovery: %s\n", ane_is_healthy(ane) ? "recovered" : "wedged");
	if (ane->recovery.health == ANE_OVERDUE)
		seq_buf_puts(&dump->text, "late-answer: awaited\n");
	kfree(xchg(&ane->coredump.pending, dump));
	queue_work(system_dfl_wq, &ane->coredump.work);
}

static bool ane_coredump_is_linked(struct ane_device *ane)
{
	struct kernfs_node *link = sysfs_get_dirent(ane->dev->kobj.sd, "devcoredump");

	sysfs_put(link);
	return link;
}

/*
 * devcoredump keeps one dump for each device, and would drop the newer. One that a reader has
 * dismissed is no longer found, but its link stays until the last reference goes, and would take
 * the newer one's name. Nothing signals that moment.
 */
static int ane_coredump_make_room(struct ane_device *ane)
{
	bool linked;

	dev_coredump_put(ane->dev);
	return read_poll_timeout(ane_coredump_is_linked, linked, !linked, USEC_PER_MSEC,
				 ANE_DUMP_UNLINK_US, false, ane);
}

static void ane_coredump_work(struct work_struct *work)
{
	struct ane_device *ane = container_of(work, struct ane_device, coredump.work);
	struct ane_dump *dump __free(kfree) = xchg(&ane->coredump.pending, NULL);
	size_t size;
	void *copy;

	if (!dump || ane_coredump_make_room(ane))
		return;

	/* With callbacks of our own, an unread dump would keep the module loaded. */
	size = seq_buf_used(&dump->text);
	copy = vmalloc(size);
	if (!copy)
		return;
	memcpy(copy, dump->bytes, size);

	dev_coredumpv(ane->dev, copy, size, GFP_KERNEL);
}

void ane_coredump_flush(struct ane_device *ane)
{
	flush_work(&ane->coredump.work);
}

void ane_coredump_init(struct ane_device *ane)
{
	INIT_WORK(&ane->coredump.work, ane_coredump_work);
}
