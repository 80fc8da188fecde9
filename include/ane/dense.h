// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/export.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace ane
{

/// The type of a model's tensor. The values are ONNX's, and a graph may hold others of ONNX's.
enum class DataType : uint32_t {
	Float32 = 1,
	Uint8 = 2,
	Int8 = 3,
	Uint16 = 4,
	Int16 = 5,
	Int32 = 6,
	Int64 = 7,
	Bool = 9,
	Float16 = 10,
	Float64 = 11,
	Uint32 = 12,
	Uint64 = 13,
	Bfloat16 = 16,
};

/// NumPy's name, such as "float32".
ANE_EXPORT std::string toString(DataType type);
/// Bytes in one element, or 0 for a type that is not listed above.
ANE_EXPORT size_t sizeOf(DataType type);

/// The sizes of a tensor's axes, outermost first. A scalar has none.
using Dims = std::vector<int64_t>;

/// Such as "1x3x224x224", or "scalar". A negative size is "?".
ANE_EXPORT std::string toString(const Dims &dims);
/// Throws E2BIG beyond 2^48, and EINVAL for a negative size.
ANE_EXPORT int64_t elementsOf(const Dims &dims);
/// Where the element with this row-major index is, such as "(0, 2, 5)".
ANE_EXPORT std::string positionIn(const Dims &dims, uint64_t index);

/// Row-major, little-endian values of any type.
struct DenseArray {
	DataType type = DataType::Float32;
	Dims dims;
	std::vector<std::byte> bytes;
};

} // namespace ane
