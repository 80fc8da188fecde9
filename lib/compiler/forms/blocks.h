// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "steps.h"

#include <algorithm>
#include <utility>

/// Cutting the blocks of a step into pieces that a task can take, and regrouping their axes.
namespace ane::compiler::forms
{

struct Range {
	uint32_t first;
	uint32_t count;
};

/// Pieces of @p most, and then the rest.
std::vector<Range> cut(uint32_t total, uint32_t most);
/// As few pieces, of about one size. All but the last are multiples of @p unit.
std::vector<Range> cutEvenly(uint32_t total, uint32_t most, uint32_t unit = 1);
/// Pieces of exactly @p size, of which the last may overlap the one before.
std::vector<Range> cutOverlapping(uint32_t total, uint32_t size);

/// The greatest value from 1 to @p most for which @p holds, or 0. It must hold for all below too.
template <typename Holds>
uint32_t greatest(uint32_t most, Holds &&holds)
{
	uint32_t low = 0;

	if (most && holds(most))
		return most;
	while (low + 1 < most) {
		const uint32_t middle = low + (most - low) / 2;

		(holds(middle) ? low : most) = middle;
	}
	return low;
}

/// A part of a block. An axis of size 1 stays whole, since it may be one that is repeated.
Block batches(Block block, Range range);
Block channels(Block block, Range range);
Block rows(Block block, Range range);
/// The range starts at a multiple of columnUnit.
Block columns(Block block, Range range);

constexpr uint32_t columnUnit = lineSize / sizeof(Half);

/// The blocks of one step, with the result last.
using Blocks = std::vector<Block>;

/// Each of these gives sets of blocks that together cover the step. Axes are joined where the
/// strides of all blocks allow, and walked where they don't, so no stride of 0 is left.

/// With n = 1, for work that treats each channel alone.
std::vector<Blocks> planesOf(Blocks blocks);
/// With n = 1, for work that treats each value alone.
std::vector<Blocks> volumesOf(Blocks blocks);
/// Matrices as a task sees them: c counts the rows, h is 1, and n counts the matrices.
std::vector<Blocks> stacksOf(Blocks blocks);
/// The same with n = 1.
std::vector<Blocks> matricesOf(Blocks blocks);
/// The same for work that treats each row alone, which may take rows from several matrices.
std::vector<Blocks> rowsOf(Blocks blocks);

/// Makes the channels further rows of one channel. Returns false, having done nothing, unless they
/// lie that way in all the blocks.
bool joinChannelsToRows(Blocks &blocks);

} // namespace ane::compiler::forms
