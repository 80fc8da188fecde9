// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * How far an M2 task reaches. The firmware and all clients share one address
 * space and the engine checks nothing, so this is all that keeps them apart.
 *
 * Every access is at a tile's base, plus an offset, plus indexes times strides.
 * None of these is negative, so the last byte tells for all. Indexes have at most
 * 17 bits and strides 32, so only the 64-bit offset can make a sum overflow.
 */

#include <linux/align.h>
#include <linux/limits.h>
#include <linux/math.h>
#include <linux/minmax.h>
#include <linux/overflow.h>
#include <linux/unroll.h>

#include "ane_h14_bounds.h"

/* A page of the client's own follows each buffer. The engine reads 0x100 bytes ahead. */
#define SPARE_BYTES		(0x4000 - 0x100)

/**
 * struct ane_h14_bounds - One task that is being bounded
 * @task: Its registers, which are understood.
 * @chain: Its chain, which gets the results.
 * @number: Its place there.
 * @why: NULL, or why some access has no bound.
 */
struct ane_h14_bounds {
	const struct ane_h14_task *task;
	struct ane_chain *chain;
	u32 number;
	const char *why;
};

/* The distance from the first to the last of @count things that @reg holds apart. */
static u64 ane_h14_span(struct ane_h14_bounds *bounds, unsigned int reg, u32 count)
{
	if (count > 1 && bounds->task->origins[reg] == ORIGIN_RESET)
		bounds->why = "relies on a stride that it does not set";

	return (u64)(count - 1) * bounds->task->regs[reg];
}

/* The task touches @size bytes from the address in the two registers at @port. */
static __always_inline void
ane_h14_touch(struct ane_h14_bounds *bounds, unsigned int port, u64 size)
{
	const struct ane_h14_task *task = bounds->task;
	u64 offset = (u64)task->regs[port + PORT_HIGH] << 32 | task->regs[port + PORT_LOW];
	u8 tile = task->origins[port + PORT_LOW];
	u8 high = task->origins[port + PORT_HIGH];
	u64 end;

	if (tile == ORIGIN_RESET || high == ORIGIN_RESET)
		bounds->why = "relies on an address that it does not set";
	else if (tile == ORIGIN_NO_TILE || (high != tile && high != ORIGIN_NO_TILE))
		bounds->why = "uses an address that is in no tile";
	if (bounds->why)
		return;

	if (check_add_overflow(offset, size, &end))
		end = U64_MAX;
	if (end > bounds->chain->reach[tile]) {
		bounds->chain->reach[tile] = end;
		bounds->chain->reach_task[tile] = bounds->number;
	}
}

/* A woven tensor holds @weave channels side by side in each plane. */
static __always_inline void
ane_h14_touch_tensor(struct ane_h14_bounds *bounds, unsigned int port, struct ane_h14_shape shape,
		     u32 weave, u32 row_size)
{
	u64 size = ane_h14_span(bounds, port + PORT_GROUP, shape.groups) +
		   ane_h14_span(bounds, port + PORT_PLANE, DIV_ROUND_UP(shape.channels, weave)) +
		   ane_h14_span(bounds, port + PORT_ROW, shape.height) + row_size;

	ane_h14_touch(bounds, port, size);
}

/* Returns how a tensor of halves is woven, or 0 if its three descriptions are not of one. */
static u32 ane_h14_weave(u32 element, u32 format, u32 route)
{
	u32 weave = FIELD_GET(L2_DMA_WEAVE, route);

	if (element != ELEMENT_HALF || !(route & L2_DMA_HALVES) ||
	    format != (FORMAT_HALVES | FIELD_PREP(FORMAT_WEAVE, weave)))
		return 0;

	return weave == 1 || weave == 4 || weave == 8 ? weave : 0;
}

/* The one known form of 8-bit source: planar, in the format that the task starts with. */
static bool ane_h14_reads_bytes(const struct ane_h14_task *task)
{
	u32 route = task->regs[REG_L2_SOURCE];

	return FIELD_GET(ELEMENTS_SOURCE1, task->regs[REG_ELEMENTS]) == ELEMENT_BYTE &&
	       task->origins[REG_SOURCE1_FORMAT] == ORIGIN_RESET &&
	       FIELD_GET(L2_DMA_WEAVE, route) == 1 && !(route & L2_DMA_HALVES);
}

static __always_inline void ane_h14_bound_source(struct ane_h14_bounds *bounds, bool second)
{
	const struct ane_h14_task *task = bounds->task;
	struct ane_h14_shape shape = ane_h14_shape(task->regs, task->regs[REG_IN_CHANNELS],
						   task->regs[REG_IN_SIZE]);
	u32 rearranged = second ? ROUTING_REPEAT2 | ROUTING_TURN2 : ROUTING_REPEAT1 | ROUTING_TURN1;
	u32 elements = task->regs[REG_ELEMENTS];
	u32 weave = ane_h14_weave(second ? FIELD_GET(ELEMENTS_SOURCE2, elements) :
					   FIELD_GET(ELEMENTS_SOURCE1, elements),
				  task->regs[second ? REG_SOURCE2_FORMAT : REG_SOURCE1_FORMAT],
				  task->regs[REG_L2_SOURCE]);

	/* Known tasks do this only to a source in the L2, so what a DMA would fetch is unknown. */
	if (task->regs[REG_ROUTING] & rearranged || (second && ane_h14_type(task) == TYPE_GAIN))
		bounds->why = "repeats or transposes a source in memory";
	else if (weave)
		ane_h14_touch_tensor(bounds, second ? REG_SOURCE2 : REG_SOURCE1, shape, weave,
				     weave * shape.width * HALF_SIZE);
	else if (!second && ane_h14_reads_bytes(task))
		ane_h14_touch_tensor(bounds, REG_SOURCE1, shape, 1, shape.width);
	else
		bounds->why = "has a source in an unknown format";
}

/* The elements of a stored row of the result that the engine makes at a time. */
static u32 ane_h14_piece_width(const struct ane_h14_task *task)
{
	const u32 *regs = task->regs;
	u32 kind = regs[REG_KIND];
	u32 pixels = (kind & KIND_SMALL ? 64 : 128) >> FIELD_GET(KIND_UNIT_MAX, kind);

	if (ane_h14_type(task) != TYPE_NEURAL)
		return BIT(FIELD_GET(PATCH_WIDTH_ORDER, regs[REG_PATCH]));
	if (kind & KIND_TURN)
		return BIT(FIELD_GET(KIND_CORES_ORDER, kind) + regs[REG_LANES]);

	return max(pixels, 8U) * FIELD_GET(WINDOW_UPSAMPLE_X, regs[REG_WINDOW]);
}

static void ane_h14_bound_result(struct ane_h14_bounds *bounds)
{
	const struct ane_h14_task *task = bounds->task;
	struct ane_h14_shape shape = ane_h14_result_shape(task);
	u32 piece = ane_h14_piece_width(task);
	const u32 *regs = task->regs;
	u32 fill = regs[REG_DEST_FORMAT] & FORMAT_ZERO_FILL;
	u32 weave = ane_h14_weave(FIELD_GET(ELEMENTS_RESULT, regs[REG_ELEMENTS]),
				  regs[REG_DEST_FORMAT] & ~FORMAT_ZERO_FILL, regs[REG_L2_RESULT]);

	if (!weave || (fill && fill != FORMAT_ZERO_FILL))
		bounds->why = "has a result in an unknown format";
	else if (regs[REG_ROUTING] & ROUTING_TURN_RESULT)
		bounds->why = "transposes a planar result into memory";
	else if (ane_h14_reduces(task) &&
		 regs[REG_STRIP] < FIELD_GET(SIZE_HEIGHT, regs[REG_IN_SIZE]))
		bounds->why = "reduces into memory a strip at a time";
	/* Out of a ring, each piece starts a new line, which would stretch the row. */
	else if (regs[REG_L2_RESULT] & L2_RESULT_RING && piece < shape.width &&
		 !IS_ALIGNED(weave * piece * HALF_SIZE, DMA_LINE))
		bounds->why = "writes its rows in pieces that are not whole lines";
	else
		ane_h14_touch_tensor(bounds, REG_DEST, shape, weave,
				     ALIGN(weave * shape.width * HALF_SIZE, DMA_LINE));
}

static noinline void ane_h14_bound_stream(struct ane_h14_bounds *bounds, unsigned int core)
{
	const u32 *regs = bounds->task->regs;
	u32 per_round = BIT(FIELD_GET(KIND_CORES_ORDER, regs[REG_KIND]) + regs[REG_LANES]);
	u32 rounds = DIV_ROUND_UP(regs[REG_OUT_CHANNELS], per_round);
	u32 size = regs[REG_STREAM_SIZE(core)];
	u64 end = (u64)regs[REG_STREAM_OFFSET(core)] + size;

	if (!size || !IS_ALIGNED(size, DMA_LINE))
		bounds->why = "has a stream that is not whole lines";

	/* Woven weights are fetched once for each group and round, and the size is that of one. */
	if (regs[REG_KIND] & KIND_WHOLE_ROUNDS) {
		u32 groups = FIELD_GET(GROUPS_COUNT, regs[REG_GROUPS]);
		u32 last_channel = (rounds - 1) * per_round + (core << regs[REG_LANES]);

		end += ane_h14_span(bounds, REG_STREAMS_GROUP, groups) +
		       ane_h14_span(bounds, REG_STREAMS_ROUND, rounds);

		/* A core that is idle in the last round still fetches, past the matrix. */
		if (last_channel >= regs[REG_OUT_CHANNELS])
			end -= min_t(u64, rounds > 1 ? regs[REG_STREAMS_ROUND] : end, SPARE_BYTES);
	} else if (regs[REG_STREAMS_GROUP] || regs[REG_STREAMS_ROUND]) {
		bounds->why = "gives strides to weights that are not woven";
	}

	ane_h14_touch(bounds, REG_STREAMS, end);
}

static void ane_h14_bound_table(struct ane_h14_bounds *bounds)
{
	const struct ane_h14_task *task = bounds->task;

	if (task->regs[REG_TABLE_SIZE] != TABLE_SIZE ||
	    task->regs[REG_TABLE_TWIN] != task->regs[REG_TABLE] ||
	    task->origins[REG_TABLE_TWIN] != task->origins[REG_TABLE])
		bounds->why = "fetches its table in an unknown way";

	ane_h14_touch(bounds, REG_TABLE, TABLE_SIZE);
}

/*
 * Raises the chain's reach to that of task @number, which is understood. Returns
 * NULL, or why one of its accesses has no bound.
 */
const char *ane_h14_bound(const struct ane_h14_task *task, struct ane_chain *chain, u32 number)
{
	struct ane_h14_bounds bounds = { .task = task, .chain = chain, .number = number };
	const u32 *regs = task->regs;

	if (FIELD_GET(L2_ROUTE, regs[REG_L2_SOURCE]) != ROUTE_L2)
		ane_h14_bound_source(&bounds, false);
	if (regs[REG_L2_SOURCE] & L2_SOURCE2_DMA)
		ane_h14_bound_source(&bounds, true);
	if (regs[REG_DEST_DMA] & DMA_ENABLE)
		ane_h14_bound_result(&bounds);
	if (regs[REG_TABLE_DMA] & DMA_ENABLE)
		ane_h14_bound_table(&bounds);

	unrolled_count(CORE_COUNT)
	for (unsigned int core = 0; core < CORE_COUNT; core++)
		if (regs[REG_STREAM_DMA(core)] & DMA_ENABLE)
			ane_h14_bound_stream(&bounds, core);

	return bounds.why;
}
