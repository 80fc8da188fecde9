/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ANE_DART_H
#define ANE_DART_H

#include <linux/bits.h>
#include <linux/types.h>

#define ANE_DART_COUNT		3

#define DART_ERROR_LATCHED	BIT(31)

struct ane_device;
struct device;

/**
 * struct ane_dart_layout - Where one kind of DART keeps its fault latch
 * @error: The latch. Writing its value back clears it.
 * @address: The faulting address, low word first.
 * @streams: A second latch, of the streams that faulted, or 0 if there is none.
 * @write_mask: Bits of @error that say that the access was a write.
 * @read_mask: Failing those, bits that say that it was a read.
 */
struct ane_dart_layout {
	u32 error;
	u32 address;
	u32 streams;
	u32 write_mask;
	u32 read_mask;
};

/**
 * struct ane_fault - What a DART latched
 * @status: Its error register, or 0 for no fault.
 * @dart: Which of the three.
 * @address: The address that did not translate.
 */
struct ane_fault {
	u32 status;
	unsigned int dart;
	u64 address;
};

/**
 * struct ane_dart - The three IOMMUs, as far as apple-dart does not serve us
 * @devs: Their devices.
 * @regs: Their registers. Need the engine's power.
 * @layout: Set by the back end.
 * @irq: The interrupt that they share.
 * @masked: We have disabled it. Belongs to the engine's owner.
 * @fault: The last fault seen. Belongs to the engine's owner.
 */
struct ane_dart {
	struct device *devs[ANE_DART_COUNT];
	void __iomem *regs[ANE_DART_COUNT];
	const struct ane_dart_layout *layout;
	int irq;
	bool masked;
	struct ane_fault fault;
};

int ane_dart_init(struct ane_device *ane);
void ane_dart_mask(struct ane_device *ane);
void ane_dart_unmask(struct ane_device *ane);
bool ane_dart_faulted(struct ane_device *ane);
void ane_dart_acknowledge(struct ane_device *ane);

#endif
