// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "stages.h"

namespace ane::datapath
{

using enum Field;

namespace
{

using geometry::readsWeights;
using geometry::sumsChannels;
using isa::describe;

bool isH13(const Task &task)
{
	return task.generation() == Generation::H13;
}

void require(const Task &task, Field field, uint32_t value, std::string_view otherwise)
{
	for (unsigned lane = 0; lane < placeOf(task.generation(), field).lanes; lane++)
		if (task.get(field, lane) != value)
			refuse(task, field, otherwise, lane);
}

/// For registers in which no bit is a mere hint.
void requireNamedBits(const Task &task, Field neighbour)
{
	const Place &place = placeOf(task.generation(), neighbour);
	const uint32_t rest = task.wordOf(neighbour) & ~namedBits(task.generation(), place.index);

	if (rest)
		throw Stop(Status::Unsupported,
			   fmt::format(
				   "register {:#x}, which holds {}, has the unknown bits {:#x} set",
				   place.address, toString(neighbour), rest));
}

void checkSize(const Shape &shape, std::string_view what)
{
	if (shape.elements() > limits::elements)
		throw Stop(Status::Unsupported,
			   fmt::format("{} is {}, above the limit of {} elements", what,
				       toString(shape), limits::elements));
}

void checkCommon(const Task &task)
{
	const uint32_t kind = task.get(TaskType);

	if (kind > KindBinaryReduce)
		refuse(task, TaskType, "that type");
	for (const Field field : { Din, Dout })
		require(task, field, 1, "depth");
	require(task, DepthKernel, isH13(task) ? h13PlainDepthKernel : 0, "depth");
	if (!readsWeights(task))
		for (const Field field : { Ox, Oy })
			require(task, field, 1, "upsampling without weights");
	for (const Field field : { Src1Element, ResultElement })
		require(task, field, elementHalf, "a type other than float16");
	if (geometry::hasSecondSource(task))
		require(task, Src2Element, elementHalf, "a type other than float16");
	for (const Field field : { Broadcast1, Broadcast2 })
		if (task.get(field) & BroadcastDepth)
			refuse(task, field, "broadcast along depth");

	require(task, ElemMult, 0, "elementwise multiplication in the neural engines");
	require(task, InputRelu, 0, "ReLU on the input");
	require(task, L2Wrap, 0, "wrapping in the L2");
	for (const Field field : { SrcReserved, SrcExtra, KernelReserved })
		require(task, field, 0, "a value other than 0");
	if (!geometry::readsWovenWeights(task))
		for (const Field field : { CoeffGroup, CoeffRound })
			require(task, field, 0, "without woven weights, a value other than 0");
	for (const Field field : { ExtraEn, Coeff1TileEn, Coeff2TileEn, Coeff3TileEn })
		require(task, field, 0, "an extra coefficient stream");
	for (const Field field : { Src1Element, Broadcast1, InputRelu })
		requireNamedBits(task, field);

	const bool extremum = kind == KindNeural
				      ? task.get(OpMode) == modeMaximum
				      : geometry::reduces(task) && task.get(Reduce) != ReduceSum;
	const uint32_t padding = task.get(PadMode);
	if (padding != padZeros && !(padding == padLowest && (extremum || kind == KindPooling)) &&
	    !(padding == padNearest && (readsWeights(task) || kind == KindPooling)))
		refuse(task, PadMode, "in this type of task, that padding");
	checkSize(geometry::inputShape(task), "the source");
	checkSize(geometry::resultShape(task), "the result");
}

void checkRoutes(const Task &task)
{
	const auto requireKnownFormat = [&](Port port, Field field) {
		if (!geometry::storage(task, port).known)
			refuse(task, field, "a format other than planar or interleaved float16");
	};
	const uint32_t from = task.get(Src1Type);
	const uint32_t to = task.get(ResultType);
	const bool readsFirst = from == RouteBoth || from == RouteMemory;
	const uint32_t second = geometry::hasSecondSource(task) ? geometry::secondRoute(task) : 0;
	const bool readsSecond = second != RouteL2 && !(isH13(task) && second == RouteChain);

	if (!isH13(task) && from == RouteChain)
		refuse(task, Src1Type, "on H14, that route");
	if (!isH13(task) && (to == RouteChain || to == RouteBoth))
		refuse(task, ResultType, "on H14, that route");
	if (readsSecond) {
		require(task, L2SrcBit25, 0, "that route");
		require(task, Src2Type, RouteMemory, "that route");
	}

	if ((readsFirst || readsSecond) && !task.get(SrcEn))
		hang(task, SrcEn, "the task waits for a source from memory");
	if (readsFirst)
		requireKnownFormat(Port::Source1, Src1Format);
	if (readsSecond)
		requireKnownFormat(Port::Source2, Src2Format);
	if (to != RouteBoth && to != RouteMemory)
		return;
	if (!task.get(DstEn))
		hang(task, DstEn, "nothing takes the result to memory");
	requireKnownFormat(Port::Destination, DstFormat);
}

void requireSameShape(const Task &task, bool butForChannels = false)
{
	constexpr std::string_view what = "without weights, a result shaped unlike the source";

	if (!butForChannels)
		require(task, Cout, task.get(Cin), what);
	require(task, Hout, task.get(Hin), what);
	require(task, Wout, task.get(Win), what);
}

void checkProducts(const Task &task)
{
	const uint64_t taps = uint64_t{ geometry::windowDepth(task) } * task.get(Kh) * task.get(Kw);
	const Shape result = geometry::resultShape(task);

	if (taps * result.n * result.c * task.get(Ox) * task.get(Oy) > limits::elements ||
	    taps * result.elements() > limits::products)
		throw Stop(Status::Unsupported,
			   fmt::format("a window of {} taps to {} is above the limit of {} weights "
				       "and {} products",
				       taps, toString(result), limits::elements, limits::products));
}

void checkPool(const Task &task)
{
	constexpr std::string_view what = "in a pool, anything but a plain maximum";

	require(task, Reduce, ReduceMaximum, what);
	for (const Field field : { PeOp, Cond, Finish, Negate1, Negate2, Bias, FinalBias,
				   Broadcast1, TransposeSrc1, TransposePlanar, Transpose })
		require(task, field, 0, what);
	for (const Field field : { Scale, PreScale })
		require(task, field, halfOne, what);
	require(task, FinalScale, floatOne, what);
	require(task, Cout, task.get(Cin), "a pool that mixes channels");
	checkProducts(task);
}

void checkPlanar(const Task &task)
{
	requireNamedBits(task, PeOp);
	// Where among these steps the ReLU comes is not known.
	if (task.get(Bias) & 0x7fff || task.get(Scale) & 0x8000 || task.get(Cond) ||
	    geometry::reduces(task))
		require(task, PlanarRelu, 0,
			"ReLU beside a bias, a negative scale, a magnitude or a reduction");
	if (isH13(task) && task.get(TransposePlanar))
		require(task, Transpose, 0, "transposing a result twice");
	require(task, Use2, geometry::hasSecondSource(task), "a value at odds with TaskType");
	if (task.get(TaskType) == KindPooling) {
		checkPool(task);
		return;
	}
	if (task.get(PeOp) > (task.get(TaskType) == KindGain ? OpAdd : OpSumSquare))
		refuse(task, PeOp, "in this type of task, that operation");
	if (task.get(Cond) > condAbsolute)
		refuse(task, Cond, "comparison");
	if (task.get(TaskType) == KindGain && task.get(Broadcast2) & BroadcastH)
		refuse(task, Broadcast2, "one row as both offset and gain");
	if (!geometry::reduces(task)) {
		require(task, Finish, FinishNone, "a finish without a reduction");
		requireSameShape(task);
		return;
	}
	if (task.get(Reduce) == 1)
		refuse(task, Reduce, "that reduction");
	if (task.get(Finish) > FinishReciprocalRoot)
		refuse(task, Finish, "that finish");
}

void checkUnicast(const Task &task)
{
	const uint64_t depth = geometry::windowDepth(task);

	if (!depth || (task.get(Unicast) && depth * task.get(Cout) > task.get(Cin)))
		hang(task, UnicastCin, "that does not share out the input channels");
}

void checkUpsampling(const Task &task)
{
	constexpr std::string_view what = "upsampling, other than depthwise by 2 with no bias,";

	for (const Field field : { Ox, Oy })
		require(task, field, 2, what);
	for (const Field field : { Unicast, UnicastCin, Sx, Sy })
		require(task, field, 1, what);
	for (const Field field : { OcgSize, BiasMode, CommonBit29 })
		require(task, field, 0, what);
}

void checkPalette(const Task &task)
{
	constexpr std::string_view what = "a palette, other than of 4 bits for plain upsampling,";

	if (task.get(Ox) != 2)
		refuse(task, Palettised, what);
	require(task, PaletteBits, 4, what);
	require(task, Sparse, 0, what);
	require(task, Groups, 1, what);
	if (geometry::tableLeadsStreams(task))
		refuse(task, Nonlinear, "the order of a table and a palette");
}

void checkStride(const Task &task)
{
	if (!task.get(Sparse))
		for (const Field field : { Sx, Sy })
			require(task, field, 1, "a stride with dense weights");
	if ((task.get(Kw) == 1 && task.get(Kh) == 1) || (task.get(Sx) == 1 && task.get(Sy) == 1))
		return;
	for (const Field field : { Sx, Sy })
		require(task, field, 2, "a stride other than 2 both ways");
	if (task.get(Kh) > geometry::widestKernel)
		refuse(task, Kh, "a stride with a kernel higher than 7");
}

void checkConvolution(const Task &task)
{
	require(task, KernelFormat, elementHalf, "a type of weight other than float16");
	require(task, KernelReuse, 0, "sharing weights between groups");
	requireNamedBits(task, KernelFormat);
	if (task.get(Kw) > geometry::widestKernel)
		refuse(task, Kw, "a kernel wider than 7");
	checkStride(task);
	checkUnicast(task);
	if (task.get(Ox) != 1 || task.get(Oy) != 1)
		checkUpsampling(task);
	if (task.get(Palettised))
		checkPalette(task);
	if (geometry::readsWovenWeights(task)) {
		for (const Field field : { BiasMode, Sparse, Unicast })
			require(task, field, 0, "with woven weights, anything but a plain product");
		if (geometry::tableLeadsStreams(task))
			refuse(task, Nonlinear, "a table among woven weights");
	}
	checkProducts(task);
}

void checkNeural(const Task &task)
{
	const bool maximum = task.get(OpMode) == modeMaximum && task.get(UnitKernel);

	requireNamedBits(task, OpMode);
	if (task.get(OpMode) != ModeBypass && !maximum)
		require(task, OpMode, ModeConvolve, "that mode");
	if (task.get(Nonlinear) > ActivationTable)
		refuse(task, Nonlinear, "that activation");
	if (1U << task.get(ActiveNe) > neuralEngines)
		refuse(task, ActiveNe, "a chip with more than 16 engines");
	require(task, PostScaleMode, 0, "a scale for each channel");
	for (const Field field : { MatrixBias, MatrixVectorBias })
		require(task, field, 0, "a matrix bias");
	for (const Field field : { AccBiasShift, PostScaleShift })
		require(task, field, 0, "a shift");
	for (const Field field : { TransposeSrc1, TransposePlanar })
		require(task, field, 0, "planar routing in a neural task");
	if (!isH13(task))
		require(task, Broadcast1, 0, "planar routing in a neural task");

	if (readsWeights(task)) {
		checkConvolution(task);
		return;
	}
	requireSameShape(task, maximum || sumsChannels(task));
	require(task, BiasMode, 0, "a bias for each channel without weights");
	for (const Field field : { Kw, Kh, Sx, Sy })
		require(task, field, 1, "without weights, a kernel or a stride");
	for (const Field field : { Px, Py })
		require(task, field, 0, "without weights, padding");
	if (maximum) {
		require(task, Unicast, 1, "a maximum that every output channel shares");
		checkUnicast(task);
	} else if (isH13(task) && !sumsChannels(task)) {
		for (const Field field : { Unicast, UnicastCin })
			require(task, field, 1, "without weights, mixing channels");
	}
}

} // namespace

int errnoOf(Status status)
{
	if (status == Status::Forbidden)
		return EPROTO;
	return status == Status::Fault ? EIO : status == Status::Hang ? ETIMEDOUT : EOPNOTSUPP;
}

Stop::Stop(Status status, const std::string &reason)
	: Error(errnoOf(status), reason), status_(status)
{
}

Stop::Stop(const isa::Violation &violation)
	: Stop(violation.hangs ? Status::Hang : Status::Forbidden, "it " + toString(violation))
{
}

void hang(const Task &task, Field field, std::string_view why, unsigned lane)
{
	throw Stop(Status::Hang, fmt::format("{}: {}", describe(task, field, lane), why));
}

void refuse(const Task &task, Field field, std::string_view what, unsigned lane)
{
	throw Stop(Status::Unsupported,
		   fmt::format("{}: {} is not modelled", describe(task, field, lane), what));
}

void checkSizes(const Task &task)
{
	for (const Field field :
	     { Win, Hin, Din, Cin, Cout, Wout, Hout, Dout, Groups, Kw, Kh, Sx, Sy })
		if (!task.get(field))
			hang(task, field, "no size can be zero");
}

void checkTask(const Task &task)
{
	checkCommon(task);
	checkRoutes(task);
	if (task.get(TaskType) == KindNeural)
		checkNeural(task);
	else
		checkPlanar(task);
}

} // namespace ane::datapath
