// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/half.h>

#include <algorithm>

namespace ane
{

/// Half::from() without branches, so that loops are vectorised.
inline Half nearestHalf(float value)
{
#ifdef __aarch64__
	return std::bit_cast<Half>(static_cast<__fp16>(value));
#else
	const auto bits = std::bit_cast<int32_t>(value);
	const int32_t magnitude = bits & 0x7fffffff;
	const int32_t tiny = std::bit_cast<int32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7ff;
	const int32_t normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
	const int32_t isTiny = -static_cast<int32_t>(magnitude < 113 << 23);
	const int32_t finite = std::min((tiny & isTiny) | (normal & ~isTiny), 0x7c00);
	const int32_t quiet = magnitude > 0xff << 23 ? 0x200 : 0;

	return { static_cast<uint16_t>((bits >> 16 & 0x8000) | finite | quiet) };
#endif
}

} // namespace ane
