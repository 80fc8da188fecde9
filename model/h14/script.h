// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "machine.h"

#include <deque>
#include <functional>

namespace ane::model::h14
{

/// What the firmware will do next, in order. A step that waits holds up all those behind it, as
/// the real firmware holds a lock while it waits for memory (F12).
class Script
{
public:
	explicit Script(const Machine &machine) : machine_(machine) {}

	/// Runs @p action @p delay after the step before.
	void then(uint64_t delay, std::function<void()> action)
	{
		add({ delay, 0, [action = std::move(action)] {
			     action();
			     return true;
		     } });
	}

	/// Runs @p attempt, and again whenever one of @p doorbells rings, until it succeeds.
	void until(uint32_t doorbells, std::function<bool()> attempt, uint64_t delay = 0)
	{
		add({ delay, doorbells, std::move(attempt) });
	}

	void ring(uint32_t doorbells)
	{
		if (waitsFor(doorbells)) {
			waiting_ = false;
			steps_.front().delay = 0;
			since_ = machine_.now();
		}
	}

	bool waitsFor(uint32_t doorbells) const
	{
		return waiting_ && steps_.front().doorbells & doorbells;
	}

	uint64_t due() const
	{
		return steps_.empty() || waiting_ ? never : since_ + steps_.front().delay;
	}

	/// The time of the step that is running, which the guest's clock may have passed.
	uint64_t time() const { return since_; }

	void runNext()
	{
		since_ = due();
		waiting_ = !steps_.front().run();
		if (!waiting_)
			steps_.pop_front();
	}

private:
	struct Step {
		uint64_t delay;
		uint32_t doorbells;
		std::function<bool()> run;
	};

	void add(Step step)
	{
		if (steps_.empty())
			since_ = machine_.now();
		steps_.push_back(std::move(step));
	}

	const Machine &machine_;
	/// A step may add others: growth at the back moves no element of a deque.
	std::deque<Step> steps_;
	uint64_t since_ = 0;
	bool waiting_ = false;
};

} // namespace ane::model::h14
