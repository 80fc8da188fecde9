// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "activation.h"

#include "driver_module.h"
#include "host.h"
#include "machine.h"

#include <ane/device.h>
#include <ane/error.h>

#include <fmt/format.h>

#include <thread>

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace anectl
{
namespace
{

constexpr const char *seeDoctor = "\n'anectl doctor' says what is wrong.";

std::string withCommand(const std::string &problem, const std::string &command)
{
	return command.empty() ? problem : problem + "\nRun: " + command;
}

void loadModule(const char *name, const char *advice,
		const std::vector<std::string> &parameters = {})
{
	std::vector<std::string> arguments = { "modprobe", name };
	arguments.insert(arguments.end(), parameters.begin(), parameters.end());
	try {
		mustExecute(arguments);
	} catch (const ane::Error &error) {
		throw ane::Error(error.code(), error.what() + std::string(advice));
	}
}

void loadModules(std::chrono::seconds delay, const std::vector<std::string> &parameters)
{
	const BootGuard guard(delay);
	loadModule("apple-dart", seeDoctor);
	// The driver goes first, so that the new nodes are never without one.
	loadModule("ane", seeDoctor, parameters);
	if (ane::Device::nodes().empty())
		loadModule("ane_overlay", "\n'sudo dmesg | grep ane_overlay' says why.");
}

} // namespace

const Chip &requireUsableMachine(std::string_view command, bool untested)
{
	if (deviceTreeIsHidden())
		throw ane::Error(ENODEV, fmt::format("a container hides the device tree: run "
						     "'sudo anectl {}' on the host",
						     command));
	const DeviceTree tree = DeviceTree::live();
	const Chip *chip = Chip::of(tree);
	if (!chip)
		throw ane::Error(ENODEV,
				 unknownChip(tree) + ". 'anectl run --sim' works on any machine.");
	requireRoot(command);
	if (sysconf(_SC_PAGESIZE) != requiredPageSize)
		throw ane::Error(ENODEV, "the engine needs a kernel with 16 KiB pages" +
						 std::string(seeDoctor));
	if (const auto foreign = ForeignModule::find(!moduleLoaded("ane")))
		throw ane::Error(EEXIST,
				 withCommand(foreign->problem + ". " + foreign->remedy.words,
					     foreign->remedy.command));
	// The drivers would take nodes that are enabled already, before ane_overlay.ko could
	// refuse.
	if (const std::optional<std::string> reason = tree.refusal())
		throw ane::Error(EINVAL, fmt::format("{}\nNothing was switched on. {}.", *reason,
						     stockTreeAdvice));
	if (!chip->proven && !untested)
		throw ane::Error(EPERM, fmt::format("no checked result is on record for the {}, "
						    "and it may crash. Save your work, and add "
						    "--untested to go on.",
						    chip->title()));
	return *chip;
}

void requireFirmware(const Chip &chip)
{
	if (!chip.firmware)
		return;
	if (const BootStub stub = BootStub::find(*chip.firmware); !stub.tested() && !stub.allowed)
		throw ane::Error(EPERM, withCommand(stub.problem(), BootStub::fix(*chip.firmware)));
	if (const auto image = InstalledFirmware::find(*chip.firmware); !image.right)
		throw ane::Error(ENOENT, withCommand(image.problem(*chip.firmware), image.fix()));
}

std::string enableEngine(std::chrono::seconds guard, const std::vector<std::string> &parameters)
{
	using namespace std::chrono_literals;

	loadModules(guard, parameters);

	// A probe that was deferred ends in a worker.
	const auto deadline = std::chrono::steady_clock::now() + 10s;
	while (std::chrono::steady_clock::now() < deadline) {
		if (const std::vector<std::string> nodes = ane::Device::nodes(); !nodes.empty())
			return nodes.front();
		std::this_thread::sleep_for(50ms);
	}
	throw ane::Error(ENODEV, "the driver did not take the engine" + std::string(seeDoctor));
}

bool unloadDriver()
{
	if (!moduleLoaded("ane"))
		return false;
	// Not "modprobe -r", which also unloads what the module depends on.
	if (syscall(SYS_delete_module, "ane", O_NONBLOCK) == 0)
		return true;
	if (errno != EWOULDBLOCK)
		throw ane::Error::system(errno, "can't unload the driver");
	throw ane::Error(EBUSY, "the driver is in use. End the programs that have /dev/accel open, "
				"and try again. If the engine is wedged or its firmware can't be "
				"stopped, reboot.");
}

} // namespace anectl
