// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "reference_programs.h"

#include <algorithm>

namespace ane::reference
{

using enum Field;

namespace
{

struct Ends {
	unsigned input;
	unsigned output;
};

/// Old compilers put outputs first.
constexpr Ends outputFirst{ 5, 4 };
constexpr Ends inputFirst{ 4, 5 };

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

void appendLast(ProgramParts &parts, Task task, Ends ends)
{
	task.bind(Port::Source1, ends.input).bind(Port::Destination, ends.output);
	builder::append(parts.chain, task, true);
	if (!parts.constants.empty())
		parts.constantsSize = 0;
}

/// H14's estimate of a planar task's cost, for each source.
uint32_t h14Cycles(const Shape &shape)
{
	return shape.c * 9 / 2048;
}

Task addScalarTask(Generation generation, const Shape &shape, Half scalar)
{
	Task task = builder::planar(generation, shape, KindUnary);

	task.set(Bias, scalar.bits);
	if (generation == Generation::H14)
		return task.set(Cycles, h14Cycles(shape));

	// From the compiler of macOS 26, which gives idle units their defaults.
	task.set(Src1Group, task.get(Src1Depth)).set(DstGroup, task.get(DstDepth));
	task.set(Events, 0x8).set(PaletteBits, 8).set(MacBit20, 1);
	for (unsigned engine = 0; engine < neuralEngines; engine++)
		task.set(CoeffCache, 8, engine);
	for (unsigned stream = 0; stream < 4; stream++)
		task.set(ExtraCache, 8, stream).set(ExtraSize, lineSize, stream);
	return task;
}

/// H13's 1x1 convolutions lay their result out in the L2 on its way to memory.
void stageResult(Task &task, uint32_t rowGap)
{
	const uint32_t allChannels = task.get(Cout) * 0x10;

	task.set(L2ResultHints, task.get(L2SrcHints)).set(DstBufferMode, 0);
	task.set(L2ResultChannel, 0x10).set(L2ResultRow, allChannels + rowGap);
	task.set(L2ResultDepth, allChannels).set(L2ResultGroup, allChannels);
}

/// Replaces one of a task's transfers by the L2. H14's compiler then leaves out the DMA's
/// registers and most of the L2's, so the task is rebuilt from the fields that remain.
Task without(const Task &task, std::initializer_list<Field> dropped)
{
	const std::span<const Place> places = placesOf(task.generation());
	const Task defaults(task.generation());
	Task rest = defaults;

	for (size_t i = 0; i < places.size(); i++) {
		const auto field = static_cast<Field>(i);
		const bool drop = std::ranges::any_of(dropped, [&](Field other) {
			return placeOf(task.generation(), other).index == places[i].index;
		});

		for (unsigned lane = 0; !drop && lane < places[i].lanes; lane++)
			if (task.get(field, lane) != defaults.get(field, lane))
				rest.set(field, task.get(field, lane), lane);
	}
	return rest;
}

/// The first task turns the rows into columns in the L2. The second convolves and turns them back.
ProgramParts h14MatrixProgram(const builder::Coefficients &coefficients)
{
	constexpr Generation h14 = Generation::H14;
	constexpr uint32_t rows = 64;
	constexpr uint32_t columnStride = 0x90;
	const uint32_t size = matrixSize(h14);
	const Shape matrix{ 1, 1, rows, size };
	const Shape columns{ 1, size, 1, rows };
	ProgramParts parts = oneToOne(h14, outputFirst, matrix, matrix);

	Task turn = without(builder::bypass(h14, { 1, rows, 1, size }, 4),
			    { DstEn, DstPlane, DstFormat, L2ResultOffset });
	builder::stageSource(turn, Port::Source1, size * columnStride, 0x100, 0);
	builder::setWorkUnit(turn, 2, 0, 2);
	turn.set(OcgSize, 2).set(UnicastCin, 4).set(Transpose, 1).set(CommonBit29, 1);
	turn.set(ResultType, RouteL2).set(L2ResultHints, turn.get(L2SrcHints));
	turn.set(L2ResultChannel, columnStride).set(LiveResults, 1).set(DebugEvents, 0x68);
	builder::append(parts.chain, turn.bind(Port::Source1, outputFirst.input), false);

	Task product = without(
		builder::convolution(h14, { columns, columns, 4, 4 }),
		{ SrcEn, Src1Hints, Src1Plane, Src1Format, L2Src1Row, L2Src1Depth, L2Src1Group });
	builder::addCoefficients(product, coefficients, parts.constants);
	product.set(Cycles, 4).set(SmallSource, 1).set(Transpose, 1);
	product.set(Src1Type, RouteL2).set(L2SrcHints, 0x120 >> 2).set(L2Src1Channel, columnStride);
	product.set(L2ResultHints, 0x148 >> 2).set(L2ResultOffset, size * columnStride);
	product.set(DstPlane, size * sizeof(Half)).bind(Port::Destination, outputFirst.output);
	builder::append(parts.chain, product, true);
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
	Task task = builder::planar(generation, shape, KindBinary, operation);

	parts.addTensor(secondInput, Role::Input, "input1", shape);
	std::swap(parts.tiles[1], parts.tiles[2]);
	if (!h13) {
		appendLast(parts,
			   task.set(Cycles, 2 * h14Cycles(shape)).bind(Port::Source2, secondInput),
			   ends);
		return parts;
	}

	// Compilers of that age write the idle streams' registers too.
	task.set(CoeffBase, 0);
	if (operation == OpMultiply) {
		for (const Field field : { Src1Group, Src2Group, DstGroup })
			task.set(field, task.get(Src1Depth));
		appendLast(parts, task.bind(Port::Source2, secondInput), ends);
		return parts;
	}
	// The other operations ran on silicon as patches to the sum, with the driver's id in place.
	if (operation != OpAdd)
		task.set(NetworkId, 0x40);
	task.set(DstFormat, formatHalves).bind(Port::Source2, ends.input);
	appendLast(parts, task, { secondInput, ends.output });
	return parts;
}

ProgramParts addScalarProgram(Generation generation, Half scalar)
{
	const bool h13 = generation == Generation::H13;
	const Shape shape = h13 ? h13Vector : h14Vector;
	const Ends ends = h13 ? outputFirst : inputFirst;
	ProgramParts parts = oneToOne(generation, ends, shape, shape);

	appendLast(parts, addScalarTask(generation, shape, scalar), ends);
	return parts;
}

ProgramParts activationProgram(Generation generation,
			       const std::optional<builder::TableWords> &table)
{
	const bool h13 = generation == Generation::H13;
	const Shape shape = h13 ? Shape{ 1, 1, 1, 77 } : h14Vector;
	const Ends ends = h13 ? outputFirst : inputFirst;
	ProgramParts parts = oneToOne(generation, ends, shape, shape);
	Task task = builder::bypass(generation, shape, h13 ? 0 : 4);

	if (h13)
		task.set(WorkUnit1, 0);
	else
		task.set(Cycles, h14Cycles(shape));
	if (table)
		builder::addCoefficients(task, { {}, {}, table }, parts.constants);
	else
		task.set(Nonlinear, ActivationRelu);
	appendLast(parts, task, ends);
	return parts;
}

builder::Convolution smallConvolution(Generation generation)
{
	if (generation == Generation::H13)
		return { { 1, 3, 1, 1 }, { 1, 3, 1, 1 }, 2, 0, 1 };
	return { { 1, 64, 8, 8 }, { 1, 64, 8, 8 }, 4, 2, 3 };
}

ProgramParts convolutionProgram(Generation generation, const builder::Coefficients &coefficients)
{
	const bool h13 = generation == Generation::H13;
	const builder::Convolution plan = smallConvolution(generation);
	const Ends ends = h13 ? outputFirst : inputFirst;
	ProgramParts parts = oneToOne(generation, ends, plan.input, plan.output);
	Task task = builder::convolution(generation, plan);

	builder::addCoefficients(task, coefficients, parts.constants);
	if (h13)
		stageResult(task.set(DoubleBuffer, 1), 0);
	else
		task.set(Cycles, 4);
	appendLast(parts, task, ends);
	return parts;
}

uint32_t matrixSize(Generation generation)
{
	return generation == Generation::H13 ? 512 : 256;
}

ProgramParts matrixProgram(Generation generation, const builder::Coefficients &coefficients)
{
	if (generation == Generation::H14)
		return h14MatrixProgram(coefficients);

	const Shape shape{ 1, matrixSize(generation), 1, 1 };
	ProgramParts parts = oneToOne(generation, outputFirst, shape, shape);
	Task task = builder::convolution(generation, { shape, shape, 4, 5 });

	builder::addCoefficients(task, coefficients, parts.constants);
	stageResult(task, 0x20);
	appendLast(parts, task, outputFirst);
	return parts;
}

ProgramParts concatProgram()
{
	constexpr Generation h13 = Generation::H13;
	constexpr Shape small{ 1, 16, 1, 1 };
	constexpr Shape large{ 1, 16384, 1, 1 };
	constexpr Shape both{ 1, small.c + large.c, 1, 1 };
	constexpr unsigned largeTile = 6;
	ProgramParts parts = oneToOne(h13, outputFirst, small, both);
	Task head = builder::bypass(h13, large, 4);
	Task tail = builder::bypass(h13, small, 4);

	parts.addTensor(largeTile, Role::Input, "input1", large);
	head.set(DstDepth, Layout::padded(both).size());
	head.bind(Port::Source1, largeTile).bind(Port::Destination, outputFirst.output);
	builder::append(parts.chain, head, false);

	tail.set(DstDepth, Layout::padded(both).size())
		.set(DstOffset, Layout::padded(large).size());
	tail.set(L2SrcHints, 0x170 >> 2).set(L2ResultHints, 0x178 >> 2);
	appendLast(parts, tail, outputFirst);
	return parts;
}

ProgramParts chainProgram(Generation generation, uint32_t tasks, Half (*addend)(uint32_t))
{
	const bool h13 = generation == Generation::H13;
	const Ends ends = h13 ? outputFirst : inputFirst;
	ProgramParts parts = oneToOne(generation, ends, h13Vector, h13Vector);
	Task task = addScalarTask(generation, h13Vector, {});

	task.bind(Port::Source1, ends.input).bind(Port::Destination, ends.output);
	for (uint32_t i = 0; i < tasks; i++) {
		const bool last = i + 1 == tasks;

		// These hints make a task wait for the writes of the one before.
		if (!h13)
			task.set(DstCache, last ? 0xe3 : 0xef);
		if (i == 1 && h13)
			task.set(Src1Dependency, 7);
		else if (i == 1)
			task.set(Src1Dependency, 1).set(Src1Cache, 0xe4).set(Src1Hints, 0x4e);
		builder::append(parts.chain, task.set(Bias, addend(i).bits), last);
		task.bind(Port::Source1, ends.output);
	}
	return parts;
}

} // namespace ane::reference
