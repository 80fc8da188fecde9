// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Two plain users work through the library, while root signals and kills their processes, makes
// jobs fail and puts the machine to sleep. The seed fixes every choice, but not their timing.
#include "storm.h"

#include "harness/bringup.h"
#include "support/users.h"

#include <algorithm>
#include <csignal>
#include <fcntl.h>
#include <iostream>
#include <random>
#include <sys/socket.h>

namespace ane::test::storm
{

namespace
{

class Storm : public BareFixture<Need::Model>
{
public:
	/// Happens once within every so many jobs.
	struct Disturbance {
		uint64_t period;
		void (Storm::*cause)();
		uint64_t due = 0;
	};

	struct Process {
		std::optional<Child> child;
		uint32_t number = 0;
	};

	static World makeWorld(const Mapping &memory)
	{
		std::array<int, 2> ends{};

		Status::of(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends.data())).require("socketpair");
		return { *new (memory.bytes().data()) Tally{}, driver::node(),
			 Fd(ends[0], "socket"), Fd(ends[1], "socket") };
	}

	void start(size_t index)
	{
		const uint32_t number = started++ % tally.killed.size();
		const uint32_t seed = random();

		tally.killed.at(number) = false;
		processes.at(index).number = number;
		processes.at(index).child.emplace(
			[&] { work(world, index % 2 ? bob : alice, number, seed); });
	}

	void killOne()
	{
		const size_t index = random() % processes.size();
		Process &process = processes.at(index);

		tally.killed.at(process.number) = true;
		EXPECT_THAT(process.child->kill(), FailsWith(EINTR));
		start(index);
	}

	void fault()
	{
		if (recovers || !isM1())
			model.set(random() % 2 ? "fault_jobs=1" : "fault_at_end=1");
	}

	/// An engine that can't be restarted survives only a job that ends after all.
	void missDeadline()
	{
		const uint64_t lateUs = (Client().limits().timeout_min_ms + 200) * 1000ULL;

		if (recovers && random() % 2)
			model.hangNextJob();
		else if (recovers || !isM1())
			model.set("late_finish_us=" + std::to_string(lateUs));
	}

	void sleep()
	{
		const bool refused = !isM1() && !driver::has(DRM_ANE_FEATURE_RECOVERY);

		EXPECT_THAT(driver::suspendDevices(), refused ? FailsWith(EBUSY) : Succeeds());
		sleeps++;
	}

	bool allAlive()
	{
		return std::ranges::none_of(
			processes, [](Process &process) { return process.child->ended(); });
	}

	const bool recovers = driver::has(DRM_ANE_FEATURE_RECOVERY) && driver::canCyclePower();
	const Mapping memory{ Fd::open("/dev/zero", O_RDWR), sizeof(Tally) };
	World world = makeWorld(memory);
	Tally &tally = world.tally;
	std::mt19937 random{ options().seed };
	std::array<Process, 4> processes;
	uint32_t started = 0;
	unsigned sleeps = 0;
};

TEST_F(Storm, TwoUsersGetRightAnswersAndNoneOfEachOthersBytes)
{
	needDeparture("a wipe between users");
	const uint64_t jobs = options().jobs ? options().jobs : scaled(300, 10'000);
	const driver::Deadline usersChoose(0);
	std::array<Disturbance, 4> disturbances{ {
		{ 150, &Storm::killOne },
		{ 100, &Storm::fault },
		{ 700, &Storm::missDeadline },
		{ 700, &Storm::sleep },
	} };
	const auto plan = [&](Disturbance &disturbance) {
		const uint64_t period = std::min(disturbance.period, jobs / 2 + 1);

		disturbance.due = tally.jobs + period / 2 + random() % period;
	};
	const auto finished = [&] {
		return tally.jobs >= jobs && sleeps && tally.forks && tally.probes &&
		       tally.handovers && (tally.failures || (isM1() && !recovers));
	};
	uint64_t seen = 0;
	uint64_t lastProgress = nowMs();

	catchInterrupts();
	model.set("inject_tasks=" + std::to_string(doomedTasks));
	for (size_t index = 0; index < processes.size(); index++)
		start(index);
	std::ranges::for_each(disturbances, plan);

	for (; !finished() && allAlive() && !HasFailure(); sleepMs(10)) {
		processes.at(random() % processes.size()).child->signal(SIGUSR1);
		for (Disturbance &disturbance : disturbances) {
			if (tally.jobs < disturbance.due)
				continue;
			(this->*disturbance.cause)();
			plan(disturbance);
		}
		if (std::exchange(seen, tally.jobs) != tally.jobs)
			lastProgress = nowMs();
		ASSERT_LT(nowMs() - lastProgress, uint64_t{ patienceMs }) << "no job starts";
		ASSERT_LT(tally.jobs, 2 * jobs + 3000) << "some kind of event never happens";
	}

	tally.stop = true;
	for (Process &process : processes)
		EXPECT_THAT(process.child->wait(), Succeeds());

	const drm_ane_state state = driver::state();
	std::cout << "# " << tally.jobs << " jobs, " << tally.answers << " answers checked, "
		  << tally.failures << " failures followed, " << tally.handovers << " results and "
		  << tally.errorsHandedOver << " errors handed over, " << tally.probes
		  << " probes, " << tally.forks << " forks, " << started - processes.size()
		  << " kills, " << sleeps << " sleeps; the driver has seen " << state.faults
		  << " faults and " << state.timeouts << " time-outs\n";

	model.restore();
	EXPECT_TRUE(eventually([] { return !driver::wedged(); }));
	EXPECT_THAT(Peer().job.run(), MatchesReference());
}

} // namespace

} // namespace ane::test::storm
