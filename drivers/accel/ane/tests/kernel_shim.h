/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef KERNEL_SHIM_H
#define KERNEL_SHIM_H

/* The little of the kernel's headers that the chain checks use. */

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

#define U16_MAX UINT16_MAX
#define U32_MAX UINT32_MAX
#define U64_MAX UINT64_MAX

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define BIT(bit) (1UL << (bit))
#define GENMASK(high, low) (~0UL >> (63 - (high)) & ~0UL << (low))
#define GENMASK_ULL GENMASK
#define IS_ALIGNED(value, to) (!((value) % (to)))
#define DIV_ROUND_UP(value, by) (((value) + (by)-1) / (by))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define min_t(type, a, b) ((type)(a) < (type)(b) ? (type)(a) : (type)(b))
#define swap(a, b) shim_swap(&(a), &(b))
#define check_add_overflow __builtin_add_overflow
#define FIELD_GET shim_field_get
#define FIELD_PREP shim_field_prep
#define ALIGN shim_align
#define hweight32 __builtin_popcount
#define __ffs __builtin_ctzl
#define __fls(word) (63 - __builtin_clzl(word))
#define unlikely(condition) (condition)
#define noinline
#define __aligned(bytes) __attribute__((aligned(bytes)))
#define unrolled_count(count)
#define __uninitialized

static inline u32 shim_field_get(u32 mask, u32 word)
{
	return (word & mask) >> __builtin_ctz(mask);
}

static inline u32 shim_field_prep(u32 mask, u32 value)
{
	return value << __builtin_ctz(mask) & mask;
}

static inline u64 shim_align(u64 value, u64 to)
{
	return (value + to - 1) / to * to;
}

static inline void shim_swap(u32 *a, u32 *b)
{
	u32 first = *a;

	*a = *b;
	*b = first;
}

static inline int fls(u32 word)
{
	return word ? 32 - __builtin_clz(word) : 0;
}

#endif
