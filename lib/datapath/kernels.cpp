// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Compiled once for each instruction set. Plain loops are left to the compiler to vectorise.
#include "kernels.h"

#include "number.h"
#include "registers.h"
#include "targets.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ane::datapath::HWY_NAMESPACE
{
namespace
{

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::CappedTag<double, positionUnit>;
using Vector = hn::Vec<Doubles>;
constexpr size_t lanes = hn::MaxLanes(Doubles());
/// The accumulators of a block, with its inputs and their magnitudes, fill the registers.
constexpr size_t blockChannels = 4;
constexpr size_t blockVectors = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 2 : 4;

/// Highway's fallback has one lane, and its conversions of halves know no infinity.
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
size_t widenVectors(std::span<const Half>, double *)
{
	return 0;
}

size_t narrowVectors(std::span<const double>, const Scaling &, Half *)
{
	return 0;
}
#else
/// These two return how many values they took.
size_t widenVectors(std::span<const Half> from, double *to)
{
	const Doubles d;
	const hn::Repartition<float, Doubles> f;
	const hn::Half<decltype(f)> part;
	const hn::Rebind<int16_t, decltype(f)> s;
	const hn::Rebind<hwy::float16_t, decltype(f)> h;
	const auto infinity = hn::Set(s, infinityBits);
	size_t i = 0;

	for (; i + 2 * lanes <= from.size(); i += 2 * lanes) {
		const auto raw = hn::LoadU(s, reinterpret_cast<const int16_t *>(&from[i]));
		const auto isNan = hn::Gt(hn::And(raw, hn::Set(s, INT16_MAX)), infinity);
		const auto wide =
			hn::PromoteTo(f, hn::BitCast(h, hn::IfThenElse(isNan, infinity, raw)));
		const auto value =
			hn::Clamp(wide, hn::Set(f, -infinityValue), hn::Set(f, infinityValue));

		hn::StoreU(hn::PromoteTo(d, hn::LowerHalf(part, value)), d, to + i);
		hn::StoreU(hn::PromoteTo(d, hn::UpperHalf(part, value)), d, to + i + lanes);
	}
	return i;
}

/// Gives a value that converts to a half exactly, or to infinity.
HWY_INLINE Vector roundAsHalf(Vector value)
{
	const Doubles d;
	const hn::RebindToUnsigned<Doubles> u;
	const Vector power = hn::And(value, hn::BitCast(d, hn::Set(u, 0x7ffULL << 52)));
	// Doubles of this size lie as far apart as halves of the value's.
	const Vector large = hn::Mul(hn::Max(power, hn::Set(d, 0x1p-14)), hn::Set(d, 0x1.8p42));
	// With its last bit set, no value is a tie.
	const Vector odd = hn::Or(value, hn::BitCast(d, hn::Set(u, 1)));

	return hn::Sub(hn::Add(odd, large), large);
}

size_t narrowVectors(std::span<const double> from, const Scaling &scaling, Half *to)
{
	const Doubles d;
	const hn::Repartition<float, Doubles> f;
	const hn::Half<decltype(f)> part;
	const hn::Rebind<int16_t, decltype(f)> s;
	const hn::Rebind<hwy::float16_t, decltype(f)> h;
	const Vector channelBias = hn::Set(d, scaling.channelBias);
	const Vector bias = hn::Set(d, scaling.bias);
	const Vector scale = hn::Set(d, scaling.scale);
	const auto least = hn::Set(s, scaling.relu ? 0 : INT16_MIN);
	size_t i = 0;

	for (; i + 2 * lanes <= from.size(); i += 2 * lanes) {
		const Vector low = hn::Add(hn::Add(hn::LoadU(d, &from[i]), channelBias), bias);
		const Vector high =
			hn::Add(hn::Add(hn::LoadU(d, &from[i + lanes]), channelBias), bias);
		const auto both =
			hn::Combine(f, hn::DemoteTo(part, roundAsHalf(hn::Mul(high, scale))),
				    hn::DemoteTo(part, roundAsHalf(hn::Mul(low, scale))));

		hn::StoreU(hn::Max(hn::BitCast(s, hn::DemoteTo(h, both)), least), s,
			   reinterpret_cast<int16_t *>(to + i));
	}
	return i;
}
#endif

void widen(std::span<const Half> from, double *to)
{
	for (size_t i = widenVectors(from, to); i < from.size(); i++)
		to[i] = valueOf(from[i]);
}

void narrow(std::span<const double> from, const Scaling &how, Half *to)
{
	for (size_t i = narrowVectors(from, how, to); i < from.size(); i++) {
		const Half half = roundToHalf((from[i] + how.channelBias + how.bias) * how.scale);

		to[i] = how.relu && half.bits & 0x8000 ? Half{} : half;
	}
}

uint16_t largest(std::span<const Half> values)
{
	const hn::ScalableTag<int16_t> s;
	auto most = hn::Zero(s);
	std::array<int16_t, hn::MaxLanes(s)> each{};
	size_t i = 0;

	for (; i + each.size() <= values.size(); i += each.size())
		most = hn::Max(most,
			       hn::And(hn::LoadU(s, reinterpret_cast<const int16_t *>(&values[i])),
				       hn::Set(s, INT16_MAX)));
	hn::StoreU(most, s, each.data());

	int result = std::ranges::max(each);
	for (; i < values.size(); i++)
		result = std::max(result, values[i].bits & INT16_MAX);
	return result;
}

/// A factor counts in the accumulator's units, and is a trifle too large. That turns each tie away
/// from zero and moves no other product, for those have 22 bits and are at most 2^48.
void prepare(std::span<const Half> weights, double *HWY_RESTRICT factors,
	     double *HWY_RESTRICT thresholds)
{
	constexpr uint64_t exponentBits = 0x7ffULL << 52;

	widen(weights, factors);
	for (size_t i = 0; i < weights.size(); i++) {
		const auto power =
			std::bit_cast<double>(std::bit_cast<uint64_t>(factors[i]) & exponentBits);
		const double normal = power > 0x1p-14 ? power : 0x1p-14;
		// This is 2^-16 / normal. From 2^-2 on, even subnormal inputs are kept.
		const uint64_t threshold =
			((2 * 1023ULL - 16) << 52) - std::bit_cast<uint64_t>(normal);

		thresholds[i] =
			std::bit_cast<double>(threshold & -static_cast<uint64_t>(power < 0x1p-2));
		factors[i] *= 0x1p16 + 0x1p-35;
	}
}

HWY_INLINE Vector addProduct(Vector sum, Vector x, Vector factor, hn::Mask<Doubles> kept)
{
	// With AVX-512 this is one masked instruction.
	if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3)
		return hn::IfThenElse(kept, hn::MulAdd(x, factor, sum), sum);
	else
		return hn::MulAdd(hn::IfThenElseZero(kept, x), factor, sum);
}

/// Doubles near wholeNumbers lie 1 apart, so adding a product to one rounds it as the engine does.
template <size_t channels, size_t vectors>
HWY_INLINE void accumulateBlock(const Windows &windows, size_t position, const Factors &weights,
				size_t channel, uint64_t *sums)
{
	const Doubles d;
	const hn::RebindToUnsigned<Doubles> u;
	const double *values = windows.values + position;
	const double *factors = weights.factors + channel;
	const double *thresholds = weights.thresholds + channel;
	const size_t pitch = weights.channels;
	const size_t positions = windows.positions;
	Vector totals[channels][vectors];

	for (size_t c = 0; c < channels; c++)
		for (size_t v = 0; v < vectors; v++)
			totals[c][v] = hn::Set(d, wholeNumbers);
	for (const uint32_t offset : windows.offsets) {
		Vector x[vectors];

		for (size_t v = 0; v < vectors; v++)
			x[v] = hn::LoadU(d, values + offset + v * lanes);
		for (size_t c = 0; c < channels; c++) {
			const Vector factor = hn::Set(d, factors[c]);
			const Vector threshold = hn::Set(d, thresholds[c]);

			for (size_t v = 0; v < vectors; v++)
				totals[c][v] = addProduct(totals[c][v], x[v], factor,
							  hn::Ge(hn::Abs(x[v]), threshold));
		}
		factors += pitch;
		thresholds += pitch;
	}
	for (size_t c = 0; c < channels; c++) {
		for (size_t v = 0; v < vectors; v++) {
			uint64_t *to = sums + (channel + c) * positions + position + v * lanes;
			const auto terms = hn::Sub(hn::BitCast(u, totals[c][v]),
						   hn::BitCast(u, hn::Set(d, wholeNumbers)));

			hn::StoreU(hn::Add(hn::LoadU(u, to), terms), u, to);
		}
	}
}

template <size_t vectors>
HWY_NOINLINE void accumulateColumn(const Windows &windows, size_t position, const Factors &weights,
				   uint64_t *sums)
{
	size_t channel = 0;

	for (; channel + blockChannels <= weights.channels; channel += blockChannels)
		accumulateBlock<blockChannels, vectors>(windows, position, weights, channel, sums);
	for (; channel < weights.channels; channel++)
		accumulateBlock<1, vectors>(windows, position, weights, channel, sums);
}

void accumulate(const Windows &windows, const Factors &weights, uint64_t *sums)
{
	size_t position = 0;

	for (; position + blockVectors * lanes <= windows.positions;
	     position += blockVectors * lanes)
		accumulateColumn<blockVectors>(windows, position, weights, sums);
	for (; position + 2 * lanes <= windows.positions; position += 2 * lanes)
		accumulateColumn<2>(windows, position, weights, sums);
	if (position < windows.positions)
		accumulateColumn<1>(windows, position, weights, sums);
}

bool settle(std::span<const uint64_t> sums, double *to)
{
	uint64_t beyond = 0;

	for (size_t i = 0; i < sums.size(); i++) {
		const uint64_t saturated = -static_cast<uint64_t>(saturates(sums[i]));
		const uint64_t infinite = (1ULL << 32) - (sums[i] >> 63 << 33);
		const uint64_t units = (sums[i] & ~saturated) | (infinite & saturated);

		to[i] = (std::bit_cast<double>(std::bit_cast<uint64_t>(wholeNumbers) + units) -
			 wholeNumbers) *
			0x1p-16;
		beyond |= saturated;
	}
	return beyond;
}

void maximise(const Windows &windows, double *best)
{
	const Doubles d;

	for (size_t position = 0; position < windows.positions; position += lanes) {
		Vector most = hn::LoadU(d, best + position);

		for (const uint32_t offset : windows.offsets)
			most = hn::Max(most, hn::LoadU(d, windows.values + position + offset));
		hn::StoreU(most, d, best + position);
	}
}

template <uint32_t operation>
HWY_INLINE double operate(double a, double b)
{
	if constexpr (operation == OpAdd)
		return a + b;
	else if constexpr (operation == OpMultiply)
		return a * b;
	else if constexpr (operation == OpMaximum)
		return a > b ? a : b;
	else if constexpr (operation == OpMinimum)
		return a < b ? a : b;
	else
		return (a + b) * (a + b);
}

template <uint32_t operation, bool repeated>
void combineWith(Elementwise how, std::span<double> a, const double *HWY_RESTRICT b,
		 double constant)
{
	const uint64_t kept = how.absolute ? INT64_MAX : UINT64_MAX;

	for (size_t i = 0; i < a.size(); i++) {
		const double value = operate<operation>(
			a[i] * how.firstScale, (repeated ? constant : b[i]) * how.secondScale);

		a[i] = std::bit_cast<double>(
			std::bit_cast<uint64_t>((value * how.gain + how.bias) * how.scale) & kept);
	}
}

template <bool repeated>
constexpr std::array combiners{ combineWith<OpAdd, repeated>, combineWith<OpMultiply, repeated>,
				combineWith<OpMaximum, repeated>, combineWith<OpMinimum, repeated>,
				combineWith<OpSumSquare, repeated> };

void combine(const Elementwise &how, std::span<double> a, const double *b, double constant)
{
	(b ? combiners<false> : combiners<true>).at(how.operation)(how, a, b, constant);
}

template <uint32_t operation>
double reduceWith(double total, std::span<const double> values)
{
	constexpr size_t strands = 16;
	std::array<double, strands> parts{};
	size_t i = 0;

	if (values.size() >= strands) {
		std::copy_n(values.begin(), strands, parts.begin());
		for (i = strands; i + strands <= values.size(); i += strands) {
#pragma GCC unroll 1
			for (size_t strand = 0; strand < strands; strand++)
				parts[strand] =
					operate<operation>(parts[strand], values[i + strand]);
		}
		for (const double part : parts)
			total = operate<operation>(total, part);
	}
	for (; i < values.size(); i++)
		total = operate<operation>(total, values[i]);
	return total;
}

double reduce(uint32_t reduction, double total, std::span<const double> values)
{
	return reduction == ReduceSum       ? reduceWith<OpAdd>(total, values)
	       : reduction == ReduceMaximum ? reduceWith<OpMaximum>(total, values)
					    : reduceWith<OpMinimum>(total, values);
}

constexpr size_t square = 8;

HWY_INLINE void transposePlainly(const Half *from, size_t fromPitch, Half *to, size_t toPitch,
				 size_t rows, size_t columns)
{
	for (size_t column = 0; column < columns; column++)
		for (size_t row = 0; row < rows; row++)
			to[column * toPitch + row] = from[row * fromPitch + column];
}

HWY_INLINE void transposeSquare(const Half *from, size_t fromPitch, Half *to, size_t toPitch)
{
#if HWY_TARGET == HWY_SCALAR
	transposePlainly(from, fromPitch, to, toPitch, square, square);
#else
	const hn::Full128<uint16_t> d;
	hn::Vec<decltype(d)> rows[square];
	hn::Vec<decltype(d)> mixed[square];

	for (size_t row = 0; row < square; row++)
		rows[row] = hn::LoadU(d, &from[row * fromPitch].bits);
	// Three perfect shuffles.
	for (size_t size = 1; size < square; size *= 2) {
		for (size_t row = 0; row < square / 2; row++) {
			mixed[2 * row] = hn::InterleaveLower(d, rows[row], rows[row + square / 2]);
			mixed[2 * row + 1] =
				hn::InterleaveUpper(d, rows[row], rows[row + square / 2]);
		}
		for (size_t row = 0; row < square; row++)
			rows[row] = mixed[row];
	}
	for (size_t row = 0; row < square; row++)
		hn::StoreU(rows[row], d, &to[row * toPitch].bits);
#endif
}

void transpose(const Half *from, size_t fromPitch, Half *to, size_t toPitch, size_t rows,
	       size_t columns)
{
	// A band's part of each row of the result is a cache line or two.
	constexpr size_t band = 64;
	const size_t wholeRows = rows / square * square;
	const size_t wholeColumns = columns / square * square;

	for (size_t top = 0; top < wholeRows; top += band)
		for (size_t column = 0; column < wholeColumns; column += square)
			for (size_t row = top; row < std::min(top + band, wholeRows); row += square)
				transposeSquare(from + row * fromPitch + column, fromPitch,
						to + column * toPitch + row, toPitch);
	if (wholeColumns < columns)
		transposePlainly(from + wholeColumns, fromPitch, to + wholeColumns * toPitch,
				 toPitch, wholeRows, columns - wholeColumns);
	if (wholeRows < rows)
		transposePlainly(from + wholeRows * fromPitch, fromPitch, to + wholeRows, toPitch,
				 rows - wholeRows, columns);
}

const Kernels *allKernels()
{
	static constexpr Kernels all{ widen,  narrow,   largest, prepare, accumulate,
				      settle, maximise, combine, reduce,  transpose };

	return &all;
}

} // namespace
} // namespace ane::datapath::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ane::datapath
{

HWY_EXPORT(allKernels);

const Kernels &kernels()
{
	return *HWY_DYNAMIC_DISPATCH(allKernels)();
}

size_t mostTaps(uint16_t largest)
{
	// A sum must stay within 2^51 units of wholeNumbers, though every input be infinite.
	return static_cast<size_t>(0x1p19F / std::max(valueOf(Half{ largest }), 1.0F)) - 1;
}

} // namespace ane::datapath
#endif
