// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A loop of as many programs as a base M2's firmware holds, and of one more.

#include "groups.h"
#include "meter.h"
#include "subject.h"

#include <deque>

namespace ane::bench
{

namespace
{

double millisecondsForEachJob(unsigned programs)
{
	constexpr unsigned firstRounds = 3;
	constexpr unsigned rounds = 16;
	std::deque<Subject> subjects;
	const auto loop = [&](unsigned times) {
		for (unsigned round = 0; round < times; round++) {
			for (Subject &subject : subjects)
				subject.run();
		}
	};

	while (subjects.size() < programs)
		subjects.emplace_back(test::addScalar(1.0 + static_cast<double>(subjects.size())));
	loop(firstRounds);

	const Usage usage = measure([&] { loop(rounds); });
	for (Subject &subject : subjects)
		subject.verify();
	return usage.nanoseconds / (rounds * programs) / 1e6;
}

} // namespace

/// With the model's own times for jobs and commands, since an eviction is mostly waiting.
void measurePrograms()
{
	report("programs.eight", millisecondsForEachJob(8));
	report("programs.nine", millisecondsForEachJob(9));
}

} // namespace ane::bench
