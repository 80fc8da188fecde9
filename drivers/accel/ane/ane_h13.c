// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The M1 family, where the host drives the task manager itself. The sequences
 * here are those that earlier drivers have run on silicon, access for access. A
 * wrong one can reset the machine.
 */

#include <linux/bitfield.h>
#include <linux/iopoll.h>
#include <linux/platform_device.h>
#include <linux/seq_buf.h>

#include <drm/drm_managed.h>

#include "ane_device.h"
#include "ane_h13_regs.h"
#include "ane_job.h"

#define H13_TILE_ALIGN		64

/* DMA fails from here up. Read-ahead gets the blame, so the last page stays free too. */
#define H13_DMA_LIMIT		0xe0000000

/* After a fault, reading the engine hangs a T8103. So a long drain looks again this often. */
#define H13_EVENTS_PER_LOOK	16

#define H13_IDLE_POLL_US	100
#define H13_IDLE_TIMEOUT_US	USEC_PER_SEC

/**
 * struct ane_h13_soc - What differs within the family
 * @clear_queues: The queues need clearing by hand after a power cycle.
 */
struct ane_h13_soc {
	bool clear_queues;
};

/**
 * struct ane_h13 - What the running job has shown. Belongs to the engine's owner.
 * @finish_event: The event that marks its end.
 * @finished: For each line, whether that event came.
 * @overflowed: Line 1, which gets an event from every task, may have been full.
 */
struct ane_h13 {
	u32 finish_event;
	bool finished[TM_EVENT_LINES];
	bool overflowed;
};

static const u8 ane_h13_priorities[TQ_COUNT] = { 1, 2, 3, 4, 5, 6, 0x1e, 0x1f };

static const struct ane_dart_layout ane_h13_dart = {
	.error = DART_T8020_ERROR,
	.address = DART_T8020_ERROR_ADDRESS,
	.write_mask = DART_T8020_ERROR_WRITE_DENIED | DART_T8020_ERROR_WAS_WRITE,
	.read_mask = DART_ERROR_LATCHED,
};

static void ane_h13_modify(struct ane_device *ane, u32 reg, u32 clear, u32 set)
{
	ane_write(ane, reg, (ane_read(ane, reg) & ~clear) | set);
}

static void ane_h13_setup(struct ane_device *ane)
{
	ane_h13_modify(ane, TM_TQ_EN, 0, TM_TQ_EN_QUEUES);
	for (unsigned int queue = 0; queue < TQ_COUNT; queue++)
		ane_write(ane, TQ_PRIORITY(queue), ane_h13_priorities[queue]);
	ane_write(ane, TM_IRQ_EN1, TM_IRQ_EN1_TESTED);
	ane_write(ane, TM_IRQ_EN2, TM_IRQ_EN2_TESTED);
}

static void ane_h13_note_event(struct ane_device *ane, unsigned int line, u32 event)
{
	struct ane_h13 *h13 = ane->priv;

	if (event == h13->finish_event)
		h13->finished[line] = true;
	if (FIELD_GET(TM_EVENT_TYPE, event) == TM_EVENT_TYPE_FINISH)
		ane->engine.tasks_done = FIELD_GET(TM_EVENT_TASK, event) + 1;
}

/* Returns the number of events that were waiting, or -EIO after a fault. */
static int ane_h13_drain_line(struct ane_device *ane, unsigned int line)
{
	/* Read once: the count shrinks as entries go. */
	u32 count = min(ane_read(ane, TM_EVENT_COUNT(line)), TM_EVENT_MAX_DRAIN);

	for (u32 i = 1; i <= count; i++) {
		ane_h13_note_event(ane, line, ane_read(ane, TM_EVENT_INFO(line)));
		ane_read(ane, TM_EVENT_WORD1(line));
		ane_read(ane, TM_EVENT_TIME(line));
		ane_read(ane, TM_EVENT_WORD3(line));

		if (!(i % H13_EVENTS_PER_LOOK) && ane_dart_faulted(ane))
			return -EIO;
	}

	return count;
}

/* Returns as ane_h13_drain_line() does for line 1. */
static int ane_h13_drain(struct ane_device *ane, u32 acknowledge)
{
	int ret = ane_h13_drain_line(ane, 0);

	if (ret >= 0)
		ret = ane_h13_drain_line(ane, 1);
	if (ret >= 0)
		ane_h13_modify(ane, TM_EVENT_ACK, 0, acknowledge);

	return ret;
}

static void ane_h13_start(struct ane_job *job)
{
	const struct ane_chain *chain = &job->program->chain;
	struct ane_device *ane = job->program->ane;
	struct ane_h13 *h13 = ane->priv;
	u32 first = job->first_task ? ane_mapping_address(job->first_task) :
				      ane_binding_address(&job->bindings[ANE_TILE_CHAIN]);

	ane_write(ane, TQ_IN_USE(TQ_JOBS), 1);
	for (unsigned int tile = 0; tile < ANE_TILE_COUNT; tile++)
		ane_write(ane, TQ_TILE(TQ_JOBS, tile), ane_binding_address(&job->bindings[tile]));
	ane_write(ane, TQ_SIZE1(TQ_JOBS),
		  FIELD_PREP(TQ_SIZE_EXTRA_WORDS, chain->first_size / sizeof(u32) - 1));
	ane_write(ane, TQ_ADDR1(TQ_JOBS), first);
	ane_write(ane, TQ_NID1(TQ_JOBS), FIELD_PREP(TQ_NID_VALUE, ANE_H13_NID) | TQ_NID_VALID);

	ane_dart_mask(ane);

	/* Every job has the same tag, so an old finish event would pass for this job's. */
	ane_h13_drain(ane, TM_EVENT_ACK_LINE1);
	ane->engine.tasks_done = 0;
	*h13 = (struct ane_h13){
		.finish_event = FIELD_PREP(TM_EVENT_TYPE, TM_EVENT_TYPE_FINISH) |
				FIELD_PREP(TM_EVENT_NID, ANE_H13_NID) |
				FIELD_PREP(TM_EVENT_TASK, chain->count - 1),
	};

	/* The chain and the inputs must be in memory before the engine starts. */
	wmb();

	ane_write(ane, TM_ADDR, ane_read(ane, TQ_ADDR1(TQ_JOBS)));
	ane_write(ane, TM_INFO, ane_read(ane, TQ_SIZE1(TQ_JOBS)) | chain->count);
	ane_write(ane, TM_PUSH, FIELD_PREP(TM_PUSH_QUEUE, TQ_JOBS) |
				FIELD_PREP(TM_PUSH_PRIORITY, ane_h13_priorities[TQ_JOBS]));
}

static int ane_h13_retire(struct ane_device *ane)
{
	u32 nid = ane_read(ane, TQ_NID1(TQ_JOBS));

	if (FIELD_GET(TQ_NID_VALUE, nid) != ANE_H13_NID)
		return -EIO;

	ane_write(ane, TQ_NID1(TQ_JOBS), nid & ~TQ_NID_VALID);
	ane_write(ane, TQ_IN_USE(TQ_JOBS), 0);

	/* An event that is left waiting may raise the DARTs' interrupt without end. */
	if (ane_h13_drain(ane, TM_EVENT_ACK_LINE1) < 0)
		return -EIO;
	ane_dart_unmask(ane);

	/* The outputs are read only after the engine was seen idle. */
	dma_rmb();
	return 0;
}

static int ane_h13_poll(struct ane_job *job)
{
	struct ane_device *ane = job->program->ane;
	struct ane_h13 *h13 = ane->priv;
	bool idle;
	int count;

	if (ane_dart_faulted(ane))
		return -EIO;

	count = ane_h13_drain(ane, TM_EVENT_ACK_LINE1);
	if (count < 0)
		return count;

	ane->engine.backlog = count;
	if (count >= TM_EVENT_KNOWN_DEPTH && !ane_bringup)
		h13->overflowed = true;

	/* Idle alone proves nothing: it is still set for a moment after the push. */
	idle = ane_read(ane, TM_STATUS) & TM_STATUS_IDLE;
	if (!idle || !h13->finished[0] || !(h13->finished[1] || h13->overflowed))
		return -EINPROGRESS;

	return ane_h13_retire(ane);
}

/* An idle power-off does the same, and earlier drivers have run hundreds of those. */
static int ane_h13_wipe(struct ane_device *ane, struct ane_job *job)
{
	if (!ane_pm_cycle_datapath(ane))
		return 0;

	dev_err_ratelimited(ane->dev, "can't cycle the power between two users' jobs\n");
	return -EIO;
}

static void ane_h13_clear_queues(struct ane_device *ane)
{
	ane_h13_modify(ane, TM_TQ_EN, TM_TQ_EN_QUEUES, 0);
	ane_h13_drain(ane, TM_EVENT_ACK_LINE0 | TM_EVENT_ACK_LINE1);

	for (unsigned int queue = 0; queue < TQ_COUNT; queue++) {
		ane_h13_modify(ane, TQ_NID1(queue), TQ_NID_VALID, 0);
		ane_h13_modify(ane, TQ_NID2(queue), TQ_NID_VALID, 0);
		ane_write(ane, TQ_IN_USE(queue), 0);
	}
}

static int ane_h13_restore(struct ane_device *ane)
{
	const struct ane_h13_soc *soc = ane->soc->data;
	u32 status;
	int ret;

	/* A DART that kept its power has kept its latch. It returns if the job has survived. */
	ane_dart_acknowledge(ane);
	if (ane_dart_faulted(ane))
		return -EIO;

	if (soc->clear_queues)
		ane_h13_clear_queues(ane);
	ane_h13_setup(ane);

	ret = read_poll_timeout(ane_read, status, status & TM_STATUS_IDLE, H13_IDLE_POLL_US,
				H13_IDLE_TIMEOUT_US, false, ane, TM_STATUS);
	if (ret)
		return ret;

	ane_h13_drain(ane, TM_EVENT_ACK_LINE1);
	ane_dart_unmask(ane);
	return 0;
}

static void ane_h13_describe(struct ane_device *ane, struct ane_job *job, struct seq_buf *text)
{
	static const struct {
		const char *name;
		u32 offset;
	} regs[] = {
		{ "status", TM_STATUS },
		{ "tq-en", TM_TQ_EN },
		{ "committed", TM_COMMITTED },
		{ "error1", TM_ERROR1 },
		{ "error2", TM_ERROR2 },
		{ "error3", TM_ERROR3 },
	};
	const struct ane_chain *chain = &job->program->chain;
	u32 index = min(ane->engine.tasks_done, chain->count - 1);
	struct ane_task task = ane_h13_find_task(chain, index);
	u32 address = ane_binding_address(&job->bindings[ANE_TILE_CHAIN]) + task.offset;

	seq_buf_printf(text, "task: %u\ntask-address: 0x%x\n", index, address);

	if (!ane->dart.fault.status) {
		seq_buf_printf(text, "address: 0x%x\n", address);
		for (unsigned int i = 0; i < ARRAY_SIZE(regs); i++)
			seq_buf_printf(text, "reg-%s: 0x%08x\n", regs[i].name,
				       ane_read(ane, regs[i].offset));
	}

	seq_buf_puts(text, "task-words:");
	for (u32 at = task.offset; at < task.offset + task.size; at += sizeof(u32))
		seq_buf_printf(text, " %x", chain->words[at / sizeof(u32)]);
	seq_buf_putc(text, '\n');
}

static int ane_h13_init(struct ane_device *ane)
{
	struct platform_device *pdev = to_platform_device(ane->dev);
	struct resource *res = platform_get_resource_byname(pdev, IORESOURCE_MEM, "engine");

	/* One published tree gives the whole aperture here, where our offsets reset the SoC. */
	if (!res || resource_size(res) != H13_WINDOW_SIZE)
		return dev_err_probe(ane->dev, -EINVAL,
				     "the device tree has no \"engine\" window of %#x bytes\n",
				     H13_WINDOW_SIZE);

	ane->regs = ane_ioremap_shared(ane, res);
	ane->priv = drmm_kzalloc(&ane->drm, sizeof(struct ane_h13), GFP_KERNEL);
	if (!ane->regs || !ane->priv)
		return -ENOMEM;

	ane->dart.layout = &ane_h13_dart;
	ane->features = DRM_ANE_FEATURE_SUBMIT | DRM_ANE_FEATURE_RECOVERY;
	if (!ane_bringup)
		ane->features |= DRM_ANE_FEATURE_ISOLATION;

	return 0;
}

static const struct ane_backend ane_h13_backend = {
	.generation = 13,
	.client_end = H13_DMA_LIMIT - PAGE_SIZE,
	.tile_align = H13_TILE_ALIGN,
	.constants_align = ANE_CMD_GRAN,
	.cached = true,
	.init = ane_h13_init,
	.setup = ane_h13_setup,
	.check = ane_h13_check,
	.wipe = ane_h13_wipe,
	.start = ane_h13_start,
	.poll = ane_h13_poll,
	.describe = ane_h13_describe,
	.restore = ane_h13_restore,
};

static const struct ane_h13_soc ane_h13_t8103 = { .clear_queues = false };
static const struct ane_h13_soc ane_h13_t600x = { .clear_queues = true };

const struct ane_soc ane_soc_t8103 = { 0x8103, &ane_h13_backend, &ane_h13_t8103 };
const struct ane_soc ane_soc_t6000 = { 0x6000, &ane_h13_backend, &ane_h13_t600x };
const struct ane_soc ane_soc_t6001 = { 0x6001, &ane_h13_backend, &ane_h13_t600x };
const struct ane_soc ane_soc_t6002 = { 0x6002, &ane_h13_backend, &ane_h13_t600x };
