// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "event_line.h"

namespace ane::model::h13
{

namespace
{

constexpr unsigned infoWord = 1;
constexpr unsigned timeWord = 3;
constexpr unsigned lastWord = 4;

} // namespace

void EventLine::post(uint32_t info, uint64_t time)
{
	waiting_.push_back({ info, toTicks(time) });
	admit();
}

void EventLine::admit()
{
	const Settings &settings = machine_.settings();

	for (; !waiting_.empty(); waiting_.pop_front()) {
		if (fifo_.size() < settings.fifoDepth)
			fifo_.push_back(waiting_.front());
		else if (settings.fifoStalls)
			return;
		else
			machine_.counter(ANE_COUNTER_EVENTS_DROPPED)++;
	}
}

uint32_t EventLine::read(unsigned word)
{
	if (word == 0)
		return static_cast<uint32_t>(fifo_.size());

	if (fifo_.empty()) {
		machine_.note("an event was read from an empty line");
		return 0;
	}
	if (word != nextWord_)
		machine_.note("the words of an event were not read in the known order");
	nextWord_ = word % lastWord + 1;

	const Event event = fifo_.front();
	if (word == lastWord) {
		fifo_.pop_front();
		admit();
	}
	if (word == infoWord)
		return event.info;
	return word == timeWord ? event.ticks : 0;
}

void EventLine::clear()
{
	fifo_.clear();
	waiting_.clear();
	nextWord_ = infoWord;
}

} // namespace ane::model::h13
