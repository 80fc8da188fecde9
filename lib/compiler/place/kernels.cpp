// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The accumulator rounds each product to 2^-16 and overflows at 32768, so small weights are scaled
// up by a power of two, and their sums down again.
#include "kernels.h"

#include "nearest_half.h"
#include "parallel.h"
#include "tables.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <utility>

namespace ane::compiler
{

namespace
{

constexpr float accumulatorLimit = 32000;
/// Scaling never makes a sum overflow if no input is larger than this, as no byte is.
constexpr float safeInput = 255;
/// Nor does it let a sum outgrow the length of its inputs by more than this.
constexpr float mostGain = 4;
/// Nor outgrow their mean by more than this, which is what binds an average.
constexpr float mostSteadyGain = 8;
/// Both the scale and its inverse stay normal halves.
constexpr int mostShift = 14;
/// The floats in a line of the CPU's cache.
constexpr size_t lanes = 16;

/// Of several runs of values, side by side so that loops are vectorised.
struct Norms {
	explicit Norms(size_t count) : largest(count), sum(count), squares(count), net(count) {}

	std::vector<float> largest;
	std::vector<float> sum;
	std::vector<float> squares;
	/// The sum with signs.
	std::vector<float> net;
};

/// Deals @p values out to the runs in turn.
ANE_WIDE_VECTORS void accumulate(Norms &norms, std::span<const float> values)
{
	float *__restrict largest = norms.largest.data();
	float *__restrict sum = norms.sum.data();
	float *__restrict squares = norms.squares.data();
	float *__restrict net = norms.net.data();

	for (size_t count = 0; !values.empty(); values = values.subspan(count)) {
		count = std::min(values.size(), norms.sum.size());
		for (size_t i = 0; i < count; i++) {
			const float magnitude = std::abs(values[i]);

			largest[i] = largest[i] < magnitude ? magnitude : largest[i];
			sum[i] += magnitude;
			squares[i] += magnitude * magnitude;
			net[i] += values[i];
		}
	}
}

ANE_WIDE_VECTORS void narrowAll(std::span<const float> from, std::span<Half> into, float scale,
				std::span<const float> factors)
{
	for (size_t i = 0; i < factors.size(); i++)
		into[i] = nearestHalf(from[i] * scale * factors[i]);
	for (size_t i = factors.size(); i < from.size(); i++)
		into[i] = nearestHalf(from[i] * scale);
}

/// Whether a column is what lies together in memory.
bool byColumn(const Weights &weights)
{
	return weights.rowStride == 1 && weights.columnStride > 1;
}

Weights transposed(const Weights &weights)
{
	return { weights.values,    weights.columns,      weights.rows,     weights.columnStride,
		 weights.rowStride, weights.columnScales, weights.rowScales };
}

/// Of each row.
Norms normsOf(const Weights &weights)
{
	Norms norms(weights.rows);

	if (byColumn(weights)) {
		const Weights columns = transposed(weights);
		std::vector<float> column(weights.rows);

		for (int64_t i = 0; i < columns.rows; i++) {
			columns.read(i, column);
			accumulate(norms, column);
		}
		return norms;
	}

	std::vector<float> row(weights.columns);
	Norms parts(std::min(row.size(), 2 * lanes));
	for (int64_t i = 0; i < weights.rows; i++) {
		weights.read(i, row);
		accumulate(parts, row);
		for (size_t lane = 0; lane < parts.sum.size(); lane++) {
			norms.largest[i] =
				std::max(norms.largest[i], std::exchange(parts.largest[lane], 0));
			norms.sum[i] += std::exchange(parts.sum[lane], 0);
			norms.squares[i] += std::exchange(parts.squares[lane], 0);
			norms.net[i] += std::exchange(parts.net[lane], 0);
		}
	}
	return norms;
}

/// Rows from @p first on, each @p pitch apart, of float weights that lie by column.
void readLanes(const Weights &weights, int64_t first, size_t count, size_t pitch, float *into)
{
	for (int64_t column = 0; column < weights.columns; column++) {
		const std::byte *from =
			&weights.values
				 .bytes[(first + column * weights.columnStride) * sizeof(float)];

		// Each column is in a page of its own, where the CPU would not look ahead.
		if (column + 8 < weights.columns)
			__builtin_prefetch(from + 8 * weights.columnStride * sizeof(float));
		for (size_t lane = 0; lane < count; lane++)
			std::memcpy(&into[lane * pitch + column], from + lane * sizeof(float),
				    sizeof(float));
	}
}

/// Gives rows as halves. Weights that lie by column are read for several rows at once.
class RowReader
{
public:
	RowReader(const Weights &weights, float scale) : weights_(&weights), scale_(scale) {}

	void read(int64_t row, std::span<Half> into) const
	{
		thread_local std::vector<float> floats;
		thread_local std::pair<uint64_t, int64_t> held;
		const Weights &weights = *weights_;
		const size_t count = weights.columns;

		if (!byColumn(weights) || weights.values.type != DataType::Float32) {
			held = {};
			floats.resize(std::max(floats.size(), count));
			weights.read(row, floats);
			narrow({ floats.data(), count }, into, scale_);
			return;
		}

		// Rows a power of two apart would fight for one set of the cache.
		const size_t pitch = count + lanes;
		const int64_t first = row - row % static_cast<int64_t>(lanes);
		if (std::exchange(held, { serial_, first }) != std::pair(serial_, first)) {
			floats.resize(std::max(floats.size(), lanes * pitch));
			readLanes(weights, first, std::min<size_t>(lanes, weights.rows - first),
				  pitch, floats.data());
		}
		narrow({ &floats[(row - first) * pitch], count }, into,
		       scale_ * (weights.rowScales.empty() ? 1 : weights.rowScales[row]),
		       weights.columnScales);
	}

private:
	static inline std::atomic<uint64_t> made;

	const Weights *weights_;
	float scale_;
	uint64_t serial_ = ++made;
};

} // namespace

void narrow(std::span<const float> from, std::span<Half> into, float scale,
	    std::span<const float> factors)
{
	narrowAll(from, into, scale, factors);
}

float scaleFor(const Weights &weights, float gain)
{
	const Norms norms = normsOf(weights);
	float room = 1 << mostShift;
	float largest = 0;

	for (int64_t row = 0; row < weights.rows; row++) {
		const float bias = weights.biases.empty() ? 0 : std::abs(weights.biases[row]);

		largest = std::max({ largest, norms.largest[row], bias });
		room = std::min({ room, mostGain / std::sqrt(norms.squares[row]),
				  mostSteadyGain / std::abs(norms.net[row]),
				  accumulatorLimit / (norms.sum[row] * safeInput + bias) });
	}
	room = std::min<float>(std::max(room, 1.0F) * gain, 1 << mostShift);
	return std::exp2(std::floor(std::log2(std::min(room, accumulatorLimit / largest))));
}

Scaled scaled(const Weights &weights, float scale, Columns columns, int64_t outputs, bool biased,
	      const Activation &activation)
{
	if (!(scale * (1 << mostShift) >= 1))
		fail(ERANGE, "its weights are beyond float16, even when scaled");

	Scaled result{ {}, finishFor(activation, 1 / scale) };
	if (biased && !weights.biases.empty()) {
		result.kernel.biases.resize(outputs);
		narrow(weights.biases, result.kernel.biases, scale);
	}
	result.kernel.read = [&weights, reader = RowReader(weights, scale),
			      columns = std::make_shared<const Columns>(std::move(columns))](
				     uint32_t output, std::span<Half> into) {
		thread_local std::vector<Half> halves;

		if (output >= weights.rows) {
			std::ranges::fill(into, Half{});
		} else if (columns->empty()) {
			reader.read(output, into);
		} else {
			halves.resize(weights.columns);
			reader.read(output, halves);
			std::ranges::transform(*columns, into.begin(), [](int32_t column) {
				return column < 0 ? Half{} : halves[column];
			});
		}
	};
	return result;
}

} // namespace ane::compiler
