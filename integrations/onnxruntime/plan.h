// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "offer.h"

#include <ane/generation.h>

#include <optional>

namespace ane::ort
{

/// Where one node runs.
struct Place {
	/// None for the CPU. No path leaves a group and comes back to it, through other groups or
	/// not.
	std::optional<uint32_t> group;
	/// Why it is on the CPU.
	std::string reason;
	/// Its results follow from shapes and constants. If it is on the CPU, a group that reads
	/// them is compiled for their values.
	bool folded = false;
	/// At the trial's sizes.
	uint64_t multiplyAdds = 0;
};

/// One for each node.
using Plan = std::vector<Place>;

/// Connected nodes stay on the CPU unless they have @p leastMultiplyAdds, and some more for each
/// value that must be copied. With 0, none stay for their size.
Plan makePlan(const Offer &offer, Generation target, uint64_t leastMultiplyAdds);

/// For the cache.
std::string encodePlan(const Plan &plan);
Plan decodePlan(const std::string &bytes);

} // namespace ane::ort
