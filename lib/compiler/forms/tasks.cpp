// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "tasks.h"

namespace ane::compiler::forms
{

namespace
{

constexpr uint32_t narrowestPatch = 16;
/// A patch of several rows has at most this many pixels.
constexpr uint32_t tallPatchPixels = 256;
constexpr uint32_t widestSkewedRow = 32;
constexpr uint32_t widestSmallRow = 64;
constexpr uint32_t mostTurningLanes = 8;

} // namespace

Area stagedForPlanar(uint32_t offset, const Shape &shape)
{
	Area area = staged(offset, shape.c, pe(shape.w));

	if (shape.w <= widestSkewedRow)
		area.row = skew(area.row);
	return area;
}

isa::Transfer transferOf(const Block &block)
{
	const Shape &shape = block.shape;
	const uint64_t row = shape.h > 1 ? block.row : roundUp(shape.w * sizeof(Half), lineSize);
	const uint64_t plane = shape.c > 1 ? block.plane : shape.h * row;
	const uint64_t group = shape.n > 1 ? block.batch : shape.c * plane;

	return { shape, block.buffer, block.offset, row, plane, shape.n * group, group };
}

Operand inMemory(const Block &block, const Area &area)
{
	return { transferOf(block), area };
}

Operand inL2(const Area &area)
{
	return { .area = area };
}

Description planarTask(const Shape &shape, TaskKind kind, PlanarOp operation)
{
	const uint32_t width = lg(std::clamp(shape.w, narrowestPatch, patchPixels));
	const uint32_t height = std::min(lg(shape.h), std::max(lg(tallPatchPixels), width) - width);

	return { shape, shape,
		 isa::Planar{ .kind = kind,
			      .operation = operation,
			      .patchWidth = width,
			      .patchHeight = height } };
}

Description reductionTask(const Shape &shape, TaskKind kind, bool maximum)
{
	Description task = planarTask(shape, kind);

	if (maximum) {
		task.planar().reduction = ReduceMaximum;
		task.window.padding = isa::Padding::Lowest;
	}
	return task;
}

Description bypassTask(const Shape &shape)
{
	return { shape, shape,
		 isa::Neural{
			 .mode = ModeBypass,
			 .activeNe = activeFor(shape.c),
			 .unicast = 1,
			 .workUnit = { .greatest = shape.h > 1 ? workUnitShape(shape.w) : 0 } } };
}

Description weighingTask(const Target &target, const Shape &source, uint32_t outputs,
			 unsigned ocgSize, isa::Streams streams)
{
	const bool small = target.facts.narrowIsSmall && source.w <= widestSmallRow &&
			   streams.engines[0].size <= engineMemory;

	return { source,
		 { source.n, outputs, 1, source.w },
		 isa::Neural{ .activeNe = activeFor(outputs),
			      .ocgSize = ocgSize,
			      .smallSource = small,
			      .streams = std::move(streams) } };
}

Description turningTask(const Target &target, const Block &x, uint32_t staging, const Area &result)
{
	Description task = bypassTask(x.shape);
	isa::Neural &neural = task.neural();

	task.source = inMemory(x, staged(staging, x.shape.c, ne(x.shape.w)));
	task.result = inL2(result);
	neural.transposed = true;
	if (target.facts.wholeRounds) {
		neural.wholeRounds = true;
		neural.ocgSize = std::min(lg(mostTurningLanes), lg(x.shape.c) - neural.activeNe);
		neural.unicast = 1U << neural.ocgSize;

		const unsigned shape = lg(neuralEngines) - neural.ocgSize;
		neural.workUnit = { shape, x.shape.w <= widestSmallRow ? shape : 0, shape };
	}
	return task;
}

void lookUp(const Target &target, Description &task, const isa::TableWords &table)
{
	isa::Streams streams{ .tabled = true, .tile = target.buffers.table(table) };

	if (isa::encoderOf(target.generation).tableLeadsStreams)
		streams.engines.assign(std::min(task.output.c, neuralEngines), { 0, tableSize });
	else
		streams.tableApart = 0;
	task.neural().streams = std::move(streams);
}

void shareSource(std::span<Description> tasks)
{
	for (Description &task : tasks.first(tasks.size() - 1)) {
		task.live = task.result.area.offset;
		task.closes = false;
	}
	for (Description &task : tasks.subspan(1)) {
		isa::WorkUnit &unit = task.neural().workUnit;

		tasks[0].source.stays = true;
		task.source = inL2(task.source.area);
		task.source.area.group = 0;
		task.opens = false;
		unit.preferred = unit.least = unit.greatest;
		waitFor(task, { nothing, nothing });
	}
}

} // namespace ane::compiler::forms
