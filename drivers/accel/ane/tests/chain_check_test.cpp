// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "checked_chain.h"

#include <ane/reference.h>

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

namespace
{

using ane::Generation;

/// Three good tasks, of which each test spoils the middle one.
template <Generation generation>
class ChainCheck : public testing::Test
{
protected:
	uint32_t &word(size_t index) { return raw.words.at(tasks.offset(1) / 4 + index); }
	std::string fault() { return check(raw).fault; }

	const ane::Chain tasks{ ane::reference::longChain(generation, 3).program };
	RawChain raw{ tasks };
};

using H13Check = ChainCheck<Generation::H13>;
using H14Check = ChainCheck<Generation::H14>;

void expectPasses(const ane::Program &program)
{
	RawChain raw{ ane::Chain(program) };
	const Verdict verdict = check(raw);

	EXPECT_EQ(verdict.fault, "");
	EXPECT_EQ(verdict.unbounded, "") << "task " << verdict.unboundedTask;
	EXPECT_LE(verdict.reach[1], program.constantsSize());
	for (const auto &tile : program.tiles())
		EXPECT_LE(verdict.reach.at(tile.index), tile.size);
	for (const auto &output : program.outputs())
		EXPECT_TRUE(verdict.written >> output.index & 1);
	for (const auto &input : program.inputs())
		EXPECT_FALSE(verdict.written >> input.index & 1);
}

TEST(AnyCheck, PassesEveryReferenceWorkload)
{
	for (auto generation : { Generation::H13, Generation::H14 }) {
		for (const auto &workload : ane::reference::all(generation)) {
			SCOPED_TRACE(workload.name);
			expectPasses(workload.program);
		}
	}
}

TEST(AnyCheck, PassesEveryProgramOfTheCorpus)
{
	const char *corpus = std::getenv("ANE_CORPUS");
	if (!corpus || !*corpus)
		GTEST_SKIP() << "ANE_CORPUS names no corpus";

	unsigned programs = 0;
	for (const auto &entry : std::filesystem::recursive_directory_iterator(corpus)) {
		if (entry.path().stem() != "program")
			continue;
		SCOPED_TRACE(entry.path());
		expectPasses(ane::Program::read(entry.path()));
		programs++;
	}
	EXPECT_GT(programs, 0U);
}

TEST_F(H13Check, StampsTheFirstTaskOnly)
{
	raw.words[0] |= 0xff0000;
	ASSERT_EQ(fault(), "");
	EXPECT_EQ(raw.words[0] >> 16 & 0xff, 0x40U);
	EXPECT_EQ(word(0) >> 16 & 0xff, 0U);
}

TEST_F(H13Check, NamesTheTaskAtFault)
{
	word(10) = 0x24000;
	EXPECT_EQ(check(raw).badTask, 1U);
}

TEST_F(H13Check, RefusesATaskThatEndsPastTheChain)
{
	raw.words.pop_back();
	EXPECT_EQ(fault(), "lies outside the chain");
}

TEST_F(H13Check, RefusesAPointerThatWraps)
{
	word(7) = 0xffffffc0;
	EXPECT_EQ(fault(), "lies outside the chain");
}

TEST_F(H13Check, RefusesAPointerThatTheEngineMightRound)
{
	word(7) -= 4;
	EXPECT_EQ(fault(), "is not aligned");
}

TEST_F(H13Check, RefusesATaskShorterThanItsHeader)
{
	word(1) = 8 << 16;
	EXPECT_EQ(fault(), "has an impossible size");
}

TEST_F(H13Check, RefusesANextTaskFromAnywhereButTheChain)
{
	for (uint32_t selector : { 0x00, 0x21, 0x3f }) {
		word(8) = (word(8) & ~(0x3f << 18)) | selector << 18;
		EXPECT_EQ(fault(), "does not fetch the next task from the chain");
	}
}

TEST_F(H13Check, RefusesTheChainAsDestination)
{
	word(8) = (word(8) & ~(0x3f << 12)) | 0x20 << 12;
	EXPECT_EQ(fault(), "writes to the chain");
}

TEST_F(H13Check, ReportsEveryEnabledTile)
{
	word(9) = 0x3f << 18 | 0x3e << 12 | 0x1d << 6;
	EXPECT_EQ(check(raw).used >> 29, 0b110U);
}

TEST_F(H13Check, TakesABlockUpToItsGranuleAndNoFurther)
{
	const uint32_t extra = word(10) >> 26;

	word(10) = extra << 26 | (0x8900 - 4 * (extra + 1));
	EXPECT_EQ(fault(), "");
	word(10) += 4;
	EXPECT_EQ(fault(), "writes outside the datapath's registers");
	word(10) = extra << 26 | 0x87fc;
	EXPECT_EQ(fault(), "writes outside the datapath's registers");
}

TEST_F(H13Check, RefusesAPacketThatIsNotAligned)
{
	word(10) |= 2;
	EXPECT_EQ(fault(), "has a packet that is not aligned");
}

TEST_F(H13Check, RefusesAPacketThatRunsPastItsTask)
{
	raw.firstSize -= 4;
	EXPECT_EQ(fault(), "ends inside its header or a packet");
}

TEST_F(H14Check, ZeroesThePrefix)
{
	raw.words[0] = 1;
	ASSERT_EQ(fault(), "");
	EXPECT_EQ(raw.words[0], 0U);
}

TEST_F(H14Check, RefusesAStreamThatIsCutShort)
{
	raw.words.pop_back();
	EXPECT_EQ(fault(), "lies outside the chain");
}

TEST_F(H14Check, RefusesWordsAfterTheLastTask)
{
	raw.words.push_back(0);
	EXPECT_EQ(fault(), "is not the last in the chain");
}

TEST_F(H14Check, RefusesTheEventsOfALoneTaskInAChain)
{
	word(2) = 0x2a;
	EXPECT_EQ(fault(), "asks for the wrong events for its place");
}

TEST_F(H14Check, RefusesATaskShorterThanItsHeader)
{
	word(0) = 7 << 16;
	EXPECT_EQ(fault(), "ends inside its header or a record");
}

TEST_F(H14Check, RefusesAScatterThatLeavesItsBlock)
{
	word(8) = 1U << 31 | 1 << 30 | 0x9c0 / 4;
	EXPECT_EQ(fault(), "writes outside the datapath's registers");
}

TEST_F(H14Check, RefusesTheChainAndTilesThatCannotBeBound)
{
	word(8) = 1 << 29 | 0x1110 / 4;
	EXPECT_EQ(fault(), "names the chain");
	word(8) |= 32 << 23;
	EXPECT_EQ(fault(), "names a tile that can't be bound");
}

} // namespace
