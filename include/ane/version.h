// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/export.h>

namespace ane
{

/// The release, the commit's time and its hash, such as "1.2.0+20261231105236.gc3ce0f8a1b2c".
/// The modules, the tools and the packages of one commit all report the same.
ANE_EXPORT const char *version();

} // namespace ane
