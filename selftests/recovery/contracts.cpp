// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the rest of the kernel expects of a driver, and no result of a job shows.
#include "harness/bringup.h"

#include <linux/dma-buf.h>
#include <list>
#include <unistd.h>

namespace ane::test
{

namespace
{

const std::string rigFolder = "/sys/kernel/debug/rig/";
const std::string tracefs = "/sys/kernel/tracing/";

/// Records some of the kernel's trace events while it lives.
class Trace
{
public:
	Trace(std::initializer_list<const char *> events)
	{
		for (const char *event : events)
			enabled_.emplace_back(tracefs + "events/" + event + "/enable", "1");
		take();
	}

	/// All since the last call.
	std::string take() const
	{
		std::string text = readFile(tracefs + "trace");

		writeFile(tracefs + "trace", "");
		return text;
	}

private:
	std::list<Override> enabled_;
};

using Removal = BareFixture<Need::Model, Need::Stoppable, Need::Vgem>;

/// Needs KASAN, or init_on_free=1, to tell that the device was freed.
TEST_F(Removal, DeviceOutlivesReadersOfItsLastFence)
{
	auto peer = std::make_unique<Peer>();
	VgemBuffer foreign;
	const Fence fence = [&] {
		const Syncobj after(peer->client, foreign.begin(writeAccess));

		return peer->job.start({ after.at() });
	}();
	Background reader([&] {
		return tryWrite(rigFolder + "read_fence", std::to_string(fence.file().get()));
	});

	waitUntil("the reader has the fence",
		  [&] { return readFile(rigFolder + "reading_fence") == "Y" || reader.done(); });
	peer.reset();
	foreign.end();
	EXPECT_THAT(driver::unbind(), Succeeds());
	EXPECT_THAT(reader.wait(), Succeeds());
	EXPECT_THAT(driver::bind(), Succeeds());
}

/// The scheduler frees an entity's leftover jobs from a system workqueue, which nobody can flush.
TEST_F(Removal, NoJobIsFreedByWorkThatItCannotWaitFor)
{
	auto peer = std::make_unique<Peer>();
	VgemBuffer foreign;
	const Fence fence = [&] {
		const Syncobj after(peer->client, foreign.begin(writeAccess));

		return peer->job.start({ after.at() });
	}();
	const Trace trace({ "workqueue/workqueue_execute_start" });

	peer.reset();
	EXPECT_THAT(driver::unbind(), Succeeds());
	foreign.end();
	fence.wait();
	EXPECT_THAT(driver::bind(), Succeeds());

	const std::string work = trace.take();
	EXPECT_THAT(work, HasSubstr("function ane_"));
	EXPECT_EQ(work.find("drm_sched_entity_kill_jobs_work"), std::string::npos);
}

using LiveDarts = Fixture<Need::M1, Need::Model>;

TEST_F(LiveDarts, AreNotFlushedForAnotherClientsBuffers)
{
	needDeparture("an address space for each client");
	Peer other;
	std::optional<Buffer> old(std::in_place, other.client, pageSize);

	ASSERT_THAT(other.job.run(), MatchesReference());
	model.hold();
	const Fence fence = add.start();
	model.waitUntilBusy();

	const uint64_t flushes = model.count(ANE_COUNTER_TLB_FLUSHES_IN_JOBS);
	old.reset();
	other.job.setOutput(Buffer(other.client, other.job.output().size()));
	const Peer newcomer;
	EXPECT_EQ(model.count(ANE_COUNTER_TLB_FLUSHES_IN_JOBS), flushes);

	model.releaseAll();
	EXPECT_THAT(add.finish(fence), MatchesReference());
	EXPECT_THAT(other.job.run(), MatchesReference());
}

/// QEMU has no caches, so these look for the calls of the DMA API that maintain them.
class Caches : public Fixture<Need::Model>
{
protected:
	static auto Cleans() { return testing::ContainsRegex("dma_sync_(sg|single)_for_device"); }
	static auto Invalidates() { return testing::ContainsRegex("dma_sync_(sg|single)_for_cpu"); }

	/// Has the rig's device, which is not coherent, map a buffer until the result is closed.
	static Fd importElsewhere(const Fd &dmaBuf)
	{
		Fd importer = Fd::open(rigFolder + "import", O_WRONLY);
		const std::string number = std::to_string(dmaBuf.get());

		Status::of(write(importer.get(), number.data(), number.size())).require("import");
		return importer;
	}

	/// What is traced before a job does anything, and from then until its fence has signalled.
	std::pair<std::string, std::string> aroundAJob()
	{
		add.id();
		trace.take();
		model.hold();
		const Fence fence = add.start();
		model.waitUntilBusy();
		const std::string before = trace.take();

		model.releaseAll();
		EXPECT_THAT(fence.wait(), Succeeds());
		const std::string after = trace.take();
		EXPECT_THAT(add.check(), MatchesReference());
		return { before, after };
	}

	const Trace trace{ "dma" };
};

TEST_F(Caches, OfAnM2sImportsAreSyncedAroundAJob)
{
	need(Need::M2);
	need(Need::Udmabuf);
	const Udmabuf input(add.input().size());
	const Udmabuf output(add.output().size());

	add.setInput(Buffer(client, input.dmaBuf()));
	EXPECT_THAT(aroundAJob().first, Cleans());
	add.setOutput(Buffer(client, output.dmaBuf()));
	EXPECT_THAT(aroundAJob().second, Invalidates());
}

TEST_F(Caches, OfAnM1sExportAreCleanedWhenAnotherDeviceMapsIt)
{
	need(Need::M1);
	const Fd shared = add.output().share();

	trace.take();
	const Fd importer = importElsewhere(shared);
	const std::string calls = trace.take();
	EXPECT_THAT(calls, HasSubstr("dma_map_sg: rig-importer"));
	EXPECT_THAT(calls, AnyOf(Cleans(), Not(HasSubstr("SKIP_CPU_SYNC"))));
}

TEST_F(Caches, OfAnM1sExportAreSyncedForTheCpusAccess)
{
	need(Need::M1);
	const Fd shared = add.output().share();
	const Fd importer = importElsewhere(shared);
	const auto sync = [&](uint64_t flags) {
		trace.take();
		shared.call(DMA_BUF_IOCTL_SYNC, dma_buf_sync{ flags }).require("sync");
		return trace.take();
	};

	EXPECT_THAT(sync(DMA_BUF_SYNC_START | DMA_BUF_SYNC_RW), Invalidates());
	EXPECT_THAT(sync(DMA_BUF_SYNC_END | DMA_BUF_SYNC_RW), Cleans());
}

/// An M1 goes through the CPU's caches, so towards the other device it is as the CPU is.
TEST_F(Caches, OfAnM1sExportsAreSyncedAroundAJobWhileAnotherDeviceHasThem)
{
	need(Need::M1);
	const Fd input = add.input().share();
	const Fd output = add.output().share();

	{
		const Fd camera = importElsewhere(input);
		EXPECT_THAT(aroundAJob().first, Invalidates());
	}
	{
		const Fd display = importElsewhere(output);
		EXPECT_THAT(aroundAJob().second, Cleans());
	}
}

} // namespace

} // namespace ane::test
