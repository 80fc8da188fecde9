// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "registers.h"

/// Tasks from named fields. Each reads dense-layout tensors from memory and writes one back, and
/// has still to be bound to tiles. Shape::n counts groups.
///
/// The hints follow the compiler's patterns, but a wrong hint can hang silicon and the datapath
/// ignores most. Only the shapes in reference_programs.cpp are known to match the compiler's.
namespace ane::builder
{

Task planar(Generation generation, const Shape &shape, TaskKind kind, PlanarOp operation = OpAdd);

/// A copy through the neural engines, on 2^@p activeNe of them.
Task bypass(Generation generation, const Shape &shape, unsigned activeNe);

struct Convolution {
	Shape input;
	Shape output;
	unsigned activeNe = 0;
	unsigned ocgSize = 0;
	/// Square, and padded to keep the size.
	unsigned kernel = 1;
};

Task convolution(Generation generation, const Convolution &plan);

/// Lays out a source in the L2, with @p rowGap bytes between rows to spread them over the banks,
/// and returns the offset of its end.
uint32_t stageSource(Task &task, Port port, uint32_t offset, uint32_t channelStride,
		     uint32_t rowGap);

void setWorkUnit(Task &task, unsigned first, unsigned second, unsigned third);

using TableWords = std::array<Half, tableSize / sizeof(Half)>;

struct Coefficients {
	/// [group][output channel][input channel][y][x].
	std::vector<Half> weights;
	/// [group][output channel], or none.
	std::vector<Half> biases;
	std::optional<TableWords> table;
};

/// Appends the streams to @p constants, and sets the fields that find and describe them.
void addCoefficients(Task &task, const Coefficients &coefficients,
		     std::vector<std::byte> &constants);

/// Sets the events and flags that depend on where a task is in its program, and appends it.
void append(Chain &chain, Task task, bool last);

} // namespace ane::builder
