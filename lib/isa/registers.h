// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/isa.h>

#include "support.h"

namespace ane
{

/// The engine's page, in which buffers are sized.
constexpr uint64_t pageSize = 0x4000;
/// The unit of the engine's DMA.
constexpr uint64_t lineSize = 64;

/// Header words and registers are numbered together, header first. That number is a word's index.
constexpr unsigned longestHeader = 11;

struct Block {
	std::string_view name;
	uint32_t address;
	uint32_t count;
};

constexpr size_t blockCount = 7;

/// In the order in which the compiler writes them.
inline constexpr std::array<Block, blockCount> h13Blocks{ {
	{ "kernel", 0x1f800, 62 },
	{ "common", 0x00000, 16 },
	{ "source", 0x13800, 28 },
	{ "l2", 0x04800, 18 },
	{ "planar", 0x08800, 4 },
	{ "neural", 0x0c800, 5 },
	{ "destination", 0x17800, 7 },
} };

inline constexpr std::array<Block, blockCount> h14Blocks{ {
	{ "kernel", 0x1900, 70 },
	{ "common", 0x0000, 19 },
	{ "source", 0x1100, 53 },
	{ "l2", 0x0500, 25 },
	{ "planar", 0x0900, 5 },
	{ "neural", 0x0d00, 5 },
	{ "destination", 0x1500, 10 },
} };

constexpr const std::array<Block, blockCount> &blocksOf(Generation generation)
{
	return generation == Generation::H13 ? h13Blocks : h14Blocks;
}

struct Register {
	/// Null for an address in no block.
	const Block *block = nullptr;
	unsigned index = 0;
	/// Registers from this one to the end of the block.
	unsigned remaining = 0;
};

constexpr Register findRegister(Generation generation, uint32_t address)
{
	unsigned first = longestHeader;

	for (const Block &block : blocksOf(generation)) {
		const uint32_t position = (address - block.address) / 4;

		if (position < block.count)
			return { &block, first + position, block.count - position };
		first += block.count;
	}
	return {};
}

/// Where a field lies in one generation.
struct Place {
	uint32_t address = 0;
	uint8_t index = 0;
	uint8_t shift = 0;
	/// 0 if the generation lacks the field.
	uint8_t lanes = 0;
	/// The largest value.
	uint32_t mask = 0;

	constexpr uint32_t extract(uint32_t word) const { return word >> shift & mask; }
	constexpr uint32_t insert(uint32_t word, uint32_t value) const
	{
		return (word & ~(mask << shift)) | value << shift;
	}
};

/// Each field's place, in the order of enum Field.
std::span<const Place> placesOf(Generation generation);

inline const Place &placeOf(Generation generation, Field field)
{
	return placesOf(generation)[static_cast<size_t>(field)];
}

/// As placeOf(), but throws EINVAL unless @p value can be stored there.
const Place &placeFor(Generation generation, Field field, uint32_t value, unsigned lane);

/// The bits of a word that belong to some field.
uint32_t namedBits(Generation generation, unsigned index);

/// A task's words by index, for code that looks at all of them.
struct TaskImage {
	static constexpr size_t size = Task::wordCount;

	explicit TaskImage(const Task &task)
		: words(task.words_), written(task.written_), slots(task.slots_)
	{
	}

	const std::array<uint32_t, size> &words;
	/// On H13, by this task or by one before it.
	const std::bitset<size> &written;
	/// H14: the slot whose base is added to the word, plus 1; or 0.
	const std::array<uint8_t, size> &slots;
};

/// The fields that give a port its address. A generation may lack some of them.
struct PortFields {
	std::string_view name;
	Field tile;
	Field tileEnable;
	Field offset;
	Field offsetHigh;
};

const PortFields &fieldsOf(Port port);

constexpr unsigned tileCount(Generation generation)
{
	return generation == Generation::H13 ? 32 : 61;
}

constexpr unsigned constantsTile = 1;
constexpr unsigned scratchTile = 3;
constexpr unsigned firstTensorTile = 4;
constexpr unsigned neuralEngines = 16;

/// Values of Field::TaskType.
enum TaskKind : uint32_t {
	KindNeural = 0,
	KindPooling = 1,
	KindUnary = 2,
	KindBinary = 3,
	KindGain = 4,
	KindUnaryReduce = 5,
	KindBinaryReduce = 6,
};

/// Values of Field::Src1Type, Field::Src2Type and Field::ResultType.
enum Route : uint32_t {
	RouteL2 = 0,
	RouteBoth = 1,
	RouteMemory = 2,
	RouteChain = 3,
};

/// Values of Field::PeOp.
enum PlanarOp : uint32_t {
	OpAdd = 0,
	OpMultiply = 1,
	OpMaximum = 2,
	OpMinimum = 3,
	OpSumSquare = 4,
};

/// Values of Field::Reduce.
enum Reduction : uint32_t {
	ReduceSum = 0,
	ReduceMaximum = 2,
	ReduceMinimum = 3,
};

/// Values of Field::Finish.
enum Finisher : uint32_t {
	FinishNone = 0,
	FinishReciprocal = 1,
	FinishReciprocalRoot = 2,
};

/// Values of Field::OpMode.
enum NeuralMode : uint32_t {
	ModeConvolve = 0,
	ModeBypass = 4,
};

/// Values of Field::Nonlinear.
enum Activation : uint32_t {
	ActivationNone = 0,
	ActivationRelu = 1,
	ActivationTable = 2,
};

/// Bits of Field::Broadcast1 and Field::Broadcast2.
enum BroadcastAxis : uint32_t {
	BroadcastW = 1,
	BroadcastH = 2,
	BroadcastDepth = 4,
	BroadcastC = 8,
};

constexpr uint32_t condAbsolute = 1;
constexpr uint32_t elementHalf = 2;
constexpr uint32_t halfOne = 0x3c00;
/// Field::BinaryPoint for products of halves.
constexpr uint32_t halfBinaryPoint = 0x1c;
constexpr uint32_t floatOne = 0x3f800000;
constexpr uint32_t h13PlainDepthKernel = 0x2041;
/// Format words of the DMA units, for planar halves.
constexpr uint32_t formatHalves = 0x01002031;
constexpr uint32_t formatHalvesZeroFilled = 0x01302031;
constexpr uint32_t h13SecondFormatHalves = 0x2030;
/// Bits 27:24 of a format word count the channels that lie side by side.
constexpr unsigned formatInterleaveShift = 24;
constexpr uint32_t formatInterleaveMask = 0xfU << formatInterleaveShift;
constexpr uint32_t tableSize = 0x80;

} // namespace ane
