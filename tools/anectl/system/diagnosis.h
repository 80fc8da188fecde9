// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What "anectl doctor" finds, as data.
#pragma once

#include <json.h>

#include <string>
#include <vector>

namespace anectl
{

/// Bring-up keeps this for doctor: one line that names the steps that it has not got past.
inline constexpr const char *failedStepsPath = "/var/lib/ane/failed-steps";

enum class Verdict {
	Ok,
	/// Worth knowing, but nothing is wrong.
	Note,
	/// A container hides what the check needs.
	Unknown,
	/// Something is wrong, but it does not stop the engine.
	Warning,
	Problem,
};

const char *toString(Verdict verdict);

struct Finding {
	Verdict verdict;
	std::string detail;
	/// A command line. If it is empty, the detail says what to do.
	std::string fix = {};
	/// Such as "overlay".
	std::string check = {};
};

struct Diagnosis {
	/// In order, up to the first problem.
	std::vector<Finding> findings;

	/// Null if there is none.
	const Finding *problem() const;
	bool has(Verdict verdict) const;
	/// All of "anectl doctor --json".
	Json toJson() const;
};

/// Changes nothing, runs no job and leaves an idle engine off. Neither this nor systemFacts()
/// reports a user's name, a host's name or a serial number.
Diagnosis diagnose();

/// The board, the versions and the driver's parameters.
Json systemFacts();

} // namespace anectl
