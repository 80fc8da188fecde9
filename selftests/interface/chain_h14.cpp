// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Each rule of the M2 family's check of a task stream.
#include "harness/fixture.h"

namespace ane::test
{

namespace
{

using Words = std::span<uint32_t>;

constexpr size_t headerWords = 8;
constexpr uint32_t scatter = 1U << 31;
constexpr uint32_t addressForm = 1U << 29;
constexpr uint32_t registerMask = 0x7fff;
constexpr unsigned countShift = 15;
constexpr unsigned slotShift = 23;
constexpr uint32_t destinationBase = 0x1508;

size_t valuesOf(uint32_t head)
{
	return 1 + (head & scatter ? std::popcount(head >> countShift & 0xffff)
				   : head >> countShift & 0x3f);
}

uint32_t &destinationRecord(Words task)
{
	for (size_t at = headerWords; at < task.size(); at += 1 + valuesOf(task[at]))
		if ((task[at] & (scatter | addressForm | registerMask)) ==
		    (addressForm | destinationBase / 4))
			return task[at];
	throw Error(ENOENT, "the task has no destination");
}

class ChainH14 : public BareFixture<Need::M2, Need::Disruptive>
{
protected:
	static constexpr size_t tasks = 3;

	/// The stream as it now is. Puts the good one back.
	ProgramRequest changed()
	{
		ProgramRequest request = job.programRequest();

		request.tasks.assign(chain.bytes().begin(), chain.bytes().end());
		chain = Chain(job.program());
		return request;
	}

	Status verdict() { return client.create(changed()); }

	Client client;
	Job job{ client, longChain(tasks) };
	Chain chain{ job.program() };
};

TEST_F(ChainH14, UnchangedStreamPasses)
{
	EXPECT_THAT(verdict(), Succeeds());
}

TEST_F(ChainH14, CountMustBeThatOfTheStream)
{
	for (const uint32_t count : { tasks - 1, tasks + 1 }) {
		ProgramRequest request = changed();

		request.fields.task_count = count;
		EXPECT_THAT(client.create(request), FailsWith(EINVAL)) << count;
	}
}

TEST_F(ChainH14, StreamMustNotBeCutShort)
{
	for (const size_t size : { size_t{ 8 }, size_t{ 16 }, size_t{ chain.offset(2) } + 8,
				   chain.bytes().size() - 4 }) {
		ProgramRequest request = changed();

		request.tasks.resize(size);
		EXPECT_THAT(client.create(request), FailsWith(EINVAL)) << size;
	}
}

TEST_F(ChainH14, TaskMustHoldItsHeaderAndFitTheStream)
{
	for (size_t task = 0; task < tasks; task++) {
		for (const uint32_t words : { 0, 7, 0x7ff }) {
			chain.patch(task, Field::TaskWords, words);
			EXPECT_THAT(verdict(), FailsWith(EINVAL)) << task << ": " << words;
		}
	}
}

TEST_F(ChainH14, RecordMustEndWithItsTask)
{
	for (size_t task = 0; task < tasks; task++) {
		destinationRecord(chain.words(task)) = 63 << countShift | 0x1900 / 4;
		EXPECT_THAT(verdict(), FailsWith(EINVAL)) << task;
	}
}

TEST_F(ChainH14, NoRecordReachesBeyondTheDatapath)
{
	for (const uint32_t form : { 1U << countShift, scatter | 1U << countShift,
				     addressForm | 1U << slotShift | 1U << countShift }) {
		destinationRecord(chain.words(1)) = form | registerMask;
		EXPECT_THAT(verdict(), FailsWith(EINVAL)) << std::hex << form;
	}
}

TEST_F(ChainH14, EverySlotMustBeDeclaredAndNoneIsTheStream)
{
	for (const uint32_t slot : { 0U, 20U, 32 + job.program().outputs()[0].index, 63U }) {
		uint32_t &record = destinationRecord(chain.words(1));

		record = (record & ~(0x3fU << slotShift)) | slot << slotShift;
		EXPECT_THAT(verdict(), FailsWith(EINVAL)) << slot;
	}
}

TEST_F(ChainH14, SlotOneNeedsConstants)
{
	Job conv(client, "conv");
	ProgramRequest request = conv.programRequest();

	request.fields.constants_handle = 0;
	request.fields.constants_size = 0;
	EXPECT_THAT(client.create(request), FailsWith(EINVAL));
}

/// Other event masks stall the firmware after the call.
TEST_F(ChainH14, EventMasksMustFitEachTasksPlace)
{
	for (size_t task = 0; task < tasks; task++) {
		chain.patch(task, Field::Events, 0x2a);
		EXPECT_THAT(verdict(), FailsWith(EINVAL)) << task;
	}
}

} // namespace

} // namespace ane::test
