// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Whose ane.ko this machine has. Other projects' modules have the same name, and some the same
// files in sysfs, so ours is told by its parameters.
#pragma once

#include "distribution.h"

#include <optional>
#include <string>

namespace anectl
{

struct DriverModule {
	bool ours = false;
	std::string version = {};
	/// Empty for the one that is loaded.
	std::string path = {};

	static std::optional<DriverModule> loaded();
	/// The one that modprobe would load.
	static std::optional<DriverModule> installed();
};

struct ForeignModule {
	std::string problem;
	Remedy remedy;

	/// One that has the engine now, or with @p alsoInstalled would get it at the next load.
	static std::optional<ForeignModule> find(bool alsoInstalled);
};

} // namespace anectl
