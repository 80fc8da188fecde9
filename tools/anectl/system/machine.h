// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The state of the running system, as enable, doctor and firmware need it.
#pragma once

#include "chip.h"

#include <optional>
#include <string>

namespace anectl
{

inline constexpr long requiredPageSize = 16384;

std::string kernelRelease();
bool moduleLoaded(const std::string &name);

/// The running kernel's.
std::string modulesFolder();

inline constexpr const char *dkmsFolder = "/var/lib/dkms";
/// The folder of what DKMS has installed from this source for the running kernel, or empty.
std::string dkmsBuild(const std::string &name);

/// Container engines hide /sys/firmware by default, and this may be a Mac all the same.
bool deviceTreeIsHidden();
bool inContainer();

/// A property that the boot loader has put in /chosen.
std::optional<std::string> chosenString(const std::string &property);

/// A parameter of the driver: its present value, or the one that modprobe would give it.
std::optional<std::string> driverParameter(const std::string &name);

/// The folder in sysfs of a node's platform device. Empty if it has none.
std::string platformDevice(const Node &node);

/// The name of the driver bound to a node. Empty if there is none.
std::string boundDriver(const Node &node);

/// Why this machine has no chip of ours.
std::string unknownChip(const DeviceTree &tree);

inline constexpr const char *stockTreeAdvice =
	"Boot with the device tree of a stock Asahi kernel, by DTBS in update-m1n1's settings; the "
	"manual's page on the device tree has the steps";

/// Whether the first job would block system sleep until reboot.
bool firstUseBlocksSleep(const Chip &chip);

inline constexpr const char *sleepNotice =
	"On this chip the first job starts firmware that can't be stopped, and the machine then "
	"refuses to sleep until it is rebooted. The driver's restart=1 lifts that, but has never "
	"run on this chip.";

std::string sha256(std::string_view bytes);

/// The file that the kernel would load as a chip's firmware.
struct InstalledFirmware {
	/// Empty if there is none.
	std::string path;
	std::string sha256;
	/// Whether the driver would accept it.
	bool right = false;

	static InstalledFirmware find(const Firmware &firmware);

	/// What is wrong with it, and the command that fixes that.
	std::string problem(const Firmware &firmware) const;
	std::string fix() const;
};

/// The macOS that boots this installation of Linux.
struct BootStub {
	static constexpr std::string_view testedVersion = "13.5";

	std::optional<std::string> version;
	/// The user has told the driver to start the firmware under an untested one.
	bool allowed = false;

	static BootStub find(const Firmware &firmware);

	/// The driver assumes so if the boot loader does not say.
	bool tested() const { return !version || *version == testedVersion; }
	std::string problem() const;
	static std::string fix(const Firmware &firmware);
};

inline constexpr const char *firmwareFolder = "/lib/firmware";
inline constexpr size_t maxFirmwareSize = size_t{ 32 } << 20;

} // namespace anectl
