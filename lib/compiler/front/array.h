// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/graph.h>

#include "axes.h"

namespace ane::compiler::front
{

using Reals = std::vector<double>;

bool isFloat(DataType type);
/// The least and the greatest value of an integer type or of Bool.
std::pair<double, double> rangeOf(DataType type);

/// A constant, seen through strides, so that transposing, slicing and repeating copy nothing.
struct Array {
	DataType type = DataType::Float32;
	Dims dims;
	/// In elements, of either sign.
	Dims strides;
	const std::byte *first = nullptr;
	std::shared_ptr<const void> owner;

	/// Throws unless the type is a listed one, and the bytes fit the shape.
	static Array of(const Constant &constant);

	int64_t count() const { return productOf(dims, 0, dims.size()); }
	bool isDense() const;
	/// The element @p offset elements after the first.
	double at(int64_t offset) const;

	Array transposed(const Dims &order) const;
	Array sliced(size_t axis, int64_t start, int64_t size, int64_t step) const;
	/// To a shape that this one broadcasts to.
	Array expanded(const Dims &to) const;
};

/// The greatest magnitude among Float32 or Float16 values, or NaN if there is one.
float largestOf(DataType type, std::span<const std::byte> bytes);

/// Reads and makes arrays, and throws E2BIG when that would take too much memory or time.
class Store
{
public:
	/// The allowance grows with @p constantBytes, the size of the graph's own constants.
	explicit Store(int64_t constantBytes);

	/// Counts work that is about to be done.
	void spend(int64_t steps);
	/// Counts a list of @p count numbers that is about to be filled.
	void reserve(int64_t count);

	Reals reals(const Array &array);
	Dims integers(const Array &array);

	/// Floats are rounded to nearest, and become integers by truncation.
	Array make(DataType type, const Dims &dims, const Reals &values);
	/// Integers wrap.
	Array make(DataType type, const Dims &dims, const Dims &values);

	Array convert(const Array &array, DataType type);
	Array dense(const Array &array);
	Array reshape(const Array &array, const Dims &dims);
	/// With size 1 on each axis along which nothing changes.
	Array shrink(Array array);
	/// The parts have one type.
	Array concat(const std::vector<Array> &parts, size_t axis, const Dims &dims);
	Array take(const Array &array, size_t axis, const Dims &indices);

private:
	void requireRoom(int64_t bytes) const;
	/// A dense array, and where to write its values.
	std::pair<Array, std::byte *> allocate(DataType type, const Dims &dims);

	int64_t mostBytes_;
	int64_t mostSteps_;
	int64_t steps_ = 0;
	/// Arrays give their bytes back, and may outlive the store.
	std::shared_ptr<int64_t> bytes_;
};

} // namespace ane::compiler::front
