// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Fails each allocation and each copy of a call in turn.
#include "harness/fixture.h"

#include "support/footprint.h"

#include <filesystem>
#include <fstream>
#include <list>
#include <thread>
#include <unistd.h>

namespace ane::test
{

namespace
{

/// Marks for failure all caches but kmemleak's, which would double a sweep. False if it can't.
bool markCaches()
{
	std::error_code missing;
	bool marked = false;

	for (const auto &cache : std::filesystem::directory_iterator("/sys/kernel/slab", missing)) {
		if (cache.path().filename().string().starts_with("kmemleak"))
			continue;
		if (!tryWrite(cache.path() / "failslab", "1").ok())
			return false;
		marked = true;
	}
	return marked;
}

/// The /proc folder of the kernel thread that boots an M2's firmware. Each binding has its own.
std::string loaderThread()
{
	std::vector<std::string> found;

	waitUntil("there is one loader", [&] {
		found = glob("/proc/[0-9]*/");
		std::erase_if(found, [](const std::string &folder) {
			std::string name;

			std::ifstream(folder + "comm") >> name;
			return name != "ane-loader";
		});
		return found.size() == 1;
	});
	return found[0];
}

/// Makes the nth allocation or user copy of a thread fail.
class FailNth
{
public:
	/// In place of the thread that made this.
	void aimAt(const std::string &thread) { file_ = Fd::open(thread + "fail-nth", O_RDWR); }

	/// Any thread may arm the failure. 0 is none.
	void arm(unsigned nth) const
	{
		const std::string number = std::to_string(nth);

		Status::of(pwrite(file_.get(), number.data(), number.size(), 0))
			.require("fail-nth");
	}

	/// Calls @p call with the failure armed. Nothing if it ended before the failure was due.
	std::optional<Status> attempt(unsigned nth, const std::function<Status()> &call) const
	{
		char left = 0;

		arm(nth);
		last_ = call();
		// These two make copies of their own, so the failure may strike them instead.
		const bool struck = pread(file_.get(), &left, 1, 0) == 1 && left == '0';
		while (pwrite(file_.get(), "0", 1, 0) < 0 && errno == EFAULT)
			continue;
		return struck ? std::optional(last_) : std::nullopt;
	}

	const Status &last() const { return last_; }

private:
	static std::string knob(const std::string &name) { return "/sys/kernel/debug/fail" + name; }

	Fd file_ = Fd::open("/proc/thread-self/fail-nth", O_RDWR);
	Override slab_{ knob("slab/ignore-gfp-wait"), "N" };
	Override caches_{ knob("slab/cache-filter"), markCaches() ? "Y" : "N" };
	Override pages_{ knob("_page_alloc/ignore-gfp-wait"), "N" };
	Override highPages_{ knob("_page_alloc/ignore-gfp-highmem"), "N" };
	Override singlePages_{ knob("_page_alloc/min-order"), "0" };
	Override quietSlab_{ knob("slab/verbose"), "0" };
	Override quietPages_{ knob("_page_alloc/verbose"), "0" };
	Override quietCopies_{ knob("_usercopy/verbose"), "0" };
	mutable Status last_;
};

/// Keeps failures away from a function of the kernel that does not survive them.
class Spared
{
public:
	explicit Spared(const std::string &function)
	{
		std::ifstream symbols("/proc/kallsyms");
		std::string start;
		std::string end;

		while (std::getline(symbols, start) && !start.ends_with(" " + function))
			continue;
		if (!(symbols >> end) || !exists("/sys/kernel/debug/failslab/reject-start"))
			skip("needs a kernel with symbols and the fault-injection stack filter");

		for (const char *kind : { "failslab", "fail_page_alloc" }) {
			const std::string knob = std::string("/sys/kernel/debug/") + kind;

			range_.emplace_back(knob + "/reject-start",
					    "0x" + start.substr(0, end.size()));
			range_.emplace_back(knob + "/reject-end", "0x" + end);
		}
	}

private:
	std::list<Override> range_;
};

/// Footprint leaves out an M2's firmware, whose memory stays for as long as the driver is bound.
class UnboundFootprint
{
public:
	UnboundFootprint()
	{
		driver::unbind().require("unbind");
		before_ = count();
		driver::bind().require("bind");
	}

	void expectNoGrowth() const
	{
		driver::unbind().require("unbind");
		eventually([&] { return count() <= before_; });
		EXPECT_LE(count(), before_);
		driver::bind().require("bind");
	}

private:
	static uint64_t count()
	{
		writeFile("/proc/sys/vm/stat_refresh", "1");
		const Fields vmstat(readFile("/proc/vmstat"));

		return vmstat.number("nr_shmem") + vmstat.number("nr_iommu_pages");
	}

	uint64_t before_ = 0;
};

/// Makes the call under test, with a failure armed.
using Armed = std::function<Status(const std::function<Status()> &)>;

class Allocation : public BareFixture<Need::Model>
{
protected:
	Allocation()
	{
		if (!exists("/sys/kernel/debug/failslab"))
			skip("needs a kernel with fault injection");
		// The failure can strike a page fault of the test's own.
		expectKernelMessage("Huh VM_FAULT_OOM");
	}

	/// Repeats @p scenario, failing a later step each time, until its call gets through. The
	/// kernel gets over many failures, so every sample has the first, which it can't.
	static void sweep(const std::function<void(const Armed &)> &scenario, unsigned stride = 1)
	{
		sweep(FailNth(), scenario, stride);
	}

	static void sweep(const FailNth &failure,
			  const std::function<void(const Armed &)> &scenario, unsigned stride)
	{
		unsigned attempts = 0;
		unsigned refusals = 0;
		bool finished = false;

		scenario([](const auto &call) { return call(); });
		const Footprint before = Footprint::now();
		for (; !finished && !HasFailure(); attempts++) {
			const unsigned nth =
				attempts ? 1 + attempts * stride - options().seed % stride : 1;

			SCOPED_TRACE("failure number " + std::to_string(nth));
			scenario([&](const auto &call) {
				finished = !failure.attempt(nth, call);
				refusals += !failure.last().ok();
				if (finished)
					EXPECT_THAT(failure.last(), Succeeds());
				else
					EXPECT_THAT(failure.last(),
						    AnyOf(Succeeds(), FailsWith(ENOMEM),
							  FailsWith(EFAULT)));
				return failure.last();
			});
		}
		std::printf("# %u failures, of which %u were refusals\n", attempts - 1, refusals);
		EXPECT_GT(refusals, 0U);
		EXPECT_GT(attempts, stride > 1 ? 3U : 1U) << "too few failures to call a sweep";
		EXPECT_EQ(before.growth(), "");
	}
};

TEST_F(Allocation, Open)
{
	const std::string node = driver::node();

	expectKernelMessage("debugfs: .*out of free dentries");
	sweep([&](const Armed &armed) {
		int fd = -1;

		if (armed([&] { return Status::of(fd = open(node.c_str(), O_RDWR)); }).ok())
			close(fd);
	});
}

TEST_F(Allocation, BufferInit)
{
	sweep([](const Armed &armed) {
		const Client client;

		armed([&] { return client.allocate(2 * pageSize); });
	});
}

TEST_F(Allocation, BufferFree)
{
	sweep([](const Armed &armed) {
		const Client client;
		const Buffer buffer(client, pageSize);

		armed([&] {
			return client.call(DRM_IOCTL_ANE_BO_FREE,
					   drm_ane_bo_free{ buffer.handle(), 0 });
		});
	});
}

TEST_F(Allocation, Query)
{
	sweep([](const Armed &armed) {
		const Client client;
		Longer<drm_ane_state> state{};

		armed([&] {
			return client.call(DRM_IOCTL_ANE_QUERY,
					   drm_ane_query{ DRM_ANE_QUERY_STATE, sizeof(state),
							  addressOf(&state) });
		});
	});
}

TEST_F(Allocation, ProgramCreate)
{
	Peer peer("add");
	const ProgramRequest request = peer.job.programRequest();

	sweep([&](const Armed &armed) {
		const Client client;
		const Buffer constants(client, pageSize);
		drm_ane_program_create argument = request.argument();

		argument.constants_handle = constants.handle();
		argument.constants_size = pageSize;
		armed([&] { return client.create(argument); });
	});
	EXPECT_THAT(peer.job.run(), MatchesReference());
}

TEST_F(Allocation, ProgramDestroy)
{
	sweep([](const Armed &armed) {
		Peer peer;
		const uint32_t id = peer.job.id();

		armed([&] { return peer.client.destroy(id); });
	});
}

/// A call that was refused can be made again, and then works.
void expectRightNowOrNext(Job &job, const Armed &armed, const std::function<Status()> &call)
{
	job.prepare();
	const Status status = armed(call);
	EXPECT_THAT(job.check(status.ok() ? status : call()), MatchesReference());
}

TEST_F(Allocation, Submit)
{
	need(Need::M1);
	sweep([](const Armed &armed) {
		Peer peer;
		const drm_ane_submit request = peer.job.submitRequest();

		expectRightNowOrNext(peer.job, armed, [&] { return peer.client.submit(request); });
	});
}

TEST_F(Allocation, BlockingRun)
{
	sweep([](const Armed &armed) {
		Peer peer;
		const RunRequest request = peer.job.runRequest();

		expectRightNowOrNext(peer.job, armed, [&] { return peer.client.run(request); });
	});
}

TEST_F(Allocation, RunWithSyncobjs)
{
	sweep([](const Armed &armed) {
		Peer peer;
		const Syncobj in(peer.client, DRM_SYNCOBJ_CREATE_SIGNALED);
		const Syncobj binary(peer.client);
		const Syncobj timeline(peer.client);
		RunRequest request = peer.job.runRequest(0);

		request.in = { in.at() };
		request.out = { binary.at(), timeline.at(1) };
		peer.job.prepare();
		const bool queued = armed([&] { return peer.client.run(request); }).ok();
		EXPECT_EQ(binary.hasFence(), queued);
		EXPECT_EQ(timeline.hasFence(), queued);
		if (!queued)
			peer.client.run(request).require("RUN");
		EXPECT_THAT(peer.job.check(timeline.wait(1)), MatchesReference());
	});
}

TEST_F(Allocation, Export)
{
	sweep([](const Armed &armed) {
		const Client client;
		const Buffer buffer(client, pageSize);
		drm_prime_handle argument{ buffer.handle(), DRM_RDWR, -1 };
		// If only the answer can't be copied, the descriptor exists all the same.
		const int next = Fd::open("/", O_RDONLY).get();

		armed([&] { return client.call(DRM_IOCTL_PRIME_HANDLE_TO_FD, argument); });
		close(next);
	});
}

TEST_F(Allocation, Import)
{
	need(Need::Udmabuf);
	const Udmabuf foreign(pageSize);
	const Client maker;
	const Fd own = Buffer(maker, pageSize).share();

	for (const Fd *dmaBuf : { &foreign.dmaBuf(), &own }) {
		sweep([&](const Armed &armed) {
			const Client client;

			armed([&] {
				return client.call(DRM_IOCTL_PRIME_FD_TO_HANDLE,
						   drm_prime_handle{ 0, 0, dmaBuf->get() });
			});
		});
	}
}

/// Without --soak, a sample that the seed shifts.
TEST_F(Allocation, Probe)
{
	need(Need::Stoppable);
	const std::string name = baseName(driver::folder());
	const Fd bind = Fd::open("/sys/bus/platform/drivers/ane/bind", O_WRONLY);
	const unsigned stride = scaled(47, 1);
	const Spared core("drm_sysfs_minor_alloc");
	const UnboundFootprint unbound;

	// The driver core, DRM, genpd and debugfs each report a failure in their own words.
	expectKernelMessage(R"([Ee]rror:? -[0-9]|[Ff]ail|\*ERROR\* Cannot|out of free dentries)");
	sweep(
		[&](const Armed &armed) {
			if (driver::bound())
				driver::unbind().require("unbind");
			const Status status = armed([&] {
				const Status written =
					Status::of(write(bind.get(), name.data(), name.size()));

				// Some of the core's functions don't say why they failed.
				return written.error == ENODEV || written.error == EINVAL
					       ? Status{ ENOMEM }
					       : written;
			});

			// Either the driver is there and works, or it left nothing behind.
			EXPECT_EQ(driver::bound(), status.ok());
			EXPECT_EQ(glob(driver::folder() + "/accel/accel*").size(), status.ok());
			if (status.ok()) {
				EXPECT_THAT(Peer().job.run(), MatchesReference());
			}
		},
		stride);
	unbound.expectNoGrowth();
	driver::reload();
}

/// A sample that the seed shifts, since most are the pages of a few large buffers.
TEST_F(Allocation, FirmwareBoot)
{
	need(Need::M2);
	need(Need::Stoppable);
	const unsigned stride = scaled(997, 61);
	const UnboundFootprint unbound;
	FailNth failure;

	// The kernel's firmware loader.
	expectKernelMessage("firmware.* failed");
	model.set("heap_bytes=1048576");
	sweep(
		failure,
		[&](const Armed &armed) {
			driver::unbind().require("unbind");
			driver::bind().require("bind");
			failure.aimAt(loaderThread());

			Peer peer("add");
			const ProgramRequest request = peer.job.programRequest();
			drm_ane_program_create argument = request.argument();

			armed([&] {
				return peer.client.call(DRM_IOCTL_ANE_PROGRAM_CREATE, argument);
			});
			EXPECT_THAT(peer.job.run(), MatchesReference());
			EXPECT_EQ(Model().count(ANE_COUNTER_FIRMWARE_LOST_PAGES), 0U);
		},
		stride);
	unbound.expectNoGrowth();
}

/// Two boots in a row that the firmware spoils are a wedge. These are not its fault.
TEST_F(Allocation, BootsThatFindNoMemoryAreNoWedge)
{
	need(Need::M2);
	need(Need::Stoppable);
	FailNth failure;
	std::unique_ptr<Peer> peer;
	unsigned spoilt = 0;

	// The slowest firmware leaves 100 ms between its start and its request for a heap.
	model.set("heap_bytes=1048576;firmware_us=5000");
	for (unsigned tries = 0; spoilt < 3; tries++) {
		ASSERT_LT(tries, 30U) << "the failure always came too late";
		if (!peer) {
			driver::unbind().require("unbind");
			driver::bind().require("bind");
			failure.aimAt(loaderThread());
			peer = std::make_unique<Peer>("add");
		}

		const ProgramRequest request = peer->job.programRequest();
		drm_ane_program_create argument = request.argument();
		const uint64_t boots = model.count(ANE_COUNTER_FIRMWARE_BOOTS);
		const auto started = [&] {
			return model.count(ANE_COUNTER_FIRMWARE_BOOTS) > boots;
		};

		failure.attempt(0, [&] {
			const std::jthread watcher([&](const std::stop_token &stop) {
				while (!started() && !stop.stop_requested())
					sleepMs(1);
				if (!stop.stop_requested())
					failure.arm(1);
			});

			return peer->client.call(DRM_IOCTL_ANE_PROGRAM_CREATE, argument);
		});
		ASSERT_TRUE(started());
		if (failure.last().ok()) {
			peer.reset();
			spoilt = 0;
		} else {
			ASSERT_THAT(failure.last(), FailsWith(ENOMEM));
			spoilt++;
		}
	}
	EXPECT_THAT(peer->job.run(), MatchesReference());
}

} // namespace

} // namespace ane::test
