// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "values.h"

#include "registers.h"
#include "support.h"

#include <algorithm>
#include <cmath>

#ifdef __aarch64__
#include <arm_neon.h>
#endif

namespace ane
{

namespace
{

std::string position(const Shape &shape, size_t index)
{
	const size_t row = index / shape.w;
	const size_t plane = row / shape.h;

	return fmt::format("({}, {}, {}, {})", plane / shape.c, plane % shape.c, row % shape.h,
			   index % shape.w);
}

float widen(Half value)
{
	return value.toFloat();
}

float widen(float value)
{
	return value;
}

bool isRefused(Half value)
{
	return (value.bits & 0x7fff) > 0x7c00;
}

bool isRefused(float value)
{
	const int32_t magnitude = std::bit_cast<int32_t>(value) & INT32_MAX;

	return (magnitude >= std::bit_cast<int32_t>(values::overflow)) &
	       (magnitude != std::bit_cast<int32_t>(INFINITY));
}

/// Drops the whole lines at the start of @p all if no value in them comes near being refused.
template <typename Value>
std::span<const Value> skipOrdinary(std::span<const Value> all)
{
#ifdef __aarch64__
	// A value's top byte holds its sign and the top of its exponent, and LD4 gathers those
	// bytes. The signed maximum finds the largest positive value, and the unsigned one the
	// largest negative one. This is assembly because compilers don't use the post-increment.
	constexpr bool halves = std::is_same_v<Value, Half>;
	// Infinite or NaN; and 32768 or more.
	constexpr int suspect = halves ? 0x7c : 0x47;
	const size_t lines = all.size_bytes() / lineSize;
	const Value *next = all.data();
	int8x16_t positive[2]{};
	uint8x16_t negative[2]{};

#pragma GCC unroll 16
	for (size_t left = lines; left; left--)
		asm("ld4 {v0.16b-v3.16b}, [%[next]], #64\n"
		    "smax %[p0].16b, %[p0].16b, v3.16b\n"
		    "umax %[n0].16b, %[n0].16b, v3.16b\n"
		    ".if %c[halves]\n"
		    "smax %[p1].16b, %[p1].16b, v1.16b\n"
		    "umax %[n1].16b, %[n1].16b, v1.16b\n"
		    ".endif"
		    : [next] "+r"(next), [p0] "+w"(positive[0]), [p1] "+w"(positive[1]),
		      [n0] "+w"(negative[0]), [n1] "+w"(negative[1])
		    : [halves] "i"(int{ halves })
		    : "v0", "v1", "v2", "v3", "memory");
	if (vmaxvq_s8(vmaxq_s8(positive[0], positive[1])) < suspect &&
	    vmaxvq_u8(vmaxq_u8(negative[0], negative[1])) < (0x80 | suspect))
		return all.subspan(lines * lineSize / sizeof(Value));
#endif
	return all;
}

template <typename Value>
void checkHalves(const Shape &shape, std::span<const Value> dense)
{
	unsigned refused = 0;

	// With no early exit, so that it is vectorised.
	for (const Value value : skipOrdinary(dense))
		refused |= isRefused(value);
	for (size_t i = 0; refused && i < dense.size(); i++)
		if (isRefused(dense[i]))
			values::refuse(shape, i, widen(dense[i]),
				       fmt::format("{}", widen(dense[i])));
}

template <typename Value>
void checkBytes(const Layout &layout, std::span<const Value> dense)
{
	const float least = layout.element == Element::Int8 ? -128 : 0;
	const float most = least + 255;

	for (size_t i = 0; i < dense.size(); i++) {
		const float value = widen(dense[i]);

		if (value < least || value > most || value != std::trunc(value))
			fail(EINVAL,
			     "the value at {} is {}, but the tensor is {} and holds whole numbers "
			     "from {} to {}",
			     position(layout.shape, i), value, toString(layout.element), least,
			     most);
	}
}

void requireCount(const Shape &shape, size_t count)
{
	if (count != shape.elements())
		fail(EINVAL, "a {} tensor has {} values, but {} were given", toString(shape),
		     shape.elements(), count);
}

template <typename Value>
void checkAny(const Layout &layout, std::span<const Value> dense)
{
	requireCount(layout.shape, dense.size());
	if (layout.element == Element::Half)
		checkHalves(layout.shape, dense);
	else
		checkBytes(layout, dense);
}

} // namespace

bool values::survives(double value, bool integer)
{
	if (integer)
		return Half::from(value).toFloat() == value;
	return !std::isfinite(value) || std::abs(value) < overflow;
}

void values::refuse(const Shape &shape, size_t index, double value, std::string_view text)
{
	refuse(position(shape, index), value, text);
}

void values::refuse(const std::string &where, double value, std::string_view text)
{
	if (std::isnan(value))
		fail(EINVAL, "the value at {} is NaN, which the engine would read as infinity",
		     where);
	if (std::abs(value) >= overflow)
		fail(EINVAL,
		     "the value at {} is {}, beyond float16's range of 65504; scale or clip it, or "
		     "in a mask make it infinite",
		     where, text);
	fail(EINVAL,
	     "the value at {} is the integer {}, which float16 would change to {}; give floats if "
	     "rounding is meant",
	     where, text, Half::from(value).toFloat());
}

void checkValues(const Layout &layout, std::span<const Half> dense)
{
	checkAny(layout, dense);
}

void checkValues(const Layout &layout, std::span<const float> dense)
{
	checkAny(layout, dense);
}

std::vector<Half> exactHalves(const Shape &shape, std::span<const double> integers)
{
	std::vector<Half> halves(integers.size());

	requireCount(shape, integers.size());
	for (size_t i = 0; i < integers.size(); i++) {
		if (!values::survives(integers[i], true))
			values::refuse(shape, i, integers[i], fmt::format("{}", integers[i]));
		halves[i] = Half::from(integers[i]);
	}
	return halves;
}

} // namespace ane
