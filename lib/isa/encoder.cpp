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
constexpr uint32_t paletteBits = 4;
/// Field::KernelHints where coefficients do not come from packed streams.
constexpr uint32_t foreignStreamHints = 0x10;

void setUnlessZero(Task &task, Field field, uint64_t value)
{
	if (value)
		setWide(task, field, value);
}

/// @p fields are the offset and the channel, row, depth and group strides.
void setArea(Task &task, Port port, const Operand &operand, const std::array<Field, 5> &fields)
{
	Area area = operand.area;

	if (!operand.memory && encoderOf(task.generation()).terse) {
		const Shape stored = geometry::storedShape(task, port);

		area = { area.offset, stored.c > 1 ? area.channel : 0, stored.h > 1 ? area.row : 0,
			 0, stored.n > 1 ? area.group : 0 };
	}

	const std::array values{ area.offset, area.channel, area.row, area.depth, area.group };
	for (size_t i = 0; i < fields.size(); i++)
		setUnlessZero(task, fields.at(i), values.at(i));
}

/// Returns the operand's route.
Route connect(Task &task, Port port, const Operand &operand)
{
	if (const auto &transfer = operand.memory ? operand.memory : operand.spill) {
		setUnlessZero(task, fieldsOf(port).offset, transfer->offset);
		if (transfer->tile)
			task.bind(port, *transfer->tile);
	}
	if (!operand.memory)
		return RouteL2;
	return operand.stays ? RouteBoth : RouteMemory;
}

/// @p fields are in the order of WaitFor's members.
void setWaits(Task &task, const WaitFor &waits, const std::array<Field, 4> &fields)
{
	setUnlessZero(task, fields[0], waits.neuralSource);
	setUnlessZero(task, fields[1], waits.neuralResult);
	setUnlessZero(task, fields[2], waits.planarSource);
	setUnlessZero(task, fields[3], waits.planarResult);
}

/// The last field of a route's word. A route that says nothing else can be left out.
void setWeave(Task &task, Field field, unsigned weave)
{
	if (task.wordOf(field) || !encoderOf(task.generation()).terse)
		task.set(field, weave);
}

void describeSources(Task &task, const Description &description)
{
	const Operand &source = description.source;
	const bool readsFirst = source.memory.has_value();
	const bool readsSecond = description.second && description.second->memory;

	setUnlessZero(task, Src1Type, connect(task, Port::Source1, source));
	setUnlessZero(task, Broadcast1, source.repeated);
	setUnlessZero(task, TransposeSrc1, source.turned);
	setArea(task, Port::Source1, source,
		{ L2Src1Offset, L2Src1Channel, L2Src1Row, L2Src1Depth, L2Src1Group });
	if (const auto &second = description.second) {
		task.set(Use2, 1);
		setUnlessZero(task, Src2Type, connect(task, Port::Source2, *second));
		setUnlessZero(task, Broadcast2, second->repeated);
		setUnlessZero(task, TransposeSrc2, second->turned);
		setArea(task, Port::Source2, *second,
			{ L2Src2Offset, L2Src2Channel, L2Src2Row, L2Src2Depth, L2Src2Group });
	}
	task.set(SourceRoute, !readsSecond ? 1 : readsFirst ? 3 : 2);
	setWaits(task, description.sourcesWaitFor,
		 { SrcAfterNeSource, SrcAfterNeResult, SrcAfterPeSource, SrcAfterPeResult });
	setUnlessZero(task, SrcFollows, static_cast<uint32_t>(description.follows));
	setUnlessZero(task, L2SrcBit6, readsFirst || readsSecond || source.spill);
	setWeave(task, L2SrcWeave, 1);
	setUnlessZero(task, SrcEn, readsFirst || readsSecond);
	if (readsFirst || source.spill)
		task.set(Src1Format, formatHalves);
}

void describeResult(Task &task, const Description &description)
{
	const Operand &result = description.result;
	const std::optional<Transfer> &memory = result.memory;

	setUnlessZero(task, ResultType, connect(task, Port::Destination, result));
	setUnlessZero(task, TransposePlanar, result.turned);
	setArea(task, Port::Destination, result,
		{ L2ResultOffset, L2ResultChannel, L2ResultRow, L2ResultDepth, L2ResultGroup });
	setWaits(task, description.resultWaitsFor,
		 { ResultAfterNeSource, ResultAfterNeResult, ResultAfterPeSource,
		   ResultAfterPeResult });
	setUnlessZero(task, L2ResultBit6,
		      memory || std::holds_alternative<Neural>(description.unit) ||
			      !encoderOf(task.generation()).terse);
	setWeave(task, L2ResultWeave, memory ? memory->weave : 1);
	if (result.spill)
		task.set(DstFormat, formatHalvesZeroFilled);
	if (!memory)
		return;

	task.set(ResultRing, description.ring ? ringMode : 0).set(DstBufferMode, description.ring);
	task.set(DstFormat, memory->zeroFilled ? formatHalvesZeroFilled : formatHalves);
	task.set(DstEn, 1).set(DstWeave, memory->weave);
}

void describeWindow(Task &task, const Window &window)
{
	setUnlessZero(task, PadMode, static_cast<uint32_t>(window.padding));
	setUnlessZero(task, MacBit18, window.padding == Padding::Nearest);
	if (window.height * window.width * window.stride * window.upsampling == 1)
		return;

	task.set(Kw, window.width).set(Kh, window.height);
	task.set(Sx, window.stride).set(Sy, window.stride);
	task.set(Px, window.padLeft).set(Py, window.padTop);
	task.set(Ox, window.upsampling).set(Oy, window.upsampling);
}

void describeUnit(Task &task, const Planar &planar)
{
	task.set(TaskType, planar.kind).set(NeuralHint, 0);
	task.set(PatchWidth, planar.patchWidth).set(PatchHeight, planar.patchHeight);
	setUnlessZero(task, PeOp, planar.operation);
	setUnlessZero(task, Negate1, planar.negateFirst);
	setUnlessZero(task, Negate2, planar.negateSecond);
	setUnlessZero(task, Cond, planar.absolute ? condAbsolute : 0);
	setUnlessZero(task, PlanarRelu, planar.relu);
	setUnlessZero(task, Reduce, planar.reduction);
	setUnlessZero(task, Finish, planar.finisher);
	setUnlessZero(task, FinalBias, planar.finalBias.bits);
	if (planar.bias)
		task.set(Bias, planar.bias->bits);
	if (planar.scale.bits != task.get(Scale))
		task.set(Scale, planar.scale.bits);
	if (std::bit_cast<uint32_t>(planar.finalScale) != task.get(FinalScale))
		task.set(FinalScale, std::bit_cast<uint32_t>(planar.finalScale));
}

void describeUnit(Task &task, const Neural &neural)
{
	task.set(ActiveNe, neural.activeNe).set(PoweredEngines, neural.activeNe + 1);
	task.set(OcgSize, neural.ocgSize).set(NeuralHint, neuralHint);
	task.set(WorkUnit0, neural.workUnit.preferred).set(WorkUnit1, neural.workUnit.least);
	task.set(WorkUnit2, neural.workUnit.greatest).set(SmallSource, neural.smallSource);
	task.set(DoubleBuffer, neural.doubleBuffered).set(Transpose, neural.transposed);
	task.set(OpMode, neural.mode).set(UnitKernel, neural.mode == ModeBypass).set(MacBit20, 1);
	task.set(Nonlinear, neural.relu ? ActivationRelu : ActivationNone);
	task.set(BinaryPoint, halfBinaryPoint).set(PostScale, neural.scale.bits);
	setUnlessZero(task, AccBias, neural.bias.bits);
	setUnlessZero(task, CommonBit29, neural.wholeRounds);
	if (neural.unicast)
		task.set(Unicast, 1).set(UnicastCin, neural.unicast);
}

} // namespace

void setWide(Task &task, Field field, uint64_t value, unsigned lane)
{
	if (value > UINT32_MAX)
		fail(EINVAL, "{:#x} does not fit in {}", value, toString(field));
	task.set(field, static_cast<uint32_t>(value), lane);
}

bool isPlainCopy(const Description &description)
{
	const auto *neural = std::get_if<Neural>(&description.unit);

	return neural && neural->mode == ModeBypass && !neural->relu && !neural->streams &&
	       neural->scale.bits == halfOne;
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
	task.set(TileHeight, description.tile ? description.tile : output.h);
	task.set(Cycles, description.cycles);
	if (input.n != task.get(Groups))
		task.set(Groups, input.n);
	if (description.after)
		task.set(DependencyId, *description.after);
	// These two come first, since the operands' shapes follow from them.
	describeWindow(task, description.window);
	std::visit([&](const auto &unit) { describeUnit(task, unit); }, description.unit);
	describeSources(task, description);
	describeResult(task, description);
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
	if (streams.format == WeightFormat::Sparse)
		task.set(Sparse, 1).set(KernelSparseHint, 1);
	if (streams.format == WeightFormat::Palette)
		task.set(Palettised, 1).set(PaletteBits, paletteBits);
	if (streams.computed || streams.tableApart)
		task.set(KernelHints, foreignStreamHints);
	if (!streams.engines.empty())
		task.bind(Port::Coefficients, streams.tile);
	for (unsigned engine = 0; engine < streams.engines.size(); engine++)
		task.set(CoeffEn, 1, engine).set(CoeffSize, streams.engines[engine].size, engine);
	encoderOf(task.generation()).describeStreams(task, streams);
}

void append(Chain &chain, Task task, bool last)
{
	encoderOf(task.generation()).place(task, !chain.taskCount(), last);
	chain.append(task);
}

} // namespace ane::isa
