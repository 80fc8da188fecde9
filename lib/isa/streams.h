// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "encoder.h"

/// Coefficients in the order in which the neural engines read them.
namespace ane::isa
{

using TableWords = std::array<Half, tableSize / sizeof(Half)>;

struct Coefficients {
	/// [group][output channel][input channel][y][x].
	std::vector<Half> weights;
	/// [group][output channel], or none.
	std::vector<Half> biases;
	std::optional<TableWords> table;
};

/// Appends the streams of a task with this @p output to @p constants, and says where they are.
Streams packStreams(const Encoder &encoder, const Shape &output, const Neural &neural,
		    const Coefficients &coefficients, std::vector<std::byte> &constants);

} // namespace ane::isa
