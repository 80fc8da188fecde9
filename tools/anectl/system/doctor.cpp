// SPDX-License-Identifier: GPL-2.0-only OR MIT
// anectl doctor
#include "guard.h"
#include "host.h"
#include "machine.h"

#include <command.h>
#include <json.h>

#include <ane/error.h>
#include <ane/text.h>
#include <ane/version.h>

#include <fmt/format.h>

#include <array>
#include <cstring>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace anectl
{
namespace
{

constexpr const char *oldestKernel = "7.2";
constexpr const char *installHeaders = "sudo dnf install \"kernel-devel-uname-r = $(uname -r)\"";
constexpr const char *enable = "sudo anectl enable";
constexpr size_t dartCount = 3;

enum class Status {
	Ok,
	/// Worth knowing, but the engine works.
	Note,
	Problem,
};

struct Finding {
	Status status;
	std::string detail;
	/// A command line.
	std::string fix = {};
};

const char *toString(Status status)
{
	return std::array{ "ok", "note", "problem" }[static_cast<size_t>(status)];
}

/// Each check may rely on all those before it having found no problem. None runs a job, and none
/// reports a user's name, a host's name or a serial number.
class Examination
{
public:
	Finding chip()
	{
		chip_ = Chip::of(tree_);
		if (!chip_)
			return { Status::Problem,
				 unknownChip(tree_) + ", so programs can only be simulated",
				 "anectl smoke --sim" };
		if (!chip_->proven)
			return { Status::Note,
				 chip_->title() + ", for which no checked result is on record" };
		return { Status::Ok, chip_->title() };
	}

	Finding pageSize()
	{
		const long size = sysconf(_SC_PAGESIZE);
		if (size == requiredPageSize)
			return { Status::Ok, "16 KiB" };
		return { Status::Problem,
			 fmt::format("the kernel has {} KiB pages, and the engine needs 16",
				     size / 1024),
			 "sudo dnf install kernel-16k && sudo reboot" };
	}

	Finding headers()
	{
		haveModules_ = hasModule("ane") && hasModule("ane_overlay");
		if (exists("/lib/modules/" + release_ + "/build/Makefile"))
			return { Status::Ok, "installed for " + release_ };
		if (!haveModules_ && kernelIsTooOld())
			return { Status::Note, "not installed for " + release_ };
		return { haveModules_ ? Status::Note : Status::Problem,
			 fmt::format("not installed for {}, so DKMS can't build the modules",
				     release_),
			 installHeaders };
	}

	Finding dkms()
	{
		const std::string tree = "/var/lib/dkms/ane";
		if (haveModules_) {
			const bool ours =
				!realPath(fmt::format("{}/kernel-{}-aarch64", tree, release_))
					 .empty();
			return { Status::Ok, ours ? "has installed the modules"
						  : "the modules were installed without it" };
		}
		if (hasModule("ane"))
			return { Status::Note,
				 "skips this kernel, which has an ANE driver of its own" };
		if (kernelIsTooOld())
			return { Status::Problem,
				 fmt::format("skips Linux {}, which is older than {}", release_,
					     oldestKernel),
				 "sudo dnf upgrade kernel-16k && sudo reboot" };
		if (!exists("/sys/class/accel"))
			return { Status::Problem, "skips this kernel, which lacks CONFIG_DRM_ACCEL",
				 "sudo dnf install kernel-16k && sudo reboot" };
		if (!exists(tree))
			return { Status::Problem, "does not have the driver's source",
				 "sudo dnf install ane-dkms" };

		const std::string log = tree + "/" + ane::version() + "/build/make.log";
		return { Status::Problem,
			 exists(log) ? "failed to build the modules; see " + log
				     : "has not built the modules for " + release_,
			 std::string("sudo dkms install ane/") + ane::version() };
	}

	Finding bootGuard()
	{
		if (!BootGuard::tripped())
			return { Status::Ok, "no crash on record" };
		return { Status::Problem,
			 "the machine died soon after the engine was last enabled, so boots now "
			 "leave it off. Please report that. To try again, save your work first",
			 enableCommand() };
	}

	Finding overlay()
	{
		engine_ = tree_.engine();
		if (!engine_)
			return { Status::Problem, "the device tree has no node for the engine",
				 enableCommand() };
		if (!engine_->enabled())
			return { Status::Problem, engine_->path() + " is disabled",
				 enableCommand() };
		return { Status::Ok, engine_->path() };
	}

	Finding darts()
	{
		std::vector<const Node *> darts;
		const std::vector<uint32_t> list = engine_->cells("iommus");
		for (size_t i = 0; i < list.size();) {
			const Node *dart = tree_.findPhandle(list[i]);
			if (!dart || dart->cells("#iommu-cells").empty())
				break;
			darts.push_back(dart);
			i += size_t{ 1 } + dart->cells("#iommu-cells").front();
		}
		if (darts.size() != dartCount)
			return { Status::Problem,
				 fmt::format(
					 "the boot image's tree gives the engine {} of its {} "
					 "DARTs. "
					 "Set DTBS in /etc/sysconfig/update-m1n1 back to /boot/dtb",
					 darts.size(), dartCount),
				 "sudo update-m1n1 && sudo reboot" };

		for (const Node *dart : darts) {
			if (!dart->enabled())
				return { Status::Problem, dart->path() + " is disabled",
					 enableCommand() };
			if (!exists("/sys/bus/platform/drivers/apple-dart"))
				return { Status::Problem, "their driver, apple-dart, is not loaded",
					 "sudo modprobe apple-dart" };
			if (boundDriver(*dart).empty())
				return { Status::Problem,
					 "apple-dart did not take " + dart->path() +
						 "; the kernel's log says why",
					 "sudo dmesg | grep -i -e dart -e pmgr" };
		}
		return { Status::Ok, "all three have their driver" };
	}

	Finding binding()
	{
		if (!moduleLoaded("ane"))
			return { Status::Problem, "the driver is not loaded", enableCommand() };
		device_ = platformDevice(*engine_);
		const std::vector<std::string> minors = listFolder(device_ + "/accel");
		if (device_.empty() || minors.empty())
			return { Status::Problem,
				 "the driver did not take the engine; the kernel's log says why",
				 "sudo dmesg | grep -w ane" };
		node_ = "/dev/accel/" + minors.front();
		if (!exists(device_ + "/wedged"))
			return { Status::Note, node_ + " belongs to another project's ANE driver" };
		return { Status::Ok, node_ };
	}

	Finding firmware()
	{
		if (!chip_->firmware)
			return { Status::Ok, "this chip needs none" };
		const InstalledFirmware installed = InstalledFirmware::find(*chip_->firmware);
		if (!installed.right)
			return { Status::Problem, installed.problem(*chip_->firmware),
				 installed.fix() };
		if (installed.sha256 != chip_->firmware->sha256)
			return { Status::Note,
				 installed.path +
					 " is not Apple's, but firmware_sha256 allows it" };
		return { Status::Ok, installed.path };
	}

	Finding sleep()
	{
		if (firstUseBlocksSleep(*chip_))
			return { Status::Note, sleepNotice };
		return { Status::Ok, "the engine does not block it" };
	}

	Finding permission()
	{
		if (faccessat(AT_FDCWD, node_.c_str(), R_OK | W_OK, AT_EACCESS) != 0) {
			const int error = errno;
			struct stat status = {};
			const bool forGroup = stat(node_.c_str(), &status) == 0 &&
					      (status.st_mode & S_IWGRP) && status.st_gid != 0;
			if (error == EACCES && forGroup)
				return { Status::Problem,
					 fmt::format("you may not open {}. Join its group, and log "
						     "in again",
						     node_),
					 "sudo usermod -aG render \"$USER\"" };
			return { Status::Problem,
				 fmt::format("{}: {}, because udev has not set it up", node_,
					     std::strerror(error)),
				 "sudo udevadm control --reload && sudo udevadm trigger -s accel" };
		}
		return { Status::Ok, "you may open " + node_ };
	}

	Finding engine()
	{
		if (readLine(device_ + "/wedged") != "1")
			return { Status::Ok, "not wedged" };
		if (firstUseBlocksSleep(*chip_))
			return { Status::Problem,
				 "wedged, and its firmware can't be restarted. If a job is only "
				 "slow, this ends when the job does",
				 "sudo reboot" };
		return { Status::Problem,
			 "wedged: a job hung, and the engine could not be reset. If another reset "
			 "does not help, suspend and resume, or reboot",
			 fmt::format("echo 1 | sudo tee {}/reset", device_) };
	}

	Json facts() const
	{
		Json compatible = Json::array();
		for (const std::string &name : tree_.root().strings("compatible"))
			compatible.push(name);
		Json parameters = Json::object();
		for (const std::string &name : listFolder("/sys/module/ane/parameters"))
			parameters.set(name, readLine("/sys/module/ane/parameters/" + name));
		const std::string chosen = std::string(DeviceTree::liveFolder) + "/chosen/asahi,";
		return Json::object({
			{ "anectl", ane::version() },
			{ "driver", readLine("/sys/module/ane/version") },
			{ "parameters", parameters },
			{ "kernel", release_ },
			{ "tainted", readLine("/proc/sys/kernel/tainted") },
			{ "compatible", compatible },
			{ "m1n1", readLine(chosen + "m1n1-stage2-version") },
			{ "os_firmware", readLine(chosen + "os-fw-version") },
		});
	}

private:
	static bool hasModule(const std::string &name)
	{
		return moduleLoaded(name) || execute({ { "modinfo", "-n", name } }).succeeded();
	}

	bool kernelIsTooOld() const { return strverscmp(release_.c_str(), oldestKernel) < 0; }

	std::string enableCommand() const
	{
		return std::string(enable) + (chip_->proven ? "" : " --untested");
	}

	const DeviceTree tree_ = DeviceTree::live();
	const std::string release_ = kernelRelease();
	const Chip *chip_ = nullptr;
	bool haveModules_ = false;
	const Node *engine_ = nullptr;
	std::string device_;
	std::string node_;
};

struct Check {
	const char *name;
	Finding (Examination::*run)();
};

// Sleep and firmware come before the overlay, so that they are known before "anectl enable".
constexpr auto checks = std::to_array<Check>({
	{ "chip", &Examination::chip },
	{ "page-size", &Examination::pageSize },
	{ "headers", &Examination::headers },
	{ "dkms", &Examination::dkms },
	{ "sleep", &Examination::sleep },
	{ "firmware", &Examination::firmware },
	{ "boot-guard", &Examination::bootGuard },
	{ "overlay", &Examination::overlay },
	{ "darts", &Examination::darts },
	{ "binding", &Examination::binding },
	{ "permission", &Examination::permission },
	{ "engine", &Examination::engine },
});

Finding perform(const Check &check, Examination &examination)
{
	try {
		return (examination.*check.run)();
	} catch (const ane::Error &error) {
		return { Status::Problem, error.what(), "sudo anectl doctor" };
	}
}

class Doctor final : public Command
{
public:
	void declare(Options &options) override
	{
		options.json(json_);
		options.footer(
			"It changes nothing and needs no root. The JSON holds no personal data, "
			"so you can\nattach it to a bug report.");
	}

	ExitStatus run() override
	{
		Examination examination;
		Json findings = Json::array();
		Json problem;
		bool healthy = true;
		for (const Check &check : checks) {
			const auto [status, detail, fix] = perform(check, examination);
			const Json finding =
				Json::object({ { "check", check.name },
					       { "status", toString(status) },
					       { "detail", detail },
					       { "fix", fix.empty() ? Json() : fix } });
			findings.push(finding);
			if (!json_)
				fmt::print("{:8} {:11} {}\n", toString(status), check.name,
					   ane::printable(detail));
			if (status != Status::Problem)
				continue;
			if (!json_)
				fmt::print("\nRun: {}\n", ane::printable(fix));
			problem = finding;
			healthy = false;
			break;
		}

		if (json_)
			Json::object({ { "ok", healthy },
				       { "problem", problem },
				       { "checks", findings },
				       { "system", examination.facts() } })
				.print();
		else if (healthy)
			fmt::print("\nNothing is wrong. 'anectl smoke' runs programs with known "
				   "answers.\n");
		return healthy ? Success : Failure;
	}

private:
	bool json_ = false;
};

} // namespace

std::unique_ptr<Command> makeDoctor()
{
	return std::make_unique<Doctor>();
}

} // namespace anectl
