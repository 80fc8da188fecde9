// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "steps.h"

namespace ane::compiler
{

/// Each of @p from times @p scale, and times its factor if there are any, rounded to nearest.
void narrow(std::span<const float> from, std::span<Half> into, float scale = 1,
	    std::span<const float> factors = {});

/// The power of two by which the weights are stored larger. Inputs that are known to be small
/// allow @p gain times more.
float scaleFor(const Weights &weights, float gain);

/// Whether a half holds it to full precision.
constexpr bool isNormalHalf(float value)
{
	return (value >= 0x1p-14F && value <= 0x1p15F) || (value <= -0x1p-14F && value >= -0x1p15F);
}

/// Weights as halves, and what must be done to their sums.
struct Scaled {
	Kernel kernel;
	Finish finish;
};

/// For each weight that a step takes, the column of Weights that it is, or -1 for a zero.
using Columns = std::vector<int32_t>;

/// The weights in @p columns, or in all if that is empty, for @p outputs outputs, of which those
/// beyond its rows are zeros. The kernel reads @p weights, which must outlive it.
Scaled scaled(const Weights &weights, float scale, Columns columns, int64_t outputs, bool biased,
	      const Activation &activation);

} // namespace ane::compiler
