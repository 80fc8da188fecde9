// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "geometry.h"

#include <variant>

/// A task in the words of the hardware, with nothing of either generation's registers. Shape::n
/// counts groups, and offsets and strides are in bytes.
namespace ane::isa
{

/// What becomes of a tensor after a transfer, which decides how it is cached.
enum class Reuse {
	/// The program's own inputs and outputs.
	None,
	/// A later task of the program reads it.
	Later,
	/// An earlier task wrote it, and this is its last read.
	Last,
};

/// A DMA between memory and the L2.
struct Transfer {
	/// As the tensor lies in memory.
	Shape shape;
	std::optional<unsigned> tile{};
	uint64_t offset = 0;
	uint64_t row = 0;
	uint64_t plane = 0;
	uint64_t depth = 0;
	uint64_t group = 0;
	Reuse reuse = Reuse::None;
	/// A source: start only when earlier tasks' writes have reached memory.
	bool waitForWrites = false;
	/// A destination: end each row in zeros, up to a whole line.
	bool zeroFilled = true;
};

/// Where a tensor lies in the L2.
struct Area {
	uint32_t offset = 0;
	uint32_t channel = 0;
	uint32_t row = 0;
	uint32_t depth = 0;
	uint32_t group = 0;
};

/// The areas of the last neural and the last planar task that an area may overlap, and so must wait
/// for. With all four, a task can follow any other.
struct WaitFor {
	bool neuralSource = true;
	bool neuralResult = true;
	bool planarSource = true;
	bool planarResult = true;
};

/// A source or the result. With no transfer, it is kept in the L2.
struct Operand {
	std::optional<Transfer> memory{};
	Area area{};
	/// H13: where an operand that is kept would go if the job were pre-empted. Nothing moves.
	std::optional<Transfer> spill{};
};

struct Planar {
	TaskKind kind = KindUnary;
	PlanarOp operation = OpAdd;
	std::optional<Half> bias{};
	/// As a power of two.
	unsigned patchWidth = 0;
};

struct Stream {
	uint32_t offset;
	uint32_t size;
};

/// Where the coefficients lie in the constants.
struct Streams {
	/// One for each engine that has any.
	std::vector<Stream> engines{};
	bool biased = false;
	bool tabled = false;
	/// The table's offset, unless it leads each stream.
	std::optional<uint32_t> tableApart{};
	/// The offsets above count from @ref offset in this tile.
	unsigned tile = constantsTile;
	uint64_t offset = 0;
};

/// The heights of the blocks of pixels that the engines compute at a time, as powers of two.
struct WorkUnit {
	unsigned preferred = 0;
	unsigned least = 0;
	unsigned greatest = 0;
};

struct Neural {
	NeuralMode mode = ModeConvolve;
	/// The engines in use, and the output channels that each computes in a round, as powers of
	/// two.
	unsigned activeNe = 0;
	unsigned ocgSize = 0;
	/// Square, and padded to keep the size.
	unsigned kernel = 1;
	/// If not 0, each engine gets this many input channels of its own.
	unsigned unicast = 0;
	WorkUnit workUnit{};
	bool smallSource = false;
	bool doubleBuffered = false;
	/// Swaps the result's channels and columns.
	bool transposed = false;
	bool relu = false;
	std::optional<Streams> streams{};
};

struct Description {
	Shape input;
	/// Before any transposition or reduction.
	Shape output;
	std::variant<Planar, Neural> unit{};

	Operand source{};
	std::optional<Operand> second{};
	Operand result{};
	WaitFor sourcesWaitFor{};
	WaitFor resultWaitsFor{};
	/// The result passes through a ring on its way to memory, and is never whole in the L2.
	bool ring = true;
	/// The bytes from the start of the L2 that later tasks still need.
	uint32_t live = 0;
	/// An estimate of the task's cost.
	uint32_t cycles = 0;
	/// The task of this program that wrote the coefficients, if one did.
	std::optional<uint32_t> after{};

	Planar &planar() { return std::get<Planar>(unit); }
	Neural &neural() { return std::get<Neural>(unit); }
};

} // namespace ane::isa
