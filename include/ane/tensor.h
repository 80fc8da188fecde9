// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/half.h>
#include <ane/shape.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ane
{

/// A dense tensor in ordinary memory, in N, C, H, W order.
struct Array {
	Shape shape;
	std::vector<Half> values;

	bool operator==(const Array &) const = default;
};

/// What a tensor holds in the engine's memory. Every value of each type is also a half.
enum class Element : uint32_t {
	Half,
	Int8,
	Uint8,
};

/// NumPy's name: "float16", "int8" or "uint8".
ANE_EXPORT std::string toString(Element element);

/// Where the engine keeps a tensor. For planar halves, element (n, c, h, w) is at byte
/// n * batchStride + c * planeStride + h * rowStride + 2 * w; offsetOf() covers the rest.
struct Layout {
	Shape shape;
	uint64_t batchStride = 0;
	uint64_t planeStride = 0;
	uint64_t rowStride = 0;
	Element element = Element::Half;
	/// The channels that lie side by side in one plane.
	uint32_t interleave = 1;

	/// The compiler's usual layout, with each row padded to 64 bytes.
	ANE_EXPORT static Layout padded(const Shape &shape);

	/// Whether no dimension is 0, the strides are whole elements, no elements overlap and
	/// size() is sane.
	ANE_EXPORT bool valid() const;

	uint64_t elementSize() const { return element == Element::Half ? sizeof(Half) : 1; }
	uint64_t columnStride() const { return elementSize() * interleave; }
	uint64_t offsetOf(uint64_t n, uint64_t c, uint64_t h, uint64_t w) const
	{
		return n * batchStride + c / interleave * planeStride + h * rowStride +
		       w * columnStride() + c % interleave * elementSize();
	}

	/// Bytes with padding.
	uint64_t size() const { return shape.n * batchStride; }

	bool operator==(const Layout &) const = default;
};

/// Raw halves go into a float16 tensor bit for bit, NaN included.
enum class Values {
	Checked,
	Raw,
};

/// Throws EINVAL, with the index and the value, at the first that the tensor can't hold: a NaN,
/// which the engine would read as infinity; a finite value beyond float16's range; or, for one-byte
/// elements, anything but a whole number within their range. Infinities pass, and floats may round.
ANE_EXPORT void checkValues(const Layout &layout, std::span<const Half> dense);
ANE_EXPORT void checkValues(const Layout &layout, std::span<const float> dense);

/// Throws EINVAL likewise at the first integer that float16 would change.
ANE_EXPORT std::vector<Half> exactHalves(const Shape &shape, std::span<const double> integers);

/// Writes exactly layout.size() bytes of @p tile, with the padding zeroed. Writes nothing and
/// throws EINVAL unless the layout is valid, @p dense has exactly its elements, they pass
/// checkValues() and @p tile is large enough.
ANE_EXPORT void pack(const Layout &layout, std::span<const Half> dense, std::span<std::byte> tile,
		     Values values = Values::Checked);
ANE_EXPORT void pack(const Layout &layout, std::span<const float> dense, std::span<std::byte> tile);

/// The reverse of pack(), with the same checks of sizes.
ANE_EXPORT void unpack(const Layout &layout, std::span<const std::byte> tile,
		       std::span<Half> dense);
ANE_EXPORT void unpack(const Layout &layout, std::span<const std::byte> tile,
		       std::span<float> dense);

} // namespace ane
