/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H13_REGS_H
#define ANE_H13_REGS_H

/* Offsets in the "engine" window. Documentation/hardware.rst gives the evidence for each. */

#include <linux/bits.h>

#define H13_WINDOW_SIZE			0x24000

/* The task manager */
#define TM_ADDR				0x20000
#define TM_INFO				0x20004
#define TM_PUSH				0x20008
#define   TM_PUSH_QUEUE			GENMASK(10, 8)
#define   TM_PUSH_PRIORITY		GENMASK(7, 0)
#define TM_TQ_EN			0x2000c
/* Bit 13 is found set, and with it clear a job stays pending while STATUS says idle. */
#define   TM_TQ_EN_QUEUES		BIT(12)

/* Two FIFOs. An entry goes when its four words are read in this order. */
#define TM_EVENT_LINES			2
#define TM_EVENT_COUNT(line)		(0x20014 + 0x14 * (line))
#define TM_EVENT_INFO(line)		(0x20018 + 0x14 * (line))
#define   TM_EVENT_TYPE			GENMASK(31, 24)
#define     TM_EVENT_TYPE_FINISH	5
#define   TM_EVENT_NID			GENMASK(23, 16)
#define   TM_EVENT_TASK			GENMASK(15, 0)
#define TM_EVENT_WORD1(line)		(0x2001c + 0x14 * (line))
#define TM_EVENT_TIME(line)		(0x20020 + 0x14 * (line))
#define TM_EVENT_WORD3(line)		(0x20024 + 0x14 * (line))
/* The most that has been seen waiting, and the most that a tested driver takes in one pass. */
#define TM_EVENT_KNOWN_DEPTH		84
#define TM_EVENT_MAX_DRAIN		0x1000

#define TM_COMMITTED			0x20044
#define TM_STATUS			0x20054
#define   TM_STATUS_IDLE		BIT(0)
/* Their encoding is unknown, and a hang does not change them. Never written. */
#define TM_ERROR1			0x20058
#define TM_ERROR2			0x2005c
#define TM_ERROR3			0x20060
/* The bits of these two are unknown. Every tested driver writes these values. */
#define TM_IRQ_EN1			0x20068
#define   TM_IRQ_EN1_TESTED		0x04000000
#define TM_IRQ_EN2			0x20070
#define   TM_IRQ_EN2_TESTED		6
/* Tested drivers set the second bit after each drain, and both after a T600x power cycle. */
#define TM_EVENT_ACK			0x2006c
#define   TM_EVENT_ACK_LINE0		BIT(0)
#define   TM_EVENT_ACK_LINE1		BIT(1)

/* The task queues. Only slot 1 of queue 4 has ever run a job. */
#define TQ_COUNT			8
#define TQ_JOBS				4
#define TQ_BASE(queue)			(0x21000 + 0x148 * (queue))
#define TQ_IN_USE(queue)		(TQ_BASE(queue) + 0x000)
#define TQ_PRIORITY(queue)		(TQ_BASE(queue) + 0x010)
#define TQ_TILE(queue, tile)		(TQ_BASE(queue) + 0x020 + 4 * (tile))
#define TQ_NID1(queue)			(TQ_BASE(queue) + 0x0a0)
#define TQ_NID2(queue)			(TQ_BASE(queue) + 0x12c)
#define   TQ_NID_VALUE			GENMASK(15, 8)
#define   TQ_NID_VALID			BIT(0)
#define TQ_SIZE1(queue)			(TQ_BASE(queue) + 0x130)
#define   TQ_SIZE_EXTRA_WORDS		GENMASK(31, 16)
#define TQ_ADDR1(queue)			(TQ_BASE(queue) + 0x134)

/* The DARTs of this family */
#define DART_T8020_ERROR		0x40
#define   DART_T8020_ERROR_WRITE_DENIED	BIT(3)
#define   DART_T8020_ERROR_WAS_WRITE	BIT(10)
#define DART_T8020_ERROR_ADDRESS	0x50

#endif
