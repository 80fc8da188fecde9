// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/shape.h>

#include <fmt/format.h>

namespace ane
{

std::string toString(const Shape &shape)
{
	return fmt::format("{}x{}x{}x{}", shape.n, shape.c, shape.h, shape.w);
}

} // namespace ane
