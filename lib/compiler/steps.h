// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "layers.h"
#include "streams.h"

/// Work on blocks of memory. A step takes any size, but for the limits that it states.
namespace ane::compiler
{

using BufferId = uint32_t;

/// Halves: element (n, c, h, w) is at offset + n * batch + c * plane + h * row + 2 * w. All four
/// are multiples of 64, and need not relate to the shape or to each other. The stride of an axis
/// of size 1 means nothing. Only batch may be 0, and only in a source.
///
/// A step may fill each row of its result up to a whole line. As matrices, a block is n * c of
/// them, with h rows and w columns.
struct Block {
	BufferId buffer = 0;
	uint64_t offset = 0;
	Shape shape;
	uint64_t batch = 0;
	uint64_t plane = 0;
	uint64_t row = 0;
};

/// What the neural engines do to a result: scale it, and then apply a ReLU or a table.
struct Finish {
	Half scale{ halfOne };
	bool relu = false;
	std::optional<isa::TableWords> table{};
};

/// Weights as a step takes them, made only when they are packed.
struct Kernel {
	/// Fills in all the weights of an output channel. It outlives the step.
	std::function<void(uint32_t output, std::span<Half> into)> read;
	/// Empty, or one for each output.
	std::vector<Half> biases{};
};

/// The fewest rows that a task may turn into columns.
constexpr uint32_t leastTurnedRows = 128;
/// A linear step writes its outputs in multiples of this, and the further ones have no weights.
constexpr uint32_t linearOutputUnit = 128;
/// The longest sums of a linear step, and of a product.
constexpr uint32_t mostLinearInputs = 4032;
constexpr uint32_t mostProductTerms = 4096;
/// The longest row that a task takes. It limits the steps that work along rows.
constexpr uint32_t widestRow = 16384;

namespace step
{

struct Copy {
	Block x, y;
	Finish finish{};
};

/// Transposes matrices of leastTurnedRows or more, and changes no value.
struct Turn {
	Block x, y;
};

/// Only if fits(). A row of weights is [channel of the group][ky][kx].
struct Convolve {
	Block x, y;
	uint32_t groups = 1;
	uint32_t kernelHeight = 1, kernelWidth = 1;
	uint32_t stride = 1;
	uint32_t padTop = 0, padLeft = 0;
	Kernel kernel{};
	Finish finish{};
};

/// y = x * kernel', on matrices of leastTurnedRows or more. The rows of x may overlap.
struct Linear {
	Block x, y;
	Kernel kernel{};
	Finish finish{};
};

/// y = scale * a * b, on matrices. Here plane may be 0 too.
struct Product {
	Block a, b, y;
	Half scale{ halfOne };
};

/// Only if fits(). y = softmax(scale * q * k') * v, on matrices. Here plane may be 0 too.
struct Attention {
	Block q, k, v, y;
	Half scale{ halfOne };
	/// A power of two, by which the probabilities are multiplied and the result divided.
	Half gain{ halfOne };
};

/// Along each row, and then times the gain.
struct Softmax {
	Block x, y;
	Half gain{ halfOne };
};

/// (x - mean) / sqrt(variance + epsilon), along each row.
struct Normalise {
	Block x, y;
	Half epsilon{};
};

/// Only if fits(). Over h and w, which are 1 in y.
struct Reduce {
	Block x, y;
	bool maximum = false;
	/// A sum is of the squares, and y is 1 / sqrt(scale * sum + bias).
	bool inverseNorm = false;
	float scale = 1;
	Half bias{};
};

/// Either source, but not both, may have size 1 along any axes, and is repeated along them. If
/// both have the whole shape, a is the one that was written later.
struct Binary {
	Block a, b, y;
	layer::Operation operation = layer::Operation::Add;
	/// Subtract gives b - a.
	bool reversed = false;
	bool relu = false;
};

/// y = (x + offset) * gain, for each channel. The factors are 1 x 1 x 2 x channels: a row of
/// offsets, and then a row of gains.
struct Affine {
	Block x, factors, y;
};

/// Uses just one of the three.
struct Scalar {
	Block x, y;
	std::optional<Half> bias{};
	std::optional<Half> scale{};
	bool absolute = false;
};

/// Only if fits().
struct MaxPool {
	Block x, y;
	uint32_t kernelHeight = 1, kernelWidth = 1;
	uint32_t stride = 1;
	uint32_t padTop = 0, padLeft = 0;
};

/// Only if fits().
struct Upsample {
	Block x, y;
	bool bilinear = false;
};

} // namespace step

using Step = std::variant<step::Copy, step::Turn, step::Convolve, step::Linear, step::Product,
			  step::Attention, step::Softmax, step::Normalise, step::Reduce,
			  step::Binary, step::Affine, step::Scalar, step::MaxPool, step::Upsample>;

/// Whether the forms cover a step. They look at shapes and windows only, and hold for both
/// generations. A 1x1 convolution with stride 1 and no padding fits if a group has at most 8192
/// inputs, and a reduction of one row fits up to widestRow.
bool fits(const step::Convolve &step);
bool fits(const step::Attention &step);
bool fits(const step::Reduce &step);
bool fits(const step::MaxPool &step);
bool fits(const step::Upsample &step);

} // namespace ane::compiler
