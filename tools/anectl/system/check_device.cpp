// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "examination.h"
#include "guard.h"
#include "host.h"

#include <ane/device.h>
#include <ane/error.h>

#include <fmt/format.h>

#include <cstring>

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

namespace anectl
{
namespace
{

std::string enableCommand(const Examination &exam)
{
	return std::string("sudo anectl enable") +
	       (!exam.chip || exam.chip->proven ? "" : " --untested");
}

/// Without the tree to go by. Empty if there is none, or no sysfs.
std::string firstBoundDevice()
{
	const std::string folder = "/sys/bus/platform/drivers/ane/";
	for (const std::string &name : listFolder(folder))
		if (exists(folder + name + "/accel"))
			return folder + name;
	return {};
}

bool belongsToRenderGroup(const std::string &node)
{
	const group *render = getgrnam("render");
	struct stat status = {};
	return render && stat(node.c_str(), &status) == 0 && (status.st_mode & S_IWGRP) &&
	       status.st_gid == render->gr_gid;
}

} // namespace

Finding checkBootGuard(Examination &exam)
{
	if (exam.container)
		return unseen("its file");
	if (!BootGuard::tripped())
		return { Verdict::Ok, "no crash on record" };
	return { Verdict::Problem,
		 "the machine died soon after the engine was last enabled, so boots now leave it "
		 "off. Please report that. To try again, save your work first",
		 enableCommand(exam) };
}

Finding checkWiring(Examination &exam)
{
	if (exam.treeHidden)
		return unseen("the device tree");
	if (const std::optional<std::string> reason = exam.tree.refusal())
		return { Verdict::Problem, *reason + ". " + stockTreeAdvice };
	return { Verdict::Ok, "the device tree has nothing that differs from ours" };
}

Finding checkOverlay(Examination &exam)
{
	if (exam.treeHidden)
		return unseen("the device tree");

	exam.engine = exam.tree.engine();
	if (!exam.engine)
		return { Verdict::Problem, "the device tree has no node for the engine",
			 enableCommand(exam) };
	if (!exam.engine->enabled())
		return { Verdict::Problem, exam.engine->path() + " is disabled",
			 enableCommand(exam) };
	return { Verdict::Ok, exam.engine->path() };
}

Finding checkDarts(Examination &exam)
{
	if (exam.treeHidden)
		return unseen("the device tree");

	// The wiring is ours, so these are pairs of a DART and a stream.
	const std::vector<uint32_t> list = exam.engine->cells("iommus");
	for (size_t i = 0; i < list.size(); i += 2) {
		const Node &dart = *exam.tree.findPhandle(list[i]);
		if (!dart.enabled())
			return { Verdict::Problem, dart.path() + " is disabled",
				 enableCommand(exam) };
		if (!exists("/sys/bus/platform/drivers/apple-dart"))
			return { Verdict::Problem, "their driver, apple-dart, is not loaded",
				 "sudo modprobe apple-dart" };
		if (boundDriver(dart).empty())
			return { Verdict::Problem,
				 "apple-dart did not take " + dart.path() +
					 "; the kernel's log says why",
				 "sudo dmesg | grep -i -e dart -e pmgr" };
	}
	return { Verdict::Ok, "all three have their driver" };
}

Finding checkBinding(Examination &exam)
{
	if (const std::string driver = exam.engine ? boundDriver(*exam.engine) : "";
	    !driver.empty() && driver != "ane")
		return { Verdict::Problem,
			 fmt::format("another project's driver, {}, has the engine. Remove the "
				     "package that brought it, and reboot",
				     driver) };

	exam.device = exam.engine ? platformDevice(*exam.engine) : firstBoundDevice();
	if (!exam.device.empty()) {
		for (const std::string &minor : listFolder(exam.device + "/accel"))
			exam.node = "/dev/accel/" + minor;
	} else if (!exists("/sys/module")) {
		const std::vector<std::string> nodes = ane::Device::nodes();
		if (nodes.empty())
			return { Verdict::Problem,
				 "this container has no engine's node. Start it with --device "
				 "/dev/accel/accel0" };
		exam.node = nodes.front();
	}

	if (!exam.node.empty())
		return { Verdict::Ok, exam.node };
	if (!moduleLoaded("ane"))
		return { Verdict::Problem, "the driver is not loaded",
			 exam.treeHidden ? "anectl doctor" : enableCommand(exam) };
	if (exam.treeHidden)
		return { Verdict::Problem, "the driver has no engine", "anectl doctor" };
	return { Verdict::Problem, "the driver did not take the engine; the kernel's log says why",
		 "sudo dmesg | grep -w ane" };
}

Finding checkPermission(Examination &exam)
{
	// Only an open meets a container's list of devices, or a security module.
	const ane::UniqueFd fd(open(exam.node.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK));
	const int error = errno;
	if (fd)
		return { Verdict::Ok, "you may open " + exam.node };

	const std::string refusal = fmt::format("{}: {}", exam.node, std::strerror(error));
	if (error != EACCES && error != ENOENT && error != EPERM)
		return { Verdict::Problem, refusal + "; the kernel's log may say why",
			 "sudo dmesg | grep -w ane" };
	if (exam.container)
		return { Verdict::Problem,
			 fmt::format("{}. Start the container with --device {}, and with "
				     "--group-add for the node's group",
				     refusal, exam.node) };
	if (error == EPERM)
		return { Verdict::Problem, refusal + ", so a sandbox keeps you from the device" };
	if (error == EACCES && belongsToRenderGroup(exam.node))
		return { Verdict::Problem,
			 fmt::format("you may not open {}. Join its group, and log in again",
				     exam.node),
			 "sudo usermod -aG render \"$USER\"" };
	return { Verdict::Problem, refusal + ", because udev has not set it up",
		 "sudo udevadm control --reload && sudo udevadm trigger -s accel" };
}

} // namespace anectl
