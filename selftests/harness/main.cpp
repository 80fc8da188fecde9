// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Runs the tests as a kselftest: KTAP on standard output, and kselftest's exit codes.
#include "options.h"

#include "support/driver.h"
#include "support/job.h"

#include <ane/text.h>

#include <gtest/gtest.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <iterator>
#include <sstream>

namespace ane::test
{

namespace
{

enum Exit {
	Pass = 0,
	Fail = 1,
	Skip = 4,
};

constexpr const char *usage = R"(Tests the ane driver, and prints the results as KTAP.

  --soak          Full counts in place of small ones.
  --disruptive    Also run tests that hang or fault the engine, send hostile
                  tasks, unbind the driver or suspend the machine. They can
                  crash a Mac. On the rig they always run.
  --until-reboot  Also run tests that leave the engine wedged until a reboot.
  --seed=N        Another seed for inputs and random choices (default 1).
  --jobs=N        How many jobs the storm runs (default 300, or 10000 with
                  --soak).

GoogleTest's flags work too, such as --gtest_filter and --gtest_list_tests.
ANE_SELFTEST_FLAGS may hold any of these. ANE_CORPUS names a corpus to run.
)";

Options chosen;

bool parseNumber(std::string_view flag, std::string_view name, uint32_t &value)
{
	if (!flag.starts_with(name))
		return false;
	const auto result = std::from_chars(flag.begin() + name.size(), flag.end(), value);
	return result.ec == std::errc() && result.ptr == flag.end();
}

bool parseFlag(std::string_view flag)
{
	if (flag == "--soak")
		return chosen.soak = true;
	if (flag == "--disruptive")
		return chosen.disruptive = true;
	if (flag == "--until-reboot")
		return chosen.untilReboot = true;
	return parseNumber(flag, "--seed=", chosen.seed) ||
	       parseNumber(flag, "--jobs=", chosen.jobs);
}

void printDiagnostic(const std::string &text)
{
	std::istringstream lines(text);

	for (std::string line; std::getline(lines, line);)
		std::printf("# %s\n", line.c_str());
}

class KtapListener : public testing::EmptyTestEventListener
{
	void OnTestIterationStart(const testing::UnitTest &all, int /*iteration*/) override
	{
		number_ = 0;
		std::printf("KTAP version 1\n1..%d\n", all.test_to_run_count());
		std::printf("# T%x, seed %u\n", driver::info().chip, chosen.seed);
	}

	void OnTestStart(const testing::TestInfo & /*test*/) override { seedInputs(chosen.seed); }

	void OnTestPartResult(const testing::TestPartResult &part) override
	{
		if (part.skipped())
			skipReason_ = part.message();
		else if (part.failed() && part.file_name())
			printDiagnostic(baseName(part.file_name()) + ":" +
					std::to_string(part.line_number()) + ": " + part.message());
		else if (part.failed())
			printDiagnostic(part.message());
	}

	void OnTestEnd(const testing::TestInfo &test) override
	{
		const testing::TestResult &result = *test.result();

		if (result.elapsed_time() >= 1000)
			printDiagnostic("took " + std::to_string(result.elapsed_time()) + " ms");
		std::printf("%s %d %s.%s", result.Failed() ? "not ok" : "ok", ++number_,
			    test.test_suite_name(), test.name());
		if (result.Skipped())
			std::printf(" # SKIP %s", skipReason_.c_str());
		std::printf("\n");
	}

	void OnTestIterationEnd(const testing::UnitTest &all, int /*iteration*/) override
	{
		std::printf("# Totals: pass:%d fail:%d xfail:0 xpass:0 skip:%d error:0\n",
			    all.successful_test_count(), all.failed_test_count(),
			    all.skipped_test_count());
	}

	int number_ = 0;
	std::string skipReason_;
};

/// The device of an enabled engine in the device tree, with or without a driver. Empty if none.
/// A container hides the tree itself, but not what uevent says of it.
std::string describedEngine()
{
	for (const std::string &file : glob("/sys/bus/platform/devices/*/uevent")) {
		std::istringstream lines(readFile(file));

		for (std::string line; std::getline(lines, line);) {
			if (line.starts_with("OF_COMPATIBLE_") &&
			    line.find("=apple,") != std::string::npos &&
			    (line.ends_with(",ane") || line.ends_with("-ane")))
				return baseName(file.substr(0, file.rfind('/')));
		}
	}
	return {};
}

/// The only reasons to skip are a machine with no engine, and a device that is closed to this user.
Exit checkDevice()
{
	try {
		driver::info();
		return Pass;
	} catch (const Error &error) {
		const std::string engine = describedEngine();

		std::printf("KTAP version 1\n");
		if (error.code() == EACCES) {
			std::printf("1..0 # SKIP %s\n", error.what());
			return Skip;
		}
		if (engine.empty()) {
			std::printf("1..0 # SKIP the device tree has no enabled Neural Engine\n");
			return Skip;
		}
		std::printf("1..1\nnot ok 1 device # the device tree has %s, but %s\n",
			    engine.c_str(), error.what());
		return Fail;
	}
}

/// The flags of the environment come first, so that those of the command line win.
std::vector<std::string> allArguments(int argc, char **argv)
{
	const char *environment = std::getenv("ANE_SELFTEST_FLAGS");
	std::istringstream words(environment ? environment : "");
	std::vector<std::string> arguments = { argv[0] };

	arguments.insert(arguments.end(), std::istream_iterator<std::string>(words), {});
	arguments.insert(arguments.end(), argv + 1, argv + argc);
	return arguments;
}

/// Returns the flags that are not GoogleTest's.
std::vector<std::string> initGoogleTest(std::vector<std::string> arguments)
{
	std::vector<char *> pointers(arguments.size() + 1);
	auto count = static_cast<int>(arguments.size());

	std::ranges::transform(arguments, pointers.begin(),
			       [](std::string &argument) { return argument.data(); });
	testing::InitGoogleTest(&count, pointers.data());
	return { pointers.begin() + 1, pointers.begin() + count };
}

int run(int argc, char **argv)
{
	const std::vector<std::string> arguments = allArguments(argc, argv);

	// A forked child must not inherit output that is still buffered.
	std::setvbuf(stdout, nullptr, _IOLBF, 0);
	if (std::ranges::count(arguments, "--help")) {
		std::fputs(usage, stdout);
		return Pass;
	}

	for (const std::string &flag : initGoogleTest(arguments)) {
		if (!parseFlag(flag)) {
			std::fprintf(stderr, "%s: bad flag %s; see --help\n", argv[0],
				     printable(flag).c_str());
			return Fail;
		}
	}
	if (GTEST_FLAG_GET(list_tests))
		return RUN_ALL_TESTS();
	if (const Exit verdict = checkDevice(); verdict != Pass)
		return verdict;

	testing::UnitTest &all = *testing::UnitTest::GetInstance();
	delete all.listeners().Release(all.listeners().default_result_printer());
	all.listeners().Append(new KtapListener);
	if (RUN_ALL_TESTS())
		return Fail;
	return all.successful_test_count() ? Pass : Skip;
}

} // namespace

const Options &options()
{
	return chosen;
}

} // namespace ane::test

int main(int argc, char **argv)
{
	return ane::test::run(argc, argv);
}
