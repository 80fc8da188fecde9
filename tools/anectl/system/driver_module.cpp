// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "driver_module.h"

#include "host.h"
#include "machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <sstream>

namespace anectl
{
namespace
{

/// Every release of ours has all of these.
constexpr std::array ourParameters = { "bringup", "boot_pause_ms", "firmware_sha256" };

/// "NAME/VERSION" of another project's DKMS module that has built an ane.ko for this kernel.
std::string foreignDkmsModule()
{
	for (const std::string &name : listFolder(dkmsFolder)) {
		// The link leads to NAME/VERSION/RELEASE/ARCHITECTURE.
		const std::string build = dkmsBuild(name);
		const std::vector<std::string> files = listFolder(build + "/module");
		if (name == "ane" || build.empty() ||
		    std::ranges::none_of(files, [](auto &f) { return f.starts_with("ane.ko"); }))
			continue;
		const std::string version = realPath(build + "/../..");
		return name + version.substr(version.rfind('/'));
	}
	return {};
}

ForeignModule describeInstalled(const DriverModule &module)
{
	if (!module.path.starts_with('/') ||
	    module.path.find("/kernel/drivers/") != std::string::npos)
		return { "this kernel comes with another project's ANE driver",
			 { "Boot a kernel without CONFIG_DRM_ACCEL_ANE" } };

	const std::string dkms = foreignDkmsModule();
	return { fmt::format("modprobe finds {}, which is another project's driver", module.path),
		 { "Remove the package that brought it, such as omarchy-ane-dkms, and reboot",
		   dkms.empty() ? ""
				: fmt::format("sudo dkms remove {} --all", shellWord(dkms)) } };
}

} // namespace

std::optional<DriverModule> DriverModule::loaded()
{
	if (!moduleLoaded("ane"))
		return {};
	const bool ours = std::ranges::all_of(ourParameters, [](const std::string &name) {
		return exists("/sys/module/ane/parameters/" + name);
	});
	return DriverModule{ ours, readLine("/sys/module/ane/version").value_or("") };
}

std::optional<DriverModule> DriverModule::installed()
{
	const Outcome outcome = execute({ { "modinfo", "ane" } });
	if (!outcome.succeeded())
		return {};

	DriverModule module;
	std::set<std::string> parameters;
	std::istringstream lines(outcome.output);
	for (std::string line; std::getline(lines, line);) {
		std::istringstream words(line);
		std::string key;
		std::string value;
		std::getline(words >> key >> std::ws, value);
		if (key == "filename:")
			module.path = value;
		else if (key == "version:")
			module.version = value;
		else if (key == "parm:")
			parameters.insert(value.substr(0, value.find(':')));
	}
	module.ours = std::ranges::all_of(
		ourParameters, [&](const char *name) { return parameters.contains(name); });
	return module;
}

std::optional<ForeignModule> ForeignModule::find(bool alsoInstalled)
{
	if (const auto module = alsoInstalled ? DriverModule::installed() : std::nullopt;
	    module && !module->ours)
		return describeInstalled(*module);

	// Unloading a driver that we don't know may hang the machine.
	if (const auto module = DriverModule::loaded(); module && !module->ours)
		return ForeignModule{
			"the module ane that is loaded is another project's driver",
			{ "Stop whatever loads it, which may be the initramfs, and reboot",
			  "sudo reboot" }
		};
	return {};
}

} // namespace anectl
