// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "driver_module.h"
#include "examination.h"
#include "host.h"

#include <ane/device.h>
#include <ane/error.h>
#include <ane/version.h>

#include <fmt/format.h>

#include <cstring>

#include <unistd.h>

namespace anectl
{
namespace
{

constexpr const char *oldestKernel = "7.1";

bool kernelIsOlderThan(const char *series)
{
	return strverscmp(kernelRelease().c_str(), series) < 0;
}

/// Null if no engine answers. The later checks say why.
const Chip *askEngineForChip()
{
	try {
		const std::vector<std::string> nodes = ane::Device::nodes();
		if (nodes.empty())
			return nullptr;
		const ane::Device device = ane::Device::openNode(nodes.front());
		return Chip::find(fmt::format("t{:04x}", device.info().chip));
	} catch (const ane::Error &) {
		return nullptr;
	}
}

bool hasModule(const std::string &name)
{
	return moduleLoaded(name) || execute({ { "modinfo", "-n", name } }).succeeded();
}

/// The version of the source that DKMS can build: that of anectl if it is there. Empty if none is.
std::string sourceVersion()
{
	const std::string tree = std::string(dkmsFolder) + "/ane";
	std::string own = ane::version();
	if (exists(tree + "/" + own) || exists("/usr/src/ane-" + own))
		return own;

	std::string newest;
	for (const std::string &name : listFolder(tree))
		if (exists(fmt::format("{}/{}/source", tree, name)))
			newest = name;
	return newest;
}

} // namespace

Finding checkChip(Examination &exam)
{
	exam.chip = exam.treeHidden ? askEngineForChip() : Chip::of(exam.tree);
	if (!exam.chip && exam.treeHidden)
		return unseen("the device tree");
	if (!exam.chip)
		return { Verdict::Problem,
			 unknownChip(exam.tree) + ", so programs can only be simulated",
			 "anectl smoke --sim" };
	if (!exam.chip->proven)
		return { Verdict::Note,
			 exam.chip->title() + ", for which no checked result is on record" };
	return { Verdict::Ok, exam.chip->title() };
}

Finding checkPageSize(Examination &exam)
{
	const long size = sysconf(_SC_PAGESIZE);
	if (size == requiredPageSize)
		return { Verdict::Ok, "16 KiB" };
	return advise(
		Verdict::Problem,
		fmt::format("the kernel has {} KiB pages, and the engine needs 16", size / 1024),
		exam.distribution.installLargePageKernel());
}

Finding checkKernel(Examination &exam)
{
	const std::string name = "Linux " + kernelRelease();
	if (kernelIsOlderThan(oldestKernel))
		return advise(
			Verdict::Problem,
			fmt::format("{} is older than {}, so DKMS skips it", name, oldestKernel),
			exam.distribution.upgrade());
	if (!exam.container && !exists(modulesFolder()) && !moduleLoaded("ane"))
		return { Verdict::Problem,
			 name + " is running, but an upgrade has removed its modules",
			 "sudo reboot" };
	// The class appears with DRM, which may be a module that is not loaded yet.
	if (exists("/sys/class/drm") && !exists("/sys/class/accel"))
		return advise(Verdict::Problem, name + " lacks CONFIG_DRM_ACCEL, so DKMS skips it",
			      exam.distribution.installLargePageKernel());
	return { Verdict::Ok, name };
}

Finding checkModule(Examination &exam)
{
	if (const auto foreign = ForeignModule::find(!exam.container))
		return advise(Verdict::Problem, foreign->problem, foreign->remedy);

	const auto installed = exam.container ? std::nullopt : DriverModule::installed();
	const auto loaded = DriverModule::loaded();
	if (!loaded && !installed)
		return exam.container ? unseen("the modules")
				      : Finding{ Verdict::Ok, "no other project's is in the way" };

	if (loaded && installed && loaded->version != installed->version)
		return { Verdict::Warning,
			 fmt::format("{} is loaded, but {} is installed", loaded->version,
				     installed->version),
			 "sudo reboot" };
	const std::string &version = (loaded ? loaded : installed)->version;
	if (version != ane::version())
		return { Verdict::Warning,
			 fmt::format("the driver is {}, but anectl is {}. Install both from the "
				     "same source",
				     version, ane::version()) };
	return { Verdict::Ok, "ours, " + version };
}

Finding checkHeaders(Examination &exam)
{
	if (exam.container)
		return unseen("the kernel's headers");

	exam.haveModules = hasModule("ane") && hasModule("ane_overlay");
	if (exists(modulesFolder() + "/build/Makefile"))
		return { Verdict::Ok, "installed for " + kernelRelease() };
	return advise(exam.haveModules ? Verdict::Note : Verdict::Problem,
		      fmt::format("not installed for {}, so DKMS can't build the modules",
				  kernelRelease()),
		      exam.distribution.installHeaders());
}

Finding checkDkms(Examination &exam)
{
	if (exam.container)
		return unseen("DKMS");
	if (exam.haveModules)
		return { Verdict::Ok, dkmsBuild("ane").empty()
					      ? "the modules were installed without it"
					      : "has installed the modules" };

	const std::string version = sourceVersion();
	if (version.empty())
		return { Verdict::Problem,
			 "does not have the driver's source. Build and install the package "
			 "ane-dkms, as the manual's page on installing says" };

	const std::string log = fmt::format("{}/ane/{}/build/make.log", dkmsFolder, version);
	return { Verdict::Problem,
		 exists(log) ? "failed to build the modules; see " + log
			     : "has not built the modules for " + kernelRelease(),
		 "sudo dkms install " + shellWord("ane/" + version) };
}

Finding checkSleep(Examination &exam)
{
	if (!exam.chip)
		return unseen("the chip");
	if (firstUseBlocksSleep(*exam.chip))
		return { Verdict::Note, sleepNotice };
	return { Verdict::Ok, "the engine does not block it" };
}

Finding checkBootStub(Examination &exam)
{
	if (exam.chip && !exam.chip->firmware)
		return { Verdict::Ok, "any will do for this chip" };
	if (exam.treeHidden)
		return unseen("the device tree");

	const BootStub stub = BootStub::find(*exam.chip->firmware);
	if (stub.tested())
		return { Verdict::Ok,
			 stub.version.value_or("not named, which the driver accepts") };
	if (stub.allowed)
		return { Verdict::Note, *stub.version + ", which firmware_sha256 allows" };
	return { Verdict::Problem, stub.problem(), BootStub::fix(*exam.chip->firmware) };
}

Finding checkFirmware(Examination &exam)
{
	if (exam.chip && !exam.chip->firmware)
		return { Verdict::Ok, "this chip needs none" };
	if (exam.container)
		return unseen("the firmware that the kernel finds");

	const Firmware &firmware = *exam.chip->firmware;
	const InstalledFirmware installed = InstalledFirmware::find(firmware);
	if (!installed.right)
		return { Verdict::Problem, installed.problem(firmware), installed.fix() };
	if (installed.sha256 != firmware.sha256)
		return { Verdict::Note,
			 installed.path + " is not Apple's, but firmware_sha256 allows it" };
	return { Verdict::Ok, installed.path };
}

} // namespace anectl
