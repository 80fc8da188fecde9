// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "builder.h"

#include "geometry.h"

#include <algorithm>

namespace ane::builder
{

using enum Field;

namespace
{

/// Hints that the compiler writes in every task of a kind, as they lie in their registers.
constexpr uint32_t l2StreamingHints = 0x500170 >> 2;
constexpr uint32_t l2BufferMode = 0x8 >> 2;
constexpr uint32_t neuralHint = 0x100000;
constexpr uint32_t binaryPoint = 0x1c;
constexpr uint32_t h13SourceCache = 0x388;
constexpr uint32_t h13IdleSourceCache = 0x888;
constexpr uint32_t h13StreamCache = 0x8;
constexpr uint32_t h14SourceCache = 0xe2;
constexpr uint32_t h14SourceHints = 0xce;
constexpr uint32_t h14StreamCache = 0x2;

bool isH13(const Task &task)
{
	return task.generation() == Generation::H13;
}

uint32_t log2Up(uint32_t value)
{
	return std::bit_width(value - 1);
}

uint32_t l2RowSize(const Shape &shape)
{
	return roundUp(shape.w * sizeof(Half), 16);
}

/// H14's compiler leaves out the stride of a dimension of size 1.
void setStrides(Task &task, const Shape &shape, std::array<Field, 4> fields)
{
	const Layout layout = Layout::padded(shape);

	if (isH13(task) || shape.h > 1)
		task.set(fields[0], layout.rowStride);
	if (isH13(task) || shape.c > 1)
		task.set(fields[1], layout.planeStride);
	if (isH13(task))
		task.set(fields[2], layout.batchStride);
	if (shape.n > 1)
		task.set(fields[3], layout.batchStride);
}

/// What H14 has by default, H13 must be told.
void setH13Basics(Task &task, uint32_t groups)
{
	for (const Field field : { Din, Dout, Kw, Kh, Sx, Sy, Ox, Oy, UnicastCin, SrcLoc, DstLoc })
		task.set(field, 1);
	task.set(Groups, groups).set(DepthKernel, h13PlainDepthKernel).set(Scheduling, 0x9800);
	task.set(Src1Element, elementHalf).set(ResultElement, elementHalf);
	task.set(Src1Cache, h13SourceCache).set(Src1Dependency, 3);
	task.set(Src2Cache, h13IdleSourceCache).set(SrcHint, 0x100).set(DstCache, 0xc);
}

Task memoryToMemory(Generation generation, const Shape &input, const Shape &output)
{
	Task task(generation);

	if (isH13(task))
		setH13Basics(task, input.n);
	else
		task.set(Src1Cache, h14SourceCache)
			.set(Src1Hints, h14SourceHints)
			.set(DstCache, 0xe3);

	task.set(Win, input.w).set(Hin, input.h).set(Cin, input.c);
	task.set(Wout, output.w).set(Hout, output.h).set(Cout, output.c);
	task.set(TileHeight, output.h).set(SourceRoute, 1);
	task.set(SrcEn, 1).set(Src1Format, formatHalves);
	task.set(Src1Type, RouteMemory).set(L2SrcHints, l2StreamingHints);
	task.set(ResultType, RouteMemory).set(L2ResultHints, l2StreamingHints | l2BufferMode);
	task.set(DstEn, 1).set(DstBufferMode, 1).set(DstFormat, formatHalvesZeroFilled);
	setStrides(task, input, { Src1Row, Src1Plane, Src1Depth, Src1Group });
	setStrides(task, output, { DstRow, DstPlane, DstDepth, DstGroup });
	return task;
}

void addSecondSource(Task &task, const Shape &shape)
{
	task.set(Use2, 1).set(Src2Type, SecondFromMemory).set(SourceRoute, 3);
	if (isH13(task)) {
		task.set(Src2Element, elementHalf).set(Src2Format, h13SecondFormatHalves);
		task.set(Src2Cache, h13SourceCache).set(Src2Dependency, 3).set(SrcHint, 0);
	} else {
		task.set(Src2Format, formatHalves);
		task.set(Src2Cache, h14SourceCache).set(Src2Hints, h14SourceHints);
	}
	setStrides(task, shape, { Src2Row, Src2Plane, Src2Depth, Src2Group });
}

Task neural(Generation generation, const Shape &input, const Shape &output, unsigned activeNe,
	    unsigned ocgSize)
{
	Task task = memoryToMemory(generation, input, output);

	task.set(ActiveNe, activeNe).set(PoweredEngines, activeNe + 1).set(OcgSize, ocgSize);
	task.set(NeuralHint, neuralHint).set(MacBit20, 1).set(PostScale, halfOne);
	if (!isH13(task))
		return task.set(BinaryPoint, binaryPoint);

	task.set(PaletteBits, 8);
	for (unsigned engine = 0; engine < neuralEngines; engine++)
		task.set(CoeffCache, h13StreamCache, engine).set(CoeffSize, lineSize, engine);
	for (unsigned stream = 0; stream < 4; stream++)
		task.set(ExtraCache, h13StreamCache, stream);
	return task;
}

void appendHalves(std::vector<std::byte> &bytes, std::span<const Half> values)
{
	const std::span raw = as_bytes(values);

	bytes.insert(bytes.end(), raw.begin(), raw.end());
}

void appendWeights(const Task &task, const Coefficients &coefficients,
		   std::span<const geometry::Share> shares, std::vector<std::byte> &constants)
{
	const size_t channels = task.get(Cout);
	const size_t taps = coefficients.weights.size() / (channels * task.get(Groups));
	std::vector<Half> round;

	for (size_t group = 0; group < task.get(Groups); group++) {
		for (const geometry::Share &share : shares) {
			const size_t first = group * channels + share.first;

			if (!coefficients.biases.empty())
				appendHalves(
					constants,
					std::span(coefficients.biases).subspan(first, share.count));
			round.resize(taps * share.count);
			for (size_t tap = 0; tap < taps; tap++)
				for (size_t lane = 0; lane < share.count; lane++)
					round[tap * share.count + lane] =
						coefficients.weights[(first + lane) * taps + tap];
			appendHalves(constants, round);
		}
		constants.resize(roundUp(constants.size(), lineSize));
	}
}

} // namespace

uint32_t stageSource(Task &task, Port port, uint32_t offset, uint32_t channelStride,
		     uint32_t rowGap)
{
	const bool first = port == Port::Source1;
	const uint32_t allChannels = task.get(Cin) * channelStride;

	if (offset)
		task.set(first ? L2Src1Offset : L2Src2Offset, offset);
	task.set(first ? L2Src1Channel : L2Src2Channel, channelStride);
	task.set(first ? L2Src1Row : L2Src2Row, allChannels + rowGap);
	task.set(first ? L2Src1Depth : L2Src2Depth, allChannels);
	task.set(first ? L2Src1Group : L2Src2Group, allChannels);
	return offset + task.get(Hin) * (allChannels + rowGap);
}

void setWorkUnit(Task &task, unsigned first, unsigned second, unsigned third)
{
	task.set(WorkUnit0, first).set(WorkUnit1, second).set(WorkUnit2, third);
}

Task planar(Generation generation, const Shape &shape, TaskKind kind, PlanarOp operation)
{
	constexpr uint32_t rowGap = 0x20;
	Task task = memoryToMemory(generation, shape, shape);
	uint32_t end = stageSource(task, Port::Source1, 0, l2RowSize(shape), rowGap);

	task.set(TaskType, kind).set(NeuralHint, 0);
	task.set(PatchWidth, std::clamp(log2Up(shape.w), 4U, 9U));
	if (isH13(task))
		task.set(Scale, halfOne).set(PreScale, halfOne).set(FinalScale, floatOne);
	if (operation != OpAdd)
		task.set(PeOp, operation);
	if (geometry::reduces(task))
		setStrides(task, { shape.n, shape.c, 1, 1 },
			   { DstRow, DstPlane, DstDepth, DstGroup });
	if (geometry::hasSecondSource(task)) {
		addSecondSource(task, geometry::storedShape(task, Port::Source2));
		end = stageSource(task, Port::Source2, end + rowGap, l2RowSize(shape), rowGap);
	}
	return task.set(L2ResultOffset, end);
}

Task bypass(Generation generation, const Shape &shape, unsigned activeNe)
{
	Task task = neural(generation, shape, shape, activeNe, 0);

	task.set(OpMode, ModeBypass).set(UnitKernel, 1).set(Unicast, 1);
	if (isH13(task)) {
		setWorkUnit(task, 1, 1, 1);
		task.set(DoubleBuffer, 1);
	}
	return task.set(L2ResultOffset, stageSource(task, Port::Source1, 0, l2RowSize(shape), 0));
}

Task convolution(Generation generation, const Convolution &plan)
{
	const uint32_t rowGap = plan.input.c >= neuralEngines ? 0x30 : 0;
	Task task = neural(generation, plan.input, plan.output, plan.activeNe, plan.ocgSize);

	if (isH13(task))
		task.set(KernelFormat, elementHalf).set(BinaryPoint, binaryPoint);
	if (plan.kernel > 1)
		task.set(Kw, plan.kernel)
			.set(Kh, plan.kernel)
			.set(Px, plan.kernel / 2)
			.set(Py, plan.kernel / 2);
	if (plan.input.w <= 8) {
		task.set(SmallSource, 1);
		setWorkUnit(task, 4, 4, 4);
	}
	return task.set(L2ResultOffset,
			stageSource(task, Port::Source1, 0, l2RowSize(plan.input), rowGap));
}

void addCoefficients(Task &task, const Coefficients &coefficients,
		     std::vector<std::byte> &constants)
{
	const bool tableInStreams = coefficients.table && isH13(task);

	constants.resize(roundUp(constants.size(), lineSize));
	task.set(KernelEn, 1).set(BiasMode, !coefficients.biases.empty());
	if (!isH13(task))
		task.set(KernelBit9, 1);
	if (coefficients.table)
		task.set(Nonlinear, ActivationTable);
	if (coefficients.table && !tableInStreams) {
		task.set(TableEn, 1).set(TableCache, h14StreamCache).set(TableSize, tableSize);
		task.set(KernelHints, 0x10).set(TableOffset, constants.size());
		task.set(TableAlias, constants.size()).bind(Port::Table, constantsTile);
		appendHalves(constants, *coefficients.table);
	}
	if (coefficients.weights.empty() && !tableInStreams)
		return;

	const auto shares = geometry::shareChannels(task);
	task.bind(Port::Coefficients, constantsTile);
	for (unsigned engine = 0; engine < shares.size(); engine++) {
		const size_t start = constants.size();

		if (tableInStreams)
			appendHalves(constants, *coefficients.table);
		if (!coefficients.weights.empty())
			appendWeights(task, coefficients, shares[engine], constants);
		task.set(CoeffEn, 1, engine).set(CoeffSize, constants.size() - start, engine);
		task.set(CoeffCache, isH13(task) ? h13StreamCache : h14StreamCache, engine);
		if (start)
			task.set(CoeffBase, start, engine);
	}
}

void append(Chain &chain, Task task, bool last)
{
	const bool first = !chain.taskCount();

	if (isH13(task)) {
		task.set(Events, task.get(Events) | (last ? 0x422 : 0x400));
		task.set(DebugEvents, first && last ? 0xfff86a : last ? 0x6a : 0x68);
	} else {
		task.set(Events, (first ? 0x08 : 0) | (last ? 0x22 : 0));
		if (!task.get(DebugEvents))
			task.set(DebugEvents, first || last ? 0xfff868 : 0xfff800);
		if (last)
			task.set(KernelLastTask, 1);
	}
	chain.append(task);
}

} // namespace ane::builder
