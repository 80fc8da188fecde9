// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "steps.h"

namespace anectl::bringup
{

/// Keeps the machine's list of failed forms, which the library obeys, in step with the history.
class FormMemory
{
public:
	/// Adds what the history holds against each form, which the machine may have lost.
	FormMemory(std::string path, const History &history, std::span<const Step> steps);

	const std::vector<ane::FailedForm> &forms() const { return forms_; }
	/// Whether a form waits for this step to pass.
	bool awaits(const Step &step) const;

	/// A step's form counts as failed from before the step, since a reset leaves no later
	/// chance.
	void suspect(const Step &step);
	/// After the step, whether or not it was taken.
	void settle(const Step &step, const History &history);

private:
	void blame(const std::string &step, std::span<const ane::FormUse> forms, const char *what);
	void recall(const Step &step, const History &history);
	void store();

	std::string path_;
	std::vector<ane::FailedForm> forms_;
	std::optional<std::vector<ane::FailedForm>> stored_;
	bool suspected_ = false;
};

} // namespace anectl::bringup
