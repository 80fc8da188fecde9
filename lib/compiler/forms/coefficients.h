// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "target.h"

/// Weights in the order in which the neural engines read them.
namespace ane::compiler::forms
{

/// What all the tasks of a layer have in common.
struct Packing {
	/// Of one group.
	uint32_t outputs = 1;
	/// An output's weights.
	uint32_t inputs = 1;
	uint32_t height = 1;
	uint32_t width = 1;
	bool biased = false;
	bool tabled = false;
	/// For stride 2: the slots that one mask covers, and the multiple to which lanes are
	/// padded. Both are 0 for dense weights.
	uint32_t sparseBlock = 0;
	uint32_t laneUnit = 0;
};

/// The outputs that one task makes.
struct Slice {
	Range groups;
	/// Within each group.
	Range outputs;
	/// An engine's channels in a full round, as a power of two.
	unsigned ocgSize;
};

/// How much of its memory the busiest engine needs.
uint64_t engineBytes(const Packing &packing, const Slice &slice);

/// Lays the slices' streams end to end in one constant, which is filled in later.
std::vector<isa::Streams> pack(const Target &target, const Packing &packing,
			       std::span<const Slice> slices, const Kernel &kernel,
			       const std::optional<isa::TableWords> &table);

/// The streams that upsample @p channels by 2.
isa::Streams packUpsampling(const Target &target, uint32_t channels, bool bilinear);

} // namespace ane::compiler::forms
