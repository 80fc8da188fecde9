// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/error.h>

#include <bit>
#include <cerrno>
#include <cstdint>

#include <fmt/format.h>

namespace ane
{

static_assert(std::endian::native == std::endian::little, "programs are little-endian");

constexpr uint64_t divideUp(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) / unit;
}

constexpr uint64_t roundUp(uint64_t value, uint64_t unit)
{
	return divideUp(value, unit) * unit;
}

[[noreturn]] void failWith(int code, fmt::string_view format, fmt::format_args args);

template <typename Format>
fmt::string_view formatText(const Format &format)
{
	// fmt 9 has only the conversion, which fmt 12.2 deprecates.
#if FMT_VERSION < 100000
	return format;
#else
	return format.get();
#endif
}

template <typename... Args>
[[noreturn]] void fail(int code, fmt::format_string<Args...> format, Args &&...args)
{
	failWith(code, formatText(format), fmt::make_format_args(args...));
}

/// Calls @p work, and puts "@p where: " before the message of any error.
template <typename Work>
auto withContext(const std::string &where, Work &&work)
{
	try {
		return work();
	} catch (const Error &error) {
		fail(error.code(), "{}: {}", where, error.what());
	}
}

} // namespace ane
