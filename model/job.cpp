// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "job.h"

#include "planted.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace ane::model
{

namespace
{

/// Small tasks take about this long on silicon.
constexpr uint64_t taskTime = 2800;
/// A long job's timer fires no more often than this.
constexpr uint64_t tickInterval = 500 * microsecond;

uint64_t durationOf(const Machine &machine, uint32_t tasks)
{
	if (const auto fixed = machine.settings().jobUs)
		return *fixed * microsecond;
	return (machine.soc().family == Family::M1 ? 10 : 220) * microsecond + tasks * taskTime;
}

bool takeOne(uint32_t &count)
{
	if (!count)
		return false;
	count--;
	return true;
}

} // namespace

Job::Job(Machine &machine, Darts &darts, uint64_t start, uint32_t tasks)
	: machine_(machine), dma_(machine, darts), start_(start), origin_(start),
	  duration_(durationOf(machine, tasks)), tasks_(tasks)
{
	machine.counter(ANE_COUNTER_JOBS)++;
	machine.counter(ANE_COUNTER_JOB_START_NS) = start;
	machine.startBusy(start);

	Settings &settings = machine.settings();
	if (!settings.injectTasks || settings.injectTasks == tasks) {
		const uint32_t task = std::min(settings.injectAt, tasks - 1);
		if (takeOne(settings.hangJobs))
			hangAt_ = task;
		else if (takeOne(settings.faultJobs))
			faultAt_ = task;
		else
			faultsAtEnd_ = takeOne(settings.faultAtEnd);

		duration_ += std::exchange(settings.lateFinishUs, 0) * microsecond;
		if (settings.hold && !takeOne(settings.release))
			state_ = State::Held;
	}
}

uint64_t Job::endOfTask(uint32_t task) const
{
	// On M2 nothing shows before the very end, so that an early reader sees no output (F13).
	if (task >= tasks_ || machine_.soc().family == Family::M2)
		return origin_ + duration_;
	return origin_ + duration_ * (task + 1) / tasks_;
}

uint64_t Job::due() const
{
	return state_ == State::Running ? endOfTask(task_) : never;
}

uint64_t Job::nextTick() const
{
	if (state_ != State::Running)
		return never;

	const uint64_t rounded = (due() + tickInterval - 1) / tickInterval * tickInterval;
	return std::min(rounded, endOfTask(tasks_));
}

bool Job::beginTask()
{
	machine_.freezeTime();
	if (faultAt_ == task_)
		dma_.injectFault();
	if (endsInFault()) {
		dma_.injectFault();
		dma_.ignoreFaults();
	}
	if (hangAt_ != task_)
		return true;

	hangAt_.reset();
	state_ = State::Hung;
	machine_.counter(ANE_COUNTER_HANGS)++;
	return false;
}

bool Job::execute(datapath::Engine &engine, std::span<const uint32_t> words,
		  std::span<const uint64_t> bases)
{
	if (task_ == 0)
		engine.startJob();
	if (!planted::survivesTask(machine_, *this, engine.generation(), words))
		return false;

	const datapath::Outcome outcome = engine.execute(words, bases, dma_);

	switch (outcome.status) {
	case datapath::Status::Done:
		machine_.counter(ANE_COUNTER_TASKS)++;
		return true;
	case datapath::Status::Fault:
		state_ = State::Faulted;
		break;
	case datapath::Status::Hang:
		hang(outcome.reason);
		break;
	case datapath::Status::Unsupported:
	case datapath::Status::Forbidden:
		if (!machine_.settings().unmodelledHangs)
			machine_.unmodelled(fmt::format("task {} of job {}: {}", task_,
							machine_.counter(ANE_COUNTER_JOBS),
							outcome.reason));
		hang("the model can't execute it: " + outcome.reason);
		break;
	}
	return false;
}

void Job::nextTask()
{
	task_++;
}

void Job::finish()
{
	const uint64_t end = endOfTask(tasks_);

	machine_.counter(ANE_COUNTER_JOBS_FINISHED)++;
	machine_.counter(ANE_COUNTER_JOB_END_NS) = end;
	machine_.endBusy(end);
}

void Job::hang(const std::string &reason)
{
	state_ = State::Hung;
	machine_.counter(ANE_COUNTER_HANGS)++;
	machine_.note(fmt::format("job {} hangs in task {}: {}", machine_.counter(ANE_COUNTER_JOBS),
				  task_, reason));
}

void Job::kill()
{
	state_ = State::Dead;
	machine_.endBusy(machine_.now());
}

void Job::resume(uint64_t time)
{
	origin_ += time - std::min(time, endOfTask(task_));
	state_ = State::Running;
}

void Job::obeySettings()
{
	Settings &settings = machine_.settings();

	if ((state_ == State::Held && (!settings.hold || takeOne(settings.release))) ||
	    (state_ == State::Hung && settings.resume))
		resume(machine_.now());
}

} // namespace ane::model
