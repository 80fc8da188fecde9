// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Turns the driver's errno values into errors that say what to do.
#pragma once

#include "backend.h"

namespace ane
{

/// For any call. @p what says what failed.
Error explainCall(const Device::Impl &device, int code, const std::string &what);
Error explainLoad(const Device::Impl &device, int code, const Program &program);
Error explainJob(const Device::Impl &device, int code, const Program &program);

} // namespace ane
