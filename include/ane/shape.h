// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/export.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace ane
{

struct Shape {
	uint32_t n = 1;
	uint32_t c = 1;
	uint32_t h = 1;
	uint32_t w = 1;

	size_t elements() const { return size_t{ n } * c * h * w; }
	bool operator==(const Shape &) const = default;
};

/// Such as "1x64x1x1".
ANE_EXPORT std::string toString(const Shape &shape);

} // namespace ane
