// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "machine.h"

#include <deque>

namespace ane::model::h13
{

/// One event FIFO. Entries stay until they are read, whatever jobs come and go.
class EventLine
{
public:
	explicit EventLine(Machine &machine) : machine_(machine) {}

	size_t size() const { return fifo_.size(); }
	/// Whether an event is waiting for room, which stalls its job.
	bool backedUp() const { return !waiting_.empty(); }

	void post(uint32_t info, uint64_t time);
	/// @p word 0 is the count, and 1 to 4 are the oldest entry. Reading the last removes it.
	uint32_t read(unsigned word);

	void forgetWaiting() { waiting_.clear(); }
	void clear();

private:
	struct Event {
		uint32_t info;
		uint32_t ticks;
	};

	void admit();

	Machine &machine_;
	std::deque<Event> fifo_;
	std::deque<Event> waiting_;
	unsigned nextWord_ = 1;
};

} // namespace ane::model::h13
