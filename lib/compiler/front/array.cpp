// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "array.h"

#include "parallel.h"

#include <ane/half.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace ane::compiler::front
{

namespace
{

struct Bfloat {
	uint16_t bits;
};

struct Truth {
	uint8_t byte;
};

template <typename Work>
auto withType(DataType type, Work work)
{
	switch (type) {
	case DataType::Float32:
		return work(float{});
	case DataType::Float16:
		return work(Half{});
	case DataType::Bfloat16:
		return work(Bfloat{});
	case DataType::Float64:
		return work(double{});
	case DataType::Bool:
		return work(Truth{});
	case DataType::Uint8:
		return work(uint8_t{});
	case DataType::Int8:
		return work(int8_t{});
	case DataType::Uint16:
		return work(uint16_t{});
	case DataType::Int16:
		return work(int16_t{});
	case DataType::Uint32:
		return work(uint32_t{});
	case DataType::Int32:
		return work(int32_t{});
	case DataType::Uint64:
		return work(uint64_t{});
	case DataType::Int64:
		return work(int64_t{});
	}
	refuse("{} is not supported", toString(type));
}

template <typename To, typename From>
To converted(From value)
{
	if constexpr (std::is_same_v<From, Half>) {
		return converted<To>(value.toFloat());
	} else if constexpr (std::is_same_v<From, Bfloat>) {
		return converted<To>(std::bit_cast<float>(uint32_t{ value.bits } << 16));
	} else if constexpr (std::is_same_v<From, Truth>) {
		return value.byte != 0;
	} else if constexpr (std::is_same_v<To, Half>) {
		return Half::from(static_cast<double>(value));
	} else if constexpr (std::is_same_v<To, Bfloat>) {
		const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));

		return { static_cast<uint16_t>(
			std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16) };
	} else if constexpr (std::is_same_v<To, Truth>) {
		return { value != 0 };
	} else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
		if (!(std::abs(value) < 0x1p63))
			return value > 0 ? std::numeric_limits<To>::max()
					 : std::numeric_limits<To>::min();
		return static_cast<To>(static_cast<int64_t>(value));
	} else {
		return static_cast<To>(value);
	}
}

template <typename T>
T load(const std::byte *first, int64_t index)
{
	T value;

	std::memcpy(&value, first + index * int64_t{ sizeof(T) }, sizeof(T));
	return value;
}

/// Equally long runs of equally spaced elements, which make up an array in row-major order.
class Rows
{
public:
	explicit Rows(const Array &array) : array_(array), length_(array.count())
	{
		if (array.isDense())
			return;
		outer_ = array.dims.size() - 1;
		length_ = array.dims.back();
		stride_ = array.strides.back();
	}

	int64_t count() const { return length_ ? productOf(array_.dims, 0, outer_) : 0; }
	int64_t length() const { return length_; }
	int64_t stride() const { return stride_; }

	int64_t offsetOf(int64_t row) const
	{
		int64_t offset = 0;

		for (size_t axis = outer_; axis--; row /= array_.dims[axis])
			offset += row % array_.dims[axis] * array_.strides[axis];
		return offset;
	}

private:
	const Array &array_;
	size_t outer_ = 0;
	int64_t length_;
	int64_t stride_ = 1;
};

template <typename From, typename To>
void readRow(const std::byte *first, int64_t offset, int64_t stride, std::span<To> into)
{
	for (To &value : into) {
		value = converted<To>(load<From>(first, offset));
		offset += stride;
	}
}

template <typename To>
std::vector<To> readAll(const Array &array)
{
	const auto read =
		withType(array.type, [](auto from) { return &readRow<decltype(from), To>; });
	std::vector<To> values(array.count());
	const Rows rows(array);

	for (int64_t row = 0, count = rows.count(); row < count; row++)
		read(array.first, rows.offsetOf(row), rows.stride(),
		     std::span(values).subspan(row * rows.length(), rows.length()));
	return values;
}

template <typename From>
void writeAll(DataType type, const std::vector<From> &values, std::byte *into)
{
	withType(type, [&](auto stored) {
		for (const From value : values) {
			stored = converted<decltype(stored)>(value);
			std::memcpy(into, &stored, sizeof(stored));
			into += sizeof(stored);
		}
	});
}

/// Magnitudes of floats are in the order of their bits, with NaN above infinity.
template <typename Bits>
Bits largestBits(std::span<const std::byte> bytes)
{
	Bits largest = 0;

	for (size_t i = 0; i < bytes.size() / sizeof(Bits); i++)
		largest = std::max<Bits>(largest, load<Bits>(bytes.data(), i) &
							  std::numeric_limits<Bits>::max());
	return largest;
}

ANE_WIDE_VECTORS float largestFloat(std::span<const std::byte> bytes)
{
	return std::bit_cast<float>(largestBits<int32_t>(bytes));
}

} // namespace

bool isFloat(DataType type)
{
	return type == DataType::Float32 || type == DataType::Float16 ||
	       type == DataType::Float64 || type == DataType::Bfloat16;
}

std::pair<double, double> rangeOf(DataType type)
{
	return withType(type, [](auto value) -> std::pair<double, double> {
		using Limits = std::numeric_limits<decltype(value)>;

		if constexpr (Limits::is_integer)
			return { Limits::min(), Limits::max() };
		return { 0, 1 };
	});
}

float largestOf(DataType type, std::span<const std::byte> bytes)
{
	if (type == DataType::Float16)
		return Half{ static_cast<uint16_t>(largestBits<int16_t>(bytes)) }.toFloat();
	return largestFloat(bytes);
}

Array Array::of(const Constant &constant)
{
	const size_t size = sizeOf(constant.type);

	if (!size)
		refuse("constants of {} are not supported", toString(constant.type));
	if (constant.dims.size() > mostAxes)
		fail(E2BIG, "a constant has {} axes, and the limit is {}", constant.dims.size(),
		     mostAxes);
	if (countOf(constant.dims) * size != constant.bytes.size())
		invalid("a {} constant of {} has {} bytes", toString(constant.type),
			toString(constant.dims), constant.bytes.size());
	return { constant.type, constant.dims, denseStrides(constant.dims), constant.bytes.data(),
		 constant.owner };
}

bool Array::isDense() const
{
	int64_t stride = 1;

	for (size_t axis = dims.size(); axis--; stride *= dims[axis])
		if (dims[axis] > 1 && strides[axis] != stride)
			return !count();
	return true;
}

double Array::at(int64_t offset) const
{
	return withType(type, [&](auto stored) {
		return converted<double>(load<decltype(stored)>(first, offset));
	});
}

Array Array::transposed(const Dims &order) const
{
	return { type, picked(dims, order), picked(strides, order), first, owner };
}

Array Array::sliced(size_t axis, int64_t start, int64_t size, int64_t step) const
{
	Array part = *this;

	part.dims[axis] = size;
	if (part.count())
		part.first += start * strides[axis] * static_cast<int64_t>(sizeOf(type));
	if (size > 1)
		part.strides[axis] *= step;
	return part;
}

Array Array::expanded(const Dims &to) const
{
	Array wide = { type, to, Dims(to.size()), first, owner };

	for (size_t axis = 0; axis < dims.size(); axis++)
		if (dims[axis] != 1)
			wide.strides[to.size() - dims.size() + axis] = strides[axis];
	return wide;
}

Store::Store(int64_t constantBytes)
	: mostBytes_(foldingBytes + foldingBytesPerByte * constantBytes),
	  mostSteps_(foldingSteps + foldingStepsPerByte * constantBytes),
	  bytes_(std::make_shared<int64_t>())
{
}

void Store::spend(int64_t steps)
{
	if (steps > mostSteps_ - steps_)
		fail(E2BIG, "folding constants takes more than the limit of {} steps", mostSteps_);
	steps_ += steps;
}

void Store::requireRoom(int64_t bytes) const
{
	if (bytes > mostBytes_ - *bytes_)
		fail(E2BIG, "folding constants takes more than the limit of {} MiB",
		     mostBytes_ >> 20);
}

void Store::reserve(int64_t count)
{
	// Most operations have two such lists.
	requireRoom(countOf({ count }) * 2 * sizeof(double));
	spend(count);
}

std::pair<Array, std::byte *> Store::allocate(DataType type, const Dims &dims)
{
	const int64_t count = countOf(dims);
	const int64_t size = count * sizeOf(type);

	requireRoom(size);
	spend(count);

	const std::shared_ptr<std::byte> bytes(new std::byte[size],
					       [held = bytes_, size](const std::byte *block) {
						       *held -= size;
						       delete[] block;
					       });
	*bytes_ += size;
	return { { type, dims, denseStrides(dims), bytes.get(), bytes }, bytes.get() };
}

Reals Store::reals(const Array &array)
{
	reserve(countOf(array.dims));
	return readAll<double>(array);
}

Dims Store::integers(const Array &array)
{
	reserve(countOf(array.dims));

	Dims values = readAll<int64_t>(array);
	if (array.type == DataType::Uint64 &&
	    std::ranges::any_of(values, [](int64_t value) { return value < 0; }))
		refuse("uint64 values of 2^63 or more are not supported");
	return values;
}

Array Store::make(DataType type, const Dims &dims, const Reals &values)
{
	const auto made = allocate(type, dims);

	writeAll(type, values, made.second);
	return made.first;
}

Array Store::make(DataType type, const Dims &dims, const Dims &values)
{
	const auto made = allocate(type, dims);

	writeAll(type, values, made.second);
	return made.first;
}

Array Store::convert(const Array &array, DataType type)
{
	if (array.type == type)
		return array;
	return isFloat(array.type) ? make(type, array.dims, reals(array))
				   : make(type, array.dims, integers(array));
}

Array Store::dense(const Array &array)
{
	if (array.isDense())
		return { array.type, array.dims, denseStrides(array.dims), array.first,
			 array.owner };

	auto made = allocate(array.type, array.dims);
	const Rows rows(array);
	const int64_t size = sizeOf(array.type);
	const int64_t run = rows.stride() == 1 ? rows.length() : 1;

	for (int64_t row = 0, count = rows.count(); row < count; row++) {
		const std::byte *from = array.first + rows.offsetOf(row) * size;

		for (int64_t i = 0; i < rows.length(); i += run, made.second += run * size)
			std::memcpy(made.second, from + i * rows.stride() * size, run * size);
	}
	return made.first;
}

Array Store::reshape(const Array &array, const Dims &dims)
{
	Array result = { array.type, dims, Dims(dims.size()), array.first, array.owner };

	for (size_t axis = 0; axis < dims.size(); axis++) {
		if (dims[axis] == 1)
			continue;

		const std::optional<size_t> same = matchingAxis(dims, axis, array.dims);
		if (!same) {
			const Array whole = dense(array);

			return { array.type, dims, denseStrides(dims), whole.first, whole.owner };
		}
		result.strides[axis] = array.strides[*same];
	}
	return result;
}

Array Store::shrink(Array array)
{
	for (size_t axis = 0; axis < array.dims.size() && array.count() > 1; axis++) {
		const int64_t last = array.dims[axis] - 1;
		const int64_t stride = array.strides[axis];

		if (!last || array.at(0) != array.at(stride) ||
		    array.at(0) != array.at(last * stride))
			continue;
		if (!stride ||
		    reals(array.sliced(axis, 0, last, 1)) == reals(array.sliced(axis, 1, last, 1)))
			array.dims[axis] = 1;
	}
	return array;
}

Array Store::concat(const std::vector<Array> &parts, size_t axis, const Dims &dims)
{
	auto made = allocate(parts[0].type, dims);
	const int64_t inner = productOf(dims, axis + 1, dims.size()) * sizeOf(parts[0].type);
	const int64_t rows = productOf(dims, 0, axis);

	for (const Array &part : parts) {
		if (!part.count())
			continue;

		const Array whole = dense(part);
		const int64_t run = part.dims[axis] * inner;

		for (int64_t row = 0; row < rows; row++)
			std::memcpy(made.second + row * dims[axis] * inner, whole.first + row * run,
				    run);
		made.second += run;
	}
	return made.first;
}

Array Store::take(const Array &array, size_t axis, const Dims &indices)
{
	auto made = allocate(array.type, replaced(array.dims, axis, std::ssize(indices)));
	const Array whole = dense(array);
	const int64_t run = whole.strides[axis] * sizeOf(array.type);
	const int64_t rows = made.first.count() ? productOf(array.dims, 0, axis) : 0;

	for (int64_t row = 0; row < rows; row++) {
		for (const int64_t index : indices) {
			std::memcpy(made.second,
				    whole.first + (row * array.dims[axis] + index) * run, run);
			made.second += run;
		}
	}
	return made.first;
}

} // namespace ane::compiler::front
