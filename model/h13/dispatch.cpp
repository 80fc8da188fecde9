// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the task manager does from PUSH to the end of a job.

#include "task_manager.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace ane::model::h13
{

namespace
{

constexpr size_t headerWords = 10;
constexpr uint32_t sizeMask = 0x1ff;
/// An event's type is also its bit in a task's masks: word 2 for line 0, and word 4 for line 1.
/// Only these bits post one. Their order is unknown, so the finish event is the first to be lost.
constexpr std::array<uint32_t, 3> eventTypes = { 1, 3, 5 };
constexpr uint32_t floodEvent = 6;
constexpr std::array<size_t, tm::lines> maskWords = { 2, 4 };

} // namespace

void TaskManager::push(uint32_t value)
{
	const unsigned index = value >> 8 & 7;
	const uint32_t tasks = tmRegister(tm::info) & 0xffff;

	if (!tasks || !checkEnabled() || !checkVacant())
		return;

	checkQueue(index, value & 0xff);
	if ((lines_[0].size() || lines_[1].size()) && !machine_.settings().oldEventsAllowed)
		machine_.hazard("H16", fmt::format("a job was pushed with {} and {} old events "
						   "unread, which can be taken for its own",
						   lines_[0].size(), lines_[1].size()));

	const std::string_view off = power_.firstOff();
	if (!off.empty())
		machine_.hazard("H11", fmt::format("a job was pushed while {} is off", off));
	else if (const auto problem = checkSetUp(darts_))
		machine_.hazard("H13", "a job was pushed, but " + *problem);

	start(index, tasks);
	if (!off.empty() && run_)
		kill(*run_);
}

bool TaskManager::checkEnabled()
{
	const uint32_t enable = tmRegister(tm::enable);
	bool setUp = enable & tm::enableQueues && tmRegister(tm::irqEnable1) == 0x04000000 &&
		     tmRegister(tm::irqEnable2) == 6;

	for (unsigned i = 0; i < queue::count; i++)
		setUp = setUp && queueRegister(i, queue::priority) == queue::priorities[i];
	if (!setUp)
		machine_.hazard("H13", "a job was pushed, but TQ_EN, the priorities and the "
				       "interrupt enables have not all been set since power-on");
	return enable & tm::enableQueues && enable & tm::enableDispatch;
}

bool TaskManager::checkVacant()
{
	if (idle())
		return true;

	if (corrupting_ || (run_ && run_->lostPower && !machine_.soc().isT8103())) {
		machine_.hazard("H14", "a job was pushed after a recovery that left STATUS busy, "
				       "so its output will be garbage");
		corrupting_ = true;
		return true;
	}

	const Job::State state = run_ ? run_->job.state() : Job::State::Dead;
	if (state == Job::State::Hung || state == Job::State::Faulted || state == Job::State::Dead)
		machine_.hazard("H8", "a job was pushed onto a hung engine, and inherits the hang");
	else
		machine_.hazard("H9", "a job was pushed before the last one had finished");
	return false;
}

void TaskManager::checkQueue(unsigned index, uint32_t priority)
{
	const char *problem = nullptr;

	if (!(queueRegister(index, queue::inUse) & 1))
		problem = "it is not marked in use";
	else if (!(queueRegister(index, queue::nid) & queue::nidValid))
		problem = "its NID1 is not valid";
	else if (priority != queue::priorities[index])
		problem = "PUSH does not hold its priority";
	else if (queueRegister(index, queue::firstAddress) != tmRegister(tm::address))
		problem = "its ADDR1 differs from ADDR";
	else if (queueRegister(index, queue::firstSize) != (tmRegister(tm::info) & 0xffff0000))
		problem = "its SIZE1 differs from the size in INFO";

	if (problem)
		machine_.hazard("SEQ", fmt::format("queue {} was pushed, but {}", index, problem));
}

void TaskManager::start(unsigned index, uint32_t tasks)
{
	Run &run = run_.emplace(machine_, darts_, tasks);

	run.queue = index;
	run.address = tmRegister(tm::address);
	run.words = (tmRegister(tm::info) >> 16 & sizeMask) + 1;
	run.flood = std::exchange(machine_.settings().floodEvents, 0);
	run.pauseAt = std::exchange(machine_.settings().pauseAt, 0);
	if (corrupting_)
		run.job.dma().corruptWrites();

	const auto watch = [&](uint32_t address) {
		if (auto mapping = Mapping::of(darts_[0], { address, 1 }))
			run.buffers.push_back(std::move(*mapping));
	};
	watch(tmRegister(tm::address));
	for (uint32_t i = 0; i < bases_.size(); i++) {
		if (const uint32_t base = queueRegister(index, queue::bases + 4 * i))
			watch(base);
	}

	tmRegister(tm::committed) = (queueRegister(index, queue::nid) >> 8 & 0xff) << 16;
	faultLock_.jobStarted();
	spuriousInterrupts_ = 0;
}

void TaskManager::catchUp()
{
	while (run_ && run_->job.due() <= machine_.now()) {
		if (run_->job.tasksLeft()) {
			runTask(*run_);
		} else {
			run_->job.finish();
			run_.reset();
		}
	}
}

void TaskManager::runTask(Run &run)
{
	Job &job = run.job;
	const uint64_t time = job.due();

	if (run.pauseAt && run.pauseAt == job.task()) {
		run.pauseAt = 0;
		job.stop(Job::State::Paused);
		return;
	}
	if (job.endsInFault() && !std::exchange(run.poised, true)) {
		job.stop(Job::State::Poised);
		return;
	}
	if (!job.beginTask())
		return;

	const bool done = fetchAndExecute(run);
	const auto dart = job.dma().faultedDart();

	if (dart && (job.state() == Job::State::Faulted || job.endsInFault()))
		faultLock_.fault(*dart);
	else if (done)
		faultLock_.clear();
	if (!done)
		return;

	postEvents(run, time);

	const uint32_t selectors = task_[8];
	run.address.reset();
	if (selectors & bit(23))
		run.address = bases_[selectors >> 18 & 31] + task_[7];
	run.words = (task_[1] >> 16 & sizeMask) + 1;

	job.nextTask();
	if (std::ranges::any_of(lines_, &EventLine::backedUp))
		job.stop(Job::State::Blocked);
}

bool TaskManager::fetchAndExecute(Run &run)
{
	Job &job = run.job;

	if (!run.address) {
		job.hang("the count of tasks goes beyond the end of the chain");
		return false;
	}
	if (run.words < headerWords) {
		job.hang(fmt::format("a size of {} words leaves no room for a header", run.words));
		return false;
	}

	task_.resize(run.words);
	if (!job.dma().fetch(*run.address, std::as_writable_bytes(std::span(task_)))) {
		job.stop(Job::State::Faulted);
		return false;
	}

	for (uint32_t i = 0; i < bases_.size(); i++)
		bases_[i] = queueRegister(run.queue, queue::bases + 4 * i);
	return job.execute(datapath_, task_, bases_);
}

void TaskManager::postEvents(Run &run, uint64_t time)
{
	// Only the first task carries the job's nid.
	if (run.job.task() == 0)
		run.nid = task_[0] >> 16 & 0xff;

	const uint32_t id = machine_.settings().eventsCarryIndex ? run.job.task() : task_[0];
	const uint32_t tag = run.nid << 16 | (id & 0xffff);

	for (; run.flood; run.flood--)
		lines_[1].post(floodEvent << 24 | tag, time);
	for (unsigned line = 0; line < tm::lines; line++) {
		for (const uint32_t type : eventTypes) {
			if (task_[maskWords[line]] & bit(type))
				lines_[line].post(type << 24 | tag, time);
		}
	}
}

void TaskManager::unblock()
{
	if (run_ && run_->job.state() == Job::State::Blocked &&
	    std::ranges::none_of(lines_, &EventLine::backedUp))
		run_->job.resume(machine_.now());
}

void TaskManager::checkBuffers(Run &run)
{
	std::erase_if(run.buffers, [&](const Mapping &buffer) {
		if (buffer.endsIntact(machine_))
			return false;
		machine_.hazard("H17", fmt::format("the buffer at {:#x} was unmapped while its job "
						   "is still in the engine",
						   buffer.range().base));
		return true;
	});
}

} // namespace ane::model::h13
