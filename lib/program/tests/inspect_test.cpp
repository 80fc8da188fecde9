// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/inspect.h>
#include <ane/reference.h>

#include "helpers.h"
#include "registers.h"

namespace ane
{
namespace
{

using enum Field;
using enum Generation;
using Words = std::vector<uint32_t>;

Words h14Task(std::initializer_list<uint32_t> records)
{
	Words words{ 0, 0, 0, 0, 0, 0, 0, 1 };

	words.insert(words.end(), records);
	return words;
}

TEST(Chain, PatchingChangesOnlyWhatIsNamed)
{
	for (const Generation generation : { H13, H14 }) {
		const Chain original(reference::make(generation, "add").program);
		Chain chain = original;
		Task task(generation);
		size_t changed = 0;

		chain.patch(0, Hin, 9).patch(0, Events, 1).rebind(0, Port::Source2, 17);
		task.load(chain.words(0));
		EXPECT_EQ(task.wordOf(Hin), 0x90001U);
		EXPECT_EQ(task.get(Events), 1U);
		EXPECT_EQ(task.tile(Port::Source2), 17U);
		for (size_t i = 0; i < chain.words(0).size(); i++)
			changed += chain.words(0)[i] != original.words(0)[i];
		EXPECT_EQ(changed, 3U);
		EXPECT_ERROR(EINVAL, "no task 1", chain.patch(1, Cin, 0));
	}

	Chain chain(reference::make(H14, "add").program);
	EXPECT_ERROR(EINVAL, "does not write Din", chain.patch(0, Din, 0));
	EXPECT_ERROR(EINVAL, "no address record", chain.rebind(0, Port::Table, 1));
}

std::string summary(const Program &program)
{
	std::string text;

	for (const TaskSummary &row : summarizeTasks(program)) {
		text += row.unit + " " + row.operation + ": " + toString(row.input);
		for (const std::string &source : row.sources)
			text += " [" + source + "]";
		text += " to " + toString(row.output) + " [" + row.destination + "]\n";
	}
	return text;
}

TEST(Inspect, SummarizesEachTask)
{
	EXPECT_EQ(summary(reference::make(H13, "mul").program),
		  "planar mul: 1x64x1x1 [tile 5] [tile 6] to 1x64x1x1 [tile 4]\n");
	EXPECT_EQ(summary(reference::make(H14, "matmul").program),
		  "neural copy, transpose: 1x64x1x256 [tile 5] to 1x256x1x64 [L2]\n"
		  "neural conv 1x1, transpose: 1x256x1x64 [L2] to 1x64x1x256 [tile 4]\n");
}

TEST(Inspect, WorksOnWhatCannotBeExecuted)
{
	ProgramParts parts(reference::make(H13, "concat").program);

	parts.chain.patch(0, TaskType, KindPooling).patch(1, OpMode, 2).patch(1, Nonlinear, 3);

	const auto rows = summarizeTasks(Program::parse(encodeHwx(parts.assemble("p"))));
	EXPECT_EQ(rows.at(0).operation, "pool 1x1");
	EXPECT_EQ(rows.at(1).operation, "OpMode 2, Nonlinear 3");
	EXPECT_EQ(rows.at(1).offset, 0x300U);
	EXPECT_EQ(rows.at(1).size, 0x274U);
}

TEST(Inspect, DisassemblyNamesEveryFieldAndKeepsWhatIsUnknown)
{
	const Disassembly result =
		disassemble(H14, h14Task({ 0x0000000b, 0x8003, 0x00000669, 0x2000, 0x22800444, 0,
					   0x00007000, 5, 3 }));

	ASSERT_EQ(result.words.size(), 12U);
	EXPECT_EQ(toString(result.words[7]),
		  "header      0x0001c = 0x00000001  HeaderForm=1 PoweredEngines=0");
	EXPECT_EQ(toString(result.words[8]),
		  "common      0x0002c = 0x00008003  TileHeight=3 unknown=0x8000");
	EXPECT_EQ(toString(result.words[9]),
		  "kernel      0x019a4 = 0x00002000  CoeffSize[3]=0x2000");
	EXPECT_EQ(toString(result.words[10]),
		  "source      0x01110 = 0x00000000 + tile 5  Src1Offset=0");
	EXPECT_EQ(toString(result.words[11]), "unknown     0x1c000 = 0x00000005");
	EXPECT_EQ(result.problem,
		  "the task has a record at word 16 (0x00000003) that runs past its end");
	EXPECT_EQ(disassemble(H13, Words{ 1, 2 }).words.size(), 2U);
}

std::string overreach(Generation generation, const char *name,
		      const std::function<void(Chain &)> &change)
{
	ProgramParts parts(reference::make(generation, name).program);
	std::string text;

	change(parts.chain);
	for (const Overreach &found : checkExtents(parts.assemble("p")))
		text += found.message.substr(found.message.find(": ") + 2);
	return text;
}

TEST(Extents, ATaskMayReachTheLastByteAndNoFurther)
{
	EXPECT_EQ(overreach(H13, "add", [](Chain &c) { c.patch(0, DstOffset, 0x3000); }), "");
	EXPECT_EQ(overreach(H13, "add", [](Chain &c) { c.patch(0, DstOffset, 0x3040); }),
		  "the destination needs 16448 bytes of tile 4, which has 16384");
	EXPECT_EQ(overreach(H14, "add", [](Chain &c) { c.patch(0, Src2Offset, 0x40); }),
		  "source 2 needs 32832 bytes of tile 6, which has 32768");
	EXPECT_EQ(overreach(H14, "relu", [](Chain &c) { c.patch(0, Src1OffsetHigh, 1); }),
		  "source 1 needs 4295000064 bytes of tile 4, which has 32768");
	EXPECT_EQ(overreach(H13, "conv", [](Chain &c) { c.patch(0, CoeffSize, 0x80, 2); }),
		  "a coefficient stream needs 256 bytes of tile 1, which has 192");
	EXPECT_EQ(overreach(H14, "sigmoid", [](Chain &c) { c.patch(0, TableOffset, 0x40); }),
		  "the lookup table needs 192 bytes of tile 1, which has 128");
}

TEST(Extents, MissingTilesAreReportedEvenForSpills)
{
	EXPECT_EQ(overreach(H13, "relu",
			    [](Chain &c) { c.patch(0, SrcEn, 0).rebind(0, Port::Source1, 3); }),
		  "source 1 uses tile 3, which has no buffer");
	EXPECT_EQ(overreach(H13, "relu", [](Chain &c) { c.patch(0, DstTileEn, 0); }),
		  "the destination is enabled but names no tile");
}

} // namespace
} // namespace ane
