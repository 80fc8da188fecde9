// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Settings, the control window and the reports.

#include "m1_host.h"

#include <algorithm>
#include <fstream>
#include <functional>
#include <sstream>

#include <gtest/gtest.h>

#include <unistd.h>

namespace ane::test
{
namespace
{

testing::AssertionResult refuses(const std::function<void()> &action, const std::string &words)
{
	try {
		action();
	} catch (const Error &error) {
		if (std::string(error.what()).find(words) != std::string::npos)
			return testing::AssertionSuccess();
		return testing::AssertionFailure() << "it said: " << error.what();
	}
	return testing::AssertionFailure() << "it was accepted";
}

class TemporaryFile
{
public:
	TemporaryFile() { close(mkstemp(path_.data())); }
	TemporaryFile(const TemporaryFile &) = delete;
	TemporaryFile &operator=(const TemporaryFile &) = delete;
	~TemporaryFile() { unlink(path_.c_str()); }

	const std::string &path() const { return path_; }
	std::string text() const
	{
		return (std::ostringstream() << std::ifstream(path_).rdbuf()).str();
	}

private:
	std::string path_ = testing::TempDir() + "ane-model-XXXXXX";
};

TEST(Library, SpeaksOnlyItsOwnVersion)
{
	EXPECT_EQ(ane_model_get_ops(ANE_MODEL_ABI + 1), nullptr);
}

TEST(Settings, BadOnesAreRefusedByName)
{
	const std::map<std::string, std::string> cases = {
		{ "fifo_dpeth=100", "unknown model setting 'fifo_dpeth'" },
		{ "fifo_depth=83", "from 84 to 4096" },
		{ "fifo_full=explode", "one of: drop stall" },
		{ "job_us", "'job_us'" },
		{ "job_us=", "'job_us='" },
		{ "job_us=-1", "'job_us=-1'" },
		{ "job_us=5ms", "'job_us=5ms'" },
		{ "seed=4294967296", "'seed=4294967296'" },
		{ "stick_on=ane_set1+ane_cpu", "t8103 has no domain 'ane_cpu'" },
		{ "fuses=8", "bit 3" },
		{ "trace=/nonexistent/trace", "/nonexistent/trace" },
		{ "\x1b[2J=1", "\\x1b[2J" },
	};
	for (const auto &entry : cases)
		EXPECT_TRUE(
			refuses([&] { const Board board("t8103", entry.first); }, entry.second));
	EXPECT_TRUE(refuses([] { const Board board("t8122"); }, "unknown SoC 't8122'"));
}

TEST(Settings, ARefusedRequestChangesNothing)
{
	Board board("t8103");

	EXPECT_TRUE(refuses([&] { board.set("job_us=5;hold=2"); }, "'hold=2'"));
	EXPECT_TRUE(refuses([&] { board.set(std::string(2000, ';')); }, "at most 1023"));
	EXPECT_TRUE(refuses([&] { board.get("nothing"); }, "'nothing'"));
	EXPECT_EQ(board.get("job_us"), "auto");
}

TEST(Settings, TheGuestCannotNameAHostFile)
{
	Board board("t8103");

	EXPECT_TRUE(refuses([&] { board.set("trace=x"); }, "only be given on the command line"));
}

TEST(Settings, DefaultsAreTheCommandLinesLessInjections)
{
	Board board("t8103", "job_us=0x10;hang_jobs=3");

	board.set("job_us=7;fifo_full=stall;hold=1;stick_on=ane_sys");
	EXPECT_EQ(board.get("fifo_full"), "stall");

	board.set("defaults=1;seed=9");
	for (const auto &[key, value] : std::map<std::string, std::string>{ { "job_us", "16" },
									    { "fifo_full", "drop" },
									    { "hold", "0" },
									    { "hang_jobs", "0" },
									    { "stick_on", "none" },
									    { "seed", "9" } })
		EXPECT_EQ(board.get(key), value) << key;
}

TEST(Control, NamesItselfAndTheChip)
{
	Board board("t6021");

	EXPECT_EQ(board.read(ANE_CONTROL_BASE + ANE_CONTROL_ID), ANE_CONTROL_ID_VALUE);
	EXPECT_EQ(board.read(ANE_CONTROL_BASE + ANE_CONTROL_SOC), 0x6021U);
	EXPECT_EQ(board.counter(ANE_COUNTER_NOW_NS), board.now());
}

TEST(Reports, AHazardShowsItsNumberTheAccessAndWhatLedToIt)
{
	M1Host host("t8103");

	host.setPower(0x23b700470, true);
	host.idle();
	EXPECT_EQ(host.log(),
		  "ane-model: hazard H1: the engine was accessed while ane_sys_cpu is off\n"
		  "ane-model: the latest register accesses, ending with the last:\n"
		  "ane-model:   1000000 W4 0x23b700470 pmgr+0x470 0x0000000f\n"
		  "ane-model:   1000000 R4 0x26bc24054 ane+0x1c24054 ?\n");
	EXPECT_EQ(host.takeHazards(), host.get("last_hazard"));
}

TEST(Reports, WithWarnHazardsAreCountedAndTheRunGoesOn)
{
	M1Host host("t8103", "hazards=warn;notes=2");

	for (int i = 0; i < 10; i++)
		host.idle();
	EXPECT_EQ(host.takeHazards(), "H1");
	EXPECT_FALSE(host.exitStatus());
	EXPECT_EQ(host.counter(ANE_COUNTER_HAZARDS), 10U);
	EXPECT_EQ(std::ranges::count(host.log(), '\n'), 3);
}

TEST(Reports, TheTraceHasEveryAccessToTheEngineAndItsDomains)
{
	const TemporaryFile file;
	M1Host host("t6000", "trace=" + file.path());

	host.setPower(0x28e080268, true);
	host.read(0x28e580100);
	host.wait(5);
	host.read(host.dart(0));
	host.flush();
	EXPECT_EQ(file.text(), "1000000 W4 0x28e080268 pmgr+0x268 0x0000000f\n"
			       "1000005 R4 0x285800000 dart0+0x0 0x0e000000\n");
}

TEST(Reports, TotalsAreThoseBetweenTheMarks)
{
	const TemporaryFile file;
	M1Host host("t8103", "job_us=30", file.path());
	const Loaded job = host.load();

	host.start().run(job);
	host.write(ANE_CONTROL_BASE + ANE_CONTROL_MARK, ANE_CONTROL_MARK_START);
	host.submit(job);
	host.wait(ms);
	host.flushTlbs();
	host.lower();
	host.write(ANE_CONTROL_BASE + ANE_CONTROL_MARK, ANE_CONTROL_MARK_END);
	host.start().run(job);
	host.flush();

	EXPECT_EQ(file.text(), "{\n  \"mmio_reads\": 4,\n  \"mmio_writes\": 45,\n"
			       "  \"tlb_flushes\": 3,\n  \"jobs\": 1,\n  \"busy_ns\": 30000,\n"
			       "  \"power_cycles\": 1,\n  \"hazards\": 0\n}\n");
}

} // namespace
} // namespace ane::test
