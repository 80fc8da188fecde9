// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "meter.h"

#include "groups.h"
#include "support/process.h"

#include <ane/error.h>

#include <chrono>
#include <thread>

namespace ane::bench
{

namespace
{

#ifdef __aarch64__

uint32_t instructionCount()
{
	uint64_t count = 0;

	asm volatile("mrs %0, pmevcntr0_el0" : "=r"(count) : : "memory");
	return count;
}

void execute(uint64_t instructions)
{
	asm volatile("1: subs %0, %0, #2; b.hi 1b" : "+r"(instructions) : : "cc");
}

#else

[[noreturn]] uint32_t instructionCount()
{
	throw Error(ENOSYS, "the benchmark runs in the rig's arm64 guest");
}

void execute(uint64_t)
{
	instructionCount();
}

#endif

Usage totals()
{
	const auto count = [](ane_counter counter) {
		return static_cast<double>(model.count(counter));
	};

	return {
		.nanoseconds = count(ANE_COUNTER_NOW_NS),
		.registerAccesses = count(ANE_COUNTER_MMIO_READS) + count(ANE_COUNTER_MMIO_WRITES),
		.tlbFlushes = count(ANE_COUNTER_TLB_FLUSHES),
		.busyNanoseconds = count(ANE_COUNTER_BUSY_NS),
		.jobsFinished = count(ANE_COUNTER_JOBS_FINISHED),
		.powerOffs = count(ANE_COUNTER_POWER_CYCLES),
	};
}

} // namespace

void Meter::setUp()
{
	if (!test::Model::present() ||
	    !test::tryWrite("/sys/kernel/debug/rig/count_instructions", "1").ok())
		throw Error(ENOTSUP, "this needs the guest of rig/run --icount; use `make bench`");

	// Reading a page of code from the host in mid-measurement would make the clock leap.
	test::Status::of(mlockall(MCL_CURRENT)).require("mlockall");
}

Meter::Meter() : start_(totals()), startInstructions_(instructionCount()) {}

Usage Meter::read() const
{
	const uint32_t instructions = instructionCount() - startInstructions_;
	const Usage now = totals();

	if (now.nanoseconds - start_.nanoseconds > UINT32_MAX)
		throw Error(EOVERFLOW, "a measurement took too long for the instruction counter");

	return {
		.nanoseconds = now.nanoseconds - start_.nanoseconds,
		.instructions = static_cast<double>(instructions),
		.registerAccesses = now.registerAccesses - start_.registerAccesses,
		.tlbFlushes = now.tlbFlushes - start_.tlbFlushes,
		.busyNanoseconds = now.busyNanoseconds - start_.busyNanoseconds,
		.jobsFinished = now.jobsFinished - start_.jobsFinished,
		.powerOffs = now.powerOffs - start_.powerOffs,
	};
}

void sleepMicroseconds(uint64_t microseconds)
{
	std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
}

void settle()
{
	sleepMicroseconds(200'000);
}

/// Checks the meter itself, on loads whose size is known.
void measureKnownLoads()
{
	constexpr uint64_t load = 10'000'000;

	report("method.idle", measure([] { sleepMicroseconds(100'000); }).cpuPercent());
	report("method.busy", measure([] { execute(load); }).cpuPercent());

	const test::Event ready;
	const test::Event start;
	const test::Child other([&] {
		ready.post();
		start.wait();
		execute(load);
		start.wait();
	});

	ready.wait();
	settle();
	const Usage usage = measure([&] {
		const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);

		start.post();
		std::this_thread::sleep_until(end);
	});
	report("method.other", usage.cpuPercent());
}

} // namespace ane::bench
