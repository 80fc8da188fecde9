// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Reductions, and the layer norm that is made of them.
#include "tasks.h"

namespace ane::compiler
{

namespace forms
{

namespace
{

constexpr uint32_t mostNormalisedRows = 2 * mostReducedChannels;

/// The means lie at the start of the L2 and the inverse deviations behind them, as the two rows of
/// an offset and a gain. Every task reads x from memory.
void appendNorm(const Target &target, const Block &x, const Block &y, Half epsilon)
{
	const bool turn = target.facts.turnsStatistics;
	const uint32_t unit = turn ? sizeof(Half) : bank;
	const uint32_t row = turn ? skew(line(x.shape.c)) : bank * x.shape.c;
	const auto statistic = [&](uint32_t offset) {
		return Operand{ .area = { offset, bank, row, row, 0 }, .turned = turn };
	};
	const auto read = [&](const Block &part, isa::Pass pass) {
		Operand operand = inMemory(part, staged(2 * row, part.shape.c, pe(part.shape.w)));

		operand.memory->pass = pass;
		return operand;
	};
	std::vector<Description> tasks;
	const auto reduce = [&](const Block &part, TaskKind kind) -> Description & {
		Description task = reductionTask(part.shape, kind, false);

		task.planar().finalScale = 1.0F / static_cast<float>(x.shape.w);
		task.planar().afterReduction = !tasks.empty();
		task.opens = tasks.empty();
		task.closes = false;
		task.live = 2 * row;
		return tasks.emplace_back(std::move(task));
	};
	std::vector<Range> parts = cut(x.shape.c, mostReducedChannels);

	std::ranges::reverse(parts);
	for (const Range part : parts) {
		Description &mean = reduce(channels(x, part), KindUnaryReduce);

		mean.source = read(channels(x, part), isa::Pass::Early);
		mean.result = statistic(unit * part.first);
		if (!mean.opens)
			waitFor(mean, { nothing, nothing });
	}

	std::rotate(parts.begin(), parts.begin() + 1, parts.end());
	for (const Range &part : parts) {
		// By the last of several parts, an earlier one has waited for all the means.
		const bool waits = parts.size() == 1 || &part != &parts.back();
		Description &deviation = reduce(channels(x, part), KindBinaryReduce);

		deviation.source = statistic(unit * part.first);
		deviation.source.repeated = BroadcastW;
		deviation.second = read(channels(x, part), isa::Pass::Early);
		deviation.result = statistic(row + unit * part.first);
		deviation.planar().operation = OpSumSquare;
		deviation.planar().negateFirst = true;
		deviation.planar().finalBias = epsilon;
		deviation.planar().finisher = FinishReciprocalRoot;
		waitFor(deviation, { waits ? planarResult : nothing, nothing });
	}

	Description &normalise = tasks.emplace_back(planarTask(x.shape, KindGain));
	normalise.source = read(x, isa::Pass::Final);
	normalise.second = statistic(0);
	normalise.result = inMemory(y, ring(endOf(normalise.source.area)));
	normalise.planar().negateSecond = true;
	normalise.planar().afterReduction = true;
	normalise.opens = false;
	waitFor(normalise, { planarResult, nothing });

	// Apple's example for H14 keeps the result in the L2.
	target.emit("layer norm", target.evidence(Evidence::Apple, Evidence::Inferred),
		    std::move(tasks));
}

/// An image is staged whole, and a single row a patch at a time.
Area stagedForReduction(const Shape &shape)
{
	return shape.h > 1 && shape.w > patchPixels ? staged(0, shape.c, line(shape.w))
						    : stagedForPlanar(0, shape);
}

/// 0 if there is no form.
uint32_t mostReduced(const Shape &shape)
{
	if (std::max(shape.h, shape.w) > longestAxis)
		return 0;
	return greatest(mostReducedChannels, [&](uint32_t count) {
		return uint64_t{ shape.h } *
			       stagedForReduction({ 1, count, shape.h, shape.w }).row <=
		       mostStaged;
	});
}

} // namespace

void append(const Target &target, const step::Normalise &step)
{
	if (step.x.shape.w > widestRow)
		fail(EINVAL, "no form normalises rows of {}", step.x.shape.w);
	for (const Blocks &blocks : rowsOf({ step.x, step.y }))
		for (const Range some : cut(blocks[0].shape.c, mostNormalisedRows))
			appendNorm(target, channels(blocks[0], some), channels(blocks[1], some),
				   step.epsilon);
}

void append(const Target &target, const step::Reduce &step)
{
	const bool mean = !step.maximum && !step.inverseNorm && step.x.shape.w <= patchPixels;

	for (const Blocks &blocks : planesOf({ step.x, step.y })) {
		for (const Range some : cutEvenly(blocks[0].shape.c, mostReduced(step.x.shape))) {
			const Block x = channels(blocks[0], some);
			const Area source = stagedForReduction(x.shape);
			Description task = reductionTask(x.shape, KindUnaryReduce, step.maximum);

			task.source = inMemory(x, source);
			task.result =
				inMemory(channels(blocks[1], some), ring(endOf(source, x.shape.h)));
			task.planar().finalScale = step.scale;
			task.planar().finalBias = step.bias;
			if (step.inverseNorm) {
				task.planar().operation = OpSumSquare;
				task.planar().finisher = FinishReciprocalRoot;
			}
			target.emit("reduction", mean ? Evidence::Apple : Evidence::Inferred,
				    { task });
		}
	}
}

} // namespace forms

bool fits(const step::Reduce &step)
{
	return forms::mostReduced(step.x.shape) > 0;
}

} // namespace ane::compiler
