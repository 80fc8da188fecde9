// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "footprint.h"

#include "driver.h"
#include "job.h"

#include <array>

namespace ane::test
{

namespace
{

struct Count {
	const char *name;
	uint64_t Footprint::*member;
};

constexpr std::array counts = {
	Count{ "pinned bytes", &Footprint::pinnedBytes },
	Count{ "shmem pages", &Footprint::shmemPages },
	Count{ "IOMMU page-table pages", &Footprint::pageTablePages },
	Count{ "dma-bufs", &Footprint::dmaBufs },
	Count{ "runtime-PM references", &Footprint::powerReferences },
	Count{ "module references", &Footprint::moduleReferences },
};

uint64_t countDmaBufs()
{
	const std::string path = "/sys/kernel/debug/dma_buf/bufinfo";

	return exists(path) ? Fields(readFile(path)).number("Total") : 0;
}

Footprint measure()
{
	Footprint result;

	result.pinnedBytes = driver::state().pinned_size;
	// Each CPU holds back small changes to the counts until it is asked for them.
	writeFile("/proc/sys/vm/stat_refresh", "1");
	const Fields vmstat(readFile("/proc/vmstat"));
	// Firmware keeps a heap, whose size varies.
	if (!driver::has(DRM_ANE_FEATURE_FIRMWARE))
		result.shmemPages = vmstat.number("nr_shmem");
	result.dmaBufs = countDmaBufs();
	result.moduleReferences = readNumber("/sys/module/ane/refcnt");
	if (const std::string path = driver::attribute("power/runtime_usage"); exists(path))
		result.powerReferences = readNumber(path);
	// Where all share one address space, its page tables stay once they have been made.
	if (driver::has(DRM_ANE_FEATURE_ISOLATION) && !driver::has(DRM_ANE_FEATURE_FIRMWARE))
		result.pageTablePages = vmstat.number("nr_iommu_pages");
	return result;
}

void runOneJob()
{
	const Client client;

	Job(client, "add").run().require("a job before measuring");
}

} // namespace

Footprint Footprint::now()
{
	runOneJob();
	// A worker may still be releasing that job, so take the first figures that repeat.
	for (Footprint last = measure();;) {
		sleepMs(20);
		if (const Footprint next = measure(); std::exchange(last, next) == next)
			return next;
	}
}

std::string Footprint::growth() const
{
	std::string grown;

	runOneJob();
	eventually([&] {
		const Footprint later = measure();

		grown.clear();
		for (const auto &[name, member] : counts)
			if (later.*member > this->*member)
				grown += std::string(name) + " went from " +
					 std::to_string(this->*member) + " to " +
					 std::to_string(later.*member) + ". ";
		return grown.empty();
	});
	return grown;
}

uint64_t meminfo(const std::string &key)
{
	return Fields(readFile("/proc/meminfo")).number(key);
}

} // namespace ane::test
