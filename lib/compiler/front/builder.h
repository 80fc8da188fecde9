// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "net.h"

namespace ane::compiler::front
{

struct Quantised;

/// A constant, or a tensor that is computed at run time.
struct Value {
	/// The graph's type. The engine computes in float16 whatever this says.
	DataType type = DataType::Float32;
	Dims dims;
	/// Its type may be a narrower one. A value with no elements is always a constant.
	std::optional<Array> constant{};
	TensorId id = 0;

	/// From QuantizeLinear, which leaves the rounding to the host.
	bool unrounded = false;
	/// What that node was given, if the value comes straight from it.
	std::shared_ptr<const Quantised> quantised{};

	Value();
	explicit Value(Array array);
	Value(const Value &other);
	Value &operator=(const Value &other);
	~Value();

	size_t rank() const { return dims.size(); }
	int64_t count() const { return productOf(dims, 0, dims.size()); }
};

/// Array operations that add layers to a net, or that fold if all their operands are constants.
/// One that changes nothing adds nothing. Operands broadcast as NumPy's do.
class Builder
{
public:
	explicit Builder(int64_t constantBytes) : store(constantBytes) {}

	Net net;
	Store store;
	/// Of all the layers that were added.
	uint64_t multiplyAdds = 0;

	Value input(DataType type, const Dims &dims);
	Value valueOf(TensorId id) const;
	/// A constant becomes a new tensor.
	TensorId place(const Value &value);
	Value add(const Op &op, const std::vector<Value> &sources, const Dims &dims);

	Value constant(const Dims &dims, const Reals &values, DataType type = DataType::Float32);
	Value integers(const Dims &dims, const Dims &values, DataType type = DataType::Int64);
	Value filled(const Dims &dims, double value, DataType type = DataType::Float32);
	Value scalar(double value) { return filled({}, value); }
	/// The one number that a constant holds everywhere.
	std::optional<double> uniform(const Value &value);
	/// Converts a constant. A value at run time only takes the type.
	Value cast(const Value &x, DataType type);

	Value reshape(const Value &x, const Dims &dims);
	Value transpose(const Value &x, const Dims &order);
	/// Swaps two axes, or with none given, the last two.
	Value turn(const Value &x, size_t a, size_t b);
	Value turn(const Value &x) { return turn(x, x.rank() - 2, x.rank() - 1); }
	/// The step may be negative.
	Value slice(const Value &x, size_t axis, int64_t start, int64_t size, int64_t step = 1);
	/// The indices are within the axis.
	Value take(const Value &x, size_t axis, const Dims &indices);
	Value concat(const std::vector<Value> &parts, size_t axis);
	Value expand(const Value &x, const Dims &dims);
	/// Moves @p axes, which are in order, to the end, and makes one axis of them.
	Value collect(const Value &x, const Dims &axes);

	/// A constant ends up second, unless something is subtracted from it.
	Value binary(Operation operation, const Value &a, const Value &b);
	Value plus(const Value &a, const Value &b) { return binary(Operation::Add, a, b); }
	Value minus(const Value &a, const Value &b) { return binary(Operation::Subtract, a, b); }
	Value times(const Value &a, const Value &b) { return binary(Operation::Multiply, a, b); }
	Value plus(const Value &x, double offset) { return plus(x, scalar(offset)); }
	Value times(const Value &x, double factor) { return times(x, scalar(factor)); }
	Value atLeast(const Value &x, double bound);
	Value atMost(const Value &x, double bound);
	Value divide(const Value &a, const Value &b);
	Value absolute(const Value &x) { return add(layer::Absolute{}, { x }, x.dims); }
	Value activate(const Value &x, const Activation &activation);
	Value clip(const Value &x, double low, double high);

	/// The axes stay, with size 1.
	Value reduce(layer::Reduce::Kind kind, const Value &x, const Dims &axes);
	/// A Softmax or a Normalise over all of @p axes, which are in order.
	Value across(const Op &op, const Value &x, const Dims &axes);
	/// A constant matrix with a row for each output.
	Weights weightsOf(const Value &matrix);
	/// Both have two axes or more.
	Value product(const Value &a, const Value &b);

private:
	Value linear(const Value &x, const Value &matrix);
	Value withConstant(Operation operation, const Value &x, const Value &constant, bool first);
};

} // namespace ane::compiler::front
