// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Turns the driver's errno values into errors that say what to do.
#pragma once

#include "kernel.h"

namespace ane
{

/// For any call. @p what says what failed, and @p bytes how much memory it asked for.
Error explainCall(const KernelDevice &device, int code, const std::string &what,
		  uint64_t bytes = 0);
Error explainLoad(const KernelDevice &device, int code, const Program &program);
Error explainJob(const KernelDevice &device, int code, const Program &program);

} // namespace ane
