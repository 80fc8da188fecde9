// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "tasks.h"

namespace ane::compiler::forms
{

/// How a task moves a window over an image. It stages whole rows at the start of the L2, a tile at
/// a time, with the result's ring just behind.
struct Sweep {
	/// Only h and w count. @p positions are the window's, which upsampling doubles.
	Sweep(const Shape &image, const Shape &positions, const isa::Window &moved);

	/// Whether a task can have this window and these sizes at all.
	bool isSound() const;

	Area area(uint32_t channels) const;
	/// The source of @p tile rows of positions.
	uint64_t stagedBytes(uint32_t channels, uint32_t tile) const;
	/// One row of work units.
	uint32_t leastTile() const;
	bool holds(uint32_t channels) const;
	/// The most outputs whose work units fit in the ring, whatever is staged.
	uint32_t mostOutputs() const;
	/// The tallest tile that fits.
	uint32_t tile(const Facts &facts, uint32_t channels, uint32_t outputs) const;

	/// Gives a task its window, its tile and its operands.
	void connect(Description &task, const Block &x, const Block &y, uint32_t tile) const;

	Shape input;
	Shape grid;
	isa::Window window;
	/// The whole grid is one work unit of 8 by 8, which has room for twice the channels.
	bool small;
	/// A work unit's height, as a power of two.
	unsigned shape;
	/// What is staged of each channel's row.
	uint32_t stride;
};

} // namespace ane::compiler::forms
