// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "backend.h"

#include <condition_variable>

namespace ane
{

/// The one simulated engine of the process. It takes jobs in the order of their turns.
class SimulatedEngine final : public Heir
{
public:
	static constexpr uint32_t queuedJobs = 4;

	/// A place in the queue, which passes on when it is destroyed.
	class Turn
	{
	public:
		Turn();
		Turn(const Turn &) = delete;
		Turn &operator=(const Turn &) = delete;
		~Turn();

		void await() const;

	private:
		uint64_t number_ = 0;
	};

	/// Never destroyed, because a job may still be running when the process exits.
	static SimulatedEngine &instance();

	/// Held from taking a turn until the job is in its buffers' records, so that the two
	/// orders agree.
	std::mutex &admission() { return queue_.admission; }

	/// For the holder of the turn.
	void execute(const Code &code, std::span<const std::span<std::byte>> tiles,
		     const Stage *stage);

	DeviceState state();

	/// Another process may now see what jobs do, so exit() must wait for them.
	static void finishJobsAtExit();

private:
	struct Queue {
		std::mutex admission;
		/// Guards those below.
		std::mutex lock;
		std::condition_variable moved;
		uint64_t issued = 0;
		uint64_t serving = 0;
		DeviceState state;
	};

	static void drain();
	/// The parent's jobs, and the threads that held these locks, are not in the child.
	void afterForkInChild() noexcept override { std::construct_at(&queue_); }

	Queue queue_;
};

} // namespace ane
