// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "form_memory.h"
#include "plan.h"
#include "report.h"
#include "supervisor.h"

namespace anectl::bringup
{

/// One run up the ladder, which the journal has begun. The report on disk follows each step.
class Climb
{
public:
	Climb(const Chip &chip, const Wishes &wishes, Journal &journal, const Privacy &privacy,
	      std::string reportPath);

	/// Returns why it stopped short of the top, or nothing.
	std::string run();

	Report report() const { return { chip_, history_, steps_, memory_.forms() }; }

private:
	bool hasWork() const;
	std::string climb();
	/// These two return why the climb can't go on, or nothing.
	std::string visit(const Step &step);
	std::string obstacle();
	/// Any call into the driver may never return.
	bool kernelIsUnsound() const;
	bool isDue(const Step &step, Mode mode) const;
	bool switchTo(Mode mode);
	void take(const Step &step, Mode mode);
	std::vector<ane::FailedForm> avoidedBy(const Step &step) const;
	void noteFailures() const;
	void writeReport() const;

	const Chip &chip_;
	Journal &journal_;
	const History &history_;
	const Privacy &privacy_;
	const std::string reportPath_;
	const Plan plan_;
	const std::vector<Step> steps_;
	FormMemory memory_;
	Supervisor supervisor_;
	bool addedNodes_ = false;
	bool canSwitch_ = true;
};

/// Prints at once, since the machine may be about to reset. It is no error if nobody reads.
void say(std::string_view text);

} // namespace anectl::bringup
