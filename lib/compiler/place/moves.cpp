// SPDX-License-Identifier: GPL-2.0-only OR MIT
// From any layout to any other. The engine has two ways to move data: a copy, which keeps the row
// and may give every other axis any stride, and a turn, which swaps the row with another axis.
#include "planner.h"

#include <algorithm>
#include <numeric>

namespace ane::compiler
{

namespace
{

/// Whether a copy can take @p from to the plain view @p to.
bool sharesRow(const View &from, const View &to)
{
	const View flat = from.flattened();
	const View other = *to.reshaped(flat.dims());

	return other.reachable() && other.row() == flat.row();
}

bool copyGivesRow(const View &view, Axis row)
{
	return sharesRow(view, View::of(0, 0, view.dims(), paddedStrides(view.dims(), row).first));
}

} // namespace

void Planner::copy(const View &from, const View &to)
{
	if (adopt(from, to))
		return;

	const View flat = from.flattened();
	const std::array views{ flat, *to.reshaped(flat.dims()) };
	const std::array inner{ flat.row() };

	forEachBlocks(
		loopsOver(views, inner, 2), 3,
		{ matrixOf(views[0], noRow, flat.row()), matrixOf(views[1], noRow, flat.row()) },
		[&](std::span<const Block> at) {
			add(step::Copy{ at[0], at[1] });
		});
}

View Planner::compact(const View &view, Axis row)
{
	View result = fresh(view.dims(), row);

	copy(view, result);
	return result;
}

/// Makes a row of the whole axis @p row, which does not hold the present one.
View Planner::turn(const View &view, Axis row)
{
	// A matrix this large is worth tasks of its own.
	constexpr int64_t largeMatrix = 1 << 13;
	constexpr int64_t fewMatrices = 2;

	// Each factor becomes an axis, but for those of the new row, which come last.
	View flat = view;
	const std::vector<Factor> target = row == noRow ? std::vector<Factor>{} : view.axes[row];
	Axis before = 0;

	for (Axis axis = 0; axis < row; axis++)
		before += static_cast<Axis>(view.axes[axis].size());
	if (row != noRow)
		flat.axes[row].clear();
	flat = flat.flattened();
	flat.axes.push_back(target);

	const Axis last = flat.rank() - 1;
	const Axis oldRow = flat.row();
	const Dims dims = flat.dims();
	const int64_t columns = flat.size(oldRow);
	const int64_t matrices = elementsOf(dims) / columns / dims[last];
	View turned;

	if (target.size() == 1 && dims[last] >= leastTurnedRows &&
	    (matrices <= fewMatrices || dims[last] * columns >= largeMatrix)) {
		turned = fresh(dims, last);

		const std::array views{ flat, turned };
		const std::array inner{ oldRow, last };
		forEachBlocks(loopsOver(views, inner, 2), 2,
			      { matrixOf(flat, last, oldRow), matrixOf(turned, oldRow, last) },
			      [&](std::span<const Block> at) {
				      add(step::Turn{ at[0], at[1] });
			      });
	} else {
		// The matrices are stacked, each with rows up to a multiple of 32, so that each
		// begins a line when turned. Nobody reads what the further rows become.
		const int64_t height =
			matrices > 1 ? roundUp(dims[last], halvesInLine) : dims[last];
		const int64_t rows = std::max<int64_t>(matrices * height, leastTurnedRows);
		const View stack = fresh({ rows, columns }, 1);
		const View result = fresh({ columns, rows }, 1);
		Dims inStack(dims.size());
		Dims inResult(dims.size());
		int64_t next = 1;

		for (Axis axis = last; axis >= 0; axis--) {
			if (axis == oldRow) {
				inStack[axis] = halfSize;
				inResult[axis] = result.stride(0);
				continue;
			}
			inStack[axis] = next * stack.stride(0);
			inResult[axis] = next * halfSize;
			next *= axis == last ? height : dims[axis];
		}
		copy(flat, View::of(stack.buffer, 0, dims, inStack));
		add(step::Turn{ matrixOf(stack, 0, 1), matrixOf(result, 0, 1) });
		turned = View::of(result.buffer, 0, dims, inResult);
	}
	std::rotate(turned.axes.begin() + before, turned.axes.end() - 1, turned.axes.end());
	return *turned.reshaped(view.dims());
}

View Planner::arrange(const Value &value, Axis row)
{
	row = value->asRow(row);
	for (const View &view : value->views)
		if (view.plain() && view.row() == row)
			return view;

	if (value->free()) {
		View view = fresh(value->dims, row);

		if (!value->source->constant) {
			layInput(value, view);
			return view;
		}
		layConstant(*value->source, view);
		return value->views.emplace_back(view);
	}

	const auto near = std::ranges::find_if(
		value->views, [&](const View &view) { return copyGivesRow(view, row); });
	View view = near == value->views.end() ? value->views[0] : *near;

	if (near == value->views.end()) {
		if (row != noRow && view.row() == row)
			view = turn(view, longestAxis(value->dims,
						      [&](Axis axis) { return axis != row; }));
		view = turn(view, row);
	}
	return value->views.emplace_back(view.plain() ? view : compact(view, row));
}

Axis Planner::anyRow(const Value &value) const
{
	// Shorter rows than this, such as a picture's colours, leave most of each line empty.
	constexpr int64_t shortRow = 4;
	const Dims &dims = value->dims;
	const auto longEnough = [&](Axis axis) { return dims[axis] >= halvesInLine; };

	if (value->free()) {
		const Axis last = value->rank() - 1;

		if (last != noRow && dims[last] <= shortRow && dims[last] > 1)
			for (Axis axis = last; axis >= 0; axis--)
				if (longEnough(axis))
					return axis;
		return value->asRow(last);
	}
	for (const View &view : value->views)
		if (copyGivesRow(view, view.row()))
			return view.row();

	const Axis row = value->views[0].row();
	const Axis other = longestAxis(dims, [&](Axis axis) { return axis != row; });
	return other != noRow && dims[other] > shortRow ? other : row;
}

} // namespace ane::compiler
