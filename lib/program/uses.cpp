// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "uses.h"

#include "program_data.h"

namespace ane
{

namespace
{

void noteTensor(Use &use, const Task &task, Port port)
{
	const geometry::Storage storage = geometry::storage(task, port);
	const geometry::Strides strides = geometry::memoryStrides(task, port);
	const Shape shape = geometry::storedShape(task, port);
	const auto agree = [&](auto &known, auto value, bool matters) {
		use.disagree = use.disagree || (matters && known && known != value);
		if (matters)
			known = value;
	};

	(storage.elementSize == 1 ? use.bytes : use.halves) = true;
	use.shape = { std::max(use.shape.n, shape.n), std::max(use.shape.c, shape.c),
		      std::max(use.shape.h, shape.h), std::max(use.shape.w, shape.w) };
	agree(use.interleave, storage.interleave, true);
	agree(use.strides.group, strides.group, shape.n > 1);
	agree(use.strides.channel, strides.channel, shape.c > storage.interleave);
	agree(use.strides.row, strides.row, shape.h > 1);
}

} // namespace

Uses findUses(const Program &program)
{
	Uses uses;

	forEachTask(program, Chain(program), [&](uint32_t, const Task &task) {
		for (const Port port : geometry::allPorts) {
			const std::optional<unsigned> tile = task.tile(port);

			if (!tile || !geometry::isActive(task, port))
				continue;

			Use &use = uses.at(*tile);
			(port == Port::Destination ? use.written : use.read) = true;
			use.reach = std::max(use.reach, geometry::reach(task, port));
			if (geometry::carriesTensor(port))
				noteTensor(use, task, port);
		}
	});
	return uses;
}

std::optional<Layout> interleavedLayout(const Tile &tile, const Use &use)
{
	Layout layout = tile.layout;
	const Shape &shape = layout.shape;
	const geometry::Strides &strides = use.strides;

	// A task may take a slice of the channels, the rows or the batch.
	if (tile.role == Role::Scratch || use.disagree || use.interleave <= 1 ||
	    use.shape.w != shape.w || use.shape.h > shape.h || use.shape.c > shape.c ||
	    use.shape.n > shape.n)
		return {};

	const auto given = [](uint64_t stride, uint64_t usual) { return stride ? stride : usual; };
	layout.interleave = use.interleave;
	layout.rowStride = given(strides.row, roundUp(shape.w * layout.columnStride(), lineSize));
	layout.planeStride = given(strides.channel, shape.h * layout.rowStride);
	layout.batchStride =
		given(strides.group, divideUp(shape.c, use.interleave) * layout.planeStride);
	if (!layout.valid() || layout.size() > tile.size)
		return {};
	return layout;
}

} // namespace ane
