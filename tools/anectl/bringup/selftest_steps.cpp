// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The selftests that are safe on silicon and that use the engine or its interface, in groups, so
// that a reset in one leaves the others to be tried.
#include "steps.h"

#include <host.h>
#include <json.h>

#include <fmt/format.h>

#include <sstream>

namespace anectl::bringup
{
namespace
{

struct TestGroup {
	const char *name;
	const char *program;
	/// As --gtest_filter takes it.
	const char *tests;
	bool onlyM1 = false;
};

constexpr auto testGroups = std::to_array<TestGroup>({
	{ "interface", "ane_interface", "Query.*:Buffers.*:Programs.*:Running.*" },
	{ "submit", "ane_interface", "Submit.*-*.Signal*", true },
	{ "workloads", "ane_jobs",
	  "Workloads.GiveTheRightAnswerBy*:Workloads.Alternate*:TaskEvents.Apples*:"
	  "Completion.EveryTask*" },
	{ "fences", "ane_jobs", "Syncobjs.*:Queue.*:Pipeline.*" },
	{ "sharing", "ane_jobs", "Sharing.*:ReadOnly.*-*AboveFourGiB" },
	{ "power", "ane_jobs", "Power.JobAfter*:Power.JobsRace*:Power.Buffers*:Power.LastClient*",
	  true },
});

constexpr size_t mostQuotedLines = 60;

/// Where the packages put it, and where kselftest's own layout has it.
std::string findSelftest(const std::string &program)
{
	const std::string self = realPath("/proc/self/exe");

	for (const std::string &prefix :
	     { self.substr(0, self.rfind('/')) + "/..", std::string("/usr") })
		for (const char *folder : { "ane/kselftests", "kselftests" })
			if (std::string path = fmt::format("{}/libexec/{}/drivers/accel/ane/{}",
							   prefix, folder, program);
			    exists(path))
				return path;
	return program;
}

Result runGroup(const TestGroup &group)
{
	// It could ask for the tests that crash a Mac.
	unsetenv("ANE_SELFTEST_FLAGS");
	const Outcome outcome = execute(
		{ { findSelftest(group.program), std::string("--gtest_filter=") + group.tests } });
	std::istringstream lines(outcome.output);
	std::map<std::string, unsigned> counts;
	std::string quoted;
	size_t quotedLines = 0;

	if (outcome.notInstalled())
		return { End::Skipped,
			 fmt::format("{} is not installed. It is in the package of the "
				     "driver's tests",
				     group.program) };
	for (std::string line; std::getline(lines, line);) {
		if (line.starts_with("ok "))
			counts[line.find("# SKIP") == std::string::npos ? "passed" : "skipped"]++;
		else if (!line.starts_with("KTAP ") && !line.starts_with("1..") &&
			 !line.starts_with("# T") && !line.starts_with("# took") &&
			 quotedLines++ < mostQuotedLines)
			quoted += '\n' + line;
		counts["failed"] += line.starts_with("not ok ");
	}

	const bool passed = outcome.succeeded() && counts["passed"] > 0;
	std::string detail = fmt::format("{} passed, {} failed, {} did not apply", counts["passed"],
					 counts["failed"], counts["skipped"]);
	Json facts = Json::object();

	if (!passed)
		detail += fmt::format(", and {} ended with status {}{}", group.program,
				      outcome.status, quoted);
	for (const auto &[name, count] : counts)
		facts.set("tests_" + name, count);
	return { passed ? End::Passed : End::Failed, detail, facts.dump() };
}

} // namespace

std::vector<Step> selftestSteps(ane::Generation generation)
{
	std::vector<Step> steps;

	for (const TestGroup &group : testGroups)
		if (!group.onlyM1 || generation == ane::Generation::H13)
			steps.push_back({ std::string("selftests/") + group.name, Kind::Jobs,
					  [&group](const Site &) { return runGroup(group); } });
	return steps;
}

} // namespace anectl::bringup
