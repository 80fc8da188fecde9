// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Whether a model's parts fit each other. They may come from a hostile file.
#include <ane/text.h>

#include "model_data.h"
#include "placement.h"
#include "registers.h"
#include "support.h"

#include <algorithm>

namespace ane
{

namespace
{

/// Sums over all layers then fit in 64 bits.
constexpr uint64_t mostWork = 1ULL << 47;

void checkLimit(uint64_t value, uint64_t limit, std::string_view what)
{
	if (value > limit)
		fail(E2BIG, "has {} {}, above the limit of {}", value, what, limit);
}

uint64_t sizeOfBuffer(const ModelParts &parts, uint32_t buffer)
{
	if (buffer >= parts.buffers.size())
		fail(ENOEXEC, "damaged: it is in buffer {}, and there are {}", buffer,
		     parts.buffers.size());
	return parts.buffers[buffer];
}

void checkBuffers(const ModelParts &parts)
{
	uint64_t total = 0;

	for (const uint64_t size : parts.buffers) {
		checkLimit(size, limits::tileSize, "bytes in a buffer");
		if (!size || size % pageSize)
			fail(ENOEXEC, "damaged: a buffer of {} bytes is not whole pages", size);
		total += size;
	}
	checkLimit(total, limits::allTilesSize, "bytes of buffers");
}

void checkPlacement(const ModelParts &parts, const Placement &placement, const Dims &dims)
{
	const uint64_t room = sizeOfBuffer(parts, placement.buffer);
	uint64_t count = 1;

	checkLimit(std::max(dims.size(), placement.axes.size()), limits::modelAxes, "axes");
	checkLimit(placement.offset, limits::tileSize, "bytes of offset");
	for (const int64_t size : dims)
		checkLimit(size, limits::modelElements, "values along an axis");
	checkLimit(elementsOf(dims), limits::modelElements, "values");

	// With these limits, nothing below overflows.
	for (const Placement::Axis &axis : placement.axes) {
		checkLimit(axis.size, limits::modelElements, "values along an axis");
		checkLimit(axis.stride, limits::tileSize, "bytes in a stride");
		count *= axis.size;
		checkLimit(count, limits::modelElements, "values");
		if (axis.stride % sizeof(Half))
			fail(ENOEXEC, "damaged: it has a stride of {} bytes", axis.stride);
	}
	if (count != static_cast<uint64_t>(elementsOf(dims)))
		fail(ENOEXEC, "damaged: it is {}, but its layout has {} values", toString(dims),
		     count);
	if (placement.offset % sizeof(Half) || endOf(placement) > room)
		fail(ENOEXEC, "damaged: it lies from byte {} to {} of a buffer of {}",
		     placement.offset, endOf(placement), room);
}

/// Marks the ports' buffers in @p taken.
void checkPorts(const ModelParts &parts, std::span<const ModelParts::Port> ports, const char *kind,
		std::vector<bool> &taken)
{
	for (const ModelParts::Port &port : ports) {
		const ModelTensor &tensor = port.tensor;

		checkLimit(tensor.name.size(), limits::nameSize, "bytes in a tensor's name");
		withContext(fmt::format("{} '{}'", kind, printable(tensor.name)), [&] {
			if (tensor.type != DataType::Float32 && tensor.type != DataType::Float16 &&
			    tensor.type != DataType::Uint8 && tensor.type != DataType::Int8)
				fail(ENOEXEC, "is {}, and not float32, float16, uint8 or int8",
				     toString(tensor.type));
			checkPlacement(parts, port.placement, tensor.dims);
			if (taken[port.placement.buffer])
				fail(ENOEXEC, "damaged: it shares its buffer with another tensor");
			taken[port.placement.buffer] = true;
		});
	}
}

void checkRun(const ModelParts &parts, const ModelParts::Run &run, const std::vector<bool> &isInput)
{
	if (run.program >= parts.programs.size())
		fail(ENOEXEC, "damaged: it runs program {}, and there are {}", run.program,
		     parts.programs.size());

	const std::vector<Tile> &tiles = parts.programs[run.program].tiles();
	if (run.bindings.size() != tiles.size())
		fail(ENOEXEC, "damaged: it binds {} tiles, and its program has {}",
		     run.bindings.size(), tiles.size());
	for (const Tile &tile : tiles) {
		const auto found =
			std::ranges::find(run.bindings, tile.index, &ModelParts::Binding::tile);
		if (found == run.bindings.end())
			fail(ENOEXEC, "damaged: it does not bind tile {}", tile.index);

		const uint64_t room = sizeOfBuffer(parts, found->buffer);
		if (found->offset % pageSize || found->offset > room ||
		    tile.size > room - found->offset)
			fail(ENOEXEC,
			     "damaged: tile {} can't have {} bytes from offset {} in a buffer of "
			     "{}",
			     tile.index, tile.size, found->offset, room);
		if (isInput[found->buffer] && tile.role != Role::Input)
			fail(ENOEXEC, "damaged: tile {} would write to an input", tile.index);
	}
}

void checkLayer(const ModelParts &parts, const ModelParts::Layer &layer)
{
	const Work &work = layer.about.work;

	checkLimit(std::max({ work.tasks, work.waits, work.multiplyAdds, work.paddedMultiplyAdds,
			      work.bytes, work.values, work.leastMultiplyAdds, work.leastBytes,
			      std::ranges::max(work.tasksByEvidence) }),
		   mostWork, "in a count of its work");
	checkPlacement(parts, layer.result, layer.about.dims);
}

} // namespace

void checkParts(const ModelParts &parts)
{
	checkLimit(parts.programs.size(), limits::modelPrograms, "programs");
	checkLimit(parts.buffers.size(), limits::modelBuffers, "buffers");
	checkLimit(parts.runs.size(), limits::modelJobs, "jobs");
	checkLimit(parts.layers.size(), limits::modelLayers, "layers");
	if (parts.runs.empty())
		fail(ENOEXEC, "has no tasks");
	for (const Program &program : parts.programs)
		if (program.generation() != parts.generation)
			fail(ENOEXEC, "damaged: it is for {}, but holds a program for {}",
			     toString(parts.generation), toString(program.generation()));
	checkBuffers(parts);

	std::vector<bool> taken(parts.buffers.size());
	checkPorts(parts, parts.inputs, "input", taken);
	const std::vector<bool> isInput = taken;
	checkPorts(parts, parts.outputs, "output", taken);

	uint64_t inRuns = 0;
	for (size_t i = 0; i < parts.runs.size(); i++) {
		withContext(fmt::format("job {}", i),
			    [&] { checkRun(parts, parts.runs[i], isInput); });
		inRuns += parts.programs[parts.runs[i].program].taskCount();
	}

	uint64_t inLayers = 0;
	for (size_t i = 0; i < parts.layers.size(); i++) {
		withContext(fmt::format("layer {}", i),
			    [&] { checkLayer(parts, parts.layers[i]); });
		inLayers += parts.layers[i].about.work.tasks;
	}
	if (inRuns != inLayers)
		fail(ENOEXEC, "damaged: its jobs have {} tasks, and its layers {}", inRuns,
		     inLayers);
}

} // namespace ane
