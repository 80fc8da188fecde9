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

/// A parameter of the driver: its present value, or the one that modprobe would give it.
std::optional<std::string> driverParameter(const std::string &name);

/// The folder in sysfs of a node's platform device. Empty if it has none.
std::string platformDevice(const Node &node);

/// The name of the driver bound to a node. Empty if there is none.
std::string boundDriver(const Node &node);

/// Why this machine has no chip of ours.
std::string unknownChip(const DeviceTree &tree);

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

inline constexpr const char *firmwareFolder = "/lib/firmware";
inline constexpr size_t maxFirmwareSize = size_t{ 32 } << 20;

} // namespace anectl
