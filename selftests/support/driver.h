// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "system.h"

#include <drm/ane_accel.h>

/// The driver as an administrator sees it: the module, sysfs, debugfs and system sleep.
namespace ane::test::driver
{

/// The engine's folder in sysfs. Throws ENODEV if the driver has never been seen bound.
const std::string &folder();
/// /dev/accel/accelN. The number may change with each bind.
std::string node();
std::string attribute(const std::string &name);
std::string parameter(const std::string &name);
std::string debugFile(const std::string &name);
/// The sysfs folders of the engine's DARTs.
std::vector<std::string> darts();

const drm_ane_device_info &info();
bool has(drm_ane_feature feature);
/// Through a file of its own.
drm_ane_state state();

bool wedged();
Status reset();
/// Whether the power cycle of a recovery can be confirmed. On an M1, DARTs without runtime PM keep
/// a domain on that must go off.
bool canCyclePower();

bool suspended();
/// Lets the idle engine power off now, and waits for that.
void powerOff();

bool bound();
Status bind();
Status unbind();
bool loaded();
void load(const std::vector<std::string> &parameters = {});
Status unload();
/// Unloads, once the last file has really gone, and loads again.
void reload(const std::vector<std::string> &parameters = {});

/// Takes every device through system sleep and straight back, with no timer to depend on.
Status suspendDevices();
/// Real s2idle, with an alarm to end it. Gives EBUSY if the alarm came before the sleep.
Status suspendToIdle(unsigned seconds);

bool hasCoredump();
/// Waits for a devcoredump, reads it and dismisses it.
Fields takeCoredump();
void dismissCoredump();

/// While this lives, every job has exactly this deadline; or with 0, its usual one.
class Deadline : Override
{
public:
	explicit Deadline(unsigned milliseconds)
		: Override(parameter("timeout_ms"), std::to_string(milliseconds))
	{
	}
};

/// The uevents sent from its creation on.
class Uevents
{
public:
	Uevents();

	/// Waits for an event of the engine's that has this variable, and gives its value.
	std::string waitFor(const std::string &variable) const;

private:
	Fd socket_;
};

} // namespace ane::test::driver
