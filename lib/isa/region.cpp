// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "region.h"

#include <algorithm>
#include <numeric>

namespace ane::geometry
{

Region Region::run(uint64_t begin, uint64_t size)
{
	return { begin, begin + std::min(size, ~begin), 0, size };
}

Region Region::of(const Shape &shape, const Strides &strides, uint64_t rowUnit,
		  const Storage &storage)
{
	if (!shape.elements())
		return {};

	std::array<std::pair<uint64_t, uint64_t>, 3> axes{
		{ { strides.row, shape.h },
		  { strides.channel, divideUp(shape.c, storage.interleave) },
		  { strides.group, shape.n } }
	};
	Region region{ strides.offset, reach(shape, strides, rowUnit, storage), 0,
		       roundUp(uint64_t{ shape.w } * storage.interleave * storage.elementSize,
			       rowUnit) };

	std::ranges::sort(axes);
	for (const auto &[stride, count] : axes) {
		if (count == 1)
			continue;
		if (!region.pitch && stride <= region.width)
			region.width += (count - 1) * stride;
		else
			region.pitch = std::gcd(region.pitch, stride);
	}
	return region;
}

bool Region::overlaps(const Region &other) const
{
	if (std::max(begin, other.begin) >= std::min(end, other.end))
		return false;

	const uint64_t period = std::gcd(pitch, other.pitch);
	if (!period)
		return true;

	const uint64_t ahead = (other.begin % period + period - begin % period) % period;
	return ahead < width || period - ahead < other.width;
}

} // namespace ane::geometry
