// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/error.h>
#include <ane/program.h>
#include <ane/text.h>

#include <cstdio>
#include <cstdlib>

namespace ane::fuzz
{

inline void require(bool holds, const char *promise)
{
	if (holds)
		return;
	std::fprintf(stderr, "broken promise: %s\n", promise);
	std::abort();
}

inline void requireGoodMessage(const Error &error)
{
	const std::string_view message = error.what();

	require(message.starts_with("input: "), "an error names the file");
	require(printable(message) == message, "an error is safe to print");
}

/// Loads a program and, if that works, does all that anectl's inspect and convert would.
void exercise(std::span<const uint8_t> file, const LoadOptions &options);

} // namespace ane::fuzz
