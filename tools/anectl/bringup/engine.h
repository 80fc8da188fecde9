// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The engine as sysfs shows it. None of this opens the device, or touches a register.
#pragma once

#include "history.h"

#include <chip.h>

#include <functional>

namespace anectl::bringup
{

inline ane::Generation generationOf(const Chip &chip)
{
	return chip.firmware ? ane::Generation::H14 : ane::Generation::H13;
}

/// Returns 0 or an errno.
int writeAttribute(const std::string &path, std::string_view value);

/// Whether @p condition came to hold within about that time.
bool waitFor(std::chrono::seconds limit, const std::function<bool()> &condition);

/// The engine's folder, with a slash at its end. Empty if the driver does not have it.
std::string engineFolder();

Mode loadedMode(const Chip &chip);

/// Whether the kernel has had an oops in this boot. The task that died may have held any lock.
bool kernelHasCrashed();

struct Health {
	uint64_t timeouts = 0;
	uint64_t faults = 0;
	uint64_t recoveries = 0;
	bool wedged = false;
	/// The folder of the dump that the kernel holds, if any.
	std::string dump;

	static Health now();
};

} // namespace anectl::bringup
