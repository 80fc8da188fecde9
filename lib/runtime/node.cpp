// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Finding engines among the accel nodes.
#include "node.h"

#include <ane/error.h>
#include <ane/text.h>

#include <fmt/format.h>
#include <xf86drm.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <climits>
#include <memory>

#include <dirent.h>
#include <fcntl.h>

namespace ane
{
namespace
{

struct CloseDirectory {
	void operator()(DIR *directory) const { closedir(directory); }
};

/// An engine's node, whether or not it would open.
struct Candidate {
	Node node;
	int error = 0;
};

std::vector<unsigned> accelNumbers()
{
	constexpr std::string_view prefix = "accel";
	const std::unique_ptr<DIR, CloseDirectory> directory(opendir("/dev/accel"));
	std::vector<unsigned> numbers;

	while (const dirent *entry = directory ? readdir(directory.get()) : nullptr) {
		const std::string_view name = entry->d_name;
		unsigned number = 0;
		if (name.starts_with(prefix) &&
		    std::from_chars(name.begin() + prefix.size(), name.end(), number).ptr ==
			    name.end())
			numbers.push_back(number);
	}
	std::sort(numbers.begin(), numbers.end());
	return numbers;
}

/// Empty where there is no sysfs, as in some containers.
std::string boundDriver(unsigned number)
{
	const std::string link = fmt::format("/sys/class/accel/accel{}/device/driver", number);
	std::array<char, PATH_MAX> target{};

	if (readlink(link.c_str(), target.data(), target.size() - 1) < 0)
		return {};
	const std::string_view path = target.data();
	return std::string(path.substr(path.rfind('/') + 1));
}

bool isEngine(int fd)
{
	std::array<char, 8> name{};
	drm_version version = {};

	version.name = name.data();
	version.name_len = name.size() - 1;
	return drmIoctl(fd, DRM_IOCTL_VERSION, &version) == 0 &&
	       std::string_view(name.data()) == "ane";
}

Candidate tryToOpen(const std::string &path)
{
	// O_NONBLOCK leaves an idle engine off until there is a job for it.
	UniqueFd fd(::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
	const int error = fd ? 0 : errno;
	return { { path, std::move(fd) }, error };
}

/// Opening another vendor's accelerator may wake it, so sysfs is asked first.
std::vector<Candidate> scan(size_t wanted)
{
	std::vector<Candidate> found;

	for (const unsigned number : accelNumbers()) {
		const std::string driver = boundDriver(number);
		if (found.size() == wanted || (!driver.empty() && !driver.starts_with("ane")))
			continue;
		Candidate candidate = tryToOpen(fmt::format("/dev/accel/accel{}", number));
		if (candidate.error != 0 || isEngine(candidate.node.fd.get()))
			found.push_back(std::move(candidate));
	}
	return found;
}

Node take(Candidate candidate)
{
	const std::string path = printable(candidate.node.path);

	if (candidate.error == EACCES || candidate.error == EPERM)
		throw Error(EACCES,
			    fmt::format("no permission to open {}: run 'sudo usermod -aG render "
					"$USER' and log in again, or run 'anectl doctor'",
					path));
	if (candidate.error == ENOENT)
		throw Error(ENODEV,
			    fmt::format("there is no node {}: 'anectl doctor' says why", path));
	if (candidate.error != 0)
		throw Error::system(candidate.error, "can't open " + path);
	return std::move(candidate.node);
}

} // namespace

Node Node::open(const std::string &path)
{
	Node node = take(tryToOpen(path));
	if (!isEngine(node.fd.get()))
		throw Error(ENODEV, printable(path) + " is not an Apple Neural Engine");
	return node;
}

Node Node::find(unsigned index)
{
	std::vector<Candidate> found = scan(size_t{ index } + 1);

	if (found.empty())
		throw Error(ENODEV,
			    "no Apple Neural Engine was found: 'anectl doctor' says why. To "
			    "compute on the CPU instead, give anectl --sim or set ANE_SIM=1");
	if (index >= found.size())
		throw Error(ENODEV,
			    fmt::format("there is no engine {}: this machine has {}, and the "
					"first is number 0",
					index, found.size()));
	return take(std::move(found[index]));
}

std::vector<std::string> Node::paths()
{
	std::vector<std::string> result;
	for (const Candidate &candidate : scan(SIZE_MAX))
		result.push_back(candidate.node.path);
	return result;
}

} // namespace ane
