// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "fixture.h"

namespace ane::test
{

/// Whether the module was loaded with bringup=1.
inline bool plainSequences()
{
	return readFile(driver::parameter("bringup")) == "Y";
}

/// Skips a test of @p what, which bringup=1 turns off on an M1.
inline void needDeparture(const std::string &what)
{
	if (isM1() && plainSequences())
		skip("bringup=1 does without " + what);
}

} // namespace ane::test
