// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What float16 would make wrong and a loaded model does not refuse by itself.
#pragma once

#include <ane/graph.h>

#include <optional>

namespace ane::ort
{

enum class Scale {
	/// Or it is empty, or holds integers.
	Ordinary,
	/// Every value is below 2^-14, where float16 loses its precision.
	Tiny,
	Zero,
};

/// Returns at the first ordinary value.
Scale scaleOf(DataType type, std::span<const std::byte> bytes);

/// An attention mask, with -3.4e38 and the like raised to what the engine can add. None if it
/// hides a whole row, where the answer depends on just those values.
std::optional<std::vector<float>> tameMask(const Constant &mask);

/// Whether rounding would move a score so far that its probability changes by more than 2%.
bool blursScores(const Constant &scores);

} // namespace ane::ort
