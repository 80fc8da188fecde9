// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Mistakes in a task that are reported to hang an engine, or that leave one unit
 * waiting for another. On most M2 chips only a reboot ends a hang. There are other
 * ways to cause one, so this guards against accidents and not against malice.
 */

#include <linux/align.h>
#include <linux/minmax.h>

#include "ane_h14_hangs.h"

static bool ane_h14_shapes_agree(const struct ane_h14_task *task)
{
	const u32 *regs = task->regs;
	u32 inputs = FIELD_GET(GROUPS_UNICAST_INPUTS, regs[REG_GROUPS]);
	bool same_size = regs[REG_IN_SIZE] == regs[REG_OUT_SIZE];
	u32 out = regs[REG_OUT_CHANNELS];
	u32 in = regs[REG_IN_CHANNELS];

	if (ane_h14_type(task) != TYPE_NEURAL || FIELD_GET(MAC_MODE, regs[REG_MAC]) == MODE_BYPASS)
		return in == out && (same_size || ane_h14_type(task) == TYPE_POOL);
	if (regs[REG_GROUPS] & GROUPS_UNICAST && (!inputs || (u64)inputs * out > in))
		return false;

	return same_size || ane_h14_has_weights(task);
}

static struct ane_h14_shape ane_h14_source_shape(const struct ane_h14_task *task, bool second)
{
	const u32 *regs = task->regs;
	struct ane_h14_shape shape = ane_h14_shape(regs, regs[REG_IN_CHANNELS], regs[REG_IN_SIZE]);
	u32 routing = regs[REG_ROUTING];
	u32 repeat = second ? FIELD_GET(ROUTING_REPEAT2, routing) :
			      FIELD_GET(ROUTING_REPEAT1, routing);

	if (repeat & REPEAT_CHANNELS)
		shape.channels = 1;
	if (repeat & REPEAT_HEIGHT)
		shape.height = 1;
	if (repeat & REPEAT_WIDTH)
		shape.width = 1;

	/* An offset and a gain for each channel */
	if (second && ane_h14_type(task) == TYPE_GAIN) {
		shape.height = 2;
		shape.width = 1;
	}
	if (routing & (second ? ROUTING_TURN2 : ROUTING_TURN1))
		swap(shape.channels, shape.width);

	return shape;
}

static bool ane_h14_area_fits(const u32 *area, struct ane_h14_shape shape, u32 element_size)
{
	return area[AREA_OFFSET] + (u64)(shape.groups - 1) * area[AREA_GROUP] +
	       (u64)(shape.channels - 1) * area[AREA_CHANNEL] +
	       (u64)(shape.height - 1) * area[AREA_ROW] + shape.width * element_size <= L2_SIZE;
}

/* A tensor that only passes through the L2 is staged in pieces, whose sizes are not all known. */
static bool ane_h14_fits_l2(const struct ane_h14_task *task)
{
	const u32 *regs = task->regs;
	bool bytes = FIELD_GET(ELEMENTS_SOURCE1, regs[REG_ELEMENTS]) == ELEMENT_BYTE;

	if (FIELD_GET(L2_ROUTE, regs[REG_L2_SOURCE]) != ROUTE_DMA &&
	    !ane_h14_area_fits(&regs[REG_L2_AREA1], ane_h14_source_shape(task, false),
			       bytes ? 1 : HALF_SIZE))
		return false;
	if (ane_h14_has_two_sources(task) && !(regs[REG_L2_SOURCE] & L2_SOURCE2_DMA) &&
	    !ane_h14_area_fits(&regs[REG_L2_AREA2], ane_h14_source_shape(task, true), HALF_SIZE))
		return false;

	return FIELD_GET(L2_ROUTE, regs[REG_L2_RESULT]) == ROUTE_DMA ||
	       ane_h14_area_fits(&regs[REG_L2_AREA_RESULT], ane_h14_result_shape(task), HALF_SIZE);
}

/* The bytes of dense weights and biases for @channels outputs of one group. */
static u64 ane_h14_dense_size(const u32 *regs, u32 channels)
{
	u32 window = regs[REG_WINDOW];
	u64 taps = regs[REG_GROUPS] & GROUPS_UNICAST ?
		   FIELD_GET(GROUPS_UNICAST_INPUTS, regs[REG_GROUPS]) : regs[REG_IN_CHANNELS];

	taps *= FIELD_GET(WINDOW_WIDTH, window) * FIELD_GET(WINDOW_HEIGHT, window) *
		FIELD_GET(WINDOW_UPSAMPLE_X, window) * FIELD_GET(WINDOW_UPSAMPLE_Y, window);

	return ALIGN((taps + FIELD_GET(MAC_BIAS, regs[REG_MAC])) * channels * HALF_SIZE, DMA_LINE);
}

static const char *ane_h14_check_stream(const struct ane_h14_task *task, unsigned int core,
					u32 table_size)
{
	const u32 *regs = task->regs;
	u32 packing = regs[REG_WEIGHTS] & (WEIGHTS_ELEMENT | WEIGHTS_PALETTE | WEIGHTS_SPARSE);
	u32 cores = BIT(FIELD_GET(KIND_CORES_ORDER, regs[REG_KIND]));
	u32 groups = FIELD_GET(GROUPS_COUNT, regs[REG_GROUPS]);
	u32 channels = (regs[REG_OUT_CHANNELS] + cores - 1 - core) / cores;
	u32 pixels = FIELD_GET(SIZE_WIDTH, regs[REG_OUT_SIZE]) *
		     FIELD_GET(SIZE_HEIGHT, regs[REG_OUT_SIZE]);
	u32 size = regs[REG_STREAM_SIZE(core)];
	u64 wanted = table_size;

	/* The size of woven weights is that of one round of one group. */
	if (regs[REG_KIND] & KIND_WHOLE_ROUNDS) {
		channels = BIT(regs[REG_LANES]);
		groups = 1;
		if (core * channels >= regs[REG_OUT_CHANNELS])
			return NULL;
	}

	if (!channels)
		return NULL;
	if (!(regs[REG_STREAM_DMA(core)] & DMA_ENABLE))
		return "leaves a core waiting for its coefficients";

	/* Only a task of one work unit uses each weight once, and need not keep it. */
	if (size > groups * CORE_MEMORY_SIZE && pixels > 128)
		return "has more coefficients than a core can hold";

	/* A palette that is only partly loaded could hold the rest of another user's. */
	if (ane_h14_has_weights(task) && packing & WEIGHTS_PALETTE &&
	    size < HALF_SIZE * BIT(FIELD_GET(WEIGHTS_INDEX_BITS, regs[REG_WEIGHTS])))
		return "has a stream that is shorter than its palette";

	/* How long other streams are depends on what they hold, which the client can change. */
	if (ane_h14_has_weights(task) && packing != ELEMENT_HALF)
		return NULL;
	if (ane_h14_has_weights(task))
		wanted += groups * ane_h14_dense_size(regs, channels);

	return size == wanted ? NULL : "fetches more or fewer coefficients than it uses";
}

static const char *ane_h14_check_coefficients(const struct ane_h14_task *task)
{
	const u32 *regs = task->regs;
	bool table = FIELD_GET(MAC_ACTIVATION, regs[REG_MAC]) == ACTIVATION_TABLE;
	u32 table_size = table && !(regs[REG_TABLE_DMA] & DMA_ENABLE) ? TABLE_SIZE : 0;
	u32 cores = BIT(FIELD_GET(KIND_CORES_ORDER, regs[REG_KIND]));
	const char *why = NULL;

	if ((table || ane_h14_has_weights(task)) && !(regs[REG_KERNEL_DMA] & KERNEL_DMA_ENABLE))
		return "leaves a core waiting for its coefficients";
	if (!table_size && !ane_h14_has_weights(task))
		return NULL;

	for (unsigned int core = 0; !why && core < cores; core++)
		why = ane_h14_check_stream(task, core, table_size);

	return why;
}

/* The task is understood. Returns NULL, or the mistake. */
const char *ane_h14_foresee_hang(const struct ane_h14_task *task)
{
	const u32 *regs = task->regs;

	if (!ane_h14_shapes_agree(task))
		return "has a result whose shape does not follow from its source's";
	if (FIELD_GET(L2_RESULT_RING, regs[REG_L2_RESULT]) !=
	    FIELD_GET(DEST_DMA_RING, regs[REG_DEST_DMA]))
		return "has a ring at only one end of its result's DMA";
	if (!ane_h14_fits_l2(task))
		return "runs past the end of the L2";
	if (ane_h14_type(task) != TYPE_NEURAL)
		return NULL;
	if (regs[REG_LANES] > 4 && !(regs[REG_KIND] & KIND_SMALL))
		return "has more lanes than its work unit leaves room for";

	return ane_h14_check_coefficients(task);
}
