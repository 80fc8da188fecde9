/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_BACKEND_H
#define ANE_BACKEND_H

#include <linux/types.h>

struct ane_chain;
struct ane_device;
struct ane_job;
struct ane_program;
struct ane_soc;
struct seq_buf;
struct seq_file;

/**
 * struct ane_backend - What differs between the chip families
 * @generation: See &drm_ane_device_info.generation.
 * @client_end: Clients' addresses are below this, and any firmware's above.
 * @tile_align: Alignment of a binding's offset.
 * @constants_align: Alignment of a program's constants.
 * @cached: The engine snoops the CPU's caches.
 * @map_per_job: All clients share one address space, and a buffer is in it only
 *               while the back end holds it there with ane_mappings_enter().
 * @can_stop: Optional. Whether @stop and @halt will work on this chip.
 * @init: Map the registers and set &ane_device.features. The power is off.
 * @fini: Optional. Undo @init, but leak what running firmware may still use.
 * @setup: Optional. Runs after each power-on of a healthy engine.
 * @domain_event: Optional. A genpd notification, in atomic context.
 * @check: Check a private chain and note which tiles it uses. Returns NULL, or
 *         what is wrong with &ane_chain.bad_task.
 * @publish: Optional. Finish creating a checked program. May allocate.
 * @withdraw: Optional. Undo @publish, now or soon.
 * @await_withdrawals: With @withdraw. Wait until those so far are done, for at
 *                     most so many jiffies, or until killed.
 * @prepare: Optional. Allocate what a job may need, before its fence exists.
 * @wipe: Remove from the engine all that earlier jobs left, ahead of this job.
 * @load: Optional. Make the engine ready for a job.
 * @try_load: With @load. The same in atomic context, if it is quick. Returns
 *            whether it was.
 * @start: Start a job. May leave the DARTs' interrupt masked, for the caller to
 *         unmask once the job is over.
 * @poll: Look at the running job, in atomic context. Returns -EINPROGRESS, 0, or
 *        -EIO if the engine needs recovery.
 * @unload: Optional. Undo @load once the engine has let go of the job. Returns
 *          an error that only shows afterwards.
 * @describe: Add to the core dump of a failure. @job may be NULL.
 * @show: Optional. Add to debugfs. Touches no register.
 * @stop: Optional. Stop a healthy engine before system sleep or removal.
 * @halt: Optional. Make a failed engine ready for a power cycle.
 * @catch_up: Optional. Look for the answer that was overdue, where @halt is not
 *            possible. Returns -EINPROGRESS, 0 if the engine is well again, or
 *            -EIO if it never will be.
 * @restore: Bring the engine back after a confirmed power cycle.
 *
 * From @wipe on, the caller owns the engine and holds its power, but that @stop
 * gets the power itself, and @show has neither.
 */
struct ane_backend {
	u32 generation;
	u32 client_end;
	u32 tile_align;
	u32 constants_align;
	bool cached;
	bool map_per_job;

	bool (*can_stop)(const struct ane_soc *soc);
	int (*init)(struct ane_device *ane);
	void (*fini)(struct ane_device *ane);
	void (*setup)(struct ane_device *ane);
	int (*domain_event)(struct ane_device *ane, const char *label, unsigned long event);

	const char *(*check)(struct ane_chain *chain);
	int (*publish)(struct ane_program *program);
	void (*withdraw)(struct ane_program *program);
	void (*await_withdrawals)(struct ane_device *ane, long timeout);
	int (*prepare)(struct ane_job *job);

	int (*wipe)(struct ane_device *ane, struct ane_job *job);
	int (*load)(struct ane_job *job);
	bool (*try_load)(struct ane_job *job);
	void (*start)(struct ane_job *job);
	int (*poll)(struct ane_job *job);
	int (*unload)(struct ane_job *job);

	void (*describe)(struct ane_device *ane, struct ane_job *job, struct seq_buf *text);
	void (*show)(struct ane_device *ane, struct seq_file *m);
	int (*stop)(struct ane_device *ane);
	int (*halt)(struct ane_device *ane);
	int (*catch_up)(struct ane_device *ane);
	int (*restore)(struct ane_device *ane);
};

/**
 * struct ane_soc - One chip
 * @chip: Its number, such as 0x8103.
 * @backend: Its family.
 * @data: The back end's own description of it.
 * @reset_needs_sys: A failed task can stay latched until ane_sys has been off.
 */
struct ane_soc {
	u32 chip;
	const struct ane_backend *backend;
	const void *data;
	bool reset_needs_sys;
};

#endif
