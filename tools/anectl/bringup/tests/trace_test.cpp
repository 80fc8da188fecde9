// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "../trace.h"

#include <gmock/gmock.h>

namespace anectl::bringup
{
namespace
{

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

Access got(uint32_t offset, uint32_t value)
{
	return { false, offset, value };
}

Access put(uint32_t offset, uint32_t value)
{
	return { true, offset, value };
}

/// An M1's set-up, and a job that is seen to end after some polls.
Lines foldedJob(uint32_t address, unsigned polls, uint32_t time, uint32_t event = 0x5400000)
{
	std::vector all{ got(0x2000c, 0x2000), put(0x2000c, 0x3000), put(0x20000, address),
			 put(0x20008, 0x405) };

	for (unsigned i = 0; i < polls; i++)
		all.insert(all.end(), { got(0x20014, 0), got(0x20054, i == 0) });
	all.insert(all.end(),
		   { got(0x20014, 1), got(0x20018, event), got(0x20020, time), got(0x20054, 1) });
	// The engine has idled, and kept its registers.
	if (polls > 2)
		all.insert(all.end(), { got(0x2000c, 0x3000), put(0x2000c, 0x3000) });
	all.push_back(put(0x21520, 0));
	return fold(ane::Generation::H13, all);
}

TEST(Traces, AreAlikeWhateverThePollsAddressesAndTimes)
{
	EXPECT_THAT(foldedJob(0x8000, 0, 17),
		    ElementsAre("read 0x2000c TQ_EN = 0x2000", "write 0x2000c TQ_EN = 0x3000",
				"write 0x20000 ADDR = address", "write 0x20008 PUSH = 0x405",
				"read 0x20014 EVENT_COUNT(0) = any",
				"read 0x20018 EVENT_INFO(0) = 0x5400000",
				"read 0x20020 EVENT_TIME(0) = any", "read 0x20054 STATUS = 0x1",
				"write 0x21520 TQ_IN_USE(4) = 0x0"));
	EXPECT_THAT(compare(foldedJob(0x8000, 0, 17), foldedJob(0x7c0000, 900, 4)), IsEmpty());
}

TEST(Traces, DifferInAValueThatWasReadAmongPolls)
{
	EXPECT_THAT(compare(foldedJob(0x8000, 1, 0), foldedJob(0x8000, 5, 0, 0x5400001)),
		    ElementsAre(FieldsAre(6, "read 0x20018 EVENT_INFO(0) = 0x5400000",
					  "read 0x20018 EVENT_INFO(0) = 0x5400001")));
}

TEST(Traces, DifferInAnAddressThatIsMissing)
{
	EXPECT_THAT(compare(foldedJob(0x8000, 1, 0), foldedJob(0, 1, 0)),
		    ElementsAre(FieldsAre(3, testing::_, "write 0x20000 ADDR = 0x0")));
}

TEST(Traces, OfAnM2LeaveOutTheFirmwaresRequests)
{
	const std::array accesses{ put(0x1844000, 2),    got(0x184c000, 0x20), put(0x1850000, 0x20),
				   put(0x1844000, 0x20), got(0x184c000, 0),    put(0x1844000, 2) };

	EXPECT_THAT(fold(ane::Generation::H14, accesses),
		    ElementsAre("write 0x1844000 DOORBELL = 0x2", "read 0x184c000 PENDING = 0x0",
				"write 0x1844000 DOORBELL = 0x2"));
}

TEST(Traces, OfAnM2DoNotDependOnWhenThePowerWentOff)
{
	constexpr uint32_t closed = 0x30000000;
	const auto gate = [](bool write, uint32_t value) {
		return Access{ write, 0x8b8, value, Window::Set };
	};
	const std::vector opening{ gate(false, closed), gate(true, 0), gate(false, 0) };
	const std::vector closing{ gate(true, closed), gate(false, closed) };
	std::vector<Access> all;

	for (const auto *part : { &closing, &opening, &closing, &opening })
		all.insert(all.end(), part->begin(), part->end());
	all.push_back({ false, 0xc010, 0x100003ff, Window::Pmgr });

	EXPECT_THAT(fold(ane::Generation::H14, closing), IsEmpty());
	EXPECT_THAT(fold(ane::Generation::H14, all),
		    ElementsAre("read set+0x8b8 GATE = 0x30000000", "write set+0x8b8 GATE = 0x0",
				"read set+0x8b8 GATE = 0x0",
				"read pmgr+0xc010 POWER_STATE = 0xf0"));
}

TEST(Traces, AreComparedOnlyUntilTheyPartWays)
{
	EXPECT_THAT(compare({ "a = 1", "b = 1", "c = 1" }, { "a = 2", "c = 1", "d = 1" }),
		    ElementsAre(FieldsAre(1, "a = 1", "a = 2"), FieldsAre(2, "b = 1", "c = 1")));
	EXPECT_THAT(compare({ "a = 1", "b = 1", "c = 1" }, { "a = 1" }),
		    ElementsAre(FieldsAre(2, "b = 1", "")));
}

TEST(Traces, AreShippedForEveryChip)
{
	for (const char *chip :
	     { "t8103", "t6000", "t6001", "t6002", "t8112", "t6020", "t6021", "t6022" })
		EXPECT_THAT(compareWithModel(chip, "addition", {}),
			    ElementsAre(FieldsAre(1, testing::StartsWith("read "), "")))
			<< chip;
}

} // namespace
} // namespace anectl::bringup
