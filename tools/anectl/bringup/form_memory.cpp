// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "form_memory.h"

#include <host.h>

#include <algorithm>

#include <sys/stat.h>

namespace anectl::bringup
{
namespace
{

const char *offenceOf(End end)
{
	switch (end) {
	case End::Wrong:
		return "gave a wrong result";
	case End::Faulted:
		return "caused a fault";
	case End::Hung:
		return "hung the engine";
	case End::Crashed:
		return "crashed the kernel";
	default:
		return "caused a reset";
	}
}

} // namespace

FormMemory::FormMemory(std::string path, const History &history, std::span<const Step> steps)
	: path_(std::move(path))
{
	try {
		forms_ = ane::readFailedForms(path_);
	} catch (const ane::Error &) {
		// The history has what it held.
	}
	for (const Step &step : steps)
		recall(step, history);
	store();
}

bool FormMemory::awaits(const Step &step) const
{
	return std::ranges::count(forms_, step.name, &ane::FailedForm::step) > 0;
}

void FormMemory::blame(const std::string &step, std::span<const ane::FormUse> forms,
		       const char *what)
{
	std::erase_if(forms_, [&](const ane::FailedForm &form) { return form.step == step; });
	for (const ane::FormUse &form : forms)
		forms_.push_back({ form.name, form.evidence, step, what });
}

void FormMemory::recall(const Step &step, const History &history)
{
	const Attempt *judged = history.judgement(step.name);

	if (judged && blamesEngine(judged->result.end) && !judged->result.forms.empty())
		blame(step.name, judged->result.forms, offenceOf(judged->result.end));
}

void FormMemory::suspect(const Step &step)
{
	suspected_ = !awaits(step);
	if (suspected_)
		blame(step.name, step.forms, "never came to the end of its trial");
	store();
}

void FormMemory::settle(const Step &step, const History &history)
{
	const Attempt *judged = history.judgement(step.name);
	const bool passedNow =
		judged && history.inThisRun(*judged) && judged->result.end == End::Passed;

	if (passedNow || suspected_)
		blame(step.name, {}, "");
	recall(step, history);
	store();
}

void FormMemory::store()
{
	if (forms_ == stored_)
		return;
	writeDurably(path_, ane::encodeFailedForms(forms_));
	// Every user's programs must obey it.
	if (chmod(path_.c_str(), 0644) != 0)
		throw ane::Error::system(errno, "can't make " + path_ + " readable");
	stored_ = forms_;
}

} // namespace anectl::bringup
