// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "driver_module.h"

#include "host.h"
#include "machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace anectl
{
namespace
{

/// Every release of ours has all of these.
constexpr std::array ourParameters = { "bringup", "boot_pause_ms", "firmware_sha256" };

std::optional<std::string> moduleField(const char *field)
{
	Outcome outcome = execute({ { "modinfo", "-F", field, "ane" } });
	if (!outcome.succeeded())
		return {};
	return outcome.output.erase(outcome.output.find_last_not_of('\n') + 1);
}

/// Complaints about modprobe.d come before it.
std::string lastLine(const std::string &output)
{
	return output.substr(output.rfind('\n') + 1);
}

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
	const std::optional<std::string> path = moduleField("filename");
	if (!path)
		return {};
	const std::string lines = "\n" + moduleField("parm").value_or("");
	const bool ours = std::ranges::all_of(ourParameters, [&](const std::string &name) {
		return lines.find("\n" + name + ":") != std::string::npos;
	});
	return DriverModule{ ours, lastLine(moduleField("version").value_or("")), lastLine(*path) };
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
