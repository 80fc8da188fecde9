// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "forms.h"

#include <algorithm>

namespace ane::isa
{

namespace
{

constexpr uint32_t planarSkew = 0x20;
constexpr uint32_t convolutionSkew = 0x30;
/// A source this narrow is computed as one block of 8 by 8.
constexpr uint32_t smallWidth = 8;

uint32_t log2Up(uint32_t value)
{
	return std::bit_width(value - 1);
}

/// Room for all of a source's rows.
Area stagedSource(uint32_t offset, const Shape &shape, uint32_t skew)
{
	return staged(offset, shape.c, roundUp(shape.w * sizeof(Half), 16), skew);
}

uint32_t endOf(const Area &area, const Shape &shape)
{
	return area.offset + shape.h * area.row;
}

/// The source is staged at the start of the L2, with the result's ring just behind.
Description memoryToMemory(const Shape &input, const Shape &output, uint32_t skew)
{
	const Area source = stagedSource(0, input, skew);

	return { .input = input,
		 .output = output,
		 .source = { padded(input), source },
		 .result = { padded(output), { .offset = endOf(source, input) } } };
}

} // namespace

Transfer padded(const Shape &shape)
{
	const geometry::Strides strides = geometry::paddedStrides(shape);

	return { .shape = shape,
		 .row = strides.row,
		 .plane = strides.channel,
		 .depth = strides.group,
		 .group = shape.n > 1 ? strides.group : 0 };
}

Area staged(uint32_t offset, uint32_t channels, uint32_t channelStride, uint32_t skew)
{
	const uint32_t span = channels * channelStride;

	return { offset, channelStride, span + skew, span, span };
}

Description planar(const Shape &shape, TaskKind kind, PlanarOp operation)
{
	Description task = memoryToMemory(shape, shape, planarSkew);

	task.unit = Planar{ .kind = kind,
			    .operation = operation,
			    .patchWidth = std::clamp(log2Up(shape.w), 4U, 9U) };
	if (kind == KindUnaryReduce || kind == KindBinaryReduce)
		task.result.memory = padded({ shape.n, shape.c, 1, 1 });
	if (kind == KindBinary || kind == KindBinaryReduce || kind == KindGain) {
		// Each channel has an offset in one row, and a gain in the next.
		const Shape stored = kind == KindGain ? Shape{ shape.n, shape.c, 2, 1 } : shape;
		const Area area =
			stagedSource(task.result.area.offset + planarSkew, shape, planarSkew);

		task.second = { padded(stored), area };
		task.result.area.offset = endOf(area, shape);
	}
	return task;
}

Description bypass(const Encoder &encoder, const Shape &shape, unsigned activeNe)
{
	Description task = memoryToMemory(shape, shape, 0);

	task.unit = Neural{ .mode = ModeBypass,
			    .activeNe = activeNe,
			    .unicast = 1,
			    .workUnit = encoder.copyWorkUnit,
			    .doubleBuffered = encoder.copyDoubleBuffered };
	return task;
}

Description convolution(const Convolution &plan)
{
	const bool small = plan.input.w <= smallWidth;
	Description task = memoryToMemory(plan.input, plan.output,
					  plan.input.c >= neuralEngines ? convolutionSkew : 0);

	task.unit = Neural{ .activeNe = plan.activeNe,
			    .ocgSize = plan.ocgSize,
			    .workUnit = small ? WorkUnit{ 4, 4, 4 } : WorkUnit{},
			    .smallSource = small };
	task.window = { plan.kernel, plan.kernel, 1, plan.kernel / 2, plan.kernel / 2 };
	return task;
}

} // namespace ane::isa
