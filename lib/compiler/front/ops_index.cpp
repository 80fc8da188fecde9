// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Operators that pick elements by their places. All become slices and concatenations.
#include "node.h"

#include <algorithm>

namespace ane::compiler::front
{

using ane::toString;

namespace
{

Value slice(Node &n)
{
	Value x = n.input(0);
	const std::optional<Dims> starts = n.list("starts", 1);
	const std::optional<Dims> ends = n.list("ends", 2);

	if (!starts || !ends)
		invalid("it has no starts or no ends");

	const size_t count = starts->size();
	const Dims axes = axesOf(n.list("axes", 3).value_or(sequence(0, count)), x.rank());
	const Dims steps = n.has(4) ? n.integers(4, "steps") : Dims(count, 1);
	if (ends->size() != count || axes.size() != count || steps.size() != count)
		invalid("its starts, ends, axes and steps are not equally many");

	for (size_t i = 0; i < count; i++) {
		const int64_t size = x.dims[axes[i]];
		const int64_t step = std::clamp(steps[i], -mostElements, mostElements);
		const auto place = [&](int64_t index, int64_t least) {
			return std::min(std::max(index < 0 ? index + size : index, least),
					step > 0 ? size : size - 1);
		};

		if (!step)
			invalid("a step is 0");

		const int64_t start = place((*starts)[i], 0);
		const int64_t end = place((*ends)[i], step > 0 ? 0 : -1);
		const int64_t length = std::max<int64_t>(step > 0 ? end - start : start - end, 0);
		x = n.b.slice(x, axes[i], start, divideUp(length, std::abs(step)), step);
	}
	return x;
}

Value gather(Node &n)
{
	const Value &x = n.input(0);
	const size_t axis = axisOf(n.integer("axis", 0), x.rank());

	n.expected = joined(joined(leading(x.dims, x.rank() - axis), n.input(1).dims),
			    picked(x.dims, sequence(axis + 1, x.rank())));

	Dims indices = n.integers(1, "indices");
	for (int64_t &index : indices)
		index = indexOf(index, x.dims[axis]);
	return n.b.reshape(n.b.take(x, axis, indices), *n.expected);
}

Value gatherElements(Node &n)
{
	const Value &x = n.input(0);
	const Dims &dims = n.expected.emplace(n.input(1).dims);
	const size_t axis = axisOf(n.integer("axis", 0), x.rank());

	if (dims.size() != x.rank())
		invalid("its indices have {} axes, and its data {}", dims.size(), x.rank());

	const Dims from = denseStrides(x.dims);
	const Dims to = denseStrides(dims);
	Dims indices = n.integers(1, "indices");

	for (int64_t i = 0; i < std::ssize(indices); i++) {
		int64_t offset = 0;

		for (size_t a = 0; a < x.rank(); a++)
			offset += from[a] *
				  indexOf(a == axis ? indices[i] : i / to[a] % dims[a], x.dims[a]);
		indices[i] = offset;
	}
	return n.b.reshape(n.b.take(n.b.reshape(x, { x.count() }), 0, indices), dims);
}

/// What GatherND and ScatterND share. Each tuple of input 1 names a block of input 0.
struct Blocks {
	explicit Blocks(const Node &n) : data(n.input(0).dims), tuples(n.input(1).dims)
	{
		if (tuples.empty() || tuples.back() < 1 || tuples.back() > std::ssize(data))
			invalid("indices of {} don't fit data of {}", toString(tuples),
				toString(data));
	}

	size_t depth() const { return tuples.back(); }
	int64_t count() const { return productOf(data, 0, depth()); }
	int64_t size() const { return productOf(data, depth(), data.size()); }

	/// The shape of all the blocks that are named.
	Dims named() const
	{
		return joined(leading(tuples, 1), picked(data, sequence(depth(), data.size())));
	}

	Dims numbers(const Dims &indices) const
	{
		Dims blocks(indices.size() / depth());

		for (size_t i = 0; i < indices.size(); i++) {
			int64_t &block = blocks[i / depth()];

			block = block * data[i % depth()] + indexOf(indices[i], data[i % depth()]);
		}
		return blocks;
	}

	const Dims &data;
	const Dims &tuples;
};

Value gatherBlocks(Node &n)
{
	if (n.integer("batch_dims", 0))
		refuse("batch_dims must be 0");

	const Blocks blocks(n);
	n.expected = blocks.named();

	const Value rows = n.b.reshape(n.input(0), { blocks.count(), blocks.size() });
	return n.b.reshape(n.b.take(rows, 0, blocks.numbers(n.integers(1, "indices"))),
			   blocks.named());
}

Value scatterBlocks(Node &n)
{
	Builder &b = n.b;
	const Blocks blocks(n);

	n.expected = blocks.data;
	n.choice("reduction", { "none" });

	const Dims targets = blocks.numbers(n.integers(1, "indices"));
	const Value all =
		b.concat({ b.reshape(n.input(0), { blocks.count(), blocks.size() }),
			   b.reshape(n.input(2), { std::ssize(targets), blocks.size() }) },
			 0);

	b.store.reserve(blocks.count());

	Dims rows = sequence(0, blocks.count());
	for (int64_t i = 0; i < std::ssize(targets); i++)
		rows[targets[i]] = blocks.count() + i;
	return b.reshape(b.take(all, 0, rows), blocks.data);
}

enum class Padding {
	Constant,
	Reflect,
	Edge,
	Wrap
};

/// The element that stands at @p place, which may be outside the axis.
int64_t sourceOf(Padding padding, int64_t place, int64_t size)
{
	if (padding == Padding::Edge || size == 1)
		return std::clamp<int64_t>(place, 0, size - 1);

	const int64_t period = padding == Padding::Wrap ? size : 2 * size - 2;
	const int64_t phase = (place % period + period) % period;
	return phase < size ? phase : period - phase;
}

Value padAxis(Builder &b, const Value &x, size_t axis, Padding padding, const Value &fill,
	      int64_t before, int64_t after)
{
	const auto margin = [&](int64_t first, int64_t count) {
		if (padding == Padding::Constant)
			return b.expand(fill, replaced(x.dims, axis, count));
		if (count && !x.dims[axis])
			invalid("an empty axis has nothing to pad with");
		b.store.reserve(count);

		Dims places = sequence(first, first + count);
		for (int64_t &place : places)
			place = sourceOf(padding, place, x.dims[axis]);
		return b.take(x, axis, places);
	};

	return b.concat({ margin(-before, before), x, margin(x.dims[axis], after) }, axis);
}

Value pad(Node &n)
{
	Builder &b = n.b;
	Value x = n.input(0);
	const auto padding =
		static_cast<Padding>(n.choice("mode", { "constant", "reflect", "edge", "wrap" }));
	const Dims axes =
		n.has(3) ? axesOf(n.integers(3, "axes"), x.rank()) : sequence(0, x.rank());
	const Dims pads = bounded(n.list("pads", 1).value_or(Dims()), -mostElements, "pads");

	if (pads.size() != 2 * axes.size())
		invalid("it has {} pads for {} axes", pads.size(), axes.size());
	if (n.has(2) && n.attribute("value"))
		invalid("'value' is both an attribute and an input");

	const Value fill = n.has(2) && n.input(2).count()
				   ? b.reshape(n.input(2), {})
				   : b.filled({}, n.number("value", 0), x.type);
	for (size_t i = 0; i < axes.size(); i++) {
		const int64_t before = std::max<int64_t>(pads[i], 0);
		const int64_t after = std::max<int64_t>(pads[axes.size() + i], 0);
		const int64_t start = before - pads[i];
		const int64_t kept = x.dims[axes[i]] - start - (after - pads[axes.size() + i]);

		if (kept < 0)
			invalid("it cuts more from axis {} than there is", axes[i]);
		x = padAxis(b, b.slice(x, axes[i], start, kept), axes[i], padding, fill, before,
			    after);
	}
	return x;
}

constexpr Operator indexRows[] = {
	{ "Gather", 2, "axis", gather, "Constant indices." },
	{ "GatherElements", 2, "axis", gatherElements, "Constant indices." },
	{ "GatherND", 2, "batch_dims", gatherBlocks, "Constant indices, and no batch axes." },
	{ "Pad", 4, "mode pads value", pad, "All modes, with constant pads of either sign." },
	{ "ScatterND", 3, "reduction", scatterBlocks, "Constant indices, and no reduction." },
	{ "Slice", 5, "starts ends axes", slice, "Constant bounds, and steps of either sign." },
};

} // namespace

std::span<const Operator> indexOperators()
{
	return indexRows;
}

} // namespace ane::compiler::front
