// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A task reaches nothing but its own client's buffers, and can't change what was checked.
#include "harness/bringup.h"

#include <algorithm>
#include <atomic>

namespace ane::test
{

namespace
{

unsigned tileOf(const Job &job, Port port)
{
	Task task(generation());

	task.load(Chain(job.program()).words(0));
	return task.tile(port).value();
}

/// Addresses are not part of the interface, but a devcoredump shows them to root.
class Isolation : public BareFixture<Need::M1, Need::Model, Need::Recovery>
{
protected:
	static constexpr uint8_t secret = 0x3c;

	uint64_t addressIn(Job &job, unsigned tile) const
	{
		job.id();
		model.faultNextJob();
		job.run();
		return driver::takeCoredump().number("tile-" + std::to_string(tile));
	}

	/// Binds @p buffer for one job, to see where it is.
	uint64_t locate(const Client &owner, const Buffer &buffer) const
	{
		Job probe(owner, "add");
		RunRequest request = probe.runRequest();

		request.bindings[0].handle = buffer.handle();
		request.bindings[0].access = readAccess;
		model.faultNextJob();
		owner.run(request);
		return driver::takeCoredump().number("tile-" +
						     std::to_string(request.bindings[0].index));
	}

	/// Runs the attacker's addition on its usual buffers, with one port aimed at an address.
	Status attack(Port port, uint64_t address)
	{
		const uint64_t base = addressIn(add, tileOf(add, port));
		const Workload hostile = aimed(port, address - base);
		ProgramRequest program = add.programRequest();

		program.tasks = hostile.program.tasks();
		drm_ane_program_create argument = program.argument();
		client.call(DRM_IOCTL_ANE_PROGRAM_CREATE, argument).require("PROGRAM_CREATE");
		add.prepare();
		return client.run(with(add.runRequest(), &RunRequest::program, argument.program));
	}

	Client client;
	Job add{ client, "add" };
};

/// Shows that the attacks below are aimed truly.
TEST_F(Isolation, TaskReachesABufferOfItsOwnClientThatIsNotBound)
{
	Buffer target(client, 4 * pageSize);

	fill(target.bytes(), secret);
	EXPECT_THAT(attack(Port::Destination, locate(client, target)), Succeeds());
	EXPECT_FALSE(isFilled(target.bytes(), secret));
}

TEST_F(Isolation, TaskNeitherReadsNorWritesAnotherClientsBuffer)
{
	needDeparture("an address space for each client");
	Peer victim;
	const Buffer spacer(victim.client, 2 * MiB);
	Buffer target(victim.client, MiB);

	fill(target.bytes(), secret);
	const uint64_t address = locate(victim.client, target);
	for (const Port port : { Port::Source1, Port::Destination }) {
		ASSERT_THAT(victim.job.run(), MatchesReference());
		EXPECT_THAT(attack(port, address), FailsWith(EIO));
		EXPECT_EQ(driver::takeCoredump().number("address") & -pageSize, address);
		EXPECT_TRUE(add.untouched());
		EXPECT_TRUE(isFilled(target.bytes(), secret));
	}
}

TEST_F(Isolation, TaskCannotChangeACheckedChain)
{
	needDeparture("a read-only copy of the chain");
	const uint64_t chain = addressIn(add, 0);

	EXPECT_THAT(attack(Port::Destination, chain), FailsWith(EIO));
	const Fields dump = driver::takeCoredump();
	EXPECT_EQ(dump.number("address") & -pageSize, chain);
	EXPECT_EQ(dump.text("fault-access"), "write");
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Isolation, TaskCannotChangeTheChainOfItsOwnSubmit)
{
	needDeparture("a read-only copy of the chain");
	const auto submitAimedAt = [&](uint32_t offset) {
		const Workload hostile = aimed(Port::Destination, offset);

		hostile.program.readTasks(add.bootstrap().bytes());
		EXPECT_THAT(add.submit(), FailsWith(EIO));
		return driver::takeCoredump();
	};
	const Fields first = submitAimedAt(nowhere);
	const uint64_t output =
		first.number("tile-" + std::to_string(tileOf(add, Port::Destination)));

	const Fields second = submitAimedAt(first.number("tile-0") - output);
	EXPECT_EQ(second.number("tile-0"), first.number("tile-0"));
	EXPECT_EQ(second.number("address") & -pageSize, second.number("tile-0"));
}

TEST_F(Isolation, TaskCannotWriteABufferThatWasSharedReadOnly)
{
	const Client maker;
	Buffer original(maker, 4 * pageSize);
	const Buffer target(client, original.share(0));

	fill(original.bytes(), secret);
	EXPECT_THAT(attack(Port::Destination, locate(client, target)), FailsWith(EIO));
	EXPECT_TRUE(isFilled(original.bytes(), secret));
}

TEST_F(Isolation, TaskCannotReachABufferThatItsClientHasFreed)
{
	const Buffer spacer(client, 2 * MiB);
	Buffer target(client, 4 * MiB);
	const uint64_t address = locate(client, target) + 3 * MiB;

	ASSERT_THAT(attack(Port::Source1, address), Succeeds());
	fill(target.bytes(), secret);
	target.free();
	EXPECT_TRUE(eventually([&] { return attack(Port::Source1, address).error == EIO; }));
	EXPECT_THAT(attack(Port::Destination, address), FailsWith(EIO));
	EXPECT_TRUE(isFilled(target.bytes(), secret));
}

TEST_F(Isolation, PageAfterABufferIsZeroedAndPrivate)
{
	const auto sumOfPageAfterInput = [&](const Client &owner) {
		Job reader(owner, aimed(Port::Source1, add.input().size()));

		fill(reader.output().bytes(), Job::pattern);
		owner.run(reader.runRequest()).require("reading the page");
		return std::array{ reader.output().bytes()[0], reader.output().bytes()[1] };
	};
	const std::array<std::byte, 2> zero{};
	Peer other(aimed(Port::Destination, add.output().size()));

	fill(other.job.input().bytes(), secret);
	ASSERT_THAT(other.client.run(other.job.runRequest()), Succeeds());
	ASSERT_NE(sumOfPageAfterInput(other.client), zero) << "the write missed the page";
	EXPECT_EQ(sumOfPageAfterInput(client), zero);
}

using Rewriting = BareFixture<Need::M1, Need::Disruptive>;

TEST_F(Rewriting, TasksOnceTheJobHasStartedChangesNothing)
{
	need(Need::Model);
	needDeparture("a read-only copy of the chain");
	Peer peer(longChain(3));
	Job &job = peer.job;

	model.hold();
	Background call([&] { return job.submit(); });
	model.waitUntilBusy();
	fill(job.commands().bytes().first(job.program().tasksSize()), 0xff);
	fill(job.bootstrap().bytes(), 0xff);
	model.releaseAll();
	EXPECT_THAT(call.wait(), MatchesReference());
}

/// If a task that names tile 0 as its destination ever ran, it would fault.
TEST_F(Rewriting, TasksDuringSubmitGainsNothing)
{
	needDeparture("a read-only copy of the chain");
	Peer peer(longChain(3));
	Job &job = peer.job;
	const Chain chain(job.program());
	constexpr size_t destinationByte = 4 * 8 + 1;
	const std::atomic_ref selector(job.commands().bytes()[chain.offset(2) + destinationByte]);
	const std::byte good = selector;
	unsigned accepted = 0;
	unsigned refused = 0;
	Repeater rewriter([&] {
		selector = selector == good ? good & std::byte{ 0x0f } : good;
		return Status{};
	});

	while (std::min(accepted, refused) < scaled(10, 2000)) {
		const Status status = job.submit();

		ASSERT_THAT(status, AnyOf(MatchesReference(), FailsWith(EINVAL)));
		(status.ok() ? accepted : refused)++;
		ASSERT_LT(accepted + refused, 100'000U) << "the race never went both ways";
	}
}

} // namespace

} // namespace ane::test
