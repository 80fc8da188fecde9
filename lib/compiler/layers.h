// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/compiler.h>

#include <optional>

/// The things that the engine does, over tensors that have a shape and as yet no layout.
namespace ane::compiler
{

/// An index into Layers::tensors.
using TensorId = uint32_t;

/// A function of one value, which the neural engines apply to their results.
struct Activation {
	enum Kind {
		None,
		Relu,
		/// To [alpha, beta]. Either may be infinite.
		Clip,
		/// alpha * x below 0.
		LeakyRelu,
		Sigmoid,
		Tanh,
		/// alpha * x + beta, clipped to [0, 1].
		HardSigmoid,
		HardSwish,
		Silu,
		Gelu,
		GeluTanh,
		Erf,
		Exp,
		Sqrt,
		ReciprocalSqrt,
		Reciprocal,
	};

	Kind kind = None;
	float alpha = 0;
	float beta = 0;

	auto operator<=>(const Activation &) const = default;
};

/// A matrix with a row for each output, read in place: folding a factor into it copies nothing.
struct Weights {
	/// Float32 or Float16, and finite. Its own dims are not looked at.
	Constant values;
	int64_t rows = 0;
	int64_t columns = 0;
	/// In elements.
	int64_t rowStride = 0;
	int64_t columnStride = 1;
	/// Empty, or a factor for each row; and for each column.
	std::vector<float> rowScales{};
	std::vector<float> columnScales{};
	/// Empty, or one for each row. It is added after the factors.
	std::vector<float> biases{};

	/// Gives a row's @ref columns values, factors included.
	void read(int64_t row, std::span<float> into) const;
};

/// Vertical, then horizontal. The padding after follows from the result's size.
struct Window {
	std::array<int64_t, 2> kernel{ 1, 1 };
	std::array<int64_t, 2> stride{ 1, 1 };
	std::array<int64_t, 2> dilation{ 1, 1 };
	std::array<int64_t, 2> padBefore{ 0, 0 };
};

/// Each says what it reads. The result's shape is that of its tensor.
namespace layer
{

struct Reshape {
};

struct Transpose {
	/// For each axis of the result, the source's.
	std::vector<int64_t> order;
};

/// For each axis. Steps are 1 or more.
struct Slice {
	Dims starts;
	Dims steps;
};

/// Any number of sources, constants too. Padding and gathering are made of this.
struct Concat {
	int64_t axis;
};

/// From a source of the same rank, whose axes of size 1 are repeated.
struct Expand {
};

/// N x C x H x W. A row of weights is [channel of the group][ky][kx].
struct Convolve {
	Window window;
	int64_t groups = 1;
	Weights weights;
	Activation activation{};
};

/// Along the last axis, at any rank from 1.
struct Linear {
	Weights weights;
	Activation activation{};
};

/// scale * [..., M, K] * [..., K, N], of one rank from 2. Other axes of size 1 are repeated, and
/// either source may be a constant.
struct Product {
	float scale = 1;
};

/// softmax(scale * q * k' + mask) * v, from q [..., Q, D], k [..., T, D], v [..., T, E] and
/// perhaps a mask, which may be a constant. All have one rank, and repeat as in Product; the
/// mask's last two axes may be 1 too.
struct Attention {
	float scale = 1;
};

/// N x C x H x W.
struct MaxPool {
	Window window;
};

/// N x C x H x W, to twice the height and width. Bilinear has half-pixel centres.
struct Upsample {
	bool bilinear = false;
};

enum class Operation {
	Add,
	Subtract,
	Multiply,
	Maximum,
	Minimum
};

/// Two sources of the result's rank, whose axes of size 1 are repeated. One may be a constant.
struct Binary {
	Operation operation;
	bool relu = false;
};

struct Absolute {
};

struct Activate {
	Activation activation;
};

/// Over the axes that have size 1 in the result, which has the source's rank.
struct Reduce {
	enum Kind {
		Sum,
		Mean,
		Maximum
	} kind;
};

/// Along the last axis.
struct Softmax {
};

/// Along the last axis, with no gain or offset: layer normalisation, or if not centred, RMS.
struct Normalise {
	float epsilon;
	bool centred = true;
};

} // namespace layer

struct Layer {
	std::variant<layer::Reshape, layer::Transpose, layer::Slice, layer::Concat, layer::Expand,
		     layer::Convolve, layer::Linear, layer::Product, layer::Attention,
		     layer::MaxPool, layer::Upsample, layer::Binary, layer::Absolute,
		     layer::Activate, layer::Reduce, layer::Softmax, layer::Normalise>
		op;
	/// Not all of them constants.
	std::vector<TensorId> sources;
	TensorId result;
	/// The names of the graph's nodes that it stands for.
	std::vector<std::string> nodes;
};

/// Every layer comes after those that it reads, and some output needs it.
struct Layers {
	struct Tensor {
		/// No size is 0.
		Dims dims;
		/// The graph's name for exactly these values, or empty.
		std::string name{};
		/// Float32 or Float16, and within float16's range.
		std::optional<Constant> constant{};
	};

	/// An output may be any tensor: an input, a constant, or another output too.
	struct Port {
		ModelTensor about;
		TensorId tensor;
	};

	std::vector<Tensor> tensors;
	std::vector<Layer> layers;
	std::vector<Port> inputs;
	std::vector<Port> outputs;
};

/// The first stage: folds, recognises and fuses. It makes all refusals of nodes.
Layers simplify(const Graph &graph, const CompileOptions &options);

/// Such as "conv 3x3 relu".
std::string kindOf(const Layer &layer);
/// A line for each layer.
std::string toString(const Layers &layers);

/// The other stages.
Model build(const Layers &layers, const std::string &name, const CompileOptions &options);

} // namespace ane::compiler
