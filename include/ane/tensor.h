// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/half.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ane
{

struct Shape {
	uint32_t n = 1;
	uint32_t c = 1;
	uint32_t h = 1;
	uint32_t w = 1;

	size_t elements() const { return size_t{ n } * c * h * w; }
	bool operator==(const Shape &) const = default;
};

/// Such as "1x64x1x1".
std::string toString(const Shape &shape);

/// A dense tensor in ordinary memory, in N, C, H, W order.
struct Array {
	Shape shape;
	std::vector<Half> values;

	bool operator==(const Array &) const = default;
};

/// Where the engine keeps a tensor: element (n, c, h, w) is the half at byte
/// n * batchStride + c * planeStride + h * rowStride + 2 * w.
struct Layout {
	Shape shape;
	uint64_t batchStride = 0;
	uint64_t planeStride = 0;
	uint64_t rowStride = 0;

	/// The compiler's usual layout, with each row padded to 64 bytes.
	static Layout padded(const Shape &shape);

	/// Whether no dimension is 0, the strides are even, no elements overlap and size() is sane.
	bool valid() const;

	/// Bytes with padding.
	uint64_t size() const { return shape.n * batchStride; }

	bool operator==(const Layout &) const = default;
};

/// Writes exactly layout.size() bytes of @p tile, with the padding zeroed. Throws EINVAL unless the
/// layout is valid, @p dense has exactly its elements and @p tile is large enough.
void pack(const Layout &layout, std::span<const Half> dense, std::span<std::byte> tile);
void pack(const Layout &layout, std::span<const float> dense, std::span<std::byte> tile);

/// The reverse of pack(), with the same checks.
void unpack(const Layout &layout, std::span<const std::byte> tile, std::span<Half> dense);
void unpack(const Layout &layout, std::span<const std::byte> tile, std::span<float> dense);

} // namespace ane
