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

/// Which of several reads, by tasks that follow each other, a source is. It matters only to a
/// tensor with Reuse::None, which is otherwise not cached.
enum class Pass {
	Only,
	Early,
	Final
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
	/// Source 1: start only when earlier tasks' writes have reached memory. Source 2 has no
	/// wait of its own, and relies on that of source 1 or of an earlier task.
	bool waitForWrites = false;
	/// A destination: end each row in zeros, up to a whole line.
	bool zeroFilled = true;
	Pass pass = Pass::Only;
	/// A destination: this many channels lie side by side, and @ref plane is from one such
	/// block to the next.
	unsigned weave = 1;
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

constexpr WaitFor operator|(const WaitFor &a, const WaitFor &b)
{
	return { a.neuralSource || b.neuralSource, a.neuralResult || b.neuralResult,
		 a.planarSource || b.planarSource, a.planarResult || b.planarResult };
}

/// The kind of the task before, if this one reads its result while it is still being written.
enum class Follows : uint32_t {
	Nothing,
	Neural,
	Planar
};

/// A source or the result. With no transfer, it is kept in the L2.
struct Operand {
	std::optional<Transfer> memory{};
	Area area{};
	/// H13: where an operand that is kept would go if the job were pre-empted. Nothing moves.
	std::optional<Transfer> spill{};
	/// Source 1 from memory: all of it stays in its area, for later tasks.
	bool stays = false;
	/// In a planar task: the BroadcastAxis bits along which a source is repeated, and whether
	/// the operand is stored with its channels and columns swapped.
	uint32_t repeated = 0;
	bool turned = false;
};

struct Planar {
	TaskKind kind = KindUnary;
	PlanarOp operation = OpAdd;
	std::optional<Half> bias{};
	/// As powers of two.
	unsigned patchWidth = 0;
	unsigned patchHeight = 0;
	bool negateFirst = false;
	bool negateSecond = false;
	Half scale{ halfOne };
	bool absolute = false;
	bool relu = false;

	/// A reduction gives finisher(reduction * finalScale + finalBias).
	Reduction reduction = ReduceSum;
	float finalScale = 1;
	Half finalBias{};
	Finisher finisher = FinishNone;
	/// The task before was a reduction into the L2.
	bool afterReduction = false;
};

struct Stream {
	uint32_t offset;
	uint32_t size;
};

enum class WeightFormat {
	Dense,
	/// Blocks of a mask and the weights whose bits are set.
	Sparse,
	/// Indices of four bits into the 16 halves that lead the stream.
	Palette,
};

/// Where the coefficients lie.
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
	WeightFormat format = WeightFormat::Dense;
	/// The weights are a tensor, and were not packed by a compiler.
	bool computed = false;
	Reuse reuse = Reuse::None;
	/// H14, with Neural::wholeRounds: a stream is one round of one group, and these lead to the
	/// next.
	uint64_t round = 0;
	uint64_t group = 0;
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
	/// If not 0, each engine gets this many input channels of its own.
	unsigned unicast = 0;
	WorkUnit workUnit{};
	bool smallSource = false;
	bool doubleBuffered = false;
	/// Swaps the result's channels and columns.
	bool transposed = false;
	bool relu = false;
	std::optional<Streams> streams{};
	Half scale{ halfOne };
	/// For all channels, unless Streams::biased.
	Half bias{};
	/// H14: every engine takes 2^ocgSize channels, even in a short last round.
	bool wholeRounds = false;
	/// H14: a hint to power management, which Apple's compiler gives around products of
	/// tensors.
	bool fullPower = false;
};

/// What lies outside a source.
enum class Padding : uint32_t {
	Zeros,
	Lowest,
	Nearest
};

/// Of a convolution or a pool. The padding after follows from the sizes.
struct Window {
	uint32_t height = 1;
	uint32_t width = 1;
	uint32_t stride = 1;
	uint32_t padTop = 0;
	uint32_t padLeft = 0;
	/// Each position gives this many rows and columns of the result.
	uint32_t upsampling = 1;
	Padding padding = Padding::Zeros;
};

struct Description {
	Shape input;
	/// Before any transposition, reduction or upsampling.
	Shape output;
	std::variant<Planar, Neural> unit{};

	Operand source{};
	std::optional<Operand> second{};
	Operand result{};
	WaitFor sourcesWaitFor{};
	WaitFor resultWaitsFor{};
	/// The result passes through a ring on its way to memory, and is never whole in the L2.
	bool ring = true;
	/// Later tasks still need the L2 from @ref liveFrom up to here.
	uint32_t live = 0;
	uint32_t liveFrom = 0;
	/// An estimate of the task's cost.
	uint32_t cycles = 0;
	/// The task of this program that wrote the coefficients, if one did.
	std::optional<uint32_t> after{};
	Window window{};
	/// The rows of the result that the engine makes from one staging of the source, or 0 for
	/// all.
	uint32_t tile = 0;
	Follows follows = Follows::Nothing;
	/// H13's scheduling flags for the first and the last task of those that share the L2. What
	/// they do is not known.
	bool opens = true;
	bool closes = true;

	Planar &planar() { return std::get<Planar>(unit); }
	Neural &neural() { return std::get<Neural>(unit); }
};

} // namespace ane::isa
