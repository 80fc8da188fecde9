// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "workers.h"

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include <sched.h>
#include <unistd.h>

namespace ane::datapath
{

namespace
{

/// Beyond this, moving tensors takes longer than the work that is shared.
constexpr int mostThreads = 16;

int usableCpus()
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) ? mostThreads
							 : std::min(CPU_COUNT(&cpus), mostThreads);
}

} // namespace

struct Workers::Crew {
	Crew();
	Crew(const Crew &) = delete;
	Crew &operator=(const Crew &) = delete;
	~Crew();

	void serve();
	void takeRanges(std::unique_lock<std::mutex> &guard);

	const pid_t process = getpid();
	std::vector<std::thread> threads;

	/// Guards those below.
	std::mutex lock;
	std::condition_variable posted;
	std::condition_variable idle;
	const Work *work = nullptr;
	size_t next = 0;
	size_t count = 0;
	size_t shortest = 1;
	unsigned busy = 0;
	std::exception_ptr failure;
	bool leaving = false;
};

Workers::Crew::Crew()
{
	const int helpers = usableCpus() - 1;
	sigset_t all;
	sigset_t before;

	threads.reserve(helpers);
	// A thread inherits the mask. QEMU, for one, counts on which thread gets a signal.
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	try {
		for (int i = 0; i < helpers; i++)
			threads.emplace_back([this] { serve(); });
	} catch (const std::exception &) {
		// The work takes longer with fewer threads, and gives the same bits.
	}
	pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

Workers::Crew::~Crew()
{
	{
		const std::lock_guard guard(lock);
		leaving = true;
	}
	posted.notify_all();
	for (std::thread &thread : threads)
		thread.join();
}

void Workers::Crew::serve()
{
	std::unique_lock guard(lock);

	while (!leaving) {
		takeRanges(guard);
		if (!busy)
			idle.notify_one();
		posted.wait(guard, [&] { return leaving || next < count; });
	}
}

/// Ranges get shorter towards the end, so that all threads finish together.
void Workers::Crew::takeRanges(std::unique_lock<std::mutex> &guard)
{
	while (next < count) {
		const size_t first = next;
		const size_t end = std::min(
			count,
			first + std::max(shortest, (count - first) / (2 * threads.size() + 2)));
		std::exception_ptr thrown;

		next = end;
		busy++;
		guard.unlock();
		try {
			(*work)(first, end);
		} catch (...) {
			thrown = std::current_exception();
		}
		guard.lock();
		busy--;
		if (!failure)
			failure = thrown;
	}
}

Workers::Workers() = default;

Workers::~Workers()
{
	forgetAfterFork();
}

/// A child has none of the threads, so it can neither join them nor destroy what they wait on.
void Workers::forgetAfterFork()
{
	if (crew_ && crew_->process != getpid())
		std::ignore = crew_.release();
}

void Workers::spread(size_t count, uint64_t picoseconds, const Work &work)
{
	forgetAfterFork();
	if (!crew_)
		crew_ = std::make_unique<Crew>();

	Crew &crew = *crew_;
	std::unique_lock guard(crew.lock);

	crew.work = &work;
	crew.next = 0;
	crew.count = count;
	crew.shortest = std::max<size_t>(worthSharing / 8 / picoseconds, 1);
	crew.posted.notify_all();
	// A thread that wakes too late finds nothing to do, and nobody waits for it.
	crew.takeRanges(guard);
	crew.idle.wait(guard, [&] { return !crew.busy; });
	if (crew.failure)
		std::rethrow_exception(std::exchange(crew.failure, {}));
}

} // namespace ane::datapath
