// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Each hazard of the M1 family is reported, and then has the effect that it has on silicon. H2 and
// H4 can't be seen from the registers: check_driver.py looks for them in the driver's source.

#include "m1_host.h"

#include <ane/task.h>

#include <algorithm>

#include <gtest/gtest.h>

namespace ane::test
{
namespace
{

TEST(H1, TheTaskManagerNeedsItsDomain)
{
	M1Host host("t8103");

	host.setPower(host.domains()[0], true);
	host.idle();
	EXPECT_EQ(host.takeHazards(), "H1");
	EXPECT_EQ(host.exitStatus(), ANE_MODEL_EXIT_HAZARD);

	host.setPower(host.domains()[1], true);
	EXPECT_TRUE(host.idle());
}

TEST(H1, EachDartNeedsItsOwnDomain)
{
	for (const std::string soc : { "t8103", "t6001" }) {
		M1Host host(soc);

		host.latch(0);
		EXPECT_EQ(host.takeHazards(), "H1");
		host.setPower(host.domains()[0], true);
		for (unsigned dart = 0; dart < 3; dart++) {
			host.latch(dart);
			EXPECT_EQ(host.takeHazards(), dart && soc == "t6001" ? "H1" : "");
		}
	}
}

TEST(H3, TheRestOfTheApertureIsOutOfBounds)
{
	M1Host host("t6002");

	host.raise();
	for (const uint64_t address :
	     { 0x28402000cULL, 0x285804000ULL, 0x285868a04ULL, 0x285c03ffcULL, 0x285c28000ULL,
	       0x28e3c0000ULL, 0x2285c24054ULL }) {
		host.write(address, 0);
		EXPECT_EQ(host.takeHazards(), "H3") << std::hex << address;
	}
}

TEST(H5, DomainsRiseAndFallInOrder)
{
	M1Host host("t6000");

	host.setPower(host.domains()[1], true);
	EXPECT_EQ(host.takeHazards(), "H5");

	host.raise();
	host.setPower(host.domains()[3], false);
	EXPECT_EQ(host.takeHazards(), "H5");
}

TEST(H6, AfterAFaultT8103sEngineIsUntouchableUntilAneSysHasBeenOff)
{
	M1Host host("t8103", "fault_jobs=1");
	const Loaded job = host.load();

	EXPECT_EQ(host.start().run(job), "failed");
	EXPECT_EQ(host.takeHazards(), "");
	host.idle();
	EXPECT_EQ(host.takeHazards(), "H6");

	host.lower(1);
	host.raise();
	host.write(host.dart(1) + 0x40, host.latch(1));
	host.idle();
	EXPECT_EQ(host.takeHazards(), "H6");

	host.lower();
	EXPECT_EQ(host.start().run(job), "right");
}

TEST(H6, OnlyThePassInWhichTheFaultLandsIsForgiven)
{
	M1Host host("t8103", "fault_jobs=1");

	host.start().submit(host.load());
	EXPECT_EQ(host.latch(1), 0U);
	host.wait(ms);
	host.drain(0);
	host.drain(1);
	host.idle();
	EXPECT_EQ(host.takeHazards(), "");
	host.drain(0);
	EXPECT_EQ(host.takeHazards(), "H6");
}

TEST(H6, NothingIsForgivenADriverThatSkipsTheFaultingDart)
{
	M1Host host("t8103", "fault_jobs=1");

	host.start().latch(1);
	host.submit(host.load());
	host.latch(0);
	host.wait(ms);
	host.drain(0);
	EXPECT_EQ(host.takeHazards(), "H6");
}

TEST(H6, MayHoldOnT600xToo)
{
	M1Host host("t6001", "fault_jobs=1");

	host.start().run(host.load());
	EXPECT_FALSE(host.idle());
	EXPECT_EQ(host.takeHazards(), "");

	host.set("fault_locks_engine=1");
	host.idle();
	EXPECT_EQ(host.takeHazards(), "H6");
}

TEST(H7, AStaleEntryInOneDartSendsDmaToTheOldPage)
{
	M1Host host("t8103");
	const Loaded job = host.load();
	const Buffer moved = { job.output().iova, host.allocate(page), page };

	host.start().run(job);
	host.space().map(moved);
	host.flushTlb(0);
	host.flushTlb(1);
	EXPECT_EQ(host.run(job), "right");
	EXPECT_EQ(host.takeHazards(), "H7");
	EXPECT_TRUE(host.isZero(moved));

	host.flushTlb(2);
	host.run(job);
	EXPECT_FALSE(host.isZero(moved));
}

TEST(H8, BadProgramsHangSilently)
{
	enum Flaw {
		ZeroTask,
		Oversized,
		BeyondChain
	};

	for (const Flaw flaw : { ZeroTask, Oversized, BeyondChain }) {
		M1Host host("t8103");
		const Loaded job = host.load();

		if (flaw == ZeroTask)
			std::ranges::fill(host.ram(job.tasks.physical, job.tasks.size),
					  std::byte{});
		host.start().fillQueue(job);
		if (flaw == Oversized)
			host.write(host.queue(0x130), host.read(host.queue(0x130)) + (0x20 << 16));
		host.push(flaw == BeyondChain ? 2 : 1);
		host.wait(ms);

		EXPECT_FALSE(host.idle()) << flaw;
		EXPECT_EQ(host.latch(0) | host.latch(1) | host.latch(2), 0U);
		EXPECT_EQ(host.read(host.tm(0x58)), 0x22222222U);
		EXPECT_EQ(host.counter(ANE_COUNTER_HANGS), 1U);
	}
}

TEST(H8, OnT8103LaterJobsInheritAHangUntilAneSysHasBeenOff)
{
	M1Host host("t8103", "hang_jobs=1");
	const Loaded job = host.load();

	host.start().run(job);
	host.lower(1);
	EXPECT_FALSE(host.start().idle());
	EXPECT_EQ(host.run(job), "failed");
	EXPECT_EQ(host.takeHazards(), "H8");

	host.lower();
	host.raise();
	EXPECT_EQ(host.read(host.tm(0x0c)), 0x2000U);
	EXPECT_EQ(host.start().run(job), "right");
}

TEST(H8, OnT8103ACycleOfEverySetDomainMaySuffice)
{
	M1Host host("t8103", "hang_jobs=1;recovery_needs=sets");
	const Loaded job = host.load();

	host.start().run(job);
	host.lower(4);
	host.raise();
	EXPECT_EQ(host.run(job), "failed");
	EXPECT_EQ(host.takeHazards(), "H8");

	host.lower(3);
	host.raise();
	EXPECT_EQ(host.read(host.tm(0x0c)), 0x3000U);
	EXPECT_EQ(host.run(job), "right");
}

TEST(H9, IdleAloneIsNotCompletion)
{
	M1Host host("t8103", "job_us=1000");
	const Loaded job = host.load();

	host.start().submit(job);
	host.wait(500 * us);
	EXPECT_TRUE(host.idle());
	EXPECT_TRUE(host.isZero(job.output()));
	host.write(host.queue(0x000), 0);
	EXPECT_EQ(host.takeHazards(), "H9");

	EXPECT_FALSE(host.idle());
	host.submit(job);
	EXPECT_EQ(host.takeHazards(), "H9");
}

TEST(H10, TheDartInterruptStormsWhileEventsWait)
{
	M1Host host("t8103", "irq_storm=1;job_us=0");

	host.start().submit(host.load());
	EXPECT_TRUE(host.irq(ANE_MODEL_SPI_DART));
	for (unsigned i = 0; i < 30; i++) {
		host.latch(i % 3);
		host.read(host.dart(i % 3) + 0x50);
	}
	EXPECT_EQ(host.takeHazards(), "H10");

	host.drain(0);
	host.drain(1);
	EXPECT_FALSE(host.irq(ANE_MODEL_SPI_DART));
}

TEST(H11, AJobWithASetDomainOffHangs)
{
	M1Host host("t6001");

	host.start().lower(7);
	EXPECT_EQ(host.run(host.load()), "failed");
	EXPECT_EQ(host.takeHazards(), "H11");
	EXPECT_FALSE(host.idle());
}

TEST(H12, WithoutBit13NothingRunsAndStatusReadsIdle)
{
	M1Host host("t6001");

	host.start().write(host.tm(0x0c), 0x1000);
	EXPECT_EQ(host.takeHazards(), "H12");
	EXPECT_EQ(host.run(host.load()), "failed");
	EXPECT_TRUE(host.idle());
}

TEST(H13, TheTaskManagerForgetsItsSetUp)
{
	M1Host host("t8103");

	host.start().lower();
	host.raise();
	host.attachAll();
	EXPECT_EQ(host.run(host.load()), "failed");
	EXPECT_EQ(host.takeHazards(), "H13");
}

TEST(H13, DartsForgetTheirSetUp)
{
	M1Host host("t6000");

	host.start().lower(1);
	host.raise();
	host.enable();
	EXPECT_EQ(host.run(host.load()), "failed");
	EXPECT_EQ(host.takeHazards(), "H13");
	EXPECT_EQ(host.latch(1), 0x80000001U);
}

TEST(H13, AllThreeDartsNeedTheSameTable)
{
	M1Host host("t8103");

	host.start().attach(2, AddressSpace(host));
	EXPECT_EQ(host.run(host.load()), "failed");
	EXPECT_EQ(host.takeHazards(), "H13");
}

TEST(H14, OnT600xOnlyACycleOfTheCpuDomainRecovers)
{
	M1Host host("t6001", "hang_jobs=1");
	const Loaded job = host.load();

	host.start().run(job);
	host.lower(2);
	host.raise();
	host.submit(job);
	host.wait(ms);
	EXPECT_EQ(host.takeHazards(), "H14");
	EXPECT_EQ(finishesIn(host.drain(0)), std::vector{ finishEvent(0) });
	EXPECT_FALSE(host.idle());
	EXPECT_FALSE(host.isZero(job.output()));
	EXPECT_NE(host.verdict(job), "right");

	host.lower(1);
	EXPECT_EQ(host.start().run(job), "right");
}

TEST(H15, DartsMustNotChangeDuringAJob)
{
	M1Host host("t8103", "hold=1");

	host.start().submit(host.load());
	host.attachAll();
	EXPECT_EQ(host.takeHazards(), "") << "the same values change nothing";
	host.write(host.dart(1) + 0x100, 0);
	EXPECT_EQ(host.takeHazards(), "H15");
	host.write(host.dart(2) + 0x200, 0);
	EXPECT_EQ(host.takeHazards(), "H15");
}

TEST(H16, AnOldFinishEventLooksLikeTheNextJobs)
{
	M1Host host("t8103", "job_us=0");
	const Loaded job = host.load();

	host.start().submit(job);
	host.set("hold=1");
	host.fillQueue(job);
	host.push(1);
	EXPECT_EQ(host.takeHazards(), "H16");
	EXPECT_EQ(finishesIn(host.drain(0)), std::vector{ finishEvent(0) });
}

TEST(H17, AHungJobsBuffersMustStayMapped)
{
	M1Host host("t6001", "hang_jobs=1");
	const Loaded job = host.load();
	const Buffer other = host.space().allocate(page);

	host.start().run(job);
	host.space().unmap(other);
	host.flushTlbs();
	EXPECT_EQ(host.takeHazards(), "");

	host.space().unmap(job.output());
	host.flushTlbs();
	EXPECT_EQ(host.takeHazards(), "H17");
	host.set("resume=1");
	EXPECT_EQ(host.counter(ANE_COUNTER_FAULT_ADDRESS), job.output().iova);
}

TEST(H18, ATaskReachesAllThatIsMapped)
{
	M1Host host("t8103");
	const Loaded job = host.load();
	const Buffer victim = host.space().allocate(page);
	Chain chain(job.workload.program);

	chain.patch(0, Field::DstOffset, static_cast<uint32_t>(victim.iova - job.output().iova));
	std::ranges::copy(chain.bytes(), host.ram(job.tasks.physical, job.tasks.size).begin());
	host.start().run(job);
	EXPECT_FALSE(host.isZero(victim));
	EXPECT_TRUE(host.isZero(job.output()));
}

class H19 : public testing::TestWithParam<const char *>
{
};

INSTANTIATE_TEST_SUITE_P(, H19, testing::Values("t8103", "t6001"),
			 [](const auto &chip) { return chip.param; });

TEST_P(H19, OnChipMemoryKeepsTheLastJobsDataUntilEverySetDomainIsOff)
{
	M1Host host(GetParam());
	const size_t firstSet = host.soc() == "t8103" ? 3 : 4;
	const auto patched = [&](uint32_t source) {
		Loaded job = host.load("relu");
		Chain chain(job.workload.program);
		chain.patch(0, Field::Src1Type, source).patch(0, Field::SrcEn, source);
		std::ranges::copy(chain.bytes(),
				  host.ram(job.tasks.physical, job.tasks.size).begin());
		return job;
	};
	const Loaded owner = patched(1);
	const Loaded snoop = patched(0);

	std::ranges::fill(host.ram(snoop.input().physical, snoop.input().size), std::byte{});
	EXPECT_EQ(host.start().run(owner), "right");
	EXPECT_EQ(host.run(snoop), "right") << "it has the owner's answer, without its input";

	host.lower(firstSet + 1);
	host.raise();
	std::ranges::fill(host.ram(snoop.output().physical, snoop.output().size), std::byte{});
	EXPECT_EQ(host.run(snoop), "right") << "ane_set1 stayed on";

	host.lower(firstSet);
	host.raise();
	EXPECT_NE(host.run(snoop), "right");
	EXPECT_EQ(host.ram(snoop.output().physical, 2)[1], std::byte{ 0x7c }) << "it is dirt";
	EXPECT_EQ(host.counter(ANE_COUNTER_CPU_POWER_CYCLES), 0U);
}

TEST(H20, TheCoprocessorMustStayStopped)
{
	M1Host host("t6001");

	host.start().write(0x285400044, 0x10);
	EXPECT_EQ(host.takeHazards(), "H20");
}

TEST(M1Caching, T600xNeedsIommuCache)
{
	M1Host host("t6000");

	host.start().run(host.load("add", AddressSpace::WrongCaching));
	EXPECT_EQ(host.takeHazards(), "CACHE");
}

TEST(M1Sequence, PushMustAgreeWithItsQueue)
{
	M1Host host("t8103", "job_us=0");
	const Loaded job = host.load();

	host.start();
	for (const uint32_t offset : { 0x000, 0x0a0, 0x130, 0x134 }) {
		host.submit(job);
		host.drain(0);
		host.drain(1);
		host.write(host.queue(offset), 0);
		host.write(host.tm(0x08), 0x405);
		EXPECT_EQ(host.takeHazards(), "SEQ") << offset;
	}
}

TEST(M1Sequence, WhatNobodyHasTriedIsRefused)
{
	M1Host host("t8103");

	host.start();
	for (const uint64_t address :
	     { host.tm(0x58), host.tm(0xf4), host.aperture() + 0x1c04800 }) {
		host.write(address, 0x14);
		EXPECT_EQ(host.takeHazards(), "SEQ") << std::hex << address;
	}
	host.read(host.tm(0x54), 1);
	EXPECT_EQ(host.takeHazards(), "SEQ");
	host.write(host.domains()[1], 0x8000000f);
	EXPECT_EQ(host.takeHazards(), "SEQ");
}

} // namespace
} // namespace ane::test
