/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef KERNEL_SHIM_H
#define KERNEL_SHIM_H

/* The little of the kernel's headers that the chain checks use. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t u32;

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define BIT(bit) (1UL << (bit))
#define GENMASK(high, low) (~0UL >> (63 - (high)) & ~0UL << (low))
#define FIELD_GET shim_field_get
#define FIELD_PREP shim_field_prep
#define ALIGN shim_align
#define hweight32 __builtin_popcount

static inline u32 shim_field_get(u32 mask, u32 word)
{
	return (word & mask) >> __builtin_ctz(mask);
}

static inline u32 shim_field_prep(u32 mask, u32 value)
{
	return value << __builtin_ctz(mask) & mask;
}

static inline u32 shim_align(u32 value, u32 to)
{
	return (value + to - 1) / to * to;
}

static inline int fls(u32 word)
{
	return word ? 32 - __builtin_clz(word) : 0;
}

#endif
