// SPDX-License-Identifier: GPL-2.0-only OR MIT
// y = a * b is a 1x1 convolution of b, whose weights are the rows of a.
#include "woven.h"

namespace ane::compiler::forms
{

namespace
{

/// With these, the weaving task's source and ring fill the L2.
constexpr uint32_t mostWovenRows = l2Bytes / (2 * pe(patchPixels));
constexpr uint32_t mostMatrices = 64;
constexpr uint32_t mostPlainRows = 1024;
/// No product of Apple's with these work units is narrower.
constexpr uint32_t narrowestSeen = 64;

static_assert(mostMatrices < mostFormTasks && mostPlainRows / neuralEngines + 4 <= mostFormTasks);

struct Factors {
	Block a, b, y;
	Half scale;
};

/// The greatest divisor of @p count that is at most @p most.
uint32_t greatestDivisor(uint32_t count, uint32_t most)
{
	uint32_t divisor = std::min(count, most);

	while (count % divisor)
		divisor--;
	return divisor;
}

void appendWoven(const Target &target, const Factors &factors, uint32_t roundRows,
		 Evidence evidence)
{
	const Shape &left = factors.a.shape;
	const uint32_t width = factors.b.shape.w;
	const Woven woven(target, left, roundRows);
	// Apple's compiler weaves in either unit. These are its choices for the products that ran.
	const bool planar = left.w % columnUnit == 0;
	const uint32_t together =
		greatestDivisor(left.n, engineMemory / (divideUp(left.c, roundRows) *
							Woven::blockSize(left.w, roundRows)));
	const Area source = staged(0, left.w, ne(width));
	std::vector tasks{ woven.weave(factors.a, planar) };
	Order order{ target.facts.staging, target.facts.staging };

	if (planar && endOf(source) <= endOf(tasks[0].source.area))
		order = { order.sources | planarSource, order.result | planarResult };
	else if (planar)
		order.sources = order.sources | planarResult;

	for (uint32_t end = left.n; end; end -= together) {
		const Range groups{ end - together, together };
		Description task = woven.multiply(groups, { 0, left.c }, width, !groups.first);

		task.source = inMemory(batches(factors.b, groups), source);
		task.result = inMemory(batches(factors.y, groups), ring(endOf(source)));
		task.neural().scale = factors.scale;
		waitFor(task, std::exchange(order, { target.facts.staging, target.facts.staging }));
		tasks.push_back(std::move(task));
	}
	target.emit("woven product", width < narrowestSeen ? Evidence::Inferred : evidence,
		    std::move(tasks));
}

/// Each engine reads one plain row of a, in place, and b stays in the L2.
void appendPlain(const Target &target, const Factors &factors)
{
	const Block &a = factors.a;
	const Area source = staged(0, factors.b.shape.c, line(factors.b.shape.w));
	const uint32_t rowSize = roundUp(a.shape.w * sizeof(Half), lineSize);
	std::vector<Description> tasks;

	// From the top: one run each of 1, 2, 4 and 8 rows as needed, and then runs of 16.
	for (uint32_t end = a.shape.c; end;) {
		const uint32_t count = std::min(1U << std::countr_zero(end), neuralEngines);
		const Range run{ end -= count, count };
		isa::Streams streams{ .tile = a.buffer,
				      .offset = channels(a, run).offset,
				      .computed = true };

		for (uint32_t engine = 0; engine < count; engine++)
			streams.engines.push_back(
				{ static_cast<uint32_t>(engine * a.plane), rowSize });

		Description task =
			weighingTask(target, factors.b.shape, count, 0, std::move(streams));
		task.source = inMemory(factors.b, source);
		task.result = inMemory(channels(factors.y, run), ring(endOf(source)));
		task.neural().scale = factors.scale;
		tasks.push_back(std::move(task));
	}
	shareSource(tasks);
	target.emit("product, 16 rows a task",
		    factors.b.shape.w < narrowestSeen ? Evidence::Inferred : Evidence::Silicon,
		    std::move(tasks));
}

/// Calls @p multiply for each block of y.
template <typename Multiply>
void forEachBlock(const Factors &all, const std::vector<Range> &down, uint32_t mostColumns,
		  Multiply &&multiply)
{
	for (const Range some : down)
		for (const Range across : cutEvenly(all.y.shape.w, mostColumns, columnUnit))
			multiply(Factors{ channels(all.a, some), columns(all.b, across),
					  columns(channels(all.y, some), across), all.scale });
}

/// H14 has one form, which takes any number of rounds.
void appendInRounds(const Target &target, const Factors &all)
{
	const uint32_t rounds = engineMemory / Woven::blockSize(all.a.shape.w);
	const uint32_t most = std::min(rounds * Woven::roundRows, mostWovenRows);

	forEachBlock(all, cutEvenly(all.y.shape.c, most, Woven::roundRows), longestAxis,
		     [&](const Factors &factors) {
			     const bool proven = factors.y.shape.c >= Woven::roundRows &&
						 factors.y.shape.w >= workUnitPixels &&
						 factors.a.shape.w <= patchPixels;

			     appendWoven(target, factors, Woven::roundRows,
					 proven ? Evidence::Silicon : Evidence::Inferred);
		     });
}

/// H13 weaves one round at a time. Plain rows are slower but better proven, so they serve unless
/// a is just one round, or b is too large to stay in the L2.
void appendByRound(const Target &target, const Factors &all)
{
	const uint32_t height = all.y.shape.c;
	const uint32_t staying = greatest(longestAxis, [&](uint32_t width) {
		return all.b.shape.c * line(width) <= mostStaged;
	});
	const bool oneRound = height == Woven::roundRows || height == Woven::roundRows / 2;

	if (!oneRound && (all.y.shape.w <= staying || height < Woven::roundRows)) {
		forEachBlock(all, cut(height, mostPlainRows), staying,
			     [&](const Factors &factors) { appendPlain(target, factors); });
		return;
	}

	const uint32_t round = std::min(height, Woven::roundRows);
	const bool proven = all.a.shape == all.b.shape && all.y.shape.w == Woven::roundRows / 2;
	forEachBlock(all, cutOverlapping(height, round), longestAxis, [&](const Factors &factors) {
		appendWoven(target, factors, round, proven ? Evidence::Silicon : Evidence::Apple);
	});
}

} // namespace

void append(const Target &target, const step::Product &step)
{
	const bool inRounds = target.facts.wholeRounds;

	if (step.a.shape.w > mostProductTerms)
		fail(EINVAL, "no form takes a product of {} terms", step.a.shape.w);
	for (const Blocks &stack : stacksOf({ step.a, step.b, step.y })) {
		for (const Range some : cutEvenly(stack[2].shape.n, inRounds ? mostMatrices : 1)) {
			const Factors factors{ batches(stack[0], some), batches(stack[1], some),
					       batches(stack[2], some), step.scale };

			(inRounds ? appendInRounds : appendByRound)(target, factors);
		}
	}
}

} // namespace ane::compiler::forms
