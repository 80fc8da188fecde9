// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "target.h"

/// The sizes, areas and plain tasks from which forms are made. Sizes are in bytes.
namespace ane::compiler::forms
{

constexpr uint32_t kibibyte = 1024;
constexpr uint32_t l2Bytes = 2048 * kibibyte;
/// The most that a task which has run staged of its sources.
constexpr uint32_t mostStaged = 1600 * kibibyte;
/// What an engine can keep of its coefficients, from one work unit to the next.
constexpr uint32_t engineMemory = 64 * kibibyte;
/// The L2 has 64 banks of this width.
constexpr uint32_t bank = 16;
constexpr uint32_t allBanks = 64 * bank;

/// The pixels of a neural work unit, and the widest planar patch.
constexpr uint32_t workUnitPixels = 128;
constexpr uint32_t patchPixels = 512;
/// The most rows, columns or channels that a task is given.
constexpr uint32_t longestAxis = widestRow;
/// The most channels that a task reduces.
constexpr uint32_t mostReducedChannels = 192;

/// The logarithm to base 2, rounded up.
constexpr uint32_t lg(uint32_t value)
{
	return std::bit_width(value - 1);
}

/// A row of @p width values in the L2.
constexpr uint32_t line(uint32_t width)
{
	return roundUp(width * sizeof(Half), bank);
}

/// The part of a row that is staged at a time for the neural engines, and for the planar engine.
constexpr uint32_t ne(uint32_t width)
{
	return line(std::min(width, workUnitPixels));
}

constexpr uint32_t pe(uint32_t width)
{
	return line(std::min(width, patchPixels));
}

/// A row that a turning task fills column by column, which must not keep to a few banks.
constexpr uint32_t turned(uint32_t width)
{
	return line(width) + (line(width) % (8 * bank) ? 0 : bank);
}

/// Moves the next row to other banks.
constexpr uint32_t skew(uint32_t size)
{
	return size + (size % allBanks == 0 ? 2 * bank : size % (16 * bank) == 0 ? bank : 0);
}

/// The height of the narrowest work unit that covers a row, as a power of two.
constexpr unsigned workUnitShape(uint32_t width)
{
	return lg(workUnitPixels) - std::clamp(lg(width), 3U, lg(workUnitPixels));
}

/// The engines that @p outputs channels keep busy, as a power of two.
constexpr unsigned activeFor(uint32_t outputs)
{
	return std::min(lg(outputs), lg(neuralEngines));
}

/// An area that a DMA fills or empties.
constexpr Area staged(uint32_t offset, uint32_t channels, uint32_t stride)
{
	return { offset, stride, channels * stride, channels * stride, channels * stride };
}

/// An area that tasks hand to each other.
constexpr Area kept(uint32_t offset, uint32_t channels, uint32_t stride)
{
	return { offset, stride, channels * stride, channels * stride, 0 };
}

/// A result on its way to memory.
constexpr Area ring(uint32_t offset)
{
	return { .offset = offset };
}

constexpr uint32_t endOf(const Area &area, uint32_t height = 1)
{
	return area.offset + height * area.row;
}

/// The planar engine's staging, in which narrow rows are skewed.
Area stagedForPlanar(uint32_t offset, const Shape &shape);

/// Shape::n counts groups.
isa::Transfer transferOf(const Block &block);
Operand inMemory(const Block &block, const Area &area);
Operand inL2(const Area &area);

/// These have no operands yet.
Description planarTask(const Shape &shape, TaskKind kind, PlanarOp operation = OpAdd);
Description reductionTask(const Shape &shape, TaskKind kind, bool maximum);
Description bypassTask(const Shape &shape);
/// A 1x1 convolution of one row.
Description weighingTask(const Target &target, const Shape &source, uint32_t outputs,
			 unsigned ocgSize, isa::Streams streams);

/// A bypass that reads the rows of @p x into @p staging, and keeps them as columns in @p result.
Description turningTask(const Target &target, const Block &x, uint32_t staging, const Area &result);

/// Gives a bypass a table.
void lookUp(const Target &target, Description &task, const isa::TableWords &table);

/// Lets the first of some neural tasks leave their one source in the L2 for the others.
void shareSource(std::span<Description> tasks);

} // namespace ane::compiler::forms
