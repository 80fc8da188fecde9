// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/dense.h>

#include "support.h"

#include <algorithm>
#include <array>

namespace ane
{

namespace
{

struct TypeFacts {
	DataType type;
	const char *name;
	size_t size;
};

constexpr std::array<TypeFacts, 13> types{ {
	{ DataType::Float32, "float32", 4 },
	{ DataType::Uint8, "uint8", 1 },
	{ DataType::Int8, "int8", 1 },
	{ DataType::Uint16, "uint16", 2 },
	{ DataType::Int16, "int16", 2 },
	{ DataType::Int32, "int32", 4 },
	{ DataType::Int64, "int64", 8 },
	{ DataType::Bool, "bool", 1 },
	{ DataType::Float16, "float16", 2 },
	{ DataType::Float64, "float64", 8 },
	{ DataType::Uint32, "uint32", 4 },
	{ DataType::Uint64, "uint64", 8 },
	{ DataType::Bfloat16, "bfloat16", 2 },
} };

} // namespace

std::string toString(DataType type)
{
	const auto *found = std::ranges::find(types, type, &TypeFacts::type);

	return found != types.end() ? found->name
				    : fmt::format("ONNX type {}", static_cast<uint32_t>(type));
}

size_t sizeOf(DataType type)
{
	const auto *found = std::ranges::find(types, type, &TypeFacts::type);

	return found != types.end() ? found->size : 0;
}

std::string toString(const Dims &dims)
{
	std::string text;

	for (const int64_t size : dims)
		text += (text.empty() ? "" : "x") + (size < 0 ? "?" : std::to_string(size));
	return dims.empty() ? "scalar" : text;
}

int64_t elementsOf(const Dims &dims)
{
	constexpr int64_t most = int64_t{ 1 } << 48;
	int64_t count = 1;

	for (const int64_t size : dims) {
		if (size < 0)
			fail(EINVAL, "the shape {} has an axis of no fixed size", toString(dims));
		if (__builtin_mul_overflow(count, size, &count) || count > most)
			fail(E2BIG, "the shape {} has more than 2^48 elements", toString(dims));
	}
	return count;
}

std::string positionIn(const Dims &dims, uint64_t index)
{
	std::string text;

	for (auto axis = dims.rbegin(); axis != dims.rend(); ++axis) {
		const uint64_t size = std::max<int64_t>(*axis, 1);

		text = fmt::format("{}{}{}", index % size, text.empty() ? "" : ", ", text);
		index /= size;
	}
	return "(" + text + ")";
}

} // namespace ane
