// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What it costs to wipe the engine each time that its user changes.

#include "support/users.h"
#include "groups.h"
#include "meter.h"
#include "subject.h"

#include <array>

namespace ane::bench
{

namespace
{

constexpr unsigned turns = 50;

/// Two files run one blocking job each, in turn, for the given users.
Usage takeTurns(std::array<Subject, 2> &subjects, const std::array<uid_t, 2> &users)
{
	const auto round = [&] {
		for (size_t i = 0; i < subjects.size(); i++) {
			const test::ActingAs acting(users[i]);

			subjects[i].run();
		}
	};

	round();
	const Usage usage = measure([&] {
		for (unsigned turn = 0; turn < turns; turn++)
			round();
	});
	for (Subject &subject : subjects)
		subject.verify();
	return usage;
}

} // namespace

void measureUsers()
{
	std::array<Subject, 2> subjects;

	setJobTime(200);

	const Usage one = takeTurns(subjects, { test::alice, test::alice });
	const Usage two = takeTurns(subjects, { test::alice, test::bob });
	const auto extra = [&](double Usage::*figure) {
		return (two.*figure - one.*figure) / (turns * subjects.size());
	};

	report("users.time", extra(&Usage::nanoseconds) / 1000);
	report("users.instructions", extra(&Usage::instructions));
}

} // namespace ane::bench
