// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/inspect.h>
#include <ane/reference.h>

#include <algorithm>

#include "helpers.h"
#include "workbench.h"

namespace ane::datapath
{
namespace
{

using enum Field;
using enum Generation;
using builder::bypass;
using builder::planar;

constexpr Shape small{ 1, 2, 2, 3 };

Task toL2(Task task, uint32_t offset)
{
	task.set(ResultType, RouteL2).set(DstEn, 0).set(L2ResultOffset, offset);
	task.set(ResultRing, 0).set(DstBufferMode, 0);
	return task.set(L2ResultChannel, 0x10).set(L2ResultRow, 0x100);
}

Task fromL2(Task task, uint32_t offset)
{
	task.set(Src1Type, RouteL2).set(L2Src1Offset, offset).set(L2ResultOffset, 0x10000);
	return task.set(L2Src1Channel, 0x10).set(L2Src1Row, 0x100);
}

using Transfers = BothGenerations;
ON_BOTH_GENERATIONS(Transfers);

TEST_P(Transfers, StridesAreLiteral)
{
	Task task = bypass(generation, { 1, 2, 2, 1 }, 0);

	bench.put(Workbench::firstTile, { 1, 6, 1, 1 }, { 0, 1, 2, 3, 4, 5 });
	bench.run(task.set(Src1Offset, 0x40)
			  .set(Src1Plane, 0x40)
			  .set(Src1Row, 0xc0)
			  .set(DstOffset, 0x1000));
	EXPECT_EQ(bench.output({ 1, 2, 2, 1 }, 0x1000), (Values{ 1, 4, 2, 5 }));
}

TEST_P(Transfers, OnlyTheZeroFillingFormatTouchesPadding)
{
	const Task task = bypass(generation, { 1, 1, 2, 3 }, 0).set(DstRow, 0x80);
	const std::span tile = bench.tile(Workbench::outputTile);

	bench.run(Task(task).set(DstFormat, formatHalves));
	EXPECT_EQ(tile[6], std::byte{ 0xa5 });
	bench.run(task);
	EXPECT_EQ(std::count(tile.begin(), tile.end(), std::byte{}), 2 * 58);
	EXPECT_EQ(tile[0x40], std::byte{ 0xa5 });
}

TEST_P(Transfers, ATaskReadsAllBeforeItWrites)
{
	bench.put(Workbench::outputTile, { 1, 3, 1, 1 }, { 1, 2, 3 });
	bench.run(bypass(generation, { 1, 3, 1, 1 }, 0)
			  .bind(Port::Source1, Workbench::outputTile)
			  .set(DstOffset, 0x40)
			  .set(DstFormat, formatHalves));
	EXPECT_EQ(bench.output({ 1, 4, 1, 1 }), (Values{ 1, 1, 2, 3 }));
}

TEST_P(Transfers, TheL2KeepsResultsUntilAReset)
{
	bench.put(Workbench::firstTile, small, pattern(12));
	bench.run(toL2(bypass(generation, small, 0), 0x1000));
	EXPECT_EQ(bench.writtenBytes, 0U);

	bench.sourceBytes = 0;
	bench.run(fromL2(bypass(generation, small, 0), 0x100f));
	EXPECT_EQ(bench.output(small), pattern(12));
	EXPECT_EQ(bench.sourceBytes, 0U);

	bench.engine.reset();
	bench.run(fromL2(bypass(generation, small, 0), 0x1000));
	EXPECT_EQ(bench.output(small), Values(12, INFINITY)) << "dirt is NaN";
}

TEST_P(Transfers, ASourceStaysInTheL2OnlyIfAsked)
{
	const Task read = fromL2(planar(generation, small, KindUnary), 0x800).set(Scale, 0);
	Task add = planar(generation, small, KindBinary).set(Src2Type, RouteL2);

	add.set(L2Src2Offset, 0x800).set(L2Src2Channel, 0x10).set(L2Src2Row, 0x100);
	add.set(SourceRoute, 1);
	bench.apply(Task(read).set(Src1Type, RouteMemory), pattern(12));
	EXPECT_EQ(bench.apply(add, Values(12)), Values(12, INFINITY));
	bench.apply(Task(read).set(Src1Type, RouteBoth), pattern(12));
	EXPECT_EQ(bench.apply(add, Values(12)), pattern(12));
}

TEST_P(Transfers, TheL2EndsAt2MiB)
{
	bench.run(toL2(bypass(generation, row(8), 0), 0x1ffff0));
	EXPECT_TRUE(ends(bench.attempt(toL2(bypass(generation, row(9), 0), 0x1ffff0)),
			 Status::Forbidden, "R11: the result (0x1ffff0 to 0x200010) runs past"));
}

TEST_P(Transfers, MemoryCanTellTheStreamsApart)
{
	Task task = builder::convolution(generation, { row(32), row(32) });

	builder::addCoefficients(task, { halves({ 1 }), {}, builder::TableWords{} },
				 bench.constants);
	bench.run(task);
	EXPECT_EQ(bench.sourceBytes, 64U);
	EXPECT_EQ(bench.coefficientBytes, tableSize + 64U);
	EXPECT_EQ(bench.writtenBytes, 64U);
}

TEST_P(Transfers, ARefusedAccessEndsTheTaskAndTheNextOneRuns)
{
	Task task = builder::convolution(generation, { row(1), row(1) });

	builder::addCoefficients(task, { halves({ 2 }), {}, {} }, bench.constants);
	EXPECT_TRUE(ends(bench.attempt(Task(task).bind(Port::Source1, 7)), Status::Fault,
			 "source 1 can't reach 2 bytes at offset 0x0 of tile 7"));
	EXPECT_TRUE(ends(bench.attempt(Task(task).bind(Port::Coefficients, 31)), Status::Fault,
			 "a coefficient stream"));
	EXPECT_EQ(bench.writtenBytes, 0U);
	EXPECT_TRUE(ends(bench.attempt(Task(task).set(DstOffset, 0x10000000)), Status::Fault,
			 "the destination"));
	EXPECT_EQ(bench.apply(task, { 3 }), Values{ 6 });
}

TEST_P(Transfers, WithNoTileAnOffsetIsAnAddress)
{
	Task task = bypass(generation, row(1), 0).bind(Port::Destination, Workbench::outputTile);

	bench.put(6, row(1), { 7 });
	EXPECT_EQ(bench.execute(task.set(Src1Offset, 6 * Workbench::tileSize).encode()).reason, "");
	EXPECT_EQ(bench.output(row(1)), Values{ 7 });
}

TEST(TransfersH13, AResultMayGoToBothMemoryAndTheL2)
{
	Workbench bench(H13);

	EXPECT_EQ(
		bench.apply(
			toL2(bypass(H13, small, 0), 0x400).set(ResultType, RouteBoth).set(DstEn, 1),
			pattern(12)),
		pattern(12));
	EXPECT_EQ(bench.apply(fromL2(bypass(H13, small, 0), 0x400), Values(12)), pattern(12));
}

TEST(TransfersH13, TheChainJoinsTwoNeighboursOnly)
{
	Workbench bench(H13);
	const Task head =
		bypass(H13, row(2), 0).set(PostScale, bitsOf(2)).set(ResultType, RouteChain);
	const Task tail =
		planar(H13, row(2), KindUnary).set(Bias, halfOne).set(Src1Type, RouteChain);

	bench.apply(head, { 1, 2 });
	EXPECT_EQ(bench.writtenBytes, 0U);
	EXPECT_EQ(bench.apply(tail, { 0, 0 }), (Values{ 3, 5 }));
	EXPECT_TRUE(ends(bench.attempt(tail), Status::Hang, "Src1Type is 3"));
	bench.run(head);
	EXPECT_TRUE(
		ends(bench.attempt(Task(tail).set(Win, 3).set(Wout, 3)), Status::Hang, "Src1Type"));
}

TEST(TransfersH13, RegistersOutliveATaskUntilAReset)
{
	Workbench bench(H13);
	Task task = bypass(H13, row(1), 0).bind(Port::Source1, 5).bind(Port::Destination, 4);
	std::vector<uint32_t> header = task.encode();

	header.resize(10);
	bench.run(task.set(PostScale, bitsOf(2)));
	bench.put(5, row(1), { 4 });
	EXPECT_EQ(bench.execute(header).reason, "");
	EXPECT_EQ(bench.output(row(1)), Values{ 8 });
	bench.engine.reset();
	EXPECT_TRUE(ends(bench.execute(header), Status::Hang, "Win is 0"));
}

using Mistakes = std::vector<std::pair<Field, uint32_t>>;

/// Each change by itself must stop a working task, with the field's name.
void expectEachStops(Workbench &bench, const Task &task, Status status, const Mistakes &changes)
{
	bench.run(task);
	for (const auto &[field, value] : changes)
		EXPECT_TRUE(
			ends(bench.attempt(Task(task).set(field, value)), status, toString(field)));
}

Task smallConvolution(Workbench &bench)
{
	Task task = builder::convolution(bench.engine.generation(), { small, small, 1 });

	builder::addCoefficients(task, { halves(pattern(4)), {}, {} }, bench.constants);
	return task;
}

using Refusals = BothGenerations;
ON_BOTH_GENERATIONS(Refusals);

TEST_P(Refusals, WhatIsNotModelledIsNamed)
{
	expectEachStops(bench, planar(generation, small, KindBinary), Status::Unsupported,
			{ { TaskType, 7 },
			  { Din, 2 },
			  { Dout, 2 },
			  { DepthKernel, 1 },
			  { Ox, 2 },
			  { Oy, 2 },
			  { Src1Element, 0 },
			  { Src2Element, 1 },
			  { ResultElement, 1 },
			  { Broadcast2, BroadcastDepth },
			  { ElemMult, 1 },
			  { InputRelu, 1 },
			  { PadMode, 1 },
			  { SrcReserved, 1 },
			  { SrcExtra, 1 },
			  { ExtraEn, 1 },
			  { Src1Format, 0x01001031 },
			  { Src2Format, 0x1030 },
			  { DstFormat, 0x02002031 },
			  { PeOp, 5 },
			  { Cond, 2 },
			  { Use2, 0 },
			  { Finish, 1 },
			  { Wout, 2 } });
	expectEachStops(bench, planar(generation, small, KindUnaryReduce), Status::Unsupported,
			{ { Reduce, 1 }, { Finish, 3 } });
	expectEachStops(bench, planar(generation, small, KindGain), Status::Unsupported,
			{ { PeOp, 1 }, { Broadcast2, BroadcastH } });
	expectEachStops(bench, bypass(generation, small, 0), Status::Unsupported,
			{ { OpMode, 1 },
			  { Nonlinear, 3 },
			  { ActiveNe, 5 },
			  { PostScaleMode, 1 },
			  { MatrixBias, 1 },
			  { MatrixVectorBias, 1 },
			  { AccBiasShift, 1 },
			  { PostScaleShift, 1 },
			  { BiasMode, 1 },
			  { Kh, 3 },
			  { Px, 1 },
			  { Cout, 1 } });
	expectEachStops(bench, smallConvolution(bench), Status::Unsupported,
			{ { KernelFormat, 0 },
			  { Palettised, 1 },
			  { KernelReuse, 1 },
			  { Kw, 8 },
			  { PadMode, 1 },
			  { Ox, 3 },
			  { Sx, 2 },
			  { Sy, 2 } });
}

TEST(RefusalsH14, WhatOnlyH13IsKnownToDoIsNamed)
{
	Workbench bench(H14);

	expectEachStops(bench, smallConvolution(bench), Status::Unsupported,
			{ { CoeffRound, 0x40 },
			  { Src1Type, RouteChain },
			  { ResultType, RouteChain },
			  { ResultType, RouteBoth },
			  { L2Wrap, 1 },
			  { TransposeSrc1, 1 } });
}

TEST_P(Refusals, WhatCanNeverFinishHangs)
{
	expectEachStops(bench, smallConvolution(bench), Status::Hang,
			{ { Win, 0 },
			  { Hin, 0 },
			  { Cin, 0 },
			  { Cout, 0 },
			  { Din, 0 },
			  { Dout, 0 },
			  { Groups, 0 },
			  { Kw, 0 },
			  { SrcEn, 0 },
			  { DstEn, 0 },
			  { CoeffEn, 0 },
			  { CoeffSize, 2 },
			  { CoeffSize, 0x1000 },
			  { CoeffSize, 0xffffffc0 } });
	EXPECT_TRUE(ends(bench.attempt(smallConvolution(bench).set(Unicast, 1).set(UnicastCin, 2)),
			 Status::Hang, "UnicastCin is 2"));
	EXPECT_TRUE(ends(bench.execute(std::vector<uint32_t>(157)), Status::Hang, "all zeros"));
	EXPECT_TRUE(ends(bench.execute({}), Status::Hang, "too few"));
}

TEST(RefusalsH13, WhatHungAnM1Hangs)
{
	Workbench bench(H13);
	Task task = bypass(H13, row(77), 0).bind(Port::Source1, 5).bind(Port::Destination, 4);

	expectEachStops(bench, task, Status::Hang,
			{ { TileHeight, 0 },
			  { Src1Format, 0 },
			  { DstFormat, 0 },
			  { Cout, 2 },
			  { PatchWidth, 4 },
			  { TaskType, KindBinary },
			  { L2Src1Channel, 0x10 } });
	EXPECT_TRUE(ends(bench.attempt(Task(task).set(ResultType, 0).set(L2ResultHints, 0)),
			 Status::Hang, "ResultType"));

	// A size declared larger than the task makes packets of the zeros after it.
	for (const size_t extra : { 1, 2, 35 }) {
		std::vector<uint32_t> words = task.encode();

		words.resize(words.size() + extra);
		EXPECT_EQ(bench.execute(words).status, Status::Hang);
	}
}

TEST(RefusalsH13, UnknownRegistersAndBitsAreNamed)
{
	Workbench bench(H13);
	const auto writing = [&](uint32_t address, uint32_t value) {
		std::vector<uint32_t> words = planar(H13, small, KindUnary).encode();

		words.insert(words.end(), { address, value });
		return bench.execute(words);
	};

	EXPECT_TRUE(ends(writing(0x8810, 1), Status::Unsupported, "register 0x8810"));
	EXPECT_TRUE(ends(writing(0x8800, 0x200), Status::Unsupported, "unknown bits 0x200"));
	EXPECT_TRUE(ends(writing(0x8800, 0x60), Status::Unsupported, "PlanarRelu is 1"));
	EXPECT_TRUE(ends(writing(0x20000, 1), Status::Hang, "0x20000 is not a register"));
}

TEST_P(Refusals, HugeTasksAreRefusedBeforeAnyAccess)
{
	Task wide = bypass(generation, row(1), 0);
	Task deep = smallConvolution(bench);

	for (const Field field : { Win, Hin, Wout, Hout }) {
		wide.set(field, 0x7fff).set(L2Src1Channel, 0x80);
		deep.set(field, 64).set(L2Src1Channel, 0x80);
	}
	EXPECT_TRUE(ends(bench.attempt(wide), Status::Unsupported, "above the limit"));
	EXPECT_TRUE(ends(bench.attempt(deep.set(Cin, 8192).set(Cout, 4096)), Status::Unsupported,
			 "above the limit"));
	EXPECT_EQ(bench.sourceBytes, 0U);
}

using Programs = testing::TestWithParam<Generation>;
ON_BOTH_GENERATIONS(Programs);

void expectRight(const reference::Workload &workload, const Program &program, uint32_t seed = 0)
{
	const std::vector<Array> inputs = workload.inputs(seed);

	EXPECT_EQ(workload.check(inputs, simulate(program, inputs)).value_or(""), "")
		<< workload.name;
}

TEST_P(Programs, EveryReferenceWorkloadIsRightFromItsFiles)
{
	for (const reference::Workload &workload : reference::all(GetParam())) {
		EXPECT_TRUE(checkExtents(workload.program).empty()) << workload.name;
		for (uint32_t seed = 0; seed < 3; seed++)
			expectRight(workload, Program::parse(encodeHwx(workload.program)), seed);
		if (GetParam() == H13)
			expectRight(workload, Program::parse(encodeAnec(workload.program)));
	}
}

TEST_P(Programs, EachScalarGivesItsOwnExactAnswer)
{
	for (const double scalar : { -128.0, 0.125, 37.375, 127.875 }) {
		const reference::Workload workload = reference::addScalar(GetParam(), scalar);

		expectRight(workload, workload.program);
	}
}

TEST_P(Programs, ALongChainIsRightOnlyIfEveryTaskRuns)
{
	for (const uint32_t tasks : { 1U, 1021U, 65535U }) {
		const reference::Workload workload =
			reference::longChain(GetParam(), tasks, 1 << 20);

		EXPECT_EQ(workload.program.taskCount(), tasks);
		EXPECT_EQ(workload.program.constantsSize(), 1U << 20);
		expectRight(workload, workload.program);
	}

	const reference::Workload workload = reference::longChain(GetParam(), 100);
	ProgramParts parts(workload.program);
	parts.chain.patch(57, Bias, 0);
	EXPECT_TRUE(workload.check(workload.inputs(),
				   simulate(parts.assemble("p"), workload.inputs())));
}

TEST_P(Programs, ErrorsNameTheProgramTheTaskAndTheCause)
{
	const reference::Workload workload = reference::longChain(GetParam(), 2);
	const auto run = [&](Field field, uint32_t value) {
		ProgramParts parts(workload.program);

		parts.chain.patch(1, field, value);
		simulate(parts.assemble("p"), workload.inputs());
	};

	run(DstOffset, 0x3000);
	EXPECT_ERROR(EIO, "p: task 1 reaches past its buffer: the destination",
		     run(DstOffset, 0x3040));
	EXPECT_ERROR(ETIMEDOUT, "p: task 1 would hang the engine: Cin is 0", run(Cin, 0));
	EXPECT_ERROR(EOPNOTSUPP,
		     "p: task 1 can't be simulated: TaskType is 7: that type is not modelled",
		     run(TaskType, 7));
	EXPECT_ERROR(EPROTO,
		     "p: task 1 may give wrong results: it breaks rule R10: Src1Offset is 2",
		     run(Src1Offset, 2));
	EXPECT_ERROR(EINVAL, "takes 1 inputs, but 0", simulate(workload.program, {}));
	EXPECT_ERROR(EINVAL, "must be 1x64x1x1", simulate(workload.program, std::vector<Array>(1)));
	EXPECT_ERROR(ENOEXEC, "compiled for",
		     Engine(GetParam() == H13 ? H14 : H13).run(workload.program, {}));
}

} // namespace
} // namespace ane::datapath
