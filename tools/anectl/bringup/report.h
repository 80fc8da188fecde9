// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "steps.h"

namespace anectl::bringup
{

/// What the history amounts to. Documentation/bringup.rst describes the JSON.
struct Report {
	const Chip &chip;
	const History &history;
	/// The ladder, without an optional step that nobody has asked for.
	std::span<const Step> steps;
	std::span<const ane::FailedForm> failedForms;

	/// A line for each thing that keeps the report from being clean.
	Lines problems() const;
	/// Such as "idle (reset)", for each step that has failed or has not ended.
	Lines failures() const;
	bool traceDiffers() const;
	bool traceIsPartial() const;
	std::string toJson() const;
};

} // namespace anectl::bringup
