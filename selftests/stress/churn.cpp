// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Memory is back where it began after many clients, and after much loading and freeing.
#include "harness/fixture.h"

#include "support/footprint.h"

#include <random>
#include <unistd.h>

namespace ane::test
{

namespace
{

using Churn = BareFixture<Need::Model>;

/// MemFree leaves these pages out.
uint64_t freeInCpuLists()
{
	std::istringstream words(readFile("/proc/zoneinfo"));
	uint64_t pages = 0;

	for (std::string last, word; words >> word; last = word)
		if (last == "count:")
			pages += std::stoull(word);
	return pages * pageSize;
}

/// What the kernel holds that no process and no cache accounts for.
uint64_t kernelMemory()
{
	writeFile("/proc/sys/vm/drop_caches", "2");
	const Fields info(readFile("/proc/meminfo"));

	return info.number("MemTotal") - info.number("MemFree") - freeInCpuLists() -
	       info.number("Cached") - info.number("AnonPages") + info.number("Shmem");
}

/// Opens, allocates, runs and exits with nothing freed. Every eighth is killed in mid-job.
void runClients(const Model &model, unsigned count)
{
	const auto body = [] {
		Peer peer("add");

		(isM1() ? peer.job.submit() : peer.job.run()).require("the job");
		_exit(0);
	};

	for (unsigned i = 0; i < count; i++) {
		if (i % 8) {
			ASSERT_THAT(Child(body).wait(), Succeeds()) << i;
			continue;
		}
		model.hold();
		Child victim(body);
		model.waitUntilBusy();
		ASSERT_THAT(victim.kill(), FailsWith(EINTR)) << i;
		model.releaseAll();
	}
}

TEST_F(Churn, ClientsThatNeverFreeLeaveNothing)
{
	const unsigned count = scaled(8, isM1() ? 20000 : 2000);
	const Footprint before = Footprint::now();
	const uint64_t programs = model.count(ANE_COUNTER_FIRMWARE_PROGRAMS);

	runClients(model, scaled(0, 200));
	const uint64_t memory = kernelMemory();
	runClients(model, count);
	EXPECT_EQ(before.growth(), "");
	EXPECT_TRUE(
		eventually([&] { return model.count(ANE_COUNTER_FIRMWARE_PROGRAMS) <= programs; }));

	// KASAN holds freed memory back. Where it does, kmemleak looks for leaks instead.
	if (!exists("/sys/kernel/debug/kmemleak")) {
		EXPECT_TRUE(eventually([&] { return kernelMemory() < memory + 4 * MiB; }));
		std::printf("# %u clients; kernel memory went from %lu to %lu KiB\n", count,
			    memory / KiB, kernelMemory() / KiB);
	}
}

/// Without --soak, at a hundredth of the size.
TEST_F(Churn, LoadingAndFreeingLeavesRoomForALargeBuffer)
{
	const uint64_t megabyte = scaled(10'000, 1'000'000);
	const uint64_t total = 2400 * megabyte;
	std::minstd_rand random(options().seed);
	const Footprint before = Footprint::now();

	if (Client().limits().device_pinned_size < total + 300 * megabyte)
		skip("needs 4 GiB of memory");
	{
		Peer peer("add");
		std::vector<Buffer> pebbles;

		for (int round = 0; round < 3; round++) {
			std::vector<Buffer> loaded;
			uint64_t left = total;

			for (unsigned buffers = 38; buffers; buffers--) {
				const uint64_t mean = left / buffers;
				const uint64_t size =
					buffers == 1 ? left : mean / 8 + random() % (mean * 7 / 4);

				left -= loaded.emplace_back(peer.client, size).size();
				// Small buffers that stay are what fragments an address space.
				if (buffers % 8 == 0)
					pebbles.emplace_back(peer.client, pageSize);
			}
			EXPECT_THAT(peer.job.run(), MatchesReference());
		}
		peer.job.setOutput(Buffer(peer.client, 223 * megabyte));
		EXPECT_THAT(peer.job.run(), MatchesReference());
	}
	EXPECT_EQ(before.growth(), "");
}

} // namespace

} // namespace ane::test
