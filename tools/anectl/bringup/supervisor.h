// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "journal.h"
#include "privacy.h"
#include "steps.h"

#include <csignal>

namespace anectl::bringup
{

/// Takes steps, each in a process of its own, and puts their evidence in the journal as it comes.
/// While it lives, the signals that would end this process only ask it to stop.
class Supervisor
{
public:
	Supervisor(const Chip &chip, Journal &journal, const Privacy &privacy);
	Supervisor(const Supervisor &) = delete;
	Supervisor &operator=(const Supervisor &) = delete;
	~Supervisor();

	/// The step has begun in the journal, and this ends it there.
	void take(const Step &step, Mode mode, std::vector<ane::FailedForm> avoided);

	bool askedToStop();
	/// A step's process would not die, so the kernel is stuck somewhere.
	bool stuck() const { return stuck_; }

private:
	Result watch(const Step &step, const Site &site);
	[[noreturn]] void runInChild(const Step &step, const Site &site, int answer) const;
	/// Waits that long at most, and returns whether a signal asked to stop.
	bool pause(std::chrono::milliseconds time);
	Lines newKernelLines();
	void collect();

	const Chip &chip_;
	Journal &journal_;
	const Privacy &privacy_;
	Tracer tracer_;
	ane::UniqueFd kernelLog_;
	size_t linesLeft_ = 0;
	sigset_t signals_{};
	sigset_t earlierMask_{};
	bool askedToStop_ = false;
	bool stuck_ = false;
};

} // namespace anectl::bringup
