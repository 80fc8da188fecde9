// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/isa.h>

#include "helpers.h"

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

} // namespace
} // namespace ane
