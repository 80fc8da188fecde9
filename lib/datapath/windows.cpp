// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Convolutions and maxima. The result is cut into pieces, each a patch of pixels in some channels.
// For a piece, the inputs under the patch are copied out with their padding, one plane for each
// phase of the stride, and the rows of a plane run on as one line of positions. A tap is then the
// same offset at every position, and the positions between rows are computed and dropped.
#include "kernels.h"
#include "number.h"
#include "stages.h"

#include <atomic>
#include <cstring>

namespace ane::datapath
{

using enum Field;

namespace
{

/// Sized so that a piece's sums stay in the second cache, and the inputs and weights of one call
/// of a kernel in the first.
constexpr size_t patchPositions = 256;
constexpr size_t pieceOutputs = 128;
constexpr size_t batchTaps = 64;

/// Cuts @p total into parts of about equal size, and returns that size.
size_t evenPart(size_t total, size_t most, size_t unit = 1)
{
	return std::min(total, roundUp(divideUp(total, divideUp(total, most)), unit));
}

/// One direction of the image.
struct Axis {
	size_t in;
	size_t out;
	size_t kernel;
	size_t stride;
	size_t pad;

	/// The further positions of a phase that the last window covers.
	size_t halo() const { return (kernel - 1) / stride; }
	size_t phases() const { return std::min(kernel, stride); }
};

/// A part of an axis of the result.
struct Stretch {
	size_t first;
	size_t count;
};

/// Aligned for the widest vectors, and kept from piece to piece.
template <typename T>
class Room
{
public:
	T *get(size_t count)
	{
		constexpr size_t perLine = lineSize / sizeof(T);

		storage_.resize(std::max(storage_.size(), count + perLine));

		const auto address = std::bit_cast<uintptr_t>(storage_.data());
		return storage_.data() + -address % lineSize / sizeof(T);
	}

private:
	std::vector<T> storage_;
};

struct Workspace {
	Room<Half> halves;
	Room<double> inputs;
	Room<double> factors;
	Room<double> thresholds;
	Room<uint64_t> sums;
	Room<double> values;
};

class Sweep
{
public:
	Sweep(const Task &task, const Coefficients *coefficients, const OutputStage &finish,
	      const Tensor &source, Tensor &result);

	/// Returns whether a sum of finite products saturated.
	bool run(Workers &workers);

private:
	struct Piece {
		/// Its outputs all read the same input channels.
		size_t set;
		Stretch outputs;
		Stretch rows;
		Stretch columns;
		size_t positions;
	};

	void layOutPatches();
	Piece pieceAt(size_t index) const;
	size_t firstPlane(size_t set) const;
	void gatherRow(const Half *row, size_t start, size_t count, Half *to) const;
	const double *gather(const Piece &piece, size_t first, size_t count, Workspace &room) const;
	void sum(const Piece &piece, Workspace &room);
	void maximise(const Piece &piece, Workspace &room) const;
	void store(const Piece &piece, size_t output, const double *values, Workspace &room) const;
	bool overflowed(const Piece &piece, size_t output, const uint64_t *sums) const;
	bool isFinite(size_t set, size_t output, size_t row, size_t column) const;

	const Kernels &kernels_ = kernels();
	/// Null for a maximum.
	const Coefficients *coefficients_;
	const OutputStage &finish_;
	const Tensor &source_;
	Tensor &result_;

	Axis y_;
	Axis x_;
	uint32_t padMode_;
	size_t depth_;
	bool unicast_;
	bool upsampling_;
	size_t outputs_;

	size_t pieceOutputs_ = 0;
	size_t patchRows_ = 0;
	size_t patchColumns_ = 0;
	size_t pitch_ = 0;
	size_t planeSize_ = 0;
	/// Input channels that are gathered at once, and the offsets of all their taps.
	size_t batchDepth_ = 0;
	std::vector<uint32_t> offsets_;
	size_t mostTaps_ = 0;
	std::atomic<bool> saturated_ = false;
};

Sweep::Sweep(const Task &task, const Coefficients *coefficients, const OutputStage &finish,
	     const Tensor &source, Tensor &result)
	: coefficients_(coefficients), finish_(finish), source_(source),
	  result_(result), y_{ task.get(Hin), task.get(Hout), task.get(Kh), task.get(Sy),
			       task.get(Py) },
	  x_{ task.get(Win), task.get(Wout), task.get(Kw), task.get(Sx), task.get(Px) },
	  padMode_(task.get(PadMode)), depth_(geometry::windowDepth(task)),
	  unicast_(task.get(Unicast) || !coefficients), upsampling_(task.get(Ox) == 2),
	  outputs_(coefficients ? coefficients->outputs : 1)
{
	const auto pointwise = [](const Axis &axis) {
		return axis.kernel == 1 && axis.stride == 1 && !axis.pad && axis.in == axis.out;
	};

	if (pointwise(y_) && pointwise(x_) && !upsampling_) {
		x_.in = x_.out = y_.in * x_.in;
		y_.in = y_.out = 1;
	}
	layOutPatches();
	if (coefficients)
		mostTaps_ = mostTaps(kernels_.largest(coefficients->weights.values()));
}

void Sweep::layOutPatches()
{
	// With few outputs there is little to keep in the cache, and more to gain from fewer
	// pieces.
	const size_t positions = outputs_ < 16 ? 4 * patchPositions : patchPositions;
	const size_t phases = y_.phases() * x_.phases();

	patchColumns_ =
		evenPart(x_.out, y_.out == 1 ? patchPositions : positions / 2, 4 * positionUnit);
	pitch_ = patchColumns_ + x_.halo();
	patchRows_ = evenPart(y_.out, std::max<size_t>(positions / pitch_, 1));
	// Threads need several pieces, even of a small image.
	const bool small = y_.out * x_.out < 4 * patchPositions;
	pieceOutputs_ = evenPart(outputs_, small ? pieceOutputs / 2 : pieceOutputs, 16);
	// An odd number of lines spreads the planes over all sets of a cache.
	planeSize_ =
		(divideUp((patchRows_ + y_.halo()) * pitch_ + positionUnit - 1, positionUnit) | 1) *
		positionUnit;

	batchDepth_ = evenPart(depth_, divideUp(batchTaps, y_.kernel * x_.kernel));
	offsets_.reserve(batchDepth_ * y_.kernel * x_.kernel);
	for (size_t input = 0; input < batchDepth_; input++)
		for (size_t y = 0; y < y_.kernel; y++)
			for (size_t x = 0; x < x_.kernel; x++)
				offsets_.push_back((input * phases + y % y_.stride * x_.phases() +
						    x % x_.stride) *
							   planeSize_ +
						   y / y_.stride * pitch_ + x / x_.stride);
}

Sweep::Piece Sweep::pieceAt(size_t index) const
{
	const auto next = [&](size_t total, size_t part) {
		const size_t parts = divideUp(total, part);
		const size_t first = index % parts * part;

		index /= parts;
		return Stretch{ first, std::min(part, total - first) };
	};
	const Stretch columns = next(x_.out, patchColumns_);
	const Stretch rows = next(y_.out, patchRows_);
	const Stretch outputs = next(outputs_, pieceOutputs_);

	return { index, outputs, rows, columns,
		 roundUp((rows.count - 1) * pitch_ + columns.count, positionUnit) };
}

size_t Sweep::firstPlane(size_t set) const
{
	const size_t channels = result_.shape().c;

	return unicast_ ? set / channels * source_.shape().c + set % channels * depth_
			: set * source_.shape().c;
}

/// Takes every stride'th value from @p start on, which counts from the left of the padding.
void Sweep::gatherRow(const Half *row, size_t start, size_t count, Half *to) const
{
	const auto before = [&](size_t edge) {
		const size_t gap = edge - std::min(edge, start);

		return std::min(count, x_.stride == 1 ? gap : divideUp(gap, x_.stride));
	};
	const size_t begin = before(x_.pad);
	const size_t end = before(x_.pad + x_.in);

	if (x_.stride == 1 && begin < end)
		std::memcpy(to + begin, row + (start + begin - x_.pad),
			    (end - begin) * sizeof(Half));
	for (size_t i = begin; x_.stride != 1 && i < end; i++)
		to[i] = row[start + i * x_.stride - x_.pad];
	if (padMode_ == padNearest) {
		std::fill(to, to + begin, row[0]);
		std::fill(to + end, to + count, row[x_.in - 1]);
	}
}

const double *Sweep::gather(const Piece &piece, size_t first, size_t count, Workspace &room) const
{
	constexpr Half lowest{ 0x8000 | infinityBits };
	const size_t size = count * y_.phases() * x_.phases() * planeSize_;
	const size_t plane = firstPlane(piece.set) + first;
	Half *halves = room.halves.get(size);
	double *values = room.inputs.get(size);
	Half *to = halves;

	std::memset(halves, 0, size * sizeof(Half));
	if (padMode_ == padLowest)
		std::fill_n(halves, size, lowest);
	for (size_t input = 0; input < count; input++) {
		const Half *from = source_.plane(plane + input).data();

		for (size_t phaseY = 0; phaseY < y_.phases(); phaseY++) {
			for (size_t phaseX = 0; phaseX < x_.phases(); phaseX++, to += planeSize_) {
				for (size_t i = 0; i < piece.rows.count + y_.halo(); i++) {
					const size_t y =
						(piece.rows.first + i) * y_.stride + phaseY;
					const size_t inside =
						std::clamp(y, y_.pad, y_.pad + y_.in - 1);

					if (y == inside || padMode_ == padNearest)
						gatherRow(from + (inside - y_.pad) * x_.in,
							  piece.columns.first * x_.stride + phaseX,
							  piece.columns.count + x_.halo(),
							  to + i * pitch_);
				}
			}
		}
	}
	kernels_.widen({ halves, size }, values);
	return values;
}

void Sweep::store(const Piece &piece, size_t output, const double *values, Workspace &room) const
{
	const size_t plane = unicast_ ? piece.set : piece.set * outputs_ + output;
	Half *halves = room.halves.get(piece.positions);
	Half *to = result_.plane(plane).data();

	finish_({ values, piece.positions }, plane, halves);
	for (size_t i = 0; i < piece.rows.count; i++) {
		const size_t y = piece.rows.first + i;
		const Half *row = halves + i * pitch_;

		if (!upsampling_) {
			std::copy_n(row, piece.columns.count,
				    to + y * x_.out + piece.columns.first);
			continue;
		}
		for (size_t x = 0; x < piece.columns.count; x++)
			to[((2 * y + output / 2) * x_.out + piece.columns.first + x) * 2 +
			   output % 2] = row[x];
	}
}

bool Sweep::isFinite(size_t set, size_t output, size_t row, size_t column) const
{
	const size_t width = coefficients_->panelWidth;
	const Half *weight = &coefficients_->panel(set, output / width)[output % width];

	for (size_t input = 0; input < depth_; input++) {
		const std::span plane = source_.plane(firstPlane(set) + input);

		// Positions in the padding wrap around to large values.
		for (size_t i = 0, y = row * y_.stride - y_.pad; i < y_.kernel; i++, y++) {
			for (size_t j = 0, x = column * x_.stride - x_.pad; j < x_.kernel;
			     j++, x++, weight += width) {
				const Half value =
					y < y_.in && x < x_.in ? plane[y * x_.in + x] : Half{};

				// Zero times infinity is zero.
				if ((isInfinite(value) && weight->bits & 0x7fff) ||
				    (isInfinite(*weight) && value.bits & 0x7fff))
					return false;
			}
		}
	}
	return true;
}

/// Lanes that nobody uses may hold dirt, and their sums are no overflow.
bool Sweep::overflowed(const Piece &piece, size_t output, const uint64_t *sums) const
{
	for (size_t y = 0; y < piece.rows.count; y++)
		for (size_t x = 0; x < piece.columns.count; x++)
			if (saturates(sums[y * pitch_ + x]) &&
			    isFinite(piece.set, output, piece.rows.first + y,
				     piece.columns.first + x))
				return true;
	return false;
}

void Sweep::sum(const Piece &piece, Workspace &room)
{
	const size_t area = y_.kernel * x_.kernel;
	const size_t width = coefficients_->panelWidth;
	const size_t sumCount = roundUp(piece.outputs.count, width) * piece.positions;
	uint64_t *sums = room.sums.get(sumCount);
	double *factors = room.factors.get(offsets_.size() * width);
	double *thresholds = room.thresholds.get(offsets_.size() * width);

	std::fill_n(sums, sumCount, 0);
	for (size_t input = 0; input < depth_; input += batchDepth_) {
		const size_t depth = std::min(batchDepth_, depth_ - input);
		const size_t taps = depth * area;
		const double *values = gather(piece, input, depth, room);

		for (size_t output = 0; output < piece.outputs.count; output += width) {
			kernels_.prepare(
				coefficients_
					->panel(piece.set, (piece.outputs.first + output) / width)
					.subspan(input * area * width, taps * width),
				factors, thresholds);
			for (size_t tap = 0; tap < taps; tap += mostTaps_)
				kernels_.accumulate(
					{ values,
					  { &offsets_[tap], std::min(mostTaps_, taps - tap) },
					  piece.positions },
					{ factors + tap * width, thresholds + tap * width, width },
					sums + output * piece.positions);
		}
	}

	double *values = room.values.get(piece.positions);
	for (size_t i = 0; i < piece.outputs.count; i++, sums += piece.positions) {
		if (kernels_.settle({ sums, piece.positions }, values) && !saturated_ &&
		    overflowed(piece, piece.outputs.first + i, sums))
			saturated_ = true;
		store(piece, piece.outputs.first + i, values, room);
	}
}

void Sweep::maximise(const Piece &piece, Workspace &room) const
{
	double *best = room.values.get(piece.positions);

	std::fill_n(best, piece.positions, -infinityValue);
	for (size_t input = 0; input < depth_; input += batchDepth_) {
		const size_t depth = std::min(batchDepth_, depth_ - input);

		kernels_.maximise({ gather(piece, input, depth, room),
				    { offsets_.data(), depth * y_.kernel * x_.kernel },
				    piece.positions },
				  best);
	}
	store(piece, 0, best, room);
}

bool Sweep::run(Workers &workers)
{
	const size_t sets = size_t{ result_.shape().n } * (unicast_ ? result_.shape().c : 1);
	const size_t pieces = sets * divideUp(outputs_, pieceOutputs_) *
			      divideUp(y_.out, patchRows_) * divideUp(x_.out, patchColumns_);
	// Copying a value in or out takes about as long as 32 products.
	const uint64_t work =
		depth_ * (y_.kernel * x_.kernel * pieceOutputs_ + 32) + 32 * pieceOutputs_;

	workers.share(pieces, 20 * work * planeSize_, [&](size_t first, size_t end) {
		thread_local Workspace room;

		for (size_t index = first; index < end; index++) {
			if (coefficients_)
				sum(pieceAt(index), room);
			else
				maximise(pieceAt(index), room);
		}
	});
	return saturated_;
}

} // namespace

bool convolve(const Task &task, const Coefficients &coefficients, const OutputStage &finish,
	      const Tensor &source, Tensor &result, Workers &workers)
{
	return Sweep(task, &coefficients, finish, source, result).run(workers);
}

void takeMaxima(const Task &task, const OutputStage &finish, const Tensor &source, Tensor &result,
		Workers &workers)
{
	Sweep(task, nullptr, finish, source, result).run(workers);
}

} // namespace ane::datapath
