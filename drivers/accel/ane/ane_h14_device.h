/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_DEVICE_H
#define ANE_H14_DEVICE_H

/*
 * The M2 family, where the host boots Apple's firmware on the engine's
 * coprocessor and sends it commands over rings in shared memory.
 *
 * The firmware, and a privileged task, can write to that memory. So the driver
 * keeps its own copy of all that it relies on, and checks whatever it reads.
 */

#include <linux/kthread.h>
#include <linux/list.h>
#include <linux/workqueue.h>

#include "ane_device.h"
#include "ane_h14_abi.h"

struct ane_h14_program;
struct ane_mapping;

/* The 640 MiB above this hold all that the firmware may ask for, so clients can't starve it. */
#define H14_CLIENT_END		0xd8000000

#define H14_COMMAND_TIMEOUT_MS	3000
#define H14_LOAD_TIMEOUT_MS	5000

/**
 * struct ane_h14_image - One firmware file, which its hash pins down
 * @name: For request_firmware().
 * @sha256: Its hash, in hex.
 * @size: Its size.
 * @text_size: Bytes of code, which is also where the data goes.
 * @stack_guard: Where that record is, once the image is staged.
 * @soc: The same for the first of the four records that describe the chip.
 * @tunables: The same for the block of tunables.
 */
struct ane_h14_image {
	const char *name;
	const char *sha256;
	u32 size;
	u32 text_size;
	u32 stack_guard;
	u32 soc;
	u32 tunables;
};

/* Columns of the table of tunables */
enum ane_h14_tuning {
	H14_TUNING_T6021,
	H14_TUNING_T6020,
	H14_TUNING_T8112,
	H14_TUNING_COUNT
};

/**
 * struct ane_h14_soc - What differs within the family
 * @image: Its firmware.
 * @tuning: Its tunables.
 * @revision: Its revision, unless it has fuses.
 * @power_page: The page of power registers that the firmware uses.
 * @max_resident: Programs that the firmware can hold.
 * @has_gate: It has a power gate to open, and fuses that give its revision.
 * @restarts: Restarting is on by default, since another driver has done it.
 */
struct ane_h14_soc {
	const struct ane_h14_image *image;
	enum ane_h14_tuning tuning;
	u32 revision;
	phys_addr_t power_page;
	unsigned int max_resident;
	bool has_gate;
	bool restarts;
};

/**
 * struct ane_h14_heap - The memory that the firmware asks for
 * @lock: Guards the chunks and the counts.
 * @chunks: The chunks.
 * @empty: How many of them are unused. They are the reserve.
 * @in_use: How many are not.
 * @buffers: Buffers that it holds.
 * @wq: Runs @work ahead of the clients, since the firmware may be waiting for it.
 * @work: Keeps the reserve at its size.
 * @refilled: Woken when the reserve gains a chunk.
 */
struct ane_h14_heap {
	spinlock_t lock; /* guards the chunks and the counts */
	struct list_head chunks;
	unsigned int empty;
	unsigned int in_use;
	unsigned int buffers;
	struct workqueue_struct *wq;
	struct work_struct work;
	wait_queue_head_t refilled;
};

/**
 * struct ane_h14_call - The call in flight
 * @program: The firmware's id of its program.
 * @process: The same for its process.
 * @reply: -EINPROGRESS until the firmware has answered; then the result.
 * @finished: The firmware has said that the outputs are in memory.
 * @active: There is such a call.
 */
struct ane_h14_call {
	u32 program;
	u32 process;
	int reply;
	bool finished;
	bool active;
};

/**
 * struct ane_h14_loader - The thread that does what clients ask of the firmware
 * @worker: The thread.
 * @reap_work: Unloads and frees the programs that were withdrawn.
 * @lock: Guards @withdrawn and @withdrawals.
 * @withdrawn: Those programs, oldest first.
 * @withdrawals: Total of those that were put there.
 * @reaped: Total of those that were dealt with. Written by the thread.
 * @wait: Woken when that grows.
 * @stranded: Those that a wedged firmware still knows. Belongs to the engine's owner.
 */
struct ane_h14_loader {
	struct kthread_worker *worker;
	struct kthread_work reap_work;
	spinlock_t lock; /* guards withdrawn and withdrawals */
	struct list_head withdrawn;
	u64 withdrawals;
	u64 reaped;
	wait_queue_head_t wait;
	struct list_head stranded;
};

/**
 * struct ane_h14_wiper - What wipes the engine between users
 * @program: The program, or NULL before first use.
 * @input: Zeros for it to read.
 * @output: Room for it to write.
 */
struct ane_h14_wiper {
	struct ane_program *program;
	struct ane_mapping *input;
	struct ane_mapping *output;
};

/**
 * struct ane_h14 - The back end's state
 * @ane: The device.
 * @soc: The chip.
 * @base: Physical address of the engine's window.
 * @pmgr: The power words.
 * @pmgr_size: Bytes of them.
 * @set: The power gate's window, if there is one.
 * @fuse: The fuses, likewise.
 * @loader: Loads and unloads programs.
 * @file: The verified firmware. The loader sets this and what follows, once.
 * @client: Owns the firmware's memory.
 * @image: The staged firmware.
 * @pool: Its boot parameters.
 * @command: The command in flight.
 * @provided: All of those are there.
 * @wiper: Set after them.
 * @heap: What the firmware asks for.
 * @ipc: The rings. This and all that follows belong to the engine's owner.
 * @boot_heap: What the firmware asks for at boot, or NULL.
 * @entry: Where the coprocessor starts, once that has been mapped.
 * @holds_power: The firmware has a runtime-PM reference on the engine.
 * @failed_boots: Boots that have failed in a row.
 * @cursors: The next slot of each ring.
 * @command_id: The command in flight.
 * @command_size: Its length.
 * @command_pending: It has not been answered.
 * @subject: The program that it is about.
 * @last_handle: The handle of the last buffer given to the firmware.
 * @call: The call in flight.
 * @resident: The programs that the firmware may know, least recently run first.
 * @resident_count: Their number.
 * @turn: Counts, from 1, each time that another program than the last is used.
 * @detail: What the firmware last did wrong.
 */
struct ane_h14 {
	struct ane_device *ane;
	const struct ane_h14_soc *soc;
	phys_addr_t base;
	void __iomem *pmgr;
	size_t pmgr_size;
	void __iomem *set;
	void __iomem *fuse;

	struct ane_h14_loader loader;
	const struct firmware *file;
	struct ane_client *client;
	struct ane_mapping *image;
	struct ane_mapping *pool;
	struct ane_mapping *command;
	bool provided;
	struct ane_h14_wiper wiper;

	struct ane_h14_heap heap;

	struct ane_mapping *ipc;
	struct ane_mapping *boot_heap;
	u64 entry;
	bool holds_power;
	unsigned int failed_boots;
	u32 cursors[H14_CHANNEL_COUNT];
	u16 command_id;
	u32 command_size;
	bool command_pending;
	struct ane_h14_program *subject;
	u32 last_handle;
	struct ane_h14_call call;
	struct list_head resident;
	unsigned int resident_count;
	u64 turn;
	const char *detail;
};

/* Notes what the firmware did wrong, for the core dump. */
static inline int ane_h14_blame(struct ane_h14 *h14, const char *detail, int error)
{
	h14->detail = detail;
	return error;
}

#endif
