// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "driver.h"

#include "client.h"
#include "process.h"

#include <ane/error.h>

#include <algorithm>
#include <array>
#include <fcntl.h>
#include <linux/netlink.h>
#include <optional>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace ane::test::driver
{

namespace
{

constexpr const char *driverFolder = "/sys/bus/platform/drivers/ane";

std::string findFolder()
{
	const auto nodes = glob(std::string(driverFolder) + "/*/accel");

	if (nodes.empty())
		throw Error(ENODEV, loaded() ? "the ane driver has no device"
					     : "the ane module is not loaded");
	return realPath(nodes[0] + "/..");
}

/// Opening the node is slow under emulation, so one file serves all queries until it is in the way.
std::optional<Client> monitor;

} // namespace

const std::string &folder()
{
	static const std::string found = findFolder();

	return found;
}

std::string node()
{
	static const std::string usual = baseName(glob(attribute("accel/accel*")).at(0));

	if (exists(attribute("accel/" + usual)))
		return "/dev/accel/" + usual;

	const auto nodes = glob(attribute("accel/accel*"));
	if (nodes.empty())
		throw Error(ENODEV, "the ane driver is not bound");
	return "/dev/accel/" + baseName(nodes[0]);
}

std::string attribute(const std::string &name)
{
	return folder() + "/" + name;
}

std::string parameter(const std::string &name)
{
	return "/sys/module/ane/parameters/" + name;
}

std::string debugFile(const std::string &name)
{
	const std::string tail = "/" + baseName(folder()) + "/" + name;
	const std::string accel = "/sys/kernel/debug/accel" + tail;

	return exists(accel) ? accel : "/sys/kernel/debug/dri" + tail;
}

std::vector<std::string> darts()
{
	return glob(attribute("supplier:platform:*.iommu/supplier"));
}

const drm_ane_device_info &info()
{
	static const drm_ane_device_info answer = Client().info();

	return answer;
}

bool has(drm_ane_feature feature)
{
	return info().features & feature;
}

drm_ane_state state()
{
	if (!monitor)
		monitor.emplace();
	return monitor->state();
}

bool wedged()
{
	return readNumber(attribute("wedged"));
}

Status reset()
{
	return tryWrite(attribute("reset"), "1");
}

bool canCyclePower()
{
	static const bool pinned =
		info().generation == 13 &&
		readFile(darts().at(0) + "/power/runtime_status") == "unsupported";

	return !pinned;
}

bool suspended()
{
	return readFile(attribute("power/runtime_status")) == "suspended";
}

void powerOff()
{
	const Override delay(attribute("power/autosuspend_delay_ms"), "0");

	waitUntil("the engine is suspended", suspended);
}

bool bound()
{
	return exists(attribute("driver"));
}

Status bind()
{
	return tryWrite(std::string(driverFolder) + "/bind", baseName(folder()));
}

Status unbind()
{
	monitor.reset();
	return tryWrite(std::string(driverFolder) + "/unbind", baseName(folder()));
}

bool loaded()
{
	return exists("/sys/module/ane");
}

void load(const std::vector<std::string> &parameters)
{
	std::vector<std::string> command = { "modprobe", "ane" };

	command.insert(command.end(), parameters.begin(), parameters.end());
	execute(command);
}

Status unload()
{
	monitor.reset();
	return Status::of(syscall(SYS_delete_module, "ane", O_NONBLOCK));
}

void reload(const std::vector<std::string> &parameters)
{
	waitUntil("the module can be unloaded", [] { return !loaded() || unload().ok(); });
	load(parameters);
	waitUntil("the driver is bound", bound);
}

Status suspendDevices()
{
	const Override level("/sys/power/pm_test", "platform");
	const Override delay("/sys/module/suspend/parameters/pm_test_delay", "0");
	const Override sync("/sys/power/sync_on_suspend", "0");

	return tryWrite("/sys/power/state", "freeze");
}

Status suspendToIdle(unsigned seconds)
{
	const std::string alarm = "/sys/class/rtc/rtc0/wakealarm";
	const Override sync("/sys/power/sync_on_suspend", "0");

	// With the count written back, an alarm that comes early aborts the sleep and is not lost.
	writeFile(alarm, "0");
	writeFile("/sys/power/wakeup_count", readFile("/sys/power/wakeup_count"));
	writeFile(alarm, "+" + std::to_string(seconds));
	Status status = tryWrite("/sys/power/state", "freeze");
	writeFile(alarm, "0");
	return status;
}

bool hasCoredump()
{
	return exists(attribute("devcoredump/data"));
}

Fields takeCoredump()
{
	waitUntil("there is a devcoredump", hasCoredump);
	Fields dump(readFile(attribute("devcoredump/data")));
	dismissCoredump();
	return dump;
}

void dismissCoredump()
{
	if (hasCoredump() && tryWrite(attribute("devcoredump/data"), "1").ok())
		waitUntil("the devcoredump has gone", [] { return !hasCoredump(); });
}

Uevents::Uevents()
	: socket_(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT), "socket")
{
	const sockaddr_nl kernel{ AF_NETLINK, 0, 0, 1 };

	Status::of(
		::bind(socket_.get(), reinterpret_cast<const sockaddr *>(&kernel), sizeof(kernel)))
		.require("listening for uevents");
}

std::string Uevents::waitFor(const std::string &variable) const
{
	std::array<char, 4096> message{};

	while (socket_.ready(POLLIN, patienceMs)) {
		const ssize_t size = recv(socket_.get(), message.data(), message.size(), 0);
		std::string text(message.data(), std::max<ssize_t>(size, 0));

		std::ranges::replace(text, '\0', '\n');
		std::ranges::replace(text, '=', ' ');
		const Fields event(text);
		if (event.has(variable) && ("/sys" + event.text("DEVPATH")).starts_with(folder()))
			return event.text(variable);
	}
	throw Error(ETIME, "gave up waiting for a uevent with " + variable);
}

} // namespace ane::test::driver
