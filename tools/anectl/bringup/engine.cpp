// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "engine.h"

#include <host.h>

#include <ane/device.h>
#include <ane/unique_fd.h>

#include <sstream>
#include <thread>

#include <fcntl.h>

namespace anectl::bringup
{

int writeAttribute(const std::string &path, std::string_view value)
{
	const ane::UniqueFd fd(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));

	return fd && write(fd.get(), value.data(), value.size()) >= 0 ? 0 : errno;
}

bool waitFor(std::chrono::seconds limit, const std::function<bool()> &condition)
{
	constexpr std::chrono::milliseconds pause(20);

	// By count, so that time in which nothing could run is not held against the engine.
	for (auto left = limit / pause; !condition(); left--) {
		if (!left)
			return false;
		std::this_thread::sleep_for(pause);
	}
	return true;
}

std::string engineFolder()
{
	const std::vector<std::string> nodes = ane::Device::nodes();

	if (nodes.empty())
		return {};
	return "/sys/class/accel" + nodes[0].substr(nodes[0].rfind('/')) + "/device/";
}

Mode loadedMode(const Chip &chip)
{
	const bool plain = readLine("/sys/module/ane/parameters/bringup") == "Y";

	return plain && generationOf(chip) == ane::Generation::H13 ? Mode::Plain : Mode::Default;
}

bool kernelHasCrashed()
{
	constexpr unsigned long taintDie = 1 << 7;

	return std::stoul(readLine("/proc/sys/kernel/tainted").value_or("0")) & taintDie;
}

Health Health::now()
{
	constexpr size_t largestAttribute = 16384;
	const std::string folder = engineFolder();
	std::map<std::string, uint64_t> counts;

	if (folder.empty() || !exists(folder + "ane_stats"))
		return {};

	std::istringstream stats(readFile(folder + "ane_stats", largestAttribute));
	for (std::string key; stats >> key;)
		stats >> counts[key];
	return { counts["timeouts"], counts["faults"], counts["recoveries"],
		 readLine(folder + "wedged") == "1", realPath(folder + "devcoredump") };
}

} // namespace anectl::bringup
