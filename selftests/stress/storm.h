// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "support/system.h"

#include <array>
#include <atomic>
#include <sys/types.h>

/// What the storm's users share with the root process that disturbs them.
namespace ane::test::storm
{

/// Only jobs of this many tasks are made to fail.
constexpr uint32_t doomedTasks = 13;

/// Lies in memory that every process maps.
struct Tally {
	std::atomic<bool> stop;
	/// Started by users; the driver's own are not counted.
	std::atomic<uint64_t> jobs;
	std::atomic<uint64_t> answers;
	std::atomic<uint64_t> failures;
	std::atomic<uint64_t> forks;
	std::atomic<uint64_t> probes;
	/// Results that came from the other user, and errors that came from another process.
	std::atomic<uint64_t> handovers;
	std::atomic<uint64_t> errorsHandedOver;
	/// By process number, set before the signal is sent.
	std::array<std::atomic<bool>, 0x10000> killed;
};

struct World {
	Tally &tally;
	std::string node;
	/// The ends of a queue of buffers, which any process may add to or take from.
	Fd send;
	Fd receive;
};

/// Becomes @p user and works until told to stop. Throws at a wrong answer, at a byte of the other
/// user's, and at an error that nothing explains.
void work(const World &world, uid_t user, uint32_t process, uint32_t seed);

} // namespace ane::test::storm
