// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "explain.h"

#include "diagnosis.h"

#include <ane/inspect.h>

#include <fmt/format.h>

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

bool isWedged(const DeviceImpl &device)
{
	try {
		return device.state().wedged;
	} catch (const Error &) {
		return false;
	}
}

std::string wedgeAdvice(const DeviceImpl &device)
{
	const std::string &path = device.info.path;

	if (!device.info.recovery)
		return "the engine is wedged until its firmware answers: try again later, and "
		       "reboot if it never does";
	return fmt::format("the engine is wedged: try 'echo 1 | sudo tee "
			   "/sys/class/accel/{}/device/reset'; if that fails, suspend and resume, "
			   "or reboot",
			   path.substr(path.rfind('/') + 1));
}

/// What a job that hung or faulted has left behind.
std::string aftermath(const DeviceImpl &device)
{
	return isWedged(device) ? fmt::format("{}. Now {}", seeDump, wedgeAdvice(device)) : seeDump;
}

uint64_t mebibytes(uint64_t bytes)
{
	return bytes >> 20;
}

/// A diagnosis reads the program's file, which may have changed. That must not hide the error.
template <typename Diagnose>
std::string hint(Diagnose diagnose)
try {
	return diagnose();
} catch (const Error &) {
	return {};
}

/// ": " and the first access that seems to leave its tile, or nothing.
std::string overreach(const Program &program)
{
	return hint([&] {
		const std::vector<Overreach> found = checkExtents(program);
		return found.empty() ? "" : ": " + found.front().message;
	});
}

std::string whyNoRoom(const KernelDevice &device, uint64_t bytes)
{
	const Limits &limits = device.limits;
	const KernelDevice::Usage usage = device.usage();

	if (usage.buffers >= limits.buffers)
		return fmt::format("one client may hold {} buffers and programs", limits.buffers);
	if (usage.bytes + bytes > limits.pinnedSize)
		return fmt::format("one client may hold {} MiB, and this one has {} MiB",
				   mebibytes(limits.pinnedSize), mebibytes(usage.bytes));
	return fmt::format("the client's address space, which holds {} MiB, has no gap that large",
			   mebibytes(usage.bytes));
}

std::string whyNoMemory(const KernelDevice &device, uint64_t bytes)
{
	std::string shared = hint([&]() -> std::string {
		const uint64_t pinned = device.state().pinnedSize;
		if (pinned + bytes <= device.limits.devicePinnedSize)
			return {};
		return fmt::format("the engine's clients may hold {} MiB between them, and have {} "
				   "MiB: 'anectl info' shows their use",
				   mebibytes(device.limits.devicePinnedSize), mebibytes(pinned));
	});
	return shared.empty() ? "out of memory, in the process's cgroup or in the machine" : shared;
}

} // namespace

Error explainCall(const KernelDevice &device, int code, const std::string &what, uint64_t bytes)
{
	switch (code) {
	case ENODEV:
		return because(code, what,
			       "the driver was unbound from the engine: run 'anectl doctor', then "
			       "open the device again");
	case E2BIG:
		return because(code, what,
			       fmt::format("a buffer holds at most {}", device.limits.bufferSize));
	case ENOSPC:
		return because(code, what,
			       whyNoRoom(device, bytes) +
				       ": free some, or open the device once more");
	case ENOMEM:
		return because(code, what, whyNoMemory(device, bytes));
	case ECANCELED:
		return because(code, what, wedgeAdvice(device));
	default:
		return Error::system(code, what);
	}
}

Error explainLoad(const KernelDevice &device, int code, const Program &program)
{
	const std::string &name = program.name();

	switch (code) {
	case EINVAL:
		return { code, name + ": the driver refused the program" +
				       hint([&] { return ": " + whyRefused(program); }) };
	case ERANGE:
		return { code, name + ": the driver found a task that reaches past its buffer" +
				       overreach(program) };
	case EPERM:
		return because(code, name,
			       "the driver can't tell which memory one of its tasks touches, so "
			       "only a process with CAP_SYS_RAWIO may load it: run it as root if "
			       "you trust the file");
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
		break;
	}
	if (code == ENOSPC && device.usage().programs >= device.limits.programs)
		return because(
			code, name,
			fmt::format("one client may hold {} programs: free some, or open the "
				    "device once more",
				    device.limits.programs));
	return explainCall(device, code, name + ": can't load the program", program.tasksSize());
}

Error explainJob(const KernelDevice &device, int code, const Program &program)
{
	const std::string &name = program.name();

	switch (code) {
	case ETIMEDOUT:
		return because(code, name,
			       fmt::format("the job missed its deadline{}; {}",
					   hint([&] { return whyHung(program); }),
					   aftermath(device)));
	case EIO:
		return because(code, name,
			       fmt::format("the job faulted{}; {}", overreach(program),
					   aftermath(device)));
	case ECANCELED:
		return because(code, name + ": the job did not run",
			       isWedged(device) ? wedgeAdvice(device) : cancelledByAnother);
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
