// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The fields that mean the same in every generation. A field is set only if the task uses it,
// because H14 encodes just the registers that were set.
#include "encoder.h"

namespace ane::isa
{

using enum Field;

namespace
{

constexpr uint32_t neuralHint = 0x100000;
constexpr uint32_t ringMode = 2;

void setUnlessZero(Task &task, Field field, uint64_t value)
{
	if (value)
		setWide(task, field, value);
}

void setArea(Task &task, const Area &area, const std::array<Field, 5> &fields)
{
	const std::array values{ area.offset, area.channel, area.row, area.depth, area.group };

	for (size_t i = 0; i < fields.size(); i++)
		setUnlessZero(task, fields.at(i), values.at(i));
}

/// Returns the operand's route.
Route connect(Task &task, Port port, const Operand &operand)
{
	if (!operand.memory)
		return RouteL2;
	setUnlessZero(task, fieldsOf(port).offset, operand.memory->offset);
	if (operand.memory->tile)
		task.bind(port, *operand.memory->tile);
	return RouteMemory;
}

void describeSources(Task &task, const Description &description)
{
	const WaitFor &waits = description.sourcesWaitFor;
	const bool readsFirst = description.source.memory.has_value();
	const bool readsSecond = description.second && description.second->memory;

	task.set(Src1Type, connect(task, Port::Source1, description.source));
	setArea(task, description.source.area,
		{ L2Src1Offset, L2Src1Channel, L2Src1Row, L2Src1Depth, L2Src1Group });
	if (description.second) {
		task.set(Use2, 1).set(Src2Type, connect(task, Port::Source2, *description.second));
		setArea(task, description.second->area,
			{ L2Src2Offset, L2Src2Channel, L2Src2Row, L2Src2Depth, L2Src2Group });
	}
	task.set(SourceRoute, !readsSecond ? 1 : readsFirst ? 3 : 2);
	task.set(SrcAfterNeSource, waits.neuralSource).set(SrcAfterNeResult, waits.neuralResult);
	task.set(SrcAfterPeSource, waits.planarSource).set(SrcAfterPeResult, waits.planarResult);
	task.set(L2SrcWeave, 1).set(L2SrcBit6, readsFirst || readsSecond);
	setUnlessZero(task, SrcEn, readsFirst || readsSecond);
	if (readsFirst)
		task.set(Src1Format, formatHalves);
}

void describeResult(Task &task, const Description &description)
{
	const WaitFor &waits = description.resultWaitsFor;
	const std::optional<Transfer> &memory = description.result.memory;

	task.set(ResultType, connect(task, Port::Destination, description.result));
	setArea(task, description.result.area,
		{ L2ResultOffset, L2ResultChannel, L2ResultRow, L2ResultDepth, L2ResultGroup });
	task.set(ResultAfterNeSource, waits.neuralSource);
	task.set(ResultAfterNeResult, waits.neuralResult);
	task.set(ResultAfterPeSource, waits.planarSource);
	task.set(ResultAfterPeResult, waits.planarResult);
	task.set(L2ResultWeave, 1).set(L2ResultBit6, 1);
	if (!memory)
		return;

	task.set(ResultRing, description.ring ? ringMode : 0).set(DstBufferMode, description.ring);
	task.set(DstEn, 1).set(DstFormat,
			       memory->zeroFilled ? formatHalvesZeroFilled : formatHalves);
}

void describeUnit(Task &task, const Planar &planar)
{
	task.set(TaskType, planar.kind).set(PatchWidth, planar.patchWidth).set(NeuralHint, 0);
	setUnlessZero(task, PeOp, planar.operation);
	if (planar.bias)
		task.set(Bias, planar.bias->bits);
}

void describeUnit(Task &task, const Neural &neural)
{
	task.set(ActiveNe, neural.activeNe).set(PoweredEngines, neural.activeNe + 1);
	task.set(OcgSize, neural.ocgSize).set(NeuralHint, neuralHint);
	task.set(WorkUnit0, neural.workUnit.preferred).set(WorkUnit1, neural.workUnit.least);
	task.set(WorkUnit2, neural.workUnit.greatest).set(SmallSource, neural.smallSource);
	task.set(DoubleBuffer, neural.doubleBuffered).set(Transpose, neural.transposed);
	task.set(OpMode, neural.mode).set(UnitKernel, neural.mode == ModeBypass).set(MacBit20, 1);
	task.set(Nonlinear, neural.relu ? ActivationRelu : ActivationNone).set(PostScale, halfOne);
	if (neural.unicast)
		task.set(Unicast, 1).set(UnicastCin, neural.unicast);
	if (neural.kernel > 1) {
		task.set(Kw, neural.kernel).set(Kh, neural.kernel);
		task.set(Px, neural.kernel / 2).set(Py, neural.kernel / 2);
	}
}

} // namespace

void setWide(Task &task, Field field, uint64_t value)
{
	if (value > UINT32_MAX)
		fail(EINVAL, "{:#x} does not fit in {}", value, toString(field));
	task.set(field, static_cast<uint32_t>(value));
}

const Encoder &encoderOf(Generation generation)
{
	return generation == Generation::H13 ? h13Encoder : h14Encoder;
}

Task encode(Generation generation, const Description &description)
{
	const Shape &input = description.input;
	const Shape &output = description.output;
	const auto *neural = std::get_if<Neural>(&description.unit);
	Task task(generation);

	task.set(Win, input.w).set(Hin, input.h).set(Cin, input.c);
	task.set(Wout, output.w).set(Hout, output.h).set(Cout, output.c);
	task.set(TileHeight, output.h).set(Cycles, description.cycles);
	if (input.n != task.get(Groups))
		task.set(Groups, input.n);
	describeSources(task, description);
	describeResult(task, description);
	std::visit([&](const auto &unit) { describeUnit(task, unit); }, description.unit);
	encoderOf(generation).describe(task, description);
	if (neural && neural->streams)
		encodeStreams(task, *neural->streams);
	return task;
}

void encodeStreams(Task &task, const Streams &streams)
{
	task.set(KernelEn, 1).set(BiasMode, streams.biased);
	if (streams.tabled)
		task.set(Nonlinear, ActivationTable);
	if (!streams.engines.empty())
		task.bind(Port::Coefficients, constantsTile);
	for (unsigned engine = 0; engine < streams.engines.size(); engine++) {
		const Stream &stream = streams.engines[engine];

		task.set(CoeffEn, 1, engine).set(CoeffSize, stream.size, engine);
		if (stream.offset)
			task.set(CoeffBase, stream.offset, engine);
	}
	encoderOf(task.generation()).describeStreams(task, streams);
}

void append(Chain &chain, Task task, bool last)
{
	encoderOf(task.generation()).place(task, !chain.taskCount(), last);
	chain.append(task);
}

} // namespace ane::isa
