// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The program that wipes an M2's engine. A task's registers are reset before the
 * next, which leaves three memories: each core's table and coefficients, and the
 * L2. Every task here reads zeros and makes zeros, and is a form that has run on
 * silicon, at other sizes. Documentation/security.rst gives the evidence.
 */

#include <linux/align.h>
#include <linux/array_size.h>
#include <linux/build_bug.h>

#include "ane_h14_task.h"
#include "ane_h14_wipe.h"

#define WIPE_TASKS		4

/* A layer of MobileNet that fills the cores: 1 x 1, with biases */
#define LAYER_INPUTS		512
#define LAYER_OUTPUTS		1024
#define LAYER_STREAM_SIZE	(LAYER_OUTPUTS / CORE_COUNT * (LAYER_INPUTS + 1) * HALF_SIZE)
#define LAYER_ROW_SKEW		0x30

/* Half of the L2, in rows of one work unit with no gap between them */
#define COPY_SIZE		(L2_SIZE / 2)
#define COPY_WIDTH		128
#define COPY_HEIGHT		(COPY_SIZE / (CORE_COUNT * COPY_WIDTH * HALF_SIZE))

#define TABLE_OFFSET		(CORE_COUNT * LAYER_STREAM_SIZE)
#define TABLE_CHANNELS		512

/* Cache hints, as Apple's compiler gives them to a program's own tensors and constants */
#define INPUT_HINTS		0xe2
#define INPUT_REREAD_HINTS	0xce
#define OUTPUT_HINTS		0xe3
#define CONSTANTS_HINTS		0x02

static_assert(LAYER_STREAM_SIZE >= CORE_MEMORY_SIZE);
static_assert(TABLE_OFFSET + TABLE_SIZE == ANE_H14_WIPE_CONSTANTS_SIZE);
static_assert(ANE_H14_WIPE_INPUT_SIZE == COPY_SIZE);
static_assert(ANE_H14_WIPE_OUTPUT_SIZE == COPY_SIZE);

static void ane_h14_set(struct ane_h14_task *task, unsigned int reg, u32 value)
{
	task->regs[reg] = value;
	task->origins[reg] = ORIGIN_NO_TILE;
}

static void ane_h14_set_address(struct ane_h14_task *task, unsigned int port, u8 tile, u32 offset)
{
	task->regs[port + PORT_LOW] = offset;
	task->origins[port + PORT_LOW] = tile;
	task->origins[port + PORT_HIGH] = tile;
}

static u32 ane_h14_dma(u32 hints, u32 number)
{
	return DMA_ENABLE | FIELD_PREP(DMA_CACHE_HINTS, hints) | FIELD_PREP(DMA_TASK, number);
}

static void ane_h14_enable_kernel_dma(struct ane_h14_task *task, u32 number)
{
	ane_h14_set(task, REG_KERNEL_DMA,
		    KERNEL_DMA_ENABLE | KERNEL_DMA_BIT9 | FIELD_PREP(DMA_TASK, number + 1));
}

/* A copy from the input to the output on all cores, with whole rows staged at the L2's start. */
static void ane_h14_begin_copy(struct ane_h14_task *task, u32 number, u32 channels, u32 height,
			       u32 width)
{
	u32 size = FIELD_PREP(SIZE_HEIGHT, height) | FIELD_PREP(SIZE_WIDTH, width);
	u32 route = ROUTE_DMA | L2_WAITS | L2_DMA_HALVES | FIELD_PREP(L2_DMA_WEAVE, 1);
	u32 format = FORMAT_HALVES | FIELD_PREP(FORMAT_WEAVE, 1);
	u32 row = ALIGN(width * HALF_SIZE, DMA_LINE);
	u32 staged = ALIGN(width * HALF_SIZE, 16);

	ane_h14_task_reset(task);
	ane_h14_set(task, REG_IN_SIZE, size);
	ane_h14_set(task, REG_OUT_SIZE, size);
	ane_h14_set(task, REG_IN_CHANNELS, channels);
	ane_h14_set(task, REG_OUT_CHANNELS, channels);
	ane_h14_set(task, REG_LANES, 0);
	ane_h14_set(task, REG_GROUPS, task->regs[REG_GROUPS] | GROUPS_UNICAST);
	ane_h14_set(task, REG_STRIP, height);
	ane_h14_set(task, REG_KIND, SOURCES_PLAIN | FIELD_PREP(KIND_CORES_ORDER, CORE_ORDER));
	ane_h14_set(task, REG_NEURAL_HINT, NEURAL_HINT_SET);
	ane_h14_set(task, REG_MAC, MAC_USUAL | MAC_NO_WEIGHTS | MODE_BYPASS);
	ane_h14_set(task, REG_POST_SCALE, HALF_ONE);

	ane_h14_set(task, REG_L2_SOURCE, route);
	ane_h14_set(task, REG_L2_AREA1 + AREA_CHANNEL, staged);
	ane_h14_set(task, REG_L2_AREA1 + AREA_ROW, channels * staged);
	ane_h14_set(task, REG_L2_AREA1 + AREA_DEPTH, channels * staged);
	ane_h14_set(task, REG_L2_AREA1 + AREA_GROUP, channels * staged);
	ane_h14_set(task, REG_L2_RESULT, route | L2_RESULT_RING);
	ane_h14_set(task, REG_L2_AREA_RESULT, height * channels * staged);

	ane_h14_set(task, REG_SOURCE1_DMA, ane_h14_dma(INPUT_HINTS, number));
	ane_h14_set(task, REG_SOURCE1_HINTS, INPUT_REREAD_HINTS);
	ane_h14_set_address(task, REG_SOURCE1, ANE_H14_WIPE_INPUT_TILE, 0);
	ane_h14_set(task, REG_SOURCE1 + PORT_PLANE, height * row);
	ane_h14_set(task, REG_SOURCE1_FORMAT, format);

	ane_h14_set(task, REG_DEST_DMA, ane_h14_dma(OUTPUT_HINTS, number) | DEST_DMA_RING);
	ane_h14_set_address(task, REG_DEST, ANE_H14_WIPE_OUTPUT_TILE, 0);
	ane_h14_set(task, REG_DEST + PORT_PLANE, height * row);
	ane_h14_set(task, REG_DEST_FORMAT, format | FORMAT_ZERO_FILL);

	if (height > 1) {
		ane_h14_set(task, REG_SOURCE1 + PORT_ROW, row);
		ane_h14_set(task, REG_DEST + PORT_ROW, row);
	}
}

static void ane_h14_wipe_tables(struct ane_h14_task *task, u32 number)
{
	ane_h14_begin_copy(task, number, TABLE_CHANNELS, 1, 1);
	ane_h14_set(task, REG_WEIGHTS, task->regs[REG_WEIGHTS] | WEIGHTS_BIT16);
	ane_h14_set(task, REG_MAC,
		    task->regs[REG_MAC] | FIELD_PREP(MAC_ACTIVATION, ACTIVATION_TABLE));

	ane_h14_enable_kernel_dma(task, number);
	ane_h14_set(task, REG_TABLE_DMA, ane_h14_dma(CONSTANTS_HINTS, number));
	ane_h14_set(task, REG_TABLE_SIZE, TABLE_SIZE);
	ane_h14_set_address(task, REG_TABLE, TILE_CONSTANTS, TABLE_OFFSET);
	task->regs[REG_TABLE_TWIN] = TABLE_OFFSET;
	task->origins[REG_TABLE_TWIN] = TILE_CONSTANTS;
}

static void ane_h14_wipe_coefficients(struct ane_h14_task *task, u32 number)
{
	u32 *regs = task->regs;

	ane_h14_begin_copy(task, number, LAYER_INPUTS, 1, 1);
	regs[REG_OUT_CHANNELS] = LAYER_OUTPUTS;
	regs[REG_LANES] = 5;
	regs[REG_GROUPS] &= ~GROUPS_UNICAST;
	regs[REG_KIND] |= KIND_SMALL | FIELD_PREP(KIND_UNIT_PREFERRED, 4) |
			  FIELD_PREP(KIND_UNIT_MIN, 4) | FIELD_PREP(KIND_UNIT_MAX, 4);
	regs[REG_MAC] = MAC_USUAL | MAC_BIAS;
	regs[REG_L2_AREA1 + AREA_ROW] += LAYER_ROW_SKEW;
	regs[REG_L2_AREA_RESULT] += LAYER_ROW_SKEW;

	ane_h14_enable_kernel_dma(task, number);
	ane_h14_set_address(task, REG_STREAMS, TILE_CONSTANTS, 0);
	for (unsigned int core = 0; core < CORE_COUNT; core++) {
		ane_h14_set(task, REG_STREAM_DMA(core), ane_h14_dma(CONSTANTS_HINTS, number));
		ane_h14_set(task, REG_STREAM_OFFSET(core), core * LAYER_STREAM_SIZE);
		ane_h14_set(task, REG_STREAM_SIZE(core), LAYER_STREAM_SIZE);
	}
}

/* The source stays in one half of the L2, and the result leaves through the other. */
static void ane_h14_wipe_l2(struct ane_h14_task *task, u32 number, u32 offset)
{
	ane_h14_begin_copy(task, number, CORE_COUNT, COPY_HEIGHT, COPY_WIDTH);
	task->regs[REG_L2_SOURCE] = (task->regs[REG_L2_SOURCE] & ~L2_ROUTE) | ROUTE_DMA_AND_L2;
	ane_h14_set(task, REG_L2_AREA1, offset);
	ane_h14_set(task, REG_L2_AREA_RESULT, COPY_SIZE - offset);
}

/* Writes a record for each run of plain registers, or else for each address. Returns the end. */
static u32 *ane_h14_encode(const struct ane_h14_task *task, u32 *at, bool addresses)
{
	/* That of Apple's compiler */
	static const u16 order[] = { 0x1900, 0, 0x1100, 0x500, 0x900, 0xd00, 0x1500 };

	for (unsigned int i = 0; i < ARRAY_SIZE(order); i++) {
		const struct ane_h14_block *block = &ane_h14_blocks[BLOCK(order[i])];
		u8 previous = ORIGIN_RESET;
		u32 *head = NULL;

		for (unsigned int reg = block->first; reg < block->end; reg++) {
			u8 origin = task->origins[reg];
			bool is_address = origin != ORIGIN_NO_TILE;
			bool continues = origin == previous;

			previous = origin;
			if (origin == ORIGIN_RESET || is_address != addresses)
				continue;

			if (continues) {
				*head += FIELD_PREP(RECORD_EXTRA_VALUES, 1);
			} else {
				head = at++;
				*head = order[i] / sizeof(u32) + reg - block->first;
				if (addresses)
					*head |= RECORD_ADDRESS | FIELD_PREP(RECORD_TILE, origin);
			}
			*at++ = task->regs[reg];
		}
	}

	return at;
}

static void ane_h14_append(struct ane_chain *chain, struct ane_h14_task *task)
{
	u32 *header = chain->words + ALIGN(chain->size / sizeof(u32), TASK_ALIGN_WORDS);
	bool last = chain->count == WIPE_TASKS - 1;
	u32 *addresses, *end;

	if (last)
		ane_h14_set(task, REG_KERNEL_DMA,
			    task->regs[REG_KERNEL_DMA] | KERNEL_DMA_LAST_TASK);

	/* Apple's compiler adds filler so that no task ends in the last 16 bytes of a line. */
	addresses = ane_h14_encode(task, header + TASK_HEADER_WORDS, false);
	for (;;) {
		end = ane_h14_encode(task, addresses, true);
		if (ALIGN(end - chain->words, TASK_ALIGN_WORDS) * sizeof(u32) % DMA_LINE)
			break;

		*addresses++ = FILLER_ADDRESS / sizeof(u32);
		*addresses++ = FILLER_VALUE;
	}

	header[TASK_ID] = chain->count | FIELD_PREP(TASK_ID_WORDS, end - header);
	header[TASK_EVENTS] = (chain->count ? 0 : TASK_EVENTS_FIRST) |
			      (last ? TASK_EVENTS_LAST : 0);
	header[TASK_DEBUG_EVENTS] = TASK_DEBUG_USUAL;
	header[TASK_FLAGS] = TASK_FLAGS_ALWAYS | FIELD_PREP(TASK_FLAGS_POWER, CORE_ORDER + 1);

	chain->size = (end - chain->words) * sizeof(u32);
	chain->count++;
}

void ane_h14_write_wipe(struct ane_chain *chain)
{
	struct ane_h14_task task;

	chain->size = ANE_H14_FIRST_TASK;
	chain->count = 0;
	chain->first_size = 0;

	ane_h14_wipe_tables(&task, chain->count);
	ane_h14_append(chain, &task);

	ane_h14_wipe_coefficients(&task, chain->count);
	ane_h14_append(chain, &task);

	for (u32 offset = 0; offset < L2_SIZE; offset += COPY_SIZE) {
		ane_h14_wipe_l2(&task, chain->count, offset);
		ane_h14_append(chain, &task);
	}
}

/* The table is a clamp from 0 to 0, since one of nothing but zeros has never been run. */
void ane_h14_write_wipe_constants(void *constants)
{
	enum { LEFT_SLOPE = 37, RIGHT_SLOPE = 39, SHIFT = 41, MODE = 42 };
	u16 *table = constants + TABLE_OFFSET;

	table[LEFT_SLOPE] = HALF_ONE;
	table[RIGHT_SLOPE] = HALF_ONE;
	table[SHIFT] = 0x40;
	table[MODE] = 1;
}
