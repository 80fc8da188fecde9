// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Forms that treat each value alone, and so can cut their tensors anywhere.
#include "tasks.h"

namespace ane::compiler::forms
{

namespace
{

/// A box within a step's result.
struct Piece {
	Range c, h, w;

	Block of(const Block &block) const { return columns(rows(channels(block, c), h), w); }
};

/// Cuts by channel until a piece @p holds, and by row if even @p unit channels are too many.
template <typename Holds>
std::vector<Piece> cutToFit(const Shape &whole, Holds &&holds, uint32_t unit = 1)
{
	const uint32_t width = std::min(whole.w, longestAxis);
	const uint32_t height = greatest(std::min(whole.h, longestAxis), [&](uint32_t count) {
		return holds(Shape{ 1, std::min(whole.c, unit), count, width });
	});
	const std::vector<Range> down = cutEvenly(whole.h, height);
	const uint32_t depth = greatest(std::min(whole.c, longestAxis), [&](uint32_t count) {
		return holds(Shape{ 1, count, down[0].count, width });
	});
	std::vector<Piece> pieces;

	for (const Range c : cutEvenly(whole.c, depth, unit))
		for (const Range h : down)
			for (const Range w : cutEvenly(whole.w, width, columnUnit))
				pieces.push_back({ c, h, w });
	return pieces;
}

/// Whether the planar engine can stage all rows of @p sources, with the ring, from @p offset.
bool planarHolds(const Shape &shape, uint32_t sources, uint64_t offset = 0)
{
	const Area area = stagedForPlanar(0, shape);
	const uint64_t all = offset + sources * (uint64_t{ shape.h } * area.row + 2 * lineSize);

	return all <= mostStaged && all + area.row <= l2Bytes;
}

/// Only a patch of each row is staged, so dense rows that are too many fit once they are joined.
void widenRows(Blocks &blocks, uint32_t sources)
{
	const auto holds = [&](const Shape &shape) {
		return shape.h <= longestAxis && planarHolds(shape, sources);
	};
	const auto dense = [](const Block &block) {
		return block.row == block.shape.w * sizeof(Half);
	};
	Blocks joined = blocks;

	if (holds(blocks[0].shape) || !joinChannelsToRows(joined) ||
	    !std::ranges::all_of(joined, dense))
		return;

	const Shape &shape = joined[0].shape;
	for (uint32_t count = 2; count <= longestAxis / shape.w; count++) {
		const Shape wide{ 1, 1, shape.h / count, shape.w * count };

		if (shape.h % count || !holds(wide))
			continue;
		for (Block &block : joined) {
			block.shape = wide;
			block.row *= count;
		}
		blocks = joined;
		return;
	}
}

/// Source 2 starts at least a line away from source 1's banks.
uint32_t secondOffset(uint32_t size)
{
	const uint32_t within = size % allBanks;

	if (within >= lineSize && within <= allBanks - lineSize)
		return size;
	return size - within + lineSize + (within < lineSize ? 0 : allBanks);
}

/// Source 1 is a, unless @p swapped.
Description binaryTask(const step::Binary &step, const Shape &shape, bool swapped)
{
	using enum layer::Operation;
	const PlanarOp operation = step.operation == Multiply  ? OpMultiply
				   : step.operation == Maximum ? OpMaximum
				   : step.operation == Minimum ? OpMinimum
							       : OpAdd;
	Description task = planarTask(shape, KindBinary, operation);

	task.planar().relu = step.relu;
	if (step.operation == Subtract)
		(step.reversed == swapped ? task.planar().negateSecond
					  : task.planar().negateFirst) = true;
	return task;
}

/// For what the planar unit does, apart from its operands.
Evidence evidenceOf(const Target &target, Description &task)
{
	const isa::Planar &planar = task.planar();

	if (planar.negateFirst ||
	    (planar.relu && (planar.operation != OpAdd || planar.negateSecond)))
		return Evidence::Inferred;
	return planar.relu ? target.evidence(Evidence::Apple, Evidence::Inferred) : Evidence::Apple;
}

void appendTwoSources(const Target &target, const step::Binary &step, Blocks blocks)
{
	widenRows(blocks, 2);
	for (const Piece &piece : cutToFit(blocks[2].shape, [](const Shape &shape) {
		     return planarHolds(shape, 2, allBanks);
	     })) {
		const Block y = piece.of(blocks[2]);
		const Area first = stagedForPlanar(0, y.shape);
		const Area second = stagedForPlanar(secondOffset(endOf(first, y.shape.h)), y.shape);
		Description task = binaryTask(step, y.shape, false);

		task.source = inMemory(piece.of(blocks[0]), first);
		task.second = inMemory(piece.of(blocks[1]), second);
		task.result = inMemory(y, ring(endOf(second, y.shape.h)));
		target.emit("elementwise", evidenceOf(target, task), { task });
	}
}

/// The operand that is repeated lies whole at the start of the L2.
Area keptOperand(const Shape &shape)
{
	Area area = kept(0, shape.c, line(shape.w));

	if (shape.h > 1)
		area.row = skew(area.row);
	return area;
}

bool broadcastHolds(const Shape &small, const Shape &whole)
{
	const uint64_t end = uint64_t{ small.h } * keptOperand(small).row;

	return planarHolds(whole, 1, end) &&
	       end + uint64_t{ small.h } * small.c * ne(small.w) <= l2Bytes;
}

/// A bypass loads @p small, which @p task then takes as its second source.
std::vector<Description> broadcastTasks(Description task, const Block &x, const Block &small,
					const Block &y)
{
	const Area operand = keptOperand(small.shape);
	const uint32_t end = endOf(operand, small.shape.h);
	const Area source = stagedForPlanar(end, x.shape);
	Description load = bypassTask(small.shape);

	load.source = inMemory(small, staged(end, small.shape.c, ne(small.shape.w)));
	load.result = inL2(operand);
	load.live = end;
	load.closes = false;

	task.source = inMemory(x, source);
	task.second->area = operand;
	task.result = inMemory(y, ring(endOf(source, x.shape.h)));
	task.opens = false;
	waitFor(task, { neuralSource | neuralResult, nothing });
	return { std::move(load), std::move(task) };
}

void appendBroadcast(const Target &target, const step::Binary &step, const Blocks &blocks)
{
	const Shape &whole = blocks[2].shape;
	const bool swapped = blocks[0].shape != whole;
	const Block &small = blocks[swapped ? 0 : 1];
	const uint32_t axes = (small.shape.c != whole.c ? BroadcastC : 0U) |
			      (small.shape.h != whole.h ? BroadcastH : 0U) |
			      (small.shape.w != whole.w ? BroadcastW : 0U);
	const auto holds = [&](const Shape &shape) {
		return broadcastHolds({ 1, std::min(shape.c, small.shape.c),
					std::min(shape.h, small.shape.h),
					std::min(shape.w, small.shape.w) },
				      shape);
	};
	// The one example repeats a value for each channel.
	const Evidence seen = small.shape.h * small.shape.w == 1 && !(axes & BroadcastC)
				      ? target.evidence(Evidence::Apple, Evidence::Inferred)
				      : Evidence::Inferred;

	for (const Piece &piece : cutToFit(whole, holds)) {
		const Block y = piece.of(blocks[2]);
		Description task = binaryTask(step, y.shape, swapped);

		task.second = Operand{ .repeated = axes };
		target.emit("broadcast", std::max(seen, evidenceOf(target, task)),
			    broadcastTasks(task, piece.of(blocks[swapped ? 1 : 0]), piece.of(small),
					   y));
	}
}

} // namespace

void append(const Target &target, const step::Copy &step)
{
	// A row of work units is staged, and the ring takes one row more.
	const auto holds = [](const Shape &shape) {
		const uint32_t height = std::min(shape.h, 1U << workUnitShape(shape.w));

		return (height + 1) * shape.c * ne(shape.w) <= l2Bytes;
	};
	const bool plain = step.finish.scale.bits == halfOne && !step.finish.table;

	for (const Blocks &blocks : volumesOf({ step.x, step.y })) {
		for (const Piece &piece : cutToFit(blocks[1].shape, holds)) {
			const Block x = piece.of(blocks[0]);
			const Area source = staged(0, x.shape.c, ne(x.shape.w));
			const bool vector = x.shape.h * x.shape.w == 1;
			Description task = bypassTask(x.shape);

			task.tile = std::min(x.shape.h, l2Bytes / source.row - 1);
			task.source = inMemory(x, source);
			task.result = inMemory(piece.of(blocks[1]), ring(endOf(source, task.tile)));
			task.neural().relu = step.finish.relu;
			task.neural().scale = step.finish.scale;
			if (step.finish.table)
				lookUp(target, task, *step.finish.table);
			target.emit(step.finish.table ? "table" : "copy",
				    target.evidence(plain ? Evidence::Silicon : Evidence::Apple,
						    vector ? Evidence::Silicon : Evidence::Apple),
				    { task });
		}
	}
}

void append(const Target &target, const step::Binary &step)
{
	for (const Blocks &blocks : volumesOf({ step.a, step.b, step.y })) {
		if (blocks[0].shape == blocks[1].shape)
			appendTwoSources(target, step, blocks);
		else
			appendBroadcast(target, step, blocks);
	}
}

void append(const Target &target, const step::Affine &step)
{
	const auto holds = [](const Shape &shape) {
		return broadcastHolds({ 1, 1, 2, shape.c }, shape);
	};

	for (const Range image : cut(step.y.shape.n, 1)) {
		for (const Piece &piece : cutToFit(step.y.shape, holds, columnUnit)) {
			const Block y = piece.of(batches(step.y, image));
			Description task = planarTask(y.shape, KindGain);

			task.second = Operand{ .turned = true };
			target.emit("offset and gain", Evidence::Apple,
				    broadcastTasks(task, piece.of(batches(step.x, image)),
						   columns(step.factors, piece.c), y));
		}
	}
}

void append(const Target &target, const step::Scalar &step)
{
	for (Blocks &blocks : volumesOf({ step.x, step.y })) {
		widenRows(blocks, 1);
		for (const Piece &piece : cutToFit(blocks[1].shape, [](const Shape &shape) {
			     return planarHolds(shape, 1);
		     })) {
			const Block x = piece.of(blocks[0]);
			const Area source = stagedForPlanar(0, x.shape);
			Description task = planarTask(x.shape, KindUnary);

			task.source = inMemory(x, source);
			task.result = inMemory(piece.of(blocks[1]), ring(endOf(source, x.shape.h)));
			task.planar().bias = step.bias;
			task.planar().scale = step.scale.value_or(Half{ halfOne });
			task.planar().absolute = step.absolute;
			target.emit("scalar", Evidence::Apple, { task });
		}
	}
}

} // namespace ane::compiler::forms
