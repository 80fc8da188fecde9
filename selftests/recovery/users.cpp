// SPDX-License-Identifier: GPL-2.0-only OR MIT
// One plain user learns nothing of another's data, and changes none of it.
#include "support/users.h"
#include "harness/bringup.h"

#include <algorithm>
#include <linux/capability.h>
#include <unistd.h>

namespace ane::test
{

namespace
{

constexpr uint64_t rawIo = 1 << CAP_SYS_RAWIO;

/// Makes a call in a process of @p user. A wrong answer comes back as EPROTO.
Status as(uid_t user, const std::function<Status()> &call, uint64_t capabilities = 0)
{
	return Child([&] {
		       become(user, capabilities);

		       const Status status = call();
		       if (!status.mismatch.empty())
			       throw Error(EPROTO, status.mismatch);
		       _exit(status.error);
	       })
		.wait();
}

/// Opens the device as @p user, and runs one job.
Status runAs(uid_t user, const Workload &workload, uint64_t capabilities = 0)
{
	return as(
		user,
		[&] {
			Peer peer(workload);
			const Status created = peer.client.create(peer.job.programRequest());

			return created.ok() ? peer.job.run() : created;
		},
		capabilities);
}

/// Ends with a job of root's, so that a fault meant for a later test does not land in a wipe.
template <typename Base>
class HandingBack : public Base
{
protected:
	void TearDown() override
	{
		Base::TearDown();
		EXPECT_THAT(Peer().job.run(), MatchesReference());
	}
};

/// Addresses are not part of the interface, but a devcoredump shows them to root.
class Trespass : public HandingBack<BareFixture<Need::M2, Need::Root, Need::Model>>
{
protected:
	enum class Way {
		/// By an offset from the attacker's own tile.
		Overrun,
		/// The same, in a task that is not understood.
		Unbounded,
		/// By an address record that is changed into a plain one.
		Absolute,
	};

	Fields dumpOf(Job &job) const
	{
		job.run().require("a job ahead of the fault");
		model.faultNextJob();
		job.run();
		return driver::takeCoredump();
	}

	static uint64_t addressIn(const Fields &dump, unsigned tile)
	{
		return dump.number("tile-" + std::to_string(tile));
	}

	/// A copy in the attacker's buffers, with one end at @p address.
	ProgramRequest aim(Port port, uint64_t address, Way way)
	{
		constexpr uint32_t tileBits = 0x7f << 23;
		const bool reads = port == Port::Source1;
		const uint64_t base = reads ? inputAddress : outputAddress;
		const uint64_t offset = address - (way == Way::Absolute ? 0 : base);
		ProgramRequest request = attacker.job.programRequest();
		Chain chain(attacker.job.program());

		chain.patch(0, reads ? Field::Src1Offset : Field::DstOffset, offset);
		chain.patch(0, reads ? Field::Src1OffsetHigh : Field::DstOffsetHigh, offset >> 32);
		if (way == Way::Unbounded)
			chain.patch(0, Field::DebugExceptions, 1);
		// The task ends with the source's record and then the destination's.
		if (way == Way::Absolute)
			chain.words(0).last(reads ? 6 : 3)[0] &= ~tileBits;
		request.tasks.assign(chain.bytes().begin(), chain.bytes().end());
		return request;
	}

	Status attack(const ProgramRequest &request, uint64_t capabilities = 0)
	{
		const RunRequest run = attacker.job.runRequest();

		attacker.job.prepare();
		return as(
			bob,
			[&] {
				drm_ane_program_create argument = request.argument();
				const Status created = attacker.client.call(
					DRM_IOCTL_ANE_PROGRAM_CREATE, argument);

				return created.ok()
					       ? attacker.client.run(with(run, &RunRequest::program,
									  argument.program))
					       : created;
			},
			capabilities);
	}

	void expectOutOfReach(uint64_t address)
	{
		ASSERT_THAT(victim.job.run(), MatchesReference());
		for (const Port port : { Port::Source1, Port::Destination }) {
			for (const Way way : { Way::Overrun, Way::Unbounded, Way::Absolute }) {
				ASSERT_THAT(attack(aim(port, address, way)),
					    FailsWith(way == Way::Overrun ? ERANGE : EPERM));
				EXPECT_TRUE(attacker.job.untouched());
			}
		}
		EXPECT_THAT(victim.job.run(), MatchesReference());
	}

	Peer victim{ "matmul" };
	Peer attacker{ leavingInL2() };
	const Fields layout = dumpOf(attacker.job);
	const uint64_t inputAddress = addressIn(layout, attacker.job.program().inputs()[0].index);
	const uint64_t outputAddress = addressIn(layout, attacker.job.program().outputs()[0].index);
};

TEST_F(Trespass, TaskThatCannotBeBoundedRunsWithTheCapability)
{
	for (const Way way : { Way::Unbounded, Way::Absolute }) {
		const ProgramRequest request = aim(Port::Source1, inputAddress + 64, way);

		ASSERT_THAT(attack(request, 1 << CAP_SYS_ADMIN), FailsWith(EPERM));
		ASSERT_THAT(attack(request, rawIo), Succeeds());
		EXPECT_TRUE(std::ranges::equal(attacker.job.output().bytes().first(2),
					       attacker.job.input().bytes().subspan(64, 2)));
	}
}

TEST_F(Trespass, TaskThatCannotBeBoundedFindsNoOtherProgramsWeights)
{
	const uint64_t weights = addressIn(dumpOf(victim.job), 1);

	ASSERT_THAT(victim.job.run(), MatchesReference());
	EXPECT_THAT(attack(aim(Port::Destination, weights, Way::Absolute), rawIo), FailsWith(EIO));
	EXPECT_EQ(driver::takeCoredump().number("address") & -pageSize, weights);
	EXPECT_THAT(victim.job.run(), MatchesReference());
}

TEST_F(Trespass, UserCanNeitherReadNorChangeAnothersWeights)
{
	expectOutOfReach(addressIn(dumpOf(victim.job), 1));
}

TEST_F(Trespass, UserCanNeitherReadNorChangeAnothersOutput)
{
	expectOutOfReach(addressIn(dumpOf(victim.job), victim.job.program().outputs()[0].index));
}

TEST_F(Trespass, UserCanNeitherReadNorChangeTheFirmware)
{
	const uint64_t entry = driver::info().chip == 0x8112 ? 0x8'0000'0000 : 0x100'0000'0000;

	ASSERT_THAT(attack(aim(Port::Source1, entry, Way::Absolute), rawIo), Succeeds());
	expectOutOfReach(entry);
}

using Bounds = HandingBack<Fixture<Need::M2, Need::Root>>;

TEST_F(Bounds, QueryReportsIsolation)
{
	EXPECT_TRUE(driver::has(DRM_ANE_FEATURE_ISOLATION));
}

TEST_F(Bounds, EveryReferenceWorkloadRunsForAPlainUser)
{
	for (const std::string &name : reference::names(generation()))
		EXPECT_THAT(runAs(alice, workload(name)), Succeeds()) << name;
	EXPECT_THAT(runAs(alice, longChain(300)), Succeeds());
}

TEST_F(Bounds, OverrunIsRefusedToAllAndLeavesTheEngineUsable)
{
	need(Need::Disruptive);
	for (const Port port : { Port::Source1, Port::Destination }) {
		for (const uint32_t offset : { 64U, nowhere }) {
			ASSERT_THAT(runAs(bob, displaced(port, offset)), FailsWith(ERANGE));
			ASSERT_THAT(runAs(bob, displaced(port, offset), rawIo), FailsWith(ERANGE));
		}
	}
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Bounds, AreThoseThatTheProgramDeclares)
{
	Job conv(client, "conv");
	ProgramRequest request = conv.programRequest();

	request.fields.constants_size--;
	EXPECT_THAT(client.create(request), FailsWith(ERANGE));
	for (size_t i = 0; i < request.tiles.size(); i++) {
		request = conv.programRequest();
		request.tiles[i].size -= 64;
		EXPECT_THAT(client.create(request), FailsWith(ERANGE)) << i;
	}
}

TEST_F(Bounds, TaskThatWouldHangNeedsTheCapability)
{
	Job hang(client, hanging());
	const ProgramRequest request = hang.programRequest();
	const auto create = [&] { return client.create(request); };

	EXPECT_THAT(as(bob, create), FailsWith(EPERM));
	EXPECT_THAT(as(bob, create, rawIo), Succeeds());
}

/// The engine stays powered, since an M1 that is idle forgets everything by itself.
class Leftovers : public HandingBack<BareFixture<Need::Root, Need::Model>>
{
protected:
	Override awake{ driver::attribute("power/autosuspend_delay_ms"), "600000" };
};

TEST_F(Leftovers, AreGoneBeforeAnotherUsersJob)
{
	needDeparture("a wipe between users");
	constexpr uint32_t half = l2Size / 2;

	for (const uint32_t offset : { 0U, half - leftoverSize, half, l2Size - leftoverSize }) {
		ASSERT_THAT(runAs(alice, leavingInL2(offset)), Succeeds());
		EXPECT_THAT(runAs(bob, probingL2(offset)), Succeeds()) << offset;
	}
}

TEST_F(Leftovers, AreGoneBeforeAnotherUsersSubmit)
{
	need(Need::M1);
	needDeparture("a wipe between users");
	ASSERT_THAT(as(alice, [] { return Peer(leavingInL2()).job.submit(); }), Succeeds());
	EXPECT_THAT(as(bob, [] { return Peer(probingL2()).job.submit(); }), Succeeds());
}

TEST_F(Leftovers, AreNotTakenToBeGoneAfterUnbindingLeftThePowerOn)
{
	need(Need::M1);
	needDeparture("a wipe between users");
	expectKernelMessage("PS ane_set1: Failed to reach power state 0x0 ");
	expectKernelMessage("can't cycle the power between two users' jobs");
	ASSERT_THAT(runAs(alice, leavingInL2()), Succeeds());
	model.set("stick_on=ane_set1");
	ASSERT_THAT(driver::unbind(), Succeeds());
	ASSERT_THAT(driver::bind(), Succeeds());
	EXPECT_THAT(runAs(bob, probingL2()), FailsWith(EIO));
	model.restore();
	EXPECT_THAT(runAs(bob, probingL2()), Succeeds());
}

TEST_F(Leftovers, AreGoneBetweenUsersOfOneFile)
{
	needDeparture("a wipe between users");
	const Client client;
	Job leave(client, leavingInL2());
	Job probe(client, probingL2());

	leave.id();
	probe.id();
	ASSERT_THAT(as(alice, [&] { return leave.run(); }), Succeeds());
	EXPECT_THAT(as(bob, [&] { return probe.run(); }), Succeeds());
}

TEST_F(Leftovers, AreGoneBetweenJobsThatWereQueuedTogether)
{
	needDeparture("a wipe between users");
	Peer first(leavingInL2());
	Peer second(probingL2());
	const auto startAs = [](uid_t user, Job &job) {
		const ActingAs acting(user);

		return job.start();
	};

	first.job.id();
	second.job.id();
	ASSERT_THAT(first.job.finish(startAs(alice, first.job)), MatchesReference());
	model.hold();
	const Fence left = startAs(alice, first.job);
	model.waitUntilBusy();
	const Fence probed = startAs(bob, second.job);
	model.releaseAll();
	EXPECT_THAT(first.job.finish(left), MatchesReference());
	EXPECT_THAT(second.job.finish(probed), MatchesReference());
}

/// Shows too that the probe finds what there is to find.
TEST_F(Leftovers, CostOneUserNothingEvenInTwoFiles)
{
	const auto work = [&]() -> Status {
		constexpr unsigned turns = 5;
		Peer first(leavingInL2());
		Peer second(readingL2());

		second.job.id();
		first.job.run().require("the first job");

		const uint64_t jobs = model.jobsStarted();
		const uint64_t cycles = model.count(ANE_COUNTER_POWER_CYCLES);
		for (unsigned turn = 0; turn < turns; turn++) {
			first.job.run().require("a job");
			second.job.prepare();
			second.client.run(second.job.runRequest()).require("a probe");
			if (!std::ranges::equal(first.job.output().bytes(),
						second.job.output().bytes()))
				return { 0, "the probe did not find the last job's input" };
		}
		if (model.jobsStarted() != jobs + uint64_t{ 2 } * turns)
			return { 0, "the engine ran jobs that nobody asked for" };
		if (model.count(ANE_COUNTER_POWER_CYCLES) != cycles)
			return { 0, "the power was cycled" };
		return {};
	};

	EXPECT_THAT(as(alice, work), Succeeds());
}

} // namespace

} // namespace ane::test
