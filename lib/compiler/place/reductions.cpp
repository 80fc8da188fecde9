// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The planar engine reduces the rows of a plane, and leaves each result in a line of its own.
#include "operations.h"

#include <algorithm>

namespace ane::compiler
{

namespace
{

using layer::Operation;

step::Reduce planeOf(const View &x, Axis rows, Axis columns)
{
	return { matrixOf(x, rows, columns), {} };
}

/// Reduces the row of @p x and the axis @p rows, either of which may be noRow.
Value reducePlanes(Planner &planner, const View &x, Axis rows, step::Reduce how)
{
	const std::array inner{ rows, x.row() };
	Dims dims = x.dims();

	for (const Axis axis : inner)
		if (axis != noRow)
			dims[axis] = 1;

	const std::array views{ x, planner.fresh(dims, noRow) };
	forEachBlocks(loopsOver(views, inner, 1), 2,
		      { matrixOf(x, rows, x.row()), matrixOf(views[1], noRow, noRow) },
		      [&](std::span<const Block> at) {
			      how.x = at[0];
			      how.y = at[1];
			      planner.add(how);
		      });
	return valueOf(views[1]);
}

/// Reduces each widestRow values of the row, and gives the results along its axis.
Value reduceParts(Planner &planner, const View &x, const step::Reduce &how)
{
	const Axis row = x.row();
	std::vector<Value> parts;

	for (int64_t start = 0; start < x.size(row); start += widestRow) {
		const int64_t count = std::min<int64_t>(widestRow, x.size(row) - start);

		parts.push_back(reducePlanes(planner, x.part(row, start, count), noRow, how));
	}
	return planner.concat(parts, row);
}

/// Whether the last axis runs down lone values, few enough for one step to reduce where they lie.
bool isColumn(const Value &x)
{
	const Axis last = x->rank() - 1;

	return !x->free() && !x->hasRow(last) && x->views[0].row() == noRow &&
	       x->views[0].plain() && fits(planeOf(x->views[0], last, noRow));
}

/// Whether the last axis is so short, and the row so long, that it is best to work on whole rows.
bool isAcrossRows(Planner &planner, const Value &x)
{
	const Axis last = x->rank() - 1;
	const Axis row = planner.anyRow(x);

	return !x->hasRow(last) && row != last && row != noRow && x->dims[last] <= halvesInLine &&
	       x->dims[row] >= 2 * x->dims[last];
}

/// Reduces the last axis by halves.
Value fold(Planner &planner, Value x, Operation operation)
{
	const Axis last = x->rank() - 1;
	Value odd;

	for (int64_t half = x->dims[last] / 2; half; half /= 2) {
		if (x->dims[last] % 2) {
			const Value rest = planner.slice(x, last, 2 * half, 1);

			odd = odd ? binary(planner, odd, rest, operation) : rest;
		}

		const Value low = planner.slice(x, last, 0, half);
		x = binary(planner, low, planner.slice(x, last, half, half), operation);
	}
	return odd ? binary(planner, x, odd, operation) : x;
}

Dims withoutLast(Dims dims)
{
	dims.back() = 1;
	return dims;
}

/// Calls @p make with blocks of whole rows, and those of their result.
Value alongRows(Planner &planner, const Value &x,
		const std::function<Step(const Block &, const Block &)> &make)
{
	const Axis last = x->rank() - 1;
	const std::array views{ planner.arrange(x, last), planner.fresh(x->dims, last) };
	const std::array inner{ last };

	forEachBlocks(loopsOver(views, inner, 1), 3,
		      { matrixOf(views[0], noRow, last), matrixOf(views[1], noRow, last) },
		      [&](std::span<const Block> at) { planner.add(make(at[0], at[1])); });
	return valueOf(views[1]);
}

} // namespace

Value reduce(Planner &planner, Value x, const Dims &dims, bool maximum, float scale)
{
	const auto reduced = [&](Axis axis) {
		return axis != noRow && x->dims[axis] != dims[axis];
	};

	// The early passes of a sum give sums and those of a mean give means, so that they are
	// about as large as the result.
	const auto shareOf = [&](int64_t count) { return std::clamp(scale, 1.0F / count, 1.0F); };

	if (x->dims == dims)
		return maximum ? x : multiply(planner, x, scale);

	while (x->dims != dims) {
		Axis row = planner.anyRow(x);
		Axis rows = longestAxis(x->dims,
					[&](Axis axis) { return axis != row && reduced(axis); });

		if (!reduced(row) && (row != noRow || x->free() ||
				      !fits(planeOf(planner.arrange(x, row), rows, row)))) {
			row = rows;
			rows = longestAxis(x->dims,
					   [&](Axis axis) { return axis != row && reduced(axis); });
		}

		const View view = planner.arrange(x, row);
		if (view.size(row) > widestRow) {
			const float now = shareOf(widestRow);

			x = reduceParts(planner, view, { {}, {}, maximum, false, now });
			scale /= now;
			continue;
		}
		if (row != noRow && !fits(planeOf(view, rows, row)))
			rows = noRow;

		const int64_t count = view.size(rows) * view.size(row);
		const float now =
			elementsOf(x->dims) == count * elementsOf(dims) ? scale : shareOf(count);

		x = reducePlanes(planner, view, rows, { {}, {}, maximum, false, now });
		scale /= now;
	}
	return x;
}

Value softmax(Planner &planner, const Value &x, float gain)
{
	const bool across = isAcrossRows(planner, x);

	if (x->dims.back() <= widestRow && !isColumn(x) && !across)
		return alongRows(planner, x, [&](const Block &from, const Block &to) {
			return step::Softmax{ from, to, Half::from(gain) };
		});

	// The sum lies between 1 and the length, and is scaled so that its reciprocal stays normal.
	const Dims each = withoutLast(x->dims);
	const float shrink = x->dims.back() > widestRow ? 0x1p-8F : 1;
	const Value top =
		across ? fold(planner, x, Operation::Maximum) : reduce(planner, x, each, true);
	const Value powers = activate(planner, binary(planner, x, top, Operation::Subtract),
				      Activation{ Activation::Exp });
	const Value sum =
		across ? multiply(planner, fold(planner, powers, Operation::Add), 1 / gain)
		       : reduce(planner, powers, each, false, shrink / gain);
	const Value inverse = activate(planner, sum, Activation{ Activation::Reciprocal });

	return multiply(planner, binary(planner, powers, inverse, Operation::Multiply), shrink);
}

Value normalise(Planner &planner, Value x, const layer::Normalise &how)
{
	// With less, a row of equal values would give 0 times infinity.
	constexpr float leastHalf = 0x1p-24F;
	const Half epsilon = Half::from(std::max(how.epsilon, leastHalf));
	const Axis last = x->rank() - 1;
	const Dims each = withoutLast(x->dims);
	const float share = 1.0F / x->dims.back();
	const bool column = isColumn(x);

	if (how.centred && x->dims.back() <= widestRow && !column)
		return alongRows(planner, x, [&](const Block &from, const Block &to) {
			return step::Normalise{ from, to, epsilon };
		});

	if (how.centred)
		x = binary(planner, x, reduce(planner, x, each, false, share), Operation::Subtract);

	// A row that is too long gives way to the RMS of each of its parts: no square is ever
	// stored.
	Value sizes = x;
	step::Reduce norm{ {}, {}, false, true, share, epsilon };
	while (sizes->dims.back() > widestRow && !column) {
		const float parts = static_cast<float>(divideUp(sizes->dims.back(), widestRow));

		norm.scale *= parts;
		sizes = activate(planner, reduceParts(planner, planner.arrange(sizes, last), norm),
				 Activation{ Activation::Reciprocal });
		norm = { {}, {}, false, true, 1 / parts };
	}

	const Value inverse = reducePlanes(planner, planner.arrange(sizes, column ? noRow : last),
					   column ? last : noRow, norm);
	return binary(planner, x, inverse, Operation::Multiply);
}

} // namespace ane::compiler
