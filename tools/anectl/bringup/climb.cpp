// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "climb.h"

#include <diagnosis.h>
#include <host.h>

#include <ane/text.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>

namespace anectl::bringup
{
namespace
{

constexpr size_t nameColumn = 46;
constexpr size_t resultColumn = 9;
constexpr size_t mostNoted = 4;

std::vector<Step> stepsFor(const Chip &chip, const Plan &plan, const History &history)
{
	std::vector<Step> steps = ladder(chip);

	std::erase_if(steps, [&](const Step &step) {
		return step.kind == Kind::Optional && !plan.wants(step) &&
		       !history.standing(step.name);
	});
	return steps;
}

void sayName(const Step &step, Mode mode)
{
	const std::string name = step.name + (mode == Mode::Plain ? " (bringup=1)" : "");

	say(fmt::format("{:{}} ", name, nameColumn));
}

void sayResult(const Result &result, std::string_view remark = "")
{
	std::string text = fmt::format("{:{}}", toString(result.end), resultColumn - 1);
	std::string_view rest = result.detail;

	for (size_t indent = 1; indent == 1 || !rest.empty();
	     indent = nameColumn + resultColumn + 1) {
		const std::string_view line = rest.substr(0, rest.find('\n'));

		rest.remove_prefix(std::min(line.size() + 1, rest.size()));
		text += fmt::format("{:{}}{}{}\n", "", indent, ane::printable(line),
				    rest.empty() ? remark : "");
	}
	say(text);
}

} // namespace

void say(std::string_view text)
{
	std::fwrite(text.data(), 1, text.size(), stdout);
	std::fflush(stdout);
}

Climb::Climb(const Chip &chip, const Wishes &wishes, Journal &journal, const Privacy &privacy,
	     std::string reportPath)
	: chip_(chip), journal_(journal), history_(journal.history()), privacy_(privacy),
	  reportPath_(std::move(reportPath)), plan_(chip, history_, wishes),
	  steps_(stepsFor(chip, plan_, history_)), memory_(ane::failedFormsPath, history_, steps_),
	  supervisor_(chip, journal, privacy)
{
}

void Climb::noteFailures() const
{
	const Lines all = report().failures();
	const auto shown = std::span(all).first(std::min(all.size(), mostNoted));

	writeDurably(failedStepsPath, fmt::format("{}{}\n", fmt::join(shown, ", "),
						  all.size() > mostNoted ? " and more" : ""));
}

void Climb::writeReport() const
{
	writeDurably(reportPath_, report().toJson());
}

/// The forms that earlier steps found at fault. One that was only wrong is tried at other sizes.
std::vector<ane::FailedForm> Climb::avoidedBy(const Step &step) const
{
	const auto self = std::ranges::find(steps_, step.name, &Step::name);
	std::vector<ane::FailedForm> forms = memory_.forms();

	std::erase_if(forms, [&](const ane::FailedForm &form) {
		return std::ranges::find(steps_.begin(), self, form.step, &Step::name) == self ||
		       (!step.forms.empty() && !history_.harmed(form.step));
	});
	return forms;
}

void Climb::take(const Step &step, Mode mode)
{
	bool started = false;

	try {
		memory_.suspect(step);
		journal_.begin(step.name, mode, step.forms);
		writeReport();
		noteFailures();
		// For the sake of the user's other files.
		sync();
		sayName(step, mode);
		started = true;
		supervisor_.take(step, mode, avoidedBy(step));
	} catch (const ane::Error &error) {
		journal_.abandon();
		if (started)
			say("\n");
		else
			memory_.settle(step, history_);
		throw ane::Error(
			error.code(),
			fmt::format("{}\nBring-up can't keep its record, and so has stopped "
				    "at the step {}. The same command goes on from there.",
				    error.what(), step.name));
	}
	sayResult(history_.attempts.back().result);
	memory_.settle(step, history_);
}

bool Climb::switchTo(Mode mode)
{
	const Step reload = reloadStep();

	if (loadedMode(chip_) == mode)
		return true;
	// Whatever stands in the way back, no plain sequence is worth that.
	if (mode == Mode::Plain && (!canSwitch_ || plan_.isBarred(reload, Mode::Plain) ||
				    plan_.isBarred(reload, Mode::Default)))
		return false;
	take(reload, mode);
	canSwitch_ = history_.attempts.back().result.end == End::Passed;
	return canSwitch_;
}

bool Climb::isDue(const Step &step, Mode mode) const
{
	return plan_.isDue(step, mode) ||
	       (!plan_.isBarred(step, mode) && mode == Mode::Default && memory_.awaits(step));
}

bool Climb::hasWork() const
{
	const bool differs = report().traceDiffers();

	return std::ranges::any_of(steps_, [&](const Step &step) {
		const std::optional<Mode> mode = plan_.modeFor(step);

		// With no mode, the climb comes to this step and says why it stops.
		return plan_.wants(step) &&
		       (!mode || isDue(step, *mode) || plan_.plainTellsMore(step) ||
			(differs && plan_.isDueInThisBoot(step)));
	});
}

bool Climb::kernelIsUnsound() const
{
	return supervisor_.stuck() || kernelHasCrashed();
}

std::string Climb::obstacle()
{
	if (kernelHasCrashed())
		return "The kernel has had an oops. Reboot, and the same command goes on.";
	if (supervisor_.stuck() || Health::now().wedged)
		return "The engine is wedged. Reboot, and the same command goes on.";
	if (supervisor_.askedToStop())
		return "Interrupted. The same command goes on from here.";
	return {};
}

std::string Climb::visit(const Step &step)
{
	const std::optional<Mode> mode = plan_.modeFor(step);
	const bool absent = engineFolder().empty();
	const bool addsNodes = &step == &steps_.front();

	if (!mode)
		return "No addition has passed, so no other job was tried.";
	// The driver powers the engine off by itself, so neither step can be left out.
	for (const Step &setup : steps_)
		if (absent && setup.kind == Kind::Setup && plan_.isBarred(setup, Mode::Default))
			return fmt::format("The engine stays off, since the step {0} can't be left "
					   "out. To take it again, add --retry {0}.",
					   setup.name);
	if (absent && !addsNodes)
		return "The driver does not have the engine. 'anectl doctor' says why.";

	if (plan_.isBarred(step, *mode)) {
		sayName(step, *mode);
		sayResult(history_.standing(step.name, *mode)->result,
			  " (earlier, so it is left out)");
	} else if (absent || isDue(step, *mode) || plan_.isDueInThisBoot(step) ||
		   (addedNodes_ && step.isBasic())) {
		if (!addsNodes && !switchTo(*mode))
			return "The driver can't be loaded again as the next step needs it.";
		take(step, *mode);
		addedNodes_ |= addsNodes;
		if (addsNodes && !history_.passed(step.name))
			return "The engine can't be used yet.";
	}

	if (plan_.plainTellsMore(step) && obstacle().empty() && switchTo(Mode::Plain))
		take(step, Mode::Plain);
	return obstacle();
}

std::string Climb::climb()
{
	std::string reason = obstacle();

	for (const Step &step : steps_)
		if (reason.empty() && plan_.wants(step))
			reason = visit(step);
	return reason;
}

std::string Climb::run()
{
	const Mode before = loadedMode(chip_);
	std::string reason;

	// bringup=1 gives up the isolation of users, and must not be left behind.
	try {
		if (hasWork())
			reason = climb();
		if (!history_.attempts.empty() && history_.inThisRun(history_.attempts.back()) &&
		    !kernelIsUnsound() && !Health::now().wedged)
			switchTo(Mode::Default);
	} catch (const ane::Error &) {
		if (loadedMode(chip_) == Mode::Plain && before == Mode::Default)
			reloadDriver(chip_, before);
		throw;
	}

	noteFailures();
	const std::string doctor = kernelIsUnsound() ? "null" : diagnose().toJson().dump();
	journal_.endRun(privacy_.cleanJson(doctor), reason.empty());
	writeReport();
	return reason;
}

} // namespace anectl::bringup
