// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What bring-up has done so far, over any number of boots.
#pragma once

#include <ane/model.h>

#include <map>
#include <optional>

namespace anectl::bringup
{

enum class End {
	Passed,
	/// An error that says nothing against the engine's arithmetic, such as missing firmware.
	Failed,
	Wrong,
	Faulted,
	Hung,
	/// Or the machine froze, and its owner turned it off.
	Reset,
	/// The kernel had an oops, and ran on.
	Crashed,
	Skipped,
	Interrupted,
	Running,
};

constexpr std::array endNames = { "passed", "failed",  "wrong",   "faulted",     "hung",
				  "reset",  "crashed", "skipped", "interrupted", "running" };

inline const char *toString(End end)
{
	return endNames[static_cast<size_t>(end)];
}

/// It may cost a boot, so the step is not taken again unless the user asks.
inline bool isHarmful(End end)
{
	return end == End::Hung || end == End::Reset || end == End::Crashed;
}

inline bool blamesEngine(End end)
{
	return end == End::Wrong || end == End::Faulted || isHarmful(end);
}

/// The driver's own sequences, or the plain ones of bringup=1.
enum class Mode {
	Default,
	Plain,
};

inline const char *toString(Mode mode)
{
	return mode == Mode::Plain ? "bringup=1" : "default";
}

using Lines = std::vector<std::string>;

struct Result {
	End end = End::Running;
	std::string detail = {};
	/// A JSON object of what the step measured.
	std::string facts = "{}";
	/// Those that are at fault, if the engine is.
	std::vector<ane::FormUse> forms = {};
};

struct Attempt {
	std::string step;
	Mode mode = Mode::Default;
	/// In History::runs.
	size_t run = 0;
	Result result = {};
	double seconds = 0;
	Lines kernel = {};
	Lines dump = {};
	/// The latest that reached the disk while the step ran.
	Lines lastAccesses = {};
	/// Folded, if all of it was captured.
	std::optional<Lines> trace = {};
};

using Versions = std::map<std::string, std::string>;

/// One use of the command.
struct Run {
	std::string boot;
	Versions versions;
	/// Passes from before it no longer count.
	bool afresh = false;
	/// JSON objects, from its start and from its end.
	std::string system = "{}";
	std::string doctor = "null";
	/// The patterns of --retry.
	Lines retry = {};
	/// From before its first step.
	Lines kernel = {};
	/// It came to the top of the ladder.
	bool finished = false;
};

struct History {
	std::vector<Run> runs;
	std::vector<Attempt> attempts;

	/// Also settles a step that the last run left unfinished.
	void add(Run run);

	/// The latest attempt that came to an end, if it still counts. After new versions or a
	/// fresh start only harm does.
	const Attempt *standing(std::string_view step, Mode mode = Mode::Default) const;
	bool passed(std::string_view step, Mode mode = Mode::Default) const;
	bool harmed(std::string_view step, Mode mode = Mode::Default) const;

	/// The latest attempt that passed or that blames the engine, however old.
	const Attempt *judgement(std::string_view step) const;
	/// The latest attempt that has a trace, if it still counts.
	const Attempt *traced(std::string_view step) const;

	/// Whether an earlier run, which this one goes on with, has already taken the step again.
	bool retried(std::string_view step, Mode mode) const;

	bool inThisRun(const Attempt &attempt) const { return attempt.run + 1 == runs.size(); }
	bool inThisBoot(const Attempt &attempt) const;

private:
	bool counts(const Attempt &attempt) const { return attempt.run >= firstRun_; }

	size_t firstRun_ = 0;
	/// The first of the runs that have been one request for a retry, cut short by its steps.
	size_t firstRetry_ = 0;
};

} // namespace anectl::bringup
