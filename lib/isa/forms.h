// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "encoder.h"

/// Descriptions of the plainest tasks. Each reads padded tensors from memory and writes one back,
/// and has still to be given tiles.
///
/// They follow the compiler's patterns, but a wrong schedule can hang silicon and the datapath
/// ignores most of it. Only the shapes in lib/reference are known to match the compiler's.
namespace ane::isa
{

/// Planar halves, with each row padded to a line.
Transfer padded(const Shape &shape);

/// An area that a DMA fills or empties, with @p skew bytes between rows to spread them over the
/// L2's banks.
Area staged(uint32_t offset, uint32_t channels, uint32_t channelStride, uint32_t skew);

Description planar(const Shape &shape, TaskKind kind, PlanarOp operation = OpAdd);

/// A copy through the neural engines, on 2^@p activeNe of them.
Description bypass(const Encoder &encoder, const Shape &shape, unsigned activeNe);

struct Convolution {
	Shape input;
	Shape output;
	unsigned activeNe = 0;
	unsigned ocgSize = 0;
	/// Square, and padded to keep the size.
	unsigned kernel = 1;
};

Description convolution(const Convolution &plan);

} // namespace ane::isa
