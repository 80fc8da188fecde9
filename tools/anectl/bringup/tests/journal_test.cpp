// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What a journal gives back after each way of ending, and what the plan and the list of failed
// forms make of it.
#include "../form_memory.h"
#include "../journal.h"
#include "../plan.h"
#include "../report.h"

#include <flushes.h>
#include <helpers.h>
#include <host.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include <gmock/gmock.h>
#include <sys/resource.h>

namespace anectl::bringup
{
namespace
{

using testing::HasSubstr;
using testing::ThrowsMessage;

class Tries : public testing::Test
{
protected:
	/// Another use of the command.
	const History &start(const std::string &boot, const std::string &version = "1",
			     const std::string &machine = "mine")
	{
		journal.emplace(Journal::Places{ report, copy }, machine);
		journal->beginRun({ .boot = boot,
				    .versions = { { "anectl", version } },
				    .retry = wishes.retry });
		return journal->history();
	}

	void take(const Step &step, End end, Mode mode = Mode::Default)
	{
		journal->begin(step.name, mode, step.forms);
		if (end != End::Running)
			journal->end({ end, "", "{}", step.forms }, 1, {}, {});
	}

	static std::string textOf(const std::string &path) { return readFile(path, 1 << 20); }

	const ane::Folder folder;
	std::string report = folder / "report.json";
	const std::string beside = report + ".journal";
	const std::string copy = folder / "copy";
	const std::string list = folder / "failed-forms";
	const Chip &m1 = *Chip::find("t8103");
	const Step addition{ "addition", Kind::Addition, {} };
	const Step idle{ "idle", Kind::Addition, {} };
	const Step pool{ "form/pool", Kind::Jobs, {}, { { "pool" } } };
	Wishes wishes;
	std::optional<Journal> journal;
};

TEST_F(Tries, AStepWithNoEndIsAResetOnlyInAnotherBoot)
{
	start("a");
	take(pool, End::Running);
	EXPECT_EQ(start("a").attempts.back().result.end, End::Interrupted);
	take(pool, End::Running);
	EXPECT_EQ(start("b").attempts.back().result.end, End::Reset);
	EXPECT_EQ(start("b").attempts.front().result.end, End::Interrupted);
}

TEST_F(Tries, AJournalThatIsCutAnywhereGivesItsWholeRecords)
{
	start("a");
	take(addition, End::Passed);
	const size_t passed = textOf(beside).size();
	take(pool, End::Running);
	const std::string whole = textOf(beside);

	for (const size_t size : { size_t{ 0 }, size_t{ 9 }, whole.find('\n') + 1, passed - 9,
				   passed, whole.size() - 2, whole.size() }) {
		// A file system may keep a file's new length without its new bytes.
		for (const std::string &tail : { std::string(), std::string("\0\0\n", 3) }) {
			std::filesystem::remove(copy);
			std::ofstream(beside) << whole.substr(0, size) << tail;

			const History &history = start("b");
			EXPECT_EQ(history.passed("addition"), size >= passed) << size;
			EXPECT_EQ(history.harmed("form/pool"), size == whole.size()) << size;
		}
	}
}

TEST_F(Tries, DamageInTheMiddleIsRefusedAndLeftAlone)
{
	start("a");
	take(addition, End::Passed);
	const std::string whole = textOf(beside);

	for (const std::string &bad : { std::string("{\"begin\":7}"), std::string(100000, '[') }) {
		const std::string damaged =
			std::string(whole).insert(whole.find('\n') + 1, bad + '\n');

		std::ofstream(beside) << damaged;
		EXPECT_THAT([&] { start("b"); },
			    ThrowsMessage<ane::Error>(HasSubstr("line 2 of " + beside)));
		EXPECT_EQ(textOf(beside), damaged);
	}
}

TEST_F(Tries, AnotherMachinesFilesAreKeptAndNotBelieved)
{
	start("a", "1", "theirs");
	take(pool, End::Running);
	std::ofstream(report) << "their report";
	const std::string theirs = textOf(beside);

	EXPECT_TRUE(start("b").attempts.empty());
	EXPECT_EQ(textOf(beside + ".old"), theirs);
	EXPECT_EQ(textOf(report + ".old"), "their report");
	EXPECT_EQ(journal->notes().size(), 2U);
}

TEST_F(Tries, TheMachinesCopyServesIfAResetTakesTheReportsFolder)
{
	start("a");
	take(addition, End::Passed);
	take(pool, End::Running);
	std::filesystem::remove(beside);

	const History &history = start("b");
	EXPECT_TRUE(history.passed("addition") && history.harmed("form/pool"));
}

TEST_F(Tries, NewVersionsOrANewReportKeepOnlyTheHarm)
{
	start("a");
	take(addition, End::Passed);
	take(pool, End::Hung);
	EXPECT_FALSE(start("a", "2").passed("addition"));
	take(addition, End::Passed);
	journal->endRun("{}", true);
	EXPECT_TRUE(start("a", "2").passed("addition"));
	journal->endRun("{}", true);

	report += "2";
	EXPECT_FALSE(start("a", "2").passed("addition"));
	EXPECT_TRUE(journal->history().harmed("form/pool"));
}

TEST_F(Tries, AFullDiskIsNoReset)
{
	rlimit usual{};

	start("a");
	take(pool, End::Running);
	getrlimit(RLIMIT_FSIZE, &usual);
	const rlimit full = { textOf(beside).size() + 5, usual.rlim_max };
	std::signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &full);
	EXPECT_THROW(journal->end({ End::Passed }, 1, {}, {}), ane::Error);
	journal->abandon();
	setrlimit(RLIMIT_FSIZE, &usual);
	EXPECT_TRUE(start("b").attempts.empty());
}

TEST_F(Tries, AFormCountsAsFailedFromBeforeItsStepUntilItPasses)
{
	const History &history = start("a");
	FormMemory memory(list, history, std::array{ pool });
	const auto listedAfter = [&](End end, Mode mode = Mode::Default) {
		memory.suspect(pool);
		EXPECT_EQ(ane::readFailedForms(list).size(), 1U);
		take(pool, end, mode);
		memory.settle(pool, history);

		const std::vector<ane::FailedForm> forms = ane::readFailedForms(list);
		return forms.empty() ? "" : forms[0].what;
	};

	EXPECT_EQ(listedAfter(End::Interrupted), "");
	EXPECT_EQ(listedAfter(End::Failed), "");
	EXPECT_EQ(listedAfter(End::Wrong), "gave a wrong result");
	EXPECT_EQ(listedAfter(End::Passed, Mode::Plain), "gave a wrong result");
	EXPECT_EQ(listedAfter(End::Interrupted), "gave a wrong result");
	EXPECT_EQ(listedAfter(End::Passed), "");
}

TEST_F(Tries, ALostOrDamagedListComesBackFromTheJournal)
{
	start("a");
	take(pool, End::Running);
	std::ofstream(list) << "damaged\n";

	const FormMemory memory(list, start("b"), std::array{ pool });
	EXPECT_THAT(ane::readFailedForms(list),
		    testing::ElementsAre(ane::FailedForm{ "pool", ane::Evidence::Inferred,
							  "form/pool", "caused a reset" }));
}

TEST_F(Tries, HarmIsRepeatedOnlyOnRequestAndOnceWithThePlainSequences)
{
	const Plan plan(m1, start("a"), wishes);

	take(pool, End::Wrong);
	EXPECT_TRUE(plan.isDue(pool, Mode::Default));
	take(pool, End::Hung);
	EXPECT_FALSE(plan.isDue(pool, Mode::Default));
	EXPECT_TRUE(plan.plainTellsMore(pool));
	EXPECT_FALSE(Plan(*Chip::find("t8112"), journal->history(), wishes).plainTellsMore(pool));
	take(pool, End::Passed, Mode::Plain);
	EXPECT_FALSE(plan.plainTellsMore(pool));

	wishes.retry = { "for" };
	EXPECT_FALSE(plan.isDue(pool, Mode::Default));
	wishes.retry = { "form" };
	EXPECT_TRUE(plan.isDue(pool, Mode::Default));
}

TEST_F(Tries, TheSameCommandGoesOnAfterARetryThatReset)
{
	start("a");
	take(pool, End::Running);
	wishes.retry = { "all" };
	ASSERT_TRUE(Plan(m1, start("b"), wishes).isDue(pool, Mode::Default));
	take(addition, End::Passed);
	take(pool, End::Running);

	const Plan resumed(m1, start("c"), wishes);
	EXPECT_TRUE(resumed.isBarred(pool, Mode::Default));
	EXPECT_FALSE(resumed.isDue(addition, Mode::Default));
	EXPECT_TRUE(resumed.plainTellsMore(pool));
	take(pool, End::Running, Mode::Plain);

	const Plan again(m1, start("d"), wishes);
	EXPECT_TRUE(again.isBarred(pool, Mode::Default));
	EXPECT_FALSE(again.plainTellsMore(pool));
	journal->endRun("null", true);

	EXPECT_TRUE(Plan(m1, start("d"), wishes).isDue(pool, Mode::Default));
}

TEST_F(Tries, TheReportHasTheResultsOfStepsThatOnlyThePlainSequencesTook)
{
	const std::array steps = { addition, pool };
	const Report written{ m1, start("a"), steps, {} };

	take(addition, End::Faulted);
	take(addition, End::Passed, Mode::Plain);
	take(pool, End::Hung, Mode::Plain);
	EXPECT_THAT(written.problems(), testing::ElementsAre(HasSubstr("addition: faulted"),
							     HasSubstr("form/pool: hung")));
}

TEST_F(Tries, ATraceThatLacksAStepIsNotCalledTheSame)
{
	const Step nodes{ "nodes", Kind::Setup, {} };
	const std::array steps = { nodes, addition };
	const Report written{ *Chip::find("t6021"), start("a"), steps, {} };

	journal->begin(nodes.name, Mode::Default, {});
	journal->end({ End::Passed }, 1, {}, Lines());
	EXPECT_THAT(written.toJson(), HasSubstr(R"("result": "same")"));
	take(addition, End::Passed);
	EXPECT_THAT(written.toJson(), HasSubstr(R"("result": "partial")"));
}

TEST_F(Tries, FlushesAreNotPutOffMeanwhile)
{
	const std::string parameter = folder / "flush_interval";

	std::ofstream(parameter) << "1000\n";
	{
		const PromptFlushes flushes(parameter);
		const PromptFlushes ofAnotherKernel(list);

		EXPECT_EQ(textOf(parameter), "0");
	}
	EXPECT_EQ(textOf(parameter), "1000");
	EXPECT_FALSE(exists(list));
}

TEST_F(Tries, JobsGoOnInAModeThatCanAdd)
{
	const Plan plan(m1, start("a"), wishes);

	take(addition, End::Hung);
	take(idle, End::Hung);
	EXPECT_EQ(plan.modeFor(pool), std::nullopt);
	take(idle, End::Passed, Mode::Plain);
	EXPECT_EQ(plan.modeFor(pool), Mode::Plain);
	take(idle, End::Passed);
	EXPECT_EQ(plan.modeFor(pool), Mode::Default);
}

} // namespace
} // namespace anectl::bringup
