// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/half.h>

#include <cstddef>
#include <span>

/// The loops in which the time goes. Each gives the bits that number.h defines, on any processor.
namespace ane::datapath
{

/// Windows are computed in multiples of this many positions, so their buffers are padded to it.
constexpr size_t positionUnit = 8;

/// At each position, a window covers values[position + offset] for each of the offsets.
struct Windows {
	const double *values;
	std::span<const uint32_t> offsets;
	size_t positions;
};

/// Weights as Kernels::prepare() leaves them: [tap][channel].
struct Factors {
	const double *factors;
	/// A product is dropped if the magnitude of its input is less.
	const double *thresholds;
	size_t channels;
};

/// The most taps that one call of Kernels::accumulate() takes, if no weight's magnitude has
/// greater bits than @p largest.
size_t mostTaps(uint16_t largest);

/// round((v + channelBias + bias) * scale), and then the ReLU.
struct Scaling {
	double channelBias = 0;
	double bias = 0;
	double scale = 1;
	bool relu = false;
};

/// (operation(a * firstScale, b * secondScale) * gain + bias) * scale, or its magnitude.
struct Elementwise {
	uint32_t operation = 0;
	double firstScale = 1;
	double secondScale = 1;
	double gain = 1;
	double bias = 0;
	double scale = 1;
	bool absolute = false;
};

struct Kernels {
	void (*widen)(std::span<const Half> from, double *to);
	void (*narrow)(std::span<const double> from, const Scaling &scaling, Half *to);
	/// The greatest of the bits, without the sign.
	uint16_t (*largest)(std::span<const Half> values);

	void (*prepare)(std::span<const Half> weights, double *factors, double *thresholds);
	/// Adds each accumulatorTerm() to sums[channel][position].
	void (*accumulate)(const Windows &windows, const Factors &weights, uint64_t *sums);
	/// Gives each accumulatorValue(), and returns whether any saturated.
	bool (*settle)(std::span<const uint64_t> sums, double *to);
	/// Raises each of @p best to the greatest value in its window.
	void (*maximise)(const Windows &windows, double *best);

	/// Replaces each a. With no @p b, it is @p constant throughout.
	void (*combine)(const Elementwise &how, std::span<double> a, const double *b,
			double constant);
	/// Takes a Reduction. The order of a sum is fixed.
	double (*reduce)(uint32_t reduction, double total, std::span<const double> values);

	/// to[column * toPitch + row] = from[row * fromPitch + column].
	void (*transpose)(const Half *from, size_t fromPitch, Half *to, size_t toPitch, size_t rows,
			  size_t columns);
};

/// For the best instruction set that this processor has.
const Kernels &kernels();

} // namespace ane::datapath
