// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Between the types of a model's tensors and halves.
#include "placement.h"
#include "support.h"
#include "values.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ane
{

namespace
{

bool holdsIntegers(DataType type)
{
	return type == DataType::Uint8 || type == DataType::Int8;
}

double leastOf(DataType type)
{
	return type == DataType::Int8 ? -128 : 0;
}

bool isFloat(DataType type)
{
	return type == DataType::Float32 || type == DataType::Float16 ||
	       type == DataType::Float64 || type == DataType::Bfloat16;
}

template <typename Value>
Value load(const std::byte *from)
{
	Value value{};

	std::memcpy(&value, from, sizeof(value));
	return value;
}

double valueAt(DataType type, const std::byte *from)
{
	using enum DataType;

	switch (type) {
	case Float32:
		return load<float>(from);
	case Float16:
		return load<Half>(from).toFloat();
	case Bfloat16:
		return std::bit_cast<float>(uint32_t{ load<uint16_t>(from) } << 16);
	case Float64:
		return load<double>(from);
	case Bool:
		return *from != std::byte{};
	case Uint8:
		return load<uint8_t>(from);
	case Int8:
		return load<int8_t>(from);
	case Uint16:
		return load<uint16_t>(from);
	case Int16:
		return load<int16_t>(from);
	case Uint32:
		return load<uint32_t>(from);
	case Int32:
		return load<int32_t>(from);
	case Uint64:
		return static_cast<double>(load<uint64_t>(from));
	case Int64:
		return static_cast<double>(load<int64_t>(from));
	}
	return NAN;
}

/// Takes anything, one value at a time, and is the judge of what is refused.
bool convertEach(const ModelTensor &tensor, DataType type, const std::byte *from,
		 std::span<Half> to)
{
	const size_t size = sizeOf(type);
	const double least = leastOf(tensor.type);
	bool finite = true;

	for (size_t i = 0; i < to.size(); i++, from += size) {
		const double value = valueAt(type, from);
		const auto text = [&] {
			return type == DataType::Float32
				       ? fmt::format("{}", static_cast<float>(value))
				       : fmt::format("{}", value);
		};

		if (holdsIntegers(tensor.type) &&
		    !(value >= least && value <= least + 255 && value == std::trunc(value)))
			fail(EINVAL,
			     "the value at {} is {}, but the tensor is {} and holds whole numbers "
			     "from {} to {}",
			     positionIn(tensor.dims, i), text(), toString(tensor.type), least,
			     least + 255);
		if (std::isnan(value) || !values::survives(value, !isFloat(type)))
			values::refuse(positionIn(tensor.dims, i), value, text());
		to[i] = Half::from(value);
		finite = finite && std::isfinite(value);
	}
	return finite;
}

template <typename Byte>
void convertBytes(const std::byte *from, std::span<Half> to)
{
	static constexpr auto table = [] {
		std::array<Half, 256> halves{};

		for (size_t i = 0; i < halves.size(); i++)
			halves[i] = Half::from(static_cast<Byte>(i));
		return halves;
	}();

	for (Half &value : to)
		value = table[std::to_integer<uint8_t>(*from++)];
}

bool alignedForFloats(const std::byte *address)
{
	return reinterpret_cast<uintptr_t>(address) % alignof(float) == 0;
}

/// The usual cases. Whatever they make infinite needs a closer look.
bool convertQuickly(const ModelTensor &tensor, DataType type, const std::byte *from,
		    std::span<Half> to)
{
	if (holdsIntegers(tensor.type) && type != tensor.type)
		return false;

	if (type == DataType::Uint8)
		convertBytes<uint8_t>(from, to);
	else if (type == DataType::Int8)
		convertBytes<int8_t>(from, to);
	else if (type == DataType::Float16)
		std::copy_n(from, to.size_bytes(), as_writable_bytes(to).data());
	else if (type == DataType::Float32 && alignedForFloats(from))
		values::narrowAll(reinterpret_cast<const float *>(from), to);
	else
		return false;
	return true;
}

/// Whatever the rounding mode is.
double wholeOf(Half value, double least)
{
	const double limited = std::fmin(std::fmax(value.toFloat(), least), least + 255);
	const auto shifted = static_cast<int>(std::lround(limited - least));
	const bool tie = shifted - (limited - least) == 0.5;

	return least + (tie ? shifted & ~1 : shifted);
}

void requireSize(const ModelTensor &tensor, size_t elements, DataType type, size_t bytes)
{
	if (!sizeOf(type))
		fail(EINVAL, "{} is not a type of number", toString(type));
	if (bytes != elements * sizeOf(type))
		fail(EINVAL, "it is {}, which is {} values and not {}", toString(tensor.dims),
		     elements, static_cast<double>(bytes) / static_cast<double>(sizeOf(type)));
}

} // namespace

std::optional<size_t> firstInfinite(std::span<const Half> values)
{
	constexpr uint16_t exponent = 0x7c00;
	int16_t largest = 0;

	// With no early exit, so that it is vectorised.
	for (const Half value : values)
		largest = std::max(largest, static_cast<int16_t>(value.bits & exponent));
	if (largest != exponent)
		return {};

	const auto infinite = [](Half value) { return (value.bits & exponent) == exponent; };
	return std::ranges::find_if(values, infinite) - values.begin();
}

bool toHalves(const ModelTensor &tensor, DataType type, std::span<const std::byte> from,
	      std::span<Half> to)
{
	requireSize(tensor, to.size(), type, from.size());
	if (convertQuickly(tensor, type, from.data(), to) && !firstInfinite(to))
		return true;
	return convertEach(tensor, type, from.data(), to);
}

void fromHalves(const ModelTensor &tensor, std::span<Half> from, DataType type,
		std::span<std::byte> to)
{
	if (type != tensor.type && type != DataType::Float32 && type != DataType::Float16)
		fail(EINVAL, "it is {}, and can't be read as {}", toString(tensor.type),
		     toString(type));
	requireSize(tensor, from.size(), type, to.size());

	if (holdsIntegers(tensor.type))
		for (Half &value : from)
			value = Half::from(wholeOf(value, leastOf(tensor.type)));

	if (type == DataType::Float16) {
		std::copy_n(as_bytes(from).data(), to.size(), to.data());
	} else if (holdsIntegers(type)) {
		for (size_t i = 0; i < from.size(); i++)
			to[i] = static_cast<std::byte>(static_cast<int>(from[i].toFloat()));
	} else if (alignedForFloats(to.data())) {
		values::widenAll(from, reinterpret_cast<float *>(to.data()));
	} else {
		for (size_t i = 0; i < from.size(); i++) {
			const float value = from[i].toFloat();

			std::memcpy(&to[i * sizeof(value)], &value, sizeof(value));
		}
	}
}

} // namespace ane
