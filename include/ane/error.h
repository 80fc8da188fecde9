// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/export.h>

#include <stdexcept>
#include <string>

namespace ane
{

/// The one exception type. Its message says what was wrong, where, and what to do.
class ANE_EXPORT Error : public std::runtime_error
{
public:
	Error(int code, const std::string &message) : std::runtime_error(message), code_(code) {}

	/// "@p what: " followed by the system's text for @p code.
	static Error system(int code, const std::string &what);

	/// A positive errno value.
	int code() const noexcept { return code_; }

private:
	int code_;
};

} // namespace ane
