// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "axes.h"

#include <algorithm>
#include <numeric>

namespace ane::compiler::front
{

int64_t countOf(const Dims &dims)
{
	int64_t room = mostElements;

	// Lowering may add a few axes for a while.
	if (dims.size() > 2 * mostAxes)
		fail(E2BIG, "a tensor has {} axes, and the limit is {}", dims.size(), mostAxes);
	for (const int64_t size : dims) {
		if (size < 0)
			invalid("a tensor would have a size of {}", size);
		room /= std::max<int64_t>(size, 1);
	}
	if (!room)
		fail(E2BIG, "a tensor of {} is beyond the limit of 2^31 elements", toString(dims));
	return productOf(dims, 0, dims.size());
}

int64_t productOf(const Dims &dims, size_t first, size_t end)
{
	int64_t product = 1;

	for (size_t axis = first; axis < end; axis++)
		product *= dims[axis];
	return product;
}

Dims denseStrides(const Dims &dims)
{
	Dims strides(dims.size(), 1);

	for (size_t axis = dims.size(); axis > 1; axis--)
		strides[axis - 2] = strides[axis - 1] * dims[axis - 1];
	return strides;
}

Dims sequence(int64_t first, int64_t end)
{
	Dims values(std::max<int64_t>(end - first, 0));

	std::iota(values.begin(), values.end(), first);
	return values;
}

Dims picked(const Dims &from, const Dims &order)
{
	Dims values = order;

	for (int64_t &value : values)
		value = from[value];
	return values;
}

Dims inverseOf(const Dims &order)
{
	Dims inverse(order.size());

	for (size_t i = 0; i < order.size(); i++)
		inverse[order[i]] = i;
	return inverse;
}

Dims joined(Dims first, const Dims &second)
{
	first.insert(first.end(), second.begin(), second.end());
	return first;
}

Dims replaced(Dims dims, size_t axis, int64_t size)
{
	dims[axis] = size;
	return dims;
}

Dims leading(const Dims &dims, size_t count)
{
	return { dims.begin(), dims.end() - count };
}

Dims raised(const Dims &dims, size_t rank)
{
	return joined(Dims(rank - std::min(rank, dims.size()), 1), dims);
}

Dims broadcast(const Dims &a, const Dims &b)
{
	Dims result = raised(a, b.size());
	const Dims other = raised(b, a.size());

	for (size_t axis = 0; axis < result.size(); axis++) {
		if (result[axis] == 1)
			result[axis] = other[axis];
		else if (other[axis] != 1 && other[axis] != result[axis])
			invalid("the shapes {} and {} don't broadcast", toString(a), toString(b));
	}
	return result;
}

std::optional<size_t> matchingAxis(const Dims &from, size_t axis, const Dims &to)
{
	const int64_t stride = productOf(from, axis + 1, from.size());

	for (size_t other = 0; other < to.size(); other++)
		if (to[other] == from[axis] && productOf(to, other + 1, to.size()) == stride)
			return other;
	return {};
}

bool endAlike(const Dims &a, const Dims &b, size_t count)
{
	return a.size() >= count && b.size() >= count &&
	       std::equal(a.end() - count, a.end(), b.end() - count);
}

} // namespace ane::compiler::front
