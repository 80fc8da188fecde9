// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/half.h>
#include <ane/shape.h>

#include "registers.h"

/// What a task's registers say about the tensors that it moves. Shape::n counts groups.
namespace ane::geometry
{

constexpr uint64_t l2Size = 2 << 20;
/// No layout is known for the weights of a wider kernel.
constexpr uint32_t widestKernel = 7;

/// Element (g, c, h, w) is at offset + g * group + c * channel + h * row + 2 * w.
struct Strides {
	uint64_t offset;
	uint64_t group;
	uint64_t channel;
	uint64_t row;
};

/// Planar halves, with each row padded to a line.
Strides paddedStrides(const Shape &shape);

struct StrideFields {
	Field group;
	Field channel;
	Field row;
};

/// How a DMA lays a tensor out. With an interleave of n, element (c, h, w) of a group is at
/// c / n * channel + h * row + (n * w + c % n) * elementSize.
struct Storage {
	unsigned elementSize = sizeof(Half);
	unsigned interleave = 1;
	/// A destination's rows end in zeros, up to a whole line.
	bool zeroFilled = false;
	/// Halves, in a format whose every bit is accounted for.
	bool known = true;
};

bool hasSecondSource(const Task &task);
/// A Route, or more for a value that has never been seen.
uint32_t secondRoute(const Task &task);
bool reduces(const Task &task);
bool readsWeights(const Task &task);
/// Whether a neural task adds up all its channels, with no weights.
bool sumsChannels(const Task &task);
/// Whether each engine's stream begins with a lookup table. H14 may fetch one apart instead.
bool tableLeadsStreams(const Task &task);
/// H14: the streams are blocks of a woven matrix, one for each round of each group.
bool readsWovenWeights(const Task &task);
/// Input channels that one output channel reads.
uint32_t windowDepth(const Task &task);

Shape inputShape(const Task &task);
/// Before any transposition.
Shape resultShape(const Task &task);

/// The rest of these take a source or the destination.
bool isTransposed(const Task &task, Port port);
/// The tensor as it lies in memory or in the L2: without what is broadcast, and transposed.
Shape storedShape(const Task &task, Port port);
StrideFields memoryStrideFields(Port port);
Strides memoryStrides(const Task &task, Port port);
Strides l2Strides(const Task &task, Port port);
Storage storage(const Task &task, Port port);

/// Bytes from the base to the end of the last row, padded to @p rowUnit. 0 for an empty shape.
uint64_t reach(const Shape &shape, const Strides &strides, uint64_t rowUnit,
	       const Storage &storage = {});

/// A port's offset from its tile's base.
uint64_t portOffset(const Task &task, Port port);
uint64_t streamOffset(const Task &task, unsigned engine);

/// Whether the task moves data through the port, whatever tile the port names.
bool isActive(const Task &task, Port port);
/// Bytes from the tile's base that the port would reach, at most.
uint64_t reach(const Task &task, Port port);

/// Output channels of a group that one engine computes together, in one round.
struct Share {
	uint32_t first;
	uint32_t count;
};

/// How the engines share out the output channels of a group.
class Sharing
{
public:
	explicit Sharing(const Task &task);
	/// A last, partial round is spread evenly, unless @p inBlocks fills the lower engines
	/// first.
	Sharing(uint32_t channels, unsigned activeNe, unsigned ocgSize, bool inBlocks = false);

	/// Those that have any channels.
	unsigned engines() const;
	uint32_t rounds() const { return divideUp(channels_, lanes_ << activeNe_); }
	/// The channels that an engine has in a full round.
	uint32_t lanes() const { return lanes_; }
	/// May be empty in the last round.
	Share share(uint32_t round, unsigned engine) const;

private:
	uint32_t channels_;
	unsigned activeNe_;
	uint32_t lanes_;
	bool inBlocks_;
};

/// The rounds of each engine that has any.
std::vector<std::vector<Share>> shareChannels(uint32_t channels, unsigned activeNe,
					      unsigned ocgSize);

constexpr bool carriesTensor(Port port)
{
	return port != Port::Coefficients && port != Port::Table;
}

inline constexpr std::array<Port, 5> allPorts{ Port::Source1, Port::Source2, Port::Destination,
					       Port::Coefficients, Port::Table };

} // namespace ane::geometry
