// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "machine.h"

#include "host.h"

#include <ane/error.h>

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include <strings.h>
#include <sys/utsname.h>

namespace anectl
{

std::string kernelRelease()
{
	utsname names{};
	uname(&names);
	return names.release;
}

bool moduleLoaded(const std::string &name)
{
	return exists("/sys/module/" + name);
}

std::string modulesFolder()
{
	return "/lib/modules/" + kernelRelease();
}

std::string dkmsBuild(const std::string &name)
{
	return realPath(fmt::format("{}/{}/kernel-{}-aarch64", dkmsFolder, name, kernelRelease()));
}

bool deviceTreeIsHidden()
{
	// Any machine that boots without a device tree has something else there.
	utsname names{};
	uname(&names);
	return std::string_view(names.machine) == "aarch64" && listFolder("/sys/firmware").empty();
}

bool inContainer()
{
	// Those of Docker, of Podman, and of all that follow systemd's convention.
	return exists("/.dockerenv") || exists("/run/.containerenv") ||
	       exists("/run/systemd/container");
}

std::optional<std::string> chosenString(const std::string &property)
{
	return readLine(fmt::format("{}/chosen/{}", DeviceTree::liveFolder, property));
}

std::optional<std::string> driverParameter(const std::string &name)
{
	if (auto value = readLine("/sys/module/ane/parameters/" + name))
		return value->empty() || *value == "(null)" ? std::nullopt : value;

	// The last line is "insmod PATH KEY=VALUE...", and the last value of a key counts.
	std::optional<std::string> value;
	std::istringstream words(execute({ { "modprobe", "--show-depends", "ane" } }).output);
	for (std::string word; words >> word;) {
		if (word == "insmod")
			value.reset();
		else if (word.starts_with(name + "="))
			value = word.substr(name.size() + 1);
	}
	return value;
}

std::string platformDevice(const Node &node)
{
	const std::string folder = "/sys/bus/platform/devices/";
	const std::string wanted = DeviceTree::liveFolder + node.path();
	// A device is called ADDRESS.NAME, which saves resolving hundreds of links.
	const std::string suffix = "." + node.name.substr(0, node.name.find('@'));
	for (const std::string &name : listFolder(folder))
		if (name.ends_with(suffix) && realPath(folder + name + "/of_node") == wanted)
			return folder + name;
	return {};
}

std::string boundDriver(const Node &node)
{
	const std::string device = platformDevice(node);
	const std::string driver = device.empty() ? "" : realPath(device + "/driver");
	return driver.substr(driver.rfind('/') + 1);
}

std::string unknownChip(const DeviceTree &tree)
{
	for (const std::string &compatible : tree.root().strings("compatible"))
		if (compatible.starts_with("apple,t"))
			return fmt::format(
				"the chip is {}, and the driver knows only the M1 and M2 "
				"families ({})",
				compatible.substr(compatible.find(',') + 1), Chip::allIds());
	return "this is not a Mac with Apple silicon";
}

bool firstUseBlocksSleep(const Chip &chip)
{
	if (!chip.firmware)
		return false;
	const std::string restart = driverParameter("restart").value_or("-1");
	return restart.starts_with('-') ? !chip.restartsByDefault : restart == "0";
}

std::string sha256(std::string_view bytes)
{
	// Linking a library for this would slow the start of every command.
	constexpr size_t digits = 64;
	const Outcome outcome = execute({ .arguments = { "sha256sum" }, .input = bytes });
	if (!outcome.succeeded() || outcome.output.size() < digits)
		throw ane::Error(EIO, "sha256sum failed: " + outcome.output);
	return outcome.output.substr(0, digits);
}

InstalledFirmware InstalledFirmware::find(const Firmware &firmware)
{
	// The kernel's order of search. Asahi's kernels add "vendor".
	const std::string top = firmwareFolder;
	const std::string release = kernelRelease();
	for (const std::string &folder :
	     { readLine("/sys/module/firmware_class/parameters/path").value_or(""),
	       fmt::format("{}/updates/{}", top, release), top + "/updates", top + "/vendor",
	       fmt::format("{}/{}", top, release), top }) {
		const std::string path = folder + "/" + firmware.name();
		if (folder.empty() || !exists(path))
			continue;
		const std::string found = anectl::sha256(readFile(path, maxFirmwareSize));
		const std::string allowed = driverParameter("firmware_sha256").value_or("");
		return { path, found,
			 found == firmware.sha256 ||
				 strcasecmp(found.c_str(), allowed.c_str()) == 0 };
	}
	return {};
}

std::string InstalledFirmware::problem(const Firmware &firmware) const
{
	if (path.empty())
		return fmt::format("the firmware {} is not installed", firmware.name());
	return fmt::format("{} is not the firmware of macOS 13.5: its SHA-256 is {}", path, sha256);
}

std::string InstalledFirmware::fix() const
{
	std::string download = "sudo anectl firmware --download";
	if (path.empty() || path.starts_with(std::string(firmwareFolder) + "/apple/"))
		return download;

	// This copy would hide a right one.
	return fmt::format("sudo rm {} && {}", shellWord(path), download);
}

BootStub BootStub::find(const Firmware &firmware)
{
	BootStub stub{ chosenString("asahi,os-fw-version") };
	if (stub.tested())
		return stub;

	// The driver waives the stub only for the image that the parameter names.
	const InstalledFirmware installed = InstalledFirmware::find(firmware);
	const std::string image = installed.right ? installed.sha256 : firmware.sha256;
	const std::string named = driverParameter("firmware_sha256").value_or("");
	stub.allowed = strcasecmp(image.c_str(), named.c_str()) == 0;
	return stub;
}

std::string BootStub::problem() const
{
	return fmt::format(
		"Linux was installed with the boot stub of macOS {}, and the firmware has "
		"only been run under {}, so the driver refuses to start it. To try all "
		"the same, which may crash the machine, save your work first",
		version.value_or(""), testedVersion);
}

std::string BootStub::fix(const Firmware &firmware)
{
	return fmt::format("echo options ane firmware_sha256={} | sudo tee "
			   "/etc/modprobe.d/ane-boot-stub.conf && sudo reboot",
			   firmware.sha256);
}

} // namespace anectl
