// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Debian has no static libfmt. Compiled with FMT_HEADER_ONLY, this defines the one function that
// our libraries call in the shared one.
#include <fmt/format.h>

namespace
{

[[gnu::used]] std::string (*const emitted)(fmt::string_view, fmt::format_args) = fmt::vformat;

} // namespace
