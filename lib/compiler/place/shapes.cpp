// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Reshaping, slicing and joining. Each is a view if it can be. If the row is in the way, the
// tensor is first given a row that the change leaves alone.
#include "planner.h"

#include <algorithm>
#include <numeric>

namespace ane::compiler
{

namespace
{

using Change = std::function<std::optional<View>(const View &)>;

/// Null unless @p change can be made to the source or to some view.
Value changed(const Value &value, const Dims &dims, const Change &change)
{
	Tensor result{ dims };

	if (value->free()) {
		const std::optional<View> dense = change(value->source->dense);

		if (!dense)
			return nullptr;
		result.source = value->source;
		result.source->dense = *dense;
		return std::make_shared<Tensor>(result);
	}
	for (const View &view : value->views)
		if (const std::optional<View> other = change(view); other && other->reachable())
			result.views.push_back(*other);
	return result.views.empty() ? nullptr : std::make_shared<Tensor>(result);
}

/// A run of @ref size indices, @ref inner elements apart, that lies within one axis of each of two
/// shapes. As the row, it lets one shape be a view of the other.
struct Run {
	Axis axis = noRow;
	int64_t size = 1;
	/// Of the elements of @ref axis.
	int64_t inner = 1;
};

Run commonRun(const Dims &from, const Dims &to, Axis row)
{
	Run best;
	int64_t bestScore = 0;
	int64_t below = 1;

	for (auto axis = static_cast<Axis>(from.size()); axis--; below *= from[axis]) {
		int64_t otherBelow = 1;

		for (size_t other = to.size(); other--; otherBelow *= to[other]) {
			const int64_t top = std::gcd(below * from[axis], otherBelow * to[other]);

			if (top % below || top % otherBelow)
				continue;

			const int64_t bottom = std::lcm(below, otherBelow);
			const int64_t size = top / bottom;
			const bool whole = size == from[axis];
			const int64_t score = std::min(size, halvesInLine) * (whole ? 2 : 1) *
					      (whole && axis == row ? halvesInLine : 1);

			if (size > 1 && score > bestScore) {
				best = { axis, size, bottom / below };
				bestScore = score;
			}
		}
	}
	return best;
}

bool isInput(const Value &value)
{
	return value->free() && !value->source->constant;
}

/// Pieces that were cut from one buffer, and lie side by side there still, become one again.
bool rejoin(Value &first, const Value &second, Axis axis)
{
	if (first->free() || second->free())
		return false;

	View a = first->views[0];
	const View &b = second->views[0];
	if (a.buffer != b.buffer || a.axes[axis].size() != 1 || !b.plain())
		return false;

	a.axes[axis][0].size += b.size(axis);
	const View tail = a.part(axis, first->dims[axis], b.size(axis));
	if (tail.offset != b.offset || tail.axes != b.axes)
		return false;
	first = valueOf(a);
	return true;
}

} // namespace

void Planner::settleShared(const Value &value)
{
	if (isInput(value) && value->shared)
		arrange(value, anyRow(value));
}

Value Planner::transpose(const Value &value, const Dims &order)
{
	Dims dims;

	for (const int64_t axis : order)
		dims.push_back(value->dims[axis]);
	settleShared(value);
	return changed(value, dims, [&](const View &view) { return view.transposed(order); });
}

Value Planner::reshape(const Value &value, const Dims &dims)
{
	const auto to = [](const Dims &shape) {
		return [&shape](const View &view) { return view.reshaped(shape); };
	};

	if (dims == value->dims)
		return value;
	settleShared(value);
	if (Value result = changed(value, dims, to(dims)))
		return result;

	const Run run = commonRun(value->dims, dims, value->free() ? noRow : anyRow(value));
	Value split = value;
	Axis row = run.axis;

	if (run.axis != noRow && run.size != value->dims[run.axis]) {
		Dims parts = value->dims;

		parts[run.axis] /= run.size * run.inner;
		parts.insert(parts.begin() + ++row, { run.size, run.inner });
		split = changed(value, parts, to(parts));
		if (!split) {
			const Axis other = longestAxis(value->dims,
						       [&](Axis axis) { return axis != run.axis; });

			split = valueOf(*arrange(value, other).reshaped(parts));
		}
	}

	const View view = arrange(split, row);
	if (Value result = changed(valueOf(view), dims, to(dims)))
		return result;
	return valueOf(*compact(view, row).reshaped(dims));
}

Value Planner::slice(const Value &value, const Dims &starts, const Dims &steps, const Dims &dims)
{
	const Change cut = [&](const View &view) { return view.sliced(starts, steps, dims); };
	const auto staysRow = [&](Axis axis) {
		return axis == noRow || (starts[axis] % halvesInLine == 0 && steps[axis] == 1);
	};

	if (dims == value->dims)
		return value;
	if (!isInput(value))
		if (Value result = changed(value, dims, cut))
			return result;

	const Axis present = anyRow(value);
	return valueOf(
		*cut(arrange(value, staysRow(present) ? present : longestAxis(dims, staysRow))));
}

Value Planner::slice(const Value &value, Axis axis, int64_t start, int64_t count, int64_t step)
{
	Dims starts(value->rank(), 0);
	Dims steps(value->rank(), 1);
	Dims dims = value->dims;

	starts[axis] = start;
	steps[axis] = step;
	dims[axis] = count;
	return slice(value, starts, steps, dims);
}

Value Planner::concat(std::vector<Value> values, Axis axis)
{
	size_t kept = 0;

	for (size_t i = 1; i < values.size(); i++)
		if (!rejoin(values[kept], values[i], axis))
			values[++kept] = values[i];
	values.resize(kept + 1);
	if (!kept && !values[0]->free())
		return values[0];

	Dims dims = values[0]->dims;
	bool aligned = true;

	dims[axis] = 0;
	for (const Value &value : values) {
		aligned &= dims[axis] % halvesInLine == 0;
		dims[axis] += value->dims[axis];
	}

	const Value &largest = std::ranges::max(values, {}, [&](const Value &value) {
		return std::pair(!value->free(), value->dims[axis]);
	});
	Axis row = anyRow(largest);
	if (row == axis && !aligned)
		row = longestAxis(dims, [&](Axis other) { return other != axis; });

	std::vector<View> pieces;
	pieces.reserve(values.size());
	for (const Value &value : values)
		pieces.push_back(arrange(value, row));

	const View result = fresh(dims, row);
	int64_t start = 0;
	for (const View &piece : pieces) {
		copy(piece, result.part(axis, start, piece.size(axis)));
		start += piece.size(axis);
	}
	return valueOf(result);
}

View Planner::pad(const Value &value, const Dims &before, const Dims &dims, Axis row, float fill)
{
	const bool byHost = isInput(value) && fill == 0;
	const View from = byHost ? View{} : arrange(value, row);
	View result = fresh(dims, value->asRow(row));
	View inside = result;

	for (Axis axis = 0; axis < value->rank(); axis++) {
		const int64_t end = before[axis] + value->dims[axis];

		for (const auto &[start, count] :
		     { std::pair<int64_t, int64_t>(0, before[axis]), { end, dims[axis] - end } }) {
			if (count && !byHost) {
				const View border = inside.part(axis, start, count);

				copy(arrange(filled(border.dims(), fill), row), border);
			}
		}
		inside = inside.part(axis, before[axis], value->dims[axis]);
	}
	if (byHost)
		layInput(value, inside);
	else
		copy(from, inside);
	return result;
}

} // namespace ane::compiler
