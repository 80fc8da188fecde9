// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Forms that turn rows into columns. A linear turns a block of rows into the L2, and each further
// task convolves it into a slice of the outputs, which it turns back.
#include "coefficients.h"
#include "tasks.h"

namespace ane::compiler::forms
{

namespace
{

/// The most rows in a linear of Apple's, and in one that has run on H13.
constexpr uint32_t mostLinearRows = 512;
constexpr uint32_t mostProvenRows = 384;
constexpr uint32_t mostLinearLanes = 16;
constexpr uint32_t fullRound = neuralEngines * mostLinearLanes;
/// Rows that make one work unit use each weight once. Streams of this size have run so.
constexpr uint32_t longestUnkeptStream = 1024 * kibibyte;
/// An attention tile turns as many.
constexpr uint32_t mostTurnedRows = 4096;

/// Where @p rows rows of @p width lie once they are turned.
Area turnedArea(uint32_t rows, uint32_t width)
{
	return kept(0, width, turned(rows));
}

Description turnIntoL2(const Target &target, const Block &x)
{
	const Area area = turnedArea(x.shape.c, x.shape.w);
	Description task = turningTask(target, x, endOf(area), area);

	task.live = endOf(area);
	return task;
}

/// Gives a task its source from turnIntoL2(), and the ring just behind.
void readTurned(Description &task, const Block &y, bool first)
{
	const Area area = turnedArea(task.input.w, task.input.c);

	task.source = inL2(area);
	task.result = inMemory(y, ring(endOf(area)));
	task.opens = first;
	waitFor(task, { first ? neuralResult : nothing, nothing });
}

/// Slices of fewer than 8 lanes would need a work unit that is not understood.
std::vector<Slice> sliceOutputs(const Packing &packing, uint32_t rows)
{
	const uint32_t stream = rows > workUnitPixels ? engineMemory : longestUnkeptStream;
	const uint32_t lanes = (stream - (packing.tabled ? tableSize : 0)) /
			       (sizeof(Half) * (packing.inputs + packing.biased));
	const uint32_t inRing = (l2Bytes - endOf(turnedArea(rows, packing.inputs))) / ne(rows);
	std::vector<Slice> slices;

	for (uint32_t first = 0; first < packing.outputs; first += slices.back().outputs.count) {
		uint32_t count =
			std::min({ packing.outputs - first, neuralEngines * lanes, inRing });

		count = count >= fullRound ? count - count % fullRound : linearOutputUnit;
		slices.push_back({ { 0, 1 },
				   { first, count },
				   lg(std::min(count / neuralEngines, mostLinearLanes)) });
	}
	return slices;
}

/// Names the room where a pre-empted job would keep the turned rows.
void addSpill(const Target &target, Description &turn, Description &firstSlice)
{
	const Shape &shape = firstSlice.input;
	const uint64_t pitch = roundUp(shape.w * sizeof(Half), lineSize);

	turn.result.spill = firstSlice.source.spill =
		transferOf({ .buffer = target.buffers.spill(shape.c * pitch),
			     .shape = shape,
			     .plane = pitch });
}

void appendLinear(const Target &target, const Block &x, const Block &y, const Finish &finish,
		  Half bias, std::span<const Slice> slices, std::span<const isa::Streams> streams)
{
	using enum Evidence;
	const bool plain = !streams[0].biased && !streams[0].tabled && !finish.relu &&
			   finish.scale.bits == halfOne;
	const bool overlaps = x.plane < x.shape.w * sizeof(Half);
	std::vector tasks{ turnIntoL2(target, x) };

	for (size_t i = 0; i < slices.size(); i++) {
		const bool last = i + 1 == slices.size();
		Description task =
			weighingTask(target, { 1, x.shape.w, 1, x.shape.c },
				     slices[i].outputs.count, slices[i].ocgSize, streams[i]);

		readTurned(task, columns(y, slices[i].outputs), i == 0);
		task.neural().transposed = true;
		task.neural().relu = finish.relu;
		task.neural().scale = finish.scale;
		task.neural().bias = bias;
		task.live = last ? 0 : tasks[0].live;
		task.closes = last;
		tasks.push_back(std::move(task));
	}
	if (target.facts.spills)
		addSpill(target, tasks[0], tasks[1]);

	const Evidence evidence =
		target.evidence(plain && x.shape.c <= mostProvenRows ? Silicon : Apple, Apple);
	target.emit("linear", overlaps ? Inferred : evidence, std::move(tasks));
}

/// The result is staged whole, and needs no ring.
void turnIntoMemory(const Target &target, const Block &x, const Block &y)
{
	const Area source = staged(0, x.shape.c, ne(x.shape.w));
	const bool proven = x.shape.c <= mostLinearRows && x.shape.w >= leastTurnedRows;
	Description task = bypassTask(x.shape);

	task.source = inMemory(x, source);
	task.result = inMemory(y, staged(endOf(source), y.shape.c, line(y.shape.w)));
	task.ring = false;
	task.neural().transposed = true;
	target.emit("transpose", proven ? Evidence::Silicon : Evidence::Inferred, { task });
}

/// A linear with one slice, which has no weights and does not turn back.
void turnThroughL2(const Target &target, const Block &x, const Block &y)
{
	Description copy = bypassTask(y.shape);

	readTurned(copy, y, true);
	target.emit("transpose", Evidence::Inferred, { turnIntoL2(target, x), copy });
}

} // namespace

void append(const Target &target, const step::Linear &step)
{
	const std::vector<Half> &biases = step.kernel.biases;
	const bool oneBias = target.asApple && !biases.empty() &&
			     std::equal(biases.begin() + 1, biases.end(), biases.begin());
	const Packing packing{ .outputs = step.y.shape.w,
			       .inputs = step.x.shape.w,
			       .biased = !biases.empty() && !oneBias,
			       .tabled = step.finish.table.has_value() };

	if (packing.inputs > mostLinearInputs || packing.outputs % linearOutputUnit)
		fail(EINVAL, "no linear form takes {} inputs to {} outputs", packing.inputs,
		     packing.outputs);

	const std::vector<Blocks> matrices = rowsOf({ step.x, step.y });
	const uint32_t total = matrices[0][0].shape.c;
	const uint32_t most = greatest(mostLinearRows, [&](uint32_t count) {
		return endOf(turnedArea(count, packing.inputs)) +
			       std::max(count * ne(packing.inputs), fullRound * ne(count)) <=
		       l2Bytes;
	});
	// Blocks of one size have the same slices, and so share their weights.
	const uint32_t size =
		std::max(cutEvenly(total, most)[0].count, std::min(total, leastTurnedRows));
	const std::vector<Slice> slices = sliceOutputs(packing, size);
	const std::vector<isa::Streams> streams =
		pack(target, packing, slices, step.kernel, step.finish.table);

	for (const Blocks &blocks : matrices)
		for (const Range block : cutOverlapping(total, size))
			for (const Range some : cut(slices.size(), mostFormTasks - 1))
				appendLinear(target, channels(blocks[0], block),
					     channels(blocks[1], block), step.finish,
					     oneBias ? biases[0] : Half{},
					     std::span(slices).subspan(some.first, some.count),
					     std::span(streams).subspan(some.first, some.count));
}

void append(const Target &target, const step::Turn &step)
{
	const uint32_t height = step.x.shape.h;
	const uint32_t width = step.x.shape.w;
	const auto holds = [&](uint32_t down, uint32_t across) {
		const uint32_t ringBytes = target.facts.turnsIntoMemory ? 0 : across * ne(down);

		return endOf(turnedArea(down, across)) + std::max(down * ne(across), ringBytes) <=
		       l2Bytes;
	};
	const uint32_t widest = std::min(width, longestAxis);
	const uint32_t mostRows = std::max(
		greatest(mostTurnedRows, [&](uint32_t down) { return holds(down, widest); }),
		mostLinearRows);
	const uint32_t mostColumns = greatest(
		widest, [&](uint32_t across) { return holds(std::min(height, mostRows), across); });
	std::vector<Range> blocks = cutEvenly(height, mostRows, columnUnit);

	if (blocks.size() > 1 && blocks.back().count < leastTurnedRows) {
		const uint32_t first = (height - leastTurnedRows) / columnUnit * columnUnit;

		blocks.back() = { first, height - first };
	}
	for (const Blocks &matrices : matricesOf({ step.x, step.y })) {
		for (const Range down : blocks) {
			for (const Range across : cutEvenly(width, mostColumns, columnUnit)) {
				const Block x = columns(channels(matrices[0], down), across);
				const Block y = columns(channels(matrices[1], across), down);

				(target.facts.turnsIntoMemory ? turnIntoMemory
							      : turnThroughL2)(target, x, y);
			}
		}
	}
}

} // namespace ane::compiler::forms
