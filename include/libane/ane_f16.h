/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Conversions between float and IEEE binary16. They need no library. */
#ifndef LIBANE_ANE_F16_H
#define LIBANE_ANE_F16_H

#include <stdint.h>
#include <string.h>

static inline float f32_from_bits(uint32_t bits)
{
	float value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

static inline uint32_t f32_to_bits(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static inline float ane_compute_f16_to_f32(uint16_t half)
{
	const uint32_t sign = (uint32_t)(half & 0x8000) << 16;
	const uint32_t magnitude = half & 0x7fffU;

	if (magnitude >= 0x7c00)
		return f32_from_bits(sign | 0x7f800000 | magnitude << 13);
	if (magnitude < 0x400)
		return f32_from_bits(sign | f32_to_bits((float)magnitude / 16777216.0F));
	return f32_from_bits(sign | ((magnitude << 13) + (112U << 23)));
}

/*
 * Rounds to nearest, ties to even. NaN becomes 0x7e00 with its sign. It uses integers alone, so
 * that a caller's -ffast-math changes nothing.
 */
static inline uint16_t ane_compute_f32_to_f16(float value)
{
	const uint32_t sign = f32_to_bits(value) >> 16 & 0x8000;
	const uint32_t magnitude = f32_to_bits(value) & 0x7fffffff;
	const uint32_t exponent = magnitude >> 23;
	uint32_t bits = magnitude - (112U << 23);
	uint32_t shift = 13;

	if (magnitude > 0x7f800000)
		return (uint16_t)(sign | 0x7e00);
	if (exponent > 142)
		return (uint16_t)(sign | 0x7c00);
	if (exponent < 102)
		return (uint16_t)sign;
	if (exponent < 113) {
		bits = (magnitude & 0x7fffff) | 0x800000;
		shift = 126 - exponent;
	}
	return (uint16_t)(sign | (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift);
}

#define ane_f16_to_f32(half) ane_compute_f16_to_f32(half)
#define ane_f32_to_f16(value) ane_compute_f32_to_f16(value)

static inline void ane_f16_to_f32_row(const uint16_t *x, float *y, uint64_t n)
{
	uint64_t i;

	for (i = 0; i < n; i++)
		y[i] = ane_compute_f16_to_f32(x[i]);
}

static inline void ane_f32_to_f16_row(const float *x, uint16_t *y, uint64_t n)
{
	uint64_t i;

	for (i = 0; i < n; i++)
		y[i] = ane_compute_f32_to_f16(x[i]);
}

#endif /* LIBANE_ANE_F16_H */
