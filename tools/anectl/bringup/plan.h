// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "steps.h"

namespace anectl::bringup
{

/// What the user asks for. The lists hold patterns for Step::matches().
struct Wishes {
	std::vector<std::string> only;
	std::vector<std::string> retry;
	bool sleep = false;
};

/// Decides what to take in this run, from the history as it grows.
class Plan
{
public:
	Plan(const Chip &chip, const History &history, const Wishes &wishes)
		: chip_(chip), history_(history), wishes_(wishes)
	{
	}

	bool wants(const Step &step) const;
	/// Whether the step has something new to tell in this mode.
	bool isDue(const Step &step, Mode mode) const;
	/// Whether a basic step, though it has passed, should show that this boot is as good.
	bool isDueInThisBoot(const Step &step) const;
	/// It hung, crashed or reset the machine, and the user has not asked for it again.
	bool isBarred(const Step &step, Mode mode) const;

	/// The mode in which to take a step first. Nothing if no addition passes in either.
	std::optional<Mode> modeFor(const Step &step) const;
	/// Whether the plain sequences could tell why the step did not pass.
	bool plainTellsMore(const Step &step) const;

private:
	bool retries(const Step &step, Mode mode) const;

	const Chip &chip_;
	const History &history_;
	const Wishes &wishes_;
};

} // namespace anectl::bringup
