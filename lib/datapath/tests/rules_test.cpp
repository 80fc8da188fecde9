// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Each test takes a job that runs, changes one thing, and sees it refused under the rule's name.
#include "workbench.h"

#include "rules.h"

#include <algorithm>

namespace ane::datapath
{
namespace
{

using enum Field;
using enum Generation;
using Job = std::vector<Task>;
using Changes = std::initializer_list<std::pair<Field, uint32_t>>;

constexpr Shape usual{ 1, 4, 2, 40 };
constexpr unsigned source = Workbench::firstTile;
constexpr unsigned sink = Workbench::outputTile;

Task with(Task task, Changes changes)
{
	for (const auto &[field, value] : changes)
		task.set(field, value);
	return task;
}

Chain chainOf(const Job &job)
{
	Chain chain(job[0].generation());

	for (const Task &task : job)
		chain.append(task);
	return chain;
}

class Rules : public BothGenerations
{
protected:
	bool isH13() const { return generation == H13; }

	Task between(Task task, unsigned from, unsigned to) const
	{
		if (geometry::hasSecondSource(task))
			task.bind(Port::Source2, Workbench::secondTile);
		return task.bind(Port::Source1, from).bind(Port::Destination, to);
	}

	Task copy(unsigned from = source, unsigned to = sink, const Shape &size = usual) const
	{
		return between(builder::bypass(generation, size, 0), from, to);
	}

	Task planar(TaskKind kind, const Shape &size = usual) const
	{
		return between(builder::planar(generation, size, kind), source, sink);
	}

	/// With zeros for weights, in streams of the given sizes.
	Task convolution(const Shape &in, uint32_t channels,
			 std::initializer_list<uint32_t> streams) const
	{
		Task task = builder::convolution(generation, { in, { 1, channels, in.h, in.w } });
		unsigned engine = 0;

		for (const uint32_t size : streams) {
			task.set(CoeffEn, 1, engine).set(CoeffSize, size, engine);
			engine++;
		}
		task.set(ActiveNe, std::bit_width(engine - 1))
			.bind(Port::Coefficients, constantsTile);
		return between(task, source, sink);
	}

	Task waiting(Task task) const { return task.set(Src1Dependency, isH13() ? 7 : 1); }

	Task lastRead(Task task) const
	{
		return isH13() ? with(task, { { Src1Cache, 0x390 }, { Src1Dependency, 5 } })
			       : with(task, { { Src1Cache, 0xe4 },
					      { Src1Hints, 0x4e },
					      { Src1Dependency, 1 } });
	}

	Task after(Task task, uint32_t writer) const
	{
		return task.set(isH13() ? HasDependency : HeaderForm, isH13() ? 1 : 3)
			.set(DependencyId, writer);
	}

	/// Leaves its result at 0x10000 of the L2, where taking() finds it.
	Task keeping(Task task) const
	{
		if (!isH13())
			task.set(LiveResults, 2);
		return with(task, { { ResultType, RouteL2 },
				    { DstEn, 0 },
				    { ResultRing, 0 },
				    { DstBufferMode, 0 },
				    { L2ResultOffset, 0x10000 },
				    { L2ResultChannel, 0x50 },
				    { L2ResultRow, 0x140 } });
	}

	static Task taking(const Task &task)
	{
		return with(task, { { Src1Type, RouteL2 },
				    { L2Src1Offset, 0x10000 },
				    { L2Src1Channel, 0x50 },
				    { L2Src1Row, 0x140 } });
	}

	static Task hasty(const Task &task)
	{
		return with(task, { { SrcAfterNeSource, 0 },
				    { SrcAfterNeResult, 0 },
				    { SrcAfterPeSource, 0 },
				    { SrcAfterPeResult, 0 },
				    { ResultAfterNeSource, 0 },
				    { ResultAfterNeResult, 0 },
				    { ResultAfterPeSource, 0 },
				    { ResultAfterPeResult, 0 } });
	}

	/// A matrix of 64 rows, woven into scratch, and a product that has it as its weights.
	Job product() const
	{
		Task second = convolution(
			{ 1, 8, 1, 40 }, 64,
			{ 64, 64, 64, 64, 64, 64, 64, 64, 64, 64, 64, 64, 64, 64, 64, 64 });

		for (unsigned engine = 0; engine < neuralEngines; engine++)
			second.set(CoeffBase, 64 * engine, engine);
		return { with(copy(source, scratchTile, { 1, 64, 1, 8 }),
			      { { DstWeave, 4 }, { L2ResultWeave, 4 } }),
			 after(second.set(OcgSize, 2).bind(Port::Coefficients, scratchTile), 0) };
	}

	std::string run(const Chain &chain)
	{
		std::array<std::span<std::byte>, 7> tiles;

		for (const unsigned tile : { 1, 3, 4, 5, 6 })
			tiles.at(tile) = bench.tile(tile).first(sizes.at(tile));
		try {
			bench.engine.run(chain, "p", tiles);
		} catch (const Error &error) {
			return error.what();
		}
		return "";
	}

	void expectRuns(const Job &job)
	{
		for (const isa::Violation &found : isa::checkRules(chainOf(job), sizes))
			ADD_FAILURE() << toString(found);
		EXPECT_EQ(run(chainOf(job)), "");
	}

	/// In its last task.
	void expectBreaks(std::string_view rule, const Chain &chain, std::string words = {})
	{
		const std::vector<isa::Violation> found = isa::checkRules(chain, sizes);
		const std::string message = run(chain);

		ASSERT_EQ(found.size(), 1U) << rule << ": " << message;
		EXPECT_EQ(found[0].rule, rule) << found[0].reason;
		EXPECT_EQ(found[0].task, chain.taskCount() - 1);
		words = words.empty() ? fmt::format("breaks rule {}:", rule) : words;
		EXPECT_NE(message.find(words), std::string::npos) << message;
	}

	void expectBreaks(std::string_view rule, const Job &job)
	{
		expectBreaks(rule, chainOf(job));
	}

	/// Each change by itself, to the last task.
	void expectEachBreaks(std::string_view rule, const Job &job, Changes changes)
	{
		expectRuns(job);
		for (const auto &[field, value] : changes) {
			Job changed = job;

			SCOPED_TRACE(toString(field));
			changed.back().set(field, value);
			expectBreaks(rule, changed);
		}
	}

	static constexpr uint64_t full = Workbench::tileSize;
	std::array<uint64_t, 7> sizes{ 0, full, 0, full, full, full, full };
};
ON_BOTH_GENERATIONS(Rules);

TEST_P(Rules, R1AReadOfWhatTheJobWroteWaitsOrFollowsOneThatDid)
{
	const Task writer = copy();
	const Task reader = with(copy(sink, 6), { { DstOffset, 0x1000 } });

	expectRuns({ writer, waiting(reader), reader });
	expectBreaks("R1", { writer, reader });
	expectBreaks("R1", { waiting(copy(source, 6)), writer, reader });
}

TEST_P(Rules, R1TellsInterleavedColumnsApart)
{
	const Task left = with(copy(), { { DstRow, 0x100 }, { DstPlane, 0x200 } });
	const Task right = with(copy(sink, 6),
				{ { Src1Row, 0x100 }, { Src1Plane, 0x200 }, { Src1Offset, 0x80 } });

	expectEachBreaks("R1", { left, right }, { { Src1Offset, 0x40 }, { Src1Offset, 0xc0 } });
}

TEST_P(Rules, R2NothingReadsATensorAfterItsLastRead)
{
	const Task writer = waiting(copy(source, scratchTile));
	const Task reader = waiting(copy(scratchTile, sink));

	expectRuns({ writer, reader, lastRead(reader), writer, reader });
	expectBreaks("R2", { writer, lastRead(reader), reader });
	if (!isH13())
		expectBreaks("R2", { writer, reader, copy(scratchTile, sink) });
}

TEST_P(Rules, R3OnlyOneWorkUnitMayUseMoreThan64KiBOfCoefficients)
{
	const Task task =
		with(convolution({ 1, 2048, 1, 128 }, 18, { 0x12000 }), { { OcgSize, 4 } });

	expectEachBreaks("R3", { task }, { { Wout, 129 }, { Hout, 2 }, { WorkUnit2, 1 } });
	// Fifteen lanes take the room of sixteen.
	expectRuns({ with(convolution({ 1, 2048, 1, 129 }, 16, { 0x10000 }), { { OcgSize, 4 } }) });
	expectBreaks("R3", { with(convolution({ 1, 2080, 1, 129 }, 15, { 0xf3c0 }),
				  { { OcgSize, 4 } }) });
}

TEST_P(Rules, R4AStreamHoldsExactlyWhatItsEngineTakes)
{
	const Task task = convolution({ 1, 40, 1, 1 }, 1, { 128 });

	expectEachBreaks(
		"R4", { task },
		{ { CoeffSize, 64 }, { CoeffSize, 80 }, { CoeffSize, 192 }, { CoeffEn, 0 } });
	expectBreaks("R4", { Task(task).set(CoeffEn, 1, 1).set(CoeffSize, 64, 1) });
}

TEST_P(Rules, R5ARingTakesWholeLines)
{
	expectEachBreaks("R5", { with(planar(KindUnary), { { PatchWidth, 5 } }) },
			 { { PatchWidth, 4 } });
	expectEachBreaks("R5", { with(copy(), { { WorkUnit2, 2 } }) }, { { WorkUnit2, 3 } });
}

TEST_P(Rules, R6BothEndsOfARingAgree)
{
	expectEachBreaks("R6", { copy() }, { { DstBufferMode, 0 }, { ResultRing, 0 } });
}

TEST_P(Rules, R7TwoSourcesFromMemoryAreAnnounced)
{
	Chain chain = chainOf({ planar(KindBinary) });
	const std::span words = chain.words(0);

	expectEachBreaks("R7", { planar(KindBinary) },
			 { { SourceRoute, 1 }, { Src2Type, RouteL2 } });
	*std::ranges::find(words, planar(KindBinary).wordOf(Src2Cache)) |= 1;
	expectBreaks("R7", chain);
}

TEST_P(Rules, R8ThirtyTwoLanesNeedASmallResult)
{
	expectEachBreaks("R8",
			 { with(convolution({ 1, 1, 8, 8 }, 32, { 64 }), { { OcgSize, 5 } }) },
			 { { SmallSource, 0 }, { OcgSize, 6 }, { Hout, 9 } });
}

TEST_P(Rules, R9NeitherUnitTakesTheOthersShapes)
{
	expectEachBreaks("R9", { planar(KindUnary) },
			 { { WorkUnit0, 1 },
			   { WorkUnit1, 1 },
			   { WorkUnit2, 1 },
			   { SmallSource, 1 },
			   { ActiveNe, 4 } });
	expectEachBreaks("R9", { copy() }, { { PatchWidth, 4 } });
}

TEST_P(Rules, R10AddressesAndStridesAreWholeLines)
{
	expectEachBreaks(
		"R10", { planar(KindBinary) },
		{ { Src1Row, 112 }, { Src2Plane, 0x110 }, { DstRow, 80 }, { DstOffset, 2 } });
	expectEachBreaks("R10", { convolution(usual, 1, { 64 }) }, { { CoeffBase, 8 } });
}

TEST_P(Rules, R11AreasAreDisjointAndFitTheL2)
{
	const Task add = planar(KindBinary);

	expectEachBreaks("R11", { with(add, { { L2ResultOffset, 0x200000 - 4 * 0x50 } }) },
			 { { L2ResultOffset, 0x200000 - 4 * 0x50 + 0x10 },
			   { L2ResultOffset, 0x200 },
			   { L2Src2Offset, 0x200 },
			   { L2Src2Row, 0x1ffff0 } });
	// Only a tile is staged.
	expectEachBreaks("R11", { with(copy(), { { TileHeight, 1 }, { L2ResultOffset, 0x140 } }) },
			 { { TileHeight, 2 } });
}

TEST_P(Rules, R12StreamsFollowTheEvenShareOfARound)
{
	constexpr Shape in{ 1, 32, 1, 1 };

	expectRuns({ with(convolution(in, 6, { 192, 192 }), { { OcgSize, 2 } }) });
	expectBreaks("R12", { with(convolution(in, 6, { 256, 128 }), { { OcgSize, 2 } }) });
}

TEST_P(Rules, R13WhatStaysInTheL2IsHandedOver)
{
	const Task live = isH13() ? copy() : with(copy(), { { LiveResults, 2 } });

	expectRuns({ keeping(copy()), live, taking(copy()) });
	expectBreaks("R13", { keeping(copy()), with(live, { { L2Src1Offset, 0x10100 } }),
			      taking(copy()) });
	if (!isH13())
		expectBreaks("R13", { keeping(copy()), copy(), taking(copy()) });

	const Task next = with(hasty(planar(KindUnary)),
			       { { SrcAfterNeSource, 1 }, { ResultAfterNeResult, 1 } });
	expectEachBreaks("R13", { copy(), next }, { { ResultAfterNeResult, 0 } });
	expectBreaks("R13", { copy(), with(hasty(next), { { L2ResultOffset, 0x8000 } }) });
}

TEST_P(Rules, R14SomePlainValuesHangAnM1)
{
	if (isH13())
		expectEachBreaks("R14", { copy() },
				 { { TileHeight, 0 }, { Cout, 5 }, { L2Src1Channel, 0x10 } });
	else
		expectRuns({ with(copy(), { { TileHeight, 0 } }) });
}

TEST_P(Rules, T1ScratchCoversEveryTask)
{
	sizes[scratchTile] = 0x400;
	expectRuns({ copy(source, scratchTile) });
	expectBreaks("T1", chainOf({ with(copy(source, scratchTile), { { DstOffset, 0x40 } }) }),
		     "reaches past its buffer");
}

TEST_P(Rules, T2WovenWeightsHaveTheTasksLanes)
{
	expectEachBreaks("T2", product(), { { OcgSize, 3 } });
}

TEST_P(Rules, T3EachTaskLeadsToTheNext)
{
	Chain chain = chainOf({ copy(), copy() });

	expectRuns({ copy(), copy() });
	if (isH13())
		expectBreaks("T3", chain.patch(0, NextSize, 0));
}

TEST_P(Rules, T4EveryPortNamesABuffer)
{
	expectBreaks("T4", chainOf({ copy(2, sink) }), "reaches past its buffer");
}

/// No words show this one, and Apple's own attention breaks it. The arithmetic does.
TEST_P(Rules, T5SmallProductsAreLostUnlessScaled)
{
	const auto mean = [&](double gain) {
		constexpr Shape keys{ 1, 2048, 1, 1 };
		const std::vector<Half> weights(keys.c, Half::from(gain / keys.c));

		std::ranges::copy(as_bytes(std::span(weights)), bench.tile(constantsTile).begin());
		bench.put(source, keys, Values(keys.c, 0x1p-6));
		expectRuns({ with(convolution(keys, 1, { 0x1000 }),
				  { { PostScale, bitsOf(1 / gain) } }) });
		return bench.output({})[0];
	};

	EXPECT_EQ(mean(1), 0);
	EXPECT_EQ(mean(256), 0x1p-6);
}

TEST_P(Rules, A1ComputedWeightsNameTheirWriter)
{
	Job job = product();

	expectEachBreaks(
		"A1", job,
		{ { isH13() ? HasDependency : HeaderForm, !isH13() }, { DependencyId, 1 } });
	job.insert(job.begin(), copy());
	expectBreaks("A1", job);
}

TEST_P(Rules, A2WovenTensorsAreWovenThroughout)
{
	expectEachBreaks("A2", product(),
			 { { Cout, 63 }, { L2SrcWeave, 4 }, { L2ResultWeave, 8 } });
	expectEachBreaks("A2", { product().front() }, { { L2ResultWeave, 1 }, { DstWeave, 8 } });
}

TEST_P(Rules, A3ALongReductionIsFromTheL2AndOnePatchWide)
{
	const Task fromL2 =
		with(planar(KindUnaryReduce, { 1, 193, 1, 32 }), { { Src1Type, RouteL2 } });

	expectRuns({ planar(KindUnaryReduce, { 1, 192, 1, 32 }) });
	expectEachBreaks("A3", { fromL2 }, { { Src1Type, RouteMemory }, { PatchWidth, 4 } });
}

TEST_P(Rules, A4ASourceInTheL2FollowsOrAwaitsItsWriter)
{
	const Task reader = hasty(taking(copy()));
	const Task follower = with(reader, { { SrcFollows, 1 } });

	expectRuns({ keeping(copy()), with(reader, { { SrcAfterNeResult, 1 } }) });
	expectEachBreaks("A4", { keeping(copy()), follower },
			 { { SrcFollows, 0 }, { SrcFollows, 2 } });
	expectRuns({ keeping(copy()), isH13() ? follower : with(follower, { { LiveResults, 2 } }),
		     reader });
}

TEST_P(Rules, A5AWriteAwaitsRecentReadersOfItsBytes)
{
	const Task reader = waiting(copy(scratchTile, sink));
	const Task writer = copy(source, scratchTile);
	Job distant(20, copy(source, 6));

	expectRuns({ reader, waiting(writer) });
	expectBreaks("A5", { reader, writer });
	distant.front() = reader;
	distant.push_back(writer);
	expectRuns(distant);

	Chain chain = chainOf({ reader, writer });
	Task last(generation);
	last.load(chain.words(1));
	*std::ranges::find(chain.words(1), last.wordOf(DstEn)) |= 1 << (isH13() ? 18 : 26);
	EXPECT_EQ(run(chain), "");
}

TEST_P(Rules, AnInfinityFromFiniteValuesIsTheJobsOverflow)
{
	const Task doubling = with(planar(KindUnary, row(2)), { { Scale, bitsOf(2) } });
	const Job job{ copy(source, 6, row(2)), doubling, doubling };

	bench.put(source, row(2), { 1, 40000 });
	expectRuns(job);
	ASSERT_TRUE(bench.engine.overflow());
	EXPECT_EQ(bench.engine.overflow()->task, 1U);
	EXPECT_EQ(bench.engine.overflow()->kind, Overflow::Kind::Result);

	bench.put(source, row(2), { 1, INFINITY });
	expectRuns(job);
	EXPECT_FALSE(bench.engine.overflow());
}

} // namespace
} // namespace ane::datapath
