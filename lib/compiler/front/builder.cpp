// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "builder.h"

#include <algorithm>
#include <cmath>

namespace ane::compiler::front
{

using ane::toString;

namespace
{

Array asFloat(Store &store, const Array &array)
{
	return array.type == DataType::Float16 ? array : store.convert(array, DataType::Float32);
}

/// The other axes, and then these.
Dims orderWithLast(size_t rank, const Dims &axes)
{
	Dims order = sequence(0, rank);

	std::erase_if(order, [&](int64_t axis) { return std::ranges::count(axes, axis); });
	return joined(order, axes);
}

} // namespace

Value::Value() = default;
Value::Value(Array array) : type(array.type), dims(array.dims), constant(std::move(array)) {}
Value::Value(const Value &other) = default;
Value &Value::operator=(const Value &other) = default;
Value::~Value() = default;

Value Builder::input(DataType type, const Dims &dims)
{
	if (!countOf(dims))
		return Value({ type, dims, denseStrides(dims), nullptr, nullptr });
	return cast(valueOf(net.add({ dims })), type);
}

Value Builder::valueOf(TensorId id) const
{
	Value value;

	value.dims = net[id].dims;
	value.constant = net[id].constant;
	value.id = id;
	return value;
}

TensorId Builder::place(const Value &value)
{
	if (!value.constant)
		return value.id;

	const Array array = store.dense(asFloat(store, *value.constant));
	Tensor tensor = { value.dims, {}, array };

	store.spend(value.count() / 8);
	tensor.truth = value.type == DataType::Bool;
	tensor.infinite = std::isinf(
		largestOf(array.type, { array.first, value.count() * sizeOf(array.type) }));
	return net.add(std::move(tensor));
}

Value Builder::add(const Op &op, const std::vector<Value> &sources, const Dims &dims)
{
	const DataType type = sources[0].type;

	// What is done for each source takes about as long as folding this many values.
	store.spend(32 * std::ssize(sources));
	if (!countOf(dims))
		return input(type, dims);
	if (std::ranges::all_of(sources, [](const Value &x) { return x.constant.has_value(); })) {
		std::vector<Array> arrays(sources.size());

		for (size_t i = 0; i < sources.size(); i++)
			arrays[i] = *sources[i].constant;

		Value folded(evaluate(store, op, arrays, dims));
		if (folded.type == arrays[0].type)
			folded.type = type;
		return folded;
	}

	Tensor tensor = { dims, {}, {}, op };
	for (const Value &source : sources) {
		tensor.sources.push_back(place(source));
		tensor.infinite |= net[tensor.sources.back()].infinite &&
				   !std::holds_alternative<layer::Softmax>(op);
	}
	multiplyAdds += multiplyAddsOf(op, sources[0].dims, dims);
	return cast(valueOf(net.add(std::move(tensor))), type);
}

Value Builder::constant(const Dims &dims, const Reals &values, DataType type)
{
	return Value(store.make(type, dims, values));
}

Value Builder::integers(const Dims &dims, const Dims &values, DataType type)
{
	return Value(store.make(type, dims, values));
}

Value Builder::filled(const Dims &dims, double value, DataType type)
{
	return expand(constant({}, { value }, type), dims);
}

std::optional<double> Builder::uniform(const Value &value)
{
	if (!value.constant || store.shrink(*value.constant).count() != 1)
		return {};
	return value.constant->at(0);
}

Value Builder::cast(const Value &x, DataType type)
{
	Value result = x;

	result.type = type;
	if (x.constant && (x.constant->type != DataType::Float16 || type != DataType::Float32))
		result.constant = store.convert(*x.constant, type);
	return result;
}

Value Builder::reshape(const Value &x, const Dims &dims)
{
	if (countOf(dims) != x.count())
		invalid("a tensor of {} can't take the shape {}", toString(x.dims), toString(dims));
	return dims == x.dims ? x : add(layer::Reshape{}, { x }, dims);
}

Value Builder::transpose(const Value &x, const Dims &order)
{
	Dims moved = order;

	std::erase_if(moved, [&](int64_t axis) { return x.dims[axis] == 1; });
	if (std::ranges::is_sorted(moved))
		return reshape(x, picked(x.dims, order));
	return add(layer::Transpose{ order }, { x }, picked(x.dims, order));
}

Value Builder::turn(const Value &x, size_t a, size_t b)
{
	Dims order = sequence(0, x.rank());

	std::swap(order[a], order[b]);
	return transpose(x, order);
}

Value Builder::slice(const Value &x, size_t axis, int64_t start, int64_t size, int64_t step)
{
	if (size <= 1)
		step = 1;
	if (size == x.dims[axis] && step == 1)
		return x;
	if (step > 0)
		return add(layer::Slice{ replaced(Dims(x.rank()), axis, start),
					 replaced(Dims(x.rank(), 1), axis, step) },
			   { x }, replaced(x.dims, axis, size));

	store.reserve(size);

	Dims indices = sequence(0, size);
	for (int64_t &index : indices)
		index = start + index * step;
	return take(x, axis, indices);
}

Value Builder::take(const Value &x, size_t axis, const Dims &indices)
{
	if (indices.empty())
		return slice(x, axis, 0, 0);
	if (x.constant)
		return cast(Value(store.take(*x.constant, axis, indices)), x.type);

	// Each run of evenly rising or equal indices is one piece.
	std::vector<Value> pieces;
	for (size_t first = 0, end = 1; first < indices.size(); first = end++) {
		const int64_t step = end < indices.size() ? indices[end] - indices[first] : -1;

		while (step >= 0 && end < indices.size() && indices[end] - indices[end - 1] == step)
			end++;
		if (pieces.size() == mostPieces)
			fail(E2BIG, "its result has more than the limit of {} pieces", mostPieces);
		pieces.push_back(
			expand(slice(x, axis, indices[first], step ? end - first : 1, step),
			       replaced(x.dims, axis, end - first)));
	}
	return concat(pieces, axis);
}

Value Builder::concat(const std::vector<Value> &parts, size_t axis)
{
	const Dims across = replaced(parts[0].dims, axis, 0);
	std::vector<Value> filled;
	int64_t size = 0;

	for (const Value &part : parts) {
		if (part.rank() != across.size() || replaced(part.dims, axis, 0) != across)
			invalid("the shapes {} and {} can't be joined on axis {}",
				toString(parts[0].dims), toString(part.dims), axis);
		size += part.dims[axis];
		if (part.dims[axis])
			filled.push_back(part);
	}
	if (filled.size() <= 1)
		return filled.empty() ? parts[0] : filled[0];
	return add(layer::Concat{ static_cast<int64_t>(axis) }, filled,
		   replaced(across, axis, size));
}

Value Builder::expand(const Value &x, const Dims &dims)
{
	if (broadcast(x.dims, dims) != dims)
		invalid("a tensor of {} doesn't broadcast to {}", toString(x.dims), toString(dims));

	const Value aligned = reshape(x, raised(x.dims, dims.size()));
	return aligned.dims == dims ? aligned : add(layer::Expand{}, { aligned }, dims);
}

Value Builder::collect(const Value &x, const Dims &axes)
{
	const Value moved = transpose(x, orderWithLast(x.rank(), axes));

	return reshape(moved,
		       joined(leading(moved.dims, axes.size()), { countOf(picked(x.dims, axes)) }));
}

/// Both have one rank. @p first puts the constant before @p x.
Value Builder::withConstant(Operation operation, const Value &x, const Value &constant, bool first)
{
	Value small(store.shrink(*constant.constant));
	const Dims dims = broadcast(x.dims, small.dims);

	small.type = constant.type;
	if (operation == Operation::Subtract) {
		if (first)
			return add(layer::Binary{ operation }, { small, x }, dims);
		operation = Operation::Add;
		small = times(small, -1);
	}
	if (small.count() == 1) {
		const double value = small.constant->at(0);

		if ((operation == Operation::Add && value == 0) ||
		    (operation == Operation::Multiply && value == 1) ||
		    (operation == Operation::Maximum && value <= -largestHalf) ||
		    (operation == Operation::Minimum && value >= largestHalf))
			return x;
	}
	return add(layer::Binary{ operation }, { x, small }, dims);
}

Value Builder::binary(Operation operation, const Value &a, const Value &b)
{
	const Dims dims = broadcast(a.dims, b.dims);
	const Value left = reshape(a, raised(a.dims, dims.size()));
	const Value right = reshape(b, raised(b.dims, dims.size()));

	if (a.constant.has_value() == b.constant.has_value() || !countOf(dims))
		return add(layer::Binary{ operation }, { left, right }, dims);
	return expand(a.constant ? withConstant(operation, right, left, true)
				 : withConstant(operation, left, right, false),
		      dims);
}

Value Builder::atLeast(const Value &x, double bound)
{
	return binary(Operation::Maximum, x, scalar(bound));
}

Value Builder::atMost(const Value &x, double bound)
{
	return binary(Operation::Minimum, x, scalar(bound));
}

Value Builder::divide(const Value &a, const Value &b)
{
	return times(a, activate(b, { Activation::Reciprocal }));
}

Value Builder::activate(const Value &x, const Activation &activation)
{
	return add(layer::Activate{ activation }, { x }, x.dims);
}

Value Builder::clip(const Value &x, double low, double high)
{
	if (std::isnan(low) || std::isnan(high))
		refuse("a bound is NaN");
	if (x.constant)
		return atMost(atLeast(x, low), high);

	low = std::min(low, high);
	if (low <= -largestHalf && high >= largestHalf)
		return x;
	if (low == 0 && high >= largestHalf)
		return activate(x, { Activation::Relu });
	return activate(x, { Activation::Clip, low <= -largestHalf ? -HUGE_VALF : float(low),
			     high >= largestHalf ? HUGE_VALF : float(high) });
}

Value Builder::reduce(layer::Reduce::Kind kind, const Value &x, const Dims &axes)
{
	Dims dims = x.dims;

	for (const int64_t axis : axes)
		dims[axis] = 1;
	return dims == x.dims ? x : add(layer::Reduce{ kind }, { x }, dims);
}

Value Builder::across(const Op &op, const Value &x, const Dims &axes)
{
	const Dims order = orderWithLast(x.rank(), axes);
	const Value rows = collect(x, axes);

	return transpose(reshape(add(op, { rows }, rows.dims), picked(x.dims, order)),
			 inverseOf(order));
}

Weights Builder::weightsOf(const Value &matrix)
{
	if (!matrix.count())
		refuse("its weights are empty");

	Array array = asFloat(store, *matrix.constant);
	// The bytes from the first value to the last must be exactly the matrix.
	const bool turned = !array.isDense() && array.transposed({ 1, 0 }).isDense();

	if (!turned)
		array = store.dense(array);
	return { .values = { array.type,
			     array.dims,
			     { array.first, matrix.count() * sizeOf(array.type) },
			     array.owner },
		 .rows = array.dims[0],
		 .columns = array.dims[1],
		 .rowStride = array.strides[0],
		 .columnStride = array.strides[1] };
}

Value Builder::linear(const Value &x, const Value &matrix)
{
	const Dims dims(matrix.dims.end() - 2, matrix.dims.end());

	return add(layer::Linear{ weightsOf(reshape(matrix, dims)) }, { x },
		   replaced(x.dims, x.rank() - 1, dims[0]));
}

Value Builder::product(const Value &a, const Value &b)
{
	if (a.dims.back() != b.dims[b.rank() - 2])
		invalid("matrices of {} and {} can't be multiplied", toString(a.dims),
			toString(b.dims));

	const Dims dims = joined(broadcast(leading(a.dims, 2), leading(b.dims, 2)),
				 { a.dims[a.rank() - 2], b.dims.back() });
	const auto areWeights = [](const Value &x) {
		return x.constant && x.count() && countOf(leading(x.dims, 2)) == 1;
	};

	if (areWeights(b) && !a.constant)
		return reshape(linear(a, turn(b)), dims);
	if (areWeights(a) && !b.constant)
		return reshape(turn(linear(turn(b), a)), dims);
	return add(layer::Product{},
		   { reshape(a, raised(a.dims, dims.size())),
		     reshape(b, raised(b.dims, dims.size())) },
		   dims);
}

} // namespace ane::compiler::front
