// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/export.h>

#include <string>
#include <string_view>

namespace ane
{

/// Makes text from a file safe for a terminal. Control characters, marks that reorder text and
/// bytes that are not UTF-8 become \xNN. The result is valid UTF-8 on one line, and passing it
/// through again changes nothing.
ANE_EXPORT std::string printable(std::string_view text);

/// Replaces each byte that is not UTF-8 with U+FFFD, for a JSON library or for Python.
ANE_EXPORT std::string validUtf8(std::string_view text);

} // namespace ane
