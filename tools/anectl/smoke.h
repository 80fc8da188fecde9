// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/device.h>

namespace anectl
{

/// Runs the built-in programs through each interface that the device has, and prints a report.
/// Returns whether every answer was right.
bool smokeTest(const ane::Device &device, bool json = false);

} // namespace anectl
