// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The M2 family: the firmware's image, its boot, sleep, and its table of programs.
#include "harness/fixture.h"

#include <deque>
#include <sys/mount.h>

namespace ane::test
{

namespace
{

bool firmwareRuns()
{
	return driver::state().flags & DRM_ANE_STATE_FIRMWARE;
}

/// Hides the installed image behind an empty folder.
class ImageShadow
{
public:
	ImageShadow()
	{
		Status::of(mount("none", folder, "tmpfs", 0, nullptr))
			.require("hiding the firmware");
	}
	ImageShadow(const ImageShadow &) = delete;
	ImageShadow &operator=(const ImageShadow &) = delete;
	~ImageShadow() { umount2(folder, MNT_DETACH); }

	const std::string &original() const { return original_; }

	void install(const std::string &image) const
	{
		const Fd file(creat(path_.c_str(), 0644), path_);

		tryWrite(path_, image).require("installing an image");
	}

private:
	static constexpr const char *folder = "/lib/firmware/apple/ane";

	const std::string path_ = glob(std::string(folder) + "/*.macho").at(0);
	const std::string original_ = readFile(path_);
};

/// A driver that has not yet asked for its firmware. Without restart, these must come first.
class FirstUse : public BareFixture<Need::M2, Need::Model>
{
protected:
	FirstUse()
	{
		if (!driver::has(DRM_ANE_FEATURE_RECOVERY) && !firmwareRuns())
			return;
		need(Need::Stoppable);
		driver::unbind().require("unbind");
		driver::bind().require("bind");
	}

	static Status createProgram()
	{
		Peer peer;

		return peer.client.create(peer.job.programRequest());
	}

	const uint64_t boots = model.count(ANE_COUNTER_FIRMWARE_BOOTS);
};

TEST_F(FirstUse, MissingFirmwareIsNamed)
{
	const ImageShadow shadow;

	EXPECT_THAT(createProgram(), FailsWith(ENOPKG));
	EXPECT_FALSE(driver::wedged());
}

TEST_F(FirstUse, WrongFirmwareIsNeverStarted)
{
	const ImageShadow shadow;
	std::string flipped = shadow.original();

	flipped[flipped.size() / 2] ^= 1;
	for (const std::string &image : { flipped, shadow.original().substr(0, MiB) }) {
		shadow.install(image);
		EXPECT_THAT(createProgram(), FailsWith(EKEYREJECTED));
	}
	EXPECT_EQ(model.count(ANE_COUNTER_FIRMWARE_BOOTS), boots);
}

TEST_F(FirstUse, SyntheticImageNeedsItsHashAsAParameter)
{
	waitUntil("the module can be unloaded", [] { return driver::unload().ok(); });
	execute({ "modprobe", "--config", "/dev/null", "ane" });
	EXPECT_THAT(createProgram(), FailsWith(EKEYREJECTED));
	driver::reload();
	EXPECT_TRUE(readNumber("/proc/sys/kernel/tainted") & taintedByUser);
}

TEST_F(FirstUse, UnusedEngineDoesNotBlockSleep)
{
	const Peer peer;

	EXPECT_THAT(driver::suspendDevices(), Succeeds());
	driver::powerOff();
	EXPECT_TRUE(eventually([&] { return !model.count(ANE_COUNTER_CPU_POWERED); }));
}

TEST_F(FirstUse, FirstProgramBootsTheFirmwareOnceItIsThere)
{
	Peer peer;

	{
		const ImageShadow shadow;
		EXPECT_THAT(createProgram(), FailsWith(ENOPKG));
	}
	EXPECT_FALSE(firmwareRuns());
	EXPECT_EQ(model.count(ANE_COUNTER_FIRMWARE_BOOTS), boots);
	peer.job.id();
	EXPECT_TRUE(firmwareRuns());
	EXPECT_THAT(peer.job.run(), MatchesReference());
	EXPECT_THAT(Peer("add").job.run(), MatchesReference());
	EXPECT_EQ(model.count(ANE_COUNTER_FIRMWARE_BOOTS), boots + 1);
}

using Firmware = Fixture<Need::M2>;

TEST_F(Firmware, SubmitIsRefused)
{
	Job old(client, reference::make(Generation::H13, "add"));

	EXPECT_THAT(old.submit(), FailsWith(EOPNOTSUPP));
}

TEST_F(Firmware, KeepsItsPowerWhileIdle)
{
	need(Need::Model);
	ASSERT_THAT(add.run(), MatchesReference());
	const uint64_t boots = model.count(ANE_COUNTER_FIRMWARE_BOOTS);
	const Override delay(driver::attribute("power/autosuspend_delay_ms"), "0");

	sleepMs(100);
	EXPECT_THAT(add.run(), MatchesReference());
	EXPECT_EQ(model.count(ANE_COUNTER_FIRMWARE_BOOTS), boots);
}

TEST_F(Firmware, RestartsAfterSleepWithItsProgramsIntact)
{
	need(Need::Model);
	need(Need::Stoppable);
	for (unsigned i = 0; i < scaled(2, 50); i++) {
		ASSERT_THAT(add.run(), MatchesReference());
		const uint64_t boots = model.count(ANE_COUNTER_FIRMWARE_BOOTS);

		ASSERT_THAT(driver::suspendDevices(), Succeeds());
		ASSERT_THAT(add.finish(add.start()), MatchesReference());
		EXPECT_EQ(model.count(ANE_COUNTER_FIRMWARE_BOOTS), boots + 1);
	}
}

TEST_F(Firmware, WithoutRestartRefusesSleepResetUnbindAndUnload)
{
	need(Need::Disruptive);
	if (driver::has(DRM_ANE_FEATURE_RECOVERY))
		skip("restart is on");
	ASSERT_THAT(add.run(), MatchesReference());
	EXPECT_THAT(driver::suspendDevices(), FailsWith(EBUSY));
	EXPECT_THAT(driver::reset(), FailsWith(EOPNOTSUPP));
	EXPECT_THAT(driver::unbind(), Not(Succeeds()));
	EXPECT_THAT(add.finish(add.start()), MatchesReference());
	add.unmapAll();
	client.close();
	EXPECT_THAT(driver::unload(), FailsWith(EWOULDBLOCK));
}

TEST_F(Firmware, FaultIsAnErrorEvenIfTheCallFinishes)
{
	need(Need::Model);
	model.set("fault_outcome=finish");
	EXPECT_THAT(Job(client, faulting()).run(), FailsWith(EIO));
	EXPECT_EQ(driver::takeCoredump().text("cause"), "fault");
	EXPECT_THAT(add.run(), MatchesReference());
}

TEST_F(Firmware, FaultThatHangsTheCallIsAnErrorToo)
{
	need(Need::Model);
	need(Need::Recovery);
	Job fault(client, faulting());

	fault.id();
	model.set("fault_outcome=hang;firmware_us=0;job_us=0");
	{
		const driver::Deadline deadline(1000);
		EXPECT_THAT(fault.run(), FailsWith(EIO));
	}
	EXPECT_THAT(add.run(), MatchesReference());
}

/// A privileged task may reach anywhere, and must find nothing of another's there.
class OutOfReach : public Fixture<Need::M2, Need::Model>
{
protected:
	/// So large that a task that goes half as far from its own tile lands in it.
	static constexpr uint64_t size = 64 * MiB;

	void expectFaultInside(Peer &victim, unsigned tile)
	{
		Job hostile(client, aimed(Port::Destination, size / 2));

		hostile.id();
		victim.job.id();
		model.faultNextJob();
		victim.job.run();
		const uint64_t target =
			driver::takeCoredump().number("tile-" + std::to_string(tile));
		ASSERT_THAT(victim.job.run(), MatchesReference());

		ASSERT_THAT(hostile.run(), FailsWith(EIO));
		EXPECT_LT(driver::takeCoredump().number("address") - target, size);
		EXPECT_THAT(victim.job.check(), MatchesReference());
		EXPECT_THAT(victim.job.run(), MatchesReference());
	}
};

TEST_F(OutOfReach, AreTensorsBetweenTheirJobs)
{
	Peer victim("add");

	victim.job.setOutput(Buffer(victim.client, size));
	expectFaultInside(victim, victim.job.program().outputs()[0].index);
}

TEST_F(OutOfReach, AreTheConstantsOfLoadedPrograms)
{
	Peer victim(reference::longChain(generation(), 1, size));

	expectFaultInside(victim, 1);
}

using Eviction = BareFixture<Need::M2, Need::Model>;

/// Together, these clients hold far more than the one address space has room for.
TEST_F(Eviction, MakesRoomForEveryImporterOfALargeBuffer)
{
	const Client maker;
	Buffer weights(maker, 128 * MiB);
	const Fd shared = weights.share();
	const Program &program = workload("conv").program;
	std::deque<Peer> importers;
	std::deque<Buffer> views;
	std::vector<uint32_t> ids;

	program.readConstants(weights.bytes().first(program.constantsSize()));
	while (importers.size() < 32) {
		Peer &peer = importers.emplace_back("conv");
		ProgramRequest request = peer.job.programRequest();

		request.fields.constants_handle = views.emplace_back(peer.client, shared).handle();
		drm_ane_program_create argument = request.argument();
		ASSERT_THAT(peer.client.call(DRM_IOCTL_ANE_PROGRAM_CREATE, argument), Succeeds());
		ids.push_back(argument.program);
	}

	EXPECT_THAT(Peer().job.run(), MatchesReference());
	for (const size_t i : { 0, 1, 31 }) {
		Job &job = importers[i].job;

		// A tensor needs addresses too.
		job.setOutput(Buffer(importers[i].client, 128 * MiB));
		const RunRequest request = with(job.runRequest(), &RunRequest::program, ids[i]);
		job.prepare();
		EXPECT_THAT(job.check(importers[i].client.run(request)), MatchesReference());
		job.setOutput(Buffer(importers[i].client, pageSize));
	}
	EXPECT_EQ(model.count(ANE_COUNTER_FIRMWARE_LOST_PAGES), 0U);
}

TEST_F(Eviction, MoreProgramsThanTheFirmwareHoldsRunInTurn)
{
	const bool small = driver::info().chip == 0x8112;
	const unsigned count = small ? 20 : 300;
	const uint64_t unloads = model.count(ANE_COUNTER_FIRMWARE_UNLOADS);
	const Client client;
	std::deque<Job> jobs;

	while (jobs.size() < count)
		ASSERT_THAT(jobs.emplace_back(client, addScalar((jobs.size() + 1) / 8.0)).run(),
			    MatchesReference());
	EXPECT_GE(model.count(ANE_COUNTER_FIRMWARE_UNLOADS), unloads + count - (small ? 8 : 256));

	// The first ones have been evicted.
	for (unsigned i = 0; i < scaled(20, 3 * count); i++) {
		Job &job = jobs[i % count];

		ASSERT_THAT(i % 2 ? job.run() : job.finish(job.start()), MatchesReference()) << i;
	}
	EXPECT_EQ(model.count(ANE_COUNTER_FIRMWARE_LOST_PAGES), 0U);
	jobs.clear();
	EXPECT_TRUE(eventually([&] { return !model.count(ANE_COUNTER_FIRMWARE_PROGRAMS); }));
}

/// Programs that take turns on a base M2, whose firmware holds eight.
class Loops : public Eviction
{
protected:
	Loops()
	{
		if (driver::info().chip != 0x8112)
			skip("needs a base M2");
		model.set("job_us=0");
	}

	/// Runs the programs from @p first to before @p last in turn, and counts the loads.
	uint64_t loop(unsigned first, unsigned last, unsigned rounds)
	{
		const uint64_t before = model.count(ANE_COUNTER_FIRMWARE_LOADS);

		while (jobs.size() < last)
			jobs.emplace_back(client, addScalar((jobs.size() + 1) / 8.0));
		for (unsigned round = 0; round < rounds; round++) {
			for (unsigned i = first; i < last; i++)
				EXPECT_THAT(jobs[i].run(), MatchesReference());
		}
		return model.count(ANE_COUNTER_FIRMWARE_LOADS) - before;
	}

	Client client;
	std::deque<Job> jobs;
};

TEST_F(Loops, OfNineProgramsLoadOneForEveryEighthJob)
{
	loop(0, 9, 3);
	EXPECT_LE(loop(0, 9, 2), 3U);
}

TEST_F(Loops, ThatFitLoadEachProgramOnceWhateverRanBefore)
{
	loop(0, 5, 3);
	EXPECT_EQ(loop(5, 13, 3), 8U);
	EXPECT_EQ(loop(0, 5, 2), 5U);
}

} // namespace

} // namespace ane::test
