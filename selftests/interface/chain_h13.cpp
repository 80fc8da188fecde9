// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Each rule of the M1 family's chain check, through both calls that take a chain.
#include "harness/fixture.h"

#include <algorithm>
#include <array>

namespace ane::test
{

namespace
{

using Words = std::span<uint32_t>;

constexpr size_t headerWords = 10;
constexpr size_t flagsWord = 6;
constexpr uint32_t extraHeaderWord = 1U << 24;
constexpr size_t selectorWord = 8;
constexpr unsigned destinationShift = 12;
constexpr unsigned nextTaskShift = 18;
constexpr uint32_t selectorEnable = 0x20;
constexpr uint32_t addressMask = 0x3ff'ffff;
constexpr uint32_t taskManager = 0x24000;
constexpr uint32_t queueBases = 0x25540;
constexpr std::array blocks = { 0x0U, 0x4800U, 0x8800U, 0xc800U, 0x13800U, 0x17800U, 0x1f800U };
constexpr uint32_t blockSize = 0x100;

uint32_t valuesOf(uint32_t packet)
{
	return (packet >> 26) + 1;
}

uint32_t &lastPacket(Words task)
{
	size_t at = headerWords;

	while (at + 1 + valuesOf(task[at]) < task.size())
		at += 1 + valuesOf(task[at]);
	return task[at];
}

void redirect(uint32_t &packet, uint32_t address)
{
	packet = (packet & ~addressMask) | address;
}

void select(uint32_t &word, unsigned shift, uint32_t selector)
{
	word = (word & ~(0x3fU << shift)) | selector << shift;
}

class ChainH13 : public BareFixture<Need::M1, Need::Disruptive>
{
protected:
	static constexpr size_t tasks = 3;

	/// The chain as it now is, by PROGRAM_CREATE and by SUBMIT. Puts the good one back.
	std::array<Status, 2> verdicts()
	{
		const auto bytes = chain.bytes();

		std::copy(bytes.begin(), bytes.end(), job.commands().bytes().begin());
		std::copy_n(bytes.begin(), job.bootstrap().size(), job.bootstrap().bytes().begin());
		job.bootstrap().bytes()[2] = std::byte{ ANE_FIFO_NID };
		Status created = verdictOfCreate();
		return { created, job.submit() };
	}

	/// For a chain that is safe but means nothing, and so is not run.
	Status verdictOfCreate()
	{
		ProgramRequest request = job.programRequest();

		request.tasks.assign(chain.bytes().begin(), chain.bytes().end());
		chain = Chain(job.program());
		return client.create(request);
	}

	static auto Refused() { return Each(FailsWith(EINVAL)); }

	Client client;
	Job job{ client, longChain(tasks) };
	Chain chain{ job.program() };
};

TEST_F(ChainH13, UnchangedChainPasses)
{
	EXPECT_THAT(verdicts(), testing::ElementsAre(Succeeds(), MatchesReference()));
}

TEST_F(ChainH13, NextTaskSelectorMustBeEnabledAndNameTileZero)
{
	const uint32_t input = job.program().inputs()[0].index;

	for (size_t task = 0; task < tasks - 1; task++) {
		for (const uint32_t selector : { 0U, selectorEnable | 1, selectorEnable | input }) {
			select(chain.words(task)[selectorWord], nextTaskShift, selector);
			EXPECT_THAT(verdicts(), Refused()) << task << ": " << selector;
		}
	}
}

TEST_F(ChainH13, NextTaskMustLieInsideTheChain)
{
	const uint32_t end = (chain.bytes().size() + 63) & ~63U;

	for (const uint32_t pointer : { chain.offset(2) + 64, end, 0x10000U, 0xffff'ffc0U }) {
		chain.patch(1, Field::NextPointer, pointer);
		EXPECT_THAT(verdicts(), Refused()) << pointer;
	}
	chain.patch(1, Field::NextSize, chain.words(2).size() + 1);
	EXPECT_THAT(verdicts(), Refused());
}

TEST_F(ChainH13, NextTaskMustBeAligned)
{
	for (const uint32_t skew : { 1, 4, 32 }) {
		chain.patch(0, Field::NextPointer, chain.offset(1) + skew);
		EXPECT_THAT(verdicts(), Refused()) << skew;
	}
}

TEST_F(ChainH13, TaskMustHoldItsHeader)
{
	chain.patch(1, Field::NextSize, headerWords - 2);
	EXPECT_THAT(verdicts(), Refused());
	chain.patch(1, Field::NextSize, headerWords - 1).words(2)[flagsWord] |= extraHeaderWord;
	EXPECT_THAT(verdicts(), Refused());
}

TEST_F(ChainH13, CountMustNotGoBeyondTheLastTask)
{
	EXPECT_THAT(client.submit(with(job.submitRequest(), &drm_ane_submit::td_count, tasks + 1)),
		    FailsWith(EINVAL));
}

TEST_F(ChainH13, NoTaskWritesToTileZero)
{
	for (size_t task = 0; task < tasks; task++) {
		select(chain.words(task)[selectorWord], destinationShift, selectorEnable);
		EXPECT_THAT(verdicts(), Refused()) << task;
	}
}

TEST_F(ChainH13, EveryEnabledTileMustBeBound)
{
	for (const size_t word : { selectorWord, selectorWord + 1 }) {
		for (const unsigned shift : { 0, 6, 12, 18 }) {
			select(chain.words(1)[word], shift, selectorEnable | 20);
			EXPECT_THAT(verdicts(), Refused()) << word << ": " << shift;
		}
	}
}

TEST_F(ChainH13, DisabledSelectorNeedsNoTile)
{
	select(chain.words(1)[selectorWord + 1], 6, 20);
	EXPECT_THAT(verdictOfCreate(), Succeeds());
}

TEST_F(ChainH13, TileOneNeedsConstants)
{
	Job conv(client, "conv");
	ProgramRequest request = conv.programRequest();

	request.fields.constants_handle = 0;
	request.fields.constants_size = 0;
	EXPECT_THAT(client.create(request), FailsWith(EINVAL));
}

TEST_F(ChainH13, NoPacketOfAnyTaskReachesTheTaskManager)
{
	for (size_t task = 0; task < tasks; task++) {
		redirect(chain.words(task)[headerWords], queueBases);
		EXPECT_THAT(verdicts(), Refused()) << task;
		redirect(lastPacket(chain.words(task)), taskManager);
		EXPECT_THAT(verdicts(), Refused()) << task;
	}
}

TEST_F(ChainH13, PacketMustBeAligned)
{
	for (const uint32_t skew : { 1, 2 }) {
		lastPacket(chain.words(1)) += skew;
		EXPECT_THAT(verdicts(), Refused()) << skew;
	}
}

TEST_F(ChainH13, PacketMustLieWhollyInOneBlock)
{
	const uint32_t size = 4 * valuesOf(lastPacket(chain.words(1)));

	for (const uint32_t block : blocks) {
		for (const uint32_t address :
		     { (block - 4) & addressMask, block + blockSize - size + 4, block + blockSize,
		       block + (1U << 25) }) {
			redirect(lastPacket(chain.words(1)), address);
			EXPECT_THAT(verdicts(), Refused()) << std::hex << address;
		}
	}
}

TEST_F(ChainH13, UnknownRegistersOfABlockAreAllowed)
{
	const uint32_t size = 4 * valuesOf(lastPacket(chain.words(1)));

	for (const uint32_t block : blocks) {
		redirect(lastPacket(chain.words(1)), block + blockSize - size);
		EXPECT_THAT(verdictOfCreate(), Succeeds()) << std::hex << block;
	}
}

TEST_F(ChainH13, PacketMustEndWithItsTask)
{
	for (size_t task = 0; task < tasks; task++) {
		lastPacket(chain.words(task)) += 1U << 26;
		EXPECT_THAT(verdicts(), Refused()) << task;
	}
}

/// The flag makes the first packet's head part of the header, and its first value a head.
TEST_F(ChainH13, ExtraHeaderWordHidesNoPacket)
{
	const auto shiftFirstPacketTo = [&](uint32_t address) {
		const Words task = chain.words(1);

		task[flagsWord] |= extraHeaderWord;
		task[headerWords + 1] = task[headerWords] - (1U << 26);
		redirect(task[headerWords + 1], address);
	};

	shiftFirstPacketTo(taskManager);
	EXPECT_THAT(verdicts(), Refused());
	shiftFirstPacketTo(blocks.back());
	EXPECT_THAT(verdictOfCreate(), Succeeds());
}

TEST_F(ChainH13, BootstrapCopyIsTheOneChecked)
{
	redirect(lastPacket(chain.words(0)), taskManager);
	std::copy_n(chain.bytes().begin(), job.bootstrap().size(), job.bootstrap().bytes().begin());
	EXPECT_THAT(job.submit(), FailsWith(EINVAL));
}

} // namespace

} // namespace ane::test
