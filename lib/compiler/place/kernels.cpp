// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The accumulator rounds each product to 2^-16 and overflows at 32768, so small weights are scaled
// up by a power of two, and their sums down again.
#include "kernels.h"

#include "nearest_half.h"
#include "tables.h"

#include <algorithm>
#include <cmath>

namespace ane::compiler
{

namespace
{

constexpr float accumulatorLimit = 32000;
/// Scaling never makes a sum overflow if no input is larger than this, as no byte is.
constexpr float safeInput = 255;
/// Nor does it let a sum outgrow the length of its inputs by more than this.
constexpr float mostGain = 4;
/// Both the scale and its inverse stay normal halves.
constexpr int mostShift = 14;

struct Norms {
	float largest = 0;
	float sum = 0;
	float squares = 0;
};

Norms normsOf(std::span<const float> row)
{
	// Independent sums, so that the loop is vectorised.
	constexpr size_t lanes = 16;
	std::array<float, lanes> largest{}, sum{}, squares{};
	const auto add = [&](size_t lane, float value) {
		const float magnitude = std::abs(value);

		largest[lane] = largest[lane] < magnitude ? magnitude : largest[lane];
		sum[lane] += magnitude;
		squares[lane] += magnitude * magnitude;
	};
	Norms norms;
	size_t done = 0;

	for (; done + lanes <= row.size(); done += lanes)
		for (size_t lane = 0; lane < lanes; lane++)
			add(lane, row[done + lane]);
	for (; done < row.size(); done++)
		add(0, row[done]);
	for (size_t lane = 0; lane < lanes; lane++)
		norms = { std::max(norms.largest, largest[lane]), norms.sum + sum[lane],
			  norms.squares + squares[lane] };
	return norms;
}

float scaleFor(const Weights &weights)
{
	std::vector<float> row(weights.columns);
	float room = 1 << mostShift;
	float largest = 0;

	for (int64_t output = 0; output < weights.rows; output++) {
		const float bias = weights.biases.empty() ? 0 : std::abs(weights.biases[output]);

		weights.read(output, row);
		const Norms norms = normsOf(row);
		largest = std::max({ largest, norms.largest, bias });
		room = std::min({ room, mostGain / std::sqrt(norms.squares),
				  accumulatorLimit / (norms.sum * safeInput + bias) });
	}
	if (!(largest <= accumulatorLimit * (1 << mostShift)))
		fail(ERANGE, "a weight of {} is beyond float16, even when scaled", largest);
	return std::exp2(
		std::floor(std::log2(std::min(std::max(room, 1.0F), accumulatorLimit / largest))));
}

} // namespace

void narrow(std::span<const float> from, std::span<Half> into, float scale)
{
	for (size_t i = 0; i < from.size(); i++)
		into[i] = nearestHalf(from[i] * scale);
}

Scaled scaled(const Weights &weights, Columns columns, int64_t outputs, bool biased,
	      const Activation &activation)
{
	const float scale = scaleFor(weights);
	Scaled result{ {}, finishFor(activation, 1 / scale) };

	if (biased && !weights.biases.empty()) {
		result.kernel.biases.resize(outputs);
		narrow(weights.biases, result.kernel.biases, scale);
	}
	result.kernel.read = [&weights, scale,
			      columns = std::make_shared<const Columns>(std::move(columns))](
				     uint32_t output, std::span<Half> into) {
		thread_local std::vector<float> row;
		thread_local std::vector<Half> halves;

		if (output >= weights.rows) {
			std::ranges::fill(into, Half{});
			return;
		}
		row.resize(weights.columns);
		weights.read(output, row);
		if (columns->empty()) {
			narrow(row, into, scale);
			return;
		}
		halves.resize(row.size());
		narrow(row, halves, scale);
		std::ranges::transform(*columns, into.begin(), [](int32_t column) {
			return column < 0 ? Half{} : halves[column];
		});
	};
	return result;
}

} // namespace ane::compiler
