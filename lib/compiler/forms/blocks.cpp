// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "blocks.h"

namespace ane::compiler::forms
{

namespace
{

struct Axis {
	uint32_t Shape::*size;
	uint64_t Block::*stride;
};

constexpr Axis batchAxis{ &Shape::n, &Block::batch };
constexpr Axis channelAxis{ &Shape::c, &Block::plane };
constexpr Axis rowAxis{ &Shape::h, &Block::row };

Block along(Block block, Axis axis, Range range)
{
	if (block.shape.*axis.size > 1) {
		block.offset += range.first * (block.*axis.stride);
		block.shape.*axis.size = range.count;
	}
	return block;
}

uint32_t sizeOf(const Blocks &blocks, Axis axis)
{
	return blocks.back().shape.*axis.size;
}

/// Whether a DMA can walk the axis in every block.
bool hasStrides(const Blocks &blocks, Axis axis)
{
	return std::ranges::all_of(blocks, [&](const Block &block) {
		return block.shape.*axis.size == 1 || block.*axis.stride;
	});
}

/// Leaves @p outer with size 1, or returns false and changes nothing.
bool join(Blocks &blocks, Axis outer, Axis inner)
{
	const uint32_t innerSize = sizeOf(blocks, inner);
	const auto continues = [&](const Block &block) {
		if (block.shape.*outer.size == 1)
			return block.shape.*inner.size == 1;
		return innerSize == 1 || (block.shape.*inner.size == innerSize &&
					  block.*outer.stride == innerSize * (block.*inner.stride));
	};

	if (sizeOf(blocks, outer) == 1)
		return true;
	if (!hasStrides(blocks, outer) || !std::ranges::all_of(blocks, continues))
		return false;
	for (Block &block : blocks) {
		if (innerSize == 1)
			block.*inner.stride = block.*outer.stride;
		block.shape.*inner.size *= std::exchange(block.shape.*outer.size, 1);
	}
	return true;
}

/// Swaps the axes if a task would take more at once along @p other.
void preferLonger(Blocks &blocks, Axis taken, Axis other)
{
	if (!hasStrides(blocks, other) ||
	    (hasStrides(blocks, taken) && sizeOf(blocks, taken) >= sizeOf(blocks, other)))
		return;
	for (Block &block : blocks) {
		std::swap(block.shape.*taken.size, block.shape.*other.size);
		std::swap(block.*taken.stride, block.*other.stride);
	}
}

std::vector<Blocks> walk(const std::vector<Blocks> &sets, Axis axis)
{
	std::vector<Blocks> all;

	for (const Blocks &blocks : sets)
		for (uint32_t i = 0; i < sizeOf(blocks, axis); i++)
			for (Block &block : all.emplace_back(blocks))
				block = along(block, axis, { i, 1 });
	return all;
}

/// From sets with n = 1.
std::vector<Blocks> withRowsAsChannels(std::vector<Blocks> sets)
{
	for (Blocks &blocks : sets) {
		for (Block &block : blocks) {
			block.shape = { block.shape.c, block.shape.h, 1, block.shape.w };
			block.batch = std::exchange(block.plane, block.row);
		}
	}
	return sets;
}

} // namespace

std::vector<Range> cut(uint32_t total, uint32_t most)
{
	std::vector<Range> ranges;

	if (!most)
		fail(EINVAL, "no form takes any part of a step of this size");
	for (uint32_t first = 0; first < total; first += ranges.back().count)
		ranges.push_back({ first, std::min(most, total - first) });
	return ranges;
}

std::vector<Range> cutEvenly(uint32_t total, uint32_t most, uint32_t unit)
{
	if (total <= most || most < unit)
		return cut(total, most);
	return cut(total, roundUp(divideUp(total, divideUp(total, most - most % unit)), unit));
}

std::vector<Range> cutOverlapping(uint32_t total, uint32_t size)
{
	std::vector<Range> ranges = cut(total, size);

	if (total > size)
		ranges.back() = { total - size, size };
	return ranges;
}

Block batches(Block block, Range range)
{
	return along(block, batchAxis, range);
}

Block channels(Block block, Range range)
{
	return along(block, channelAxis, range);
}

Block rows(Block block, Range range)
{
	return along(block, rowAxis, range);
}

Block columns(Block block, Range range)
{
	if (block.shape.w > 1) {
		block.offset += range.first * sizeof(Half);
		block.shape.w = range.count;
	}
	return block;
}

std::vector<Blocks> planesOf(Blocks blocks)
{
	join(blocks, batchAxis, channelAxis);
	return walk({ std::move(blocks) }, batchAxis);
}

std::vector<Blocks> volumesOf(Blocks blocks)
{
	if (!join(blocks, batchAxis, channelAxis)) {
		Blocks shifted = blocks;

		if (join(shifted, channelAxis, rowAxis) && join(shifted, batchAxis, channelAxis))
			return { shifted };
	}
	return walk({ std::move(blocks) }, batchAxis);
}

std::vector<Blocks> stacksOf(Blocks blocks)
{
	join(blocks, batchAxis, channelAxis);
	preferLonger(blocks, channelAxis, batchAxis);

	const std::vector<Blocks> sets = walk({ blocks }, batchAxis);
	return withRowsAsChannels(hasStrides(blocks, channelAxis) ? sets : walk(sets, channelAxis));
}

std::vector<Blocks> matricesOf(Blocks blocks)
{
	return withRowsAsChannels(walk(walk({ std::move(blocks) }, batchAxis), channelAxis));
}

std::vector<Blocks> rowsOf(Blocks blocks)
{
	join(blocks, batchAxis, join(blocks, channelAxis, rowAxis) ? rowAxis : channelAxis);
	preferLonger(blocks, rowAxis, channelAxis);
	preferLonger(blocks, rowAxis, batchAxis);
	return matricesOf(std::move(blocks));
}

bool joinChannelsToRows(Blocks &blocks)
{
	return join(blocks, channelAxis, rowAxis);
}

} // namespace ane::compiler::forms
