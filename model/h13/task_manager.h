// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "engine.h"
#include "event_line.h"
#include "fault_lock.h"
#include "job.h"
#include "mapping.h"
#include "registers.h"

namespace ane::model::h13
{

/// M1's task manager and its queues. It runs one job at a time, from slot 1 of any queue.
class TaskManager final : public Engine
{
public:
	TaskManager(Machine &machine, Power &power, Darts &darts);

	uint64_t read(uint32_t offset, unsigned size) override;
	void write(uint32_t offset, unsigned size, uint64_t value) override;

	void catchUp() override;
	uint64_t nextTick() const override { return run_ ? run_->job.nextTick() : never; }

	void onPowerOff(DomainRole role) override;
	void onCpuReset() override;
	void onDart(unsigned dart, DartEvent event) override;
	void onSettings() override;

	/// No driver has seen this interrupt fire.
	bool engineInterrupt() const override { return false; }
	bool dartInterrupt() const override;

	uint64_t gauge(ane_counter which) override { return which == ANE_COUNTER_BUSY && !idle(); }
	std::string loadDigests() const override { return {}; }

private:
	/// The job in the engine, from PUSH until it ends or a power cycle clears it.
	struct Run {
		Run(Machine &machine, Darts &darts, uint32_t tasks)
			: job(machine, darts, machine.now(), tasks)
		{
		}

		Job job;
		unsigned queue = 0;
		uint32_t nid = 0;
		/// Where the next task is. Empty if the last one named none.
		std::optional<uint64_t> address;
		uint32_t words = 0;
		uint32_t flood = 0;
		uint32_t pauseAt = 0;
		/// The first page of each buffer.
		std::vector<Mapping> buffers;
		bool poised = false;
		bool aborted = false;
		bool lostPower = false;
		bool statusRead = false;
		/// The latest read of STATUS showed idle, wrongly.
		bool seemedIdle = false;
	};

	uint32_t &tmRegister(uint32_t offset) { return tm_[offset / 4]; }
	uint32_t &queueRegister(unsigned index, uint32_t offset)
	{
		return queues_[index][offset / 4];
	}

	bool idle() const { return !run_ && !corrupting_; }
	void resetRegisters();
	bool clearsFailure(DomainRole off) const;
	bool mayAccess(uint32_t offset, unsigned size);
	uint32_t readTm(uint32_t offset);
	uint32_t readStatus();
	uint32_t readQueue(unsigned index, uint32_t offset);
	void writeTm(uint32_t offset, uint32_t value);
	void writeQueue(unsigned index, uint32_t offset, uint32_t value);
	void abort(uint32_t value);

	// In dispatch.cpp.
	void push(uint32_t value);
	bool checkEnabled();
	void checkQueue(unsigned index, uint32_t priority);
	bool checkVacant();
	void start(unsigned index, uint32_t tasks);
	void runTask(Run &run);
	bool fetchAndExecute(Run &run);
	void postEvents(Run &run, uint64_t time);
	void unblock();
	void checkBuffers(Run &run);
	void kill(Run &run);

	Machine &machine_;
	Power &power_;
	Darts &darts_;
	datapath::Engine datapath_{ Generation::H13 };

	std::array<uint32_t, tm::block.size / 4> tm_{};
	std::array<std::array<uint32_t, queue::size / 4>, queue::count> queues_{};
	std::array<EventLine, tm::lines> lines_;

	std::optional<Run> run_;
	/// The task being executed, and the bases that it sees.
	std::vector<uint32_t> task_;
	std::array<uint64_t, datapath::h13Tiles> bases_{};
	FaultLock faultLock_;
	/// Jobs were pushed after an incomplete recovery (H14).
	bool corrupting_ = false;
	unsigned spuriousInterrupts_ = 0;
};

} // namespace ane::model::h13
