// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "plan.h"

#include <algorithm>

namespace anectl::bringup
{
namespace
{

bool matchesAny(const Step &step, const std::vector<std::string> &patterns)
{
	return std::ranges::any_of(
		patterns, [&](const std::string &pattern) { return step.matches(pattern); });
}

} // namespace

bool Plan::retries(const Step &step, Mode mode) const
{
	return matchesAny(step, wishes_.retry) && !history_.retried(step.name, mode);
}

bool Plan::wants(const Step &step) const
{
	if (step.kind == Kind::Optional)
		return wishes_.sleep || std::ranges::count(wishes_.only, step.name) ||
		       std::ranges::count(wishes_.retry, step.name);
	return step.isBasic() || wishes_.only.empty() || matchesAny(step, wishes_.only);
}

bool Plan::isBarred(const Step &step, Mode mode) const
{
	return history_.harmed(step.name, mode) && !retries(step, mode);
}

bool Plan::isDue(const Step &step, Mode mode) const
{
	return !isBarred(step, mode) && (retries(step, mode) || !history_.passed(step.name, mode));
}

bool Plan::isDueInThisBoot(const Step &step) const
{
	return step.isBasic() && history_.passed(step.name) &&
	       !history_.inThisBoot(*history_.standing(step.name));
}

std::optional<Mode> Plan::modeFor(const Step &step) const
{
	for (const Mode mode : { Mode::Default, Mode::Plain })
		if (step.isBasic() || history_.passed("addition", mode) ||
		    history_.passed("idle", mode))
			return mode;
	return {};
}

bool Plan::plainTellsMore(const Step &step) const
{
	const Attempt *failure = history_.standing(step.name);
	const Attempt *plain = history_.standing(step.name, Mode::Plain);

	if (generationOf(chip_) != ane::Generation::H13 || step.kind == Kind::Setup || !failure ||
	    failure->result.end == End::Passed || failure->result.end == End::Skipped)
		return false;
	// The second addition would only cost another boot.
	if (step.name == "idle" && history_.harmed("addition", Mode::Plain))
		return false;
	return !isBarred(step, Mode::Plain) && (!plain || plain < failure);
}

} // namespace anectl::bringup
