// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "woven.h"

namespace ane::compiler::forms
{

uint32_t Woven::blockSize(uint32_t width, uint32_t rows)
{
	return roundUp(sizeof(Half) * width * (rows / neuralEngines), lineSize);
}

Woven::Woven(const Target &target, const Shape &shape, uint32_t rows)
	: target_(target), shape_(shape), weave_(rows / neuralEngines),
	  block_(blockSize(shape.w, rows)), group_(divideUp(shape.c, weave_) * block_),
	  // In a short last round, the idle engines still fetch their blocks.
	  buffer_(target.buffers.temporary((shape.n - 1) * group_ +
					   divideUp(shape.c, rows) * neuralEngines * block_))
{
}

Operand Woven::result(const Area &area) const
{
	return { isa::Transfer{ .shape = shape_,
				.tile = buffer_,
				.row = block_,
				.plane = block_,
				.depth = shape_.n * group_,
				.group = group_,
				.reuse = isa::Reuse::Later,
				.weave = weave_ },
		 area };
}

Description Woven::weave(const Block &x, bool planar) const
{
	const Area source = staged(0, shape_.c, planar ? pe(shape_.w) : ne(shape_.w));
	Description task = planar ? planarTask(shape_, KindUnary) : bypassTask(shape_);

	task.source = inMemory(x, source);
	task.result = result(ring(endOf(source)));
	if (!planar)
		task.neural().fullPower = true;
	return task;
}

Description Woven::multiply(Range groups, Range rows, uint32_t width, bool lastRead) const
{
	isa::Streams streams{ .tile = buffer_,
			      .offset = groups.first * group_ + rows.first / weave_ * block_,
			      .computed = true,
			      .reuse = lastRead ? isa::Reuse::Last : isa::Reuse::Later,
			      .round = neuralEngines * block_,
			      .group = group_ };

	for (uint32_t engine = 0; engine < neuralEngines; engine++)
		streams.engines.push_back({ engine * block_, block_ });

	Description task = weighingTask(target_, { groups.count, shape_.w, 1, width }, rows.count,
					lg(weave_), std::move(streams));
	task.neural().activeNe = lg(neuralEngines);
	task.neural().wholeRounds = target_.facts.wholeRounds;
	task.neural().fullPower = true;
	return task;
}

} // namespace ane::compiler::forms
