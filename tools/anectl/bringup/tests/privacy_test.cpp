// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "../privacy.h"

#include <gmock/gmock.h>

namespace anectl::bringup
{
namespace
{

const Privacy &someonesMac()
{
	static const Privacy privacy(
		{ { "C02XYZ123", "<serial>" }, { "kim", "<user>" }, { "kim-air", "<host>" } });
	return privacy;
}

/// Without its level and its time.
std::string keptOf(const std::string &text, const std::string &priority = "4")
{
	const std::string line =
		someonesMac()
			.kernelLine(priority + ",7,1500000,-;" + text + "\n X=kim\n")
			.value_or("");

	return line.substr(line.find(' ') + 1);
}

TEST(Privacy, NamesAndSerialNumbersGo)
{
	EXPECT_EQ(someonesMac().clean("kim@kim-air C02XYZ123 skim /home/lee/a '/home/al'"),
		  "<user>@<host> <serial> skim /home/<user>/a '/home/<user>'");
	EXPECT_EQ(someonesMac().cleanJson(R"({"a": ["for kim", 1]})"), R"({"a":["for <user>",1]})");
}

TEST(Privacy, OnlyTheEnginesKernelLinesStay)
{
	EXPECT_EQ(someonesMac().kernelLine("3,7,1500000,-;ane 26bc04000.ane: wedged\n"),
		  "<3>[1.500000] ane 26bc04000.ane: wedged");
	for (const char *text : { "apple-dart 26b800000.iommu: translation fault", "Call trace:",
				  "pc : ane_probe+0x10/0x80 [ane]", " really_probe+0xc4/0x2a0" })
		EXPECT_EQ(keptOf(text), text);
	for (const char *text :
	     { "usb 1-1: SerialNumber: 0123", "wlan0: associated with 02:00:00:00:00:01",
	       "audit: path=/home/ane/x comm=ane", "CPU: 1 UID: 0 PID: 7 Comm: diary",
	       "x1 : 3c003c003c003c00 x0 : 0" })
		EXPECT_EQ(keptOf(text), "");
	EXPECT_EQ(keptOf("ane 1.ane: written by a program", "12"), "");
}

TEST(Privacy, KernelLinesNameNoProcess)
{
	EXPECT_EQ(keptOf("ane 1.ane: job 3 of my diary[42] failed: timeout"),
		  "ane 1.ane: job 3 of <process> failed: timeout");
	for (const char *text :
	     { "WARNING: ane_pm.c:7 at ane_pm_get+0x1/0x2 [ane], CPU#0: diary/42",
	       "BUG: soft lockup - CPU#1 stuck for 22s! [diary:42]",
	       "BUG: scheduling while atomic: diary/42/0x2",
	       "BUG: Bad page state in process diary  pfn:1" }) {
		EXPECT_THAT(keptOf(text), testing::EndsWith("<process>"));
		EXPECT_THAT(keptOf(text), testing::Not(testing::HasSubstr("diary")));
		EXPECT_TRUE(isSplat("<4>[1.5] " + keptOf(text)));
	}
	EXPECT_FALSE(isSplat("<4>[1.5] ane 1.ane: WARNING: none"));
}

TEST(Privacy, DumpsNameNoProcessAndHoldOnlyOurOwnTasks)
{
	const auto dumpOf = [](const std::string &process) {
		return Privacy::dump("cause: timeout\nprocess: " + process +
				     "\npid: 4\ntask-words: 1\n");
	};

	EXPECT_EQ(dumpOf("anectl"), (Lines{ "cause: timeout", "task-words: 1" }));
	EXPECT_EQ(dumpOf("diary"), Lines{ "cause: timeout" });
}

} // namespace
} // namespace anectl::bringup
