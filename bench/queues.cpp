// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Queued jobs: how busy they keep the engine, and how long they hold another client up.

#include "groups.h"
#include "meter.h"
#include "subject.h"
#include "support/process.h"

#include <ane/error.h>

#include <algorithm>
#include <list>

namespace ane::bench
{

namespace
{

constexpr uint64_t jobUs = 200;
constexpr unsigned floodJobs = 1000;

/// Processes that each queue floodJobs jobs, as fast as the driver takes them.
class Flood
{
public:
	explicit Flood(unsigned clients)
	{
		for (unsigned i = 0; i < clients; i++) {
			children_.emplace_back([this] { work(); });
			ready_.wait();
		}
		settle();
		end_ = model.count(ANE_COUNTER_JOBS) + floodJobs;
		for (unsigned i = 0; i < clients; i++)
			start_.post();
	}

	/// Throws unless every client is still at work, and then waits for their right answers.
	void finish()
	{
		if (model.count(ANE_COUNTER_JOBS) >= end_)
			throw Error(EPROTO, "the jobs may have run out during the measurement");
		for (test::Child &child : children_)
			child.wait().require("a client");
	}

private:
	void work() const
	{
		Subject subject;

		subject.run();
		subject.verify();
		ready_.post();
		start_.wait();
		for (unsigned i = 0; i < floodJobs; i++)
			subject.queue();
		subject.wait();
		subject.verify();
	}

	test::Event ready_;
	test::Event start_;
	std::list<test::Child> children_;
	uint64_t end_ = 0;
};

void measureThroughput(unsigned clients)
{
	Flood flood(clients);

	sleepMicroseconds(50 * jobUs);
	const Usage usage = measure([] { sleepMicroseconds(800 * jobUs); });
	flood.finish();

	report("queues.busy." + std::to_string(clients), usage.busyPercent());
	report("queues.cpu." + std::to_string(clients), usage.cpuPercent());
}

void measureFairness()
{
	constexpr unsigned tries = 40;
	Subject subject;
	Flood flood(1);
	double ahead = 0;

	for (unsigned i = 0; i < tries; i++) {
		// Each try arrives at another point of the running job.
		sleepMicroseconds(8 * jobUs + i * jobUs / tries);
		ahead = std::max(ahead, measure([&] { subject.run(); }).jobsFinished - 1);
	}
	flood.finish();
	subject.verify();

	report("queues.ahead", ahead);
}

} // namespace

void measureQueues()
{
	setJobTime(jobUs);
	measureThroughput(1);
	measureThroughput(2);
	measureFairness();
}

} // namespace ane::bench
