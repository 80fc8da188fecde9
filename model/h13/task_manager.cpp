// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The task manager's registers, and what power and the DARTs do to it.

#include "task_manager.h"

#include <fmt/format.h>

namespace ane::model
{

std::unique_ptr<Engine> makeTaskManager(Machine &machine, Power &power, Darts &darts)
{
	return std::make_unique<h13::TaskManager>(machine, power, darts);
}

namespace h13
{

namespace
{

/// How long after an acknowledgement or a flush a faulting access is tried again.
constexpr uint64_t retryDelay = millisecond;
/// Ten runs of each DART's handler make a storm.
constexpr unsigned stormLimit = 10 * aperture::darts;

} // namespace

TaskManager::TaskManager(Machine &machine, Power &power, Darts &darts)
	: machine_(machine), power_(power),
	  darts_(darts), lines_{ EventLine(machine), EventLine(machine) }
{
	resetRegisters();
}

void TaskManager::resetRegisters()
{
	tm_ = {};
	queues_ = {};
	tmRegister(tm::enable) = tm::enableDispatch;
	tmRegister(tm::error1) = 0x22222222;
	tmRegister(tm::error2) = 0x22222222;
	tmRegister(tm::error3) = 0x2222;
	for (EventLine &line : lines_)
		line.clear();
}

bool TaskManager::mayAccess(uint32_t offset, unsigned size)
{
	if (offset == ascControl || offset == ascResetVector)
		machine_.hazard("H20", "the coprocessor was touched, and must be left stopped");
	else if (!engineWindow.contains(offset))
		machine_.hazard("H3", fmt::format("aperture offset {:#x} is outside the engine's "
						  "and the DARTs' windows",
						  offset));
	else if (!power_.anyOn(DomainRole::Cpu))
		machine_.hazard("H1", "the engine was accessed while ane_sys_cpu is off");
	else if (size != 4 || offset % 4)
		machine_.hazard("SEQ", "these registers take only aligned 32-bit accesses");
	else if (faultLock_.locked() &&
		 (machine_.soc().isT8103() || machine_.settings().faultLocksEngine))
		machine_.hazard("H6", fmt::format("the engine was accessed after a DART fault at "
						  "{:#x}, which hangs the machine",
						  machine_.counter(ANE_COUNTER_FAULT_ADDRESS)));
	else
		return true;
	return false;
}

uint64_t TaskManager::read(uint32_t offset, unsigned size)
{
	const auto inTm = static_cast<uint32_t>(offset - tm::block.base);
	const auto inQueues = static_cast<uint32_t>(offset - queue::block.base);

	if (inTm == tm::lineRegisters.base)
		faultLock_.polled(FaultLock::Polled::Count0);
	else if (inTm == tm::lineRegisters.base + tm::lineSize)
		faultLock_.polled(FaultLock::Polled::Count1);
	else if (inTm == tm::status)
		faultLock_.polled(FaultLock::Polled::Status);

	if (!mayAccess(offset, size))
		return 0;

	// The worst moment for a fault: the latches have been read, and the events have not.
	if (inTm == tm::lineRegisters.base && run_ && run_->job.state() == Job::State::Poised) {
		run_->job.resume(machine_.now());
		catchUp();
	}

	if (tm::block.contains(offset))
		return readTm(inTm);
	if (queue::block.contains(offset))
		return readQueue(inQueues / queue::size, inQueues % queue::size);
	return 0;
}

void TaskManager::write(uint32_t offset, unsigned size, uint64_t value)
{
	const auto inQueues = static_cast<uint32_t>(offset - queue::block.base);
	const auto word = static_cast<uint32_t>(value);

	if (!mayAccess(offset, size))
		return;
	if (tm::block.contains(offset))
		writeTm(static_cast<uint32_t>(offset - tm::block.base), word);
	else if (queue::block.contains(offset))
		writeQueue(inQueues / queue::size, inQueues % queue::size, word);
	else
		machine_.hazard("SEQ", "only tasks write the datapath's registers");
}

uint32_t TaskManager::readTm(uint32_t offset)
{
	if (offset == tm::status)
		return readStatus();
	if (!tm::lineRegisters.contains(offset))
		return tmRegister(offset);

	const auto inLines = static_cast<uint32_t>(offset - tm::lineRegisters.base);
	const uint32_t value = lines_[inLines / tm::lineSize].read(inLines % tm::lineSize / 4);
	unblock();
	if (inLines == tm::lineSize && run_ && run_->job.state() == Job::State::Paused)
		run_->job.resume(machine_.now());
	return value;
}

uint32_t TaskManager::readStatus()
{
	if (!run_)
		return idle();

	// The guest may be too slow to read within the lag, so its first read always counts.
	const Job &job = run_->job;
	const uint64_t lag = machine_.settings().idleLagUs * microsecond;
	const bool starting = job.task() == 0 && (job.state() == Job::State::Running ||
						  job.state() == Job::State::Held);

	run_->seemedIdle = lag && starting && !corrupting_ &&
			   (!run_->statusRead || machine_.now() < job.start() + lag);
	run_->statusRead = true;
	return run_->seemedIdle;
}

uint32_t TaskManager::readQueue(unsigned index, uint32_t offset)
{
	const bool active = run_ && run_->queue == index && !run_->aborted;

	if (offset == queue::hardwareStatus)
		return !active;
	if (offset == queue::pending)
		return active ? run_->job.tasksLeft() : 0;
	return queueRegister(index, offset);
}

void TaskManager::writeTm(uint32_t offset, uint32_t value)
{
	switch (offset) {
	case tm::push:
		push(value);
		return;
	case tm::abort:
		abort(value);
		return;
	case tm::error1:
	case tm::error2:
	case tm::error3:
		machine_.hazard("SEQ", "an ERROR register was written; what that does is unknown");
		return;
	case tm::committed:
		return;
	case tm::enable:
		if (!(value & tm::enableDispatch))
			machine_.hazard("H12", "bit 13 of TQ_EN was cleared, so jobs will stay "
					       "pending while STATUS reads idle");
		break;
	default:
		break;
	}
	tmRegister(offset) = value;
}

void TaskManager::writeQueue(unsigned index, uint32_t offset, uint32_t value)
{
	const bool retiring = (offset == queue::inUse || offset == queue::nid) && !(value & 1);

	if (retiring && run_ && run_->queue == index && run_->seemedIdle) {
		run_->seemedIdle = false;
		machine_.hazard("H9", "the queue was released while its job runs: STATUS still "
				      "reads idle just after PUSH");
	}
	queueRegister(index, offset) = value;
}

void TaskManager::abort(uint32_t value)
{
	if (machine_.soc().isT8103()) {
		machine_.hazard("SEQ", "ABORT was written, which nobody has tried on T8103");
		return;
	}

	if (value & tm::abortStart && !machine_.settings().ignoreAbort) {
		if (run_ && run_->queue == value % queue::count) {
			kill(*run_);
			run_->aborted = true;
		}
		value &= ~tm::abortStart;
	}
	tmRegister(tm::abort) = value;
}

void TaskManager::kill(Run &run)
{
	run.job.kill();
	run.seemedIdle = false;
	for (EventLine &line : lines_)
		line.forgetWaiting();
}

/// On T8103 a cycle of the SET domains has cleared hangs, but has also left a failed task latched.
bool TaskManager::clearsFailure(DomainRole off) const
{
	if (!machine_.soc().isT8103())
		return off == DomainRole::Cpu;
	if (machine_.settings().setsClearHang && off == DomainRole::Compute)
		return !power_.anyOn(off);
	return off == DomainRole::System;
}

void TaskManager::onPowerOff(DomainRole role)
{
	if (run_ && role != DomainRole::Fabric) {
		kill(*run_);
		run_->lostPower = true;
	}
	if (role == DomainRole::Compute && !power_.anyOn(role))
		datapath_.reset();

	if (clearsFailure(role)) {
		faultLock_.clear();
		if (!machine_.settings().retainHang) {
			run_.reset();
			corrupting_ = false;
		}
	}
	if (!power_.anyOn(DomainRole::Cpu) && idle() && !machine_.settings().retainRegisters)
		resetRegisters();
}

void TaskManager::onCpuReset()
{
	machine_.hazard("SEQ", "the reset of ane_sys_cpu was asserted, which nobody has tried");
}

void TaskManager::onDart(unsigned dart, DartEvent event)
{
	if (event == DartEvent::LatchRead)
		faultLock_.latchRead(dart);

	if (event == DartEvent::SpuriousInterrupt && dartInterrupt() &&
	    ++spuriousInterrupts_ == stormLimit)
		machine_.hazard("H10", "the DARTs' interrupt is unmasked while events wait, and "
				       "nothing can acknowledge it");

	if (!run_)
		return;

	// Without power the engine makes no accesses, and apple-dart's resume rewrites both.
	if (event == DartEvent::Reconfigured && !run_->lostPower)
		machine_.hazard(
			"H15", fmt::format("DART {}'s TCR or TTBR was changed during a job", dart));
	if (event == DartEvent::Flushed)
		checkBuffers(*run_);
	if ((event == DartEvent::Flushed || event == DartEvent::Acknowledged) &&
	    run_->job.state() == Job::State::Faulted)
		run_->job.resume(machine_.now() + retryDelay);
}

void TaskManager::onSettings()
{
	if (run_)
		run_->job.obeySettings();
}

bool TaskManager::dartInterrupt() const
{
	return machine_.settings().irqStorm && machine_.soc().isT8103() &&
	       power_.anyOn(DomainRole::Cpu) && (lines_[0].size() || lines_[1].size());
}

} // namespace h13

} // namespace ane::model
