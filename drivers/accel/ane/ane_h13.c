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
#include <linux/unroll.h>

#include <drm/drm_managed.h>

#include "ane_device.h"
#include "ane_h13.h"
#include "ane_h13_check.h"
#include "ane_h13_regs.h"
#include "ane_h13_task.h"
#include "ane_job.h"

#define H13_TILE_ALIGN		64

/* DMA fails from here up. Read-ahead gets the blame, so the last page stays free too. */
#define H13_DMA_LIMIT		0xe0000000

/* After a fault, reading the engine hangs a T8103. So a long drain looks again this often. */
#define H13_EVENTS_PER_LOOK	16

#define H13_FINISH_EVENT	(FIELD_PREP(TM_EVENT_TYPE, TM_EVENT_TYPE_FINISH) | \
				 FIELD_PREP(TM_EVENT_NID, ANE_H13_NID))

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
 * struct ane_h13_line - What the running job has shown on one event line
 * @finish: Its latest finish event, or 0.
 * @count: The events that the last drain found.
 * @overflowed: The line may have been full, and have lost events.
 * @finish_at_overflow: What @finish was when that was last so.
 */
struct ane_h13_line {
	u32 finish;
	u32 count;
	bool overflowed;
	u32 finish_at_overflow;
};

/**
 * struct ane_h13 - The back end's state. Belongs to the engine's owner.
 * @lines: The event lines.
 */
struct ane_h13 {
	struct ane_h13_line lines[TM_EVENT_LINES];
};

static const u8 ane_h13_priorities[TQ_COUNT] = { 1, 2, 3, 4, 5, 6, 0x1e, 0x1f };

static const struct ane_dart_layout ane_h13_dart = {
	.error = DART_T8020_ERROR,
	.address = DART_T8020_ERROR_ADDRESS,
	.write_mask = DART_T8020_ERROR_WRITE_DENIED | DART_T8020_ERROR_WAS_WRITE,
	.read_mask = DART_ERROR_LATCHED,
};

static __always_inline void ane_h13_modify(struct ane_device *ane, u32 reg, u32 clear, u32 set)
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

/* Returns -EIO after a fault. */
static __always_inline int ane_h13_take_events(struct ane_device *ane, unsigned int index,
					       u32 count)
{
	struct ane_h13_line *line = &((struct ane_h13 *)ane->priv)->lines[index];

	for (u32 i = 1; i <= count; i++) {
		u32 event = ane_read(ane, TM_EVENT_INFO(index));

		ane_read(ane, TM_EVENT_WORD1(index));
		ane_read(ane, TM_EVENT_TIME(index));
		ane_read(ane, TM_EVENT_WORD3(index));

		if ((event & ~TM_EVENT_TASK) == H13_FINISH_EVENT)
			line->finish = event;
		if (!(i % H13_EVENTS_PER_LOOK) && ane_dart_faulted(ane))
			return -EIO;
	}

	/*
	 * The line can fill while it is drained, and no count show it. But whatever
	 * it held at any moment was counted either the last time or this.
	 */
	if (line->count + count >= TM_EVENT_KNOWN_DEPTH) {
		line->overflowed = true;
		line->finish_at_overflow = line->finish;
	}

	return 0;
}

/* Inlined and unrolled, so that each register's offset is a constant. A job has three of these. */
static __always_inline int ane_h13_drain(struct ane_device *ane, u32 acknowledge)
{
	struct ane_h13 *h13 = ane->priv;

	unrolled_count(TM_EVENT_LINES)
	for (unsigned int i = 0; i < TM_EVENT_LINES; i++) {
		/* Read once: the count shrinks as entries go. */
		u32 count = min(ane_read(ane, TM_EVENT_COUNT(i)), TM_EVENT_MAX_DRAIN);

		if (count && ane_h13_take_events(ane, i, count))
			return -EIO;
		h13->lines[i].count = count;
	}

	ane_h13_modify(ane, TM_EVENT_ACK, 0, acknowledge);
	return 0;
}

/* As ane_write() for each, in half the instructions. */
static void ane_h13_write_tiles(struct ane_device *ane, const struct ane_job *job)
{
	u32 __iomem *regs = ane->regs + TQ_TILE(TQ_JOBS, 0);

	/* Or each address is worked out anew, from offsets too large for a store. */
	OPTIMIZER_HIDE_VAR(regs);

	unrolled_count(ANE_TILE_COUNT)
	for (unsigned int tile = 0; tile < ANE_TILE_COUNT; tile++) {
		u32 address = ane_binding_address(&job->bindings[tile]);

		if (trace_ane_reg_write_enabled())
			ane_trace_reg_write(TQ_TILE(TQ_JOBS, tile), address);
		writel_relaxed(address, regs + tile);
	}
}

static void ane_h13_start(struct ane_job *job)
{
	const struct ane_chain *chain = &job->program->chain;
	struct ane_device *ane = job->program->ane;
	struct ane_h13 *h13 = ane->priv;
	u32 first = job->first_task ? ane_mapping_address(job->first_task) :
				      ane_binding_address(&job->bindings[ANE_TILE_CHAIN]);

	ane_write(ane, TQ_IN_USE(TQ_JOBS), 1);
	ane_h13_write_tiles(ane, job);
	ane_write(ane, TQ_SIZE1(TQ_JOBS),
		  FIELD_PREP(TQ_SIZE_EXTRA_WORDS, chain->first_size / sizeof(u32) - 1));
	ane_write(ane, TQ_ADDR1(TQ_JOBS), first);
	ane_write(ane, TQ_NID1(TQ_JOBS), FIELD_PREP(TQ_NID_VALUE, ANE_H13_NID) | TQ_NID_VALID);

	ane_dart_mask(ane);

	/* Every job has the same tag, so an old finish event would pass for this job's. */
	ane_h13_drain(ane, TM_EVENT_ACK_LINE1);
	*h13 = (struct ane_h13){};

	/* The chain and the inputs must be in memory before the engine starts. */
	wmb();

	ane_write(ane, TM_ADDR, ane_read(ane, TQ_ADDR1(TQ_JOBS)));
	ane_write(ane, TM_INFO, ane_read(ane, TQ_SIZE1(TQ_JOBS)) | chain->count);
	ane_write(ane, TM_PUSH, FIELD_PREP(TM_PUSH_QUEUE, TQ_JOBS) |
				FIELD_PREP(TM_PUSH_PRIORITY, ane_h13_priorities[TQ_JOBS]));
}

static int ane_h13_retire(struct ane_device *ane)
{
	u32 nid;

	/* The latches and the outputs are read only after the engine was seen idle. */
	dma_rmb();

	/* The job may have faulted, and then finished, since this poll began. */
	if (ane_dart_faulted(ane))
		return -EIO;

	nid = ane_read(ane, TQ_NID1(TQ_JOBS));
	if (FIELD_GET(TQ_NID_VALUE, nid) != ANE_H13_NID)
		return -EIO;

	ane_write(ane, TQ_NID1(TQ_JOBS), nid & ~TQ_NID_VALID);
	ane_write(ane, TQ_IN_USE(TQ_JOBS), 0);

	/* An event that is left waiting may raise the DARTs' interrupt without end. */
	return ane_h13_drain(ane, TM_EVENT_ACK_LINE1);
}

/*
 * Only the last task posts a finish event on line 0, and it posts the same on
 * line 1, whatever its id. A line that may have been full is excused: so many
 * events also prove that the job has started, and so that idle means its end.
 * That holds with bringup=1 too, since the 2023 driver asks for idle alone.
 */
static bool ane_h13_saw_finish(const struct ane_h13 *h13)
{
	const struct ane_h13_line *lines = h13->lines;

	if (lines[0].finish && lines[0].finish == lines[1].finish)
		return true;
	if (lines[0].overflowed)
		return lines[1].finish || lines[1].overflowed;

	return lines[0].finish && lines[1].overflowed;
}

static int ane_h13_poll(struct ane_job *job)
{
	struct ane_device *ane = job->program->ane;
	struct ane_h13 *h13 = ane->priv;

	if (ane_dart_faulted(ane) || ane_h13_drain(ane, TM_EVENT_ACK_LINE1))
		return -EIO;

	ane->engine.backlog = max(h13->lines[0].count, h13->lines[1].count);

	/* Idle alone proves nothing: it is still set for a moment after the push. */
	if (!(ane_read(ane, TM_STATUS) & TM_STATUS_IDLE) || !ane_h13_saw_finish(h13))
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

/* An event may hold its task's id or its place, so it tells only where those are the same. */
static bool ane_h13_ids_are_places(const struct ane_chain *chain)
{
	struct ane_task task = { .size = chain->first_size };

	for (u32 i = 0; i < chain->count; i++) {
		const u32 *header = ane_h13_task_words(chain, task);

		if (FIELD_GET(TD_ID_TASK, header[TD_ID]) != i)
			return false;
		task = ane_h13_next_task(header);
	}

	return true;
}

/*
 * Gives in @finished how many tasks are known to have finished. Returns true if
 * the next is certainly the one that failed: it would have posted an event, and
 * we would have seen that.
 */
static bool ane_h13_progress(struct ane_device *ane, const struct ane_chain *chain, u32 *finished)
{
	const struct ane_h13_line *line = &((struct ane_h13 *)ane->priv)->lines[1];
	const u32 *header;

	*finished = 0;
	if (chain->count == 1)
		return true;

	if (line->finish) {
		if (!ane_h13_ids_are_places(chain))
			return false;
		*finished = min_t(u32, FIELD_GET(TM_EVENT_TASK, line->finish) + 1, chain->count);
	}

	/* After a fault, the events since the last poll can't be read. */
	if (ane->dart.fault.status || *finished == chain->count ||
	    (line->overflowed && line->finish == line->finish_at_overflow))
		return false;

	header = ane_h13_task_words(chain, ane_h13_find_task(chain, *finished));
	return header[TD_EVENTS1] & TD_EVENTS_FINISH;
}

static void ane_h13_describe_task(struct ane_job *job, u32 index, struct seq_buf *text)
{
	const struct ane_chain *chain = &job->program->chain;
	struct ane_task task = ane_h13_find_task(chain, index);
	const u32 *words = ane_h13_task_words(chain, task);
	u32 address = ane_binding_address(&job->bindings[ANE_TILE_CHAIN]) + task.offset;

	seq_buf_printf(text, "task: %u\ntask-address: 0x%x\n", index, address);
	if (!job->program->ane->dart.fault.status)
		seq_buf_printf(text, "address: 0x%x\n", address);

	seq_buf_puts(text, "task-words:");
	for (u32 i = 0; i < task.size / sizeof(u32); i++)
		seq_buf_printf(text, " %x", words[i]);
	seq_buf_putc(text, '\n');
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
	u32 finished;

	if (job) {
		if (ane_h13_progress(ane, &job->program->chain, &finished))
			ane_h13_describe_task(job, finished, text);
		seq_buf_printf(text, "tasks-finished: %u\n", finished);
	}

	if (ane->dart.fault.status)
		return;

	for (unsigned int i = 0; i < ARRAY_SIZE(regs); i++)
		seq_buf_printf(text, "reg-%s: 0x%08x\n", regs[i].name,
			       ane_read(ane, regs[i].offset));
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

const struct ane_soc ane_soc_t8103 = {
	.chip = 0x8103,
	.backend = &ane_h13_backend,
	.data = &ane_h13_t8103,
	.reset_needs_sys = true,
};

const struct ane_soc ane_soc_t6000 = { 0x6000, &ane_h13_backend, &ane_h13_t600x };
const struct ane_soc ane_soc_t6001 = { 0x6001, &ane_h13_backend, &ane_h13_t600x };
const struct ane_soc ane_soc_t6002 = { 0x6002, &ane_h13_backend, &ane_h13_t600x };
