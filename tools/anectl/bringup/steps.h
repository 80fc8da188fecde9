// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The steps of bring-up. Each runs in a process of its own, and may throw.
#pragma once

#include "engine.h"
#include "tracer.h"

#include <failed_forms.h>

namespace anectl::bringup
{

/// What a step may use.
struct Site {
	const Chip &chip;
	Mode mode;
	const Tracer &tracer;
	/// The forms that the step must do without.
	std::vector<ane::FailedForm> avoided;
};

enum class Kind {
	/// It runs no job, and every later step needs it.
	Setup,
	/// One of the two additions. If neither passes, no other job is tried.
	Addition,
	Jobs,
	/// Taken only if asked for.
	Optional,
};

struct Step {
	/// Such as "idle" or "form/max-pool/inferred".
	std::string name;
	Kind kind;
	std::function<Result(const Site &)> take;
	/// The form that it tries, if that is all that it does.
	std::vector<ane::FormUse> forms = {};

	/// These few are short, are traced, and are taken once in each boot.
	bool isBasic() const { return kind == Kind::Setup || kind == Kind::Addition; }
	/// By its name, that of a group such as "form", or "all".
	bool matches(std::string_view pattern) const;
};

/// From the least risk to the most.
std::vector<Step> ladder(const Chip &chip);

/// Not on the ladder: it loads the driver again, in the mode of its attempt.
Step reloadStep();
void reloadDriver(const Chip &chip, Mode mode);

std::vector<Step> selftestSteps(ane::Generation generation);
/// The forms, the timings and the network.
std::vector<Step> modelSteps(ane::Generation generation);

ane::Device openEngine();

} // namespace anectl::bringup
