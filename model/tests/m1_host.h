// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "host.h"

namespace ane::test
{

/// The known-good sequences of the M1 family, step by step.
class M1Host : public Host
{
public:
	using Host::Host;

	/// Powers on, attaches the DARTs and enables the task manager.
	M1Host &start();
	void enable();

	uint64_t tm(uint32_t offset) const { return aperture() + 0x1c24000 + offset; }
	uint64_t queue(uint32_t offset) const { return aperture() + 0x1c25520 + offset; }
	bool idle() { return read(tm(0x54)) & 1; }

	Loaded load(const std::string &name = "add", unsigned flags = 0);
	Loaded loadChain(uint32_t tasks);

	void fillQueue(const Loaded &loaded);
	void push(uint32_t tasks);
	void submit(const Loaded &loaded);
	std::vector<uint32_t> drain(unsigned line);
	/// Polls for up to 100 ms, then releases the queue. False after a fault or a time-out.
	bool complete(const Loaded &loaded);
	/// The verdict on a whole job, or "failed".
	std::string run(const Loaded &loaded);
};

constexpr uint32_t finishEvent(uint32_t task)
{
	return 0x05400000 | task;
}

inline std::vector<uint32_t> finishesIn(std::vector<uint32_t> events)
{
	std::erase_if(events, [](uint32_t event) { return event >> 24 != 5; });
	return events;
}

} // namespace ane::test
