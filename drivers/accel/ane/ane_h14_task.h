/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_TASK_H
#define ANE_H14_TASK_H

/* The words of an M2 task, and the registers that they set. */

#include <linux/bitfield.h>
#include <linux/bits.h>
#include <linux/minmax.h>
#include <linux/types.h>

#include "ane_chain.h"

/* The stream opens with bytes that are no task. */
#define ANE_H14_FIRST_TASK	16

#define TASK_ALIGN_WORDS	4
#define TILE_CONSTANTS		1

/* The unit of every DMA, in bytes */
#define DMA_LINE		64
#define L2_SIZE			0x200000
#define CORE_ORDER		4
#define CORE_COUNT		16
#define CORE_MEMORY_SIZE	0x10000
#define TABLE_SIZE		0x80
#define HALF_SIZE		2
#define HALF_ONE		0x3c00

/* Words of a task's header */
#define TASK_ID			0
#define   TASK_ID_NUMBER	GENMASK(15, 0)
#define   TASK_ID_WORDS		GENMASK(26, 16)
#define TASK_COST		1
#define TASK_EVENTS		2
#define   TASK_EVENTS_FIRST	0x08
#define   TASK_EVENTS_LAST	0x22
#define TASK_DEBUG_EVENTS	4
#define   TASK_DEBUG_USUAL	0xfff868
#define TASK_LIVE		6
#define TASK_FLAGS		7
#define   TASK_FLAGS_ALWAYS	BIT(0)
#define   TASK_FLAGS_EXTRA_WORD	GENMASK(1, 0)
#define   TASK_FLAGS_POWER	GENMASK(18, 16)
#define TASK_HEADER_WORDS	8
/* The extra word: the number of the task that wrote this one's coefficients */
#define TASK_DEPENDENCY		8

/* The head of a record */
#define RECORD_REGISTER		GENMASK(14, 0)
#define RECORD_SCATTER		BIT(31)
#define   RECORD_MASK		GENMASK(30, 15)
#define RECORD_EXTRA_VALUES	GENMASK(20, 15)
#define RECORD_ADDRESS		BIT(29)
#define   RECORD_TILE		GENMASK(28, 23)

/* A register's name is its index in &struct ane_h14_task, where the blocks lie end to end. */
#define COMMON_REG(address)	((address) / 4)
#define L2_REG(address)		(COMMON_REG(0x4c) + ((address) - 0x500) / 4)
#define PLANAR_REG(address)	(L2_REG(0x564) + ((address) - 0x900) / 4)
#define NEURAL_REG(address)	(PLANAR_REG(0x914) + ((address) - 0xd00) / 4)
#define SOURCE_REG(address)	(NEURAL_REG(0xd14) + ((address) - 0x1100) / 4)
#define DEST_REG(address)	(SOURCE_REG(0x11d4) + ((address) - 0x1500) / 4)
#define KERNEL_REG(address)	(DEST_REG(0x1528) + ((address) - 0x1900) / 4)
#define REG_COUNT		KERNEL_REG(0x1a18)

#define REG_IN_SIZE		COMMON_REG(0x00)
#define REG_OUT_SIZE		COMMON_REG(0x14)
#define   SIZE_WIDTH		GENMASK(14, 0)
#define   SIZE_HEIGHT		GENMASK(30, 16)
#define REG_IN_DEPTH		COMMON_REG(0x04)
#define REG_OUT_DEPTH		COMMON_REG(0x18)
#define REG_ELEMENTS		COMMON_REG(0x08)
#define   ELEMENTS_SOURCE1	GENMASK(1, 0)
#define   ELEMENTS_SOURCE2	GENMASK(3, 2)
#define   ELEMENTS_RESULT	GENMASK(5, 4)
#define     ELEMENT_BYTE	0
#define     ELEMENT_HALF	2
#define REG_IN_CHANNELS		COMMON_REG(0x0c)
#define REG_OUT_CHANNELS	COMMON_REG(0x10)
#define   CHANNELS_COUNT	GENMASK(16, 0)
/* log2 of the channels that a core computes at once */
#define REG_LANES		COMMON_REG(0x1c)
#define   LANES_ORDER		GENMASK(2, 0)
#define REG_WINDOW		COMMON_REG(0x20)
#define   WINDOW_WIDTH		GENMASK(5, 0)
#define   WINDOW_HEIGHT		GENMASK(11, 6)
#define   WINDOW_STRIDE_X	GENMASK(14, 13)
#define   WINDOW_STRIDE_Y	GENMASK(16, 15)
#define   WINDOW_PAD_X		GENMASK(21, 17)
#define   WINDOW_PAD_Y		GENMASK(26, 22)
#define   WINDOW_UPSAMPLE_X	GENMASK(29, 28)
#define   WINDOW_UPSAMPLE_Y	GENMASK(31, 30)
/* 1 x 1, with no stride, padding or upsampling */
#define   WINDOW_POINT		0x5000a041
#define REG_GROUPS		COMMON_REG(0x28)
#define   GROUPS_COUNT		GENMASK(12, 0)
#define   GROUPS_UNICAST	BIT(14)
#define   GROUPS_UNICAST_INPUTS	GENMASK(31, 16)
/* The rows that the engine takes at a time */
#define REG_STRIP		COMMON_REG(0x2c)
#define   STRIP_HEIGHT		GENMASK(14, 0)
#define REG_PATCH		COMMON_REG(0x30)
#define   PATCH_WIDTH_ORDER	GENMASK(3, 0)
#define   PATCH_HEIGHT_ORDER	GENMASK(7, 4)
#define REG_ROUTING		COMMON_REG(0x34)
#define   ROUTING_REPEAT1	GENMASK(3, 0)
#define   ROUTING_REPEAT2	GENMASK(7, 4)
#define     REPEAT_WIDTH	BIT(0)
#define     REPEAT_HEIGHT	BIT(1)
#define     REPEAT_CHANNELS	BIT(3)
#define   ROUTING_TURN1		BIT(8)
#define   ROUTING_TURN2		BIT(9)
#define   ROUTING_TURN_RESULT	BIT(10)
#define REG_KIND		COMMON_REG(0x38)
#define   KIND_SOURCES		GENMASK(1, 0)
#define     SOURCES_PLAIN	1
#define     SOURCES_SECOND_DMA	2
#define     SOURCES_BOTH_DMA	3
#define   KIND_SMALL		BIT(2)
#define   KIND_TYPE		GENMASK(7, 4)
/* log2 of a work unit's height: the preferred, the least and the greatest */
#define   KIND_UNIT_PREFERRED	GENMASK(10, 8)
#define   KIND_UNIT_MIN		GENMASK(14, 12)
#define   KIND_UNIT_MAX		GENMASK(18, 16)
#define   KIND_CORES_ORDER	GENMASK(21, 19)
#define   KIND_TURN		BIT(28)
#define   KIND_WHOLE_ROUNDS	BIT(29)
#define REG_NEURAL_HINT		COMMON_REG(0x3c)
#define   NEURAL_HINT_SET	BIT(20)
#define REG_POWER_HINT		COMMON_REG(0x40)

#define REG_PADDING		L2_REG(0x500)
#define   PADDING_MODE		GENMASK(3, 2)
#define REG_L2_SOURCE		L2_REG(0x504)
#define REG_L2_RESULT		L2_REG(0x530)
#define   L2_ROUTE		GENMASK(1, 0)
#define     ROUTE_L2		0
#define     ROUTE_DMA_AND_L2	1
#define     ROUTE_DMA		2
#define   L2_SOURCE_FOLLOWS	GENMASK(3, 2)
#define   L2_RESULT_RING	BIT(3)
#define   L2_WAITS		(BIT(4) | BIT(5) | BIT(20) | BIT(22))
#define   L2_DMA_HALVES		BIT(6)
#define   L2_DMA_WEAVE		GENMASK(11, 8)
#define   L2_SOURCE2_DMA	BIT(24)
/* Each area of the L2 has five registers. */
#define REG_L2_AREA1		L2_REG(0x508)
#define REG_L2_AREA2		L2_REG(0x51c)
#define REG_L2_AREA_RESULT	L2_REG(0x534)
#define   AREA_OFFSET		0
#define   AREA_CHANNEL		1
#define   AREA_ROW		2
#define   AREA_DEPTH		3
#define   AREA_GROUP		4

#define REG_PLANAR_OP		PLANAR_REG(0x900)
#define REG_PLANAR_SCALE	PLANAR_REG(0x904)
#define REG_PLANAR_FINAL_SCALE	PLANAR_REG(0x90c)

#define REG_WEIGHTS		NEURAL_REG(0xd00)
#define   WEIGHTS_ELEMENT	GENMASK(1, 0)
#define   WEIGHTS_PALETTE	BIT(2)
#define   WEIGHTS_INDEX_BITS	GENMASK(7, 4)
#define   WEIGHTS_SPARSE	BIT(8)
#define   WEIGHTS_HINTS		(BIT(12) | BIT(14))
/* Set with a table that is fetched by itself, and with weights that a task wrote */
#define   WEIGHTS_BIT16		BIT(16)
#define REG_MAC			NEURAL_REG(0xd04)
#define   MAC_MODE		GENMASK(2, 0)
#define     MODE_CONVOLVE	0
#define     MODE_MAXIMUM	3
#define     MODE_BYPASS		4
#define   MAC_NO_WEIGHTS	BIT(3)
#define   MAC_BIAS		BIT(4)
#define   MAC_USUAL		0x101c00
#define   MAC_ACTIVATION	GENMASK(17, 16)
#define     ACTIVATION_TABLE	2
#define   MAC_BILINEAR		BIT(18)
#define REG_ACCUMULATOR_BIAS	NEURAL_REG(0xd0c)
#define REG_POST_SCALE		NEURAL_REG(0xd10)

/* The register that enables each DMA */
#define   DMA_ENABLE		BIT(0)
#define   DMA_CACHE_HINTS	GENMASK(11, 4)
#define   DMA_TASK		GENMASK(23, 16)
/* The registers of a tensor in memory */
#define   PORT_LOW		0
#define   PORT_HIGH		1
#define   PORT_ROW		2
#define   PORT_PLANE		3
#define   PORT_DEPTH		4
#define   PORT_GROUP		5
/* Its format */
#define   FORMAT_HALVES		0x2031
#define   FORMAT_ZERO_FILL	GENMASK(21, 20)
#define   FORMAT_WEAVE		GENMASK(27, 24)

#define REG_SOURCE1_DMA		SOURCE_REG(0x1100)
#define REG_SOURCE2_DMA		SOURCE_REG(0x1104)
#define   SOURCE_DMA_WAIT	BIT(28)
#define REG_SOURCE1_HINTS	SOURCE_REG(0x1108)
#define REG_SOURCE2_HINTS	SOURCE_REG(0x110c)
#define REG_SOURCE1		SOURCE_REG(0x1110)
#define REG_SOURCE2		SOURCE_REG(0x1128)
#define REG_SOURCE1_FORMAT	SOURCE_REG(0x1150)
#define REG_SOURCE2_FORMAT	SOURCE_REG(0x1154)

#define REG_DEST_DMA		DEST_REG(0x1500)
#define   DEST_DMA_RING		BIT(24)
#define   DEST_DMA_WAITS	GENMASK(31, 26)
#define REG_DEST		DEST_REG(0x1508)
#define REG_DEST_FORMAT		DEST_REG(0x1520)
#define FILLER_ADDRESS		0x1524
#define REG_FILLER		DEST_REG(FILLER_ADDRESS)
#define   FILLER_VALUE		0xdead

#define REG_KERNEL_DMA		KERNEL_REG(0x1900)
#define   KERNEL_DMA_SPARSE	BIT(5)
#define   KERNEL_DMA_ENABLE	BIT(6)
#define   KERNEL_DMA_LAST_TASK	BIT(7)
/* Set whenever KERNEL_DMA_ENABLE is */
#define   KERNEL_DMA_BIT9	BIT(9)
#define REG_STREAMS		KERNEL_REG(0x1908)
#define REG_STREAMS_GROUP	KERNEL_REG(0x1910)
#define REG_STREAMS_ROUND	KERNEL_REG(0x1914)
#define REG_STREAM_DMA(core)	(KERNEL_REG(0x1918) + (core))
#define REG_STREAM_OFFSET(core)	(KERNEL_REG(0x1958) + (core))
#define REG_STREAM_SIZE(core)	(KERNEL_REG(0x1998) + (core))
/* Three more streams, which no known task enables */
#define REG_SPARE_DMA(stream)	(KERNEL_REG(0x19d8) + (stream))
#define REG_TABLE_DMA		KERNEL_REG(0x19e4)
/* Every known task gives this the low word of the table's address. */
#define REG_TABLE_TWIN		KERNEL_REG(0x19f4)
#define REG_TABLE		KERNEL_REG(0x1a00)
#define REG_TABLE_SIZE		KERNEL_REG(0x1a14)

enum ane_h14_type {
	TYPE_NEURAL,
	TYPE_POOL,
	TYPE_UNARY,
	TYPE_BINARY,
	TYPE_GAIN,
	TYPE_UNARY_REDUCE,
	TYPE_BINARY_REDUCE,
};

/**
 * struct ane_h14_block - Registers at consecutive addresses, from the start of a page
 * @first: The index of the first.
 * @end: The index after the last, which may be in the next page.
 */
struct ane_h14_block {
	u8 first;
	u8 end;
};

#define BLOCK(address)		((address) / ANE_REGISTER_PAGE)
#define BLOCK_COUNT		(BLOCK(0x1a00) + 1)
#define BLOCK_WORDS		(ANE_REGISTER_PAGE / 4)

extern const struct ane_h14_block ane_h14_blocks[BLOCK_COUNT];

#define ORIGIN_RESET		0
#define ORIGIN_NO_TILE		ANE_CHAIN_TILES

/**
 * struct ane_h14_task - The registers as one task finds them
 * @regs: Their values.
 * @origins: For each, %ORIGIN_RESET if the task leaves it out, the tile whose base
 *           is added to it, or %ORIGIN_NO_TILE.
 */
struct ane_h14_task {
	u32 regs[REG_COUNT];
	u8 origins[REG_COUNT] __aligned(sizeof(u64));
};

/**
 * struct ane_h14_shape - A tensor as it is stored
 * @groups: Its outermost dimension.
 * @channels: The channels of one group.
 * @height: The rows of one channel.
 * @width: The elements of one row.
 */
struct ane_h14_shape {
	u32 groups;
	u32 channels;
	u32 height;
	u32 width;
};

static inline enum ane_h14_type ane_h14_type(const struct ane_h14_task *task)
{
	return FIELD_GET(KIND_TYPE, task->regs[REG_KIND]);
}

static inline bool ane_h14_has_two_sources(const struct ane_h14_task *task)
{
	enum ane_h14_type type = ane_h14_type(task);

	return type == TYPE_BINARY || type == TYPE_GAIN || type == TYPE_BINARY_REDUCE;
}

static inline bool ane_h14_reduces(const struct ane_h14_task *task)
{
	return ane_h14_type(task) == TYPE_UNARY_REDUCE || ane_h14_type(task) == TYPE_BINARY_REDUCE;
}

static inline bool ane_h14_has_weights(const struct ane_h14_task *task)
{
	return ane_h14_type(task) == TYPE_NEURAL &&
	       !(task->regs[REG_MAC] & (MAC_MODE | MAC_NO_WEIGHTS));
}

static inline struct ane_h14_shape ane_h14_shape(const u32 *regs, u32 channels, u32 size)
{
	return (struct ane_h14_shape){
		.groups = FIELD_GET(GROUPS_COUNT, regs[REG_GROUPS]),
		.channels = channels,
		.height = FIELD_GET(SIZE_HEIGHT, size),
		.width = FIELD_GET(SIZE_WIDTH, size),
	};
}

static __always_inline struct ane_h14_shape ane_h14_result_shape(const struct ane_h14_task *task)
{
	const u32 *regs = task->regs;
	struct ane_h14_shape shape = ane_h14_shape(regs, regs[REG_OUT_CHANNELS],
						   regs[REG_OUT_SIZE]);

	/* The register gives the size before upsampling, and before a reduction. */
	shape.height *= FIELD_GET(WINDOW_UPSAMPLE_Y, regs[REG_WINDOW]);
	shape.width *= FIELD_GET(WINDOW_UPSAMPLE_X, regs[REG_WINDOW]);
	if (ane_h14_reduces(task)) {
		shape.height = 1;
		shape.width = 1;
	}
	if (regs[REG_KIND] & KIND_TURN || regs[REG_ROUTING] & ROUTING_TURN_RESULT)
		swap(shape.channels, shape.width);

	return shape;
}

/* ane_h14_task.c */
void ane_h14_task_reset(struct ane_h14_task *task);
bool ane_h14_is_read_address(u32 address, u32 count);
const char *ane_h14_task_apply(struct ane_h14_task *task, struct ane_chain *chain, const u32 **at,
			       const u32 *end);
const char *ane_h14_task_vet(const struct ane_h14_task *task, const u32 *header);

#endif
