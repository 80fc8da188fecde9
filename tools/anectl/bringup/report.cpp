// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "report.h"

#include <common.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace anectl::bringup
{
namespace
{

using Tree = nlohmann::ordered_json;

constexpr int reportFormat = 1;
constexpr size_t mostDifferences = 32;

/// The attempt that gives a step its result.
const Attempt *decidingAttempt(const History &history, const std::string &step)
{
	const Attempt *last = history.attempts.empty() ? nullptr : &history.attempts.back();

	// Where only the plain sequences can add, the later steps are taken with those alone.
	for (const Mode mode : { Mode::Default, Mode::Plain }) {
		if (last && last->step == step && last->mode == mode &&
		    last->result.end == End::Running)
			return last;
		if (const Attempt *found = history.standing(step, mode))
			return found;
	}
	return nullptr;
}

std::string detailOf(const Result &result)
{
	if (result.end != End::Running)
		return result.detail;
	return "if the machine has booted since, it reset or froze during this step";
}

std::vector<Difference> differencesOf(const Report &report, const Attempt *attempt)
{
	if (!attempt || !attempt->trace)
		return {};
	return compareWithModel(report.chip.id, attempt->step, *attempt->trace);
}

Tree toTree(const Difference &difference)
{
	return { { "line", difference.line },
		 { "model", difference.expected.empty() ? Tree() : Tree(difference.expected) },
		 { "machine", difference.found.empty() ? Tree() : Tree(difference.found) } };
}

Tree toTree(const Report &report, const Attempt &attempt)
{
	const std::vector<Difference> differences = differencesOf(report, &attempt);
	Tree tree = { { "run", attempt.run + 1 },
		      { "driver", toString(attempt.mode) },
		      { "result", toString(attempt.result.end) },
		      { "detail", detailOf(attempt.result) },
		      { "seconds", attempt.seconds },
		      { "facts", Tree::parse(attempt.result.facts) },
		      { "kernel", attempt.kernel } };

	if (!attempt.dump.empty())
		tree["dump"] = attempt.dump;
	if (!attempt.lastAccesses.empty() && attempt.result.end != End::Passed)
		tree["last_accesses"] = attempt.lastAccesses;
	for (size_t i = 0; i < std::min(differences.size(), mostDifferences); i++)
		tree["trace_differences"].push_back(toTree(differences[i]));
	return tree;
}

Tree attemptsOf(const Report &report, const std::string &step)
{
	Tree attempts = Tree::array();

	for (const Attempt &attempt : report.history.attempts)
		if (attempt.step == step)
			attempts.push_back(toTree(report, attempt));
	return attempts;
}

Tree toTree(const Report &report, const Step &step)
{
	const Attempt *deciding = decidingAttempt(report.history, step.name);
	Tree tree = { { "name", step.name },
		      { "result", deciding ? toString(deciding->result.end) : "not taken" } };

	if (deciding)
		tree["driver"] = toString(deciding->mode);
	for (const ane::FormUse &form : step.forms) {
		tree["form"] = form.name;
		tree["evidence"] = toString(form.evidence);
	}
	tree["attempts"] = attemptsOf(report, step.name);
	return tree;
}

Tree traceOf(const Report &report)
{
	Tree first;
	Tree traces = Tree::object();
	bool any = false;
	bool all = true;

	for (const Step &step : report.steps) {
		if (!step.isBasic())
			continue;

		const Attempt *attempt = report.history.traced(step.name);
		const std::vector<Difference> differences = differencesOf(report, attempt);

		any |= attempt != nullptr;
		all &= attempt || !report.history.passed(step.name);
		traces[step.name] = attempt ? Tree(*attempt->trace) : Tree();
		if (first.is_null() && !differences.empty()) {
			first = { { "step", step.name } };
			first.update(toTree(differences.front()));
		}
	}
	return { { "result", !first.is_null() ? "differs"
			     : !any           ? "not captured"
			     : all            ? "same"
					      : "partial" },
		 { "first_difference", first },
		 { "steps", traces } };
}

Tree timingsOf(const Report &report)
{
	Tree timings = Tree::array();

	for (const char *step : { "timings", "network" }) {
		const Attempt *attempt = decidingAttempt(report.history, step);
		const Tree facts = attempt ? Tree::parse(attempt->result.facts) : Tree();

		if (facts.contains("timings"))
			for (const Tree &timing : facts["timings"])
				timings.push_back(timing);
	}
	return timings;
}

/// Boots are numbered, since their ids could tie a report to other logs.
Tree runsOf(const History &history)
{
	Tree runs = Tree::array();
	size_t boot = 0;

	for (size_t i = 0; i < history.runs.size(); i++) {
		const Run &run = history.runs[i];

		boot += !i || run.boot != history.runs[i - 1].boot;
		runs.push_back({ { "run", i + 1 },
				 { "boot", boot },
				 { "versions", run.versions },
				 { "kernel", run.kernel } });
	}
	return runs;
}

std::string problemOf(const History &history, const Step &step, const Attempt &attempt)
{
	const Attempt *plain = history.standing(step.name, Mode::Plain);
	const std::string detail = detailOf(attempt.result);
	std::string line = fmt::format("{}: {}: {}", step.name, toString(attempt.result.end),
				       detail.substr(0, detail.find('\n')));

	if (attempt.mode == Mode::Plain)
		line += " (with bringup=1)";
	else if (plain && plain > &attempt)
		line += fmt::format(" (with bringup=1: {})", toString(plain->result.end));
	return line;
}

std::string textOf(const Tree &line)
{
	return line.is_null() ? "nothing more" : "'" + line.get<std::string>() + "'";
}

} // namespace

bool Report::traceDiffers() const
{
	return traceOf(*this)["result"] == "differs";
}

bool Report::traceIsPartial() const
{
	return traceOf(*this)["result"] == "partial";
}

Lines Report::failures() const
{
	Lines lines;

	for (const Step &step : steps) {
		const Attempt *attempt = decidingAttempt(history, step.name);
		const End end = attempt ? attempt->result.end : End::Skipped;

		if (blamesEngine(end) || end == End::Failed || end == End::Running)
			lines.push_back(fmt::format("{} ({})", step.name, toString(end)));
	}
	return lines;
}

Lines Report::problems() const
{
	Lines lines;
	size_t untaken = 0;

	for (const Step &step : steps) {
		const Attempt *attempt = decidingAttempt(history, step.name);

		untaken += !attempt;
		if (attempt && attempt->result.end != End::Passed)
			lines.push_back(problemOf(history, step, *attempt));
		else if (std::ranges::count(failedForms, step.name, &ane::FailedForm::step))
			lines.push_back(step.name +
					": its form is on the machine's list of failures");
	}
	// A reload only serves a step that did not pass, and is no longer needed once it has.
	for (const Mode mode : { Mode::Plain, Mode::Default })
		if (const Attempt *reload = history.standing(reloadStep().name, mode);
		    !lines.empty() && reload && reload->result.end != End::Passed)
			lines.push_back(problemOf(history, reloadStep(), *reload));

	Tree trace = traceOf(*this);
	if (Tree &first = trace["first_difference"]; !first.is_null())
		lines.push_back(fmt::format(
			"trace: in the step {}, the machine has {} where the model has {}",
			first["step"].get<std::string>(), textOf(first["machine"]),
			textOf(first["model"])));
	else if (trace["result"] == "not captured" && history.passed("addition"))
		lines.emplace_back("trace: none was captured. Is tracefs at /sys/kernel/tracing?");
	if (untaken)
		lines.push_back(counted(untaken, "step") + " not taken");
	return lines;
}

std::string Report::toJson() const
{
	const Lines found = problems();
	const Run &run = history.runs.back();
	Tree tree = { { "ane_bringup_report", reportFormat },
		      { "passed", found.empty() },
		      { "problems", found },
		      { "chip", chip.id },
		      { "versions", run.versions },
		      { "system", Tree::parse(run.system) },
		      { "doctor", Tree::parse(run.doctor) },
		      { "failed_forms", Tree::array() },
		      { "timings", timingsOf(*this) },
		      { "steps", Tree::array() },
		      { "reloads", attemptsOf(*this, reloadStep().name) },
		      { "trace", traceOf(*this) },
		      { "runs", runsOf(history) } };

	for (const ane::FailedForm &form : failedForms)
		tree["failed_forms"].push_back({ { "form", form.name },
						 { "evidence", toString(form.evidence) },
						 { "step", form.step },
						 { "what", form.what } });
	for (const Step &step : steps)
		tree["steps"].push_back(toTree(*this, step));
	return tree.dump(1, '\t', true, Tree::error_handler_t::replace) + '\n';
}

} // namespace anectl::bringup
