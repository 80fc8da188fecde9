/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_H14_REGS_H
#define ANE_H14_REGS_H

/* Offsets in the "engine" window. Touching any other can hang or reset the machine. */

#include <linux/bits.h>

#define H14_WINDOW_SIZE			0x2000000

/* The coprocessor. Its firmware is told the physical addresses of these two blocks. */
#define ASC_CORE			0x1000000
#define ASC_WRAPPER			0x1400000

#define ASC_RVBAR			0x1050000	/* 64 bits */
#define   ASC_RVBAR_LATCHED		BIT_ULL(0)
#define   ASC_RVBAR_ENTRY		0xff7efffffffff800ULL
/* What Apple's driver sets besides the address, if the boot loader has not. */
#define   ASC_RVBAR_FLAGS		0x0081000000000001ULL
#define ASC_CONTROL			0x1400044
#define   ASC_CONTROL_RUN		BIT(4)
#define ASC_STATUS			0x1400048
/* Clear on a live core too, so it only says something together with STOPPED. */
#define   ASC_STATUS_RUNNING		BIT(0)
#define   ASC_STATUS_STOPPED		BIT(1)
#define   ASC_STATUS_IDLE		BIT(5)

/* Plain storage, which carries the handshake at boot */
#define ASC_SCRATCH_COUNT		8
#define ASC_SCRATCH(n)			(0x1840048 + 4 * (n))
#define ASC_BOOT_CHANNELS		ASC_SCRATCH(0)
#define ASC_BOOT_IPC_SIZE		ASC_SCRATCH(1)
#define ASC_BOOT_ADDRESS_LOW		ASC_SCRATCH(0)
#define ASC_BOOT_ADDRESS_HIGH		ASC_SCRATCH(1)
#define ASC_BOOT_HEAP_SIZE		ASC_SCRATCH(3)
#define ASC_BOOT_GO			ASC_SCRATCH(3)
#define ASC_BOOT_MODE			ASC_SCRATCH(6)
#define   ASC_BOOT_MODE_RINGS		1
#define ASC_BOOT_SIGNAL			ASC_SCRATCH(7)
#define   ASC_BOOT_READY		0x08042006
#define   ASC_BOOT_WAKE			0xf7fbdff9

#define ASC_DOORBELL			0x1844000
#define ASC_PENDING			0x184c000
#define ASC_ACK				0x1850000

/* The "pmgr" window, which is only ever read */
#define PMGR_ACTUAL			GENMASK(7, 4)
#define   PMGR_ACTUAL_ON		0xf

/* The "set" window of T8112 */
#define SET_GATE			0x8b8
#define   SET_GATE_CLOSED		GENMASK(29, 28)

/* The "fuse" window of T8112 */
#define FUSE_WORD0			0
#define   FUSE_WORD0_MINOR		GENMASK(29, 27)
#define   FUSE_WORD0_MAJOR_LOW		GENMASK(31, 30)
#define FUSE_WORD1			4
#define   FUSE_WORD1_MAJOR_HIGH		BIT(0)

/* The DARTs of this family */
#define DART_T8110_ERROR		0x100
#define   DART_T8110_ERROR_WRITE_FAULT	BIT(4)
#define   DART_T8110_ERROR_READ_FAULT	BIT(5)
#define DART_T8110_ERROR_ADDRESS	0x170
#define DART_T8110_ERROR_STREAMS	0x1c0

#endif
