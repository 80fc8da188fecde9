// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Runs the groups of measurements that are named, and prints a line of "key value" for each figure.

#include "groups.h"
#include "meter.h"

#include <ane/error.h>
#include <ane/text.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>

#include <fmt/format.h>

namespace ane::bench
{

namespace
{

struct Group {
	std::string_view name;
	void (*measure)();
};

constexpr std::array groups{
	Group{ "method", measureKnownLoads }, Group{ "calls", measureCalls },
	Group{ "polling", measurePolling },   Group{ "delay", measureDelay },
	Group{ "flushes", measureFlushes },   Group{ "queues", measureQueues },
	Group{ "loading", measureLoading },   Group{ "packing", measurePacking },
	Group{ "scaling", measureScaling },   Group{ "users", measureUsers },
	Group{ "programs", measurePrograms },
};

/// Held back until the group ends, since the guest's clock leaps while it waits for the host.
std::string figures;

void run(std::string_view name)
{
	const auto *group = std::ranges::find(groups, name, &Group::name);

	if (group == groups.end())
		throw Error(ENOENT, "there is no such group");

	settle();
	group->measure();
	model.restore();

	fmt::print("{}", std::exchange(figures, {}));
	std::fflush(stdout);
}

} // namespace

void report(const std::string &key, double value)
{
	figures += fmt::format("{} {}\n", key, value);
}

} // namespace ane::bench

int main(int argc, char **argv)
{
	const char *step = "setting up";

	if (argc < 2) {
		fmt::print(stderr, "usage: ane_bench GROUP...\nIt is run by `make bench`.\n");
		return 2;
	}

	try {
		ane::bench::Meter::setUp();
		for (int i = 1; i < argc; i++) {
			step = argv[i];
			ane::bench::run(step);
		}
	} catch (const std::exception &error) {
		fmt::print(stderr, "ane_bench: {}: {}\n", ane::printable(step), error.what());
		return 1;
	}
	return 0;
}
