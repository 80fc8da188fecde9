// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/inspect.h>
#include <ane/reference.h>

#include "builder.h"
#include "helpers.h"

#include <cmath>

namespace ane
{
namespace
{

using enum Field;
using enum Generation;
using Words = std::vector<uint32_t>;

Words h13Task(std::initializer_list<uint32_t> packets)
{
	Words words(10);

	words.insert(words.end(), packets);
	return words;
}

Words h14Task(std::initializer_list<uint32_t> records)
{
	Words words{ 0, 0, 0, 0, 0, 0, 0, 1 };

	words.insert(words.end(), records);
	return words;
}

TEST(Task, H13PacketsComeInAnyOrderAndRegistersPersist)
{
	Task task(H13);

	task.load(h13Task({ 0x00008800, 0x80004, 0x0400000c, 3, 5 }));
	task.load(h13Task({ 0x00000010, 7 }));
	EXPECT_EQ(task.get(PeOp), 1U);
	EXPECT_EQ(task.get(Cin), 3U);
	EXPECT_EQ(task.get(Cout), 7U);
}

TEST(Task, AHeaderMayHaveOneMoreWord)
{
	Task older(H13);
	Task newer(H14);
	Words words = h13Task({ 0x1234, 0x0000000c, 3 });

	words[6] = 1 << 24;
	older.load(words);
	EXPECT_EQ(older.get(DependencyId), 0x1234U);
	EXPECT_EQ(older.get(Cin), 3U);

	words = h14Task({ 0x1234, 0x00000003, 3 });
	words[7] = 3;
	newer.load(words);
	EXPECT_EQ(newer.get(Cin), 3U);
}

TEST(Task, H14HasDenseScatterAndAddressRecords)
{
	Task task(H14);

	// The scatter mask has bit 14 set, which in a dense record would make it an address.
	task.load(h14Task({ 0x00008003, 3, 5, 0xa0008140, 4, 2, 0x90, 0x22808444, 0x40, 1 }));
	EXPECT_EQ(task.get(Cin), 3U);
	EXPECT_EQ(task.get(Cout), 5U);
	EXPECT_EQ(task.get(PadMode), 1U);
	EXPECT_EQ(task.get(Src1Type), 2U);
	EXPECT_EQ(task.get(L2ResultRow), 0x90U);
	EXPECT_EQ(task.tile(Port::Source1), 5U);
	EXPECT_EQ(task.get(Src1Offset), 0x40U);
	EXPECT_EQ(task.get(Src1OffsetHigh), 1U);
	EXPECT_EQ(task.tile(Port::Destination), std::nullopt);
}

TEST(Task, H14StartsEachTaskFromDefaults)
{
	Task task(H14);

	task.load(h14Task({ 0x00000008, 0, 0x00000003, 9, 0x22808444, 0, 0 }));
	task.load(h14Task({}));
	EXPECT_EQ(task.get(Cin), 16U);
	EXPECT_EQ(task.tile(Port::Source1), std::nullopt);
	EXPECT_EQ((Words{ task.wordOf(Kw), task.wordOf(Src1Element), task.wordOf(OcgSize),
			  task.wordOf(Groups), task.wordOf(TaskType), task.wordOf(Scale),
			  task.wordOf(FinalScale), task.wordOf(KernelFormat) }),
		  (Words{ 0x5000a041, 0x2a, 3, 0x10001, 1, 0x3c000000, 0x3f800000, 0x82 }));
}

TEST(Task, APlainWriteReplacesAnAddress)
{
	Task task(H14);

	task.load(h14Task({ 0x22808444, 0, 0, 0x00000444, 0x1000 }));
	EXPECT_EQ(task.tile(Port::Source1), std::nullopt);
}

TEST(Task, MalformedWordsAreRefusedAndUnknownRegistersReported)
{
	Task task(H13);

	EXPECT_ERROR(ENOEXEC, "too few", task.load(Words(9, 1)));
	EXPECT_ERROR(ENOEXEC, "all zeros", task.load(Words(157)));
	EXPECT_ERROR(ENOEXEC, "runs past", task.load(h13Task({ 0x0400000c, 3 })));
	EXPECT_ERROR(ENOEXEC, "unaligned", task.load(h13Task({ 0x0000000e, 3 })));
	EXPECT_ERROR(ENOEXEC, "runs past", Task(H14).load(h14Task({ 0x80018000, 1, 2 })));
	EXPECT_EQ(task.load(h13Task({ 0x0400003c, 1, 2 })), 0x40U);
	EXPECT_EQ(task.get(PowerCategory), 1U);
}

TEST(Task, ValuesMustFitTheirFields)
{
	EXPECT_ERROR(EINVAL, "does not fit in Kw", Task(H13).set(Kw, 32));
	EXPECT_EQ(Task(H14).set(Kw, 32).get(Kw), 32U);
	EXPECT_ERROR(EINVAL, "has no field TableEn", Task(H13).set(TableEn, 1));
	EXPECT_ERROR(EINVAL, "no lane 16", Task(H13).set(CoeffSize, 1, 16));
	EXPECT_ERROR(EINVAL, "tile 64", Task(H14).bind(Port::Source1, 64));
}

TEST(Chain, H13TasksAreLinkedOn256ByteBoundaries)
{
	Chain chain(H13);

	chain.append(Task(H13).set(CoeffSize, 0x40)).append(Task(H13)).append(Task(H13));
	EXPECT_EQ(chain.firstTaskSize(), 0x274U);
	EXPECT_EQ(chain.bytes().size(), 0x500U + 0x1f8);

	const auto links = [&](size_t i) {
		const std::span words = chain.words(i);

		return Words{ words[0], words[1], words[7], words[8] };
	};
	EXPECT_EQ(links(0), (Words{ 0, 0x7d0000, 0x300, 0x800000 }));
	EXPECT_EQ(links(1), (Words{ 0x1000001, 0x7d0000, 0x500, 0x800000 }));
	EXPECT_EQ(links(2), (Words{ 0x3000002, 0, 0, 0 }));
	EXPECT_ERROR(EINVAL, "can't join", chain.append(Task(H14)));
}

TEST(Chain, NoH14TaskStartsOnA64ByteLine)
{
	Chain chain(H14);
	Task task(H14);

	for (unsigned i = 0; i < 48; i++)
		chain.append(task.set(SrcExtra, 0, i % 31).bind(Port::Source1, 4));
	for (size_t i = 0; i < chain.taskCount(); i++) {
		EXPECT_EQ(chain.words(i)[0], chain.words(i).size() << 16 | i);
		EXPECT_EQ(chain.offset(i) % 16, 0U);
		EXPECT_NE(chain.offset(i) % 64, 0U);
	}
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
	EXPECT_EQ(rows.at(0).operation, "pool");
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

TEST(Reference, ComparisonFollowsTheTolerance)
{
	const auto passes = [](double got, double expected, reference::Tolerance tolerance) {
		return !reference::compare({ {}, { Half::from(got) } },
					   { {}, { Half::from(expected) } }, tolerance);
	};

	EXPECT_TRUE(passes(-0.0, 0, {}));
	EXPECT_TRUE(passes(INFINITY, INFINITY, {}));
	EXPECT_TRUE(passes(5.5, 4, { 0.5, 0.25 }));
	EXPECT_FALSE(passes(5.75, 4, { 0.5, 0.25 }));
	EXPECT_FALSE(passes(1, INFINITY, { 1, 1 }));
	EXPECT_FALSE(passes(NAN, NAN, { 1, 1 }));
}

TEST(Reference, CheckNamesTheFirstWrongValue)
{
	const reference::Workload add = reference::make(H13, "add");
	const std::vector<Array> inputs(2, { { 1, 64, 1, 1 }, std::vector(64, Half::from(3)) });
	std::vector<Array> outputs(1, { { 1, 64, 1, 1 }, std::vector(64, Half::from(6)) });

	EXPECT_EQ(add.check(inputs, outputs), std::nullopt);
	outputs[0].values[9] = outputs[0].values[20] = Half::from(5);
	EXPECT_EQ(add.check(inputs, outputs),
		  "output 0: 2 of 64 values are wrong; the first is element 9: got 5, expected 6");
	EXPECT_NE(add.check(inputs, {}), std::nullopt);
	EXPECT_ERROR(EINVAL, "shapes", add.expected(outputs));
}

TEST(Reference, InputsDependOnlyOnTheSeed)
{
	const reference::Workload add = reference::make(H14, "add");

	EXPECT_EQ(add.inputs(1), add.inputs(1));
	EXPECT_NE(add.inputs(1), add.inputs(2));
	EXPECT_NE(add.inputs(1)[0], add.inputs(1)[1]);
	EXPECT_ERROR(ENOENT, "'concat'", reference::make(H14, "concat"));
	EXPECT_ERROR(E2BIG, "65535", reference::longChain(H13, 65536));
}

} // namespace
} // namespace ane
