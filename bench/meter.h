// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "support/model.h"

namespace ane::bench
{

inline constexpr test::Model model{};

/// What the whole guest did in a span of time: all processes, workers and interrupts.
struct Usage {
	double nanoseconds = 0;
	double instructions = 0;
	double registerAccesses = 0;
	double tlbFlushes = 0;
	double busyNanoseconds = 0;
	double jobsFinished = 0;
	double powerOffs = 0;

	/// An instruction takes a nanosecond.
	double cpuPercent() const { return 100 * instructions / nanoseconds; }
	double busyPercent() const { return 100 * busyNanoseconds / nanoseconds; }
};

/// Measures from its creation on, for at most 4 s: the CPU's counter has 32 bits.
class Meter
{
public:
	/// Throws unless this is the rig's guest, with --icount.
	static void setUp();

	Meter();
	Usage read() const;

private:
	Usage start_;
	uint32_t startInstructions_;
};

/// Sleeps until workers and RCU have done what was left to them. The engine stays powered.
void settle();
void sleepMicroseconds(uint64_t microseconds);

template <typename Work>
Usage measure(Work &&work)
{
	const Meter meter;

	work();
	return meter.read();
}

/// The instructions of @p work, with all that it leaves for later and nothing left from before.
template <typename Work>
double wholeCost(Work &&work)
{
	settle();
	const Meter meter;
	work();
	settle();
	return meter.read().instructions;
}

} // namespace ane::bench
