// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What nobody knows about the hardware is a setting of the model. The driver passes under each.
#include "harness/fixture.h"

#include <algorithm>
#include <bit>
#include <random>

namespace ane::test
{

namespace
{

struct Question {
	std::string key;
	std::vector<std::string> answers;
};

using Questions = std::vector<Question>;
/// The number of an answer for each question.
using Choice = std::vector<size_t>;

/// Which combinations of answers have been chosen, for each group of so many questions.
class Meetings
{
public:
	Meetings(const Questions &questions, int together) : questions_(questions)
	{
		for (unsigned members = 0; members < 1U << questions.size(); members++) {
			if (std::popcount(members) != together)
				continue;

			Group &group = groups_.emplace_back();
			size_t combinations = 1;
			for (size_t i = 0; i < questions.size(); i++) {
				if (members >> i & 1) {
					group.members.push_back(i);
					combinations *= questions[i].answers.size();
				}
			}
			group.met.resize(combinations);
			left_ += combinations;
		}
	}

	bool complete() const { return !left_; }

	size_t newIn(const Choice &choice) const
	{
		return std::ranges::count_if(groups_, [&](const Group &group) {
			return !group.met[combination(group, choice)];
		});
	}

	void add(const Choice &choice)
	{
		left_ -= newIn(choice);
		for (Group &group : groups_)
			group.met[combination(group, choice)] = true;
	}

private:
	struct Group {
		std::vector<size_t> members;
		std::vector<bool> met;
	};

	size_t combination(const Group &group, const Choice &choice) const
	{
		size_t number = 0;

		for (const size_t i : group.members)
			number = number * questions_[i].answers.size() + choice[i];
		return number;
	}

	const Questions &questions_;
	std::vector<Group> groups_;
	size_t left_ = 0;
};

/// A few settings, picked greedily, among which any two answers meet; with --soak, any four.
std::vector<std::string> settingsFor(const Questions &questions)
{
	Meetings meetings(questions, options().soak ? 4 : 2);
	std::minstd_rand random(options().seed);
	std::vector<std::string> all;

	while (!meetings.complete()) {
		Choice best;
		size_t gain = 0;

		for (int tries = 0; tries < 100 || !gain; tries++) {
			Choice choice;

			for (const Question &question : questions)
				choice.push_back(random() % question.answers.size());
			if (const size_t fresh = meetings.newIn(choice); fresh > gain) {
				gain = fresh;
				best = choice;
			}
		}
		meetings.add(best);

		std::string &settings = all.emplace_back();
		for (size_t i = 0; i < best.size(); i++)
			settings += (i ? ";" : "") + questions[i].key + "=" +
				    questions[i].answers[best[i]];
	}
	std::printf("# %zu combinations of settings\n", all.size());
	return all;
}

using OpenQuestions = BareFixture<Need::Model>;

TEST_F(OpenQuestions, M1PassesUnderEverySetting)
{
	need(Need::M1);
	const Questions questions = {
		{ "fifo_depth", { "84", "4096" } },     { "fifo_full", { "drop", "stall" } },
		{ "read_ahead", { "0", "16384" } },     { "irq_storm", { "0", "1" } },
		{ "idle_lag_us", { "0", "500" } },      { "job_us", { "0", "2000" } },
		{ "retain_registers", { "0", "1" } },   { "event_id", { "task", "index" } },
		{ "fault_locks_engine", { "0", "1" } }, { "abort", { "accept", "ignore" } },
		{ "fetch_dart", { "0", "1", "2" } },
	};
	Peer chain(longChain(120));
	Peer table("sigmoid");

	for (const std::string &settings : settingsFor(questions)) {
		SCOPED_TRACE(settings);
		model.set(settings);
		ASSERT_THAT(chain.job.run(), MatchesReference());
		model.set("flood_events=200");
		ASSERT_THAT(table.job.submit(), MatchesReference());
		driver::powerOff();
		ASSERT_THAT(table.job.run(), MatchesReference());
		if (!driver::canCyclePower())
			continue;

		model.hangNextJob();
		ASSERT_THAT(runToDeadline(table.job), FailsWith(ETIMEDOUT));
		ASSERT_THAT(table.job.run(), MatchesReference());
		model.faultNextJob();
		ASSERT_THAT(chain.job.run(), FailsWith(EIO));
		ASSERT_THAT(table.job.run(), MatchesReference());
	}
}

TEST_F(OpenQuestions, M2PassesUnderEverySetting)
{
	need(Need::M2);
	need(Need::Recovery);
	const Questions questions = {
		{ "heap_bytes", { "0", "4194304" } },      { "boot_requests", { "1", "30" } },
		{ "firmware_us", { "0", "3000" } },        { "late_free", { "0", "1" } },
		{ "fault_outcome", { "hang", "finish" } }, { "rvbar", { "latched", "clear" } },
		{ "read_ahead", { "0", "16384" } },        { "job_us", { "0", "2000" } },
	};

	for (const std::string &settings : settingsFor(questions)) {
		SCOPED_TRACE(settings);
		ASSERT_THAT(driver::unbind(), Succeeds());
		model.set(settings);
		ASSERT_THAT(driver::bind(), Succeeds());

		Peer table("sigmoid");
		ASSERT_THAT(table.job.run(), MatchesReference());
		ASSERT_THAT(Peer(longChain(3)).job.run(), MatchesReference());
		{
			// A fault that hangs the call is only seen at the deadline.
			const driver::Deadline deadline(1000);

			model.faultNextJob();
			ASSERT_THAT(table.job.run(), FailsWith(EIO));
		}
		ASSERT_THAT(table.job.run(), MatchesReference());
		ASSERT_EQ(model.count(ANE_COUNTER_FIRMWARE_LOST_PAGES), 0U);
	}
	ASSERT_THAT(driver::unbind(), Succeeds());
	model.restore();
	ASSERT_THAT(driver::bind(), Succeeds());
}

class BringUp : public BareFixture<Need::M1, Need::Disruptive>
{
protected:
	BringUp() { driver::reload({ "bringup=1" }); }

	void TearDown() override
	{
		BareFixture::TearDown();
		driver::reload();
	}
};

TEST_F(BringUp, TaintsDropsIsolationAndGivesRightAnswers)
{
	const Client first;
	const Client second;

	EXPECT_TRUE(readNumber("/proc/sys/kernel/tainted") & taintedByUser);
	EXPECT_FALSE(first.info().features & DRM_ANE_FEATURE_ISOLATION);
	for (const Workload &each :
	     { workload("add"), workload("conv"), workload("concat"), longChain(40) }) {
		EXPECT_THAT(Job(first, each).submit(), MatchesReference()) << each.name;
		EXPECT_THAT(Job(second, each).run(), MatchesReference()) << each.name;
		driver::powerOff();
	}
	if (!driver::canCyclePower())
		return;

	Job hang(first, hanging());
	EXPECT_THAT(runToDeadline(hang), FailsWith(ETIMEDOUT));
	EXPECT_THAT(Job(first, faulting()).submit(), FailsWith(EIO));
	EXPECT_THAT(Job(second, "add").submit(), MatchesReference());
}

} // namespace

} // namespace ane::test
