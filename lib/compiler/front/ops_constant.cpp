// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Operators that make constants, and those that are only ever folded.
#include "node.h"

#include <algorithm>
#include <cmath>

namespace ane::compiler::front
{

namespace
{

Value tensorAttribute(const Node &n)
{
	const auto *tensor = std::get_if<Constant>(n.attribute("value"));

	if (!tensor)
		invalid("the attribute 'value' must be a tensor");
	return Value(Array::of(*tensor));
}

Value literal(const Node &n)
{
	if (n.attribute("value_float"))
		return n.b.scalar(n.number("value_float", 0));
	if (n.attribute("value_int"))
		return n.b.integers({}, { n.integer("value_int") });
	if (const auto *list = std::get_if<Dims>(n.attribute("value_ints")))
		return n.b.integers({ std::ssize(*list) }, *list);
	if (const auto *list = std::get_if<std::vector<float>>(n.attribute("value_floats")))
		return n.b.constant({ std::ssize(*list) }, { list->begin(), list->end() });
	return tensorAttribute(n);
}

Value constant(Node &n)
{
	int given = 0;

	for (const char *name :
	     { "value", "value_float", "value_floats", "value_int", "value_ints" })
		given += n.attribute(name) != nullptr;
	if (given != 1)
		invalid("it must have one value, and has {}", given);

	Value value = literal(n);
	n.type = value.type;
	return value;
}

Value constantOfShape(Node &n)
{
	const Value value = n.attribute("value") ? tensorAttribute(n) : n.b.scalar(0);

	n.type = value.type;
	return n.b.expand(n.b.reshape(value, {}), bounded(n.integers(0, "shape"), 0, "shape"));
}

Value shape(Node &n)
{
	const Dims &dims = n.input(0).dims;
	const int64_t rank = std::ssize(dims);
	const auto place = [&](int64_t axis) {
		return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
	};
	const Dims part =
		picked(dims, sequence(place(n.integer("start", 0)), place(n.integer("end", rank))));

	n.type = DataType::Int64;
	return n.b.integers({ std::ssize(part) }, part);
}

Value size(Node &n)
{
	n.type = DataType::Int64;
	return n.b.integers({}, { n.input(0).count() });
}

Value range(Node &n)
{
	const double start = n.number(0, "start");
	const double step = n.number(2, "step");
	const double limit = n.number(1, "limit");
	double steps = (limit - start) / step;

	// A float32 range ends where float32 arithmetic puts its end.
	if (n.type == DataType::Float32)
		steps = static_cast<float>(limit - start) / step;
	if (!std::isfinite(steps))
		invalid("there is no range from {} to {} by {}", start, limit, step);
	if (!isFloat(n.type) && std::max(std::abs(start), std::abs(limit)) > 0x1p53)
		refuse("a range beyond 2^53 is not supported");

	const auto count = static_cast<int64_t>(std::clamp(std::ceil(steps), 0.0, 0x1p62));
	n.b.store.reserve(count);

	Reals values(count);
	for (int64_t i = 0; i < count; i++)
		values[i] = start + static_cast<double>(i) * step;
	return n.b.constant({ count }, values, n.type);
}

template <double (*function)(double)>
Value map(Node &n)
{
	const Dims &dims = n.elementwise();

	n.requireConstants();

	Reals values = n.b.store.reals(*n.input(0).constant);
	for (double &value : values)
		value = function(value);
	return n.b.constant(dims, values, n.type);
}

double signOf(double x)
{
	return x == 0 || std::isnan(x) ? x : std::copysign(1, x);
}

Value cumulativeSum(Node &n)
{
	const Value &x = n.input(0);

	n.expected = x.dims;
	n.requireConstants();

	const Dims axes = n.integers(1, "axis");
	if (axes.size() != 1)
		invalid("it needs one axis, and has {}", axes.size());

	const size_t axis = axisOf(axes[0], x.rank());
	const bool exclusive = n.integer("exclusive", 0);
	const bool reverse = n.integer("reverse", 0);
	const Value turned = n.b.turn(x, axis, x.rank() - 1);
	const int64_t length = x.dims[axis];
	Reals values = n.b.store.reals(*turned.constant);

	for (int64_t first = 0; first < std::ssize(values); first += length) {
		double sum = 0;

		for (int64_t i = 0; i < length; i++) {
			double &value = values[first + (reverse ? length - 1 - i : i)];
			const double before = sum;

			sum += value;
			value = exclusive ? before : sum;
		}
	}
	return n.b.turn(n.b.constant(turned.dims, values, n.type), axis, x.rank() - 1);
}

Value nonZero(Node &n)
{
	n.requireConstants();

	const Value &x = n.input(0);
	const Reals values = n.b.store.reals(*x.constant);
	const int64_t count = std::ssize(values) - std::ranges::count(values, 0);
	const Dims strides = denseStrides(x.dims);
	Dims places;

	n.b.store.reserve(x.count() * std::ssize(x.dims));
	for (size_t axis = 0; axis < x.rank(); axis++)
		for (int64_t i = 0; i < std::ssize(values); i++)
			if (values[i] != 0)
				places.push_back(i / strides[axis] % x.dims[axis]);
	n.type = DataType::Int64;
	return n.b.integers({ std::ssize(x.dims), count }, places);
}

constexpr const char *folded = "Constants only.";

constexpr Operator constantRows[] = {
	{ "Ceil", 1, "", map<std::ceil>, folded },
	{ "Constant", 0, "value value_float value_floats value_int value_ints", constant,
	  "Numbers and dense tensors." },
	{ "ConstantOfShape", 1, "value", constantOfShape, "A constant shape." },
	{ "Cos", 1, "", map<std::cos>, folded },
	{ "CumSum", 2, "exclusive reverse", cumulativeSum, folded },
	{ "Floor", 1, "", map<std::floor>, folded },
	{ "Log", 1, "", map<std::log>, folded },
	{ "NonZero", 1, "", nonZero, folded },
	{ "Range", 3, "", range, folded },
	{ "Round", 1, "", map<std::nearbyint>, folded },
	{ "Shape", 1, "start end", shape, "Of any tensor. It is folded." },
	{ "Sign", 1, "", map<signOf>, folded },
	{ "Sin", 1, "", map<std::sin>, folded },
	{ "Size", 1, "", size, "Of any tensor. It is folded." },
};

} // namespace

std::span<const Operator> constantOperators()
{
	return constantRows;
}

} // namespace ane::compiler::front
