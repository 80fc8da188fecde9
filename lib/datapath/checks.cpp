// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "stages.h"

namespace ane::datapath
{

using enum Field;

namespace
{

std::string describe(const Task &task, Field field, unsigned lane)
{
	const bool repeats = placeOf(task.generation(), field).lanes > 1;
	const uint32_t value = task.get(field, lane);

	return fmt::format("{}{} is {}", toString(field), repeats ? fmt::format("[{}]", lane) : "",
			   value < 0x1000 ? fmt::format("{}", value) : fmt::format("{:#x}", value));
}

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

/// Each of these hung a working task on an M1.
void checkKnownHangs(const Task &task)
{
	constexpr std::string_view seen = "that hangs an M1";
	const bool neural = task.get(TaskType) == KindNeural;

	for (const Field field : { TileHeight, ResultType, SrcEn, Src1Format, DstFormat })
		if (!task.wordOf(field))
			hang(task, field, "its whole register is zero, and that hangs an M1");
	if (neural && task.wordOf(PatchWidth))
		hang(task, task.get(PatchWidth) ? PatchWidth : PatchHeight,
		     "a patch size in a neural task hangs an M1");
	if (!neural && task.get(PoweredEngines) && !task.wordOf(PatchWidth))
		hang(task, TaskType,
		     "a planar type in a task set up for the neural engines hangs an M1");
	if (neural && task.get(OpMode) == ModeBypass && task.get(Cout) > task.get(Cin))
		hang(task, Cout, "more than Cin in bypass hangs an M1");

	// Wide rows are staged in pieces, and no compiler makes a piece smaller than a line.
	const uint64_t piece = std::min(roundUp(task.get(Win) * sizeof(Half), 16), lineSize);
	if (neural && task.get(Src1Type) == RouteMemory && task.get(L2Src1Channel) < piece)
		hang(task, L2Src1Channel, fmt::format("too small for a row, and {}", seen));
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

	if (kind == KindPooling || kind > KindBinaryReduce)
		refuse(task, TaskType, kind == KindPooling ? "pooling" : "that type");
	for (const Field field : { Din, Dout })
		require(task, field, 1, "depth");
	require(task, DepthKernel, isH13(task) ? h13PlainDepthKernel : 0, "depth");
	for (const Field field : { Ox, Oy })
		require(task, field, 1, "upsampling");
	for (const Field field : { Src1Element, ResultElement })
		require(task, field, elementHalf, "a type other than float16");
	if (geometry::hasSecondSource(task))
		require(task, Src2Element, elementHalf, "a type other than float16");
	if (!isH13(task))
		require(task, Groups, 1, "on H14, more than one group");
	for (const Field field : { Broadcast1, Broadcast2 })
		if (task.get(field) & BroadcastDepth)
			refuse(task, field, "broadcast along depth");

	require(task, ElemMult, 0, "elementwise multiplication in the neural engines");
	require(task, InputRelu, 0, "ReLU on the input");
	require(task, L2Wrap, 0, "wrapping in the L2");
	for (const Field field : { SrcReserved, SrcExtra, KernelReserved, CoeffGroup, CoeffRound })
		require(task, field, 0, "a value other than 0");
	for (const Field field : { ExtraEn, Coeff1TileEn, Coeff2TileEn, Coeff3TileEn })
		require(task, field, 0, "an extra coefficient stream");
	for (const Field field : { Src1Element, Broadcast1, InputRelu })
		requireNamedBits(task, field);

	const bool extremum = geometry::reduces(task) && task.get(Reduce) != ReduceSum;
	if (task.get(PadMode) > (extremum ? 1 : 0))
		refuse(task, PadMode, "padding other than zeros");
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
	const bool readsSecond =
		geometry::hasSecondSource(task) && geometry::secondRoute(task) != RouteL2;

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

void requireSameShape(const Task &task)
{
	constexpr std::string_view what = "without weights, a result shaped unlike the source";

	require(task, Cout, task.get(Cin), what);
	require(task, Hout, task.get(Hin), what);
	require(task, Wout, task.get(Win), what);
}

void checkPlanar(const Task &task)
{
	requireNamedBits(task, PeOp);
	require(task, PlanarRelu, 0, "ReLU in the planar engine");
	if (isH13(task) && task.get(TransposePlanar))
		require(task, Transpose, 0, "transposing a result twice");
	require(task, Use2, geometry::hasSecondSource(task), "a value at odds with TaskType");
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

void checkConvolution(const Task &task)
{
	constexpr uint32_t widestKernel = 3;
	const uint64_t depth = task.get(task.get(Unicast) ? UnicastCin : Cin);
	const uint64_t taps = depth * task.get(Kh) * task.get(Kw);

	require(task, KernelFormat, elementHalf, "a type of weight other than float16");
	require(task, Palettised, 0, "a palette of weights");
	require(task, KernelReuse, 0, "sharing weights between groups");
	requireNamedBits(task, KernelFormat);
	if (task.get(Kw) > widestKernel)
		refuse(task, Kw, "a kernel wider than 3");
	if (!task.get(Sparse) || task.get(Kw) != 1 || task.get(Kh) != 1)
		for (const Field field : { Sx, Sy })
			require(task, field, 1, "a stride, but for a sparse 1x1 kernel,");
	if (!depth || (task.get(Unicast) && depth * task.get(Cout) > task.get(Cin)))
		hang(task, UnicastCin, "that does not share out the input channels");

	if (!isH13(task)) {
		require(task, Sparse, 0, "on H14, a sparse kernel");
		if (task.get(Unicast))
			require(task, UnicastCin, 1, "on H14, a grouped convolution");
		if (task.get(Cout) % (1U << (task.get(OcgSize) + task.get(ActiveNe))))
			refuse(task, Cout, "on H14, a partial round of channels");
	}
	if (taps * task.get(Groups) * task.get(Cout) > limits::elements ||
	    taps * geometry::resultShape(task).elements() > limits::products)
		throw Stop(
			Status::Unsupported,
			fmt::format(
				"a convolution of {} taps to {} is above the limit of {} weights "
				"and {} products",
				taps, toString(geometry::resultShape(task)), limits::elements,
				limits::products));
}

void checkNeural(const Task &task)
{
	requireNamedBits(task, OpMode);
	if (task.get(OpMode) != ModeBypass)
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
	requireSameShape(task);
	require(task, BiasMode, 0, "a bias for each channel without weights");
	for (const Field field : { Kw, Kh, Sx, Sy })
		require(task, field, 1, "without weights, a kernel or a stride");
	for (const Field field : { Px, Py })
		require(task, field, 0, "without weights, padding");
	if (isH13(task))
		for (const Field field : { Unicast, UnicastCin })
			require(task, field, 1, "without weights, mixing channels");
}

} // namespace

int errnoOf(Status status)
{
	return status == Status::Fault ? EIO : status == Status::Hang ? ETIMEDOUT : EOPNOTSUPP;
}

Stop::Stop(Status status, const std::string &reason)
	: Error(errnoOf(status), reason), status_(status)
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

bool readsWeights(const Task &task)
{
	return task.get(OpMode) == ModeConvolve && !task.get(UnitKernel);
}

void checkTask(const Task &task)
{
	for (const Field field :
	     { Win, Hin, Din, Cin, Cout, Wout, Hout, Dout, Groups, Kw, Kh, Sx, Sy })
		if (!task.get(field))
			hang(task, field, "no size can be zero");
	if (isH13(task))
		checkKnownHangs(task);
	checkCommon(task);
	checkRoutes(task);
	if (task.get(TaskType) == KindNeural)
		checkNeural(task);
	else
		checkPlanar(task);
}

} // namespace ane::datapath
