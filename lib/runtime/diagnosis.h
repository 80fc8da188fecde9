// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the library can tell about a chain of tasks. The driver answers with an errno alone.
#pragma once

#include <ane/task.h>

namespace ane
{

using TileSet = std::bitset<64>;

/// Why a job is cancelled on an engine that works.
constexpr const char *cancelledByAnother =
	"a job that it waited for failed, or one of its inputs holds no result";

/// The tiles that some task names as its destination.
TileSet writtenTiles(const Chain &chain);

/// A rule of the driver's check that the program is sure to break.
std::optional<std::string> brokenRule(const Program &program);

/// For a program that the driver did refuse: brokenRule(), or else the likeliest reason.
std::string whyRefused(const Program &program);

/// For a program that hung: ": " and a task that no engine could finish, or nothing.
std::string whyHung(const Program &program);

} // namespace ane
