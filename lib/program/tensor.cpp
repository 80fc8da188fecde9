// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/tensor.h>

#include "geometry.h"
#include "nearest_half.h"
#include "values.h"

#include <array>
#include <cstring>

#ifdef __aarch64__
#include <arm_neon.h>
#endif

namespace ane
{

namespace
{

constexpr uint64_t largestLayout = 1ULL << 40;

Half narrow(Half value)
{
	return value;
}

Half narrow(float value)
{
	return nearestHalf(value);
}

void loadElement(const std::byte *from, Half &to)
{
	std::memcpy(&to, from, sizeof(to));
}

void loadElement(const std::byte *from, float &to)
{
	Half value{};

	loadElement(from, value);
#ifdef __aarch64__
	to = std::bit_cast<__fp16>(value);
#else
	to = value.toFloat();
#endif
}

// The loops for arm64 are assembly because compilers don't use the post-increment of these
// instructions, and the saving pays for checking the values first.
void storeRow(const Half *from, std::byte *to, size_t count)
{
#ifdef __aarch64__
	constexpr size_t perLine = lineSize / sizeof(Half);

#pragma GCC unroll 8
	for (size_t left = count / perLine; left; left--)
		asm volatile("ld1 {v0.16b-v3.16b}, [%[from]], #64\n"
			     "st1 {v0.16b-v3.16b}, [%[to]], #64"
			     : [from] "+r"(from), [to] "+r"(to)
			     :
			     : "v0", "v1", "v2", "v3", "memory");
	count %= perLine;
#endif
	std::memcpy(to, from, count * sizeof(Half));
}

void storeRow(const float *from, std::byte *to, size_t count)
{
#ifdef __aarch64__
	constexpr size_t perLine = lineSize / sizeof(float);

#pragma GCC unroll 4
	for (size_t left = count / perLine; left; left--)
		asm volatile("ld1 {v0.4s-v3.4s}, [%[from]], #64\n"
			     "fcvtn v0.4h, v0.4s\n"
			     "fcvtn v2.4h, v2.4s\n"
			     "fcvtn2 v0.8h, v1.4s\n"
			     "fcvtn2 v2.8h, v3.4s\n"
			     "stp q0, q2, [%[to]], #32"
			     : [from] "+r"(from), [to] "+r"(to)
			     :
			     : "v0", "v1", "v2", "v3", "memory");
	count %= perLine;
#endif
	for (size_t i = 0; i < count; i++) {
		const Half value = narrow(from[i]);

		std::memcpy(to + i * sizeof(Half), &value, sizeof(Half));
	}
}

void loadRow(const std::byte *from, Half *to, size_t count)
{
	std::memcpy(to, from, count * sizeof(Half));
}

void loadRow(const std::byte *from, float *to, size_t count)
{
#ifdef __aarch64__
	for (; count >= 16; count -= 16, from += 32, to += 16) {
		float16x8_t low;
		float16x8_t high;

		std::memcpy(&low, from, sizeof(low));
		std::memcpy(&high, from + sizeof(low), sizeof(high));
		vst1q_f32(to, vcvt_f32_f16(vget_low_f16(low)));
		vst1q_f32(to + 4, vcvt_high_f32_f16(low));
		vst1q_f32(to + 8, vcvt_f32_f16(vget_low_f16(high)));
		vst1q_f32(to + 12, vcvt_high_f32_f16(high));
	}
#endif
	for (size_t i = 0; i < count; i++)
		loadElement(from + i * sizeof(Half), to[i]);
}

/// Evenly spaced rows, and the padding after the last row's own.
struct Run {
	uint64_t offset;
	size_t firstElement;
	size_t rows;
	uint64_t pitch;
	uint64_t gap;
};

/// Covers the layout with as few runs as its strides allow: one, for the compiler's layouts.
template <typename Visit>
void forEachRun(const Layout &layout, Visit &&visit)
{
	const Shape &shape = layout.shape;
	const uint64_t pitch = shape.h == 1 ? layout.planeStride : layout.rowStride;
	const uint64_t planeGap = layout.planeStride - shape.h * pitch;
	const uint64_t batchGap = layout.batchStride - shape.c * layout.planeStride;
	const size_t planes = planeGap ? 1 : shape.c;

	for (size_t n = 0; n < shape.n; n++)
		for (size_t c = 0; c < shape.c; c += planes)
			visit(Run{ n * layout.batchStride + c * layout.planeStride,
				   (n * shape.c + c) * shape.h * shape.w, planes * shape.h, pitch,
				   planeGap + (c + planes == shape.c ? batchGap : 0) });
}

void checkSizes(const Layout &layout, size_t elements, size_t bytes)
{
	if (!layout.valid())
		fail(EINVAL, "strides of {}, {} and {} bytes can't hold a {} tensor",
		     layout.batchStride, layout.planeStride, layout.rowStride,
		     toString(layout.shape));
	if (elements != layout.shape.elements())
		fail(EINVAL, "a {} tensor has {} values, but {} were given", toString(layout.shape),
		     layout.shape.elements(), elements);
	if (bytes < layout.size())
		fail(EINVAL, "a {} tensor needs {} bytes with its padding, but the buffer has {}",
		     toString(layout.shape), layout.size(), bytes);
}

/// One value in each line. Two calls of the C library for each would cost four times as much.
template <typename Value>
void packColumn(const Value *from, std::byte *to, size_t rows)
{
	using Quarter = uint16_t __attribute__((vector_size(16)));
	constexpr Quarter zeros{};

	for (const Value *end = from + rows; from != end; from++, to += lineSize) {
		const Quarter first{ narrow(*from).bits };

		std::memcpy(to, &first, 16);
		std::memcpy(to + 16, &zeros, 16);
		std::memcpy(to + 32, &zeros, 16);
		std::memcpy(to + 48, &zeros, 16);
	}
}

bool isPlanarHalves(const Layout &layout)
{
	return layout.element == Element::Half && layout.interleave == 1;
}

/// Calls @p visit with each element's index in the dense tensor and its offset in the tile.
template <typename Visit>
void forEachElement(const Layout &layout, Visit &&visit)
{
	const Shape &shape = layout.shape;
	const uint64_t step = layout.columnStride();
	size_t index = 0;

	for (size_t row = 0; row < shape.elements() / shape.w; row++) {
		const size_t plane = row / shape.h;
		const uint64_t start =
			layout.offsetOf(plane / shape.c, plane % shape.c, row % shape.h, 0);

		for (size_t w = 0; w < shape.w; w++)
			visit(index++, start + w * step);
	}
}

template <typename Value>
void packEach(const Layout &layout, std::span<const Value> dense, std::span<std::byte> tile)
{
	std::memset(tile.data(), 0, layout.size());
	forEachElement(layout, [&](size_t index, uint64_t offset) {
		const Half value = narrow(dense[index]);

		if (layout.element == Element::Half)
			std::memcpy(&tile[offset], &value, sizeof(value));
		else
			tile[offset] = static_cast<std::byte>(static_cast<int>(value.toFloat()));
	});
}

template <typename Value>
void unpackEach(const Layout &layout, std::span<const std::byte> tile, std::span<Value> dense)
{
	forEachElement(layout, [&](size_t index, uint64_t offset) {
		if (layout.element == Element::Half) {
			loadElement(&tile[offset], dense[index]);
			return;
		}

		const Half value = Half::from(layout.element == Element::Int8
						      ? std::to_integer<int8_t>(tile[offset])
						      : std::to_integer<uint8_t>(tile[offset]));
		loadElement(as_bytes(std::span(&value, 1)).data(), dense[index]);
	});
}

template <typename Value>
void packAny(const Layout &layout, std::span<const Value> dense, std::span<std::byte> tile,
	     Values values)
{
	checkSizes(layout, dense.size(), tile.size());
	if (values == Values::Checked || layout.element != Element::Half)
		checkValues(layout, dense);
	if (!isPlanarHalves(layout)) {
		packEach(layout, dense, tile);
		return;
	}

	const size_t width = layout.shape.w;
	const size_t used = width * sizeof(Half);

	forEachRun(layout, [&](const Run &run) {
		const Value *from = dense.data() + run.firstElement;
		std::byte *to = tile.data() + run.offset;

		if (run.pitch == used) {
			storeRow(from, to, run.rows * width);
		} else if (width == 1 && run.pitch == lineSize) {
			packColumn(from, to, run.rows);
		} else {
			for (size_t row = 0; row < run.rows; row++) {
				storeRow(from + row * width, to + row * run.pitch, width);
				std::memset(to + row * run.pitch + used, 0, run.pitch - used);
			}
		}
		std::memset(to + run.rows * run.pitch, 0, run.gap);
	});
}

template <typename Value>
void unpackAny(const Layout &layout, std::span<const std::byte> tile, std::span<Value> dense)
{
	checkSizes(layout, dense.size(), tile.size());
	if (!isPlanarHalves(layout)) {
		unpackEach(layout, tile, dense);
		return;
	}

	const size_t width = layout.shape.w;

	forEachRun(layout, [&](const Run &run) {
		const std::byte *from = tile.data() + run.offset;
		Value *to = dense.data() + run.firstElement;

		if (run.pitch == width * sizeof(Half)) {
			loadRow(from, to, run.rows * width);
		} else if (width == 1) {
			for (size_t row = 0; row < run.rows; row++)
				loadElement(from + row * run.pitch, to[row]);
		} else {
			for (size_t row = 0; row < run.rows; row++)
				loadRow(from + row * run.pitch, to + row * width, width);
		}
	});
}

} // namespace

void values::narrowAll(const float *from, std::span<Half> to)
{
	storeRow(from, as_writable_bytes(to).data(), to.size());
}

void values::widenAll(std::span<const Half> from, float *to)
{
	loadRow(as_bytes(from).data(), to, from.size());
}

std::string toString(Element element)
{
	return element == Element::Half ? "float16" : element == Element::Int8 ? "int8" : "uint8";
}

Layout Layout::padded(const Shape &shape)
{
	const geometry::Strides strides = geometry::paddedStrides(shape);

	return { shape, strides.group, strides.channel, strides.row };
}

bool Layout::valid() const
{
	if (!interleave)
		return false;

	const std::array<uint64_t, 5> strides{ largestLayout, batchStride, planeStride, rowStride,
					       columnStride() };
	const std::array<uint64_t, 4> counts{ shape.n, divideUp(shape.c, interleave), shape.h,
					      shape.w };

	for (size_t i = 0; i < counts.size(); i++)
		if (!counts[i] || strides[i] % elementSize() ||
		    strides[i + 1] > strides[i] / counts[i])
			return false;
	return true;
}

void pack(const Layout &layout, std::span<const Half> dense, std::span<std::byte> tile,
	  Values values)
{
	packAny(layout, dense, tile, values);
}

void pack(const Layout &layout, std::span<const float> dense, std::span<std::byte> tile)
{
	packAny(layout, dense, tile, Values::Checked);
}

void unpack(const Layout &layout, std::span<const std::byte> tile, std::span<Half> dense)
{
	unpackAny(layout, tile, dense);
}

void unpack(const Layout &layout, std::span<const std::byte> tile, std::span<float> dense)
{
	unpackAny(layout, tile, dense);
}

} // namespace ane
