// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cstdio>
#include <string>

namespace ane::whisper
{

/// Names an empty folder of the launcher's. The hook removes it, to show that it was reached.
constexpr const char *witnessVariable = "ANE_WHISPER_WITNESS";

inline void say(const std::string &message)
{
	std::fprintf(stderr, "ane-whisper: %s\n", message.c_str());
}

} // namespace ane::whisper
