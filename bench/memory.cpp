// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Large buffers and programs: the TLB flushes to map them, and the memory to load them.

#include "groups.h"
#include "meter.h"
#include "subject.h"
#include "support/driver.h"
#include "support/process.h"

#include <ane/runtime.h>

#include <optional>
#include <sys/stat.h>
#include <unistd.h>

namespace ane::bench
{

namespace
{

using test::KiB;
using test::MiB;

/// Longer than the driver keeps an idle engine powered.
void sleepUntilOff()
{
	sleepMicroseconds(2'500'000);
	if (model.count(ANE_COUNTER_POWERED))
		throw Error(EBUSY, "the idle engine did not power off");
}

/// The client's job runs first, so that its address space is the one that the DARTs hold.
template <typename Work>
Usage flushesOf(Subject &subject, bool idle, Work &&work)
{
	subject.run();
	subject.verify();
	if (idle)
		sleepUntilOff();

	return measure([&] {
		work();
		if (idle)
			sleepUntilOff();
		else
			settle();
	});
}

void measureFlushesWhen(bool idle)
{
	const std::string prefix = idle ? "flushes.idle." : "flushes.powered.";
	Subject subject;

	for (const uint64_t size : { 16 * KiB, 1 * MiB, 64 * MiB, 640 * MiB }) {
		std::optional<test::Buffer> buffer;
		const auto note = [&](const std::string &what, const Usage &usage) {
			const std::string key = what + "." + std::to_string(size / KiB) + "KiB";

			report(prefix + key, usage.tlbFlushes);
			if (idle)
				report("flushes.wakeups." + key, usage.powerOffs);
		};

		note("map",
		     flushesOf(subject, idle, [&] { buffer.emplace(subject.client(), size); }));
		note("free", flushesOf(subject, idle, [&] { buffer.reset(); }));
	}
}

void loadAndRun(const std::string &path, const test::Workload &workload)
{
	const std::vector<Array> inputs = workload.inputs();
	Network network = Device::openNode(test::driver::node()).load(Program::read(path));

	network.input(0).write(inputs.at(0));
	network.run();

	const std::vector<Array> outputs{ network.output(0).readArray() };
	if (const auto mismatch = workload.check(inputs, outputs))
		throw Error(EPROTO, *mismatch);
}

/// The file is in memory that this process paid for, so the loader's cgroup has all else: its
/// own pages, the device's buffers, page tables and the kernel's objects.
void measurePeak(const std::string &format, const test::Workload &workload,
		 void (*write)(const Program &, const std::string &))
{
	const std::string path = "/tmp/large." + format;
	const std::string cgroup = "/sys/fs/cgroup/" + format;
	struct stat file {
	};

	write(workload.program, path);
	test::Status::of(stat(path.c_str(), &file)).require("stat");
	test::writeFile("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	test::Status::of(mkdir(cgroup.c_str(), 0755)).require("making a cgroup");

	test::Child loader([&] {
		test::writeFile(cgroup + "/cgroup.procs", "0");
		loadAndRun(path, workload);
	});
	loader.wait().require("loading the program");

	const uint64_t peak = test::readNumber(cgroup + "/memory.peak");
	if (peak < workload.program.constantsSize())
		throw Error(EPROTO, "the cgroup was not charged for the device's buffers");
	report("loading." + format, static_cast<double>(peak) / file.st_size);

	test::Status::of(unlink(path.c_str())).require("unlink");
	test::Status::of(rmdir(cgroup.c_str())).require("removing a cgroup");
}

} // namespace

void measureFlushes()
{
	measureFlushesWhen(false);
	// Firmware that can't be restarted keeps the engine on.
	if (test::driver::has(DRM_ANE_FEATURE_RECOVERY))
		measureFlushesWhen(true);
}

void measureLoading()
{
	constexpr uint64_t fileSize = 458'000'000;
	constexpr uint32_t tasks = 13'701;
	const uint64_t tasksSize = test::longChain(tasks).program.tasksSize();
	const test::Workload workload =
		reference::longChain(test::generation(), tasks,
				     (fileSize - tasksSize) / test::pageSize * test::pageSize);

	measurePeak("hwx", workload, writeHwx);
	if (test::generation() == Generation::H13)
		measurePeak("anec", workload, writeAnec);
}

} // namespace ane::bench
