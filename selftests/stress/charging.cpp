// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Who pays for memory, and for how long.
#include "harness/fixture.h"

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ane::test
{

namespace
{

using Charge = Fixture<>;

TEST_F(Charge, IsGoneWhenTheBufferOfAJobThatHasEndedIsFreed)
{
	const uint64_t size = add.output().size();

	ASSERT_THAT(add.run(), MatchesReference());
	add.output().free();
	add.output().unmap();
	const uint64_t before = client.state().pinned_size;
	if (Model::present())
		model.set("job_us=300");

	for (unsigned i = 0; i < scaled(150, 3000); i++) {
		add.setOutput(Buffer(client, size));
		const Syncobj done(client);
		RunRequest request = add.runRequest(i % 3 == 2 ? 0 : DRM_ANE_RUN_WAIT);

		if (i % 3)
			request.out = { done.at() };
		ASSERT_THAT(client.run(request), Succeeds());
		if (i % 3 == 2)
			done.wait().require("waiting for the job");
		add.output().free();
		ASSERT_LE(client.state().pinned_size, before) << i;
	}
}

TEST_F(Charge, IsGoneWhenABufferIsFreedDuringAnotherJobOfItsClient)
{
	need(Need::Model);
	ASSERT_THAT(add.run(), MatchesReference());
	const uint64_t before = client.state().pinned_size;
	Buffer spare(client, MiB);

	model.hold();
	const Fence fence = add.start();
	model.waitUntilBusy();
	spare.free();
	EXPECT_LE(client.state().pinned_size, before);
	model.releaseAll();
	EXPECT_THAT(add.finish(fence), MatchesReference());
}

class Cgroup : public BareFixture<Need::Root>
{
protected:
	Cgroup()
	{
		if (!tryWrite(root + "cgroup.subtree_control", "+memory").ok())
			skip("needs cgroup2 with the memory controller");
		Status::of(mkdir(group.c_str(), 0700)).require("making a cgroup");
		// The firmware's memory is nobody's to pay for.
		Peer().job.run().require("the first job");
	}

	~Cgroup() override { rmdir(group.c_str()); }

	/// Runs @p body in a new process that is the group's only member.
	Status inside(const std::function<Status(const Client &)> &body) const
	{
		return Child([&] {
			       writeFile(group + "cgroup.procs", "0");
			       const Status status = body(Client());
			       _exit(status.ok() ? 0 : status.error ? status.error : EILSEQ);
		       })
			.wait();
	}

	uint64_t charged() const { return readNumber(group + "memory.current"); }

	const std::string root = "/sys/fs/cgroup/";
	const std::string group = root + "ane-selftest-" + std::to_string(getpid()) + "/";
};

TEST_F(Cgroup, PaysForBuffersUntilTheyAreFreed)
{
	EXPECT_THAT(inside([](const Client &client) { return client.allocate(16 * MiB); }),
		    Succeeds());
	EXPECT_GE(readNumber(group + "memory.peak"), 16 * MiB);
	EXPECT_TRUE(eventually([&] { return charged() < 8 * MiB; }));
}

TEST_F(Cgroup, PaysForTheCopyOfAChain)
{
	ProgramRequest request = Peer("add").job.programRequest();

	need(Need::M1);
	request.tasks.resize(16 * MiB);
	request.fields.constants_handle = request.fields.constants_size = 0;
	EXPECT_THAT(inside([&](const Client &client) { return client.create(request); }),
		    Succeeds());
	EXPECT_GE(readNumber(group + "memory.peak"), 16 * MiB);
}

TEST_F(Cgroup, WithNoRoomGivesAnErrorAndKillsNobody)
{
	writeFile(group + "memory.max", "16M");
	tryWrite(group + "memory.swap.max", "0");
	EXPECT_THAT(inside([](const Client &client) { return client.allocate(32 * MiB); }),
		    FailsWith(ENOMEM));
	EXPECT_THAT(inside([](const Client &client) {
			    client.allocate(32 * MiB);
			    return Job(client, "add").run();
		    }),
		    Succeeds());
}

TEST_F(Cgroup, RequestsThatItRefusesTakeNothingFromOthers)
{
	const Client client;
	const drm_ane_limits limits = client.limits();
	const uint64_t room = limits.device_pinned_size - client.state().pinned_size;
	const Event started;

	if (room > limits.buffer_size)
		skip("needs a machine with less memory than the largest buffer");
	writeFile(group + "memory.max", "16M");
	tryWrite(group + "memory.swap.max", "0");
	const Child greedy([&] {
		writeFile(group + "cgroup.procs", "0");
		const Client own;

		started.post();
		for (;;) {
			own.allocate(room - 256 * KiB);
			own.allocate(limits.buffer_size);
		}
	});

	started.wait();
	for (unsigned i = 0; i < 30; i++) {
		sleepMs(2);
		ASSERT_THAT(Client().allocate(MiB), Succeeds()) << i;
	}
}

TEST_F(Cgroup, OomKillerTakesTheClientThatHoardsBuffersAndNoBystander)
{
	const Event full;
	// Linux takes a second victim if the first is held up between losing its memory map and
	// closing its files. So the two share a CPU, where the hoarder comes first.
	const auto join = [&, cpu = sched_getcpu()] {
		cpu_set_t one{};

		CPU_SET(cpu, &one);
		Status::of(sched_setaffinity(0, sizeof(one), &one)).require("affinity");
		writeFile(group + "cgroup.procs", "0");
	};

	expectKernelMessage("invoked oom-killer|^Memory cgroup (out of memory: Killed|min prot)");
	// The stack of the process that invoked it.
	expectKernelMessage(R"(^(CPU|Tainted|Hardware name|Call trace):|^ \S+\+0x)");
	writeFile(group + "memory.max", "64M");
	tryWrite(group + "memory.swap.max", "0");
	Child hoarder([&] {
		join();
		const Client own;
		const sched_param lowest{ 1 };

		for (int i = 0; i < 48; i++)
			own.allocate(MiB).require("BO_INIT");
		Status::of(sched_setscheduler(0, SCHED_FIFO, &lowest)).require("priority");
		full.post();
		pause();
	});
	full.wait();

	EXPECT_THAT(Child([&] {
			    join();
			    const std::vector<char> touched(24 * MiB, 1);
		    }).wait(),
		    Succeeds());
	EXPECT_EQ(Fields(readFile(group + "memory.events")).number("oom_kill"), 1U);
}

} // namespace

} // namespace ane::test
