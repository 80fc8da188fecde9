// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "explain.h"

#include "diagnosis.h"

#include <ane/inspect.h>

#include <fmt/core.h>

#include <cerrno>

namespace ane
{
namespace
{

constexpr const char *seeDump = "'sudo anectl dump' shows what the driver saw";

Error because(int code, const std::string &what, const std::string &reason)
{
	return { code, what + ": " + reason };
}

bool isWedged(const Device::Impl &device)
{
	try {
		return device.state().wedged;
	} catch (const Error &) {
		return false;
	}
}

std::string wedgeAdvice(const Device::Impl &device)
{
	const std::string &path = device.info.path;

	if (!device.info.recovery)
		return "the engine is wedged, and only a reboot restarts it on this chip";
	return fmt::format("the engine is wedged: try 'echo 1 | sudo tee "
			   "/sys/class/accel/{}/device/reset'; if that fails, suspend and resume, "
			   "or reboot",
			   path.substr(path.rfind('/') + 1));
}

/// What a job that hung or faulted has left behind.
std::string aftermath(const Device::Impl &device)
{
	return isWedged(device) ? fmt::format("{}. Now {}", seeDump, wedgeAdvice(device)) : seeDump;
}

uint64_t mebibytes(uint64_t bytes)
{
	return bytes >> 20;
}

} // namespace

Error explainCall(const Device::Impl &device, int code, const std::string &what)
{
	const Limits &limits = device.limits;

	switch (code) {
	case ENODEV:
		return because(code, what,
			       "the driver was unbound from the engine: run 'anectl doctor', then "
			       "open the device again");
	case ENOSPC:
		return because(
			code, what,
			fmt::format("one client may hold {} MiB in {} buffers, and {} programs: "
				    "free some, or open the device once more",
				    mebibytes(limits.pinnedSize), limits.buffers, limits.programs));
	case ENOMEM:
		return because(
			code, what,
			fmt::format("out of memory, in the process's cgroup or in the {} MiB that "
				    "the engine's clients share: 'anectl info' shows their use",
				    mebibytes(limits.devicePinnedSize)));
	case ECANCELED:
		return because(code, what, wedgeAdvice(device));
	default:
		return Error::system(code, what);
	}
}

Error explainLoad(const Device::Impl &device, int code, const Program &program)
{
	const std::string &name = program.name();

	switch (code) {
	case EINVAL:
		return because(code, name + ": the driver refused the program",
			       whyRefused(program));
	case E2BIG:
		return because(
			code, name,
			fmt::format("it has {} tasks in {} bytes, but the driver takes at most {} "
				    "in {}: split the network",
				    program.taskCount(), program.tasksSize(), device.limits.tasks,
				    device.limits.chainSize));
	case EACCES:
		return because(code, name,
			       "a task writes to the constants, whose buffer is read-only");
	case ENOPKG:
		return because(
			code, name,
			"the engine's firmware is not installed: 'anectl firmware --help' says "
			"how to install it");
	case EKEYREJECTED:
		return because(code, name,
			       "the installed firmware is not the image that the driver expects: "
			       "'anectl firmware --help' says how to replace it");
	case EIO:
	case ETIMEDOUT:
		return because(code, name,
			       fmt::format("the engine's firmware {} while starting or loading the "
					   "program: see the kernel's log{}",
					   code == EIO ? "failed" : "stopped answering",
					   isWedged(device) ? ". Now " + wedgeAdvice(device) : ""));
	default:
		return explainCall(device, code, name + ": can't load the program");
	}
}

Error explainJob(const Device::Impl &device, int code, const Program &program)
{
	const std::string &name = program.name();

	switch (code) {
	case ETIMEDOUT:
		return because(code, name,
			       fmt::format("the job missed its deadline{}; {}", whyHung(program),
					   aftermath(device)));
	case EIO: {
		const std::vector<Overreach> found = checkExtents(program);
		return because(code, name,
			       fmt::format("the job faulted{}; {}",
					   found.empty() ? "" : ": " + found.front().message,
					   aftermath(device)));
	}
	case ECANCELED:
		return because(code, name + ": the job did not run",
			       isWedged(device) ? wedgeAdvice(device)
						: "a job that it waited for failed");
	case EACCES:
		return because(code, name, "a task writes to a buffer that was shared read-only");
	case ENOPKG:
	case EKEYREJECTED:
		return explainLoad(device, code, program);
	default:
		return explainCall(device, code, name + ": can't run the job");
	}
}

} // namespace ane
