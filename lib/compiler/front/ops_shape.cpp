// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Operators that give the same elements another shape or order.
#include "node.h"

#include <algorithm>

namespace ane::compiler::front
{

using ane::toString;

namespace
{

Value identity(Node &n)
{
	return n.input(0);
}

Value dropout(Node &n)
{
	const Value &x = n.input(0);

	n.expected = x.dims;
	if (n.has(2) && n.number(2, "training mode") != 0 &&
	    (!n.has(1) || n.number(1, "ratio") != 0))
		refuse("training is not supported");
	n.give(1, n.b.filled(x.dims, 1, n.opset < 10 ? x.type : DataType::Bool));
	return x;
}

Value reshape(Node &n)
{
	const Value &x = n.input(0);
	const bool literal = n.integer("allowzero", 0);
	Dims dims = bounded(n.integers(1, "shape"), -1, "shape");

	for (size_t axis = 0; axis < dims.size() && !literal; axis++)
		if (!dims[axis])
			dims[axis] = x.dims[axisOf(axis, x.rank())];
	if (const auto open = std::ranges::find(dims, -1); open != dims.end()) {
		*open = 1;

		const int64_t rest = countOf(dims);
		if (!rest)
			invalid("its shape has both 0 and -1");
		*open = x.count() / rest;
	}
	return n.b.reshape(x, dims);
}

Value flatten(Node &n)
{
	const Value &x = n.input(0);
	const int64_t given = n.integer("axis", 1);
	const size_t axis = given == std::ssize(x.dims) ? x.rank() : axisOf(given, x.rank());

	return n.b.reshape(x, { productOf(x.dims, 0, axis), productOf(x.dims, axis, x.rank()) });
}

Value squeeze(Node &n)
{
	const Value &x = n.input(0);
	const Dims axes = axesOf(n.list("axes", 1).value_or(Dims()), x.rank());
	Dims dims;

	for (int64_t axis = 0; axis < std::ssize(x.dims); axis++) {
		if (axes.empty() ? x.dims[axis] != 1 : !std::ranges::count(axes, axis))
			dims.push_back(x.dims[axis]);
		else if (x.dims[axis] != 1)
			invalid("axis {} of {} is not of size 1", axis, toString(x.dims));
	}
	return n.b.reshape(x, dims);
}

Value unsqueeze(Node &n)
{
	const Value &x = n.input(0);
	const std::optional<Dims> given = n.list("axes", 1);

	if (!given)
		invalid("it has no axes");

	Dims dims(x.rank() + given->size(), -1);
	auto next = x.dims.begin();

	for (const int64_t axis : axesOf(*given, dims.size()))
		dims[axis] = 1;
	for (int64_t &size : dims)
		if (size < 0)
			size = *next++;
	return n.b.reshape(x, dims);
}

Value transpose(Node &n)
{
	const Value &x = n.input(0);
	Dims order = sequence(0, x.rank());

	std::ranges::reverse(order);
	order = axesOf(n.integers("perm", order), x.rank());
	if (order.size() != x.rank())
		invalid("it orders {} axes of {}", order.size(), x.rank());
	return n.b.transpose(x, order);
}

Value concat(Node &n)
{
	const size_t axis = axisOf(n.integer("axis"), n.input(0).rank());
	std::vector<Value> parts;

	for (size_t i = 0; i < n.inputCount(); i++) {
		if (isFloat(n.input(i).type) != isFloat(n.type))
			invalid("it mixes {} and {}", toString(n.type), toString(n.input(i).type));
		parts.push_back(n.input(i));
	}
	return n.b.concat(parts, axis);
}

Value split(Node &n)
{
	const Value &x = n.input(0);
	const size_t axis = axisOf(n.integer("axis", 0), x.rank());
	const int64_t count = std::ssize(n.outputs);
	const int64_t even = divideUp(x.dims[axis], count);
	Dims sizes(count, even);

	sizes.back() = x.dims[axis] - even * (count - 1);
	sizes = bounded(n.list("split", 1).value_or(sizes), 0, "sizes");
	if (std::ssize(sizes) != count || n.integer("num_outputs", count) != count)
		invalid("its {} outputs are not as many as its parts", count);

	int64_t start = 0;
	for (int64_t i = 0; i < count; start += sizes[i++])
		if (start + sizes[i] <= x.dims[axis])
			n.give(i, n.b.slice(x, axis, start, sizes[i]));
	if (start != x.dims[axis])
		invalid("its parts add up to {}, in an axis of {}", start, x.dims[axis]);
	return *n.outputs[0];
}

Value expand(Node &n)
{
	const Value &x = n.input(0);

	return n.b.expand(x, broadcast(x.dims, bounded(n.integers(1, "shape"), 0, "shape")));
}

Value tile(Node &n)
{
	const Dims repeats = bounded(n.integers(1, "repeats"), 0, "repeats");
	Value x = n.input(0);

	if (repeats.size() != x.rank())
		invalid("it has {} repeats for {} axes", repeats.size(), x.rank());
	for (size_t axis = 0; axis < x.rank(); axis++) {
		const Dims dims = replaced(x.dims, axis, x.dims[axis] * repeats[axis]);

		if (!countOf(dims))
			x = n.b.filled(dims, 0, x.type);
		else if (x.dims[axis] == 1)
			x = n.b.expand(x, dims);
		else if (repeats[axis] <= int64_t{ mostPieces })
			x = n.b.concat(std::vector(repeats[axis], x), axis);
		else
			fail(E2BIG, "its result has more than the limit of {} pieces", mostPieces);
	}
	return x;
}

int64_t blockOf(const Node &n)
{
	const int64_t block = bounded({ n.integer("blocksize") }, 1, "block size")[0];

	if (n.input(0).rank() != 4)
		invalid("its input needs 4 axes");
	countOf({ block, block });
	return block;
}

Value depthToSpace(Node &n)
{
	const int64_t block = blockOf(n);
	const Dims &in = n.input(0).dims;
	const int64_t channels = in[1] / (block * block);
	const bool channelsFirst = n.choice("mode", { "DCR", "CRD" });
	const Value parts = n.b.reshape(
		n.input(0), channelsFirst ? Dims{ in[0], channels, block, block, in[2], in[3] }
					  : Dims{ in[0], block, block, channels, in[2], in[3] });
	const Dims order = channelsFirst ? Dims{ 0, 1, 4, 2, 5, 3 } : Dims{ 0, 3, 4, 1, 5, 2 };

	return n.b.reshape(n.b.transpose(parts, order),
			   { in[0], channels, in[2] * block, in[3] * block });
}

Value spaceToDepth(Node &n)
{
	const int64_t block = blockOf(n);
	const Dims &in = n.input(0).dims;
	const Value parts = n.b.reshape(
		n.input(0), { in[0], in[1], in[2] / block, block, in[3] / block, block });

	return n.b.reshape(n.b.transpose(parts, { 0, 3, 5, 1, 2, 4 }),
			   { in[0], in[1] * block * block, in[2] / block, in[3] / block });
}

// Dropout's ratio and seed act only in training, which is refused.
constexpr Operator shapeRows[] = {
	{ "Concat", anyNumber, "axis", concat, "Any axis." },
	{ "DepthToSpace", 1, "blocksize mode", depthToSpace, "Both modes." },
	{ "Dropout", 3, "ratio seed", dropout, "Not in training mode." },
	{ "Expand", 2, "", expand, "A constant shape." },
	{ "Flatten", 1, "axis", flatten, "Any axis." },
	{ "Identity", 1, "", identity, "Tensors." },
	{ "Reshape", 2, "allowzero", reshape, "A constant shape." },
	{ "SpaceToDepth", 1, "blocksize", spaceToDepth, "Any block size." },
	{ "Split", 2, "axis split num_outputs", split, "Constant sizes, or even parts." },
	{ "Squeeze", 2, "axes", squeeze, "Constant axes." },
	{ "Tile", 2, "", tile, "Constant repeats." },
	{ "Transpose", 1, "perm", transpose, "Any order." },
	{ "Unsqueeze", 2, "axes", unsqueeze, "Constant axes." },
};

} // namespace

std::span<const Operator> shapeOperators()
{
	return shapeRows;
}

} // namespace ane::compiler::front
