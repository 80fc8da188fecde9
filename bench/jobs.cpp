// SPDX-License-Identifier: GPL-2.0-only OR MIT
// One job at a time: what it costs to start it, to wait for it, and how soon its end is seen.

#include "groups.h"
#include "meter.h"
#include "subject.h"

#include <ane/error.h>

#include <algorithm>
#include <cmath>
#include <sched.h>

namespace ane::bench
{

namespace
{

Usage repeat(Subject &subject, Path path, unsigned jobs)
{
	const Usage usage = measure([&] {
		for (unsigned i = 0; i < jobs; i++)
			subject.run(path);
	});

	if (usage.jobsFinished != jobs)
		throw Error(EPROTO, "the model did not finish one job for each call");
	subject.verify();
	return usage;
}

/// The worst delays, on each side of the job time at which the target turns into a share of it.
class WorstDelay
{
public:
	explicit WorstDelay(uint64_t boundaryUs) : boundaryUs_(boundaryUs) {}

	void run(Subject &subject, Path path, uint64_t jobUs)
	{
		subject.run(path);

		const uint64_t seen = model.count(ANE_COUNTER_NOW_NS);
		const double delayUs = (seen - model.count(ANE_COUNTER_JOB_END_NS)) / 1e3;

		if (jobUs <= boundaryUs_)
			microseconds_ = std::max(microseconds_, delayUs);
		else
			percent_ = std::max(percent_, 100 * delayUs / jobUs);
	}

	void reportAs(const std::string &key) const
	{
		report(key + ".short", microseconds_);
		report(key + ".long", percent_);
	}

private:
	uint64_t boundaryUs_;
	double microseconds_ = 0;
	double percent_ = 0;
};

void setPriority(int policy)
{
	const sched_param parameters{ sched_get_priority_min(policy) };

	test::Status::of(sched_setscheduler(0, policy, &parameters)).require("sched_setscheduler");
}

void measureDelayBy(Path path, const std::string &key)
{
	// Many times that are not round, so that the end falls at every point between two polls.
	constexpr unsigned steps = 100;
	constexpr double shortestUs = 50;
	constexpr double longestUs = 1e6;

	// 30 µs is 5% of 600 µs, and 2% of 1500.
	WorstDelay first(600);
	WorstDelay repeated(1500);

	for (unsigned step = 0; step <= steps; step++) {
		const uint64_t jobUs = std::llround(
			shortestUs * std::pow(longestUs / shortestUs, 1.0 * step / steps));
		// Enough short jobs that some end just as the kernel's tick comes.
		const unsigned repeats = jobUs < 2000 ? 30 : 3;
		Subject subject;

		setJobTime(jobUs);
		settle();
		first.run(subject, path, jobUs);
		for (unsigned i = 0; i < repeats; i++)
			repeated.run(subject, path, jobUs);
		subject.verify();
	}

	first.reportAs("delay." + key + ".first");
	repeated.reportAs("delay." + key + ".repeated");
}

} // namespace

void measureCalls()
{
	constexpr unsigned jobs = 2000;
	constexpr unsigned timedJobs = 500;

	// The model's false idle would cost any driver a second poll.
	model.set("idle_lag_us=0");
	for (const Path path : blockingPaths()) {
		Subject subject;

		setJobTime(0);
		repeat(subject, path, 10);

		const Usage usage = repeat(subject, path, jobs);
		report("calls.instructions." + toString(path), usage.instructions / jobs);
		report("calls.accesses." + toString(path), usage.registerAccesses / jobs);
		report("calls.flushes." + toString(path), usage.tlbFlushes / jobs);

		setJobTime(40);
		repeat(subject, path, 10);
		report("calls.time." + toString(path),
		       repeat(subject, path, timedJobs).nanoseconds / timedJobs / 1e3);
	}
}

void measurePolling()
{
	for (const Path path : blockingPaths()) {
		constexpr unsigned jobs = 20;
		Subject subject;

		setJobTime(100'000);
		repeat(subject, path, 1);

		const Usage usage = repeat(subject, path, jobs);
		report("polling.cpu." + toString(path), usage.cpuPercent());
		report("polling.accesses." + toString(path), usage.registerAccesses / jobs);
	}

	for (const Path path : blockingPaths()) {
		Subject subject(test::longChain(13'701));

		setJobTime(139'000);
		repeat(subject, path, 1);
		report("polling.chain." + toString(path), repeat(subject, path, 2).cpuPercent());
	}
}

void measureDelay()
{
	// On the guest's one CPU, any worker that happens to be awake may run before an ordinary
	// caller.
	setPriority(SCHED_FIFO);
	for (const Path path : blockingPaths())
		measureDelayBy(path, "blocking." + toString(path));
	measureDelayBy(Path::Fence, "fence");

	setPriority(SCHED_OTHER);
	measureDelayBy(Path::Fence, "ordinary");
}

} // namespace ane::bench
