// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "dma.h"

namespace ane::model
{

/// A job's progress through its tasks and through time, and what was injected into it. A task
/// takes effect at the end of its share of the time, so memory is translated as late as can be.
class Job
{
public:
	enum class State {
		Running,
		Held,
		/// Waiting for room for its events.
		Blocked,
		/// Waiting for a drain to begin.
		Paused,
		/// About to end in a fault, and waiting for the worst moment.
		Poised,
		Hung,
		Faulted,
		/// Aborted, or lost its power. It will never go on, but the engine is not idle.
		Dead,
	};

	Job(Machine &machine, Darts &darts, uint64_t start, uint32_t tasks);

	State state() const { return state_; }
	Dma &dma() { return dma_; }
	uint64_t start() const { return start_; }
	uint32_t task() const { return task_; }
	uint32_t tasksLeft() const { return tasks_ - task_; }
	/// Whether the present task is the last, and will fault but finish.
	bool endsInFault() const { return faultsAtEnd_ && tasksLeft() == 1; }

	/// When the present task is to take effect, or never. After the last, the job's end.
	uint64_t due() const;
	/// When a timer should look at the job again, if no register access does.
	uint64_t nextTick() const;

	/// Returns false if an injected hang strikes here.
	bool beginTask();
	/// Returns false if the job has stopped on the task.
	bool execute(datapath::Engine &engine, std::span<const uint32_t> words,
		     std::span<const uint64_t> bases);
	void nextTask();
	void finish();

	void stop(State state) { state_ = state; }
	void hang(const std::string &reason);
	void kill();
	/// Goes on from the present task at @p time, with the same time left as when it stopped.
	void resume(uint64_t time);
	/// Acts on hold, release and resume.
	void obeySettings();

private:
	uint64_t endOfTask(uint32_t task) const;

	Machine &machine_;
	Dma dma_;
	State state_ = State::Running;
	uint64_t start_;
	/// The start, moved on by the time spent stopped.
	uint64_t origin_;
	uint64_t duration_;
	uint32_t tasks_;
	uint32_t task_ = 0;
	std::optional<uint32_t> hangAt_;
	std::optional<uint32_t> faultAt_;
	bool faultsAtEnd_ = false;
};

} // namespace ane::model
