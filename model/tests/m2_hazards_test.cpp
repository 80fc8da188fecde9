// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Each hazard of the M2 family is reported, and then has the effect that it has on silicon. The
// parts of F4 that the registers can't show are in check_driver.py.

#include "m2_host.h"

#include <ane/task.h>

#include <algorithm>
#include <functional>

#include <gtest/gtest.h>

namespace ane::test
{
namespace
{

/// A booted T6021 with a program prepared, but not loaded.
class Booted : public testing::Test
{
protected:
	void SetUp() override { ASSERT_TRUE(host.boot()); }
	bool stalled() { return host.engine(M2Host::cpuStatus) == 0x28; }

	M2Host host{ "t6021", "extra_requests=0" };
	Sectioned program = host.prepare();
};

using F4 = Booted;
using F7 = Booted;
using F8 = Booted;
using F11 = Booted;
using F12 = Booted;
using F13 = Booted;
using F15 = Booted;
using F16 = Booted;
using F17 = Booted;
using F18 = Booted;
using F20 = Booted;
using F22 = Booted;
using M2Caching = Booted;

TEST(F1, TheEngineNeedsEveryDomain)
{
	M2Host host("t6021");

	host.powerOn();
	EXPECT_EQ(host.engine(M2Host::cpuStatus), 0x2aU);
	host.setPower(0x28e084000, false);
	host.engine(M2Host::cpuStatus);
	EXPECT_EQ(host.takeHazards(), "F1");
}

TEST(F1, T8112sGateOpensAfterAneSysAndBeforeTheCpuDomain)
{
	M2Host host("t8112");

	host.write(M2Host::gate, 0);
	EXPECT_EQ(host.takeHazards(), "F1");

	host.raise();
	host.engine(M2Host::cpuStatus);
	EXPECT_EQ(host.takeHazards(), "F1");

	host.write(M2Host::gate, 0);
	host.engine(M2Host::cpuStatus);
	EXPECT_EQ(host.takeHazards(), "F1");

	host.lower(1);
	host.raise();
	EXPECT_EQ(host.engine(M2Host::cpuStatus), 0x2aU);
}

TEST(F2, OnlyTheKnownRegistersMayBeTouched)
{
	M2Host host("t6021");

	host.powerOn();
	for (const uint64_t address : { 0x285854000, 0x285c24054, 0x284000904, 0x28e08c2dc }) {
		host.read(address);
		EXPECT_EQ(host.takeHazards(), "F2") << std::hex << address;
	}
}

TEST(F3, MacosOwnBridgeWordsHang)
{
	M2Host host("t6021");

	host.powerOn();
	for (const uint64_t offset : { 0xb38, 0xb98, 0xbf8 }) {
		host.setEngine(offset, 0x01ff01ff);
		EXPECT_EQ(host.takeHazards(), "F3");
	}
}

TEST_F(F4, ALatchedRvbarAndALiveTcrMustBeLeftAlone)
{
	host.setEngine(M2Host::rvbar, 0x10000000001);
	EXPECT_EQ(host.takeHazards(), "F4");
	host.write(host.dart(0) + 0x1000, 0);
	EXPECT_EQ(host.takeHazards(), "F4");
}

TEST(F5, DartsNeedAneSys)
{
	M2Host host("t6022");

	host.latch(1);
	EXPECT_EQ(host.takeHazards(), "F5");
	host.setPower(host.domains()[0], true);
	EXPECT_EQ(host.read(host.dart(1) + 8) >> 16 & 0x3f, 42U);
}

TEST(F6, EveryPatchAndEveryByteOfTheCopyIsChecked)
{
	const std::map<uint64_t, const char *> places = {
		{ 0x423e, "data base" },
		{ 0xca851, "stack guard" },
		{ 0xca9bb, "SoC" },
		{ 0xca9c7, "revision" },
		{ 0xca9d6, "core address" },
		{ 0xca9e6, "wrapper address" },
		{ 0xdcd7b, "tunables block" },
		{ 0xdcf58, "tunables block" },
		{ 0x4abfff, "copy" },
		{ 0x4ac000, "copy" },
	};

	for (const auto &[offset, name] : places) {
		M2Host host("t6021");

		host.powerOn();
		host.stage();
		host.poke<uint8_t>(host.image, offset, host.peek<uint8_t>(host.image, offset) ^ 1);
		EXPECT_FALSE(host.release());
		EXPECT_EQ(host.takeHazards(), "F6");
		EXPECT_TRUE(host.logged(name)) << host.log();
	}
}

TEST(F6, TheEntryAndThePowerPageMustBeMapped)
{
	for (const uint64_t iova : { 0x10000000000ULL, 0x100006fc000ULL, 0x28e084000ULL }) {
		M2Host host("t6021");

		host.powerOn();
		host.stage();
		host.space().unmap({ iova, 0, page });
		EXPECT_FALSE(host.release());
		EXPECT_EQ(host.takeHazards(), "F6");
		EXPECT_EQ(host.latch(0) >> 31, iova == host.entry.iova);
	}
}

TEST(F6, ARestartNeedsAFreshCopy)
{
	M2Host host("t8112");

	ASSERT_TRUE(host.boot());
	host.lower();
	host.powerOn();
	EXPECT_FALSE(host.release());
	EXPECT_EQ(host.takeHazards(), "F6");
}

TEST_F(F7, OnlyPowerDownStopsTheCoreAndOnlyAPowerCycleRestartsIt)
{
	host.setEngine(M2Host::cpuControl, 0);
	EXPECT_EQ(host.engine(M2Host::cpuStatus), 0x2cU);
	EXPECT_EQ(host.takeHazards(), "");

	EXPECT_FALSE(host.release());
	EXPECT_EQ(host.takeHazards(), "F7");
}

TEST_F(F8, TheResetLineResetsTheSoc)
{
	host.write(host.domains()[1], 0x8000040f);
	EXPECT_EQ(host.takeHazards(), "F8");
}

/// Boots a T6021 up to CONFIG_GET, with a mistake just before the wake word or just after it.
bool bootWith(M2Host &host, const std::function<void()> &before, const std::function<void()> &after)
{
	host.powerOn();
	host.stage();
	host.release();
	host.describeMemory();
	before();
	if (!host.wake())
		return false;
	host.emptyRings();
	after();
	return host.configure();
}

TEST(F9, EverySlotOfTheHostsRingsMustBeMarkedEmpty)
{
	M2Host host("t6021");

	EXPECT_FALSE(bootWith(
		host, [] {}, [&] { host.poke<uint64_t>(host.ipc, 0x103c0, 0); }));
	EXPECT_EQ(host.takeHazards(), "F9");
	EXPECT_EQ(host.engine(M2Host::scratch(3)), M2Host::readyWord);
}

TEST(F10, ACoreThatMayNapBootsButAnswersNothing)
{
	M2Host host("t6021");

	EXPECT_FALSE(bootWith(
		host, [&] { host.poke<uint8_t>(host.pool, 0xf0, 0); }, [] {}));
	EXPECT_EQ(host.takeHazards(), "F10");
	EXPECT_EQ(host.engine(M2Host::scratch(6)), 9U);
}

TEST(M2Sequence, TheInitStructureIsChecked)
{
	for (const uint64_t offset : { 0x10, 0x30, 0x50, 0x58, 0x68, 0x12c, 0x170 }) {
		M2Host host("t6021");

		EXPECT_FALSE(bootWith(
			host, [&] { host.poke<uint8_t>(host.pool, offset, 0x77); }, [] {}));
		EXPECT_EQ(host.takeHazards(), "SEQ") << offset;
	}
}

TEST_F(F11, AReusedSlotIsNeverAnswered)
{
	host.ioCursor--;
	EXPECT_FALSE(host.sendLoad(program));
	EXPECT_EQ(host.takeHazards(), "F11");
}

TEST_F(F12, NothingIsAnsweredWhileAMemoryRequestWaits)
{
	host.servesMemory = false;
	EXPECT_FALSE(host.install(program));
	EXPECT_EQ(host.takeHazards(), "F12");

	host.servesMemory = true;
	EXPECT_EQ(host.await(), 0);
}

TEST_F(F13, OutputAppearsOnlyJustBeforeState1)
{
	Sectioned chain = host.prepare(reference::longChain(Generation::H14, 10));

	host.set("job_us=1000");
	ASSERT_TRUE(host.install(chain));
	ASSERT_EQ(host.send(M2Host::callCommand(chain)), 0);
	EXPECT_EQ(host.nextEvent(), 0U);
	host.wait(800 * us);
	EXPECT_TRUE(host.isZero(chain.output()));

	EXPECT_EQ(host.nextEvent(), 1U);
	EXPECT_EQ(host.verdict(chain), "right");
	EXPECT_EQ(host.counter(ANE_COUNTER_BUSY_NS), 1000 * us);
}

TEST_F(F13, ACallsBuffersAndTheEngineAreTakenUntilState1)
{
	host.set("hold=1");
	ASSERT_TRUE(host.install(program));
	host.run(program);

	host.space().unmap(program.output());
	host.flushTlbs();
	EXPECT_EQ(host.takeHazards(), "F13");
	EXPECT_FALSE(host.send(M2Host::callCommand(program)));
	EXPECT_EQ(host.takeHazards(), "F13");
}

TEST(F14, BadCommandsHaltTheFirmware)
{
	using Make = std::function<Message(const Sectioned &)>;
	const std::vector<Make> commands = {
		[](auto &p) { return Message::command(0x201, 0x0c).u32(8, p.program); },
		[](auto &) { return Message::command(0x029, 0x10); },
		[](auto &) { return Message::command(0x003, 0x14); },
		[](auto &) { return Message::command(0x201, 0x0c).u32(8, 99); },
		[](auto &p) { return M2Host::callCommand(p).u32(0xc, 99); },
		[](auto &p) { return M2Host::callCommand(p).u32(0x18, 0); },
		[](auto &p) { return M2Host::callCommand(p).u32(0x28, 1); },
		[](auto &p) { return M2Host::callCommand(p).u32(0x64, 2); },
		[](auto &p) { return M2Host::callCommand(p).u64(0x78, 1ULL << 32); },
		[](auto &p) { return M2Host::callCommand(p).u64(0x80, 0x40); },
	};

	for (const Make &make : commands) {
		M2Host host("t6021");
		ASSERT_TRUE(host.boot());
		Sectioned program = host.prepare();
		ASSERT_TRUE(host.install(program));

		EXPECT_FALSE(host.send(make(program)));
		EXPECT_EQ(host.takeHazards(), "F14") << &make - commands.data();
		EXPECT_EQ(host.engine(M2Host::cpuStatus), 0x28U);
	}
}

TEST(F14, BadSectionsHaltTheFirmware)
{
	const std::vector<std::pair<uint32_t, uint64_t>> places = {
		{ 1, 0x4 },  { 1, 0x204 }, { 1, 0x218 }, { 3, 0x0 }, { 4, 0x10 },
		{ 4, 0x14 }, { 4, 0x40c }, { 5, 0x34 },  { 7, 0xc }, { 7, 0x20 },
	};

	for (const auto &[id, offset] : places) {
		M2Host host("t6021");
		ASSERT_TRUE(host.boot());
		Sectioned program = host.prepare();

		host.poke<uint32_t>(program.sections[id], offset, 0x77);
		EXPECT_FALSE(host.sendLoad(program));
		EXPECT_EQ(host.takeHazards(), "F14") << id << " " << offset;
	}
}

TEST_F(F15, ATextCutShortGivesState0Only)
{
	program.sections[3].size -= 4;
	host.poke<uint64_t>(program.sections[7], 0x20, program.sections[3].size);
	ASSERT_TRUE(host.install(program));
	EXPECT_EQ(host.takeHazards(), "F15");

	ASSERT_EQ(host.send(M2Host::callCommand(program)), 0);
	EXPECT_EQ(host.nextEvent(), 0U);
	EXPECT_FALSE(host.nextEvent());
}

TEST_F(F16, WithWrongEventsTheCallFinishesAndThenNothingDoes)
{
	Sectioned chain = host.prepare(reference::longChain(Generation::H14, 3));

	host.poke<uint32_t>(chain.tasks, 0x18, 0x2a);
	ASSERT_TRUE(host.install(chain));
	EXPECT_EQ(host.takeHazards(), "F16");
	EXPECT_EQ(host.run(chain), "right");
	EXPECT_FALSE(host.terminate(chain));
}

TEST_F(F17, EachBufferNeedsASparePage)
{
	Sectioned tight = host.prepare("add", AddressSpace::NoSparePage);

	ASSERT_TRUE(host.install(tight));
	EXPECT_EQ(host.run(tight), "failed");
	EXPECT_EQ(host.takeHazards(), "F17");
}

TEST_F(F18, AFaultMayHangTheCallAndEveryLaterLoad)
{
	Sectioned other = host.prepare();

	host.set("fault_jobs=1");
	ASSERT_TRUE(host.install(program));
	EXPECT_EQ(host.run(program), "failed");
	EXPECT_EQ(host.latch(1), 0x80000008U);
	EXPECT_TRUE(host.irq(ANE_MODEL_SPI_DART));
	EXPECT_FALSE(host.sendLoad(other));
}

TEST_F(F18, AFaultMayGoUnnoticed)
{
	host.set("fault_jobs=1;fault_outcome=finish");
	ASSERT_TRUE(host.install(program));
	EXPECT_NE(host.run(program), "failed");
	EXPECT_TRUE(host.isZero(program.output()));
	EXPECT_EQ(host.read(host.dart(2) + 0x170), program.output().iova);
	EXPECT_EQ(host.run(program), "right");
}

TEST(F19, TheProgramTableIsFinite)
{
	for (const std::string soc : { "t6021", "t8112" }) {
		M2Host host(soc, "extra_requests=0");
		ASSERT_TRUE(host.boot());
		Sectioned program = host.prepare();

		for (int i = 0; i < (soc == "t8112" ? 8 : 256); i++)
			ASSERT_TRUE(host.install(program));
		EXPECT_EQ(host.takeHazards(), "");

		const auto status = host.sendLoad(program);
		EXPECT_EQ(host.takeHazards(), "F19");
		EXPECT_EQ(status.has_value(), soc == "t6021");
		EXPECT_NE(status, 0);
	}
}

TEST_F(F20, TheInterruptStaysUpUntilItIsAcknowledged)
{
	host.post(Message::command(0x003, 0x10));
	host.wait(ms);
	EXPECT_TRUE(host.irq(ANE_MODEL_SPI_ENGINE));
	host.setEngine(0x1850000, host.engine(M2Host::pending));
	EXPECT_FALSE(host.irq(ANE_MODEL_SPI_ENGINE));

	host.engine(0x1408110);
	EXPECT_EQ(host.takeHazards(), "F20");
}

TEST(F21, MacosTunableBreaksTranslation)
{
	M2Host host("t6021");

	host.powerOn();
	host.write(host.dart(0) + 0x20c, 0xe40000ff);
	EXPECT_EQ(host.takeHazards(), "F21");
	host.stage();
	EXPECT_FALSE(host.release());
	EXPECT_EQ(host.takeHazards(), "F6");
}

TEST_F(F22, NothingThatTheFirmwareKnowsMayBeUnmapped)
{
	ASSERT_TRUE(host.install(program));

	for (const Buffer &buffer : { program.sections[2], program.sections[5], host.pool,
				      host.entry, host.granted.begin()->second }) {
		host.space().unmap(buffer);
		host.flushTlbs();
		EXPECT_EQ(host.takeHazards(), "F22") << std::hex << buffer.iova;
	}
}

TEST_F(F22, MemoryIsFreeAfterDestroyOrPowerOff)
{
	ASSERT_TRUE(host.install(program));
	ASSERT_EQ(host.run(program), "right");
	host.space().unmap(program.output());
	host.flushTlbs();

	ASSERT_TRUE(host.terminate(program) && host.destroy(program));
	host.space().unmap(program.tasks);
	host.flushTlbs();

	host.lower(1);
	host.space().unmap(host.ipc);
	host.flushTlbs();
	EXPECT_EQ(host.takeHazards(), "");
}

TEST_F(F22, SectionsAreReadAgainAtEachCall)
{
	ASSERT_TRUE(host.install(program));
	host.poke<uint32_t>(program.sections[4], 0x14, 0);
	EXPECT_EQ(host.run(program), "failed");
	EXPECT_EQ(host.takeHazards(), "F22");
	EXPECT_TRUE(stalled());
}

TEST_F(M2Caching, MappingsMustBeUncached)
{
	Sectioned cached = host.prepare("add", AddressSpace::WrongCaching);

	ASSERT_TRUE(host.install(cached));
	host.run(cached);
	EXPECT_EQ(host.takeHazards(), "CACHE");
}

/// A task has overwritten a section of another program.
class StrayWrite : public Booted
{
protected:
	void SetUp() override
	{
		Booted::SetUp();
		victim.emplace(host.prepare());
		Chain chain(program.workload.program);

		chain.patch(
			0, Field::DstOffset,
			static_cast<uint32_t>(victim->sections[4].iova - program.output().iova));
		std::ranges::copy(
			chain.bytes().subspan(16),
			host.ram(program.tasks.physical + 16, program.tasks.size).begin());
		ASSERT_TRUE(host.install(*victim) && host.install(program));
		host.set("stray_writes=excuse");
		ASSERT_NE(host.run(program), "failed");
	}

	std::optional<Sectioned> victim;
};

TEST_F(StrayWrite, WrecksTheFirmwareAndIsNoHazardWhileTheTestSaysSo)
{
	EXPECT_EQ(host.run(*victim), "failed");
	EXPECT_TRUE(stalled());
	EXPECT_FALSE(host.exitStatus());
}

TEST_F(StrayWrite, ExcusesNothingOnceThatTestIsOver)
{
	host.set("defaults=1");
	EXPECT_EQ(host.run(*victim), "failed");
	EXPECT_EQ(host.takeHazards(), "F22");
}

} // namespace
} // namespace ane::test
