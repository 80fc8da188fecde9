// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "support.h"

#include <system_error>

namespace ane
{

Error Error::system(int code, const std::string &what)
{
	return { code, what + ": " + std::generic_category().message(code) };
}

void failWith(int code, fmt::string_view format, fmt::format_args args)
{
	throw Error(code, fmt::vformat(format, args));
}

} // namespace ane
