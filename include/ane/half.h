// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <bit>
#include <cstdint>

namespace ane
{

/// An IEEE binary16 value, with the layout of a uint16_t. Comparison is of the bits.
struct Half {
	uint16_t bits;

	/// Rounds to nearest, ties to even. NaN becomes 0x7e00 with its sign.
	static constexpr Half from(double value)
	{
		constexpr uint64_t infinity = 0x7ffULL << 52;
		const auto all = std::bit_cast<uint64_t>(value);
		const auto sign = static_cast<uint16_t>(all >> 48 & 0x8000);
		const uint64_t magnitude = all & ~(1ULL << 63);
		const auto absolute = std::bit_cast<double>(magnitude);
		uint64_t result = 0;

		if (magnitude > infinity) {
			result = 0x7e00;
		} else if (absolute >= 65520) {
			result = 0x7c00;
		} else if (absolute < 0x1p-14) {
			// Doubles near 2^28 lie 2^-24 apart, so the addition does the rounding.
			result = std::bit_cast<uint64_t>(absolute + 0x1p28) & 0x7ff;
		} else {
			const uint64_t odd = magnitude >> 42 & 1;
			result = ((magnitude + (1ULL << 41) - 1 + odd) >> 42) - (1008 << 10);
		}
		return { static_cast<uint16_t>(sign | result) };
	}

	constexpr float toFloat() const
	{
		const uint32_t sign = static_cast<uint32_t>(bits & 0x8000) << 16;
		const uint32_t magnitude = bits & 0x7fffU;
		uint32_t result = (magnitude << 13) + (112U << 23);

		if (magnitude >= 0x7c00)
			result |= 0xffU << 23;
		else if (magnitude < 0x400)
			result = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
		return std::bit_cast<float>(sign | result);
	}

	bool operator==(const Half &) const = default;
};

} // namespace ane
