// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "programs.h"

#include <algorithm>

namespace ane::reference
{

using enum Field;
using isa::Description;

namespace
{

struct Ends {
	unsigned input;
	unsigned output;
};

/// Old compilers put outputs first.
constexpr Ends outputFirst{ 5, 4 };
constexpr Ends inputFirst{ 4, 5 };

constexpr unsigned extraStreams = 4;

constexpr Shape h13Vector{ 1, 64, 1, 1 };
constexpr Shape h14Vector{ 1, 512, 1, 1 };

/// A program that needs no constants gets a page of zeros, as from the compiler.
ProgramParts oneToOne(Generation generation, Ends ends, const Shape &input, const Shape &output)
{
	ProgramParts parts(generation);

	parts.addTensor(ends.input, Role::Input, "input0", input);
	parts.addTensor(ends.output, Role::Output, "output0", output);
	parts.constantsSize = pageSize;
	return parts;
}

Description between(Ends ends, Description task)
{
	if (task.source.memory)
		task.source.memory->tile = ends.input;
	if (task.result.memory)
		task.result.memory->tile = ends.output;
	return task;
}

void addStreams(ProgramParts &parts, Description &task, const isa::Coefficients &coefficients)
{
	task.neural().streams =
		isa::packStreams(isa::encoderOf(parts.chain.generation()), task.output,
				 task.neural(), coefficients, parts.constants);
	parts.constantsSize = 0;
}

/// H13's words as the compilers before macOS 26 wrote them. They leave more of an idle unit at 0,
/// and always write the streams' registers.
Task encodeEarly(const Description &description)
{
	const auto *neural = std::get_if<isa::Neural>(&description.unit);
	Task task = isa::encode(Generation::H13, description);

	for (unsigned stream = 0; stream < extraStreams; stream++)
		task.set(ExtraSize, 0, stream);
	if (description.second)
		task.set(SrcHint, 0);
	if (neural) {
		if (neural->mode == ModeBypass)
			task.set(KernelFormat, 0).set(BinaryPoint, 0);
		for (unsigned engine = 0; !neural->streams && engine < neuralEngines; engine++)
			task.set(CoeffSize, lineSize, engine);
		return task;
	}

	task.set(PaletteBits, 0).set(MacBit20, 0).set(CoeffBase, 0);
	for (unsigned engine = 0; engine < neuralEngines; engine++)
		task.set(CoeffCache, 0, engine);
	for (unsigned stream = 0; stream < extraStreams; stream++)
		task.set(ExtraCache, 0, stream);
	return task;
}

/// On H13, these programs ran with other events than today's compiler asks for.
void append(ProgramParts &parts, Task task, bool last = true)
{
	constexpr uint32_t events = 0x400;
	constexpr uint32_t lastEvents = 0x22;
	constexpr uint32_t debugEvents = 0x68;
	constexpr uint32_t lastDebugEvents = 0x2;
	constexpr uint32_t onlyDebugEvents = 0xfff800;
	const bool only = last && !parts.chain.taskCount();

	if (task.generation() == Generation::H14) {
		isa::append(parts.chain, task, last);
		return;
	}
	task.set(Events, task.get(Events) | events | (last ? lastEvents : 0));
	task.set(DebugEvents,
		 debugEvents | (last ? lastDebugEvents : 0) | (only ? onlyDebugEvents : 0));
	parts.chain.append(task);
}

void append(ProgramParts &parts, const Description &task, bool last = true)
{
	const bool h13 = parts.chain.generation() == Generation::H13;

	append(parts, h13 ? encodeEarly(task) : isa::encode(Generation::H14, task), last);
}

/// H14's estimate of a planar task's cost, for each source.
uint32_t h14Cycles(const Shape &shape)
{
	return shape.c * 9 / 2048;
}

/// Some of H13's compilers give a single group a stride.
void strideGroups(std::optional<isa::Transfer> &transfer)
{
	if (transfer)
		transfer->group = transfer->depth;
}

Task addScalarTask(Generation generation, Description description, Half scalar)
{
	description.planar().bias = scalar;
	if (generation == Generation::H14) {
		description.cycles = h14Cycles(description.input);
		return isa::encode(generation, description);
	}

	// From the compiler of macOS 26.
	strideGroups(description.source.memory);
	strideGroups(description.result.memory);
	return isa::encode(generation, description).set(Events, 0x8);
}

/// H13's 1x1 convolutions lay their result out in the L2 on its way to memory.
void stageResult(Description &task, uint32_t skew)
{
	task.ring = false;
	task.result.area = isa::staged(task.result.area.offset, task.output.c, 0x10, skew);
}

/// The first task turns the rows into columns in the L2. The second convolves and turns them back.
ProgramParts h14MatrixProgram(const isa::Coefficients &coefficients)
{
	constexpr Generation h14 = Generation::H14;
	constexpr uint32_t rows = 64;
	constexpr isa::Area kept{ .channel = 0x90 };
	const uint32_t size = matrixSize(h14);
	const uint32_t keptSize = size * kept.channel;
	const Shape matrix{ 1, 1, rows, size };
	const Shape stored{ 1, rows, 1, size };
	const Shape columns{ 1, size, 1, rows };
	ProgramParts parts = oneToOne(h14, outputFirst, matrix, matrix);

	Description turn = between(outputFirst, isa::bypass(isa::h14Encoder, stored, 4));
	turn.source.area = isa::staged(keptSize, rows, 0x100, 0);
	turn.result = { .area = kept };
	turn.live = keptSize;
	turn.neural().workUnit = { 2, 0, 2 };
	turn.neural().ocgSize = 2;
	turn.neural().unicast = 4;
	turn.neural().transposed = true;
	turn.neural().wholeRounds = true;
	append(parts, turn, false);

	Description product = isa::convolution({ columns, columns, 4, 4 });
	product.source = { .area = kept };
	product.sourcesWaitFor = { false, true, false, false };
	product.result = { isa::padded(stored), { .offset = keptSize } };
	product.resultWaitsFor = { false, false, false, false };
	product.cycles = 4;
	product.neural().smallSource = true;
	product.neural().transposed = true;
	addStreams(parts, product, coefficients);
	append(parts, between(outputFirst, product));
	return parts;
}

} // namespace

ProgramParts binaryProgram(Generation generation, PlanarOp operation)
{
	const bool h13 = generation == Generation::H13;
	const Shape shape = h13 ? h13Vector : h14Vector;
	const Ends ends = h13 ? outputFirst : inputFirst;
	constexpr unsigned secondInput = 6;
	ProgramParts parts = oneToOne(generation, ends, shape, shape);
	Description description = between(ends, isa::planar(shape, KindBinary, operation));
	std::optional<isa::Transfer> &second = description.second->memory;

	parts.addTensor(secondInput, Role::Input, "input1", shape);
	std::swap(parts.tiles[1], parts.tiles[2]);
	second->tile = secondInput;
	if (!h13) {
		description.cycles = 2 * h14Cycles(shape);
		append(parts, description);
		return parts;
	}

	if (operation == OpMultiply) {
		strideGroups(description.source.memory);
		strideGroups(second);
		strideGroups(description.result.memory);
	} else {
		std::swap(description.source.memory->tile, second->tile);
		description.result.memory->zeroFilled = false;
	}

	Task task = encodeEarly(description);
	// The other operations ran on silicon as patches to the sum, with the driver's id in place.
	if (operation != OpAdd && operation != OpMultiply)
		task.set(NetworkId, 0x40);
	append(parts, task);
	return parts;
}

ProgramParts addScalarProgram(Generation generation, Half scalar)
{
	const bool h13 = generation == Generation::H13;
	const Shape shape = h13 ? h13Vector : h14Vector;
	const Ends ends = h13 ? outputFirst : inputFirst;
	ProgramParts parts = oneToOne(generation, ends, shape, shape);
	const Description task = between(ends, isa::planar(shape, KindUnary));

	append(parts, addScalarTask(generation, task, scalar));
	return parts;
}

ProgramParts activationProgram(Generation generation, const std::optional<isa::TableWords> &table)
{
	const bool h13 = generation == Generation::H13;
	const Shape shape = h13 ? Shape{ 1, 1, 1, 77 } : h14Vector;
	const Ends ends = h13 ? outputFirst : inputFirst;
	ProgramParts parts = oneToOne(generation, ends, shape, shape);
	Description task = isa::bypass(isa::encoderOf(generation), shape, h13 ? 0 : 4);

	if (h13)
		task.neural().workUnit.least = 0;
	else
		task.cycles = h14Cycles(shape);
	if (table)
		addStreams(parts, task, { {}, {}, table });
	else
		task.neural().relu = true;
	append(parts, between(ends, task));
	return parts;
}

isa::Convolution smallConvolution(Generation generation)
{
	if (generation == Generation::H13)
		return { { 1, 3, 1, 1 }, { 1, 3, 1, 1 }, 2, 0, 1 };
	return { { 1, 64, 8, 8 }, { 1, 64, 8, 8 }, 4, 2, 3 };
}

ProgramParts convolutionProgram(Generation generation, const isa::Coefficients &coefficients)
{
	const bool h13 = generation == Generation::H13;
	const isa::Convolution plan = smallConvolution(generation);
	const Ends ends = h13 ? outputFirst : inputFirst;
	ProgramParts parts = oneToOne(generation, ends, plan.input, plan.output);
	Description task = isa::convolution(plan);

	addStreams(parts, task, coefficients);
	if (h13) {
		task.neural().doubleBuffered = true;
		stageResult(task, 0);
	} else {
		task.cycles = 4;
	}
	append(parts, between(ends, task));
	return parts;
}

uint32_t matrixSize(Generation generation)
{
	return generation == Generation::H13 ? 512 : 256;
}

ProgramParts matrixProgram(Generation generation, const isa::Coefficients &coefficients)
{
	if (generation == Generation::H14)
		return h14MatrixProgram(coefficients);

	const Shape shape{ 1, matrixSize(generation), 1, 1 };
	ProgramParts parts = oneToOne(generation, outputFirst, shape, shape);
	Description task = isa::convolution({ shape, shape, 4, 5 });

	addStreams(parts, task, coefficients);
	stageResult(task, 0x20);
	append(parts, between(outputFirst, task));
	return parts;
}

ProgramParts concatProgram()
{
	constexpr Shape small{ 1, 16, 1, 1 };
	constexpr Shape large{ 1, 16384, 1, 1 };
	constexpr Shape both{ 1, small.c + large.c, 1, 1 };
	constexpr unsigned largeTile = 6;
	ProgramParts parts = oneToOne(Generation::H13, outputFirst, small, both);
	Description head = isa::bypass(isa::h13Encoder, large, 4);
	Description tail = isa::bypass(isa::h13Encoder, small, 4);
	isa::Transfer joined = isa::padded(both);

	parts.addTensor(largeTile, Role::Input, "input1", large);
	joined.shape = large;
	head.result.memory = joined;
	append(parts, between({ largeTile, outputFirst.output }, head), false);

	joined.shape = small;
	joined.offset = large.c * joined.plane;
	tail.result.memory = joined;
	// No planar task comes before it.
	tail.sourcesWaitFor = tail.resultWaitsFor = { true, true, false, false };
	append(parts, between(outputFirst, tail));
	return parts;
}

ProgramParts chainProgram(Generation generation, uint32_t tasks, Half (*addend)(uint32_t))
{
	const bool h13 = generation == Generation::H13;
	const Ends ends = h13 ? outputFirst : inputFirst;
	ProgramParts parts = oneToOne(generation, ends, h13Vector, h13Vector);
	Description task = between(ends, isa::planar(h13Vector, KindUnary));
	isa::Transfer &source = *task.source.memory;

	for (uint32_t i = 0; i < tasks; i++) {
		const bool last = i + 1 == tasks;

		// H13 caches the output as any other, although tasks read it.
		if (!h13) {
			source.reuse = i ? isa::Reuse::Last : isa::Reuse::None;
			task.result.memory->reuse = last ? isa::Reuse::None : isa::Reuse::Later;
		}
		append(parts, addScalarTask(generation, task, addend(i)), last);
		source.tile = ends.output;
		source.waitForWrites = true;
	}
	return parts;
}

} // namespace ane::reference
