// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/program.h>

#include "geometry.h"
#include "records.h"

/// What a program's tasks show about its tiles, where the file does not say or can't be trusted.
namespace ane
{

struct Use {
	bool read = false;
	bool written = false;
	uint64_t reach = 0;
	/// Whether some task takes it for halves, and whether some task takes it for bytes.
	bool halves = false;
	bool bytes = false;

	/// The largest extent of any access along each axis.
	Shape shape{ 0, 0, 0, 0 };
	/// What every access agrees on. A stride is 0 if none of them needs it.
	unsigned interleave = 0;
	geometry::Strides strides{};
	bool disagree = false;
};

using Uses = std::array<Use, records::h14SixBits + 1>;

/// Throws ENOEXEC if a task is malformed.
Uses findUses(const Program &program);

/// The layout of a tile whose tasks interleave the channels of its tensor. Nothing if they don't,
/// or if they see another shape in the tile than the file states.
std::optional<Layout> interleavedLayout(const Tile &tile, const Use &use);

} // namespace ane
