// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Pooling and upsampling. Channels are independent, so a task takes as many as fit.
#include "coefficients.h"
#include "sweep.h"

namespace ane::compiler
{

namespace forms
{

namespace
{

Sweep sweepOf(const step::MaxPool &step)
{
	return { step.x.shape,
		 step.y.shape,
		 { step.kernelHeight, step.kernelWidth, step.stride, step.padTop, step.padLeft, 1,
		   isa::Padding::Lowest } };
}

Sweep sweepOf(const step::Upsample &step)
{
	constexpr isa::Window nearest{ .upsampling = 2 };
	constexpr isa::Window bilinear{ 3, 3, 1, 1, 1, 2, isa::Padding::Nearest };

	return { step.x.shape, step.x.shape, step.bilinear ? bilinear : nearest };
}

/// No pool is known that is not staged whole.
bool poolHolds(const Sweep &sweep, uint32_t channels)
{
	const uint64_t source = sweep.stagedBytes(channels, sweep.grid.h);

	return source <= mostStaged && source + channels * pe(sweep.grid.w) <= l2Bytes;
}

} // namespace

void append(const Target &target, const step::MaxPool &step)
{
	const Sweep sweep = sweepOf(step);
	const uint32_t most = greatest(longestAxis, [&](uint32_t count) {
		return sweep.isSound() && poolHolds(sweep, count);
	});

	for (const Blocks &blocks : planesOf({ step.x, step.y })) {
		for (const Range some : cutEvenly(blocks[0].shape.c, most)) {
			const Block y = channels(blocks[1], some);
			Description task = reductionTask(y.shape, KindPooling, true);

			sweep.connect(task, channels(blocks[0], some), y, y.shape.h);
			// The one pool that has run read the L2, or woven scratch.
			target.emit("max pool", Evidence::Inferred, { task });
		}
	}
}

void append(const Target &target, const step::Upsample &step)
{
	const Sweep sweep = sweepOf(step);
	const uint32_t most = greatest(sweep.mostOutputs(), [&](uint32_t count) {
		return sweep.isSound() && sweep.holds(count);
	});
	const unsigned preferred = sweep.shape == 4 ? sweep.shape : 0;
	const bool seen = sweep.shape < 4 && sweep.grid.w <= workUnitPixels / 2;
	const std::vector<Blocks> images = planesOf({ step.x, step.y });

	for (const Range some : cutEvenly(images[0][0].shape.c, most)) {
		Description task;

		task.unit =
			isa::Neural{ .activeNe = activeFor(some.count),
				     .unicast = 1,
				     .workUnit = { preferred, preferred, sweep.shape },
				     .smallSource = sweep.small,
				     .streams = packUpsampling(target, some.count, step.bilinear) };
		for (const Blocks &blocks : images) {
			sweep.connect(task, channels(blocks[0], some), channels(blocks[1], some),
				      sweep.tile(target.facts, some.count, some.count));
			target.emit(step.bilinear ? "bilinear upsampling" : "nearest upsampling",
				    seen ? Evidence::Apple : Evidence::Inferred, { task });
		}
	}
}

} // namespace forms

bool fits(const step::MaxPool &step)
{
	const forms::Sweep sweep = forms::sweepOf(step);

	return sweep.isSound() && forms::poolHolds(sweep, 1);
}

bool fits(const step::Upsample &step)
{
	return forms::sweepOf(step).isSound();
}

} // namespace ane::compiler
