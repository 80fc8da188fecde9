// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "history.h"

#include <algorithm>

namespace anectl::bringup
{
namespace
{

template <typename Test>
const Attempt *latestOf(const std::vector<Attempt> &attempts, std::string_view step, Mode mode,
			Test test)
{
	const auto found =
		std::find_if(attempts.rbegin(), attempts.rend(), [&](const Attempt &each) {
			return each.step == step && each.mode == mode && test(each);
		});

	return found == attempts.rend() ? nullptr : &*found;
}

} // namespace

void History::add(Run run)
{
	if (!attempts.empty() && attempts.back().result.end == End::Running) {
		Result &result = attempts.back().result;
		const bool sameBoot = run.boot == runs.back().boot;

		result.end = sameBoot ? End::Interrupted : End::Reset;
		result.detail = sameBoot ? "anectl was killed"
					 : "the machine reset or froze during this step";
	}
	if (!runs.empty() && (run.afresh || run.versions != runs.back().versions))
		firstRun_ = runs.size();

	const bool cutShort = !attempts.empty() && inThisRun(attempts.back()) &&
			      !runs.back().finished && isHarmful(attempts.back().result.end);
	if (!cutShort || run.retry != runs.back().retry)
		firstRetry_ = runs.size();
	runs.push_back(std::move(run));
}

bool History::retried(std::string_view step, Mode mode) const
{
	const Attempt *found = standing(step, mode);

	return found && found->run >= firstRetry_ && !inThisRun(*found);
}

const Attempt *History::standing(std::string_view step, Mode mode) const
{
	const Attempt *found = latestOf(attempts, step, mode, [](const Attempt &each) {
		return each.result.end != End::Interrupted && each.result.end != End::Running;
	});

	return found && (counts(*found) || isHarmful(found->result.end)) ? found : nullptr;
}

bool History::passed(std::string_view step, Mode mode) const
{
	const Attempt *found = standing(step, mode);

	return found && found->result.end == End::Passed;
}

bool History::harmed(std::string_view step, Mode mode) const
{
	const Attempt *found = standing(step, mode);

	return found && isHarmful(found->result.end);
}

const Attempt *History::judgement(std::string_view step) const
{
	const auto decides = [](const Attempt &each) {
		return each.result.end == End::Passed || blamesEngine(each.result.end);
	};
	const Attempt *found = latestOf(attempts, step, Mode::Default, decides);

	return found ? found : latestOf(attempts, step, Mode::Plain, decides);
}

const Attempt *History::traced(std::string_view step) const
{
	return latestOf(attempts, step, Mode::Default,
			[&](const Attempt &each) { return each.trace && counts(each); });
}

bool History::inThisBoot(const Attempt &attempt) const
{
	return runs[attempt.run].boot == runs.back().boot;
}

} // namespace anectl::bringup
