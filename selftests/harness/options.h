// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cstdint>

namespace ane::test
{

struct Options {
	bool soak = false;
	bool disruptive = false;
	bool untilReboot = false;
	uint32_t seed = 1;
	/// The storm's count, or 0 for its usual one.
	uint32_t jobs = 0;
};

const Options &options();

/// A count that is small by default, and full with --soak.
inline unsigned scaled(unsigned small, unsigned full)
{
	return options().soak ? full : small;
}

} // namespace ane::test
