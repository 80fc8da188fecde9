// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/half.h>

#include <algorithm>

/// The engine's arithmetic on single values. There are no branches, so that loops are vectorised.
namespace ane::datapath
{

constexpr int32_t infinityBits = 0x7c00;
/// What the engine takes infinity to be.
constexpr float infinityValue = 65536;

/// Doubles of about this size are whole numbers, and their low bits count them.
constexpr double wholeNumbers = 0x1.8p52;

inline bool isInfinite(Half half)
{
	return (half.bits & 0x7fff) >= infinityBits;
}

/// There is no NaN: it reads as +infinity, and an infinity reads as 65536 with its sign.
inline float valueOf(Half half)
{
	const int32_t raw = half.bits & 0x7fff;
	const int32_t magnitude = raw > infinityBits ? infinityBits : raw;
	const int32_t sign = raw > infinityBits ? 0 : (half.bits & 0x8000) << 16;
	const int32_t normal = (magnitude << 13) + (112 << 23);
	const auto tiny = std::bit_cast<int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
	const int32_t isTiny = -static_cast<int32_t>(magnitude < 0x400);

	return std::bit_cast<float>(sign | (tiny & isTiny) | (normal & ~isTiny));
}

inline float valueOf(uint32_t field)
{
	return valueOf(Half{ static_cast<uint16_t>(field) });
}

/// To the nearest half, with ties away from zero. Every zero comes out as +0.
inline Half roundToHalf(double value)
{
	// Adding half a unit and truncating needs only the leading bits.
	constexpr int32_t vanishes = (1023 - 26) << 20;
	constexpr int32_t firstNormal = (1023 - 14) << 20;
	constexpr int32_t overflows = (1023 + 16) << 20;
	const auto high = static_cast<int32_t>(std::bit_cast<uint64_t>(value) >> 32);
	const int32_t magnitude = std::min(std::max(high & 0x7fffffff, vanishes), overflows);

	const int32_t normal = ((magnitude + 0x200) >> 10) - (1008 << 10);
	const auto units = std::bit_cast<float>((magnitude - ((896 - 24) << 20)) << 3 &
						-static_cast<int32_t>(magnitude < firstNormal));
	// The sum is positive and exact.
	// NOLINTNEXTLINE(bugprone-incorrect-roundings)
	const int32_t result = static_cast<int32_t>(units + 0.5F) |
			       (normal & -static_cast<int32_t>(magnitude >= firstNormal));

	return { static_cast<uint16_t>(result | (result ? high >> 16 & 0x8000 : 0)) };
}

inline double rounded(double value)
{
	return valueOf(roundToHalf(value));
}

/// One product as the accumulator takes it: in units of 2^-16, rounded with ties away from zero,
/// and dropped if the exponents sum to less than -16. Two's complement, so that sums may wrap.
inline uint64_t accumulatorTerm(float x, float w)
{
	const auto exponent = [](float value) {
		return std::max(std::bit_cast<int32_t>(value) >> 23 & 0xff, 127 - 14);
	};
	const int32_t kept = -static_cast<int32_t>(exponent(x) + exponent(w) >= 2 * 127 - 16);
	// Exact, with 22 significant bits and none below 2^-20.
	const int32_t product = std::bit_cast<int32_t>(x * w * 0x1p16F) & kept;
	const auto nudge = std::bit_cast<float>((product & INT32_MIN) | (127 - 22) << 23);
	const double sum = (double{ std::bit_cast<float>(product) } + nudge) + wholeNumbers;

	return std::bit_cast<uint64_t>(sum) - std::bit_cast<uint64_t>(wholeNumbers);
}

/// The accumulator has 32 bits.
inline bool saturates(uint64_t sum)
{
	return sum + INT32_MAX >= UINT32_MAX;
}

inline double accumulatorValue(uint64_t sum)
{
	const double value = static_cast<double>(static_cast<int64_t>(sum)) * 0x1p-16;

	return value >= 32768 ? infinityValue : value <= -32768 ? -infinityValue : value;
}

} // namespace ane::datapath
