// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * What an M2 task's words mean. A task is understood if each bit that it sets has
 * a known effect on addressing, or is one that Apple's compiler sets too. Functions
 * that return a string return NULL, or what is not understood.
 */

#include <linux/bitops.h>
#include <linux/limits.h>
#include <linux/unroll.h>

#include "ane_h14_task.h"

const struct ane_h14_block ane_h14_blocks[BLOCK_COUNT] = {
	[BLOCK(0x0000)] = { COMMON_REG(0x0000), L2_REG(0x500) },
	[BLOCK(0x0500)] = { L2_REG(0x500), PLANAR_REG(0x900) },
	[BLOCK(0x0900)] = { PLANAR_REG(0x900), NEURAL_REG(0xd00) },
	[BLOCK(0x0d00)] = { NEURAL_REG(0xd00), SOURCE_REG(0x1100) },
	[BLOCK(0x1100)] = { SOURCE_REG(0x1100), DEST_REG(0x1500) },
	[BLOCK(0x1500)] = { DEST_REG(0x1500), KERNEL_REG(0x1900) },
	[BLOCK(0x1900)] = { KERNEL_REG(0x1900), REG_COUNT },
	[BLOCK(0x1a00)] = { KERNEL_REG(0x1a00), REG_COUNT },
};

/*
 * The engine resets its registers before each task, so a task inherits these and
 * nothing from another. They are deduced from what Apple's compiler leaves out. It
 * never leaves out an address or a stride that matters, so theirs are unknown, and
 * the bounds look at &ane_h14_task.origins before they trust one.
 */
static const u32 ane_h14_reset_values[REG_COUNT] = {
	[REG_IN_SIZE] = 256 << 16 | 256,
	[REG_OUT_SIZE] = 256 << 16 | 256,
	[REG_IN_DEPTH] = 1,
	[REG_OUT_DEPTH] = 1,
	[REG_ELEMENTS] = ELEMENT_HALF << 4 | ELEMENT_HALF << 2 | ELEMENT_HALF,
	[REG_IN_CHANNELS] = 16,
	[REG_OUT_CHANNELS] = 16,
	[REG_LANES] = 3,
	[REG_WINDOW] = WINDOW_POINT,
	[REG_GROUPS] = 1 << 16 | 1,
	[REG_KIND] = SOURCES_PLAIN,
	[REG_WEIGHTS] = 8 << 4 | ELEMENT_HALF,
	[REG_STREAM_SIZE(0) ... REG_STREAM_SIZE(CORE_COUNT - 1)] = DMA_LINE,
};

#define KNOWN_READ_HINTS	0xee0
#define KNOWN_WRITE_HINTS	0xef0
#define KNOWN_REREAD_HINTS	0xee
#define KNOWN_POWER_HINTS	0x7
/* Reduction, operation, ReLU, absolute value, finish, negations and the use of source 2 */
#define KNOWN_PLANAR_OP		0xd307f
#define KNOWN_REPEATS		(REPEAT_WIDTH | REPEAT_HEIGHT | REPEAT_CHANNELS)
#define KNOWN_ROUTE		(L2_ROUTE | L2_WAITS | L2_DMA_HALVES | L2_DMA_WEAVE)

/* The bits that a task may set. A register that is not listed takes only 0. */
static const u32 ane_h14_known_bits[REG_COUNT] = {
	[REG_IN_SIZE] = SIZE_WIDTH | SIZE_HEIGHT,
	[REG_OUT_SIZE] = SIZE_WIDTH | SIZE_HEIGHT,
	[REG_IN_DEPTH] = 1,
	[REG_OUT_DEPTH] = 1,
	[REG_ELEMENTS] = ELEMENT_HALF << 4 | ELEMENT_HALF << 2 | ELEMENT_HALF,
	[REG_IN_CHANNELS] = CHANNELS_COUNT,
	[REG_OUT_CHANNELS] = CHANNELS_COUNT,
	[REG_LANES] = LANES_ORDER,
	[REG_WINDOW] = WINDOW_WIDTH | WINDOW_HEIGHT | WINDOW_STRIDE_X | WINDOW_STRIDE_Y |
		       WINDOW_PAD_X | WINDOW_PAD_Y | WINDOW_UPSAMPLE_X | WINDOW_UPSAMPLE_Y,
	[REG_GROUPS] = GROUPS_COUNT | GROUPS_UNICAST | GROUPS_UNICAST_INPUTS,
	[REG_STRIP] = STRIP_HEIGHT,
	[REG_PATCH] = PATCH_WIDTH_ORDER | PATCH_HEIGHT_ORDER,
	[REG_ROUTING] = KNOWN_REPEATS << 4 | KNOWN_REPEATS | ROUTING_TURN1 | ROUTING_TURN2 |
			ROUTING_TURN_RESULT,
	[REG_KIND] = KIND_SOURCES | KIND_SMALL | KIND_TYPE | KIND_UNIT_PREFERRED | KIND_UNIT_MIN |
		     KIND_UNIT_MAX | KIND_CORES_ORDER | KIND_TURN | KIND_WHOLE_ROUNDS,
	[REG_NEURAL_HINT] = NEURAL_HINT_SET,
	[REG_POWER_HINT] = KNOWN_POWER_HINTS,

	[REG_PADDING] = PADDING_MODE,
	[REG_L2_SOURCE] = KNOWN_ROUTE | L2_SOURCE_FOLLOWS | L2_SOURCE2_DMA,
	[REG_L2_AREA1 ... REG_L2_AREA2 + AREA_GROUP] = L2_SIZE - 1,
	[REG_L2_RESULT] = KNOWN_ROUTE | L2_RESULT_RING,
	[REG_L2_AREA_RESULT ... REG_L2_AREA_RESULT + AREA_GROUP] = L2_SIZE - 1,

	[REG_PLANAR_OP] = KNOWN_PLANAR_OP,
	[REG_PLANAR_SCALE ... REG_PLANAR_FINAL_SCALE] = U32_MAX,

	[REG_WEIGHTS] = WEIGHTS_ELEMENT | WEIGHTS_PALETTE | WEIGHTS_INDEX_BITS | WEIGHTS_SPARSE |
			WEIGHTS_HINTS | WEIGHTS_BIT16,
	[REG_MAC] = MAC_MODE | MAC_NO_WEIGHTS | MAC_BIAS | MAC_USUAL | MAC_ACTIVATION |
		    MAC_BILINEAR,
	[REG_ACCUMULATOR_BIAS] = U16_MAX,
	[REG_POST_SCALE] = U16_MAX,

	[REG_SOURCE1_DMA] = DMA_ENABLE | KNOWN_READ_HINTS | DMA_TASK | SOURCE_DMA_WAIT,
	[REG_SOURCE2_DMA] = KNOWN_READ_HINTS | DMA_TASK | SOURCE_DMA_WAIT,
	[REG_SOURCE1_HINTS ... REG_SOURCE2_HINTS] = KNOWN_REREAD_HINTS,
	[REG_SOURCE1 ... REG_SOURCE2 + PORT_GROUP] = U32_MAX,
	[REG_SOURCE1_FORMAT ... REG_SOURCE2_FORMAT] = FORMAT_HALVES | FORMAT_WEAVE,

	[REG_DEST_DMA] = DMA_ENABLE | KNOWN_WRITE_HINTS | DMA_TASK | DEST_DMA_RING | DEST_DMA_WAITS,
	[REG_DEST ... REG_DEST + PORT_GROUP] = U32_MAX,
	[REG_DEST_FORMAT] = FORMAT_HALVES | FORMAT_ZERO_FILL | FORMAT_WEAVE,
	[REG_FILLER] = FILLER_VALUE,

	[REG_KERNEL_DMA] = KERNEL_DMA_SPARSE | KERNEL_DMA_ENABLE | KERNEL_DMA_LAST_TASK |
			   KERNEL_DMA_BIT9 | DMA_TASK,
	[REG_STREAMS ... REG_STREAMS_ROUND] = U32_MAX,
	[REG_STREAM_DMA(0) ... REG_STREAM_DMA(CORE_COUNT - 1)] =
		DMA_ENABLE | KNOWN_READ_HINTS | DMA_TASK,
	[REG_STREAM_OFFSET(0) ... REG_STREAM_SIZE(CORE_COUNT - 1)] = U32_MAX,
	[REG_SPARE_DMA(0) ... REG_SPARE_DMA(2)] = KNOWN_READ_HINTS | DMA_TASK,
	[REG_TABLE_DMA] = DMA_ENABLE | KNOWN_READ_HINTS | DMA_TASK,
	[REG_TABLE_TWIN] = U32_MAX,
	[REG_TABLE ... REG_TABLE + PORT_HIGH] = U32_MAX,
	[REG_TABLE_SIZE] = TABLE_SIZE | DMA_LINE,
};

/* How many registers from each on make an address, to which a record may add a tile's base */
static const u8 ane_h14_address_words[REG_COUNT] = {
	[REG_SOURCE1] = 2,
	[REG_SOURCE2] = 2,
	[REG_DEST] = 2,
	[REG_STREAMS] = 2,
	[REG_TABLE] = 2,
	[REG_TABLE_TWIN] = 1,
};

static const u32 ane_h14_known_header_bits[TASK_HEADER_WORDS] = {
	[TASK_ID] = TASK_ID_NUMBER | TASK_ID_WORDS,
	[TASK_COST] = U32_MAX,
	[TASK_EVENTS] = TASK_EVENTS_FIRST | TASK_EVENTS_LAST,
	[TASK_DEBUG_EVENTS] = TASK_DEBUG_USUAL,
	[TASK_LIVE] = U32_MAX,
	[TASK_FLAGS] = TASK_FLAGS_EXTRA_WORD | TASK_FLAGS_POWER,
};

void ane_h14_task_reset(struct ane_h14_task *task)
{
	/* Unrolled, the stores merge, and cost much less than the memset() of an assignment. */
	unrolled_count(REG_COUNT)
	for (int i = 0; i < REG_COUNT; i++)
		task->regs[i] = ane_h14_reset_values[i];

	unrolled_count(REG_COUNT)
	for (int i = 0; i < REG_COUNT; i++)
		task->origins[i] = ORIGIN_RESET;
}

/* Whether one block has all @count registers from that with @number. If so, gives its index. */
static __always_inline bool ane_h14_find_registers(size_t number, size_t count, size_t *reg)
{
	const struct ane_h14_block *block;

	if (number / BLOCK_WORDS >= BLOCK_COUNT)
		return false;

	block = &ane_h14_blocks[number / BLOCK_WORDS];
	*reg = block->first + number % BLOCK_WORDS;

	return *reg + count <= block->end;
}

/* Whether an address record for these registers can only lead to reads. */
bool ane_h14_is_read_address(u32 address, u32 count)
{
	size_t reg;

	return ane_h14_find_registers(address / sizeof(u32), count, &reg) && reg != REG_DEST &&
	       count <= ane_h14_address_words[reg];
}

static const char ane_h14_cut_short[] = "ends inside a record";
static const char ane_h14_unknown_register[] = "writes a register whose effect is unknown";
static const char ane_h14_unknown_bit[] = "sets a bit whose effect is unknown";

static bool ane_h14_has_more_bits(unsigned long mask, size_t count)
{
	while (mask && count--)
		mask &= mask - 1;

	return mask;
}

/*
 * A record whose head has a mask of registers. Moves @at past it, if it is understood.
 * The loops here and in the next function are half of the cost of loading a program.
 */
static const char *ane_h14_apply_scatter(struct ane_h14_task *task, const u32 **at, const u32 *end)
{
	const u32 *word = *at;
	u32 head = *word++;
	unsigned long chosen = FIELD_GET(RECORD_MASK, head) << 1 | 1;
	unsigned long span = __fls(chosen) + 1;
	const u32 *known;
	size_t first;
	u8 *origins;
	u32 *regs;

	if (!ane_h14_find_registers(FIELD_GET(RECORD_REGISTER, head), span, &first))
		return ane_h14_unknown_register;
	if (unlikely(word + span > end) && ane_h14_has_more_bits(chosen, end - word))
		return ane_h14_cut_short;

	known = ane_h14_known_bits + first;
	origins = task->origins + first;
	regs = task->regs + first;

	for (size_t i = 0;; i = __ffs(chosen)) {
		u32 value = *word++;

		if (unlikely(value & ~known[i]))
			return ane_h14_unknown_bit;

		regs[i] = value;
		origins[i] = ORIGIN_NO_TILE;
		chosen &= chosen - 1;
		if (!chosen)
			break;
	}

	*at = word;
	return NULL;
}

/* The same for one that sets consecutive registers, to values or to an address in a tile. */
static const char *ane_h14_apply_run(struct ane_h14_task *task, struct ane_chain *chain,
				     const u32 **at, const u32 *end)
{
	const u32 *word = *at;
	u32 head = *word++;
	size_t count = FIELD_GET(RECORD_EXTRA_VALUES, head) + 1;
	u32 extras = head & ~(RECORD_REGISTER | RECORD_EXTRA_VALUES);
	const u32 *next = word + count;
	u32 origin = ORIGIN_NO_TILE;
	size_t reg;

	if (extras && (extras & ~RECORD_TILE) != RECORD_ADDRESS)
		return "has a record of an unknown kind";
	if (!ane_h14_find_registers(FIELD_GET(RECORD_REGISTER, head), count, &reg))
		return ane_h14_unknown_register;
	if (next > end)
		return ane_h14_cut_short;

	if (extras) {
		origin = FIELD_GET(RECORD_TILE, head);
		if (!origin || origin >= ANE_CHAIN_TILES || count > ane_h14_address_words[reg])
			return "adds a tile's base to a register that is no address";

		chain->used |= BIT(origin);
		if (reg == REG_DEST)
			chain->written |= BIT(origin);
	}

	do {
		u32 value = *word++;

		if (unlikely(value & ~ane_h14_known_bits[reg]))
			return ane_h14_unknown_bit;

		task->regs[reg] = value;
		task->origins[reg++] = origin;
	} while (word != next);

	*at = word;
	return NULL;
}

/*
 * Applies the records from @at to @end, which can be any words, and notes in @chain
 * the tiles that they name. Leaves @at at the first that is not understood.
 */
const char *ane_h14_task_apply(struct ane_h14_task *task, struct ane_chain *chain, const u32 **at,
			       const u32 *end)
{
	const u32 *record = *at;
	const char *why = NULL;

	while (!why && record < end)
		why = *record & RECORD_SCATTER ? ane_h14_apply_scatter(task, &record, end) :
						 ane_h14_apply_run(task, chain, &record, end);

	*at = record;
	return why;
}

static bool ane_h14_header_is_known(const u32 *header)
{
	u32 flags = header[TASK_FLAGS];
	bool extra = (flags & TASK_FLAGS_EXTRA_WORD) == TASK_FLAGS_EXTRA_WORD;
	u32 unknown = extra ? header[TASK_DEPENDENCY] & ~TASK_ID_NUMBER : 0;

	unrolled_count(TASK_HEADER_WORDS)
	for (int i = 0; i < TASK_HEADER_WORDS; i++)
		unknown |= header[i] & ~ane_h14_known_header_bits[i];

	return !unknown && flags & TASK_FLAGS_ALWAYS &&
	       FIELD_GET(TASK_FLAGS_POWER, flags) <= CORE_ORDER + 1;
}

/* The engine may well take 0 for one more than the greatest size. */
static bool ane_h14_has_empty_size(const u32 *regs)
{
	return !(regs[REG_IN_SIZE] & SIZE_WIDTH) || !(regs[REG_IN_SIZE] & SIZE_HEIGHT) ||
	       !(regs[REG_OUT_SIZE] & SIZE_WIDTH) || !(regs[REG_OUT_SIZE] & SIZE_HEIGHT) ||
	       !regs[REG_IN_DEPTH] || !regs[REG_OUT_DEPTH] || !regs[REG_IN_CHANNELS] ||
	       !regs[REG_OUT_CHANNELS] || !(regs[REG_GROUPS] & GROUPS_COUNT) || !regs[REG_STRIP];
}

/* Three registers say where the sources are, and it is not known which of them a DMA obeys. */
static bool ane_h14_routes_agree(const struct ane_h14_task *task)
{
	const u32 *regs = task->regs;
	u32 from = FIELD_GET(L2_ROUTE, regs[REG_L2_SOURCE]);
	u32 to = FIELD_GET(L2_ROUTE, regs[REG_L2_RESULT]);
	bool second = regs[REG_L2_SOURCE] & L2_SOURCE2_DMA;
	bool first = from != ROUTE_L2;
	u32 sources = SOURCES_PLAIN;

	if (second)
		sources = first ? SOURCES_BOTH_DMA : SOURCES_SECOND_DMA;

	return from <= ROUTE_DMA && (!second || ane_h14_has_two_sources(task)) &&
	       FIELD_GET(KIND_SOURCES, regs[REG_KIND]) == sources &&
	       FIELD_GET(DMA_ENABLE, regs[REG_SOURCE1_DMA]) == (first || second) &&
	       to == (regs[REG_DEST_DMA] & DMA_ENABLE ? ROUTE_DMA : ROUTE_L2);
}

/* Along one axis, every window touches the source, so the padding is that of known tasks. */
static bool ane_h14_axis_is_known(u32 in, u32 out, u32 window, u32 stride, u32 pad, u32 upsample)
{
	return stride >= 1 && stride <= 2 && upsample >= 1 && upsample <= 2 && pad < window &&
	       (out - 1) * stride < pad + in;
}

static bool ane_h14_window_is_known(const struct ane_h14_task *task)
{
	u32 window = task->regs[REG_WINDOW];
	u32 in = task->regs[REG_IN_SIZE];
	u32 out = task->regs[REG_OUT_SIZE];
	bool upsamples = (window ^ WINDOW_POINT) & (WINDOW_UPSAMPLE_X | WINDOW_UPSAMPLE_Y);

	if (!ane_h14_has_weights(task) && ane_h14_type(task) != TYPE_POOL)
		return window == WINDOW_POINT;
	if (upsamples && (ane_h14_type(task) == TYPE_POOL ||
			  task->regs[REG_KIND] & (KIND_TURN | KIND_WHOLE_ROUNDS)))
		return false;

	return ane_h14_axis_is_known(FIELD_GET(SIZE_WIDTH, in), FIELD_GET(SIZE_WIDTH, out),
				     FIELD_GET(WINDOW_WIDTH, window),
				     FIELD_GET(WINDOW_STRIDE_X, window),
				     FIELD_GET(WINDOW_PAD_X, window),
				     FIELD_GET(WINDOW_UPSAMPLE_X, window)) &&
	       ane_h14_axis_is_known(FIELD_GET(SIZE_HEIGHT, in), FIELD_GET(SIZE_HEIGHT, out),
				     FIELD_GET(WINDOW_HEIGHT, window),
				     FIELD_GET(WINDOW_STRIDE_Y, window),
				     FIELD_GET(WINDOW_PAD_Y, window),
				     FIELD_GET(WINDOW_UPSAMPLE_Y, window));
}

static bool ane_h14_neural_is_known(const u32 *regs)
{
	u32 mode = FIELD_GET(MAC_MODE, regs[REG_MAC]);
	u32 kind = regs[REG_KIND];

	return (mode == MODE_CONVOLVE || mode == MODE_MAXIMUM || mode == MODE_BYPASS) &&
	       FIELD_GET(MAC_ACTIVATION, regs[REG_MAC]) <= ACTIVATION_TABLE &&
	       FIELD_GET(KIND_CORES_ORDER, kind) <= CORE_ORDER && regs[REG_LANES] <= 5 &&
	       FIELD_GET(KIND_UNIT_MAX, kind) <= 4 &&
	       FIELD_GET(KIND_UNIT_MIN, kind) <= FIELD_GET(KIND_UNIT_MAX, kind) &&
	       FIELD_GET(KIND_UNIT_PREFERRED, kind) <= FIELD_GET(KIND_UNIT_MAX, kind) &&
	       !regs[REG_PATCH] && !regs[REG_ROUTING];
}

static bool ane_h14_planar_is_known(const u32 *regs)
{
	u32 patch = FIELD_GET(PATCH_WIDTH_ORDER, regs[REG_PATCH]);

	return FIELD_GET(KIND_TYPE, regs[REG_KIND]) <= TYPE_BINARY_REDUCE &&
	       !(regs[REG_KIND] & ~(KIND_SOURCES | KIND_TYPE)) && patch >= 4 && patch <= 9;
}

/* Looks at the header, and at the values that the records have left, taken together. */
const char *ane_h14_task_vet(const struct ane_h14_task *task, const u32 *header)
{
	const u32 *regs = task->regs;

	if (!ane_h14_header_is_known(header))
		return "has a header whose effect is unknown";
	if (ane_h14_has_empty_size(regs))
		return "has a size of 0";
	if (ane_h14_type(task) == TYPE_NEURAL ? !ane_h14_neural_is_known(regs) :
						!ane_h14_planar_is_known(regs))
		return "is of an unknown kind";
	if (!ane_h14_routes_agree(task))
		return "enables other DMAs than its routes need";
	if (!ane_h14_window_is_known(task))
		return "has a window whose effect is unknown";

	return NULL;
}
