// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "operations.h"
#include "tables.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ane::compiler
{

namespace
{

using layer::Operation;

/// Gives the result the layout of views[@p lead], and calls @p make with blocks of all of them.
Value forElements(Planner &planner, std::vector<View> views, size_t lead,
		  const std::function<Step(std::span<const Block>)> &make)
{
	const Axis row = views[lead].row();
	const std::array inner{ row };
	Dims order(views[lead].rank());
	std::vector<Block> blocks;

	std::iota(order.begin(), order.end(), 0);
	std::ranges::stable_sort(order, std::greater{},
				 [&](int64_t axis) { return views[lead].stride(axis); });
	views.push_back(planner.fresh(views[lead].dims(), row, order));
	blocks.reserve(views.size());
	for (const View &view : views)
		blocks.push_back(matrixOf(view, noRow, row));

	std::vector<Loop> loops = loopsOver(views, inner, 2);
	// Lone values are channels, as those that a reduction leaves are.
	const size_t kept = row == noRow && loops.size() == 1 ? 2 : 3;
	forEachBlocks(std::move(loops), kept, blocks,
		      [&](std::span<const Block> at) { planner.add(make(at)); });
	return valueOf(views.back());
}

Value scalar(Planner &planner, const Value &x, step::Scalar how)
{
	return forElements(planner, { planner.arrange(x, planner.anyRow(x)) }, 0,
			   [&](std::span<const Block> at) {
				   how.x = at[0];
				   how.y = at[1];
				   return how;
			   });
}

std::optional<float> scalarOf(const Value &value)
{
	if (!value->free() || !value->source->constant || elementsOf(value->dims) != 1)
		return {};

	const Constant &constant = *value->source->constant;
	float result = 0;

	Weights{ constant, 1, 1, value->source->dense.offset / halfSize }.read(1, { &result, 1 });
	return result;
}

/// A block says that it is repeated by a size of 1, where a loop has a stride of 0.
Block repeated(Block block)
{
	if (!block.batch)
		block.shape.n = 1;
	if (!block.plane)
		block.shape.c = 1;
	if (!block.row)
		block.shape.h = 1;
	return block;
}

} // namespace

Value activate(Planner &planner, const Value &x, const Activation &activation)
{
	return activation.kind == Activation::None ? x
						   : activate(planner, x, finishFor(activation));
}

Value activate(Planner &planner, const Value &x, const Finish &finish)
{
	return forElements(planner, { planner.arrange(x, planner.anyRow(x)) }, 0,
			   [&](std::span<const Block> at) {
				   return step::Copy{ at[0], at[1], finish };
			   });
}

Value absolute(Planner &planner, const Value &x)
{
	return scalar(planner, x, { .x = {}, .y = {}, .absolute = true });
}

Value multiply(Planner &planner, Value x, float factor)
{
	// A factor beyond the normal halves is taken in parts, each of which is one.
	constexpr float part = 0x1p14F;

	if (!std::isfinite(factor))
		fail(ERANGE, "a factor of {} can't be computed", factor);
	while (factor != 1) {
		const float size = std::abs(factor);
		const float now = size > 2 * part                ? part
				  : size < 1 / part && size != 0 ? 1 / part
								 : factor;

		x = scalar(planner, x, { .x = {}, .y = {}, .scale = Half::from(now) });
		factor = now == factor ? 1 : factor / now;
	}
	return x;
}

Value binary(Planner &planner, Value a, Value b, Operation operation, bool relu)
{
	bool reversed = false;
	const auto swap = [&] {
		std::swap(a, b);
		reversed = !reversed;
	};
	Dims dims = a->dims;

	std::ranges::transform(dims, b->dims, dims.begin(),
			       [](int64_t x, int64_t y) { return std::max(x, y); });
	if (scalarOf(a))
		swap();
	if (const std::optional<float> value = scalarOf(b)) {
		const bool subtracts = operation == Operation::Subtract;

		if (operation == Operation::Multiply)
			return activate(planner, multiply(planner, a, *value),
					Activation{ relu ? Activation::Relu : Activation::None });
		if (!relu && (operation == Operation::Add || (subtracts && !reversed)))
			return scalar(planner, a,
				      { {}, {}, Half::from(subtracts ? -*value : *value) });
	}

	// From here a has the whole shape, and if either has a layout to keep, it is a.
	const auto rank = [&](const Value &value) {
		const bool whole = value->dims == dims;

		return std::pair(whole, whole != value->free());
	};
	if (rank(b) > rank(a))
		swap();
	a = expand(planner, a, dims);

	const Axis row = planner.anyRow(a->free() && !b->free() && b->dims == dims ? b : a);
	std::vector views{ planner.arrange(a, row), planner.arrange(b, row) };
	const bool swapped = b->dims == dims && planner.newer(views[1], views[0]);

	return forElements(planner, views, 0, [&](std::span<const Block> at) {
		return step::Binary{ at[swapped],
				     repeated(at[!swapped]),
				     at[2],
				     operation,
				     operation == Operation::Subtract && reversed != swapped,
				     relu };
	});
}

Value expand(Planner &planner, const Value &x, const Dims &dims)
{
	if (x->dims == dims)
		return x;
	if (x->free() && x->source->constant) {
		Tensor result{ dims, {}, x->source };

		for (Axis axis = 0; axis < x->rank(); axis++)
			if (x->dims[axis] != dims[axis])
				result.source->dense.axes[axis] = { { dims[axis], 0 } };
		return std::make_shared<Tensor>(result);
	}
	return binary(planner, filled(dims, 0), x, Operation::Add);
}

} // namespace ane::compiler
