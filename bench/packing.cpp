// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Packing and unpacking, against the C library's memcpy.

#include "groups.h"
#include "meter.h"

#include <ane/error.h>
#include <ane/tensor.h>

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace ane::bench
{

namespace
{

/// A timer's tick would be a large part of a small tensor's cost, and can't strike both tries.
template <typename Work>
double leastCost(Work &&work)
{
	return std::min(measure(work).instructions, measure(work).instructions);
}

double copyCost(size_t size)
{
	// Through a pointer that the compiler can't follow, or it would drop the copy.
	static auto *volatile copy = std::memcpy;
	const std::vector<std::byte> from(size);
	std::vector<std::byte> to(size);

	return leastCost([&] { copy(to.data(), from.data(), size); });
}

/// Values that fp16 holds exactly, with a period that divides no row.
template <typename Element>
std::vector<Element> pattern(size_t count)
{
	constexpr size_t period = 1021;
	std::vector<Element> values(count);

	for (size_t i = 0; i < std::min(count, period); i++) {
		if constexpr (std::is_same_v<Element, Half>)
			values[i] = Half::from(i);
		else
			values[i] = i;
	}
	for (size_t i = period; i < count; i += period)
		std::copy_n(values.begin(), std::min(period, count - i), values.begin() + i);
	return values;
}

template <typename Element>
void measureShape(const Shape &shape, const std::string &type)
{
	const Layout layout = Layout::padded(shape);
	const std::vector<Element> dense = pattern<Element>(shape.elements());
	const size_t denseSize = dense.size() * sizeof(Element);
	std::vector<std::byte> tile(layout.size());
	std::vector<Element> back(dense.size());

	const double copying = copyCost(std::max(denseSize, tile.size()));
	const double packing = leastCost([&] { pack(layout, dense, tile); });
	const double unpacking = leastCost([&] { unpack(layout, tile, back); });

	if (std::memcmp(back.data(), dense.data(), denseSize) != 0)
		throw Error(EPROTO, "a " + toString(shape) + " tensor did not come back as it was");

	const std::string key = "packing." + toString(shape) + "." + type;
	report(key + ".pack", packing / copying);
	report(key + ".unpack", unpacking / copying);
}

} // namespace

void measurePacking()
{
	for (const Shape &shape :
	     { Shape{ 1, 3, 2048, 2048 }, Shape{ 1, 1, 384, 1500 }, Shape{ 1, 16384, 1, 1 } }) {
		measureShape<Half>(shape, "fp16");
		measureShape<float>(shape, "fp32");
	}
}

} // namespace ane::bench
