// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Turning the engine on and off. All of these throw ane::Error, with advice for the user.
#pragma once

#include "chip.h"
#include "guard.h"

#include <string>
#include <vector>

namespace anectl
{

/// Changes nothing. Refuses another machine, a user who is not root, 4 KiB pages, another
/// project's module, a tree that is wired unlike ours, and without @p untested a chip with no
/// result on record. @p command is the one to repeat with sudo.
const Chip &requireUsableMachine(std::string_view command, bool untested);

/// Refuses if the driver would not start this chip's firmware.
void requireFirmware(const Chip &chip);

/// Sets the boot guard, loads the modules and returns the engine's node. It runs no job.
/// @p parameters, such as "bringup=1", count only if the driver is not loaded yet.
std::string enableEngine(std::chrono::seconds guard = BootGuard::defaultDelay,
			 const std::vector<std::string> &parameters = {});

/// Returns whether it was loaded. EBUSY if it is in use.
bool unloadDriver();

} // namespace anectl
