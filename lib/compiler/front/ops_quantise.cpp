// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Quantised graphs are computed in float16. A QuantizeLinear and its DequantizeLinear leave only
// their clamp, on which quantisers rely when they delete a Relu.
#include "node.h"

#include <cmath>

namespace ane::compiler::front
{

using ane::toString;

struct Quantised {
	Value clamped;
	Value scale;
	Value zero;
};

namespace
{

/// The scale or the zero point, as floats that broadcast to input 0.
Value parameterOf(const Node &n, size_t index, const char *what)
{
	Builder &b = n.b;
	const Value &x = n.input(0);
	const int64_t block = bounded({ n.integer("block_size", 0) }, 0, "block size")[0];

	if (index == 2 && !n.has(index))
		return b.scalar(0);
	n.constant(index, what);

	const Value given = b.cast(n.input(index), DataType::Float32);
	if (given.count() == 1)
		return b.reshape(given, {});

	const size_t axis = axisOf(n.integer("axis", 1), x.rank());
	if (!block)
		return b.reshape(given, replaced(Dims(x.rank(), 1), axis, x.dims[axis]));
	if (given.dims != replaced(x.dims, axis, divideUp(x.dims[axis], block)))
		invalid("its {}, {}, doesn't fit blocks of {}", what, toString(given.dims), block);
	b.store.reserve(x.dims[axis]);

	Dims blocks = sequence(0, x.dims[axis]);
	for (int64_t &place : blocks)
		place /= block;
	return b.take(given, axis, blocks);
}

DataType outputType(const Node &n, DataType otherwise)
{
	const int64_t type = bounded({ n.integer("output_dtype", 0) }, 0, "output type")[0];

	return type ? static_cast<DataType>(type) : otherwise;
}

Value quantise(Node &n)
{
	Builder &b = n.b;

	n.type = outputType(n, n.has(2) ? n.input(2).type : DataType::Uint8);
	n.expected = n.input(0).dims;
	if (isFloat(n.type) || !sizeOf(n.type) || sizeOf(n.type) > 2 || n.type == DataType::Bool)
		refuse("quantising to {} is not supported", toString(n.type));

	const Value &x = n.real(0);
	const Value scale = parameterOf(n, 1, "scale");
	const Value zero = parameterOf(n, 2, "zero point");
	const auto [least, most] = rangeOf(n.type);

	if (x.constant) {
		const Reals scales = b.store.reals(scale.constant->expanded(x.dims));
		Reals values = b.store.reals(*x.constant);

		for (size_t i = 0; i < values.size(); i++)
			values[i] = std::nearbyint(static_cast<float>(values[i] / scales[i]));
		return b.clip(b.plus(b.constant(x.dims, values), zero), least, most);
	}
	for (const double value : b.store.reals(*scale.constant))
		if (!(value > 0))
			refuse("its scale must be above 0, not {}", value);

	const Value low = b.times(b.minus(b.scalar(least), zero), scale);
	const Value high = b.times(b.minus(b.scalar(most), zero), scale);
	const Value clamped =
		low.count() == 1
			? b.clip(x, low.constant->at(0), high.constant->at(0))
			: b.binary(Operation::Minimum, b.binary(Operation::Maximum, x, low), high);
	Value result = b.plus(b.divide(clamped, scale), zero);

	result.unrounded = true;
	result.quantised = std::make_shared<Quantised>(Quantised{ clamped, scale, zero });
	return result;
}

bool equal(Store &store, const Value &a, const Value &b)
{
	return a.dims == b.dims && store.reals(*a.constant) == store.reals(*b.constant);
}

Value dequantise(Node &n)
{
	Builder &b = n.b;
	const Value &x = n.input(0);

	n.type = outputType(n, n.input(1).type);
	n.expected = x.dims;
	if (!isFloat(n.type))
		refuse("dequantising to {} is not supported", toString(n.type));

	const Value scale = parameterOf(n, 1, "scale");
	const Value zero = parameterOf(n, 2, "zero point");

	if (x.quantised && equal(b.store, scale, x.quantised->scale) &&
	    equal(b.store, zero, x.quantised->zero))
		return x.quantised->clamped;
	if (!x.constant && sizeOf(x.type) > 1)
		refuse("{} values are too large for float16", toString(x.type));

	const Value wide = b.cast(x, DataType::Float32);
	return b.times(b.uniform(zero) == 0 ? wide : b.minus(wide, zero), scale);
}

/// These are refused. Their shapes let survey() look at the nodes after them.
Value quantiseDynamically(Node &n)
{
	n.type = DataType::Uint8;
	n.expected = n.input(0).dims;
	n.give(1, n.b.input(DataType::Float32, {}));
	n.give(2, n.b.input(DataType::Uint8, {}));
	refuse("dynamic quantisation is not supported; use the float or the QDQ form of the model");
}

Value multiplyIntegers(Node &n)
{
	const Dims &a = n.input(0).dims;
	const Dims &b = n.input(1).dims;

	n.type = DataType::Int32;
	if (a.size() >= 2 && b.size() >= 2)
		n.expected = joined(broadcast(leading(a, 2), leading(b, 2)),
				    { a[a.size() - 2], b.back() });
	refuse("the engine has no integer arithmetic; use the float or the QDQ form of the model");
}

// Saturation belongs to 8-bit floats, and the engine has one precision.
constexpr Operator quantiseRows[] = {
	{ "DequantizeLinear", 3, "axis block_size output_dtype", dequantise,
	  "Constant scales and zero points, for the tensor, an axis or blocks. Weights are "
	  "folded." },
	{ "DynamicQuantizeLinear", 1, "", quantiseDynamically, nullptr },
	{ "MatMulInteger", 4, "", multiplyIntegers, nullptr },
	{ "QuantizeLinear", 3, "axis block_size output_dtype precision saturate", quantise,
	  "To 8 or 16 bits. It clamps, and rounds only a constant or an output of the model." },
};

} // namespace

std::span<const Operator> quantiseOperators()
{
	return quantiseRows;
}

} // namespace ane::compiler::front
