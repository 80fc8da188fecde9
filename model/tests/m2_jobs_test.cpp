// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the M2 family does when the driver does everything right, and how it can be made to fail.

#include "m2_host.h"

#include <algorithm>
#include <random>
#include <set>

#include <gtest/gtest.h>

namespace ane::test
{
namespace
{

class M2Chip : public testing::TestWithParam<const char *>
{
};

INSTANTIATE_TEST_SUITE_P(, M2Chip, testing::Values("t8112", "t6020", "t6021", "t6022"),
			 [](const auto &chip) { return chip.param; });

TEST_P(M2Chip, BootsRunsUnloadsAndRestarts)
{
	M2Host host(GetParam());

	for (const char *name : { "sigmoid", "conv" }) {
		ASSERT_TRUE(host.boot());
		EXPECT_EQ(host.engine(M2Host::scratch(6)), 9U);
		Sectioned program = host.prepare(name);
		ASSERT_TRUE(host.install(program));

		// Enough calls for every ring to wrap.
		for (int i = 0; i < 40; i++)
			ASSERT_EQ(host.run(program), "right");
		EXPECT_TRUE(host.terminate(program) && host.destroy(program));
		EXPECT_EQ(host.counter(ANE_COUNTER_FIRMWARE_PROGRAMS), 0U);

		EXPECT_TRUE(host.powerDown());
		EXPECT_EQ(host.counter(ANE_COUNTER_FIRMWARE_LOST_PAGES), 0U);
		host.setEngine(M2Host::cpuControl, 0);
		EXPECT_EQ(host.engine(M2Host::cpuStatus), 0x2aU);
		host.lower();
	}
	EXPECT_EQ(host.counter(ANE_COUNTER_FIRMWARE_BOOTS), 2U);
	EXPECT_EQ(host.counter(ANE_COUNTER_FIRMWARE_UNLOADS), 2U);
}

TEST(M2Tasks, RandomOnesNeverStopTheModel)
{
	// What a driver must check: the zeros ahead of the task, its length and its events.
	constexpr uint64_t checked = 0x1c;
	M2Host host("t8112", "job_us=0;heap_bytes=0;unmodelled=hang;stray_writes=excuse");
	std::minstd_rand random(1);

	ASSERT_TRUE(host.boot());
	for (int round = 0; round < 40; round++) {
		Sectioned program = host.prepare("sigmoid");
		const uint64_t offset = checked + random() % (program.tasks.size - checked);

		host.poke<uint8_t>(program.tasks, offset, random() & 0xff);
		if (host.install(program) && host.run(program) != "failed" &&
		    host.terminate(program) && host.destroy(program))
			continue;
		host.lower();
		ASSERT_TRUE(host.boot());
	}
	EXPECT_GT(host.counter(ANE_COUNTER_HANGS), 0U);
	EXPECT_GT(host.counter(ANE_COUNTER_JOBS_FINISHED), 0U);
}

TEST(M2Boot, WorksUnderEachAnswerToTheOpenQuestions)
{
	for (const char *settings :
	     { "rvbar=clear", "fuses=0x47", "fuses=0x01", "heap_bytes=0", "heap_bytes=0x2000000",
	       "boot_requests=1;firmware_us=0", "boot_requests=30;firmware_us=5000",
	       "extra_requests=1;late_free=0", "extra_requests=1;late_free=1", "boot_power=on" }) {
		M2Host host("t8112", settings);
		ASSERT_TRUE(host.boot()) << settings;
		Sectioned program = host.prepare();
		ASSERT_TRUE(host.install(program)) << settings;
		EXPECT_EQ(host.run(program), "right") << settings;
	}
}

TEST(M2Boot, TheUnknownsVaryWithTheSeedAndOnlyWithIt)
{
	const auto observe = [](int seed) {
		M2Host host("t6021", "seed=" + std::to_string(seed));
		host.boot();
		return std::pair(host.peek<uint64_t>(host.pool, 0x28), host.granted.size());
	};
	std::set<std::pair<uint64_t, size_t>> seen;

	for (int seed = 0; seed < 4; seed++)
		seen.insert(observe(seed));
	EXPECT_GT(seen.size(), 1U);
	EXPECT_TRUE(seen.contains(observe(2)));
}

TEST(M2Boot, TheTableIsTheOneSeenOnSilicon)
{
	M2Host host("t6021");

	ASSERT_TRUE(host.boot());
	EXPECT_STREQ((host.peek<std::array<char, 64>>(host.ipc, 0x500).data()), "SHAREDMALLOC");
	EXPECT_EQ(host.peek<uint32_t>(host.ipc, 0x540), 1U);
	EXPECT_EQ(host.peek<uint32_t>(host.ipc, 0x544), 5U);
	EXPECT_EQ(host.peek<uint64_t>(host.ipc, 0x548), 8U);
	EXPECT_EQ(host.peek<uint64_t>(host.ipc, 0x550), host.ipc.iova + 0xee00);
}

TEST(M2Boot, TheGateCanStick)
{
	M2Host host("t8112", "stick_off=gate");

	host.setPower(host.domains()[0], true);
	host.write(M2Host::gate, 0);
	EXPECT_EQ(host.read(M2Host::gate), 0x30000000U);
}

TEST(M2Memory, EightProcessesGetASpillBufferEachAndAFreeCanFollowTheReply)
{
	M2Host host("t6021", "boot_requests=9;extra_requests=0;late_free=1;firmware_us=200");
	std::vector<Sectioned> programs;

	ASSERT_TRUE(host.boot());
	for (int i = 0; i < 9; i++)
		ASSERT_TRUE(host.install(programs.emplace_back(host.prepare())));
	EXPECT_EQ(host.granted.size(), 17U);

	ASSERT_TRUE(host.terminate(programs[0]) && host.terminate(programs[1]));
	EXPECT_EQ(host.granted.size(), 17U);
	host.wait(ms);
	host.serveMemory();
	EXPECT_EQ(host.granted.size(), 16U);
	EXPECT_EQ(host.counter(ANE_COUNTER_FIRMWARE_BUFFERS), 16U);
}

TEST(M2Memory, PagesUsedForSomethingElseCountAsLost)
{
	M2Host host("t6021");

	ASSERT_TRUE(host.boot());
	std::ranges::fill(host.ram(host.granted.begin()->second.physical, page), std::byte{});
	EXPECT_EQ(host.counter(ANE_COUNTER_FIRMWARE_LOST_PAGES), 1U);

	host.space().unmap({ host.pool.iova + page, 0, 2 * page });
	EXPECT_EQ(host.counter(ANE_COUNTER_FIRMWARE_LOST_PAGES), 3U);
}

TEST(M2Load, TheSectionsDigestsCanBeRead)
{
	M2Host host("t6021", "digests=1");

	ASSERT_TRUE(host.boot());
	Sectioned program = host.prepare();
	ASSERT_TRUE(host.install(program));

	// The procedure section is the same for every program.
	const std::string digests = host.get("load_digests");
	EXPECT_EQ(digests.size(), 6 * 65U - 1);
	EXPECT_EQ(digests.substr(size_t{ 4 } * 65, 64),
		  "e1b5d004fbc7d729f6915d4c727a276bb4f1f2ead1b9b20c17897aa995d0e42d");
}

TEST(M2Injection, AHeldCallLetsCommandsThroughAndAHungOneDoesNot)
{
	for (const bool hung : { false, true }) {
		M2Host host("t6021", hung ? "hang_jobs=1" : "hold=1");
		ASSERT_TRUE(host.boot());
		Sectioned first = host.prepare();
		Sectioned second = host.prepare();

		ASSERT_TRUE(host.install(first));
		EXPECT_EQ(host.run(first), "failed");
		EXPECT_TRUE(host.counter(ANE_COUNTER_BUSY));
		EXPECT_EQ(host.sendLoad(second).has_value(), !hung);

		host.set("resume=1;hold=0");
		EXPECT_EQ(host.nextEvent(), 1U);
		EXPECT_EQ(host.verdict(first), "right");
	}
}

TEST(M2Injection, OneReplyToTheChosenCommandCanBeLate)
{
	M2Host host("t6021", "late_reply_us=300000;late_reply_at=terminate");
	ASSERT_TRUE(host.boot());
	Sectioned first = host.prepare();
	Sectioned second = host.prepare();

	ASSERT_TRUE(host.install(first) && host.install(second));
	const uint64_t start = host.now();
	EXPECT_FALSE(host.terminate(first));
	EXPECT_EQ(host.await(), 0);
	EXPECT_GE(host.now() - start, 300 * ms);
	EXPECT_TRUE(host.terminate(second));
}

TEST(M2Injection, OneCallCanFinishLate)
{
	M2Host host("t6021", "late_finish_us=150000");
	ASSERT_TRUE(host.boot());
	Sectioned program = host.prepare();

	ASSERT_TRUE(host.install(program));
	EXPECT_EQ(host.run(program), "failed");
	EXPECT_EQ(host.nextEvent(), 1U);
	EXPECT_EQ(host.verdict(program), "right");
	EXPECT_EQ(host.run(program), "right");
}

TEST(M2Injection, ACallCanFaultAtItsEndAndFinish)
{
	M2Host host("t6021", "fault_at_end=1");
	ASSERT_TRUE(host.boot());
	Sectioned program = host.prepare();

	ASSERT_TRUE(host.install(program));
	EXPECT_NE(host.run(program), "failed");
	EXPECT_TRUE(host.isZero(program.output()));
	EXPECT_TRUE(host.latch(2) >> 31);
}

TEST(M2Injection, TheFirmwareCanFailAtEachStageOfItsBoot)
{
	M2Host host("t8112");
	const auto releaseWith = [&](const std::string &fault) {
		host.lower();
		host.set("firmware_fault=" + fault);
		host.powerOn();
		host.stage();
		return host.release();
	};

	EXPECT_FALSE(releaseWith("no_ready"));
	EXPECT_EQ(host.engine(M2Host::cpuStatus), 0x28U);
	EXPECT_TRUE(releaseWith("many_channels"));
	EXPECT_GT(host.engine(M2Host::scratch(0)), 0x20U);
	EXPECT_TRUE(releaseWith("huge_heap"));
	EXPECT_GT(host.engine(M2Host::scratch(3)), 32U << 20);

	EXPECT_TRUE(releaseWith("no_table"));
	host.describeMemory();
	EXPECT_FALSE(host.wake());

	EXPECT_TRUE(releaseWith("bad_table"));
	host.describeMemory();
	EXPECT_TRUE(host.wake());
	EXPECT_NE(host.peek<uint64_t>(host.ipc, 0x650), host.ipc.iova + 0xf000);

	host.lower();
	EXPECT_TRUE(host.boot()) << "each fault strikes once";
}

class M2Fault : public testing::Test
{
protected:
	void SetUp() override
	{
		ASSERT_TRUE(host.boot());
		program = host.prepare();
		ASSERT_TRUE(host.install(*program));
	}

	/// The words of the IO slot after a call that meets @p fault.
	std::array<uint64_t, 3> replyTo(const std::string &fault)
	{
		const uint64_t slot = M2Host::ioRing + 64ULL * host.ioCursor;

		host.set("firmware_fault=" + fault);
		status = host.send(M2Host::callCommand(*program));
		return host.peek<std::array<uint64_t, 3>>(host.ipc, slot);
	}

	M2Host host{ "t6021", "extra_requests=0" };
	std::optional<Sectioned> program;
	std::optional<uint16_t> status;
};

TEST_F(M2Fault, StallWaitsForItsCommandAndKeepsWhatItWasGiven)
{
	Sectioned other = host.prepare();

	host.set("firmware_fault=stall;firmware_fault_at=load");
	EXPECT_EQ(host.run(*program), "right");
	EXPECT_FALSE(host.sendLoad(other));
	EXPECT_EQ(host.engine(M2Host::cpuStatus), 0x28U);

	host.space().unmap(other.tasks);
	host.flushTlbs();
	EXPECT_EQ(host.takeHazards(), "F22");
}

TEST_F(M2Fault, RefuseAndBadFreeDoNoLastingHarm)
{
	replyTo("refuse");
	EXPECT_NE(status.value_or(0), 0);
	host.set("firmware_fault=bad_free");
	EXPECT_EQ(host.run(*program), "right");
	EXPECT_EQ(host.get("firmware_fault"), "none");
}

TEST_F(M2Fault, BadReplyId)
{
	replyTo("bad_reply_id");
	EXPECT_NE(host.peek<uint16_t>(host.commands, 4), 0x204);
}

TEST_F(M2Fault, BadReplyLength)
{
	EXPECT_GT(replyTo("bad_reply_length")[1], page);
}

TEST_F(M2Fault, BadReplyAddress)
{
	EXPECT_NE(replyTo("bad_reply_address")[0], host.commands.iova | 1);
	EXPECT_TRUE(status);
}

TEST_F(M2Fault, HugeRequest)
{
	replyTo("huge_request");
	EXPECT_FALSE(status);
}

TEST_F(M2Fault, OddRequest)
{
	replyTo("odd_request");
	EXPECT_FALSE(status);
}

TEST_F(M2Fault, EndlessRequests)
{
	replyTo("endless_requests");
	EXPECT_FALSE(status);
	EXPECT_EQ(host.counter(ANE_COUNTER_FIRMWARE_BUFFERS), 41U) << "all that the host gives";
}

TEST_F(M2Fault, BadEventState)
{
	replyTo("bad_event_state");
	EXPECT_EQ(host.nextEvent(), 0U);
	EXPECT_EQ(host.nextEvent(), 2U);
}

TEST(M2Injection, AfterASenselessEventTheCallsBuffersAreStillInUse)
{
	for (const std::string fault : { "address", "length", "cookie" }) {
		M2Host host("t6021", "firmware_fault=bad_event_" + fault);
		ASSERT_TRUE(host.boot());
		Sectioned program = host.prepare();
		ASSERT_TRUE(host.install(program));

		EXPECT_EQ(host.run(program), "failed") << fault;
		host.space().unmap(program.output());
		EXPECT_GT(host.counter(ANE_COUNTER_FIRMWARE_LOST_PAGES), 0U) << fault;
	}
}

} // namespace
} // namespace ane::test
