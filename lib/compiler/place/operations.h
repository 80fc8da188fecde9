// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "kernels.h"
#include "planner.h"

/// Each chooses the layouts that its steps need, and builds from other steps what no one step can
/// do.
namespace ane::compiler
{

// elementwise.cpp
Value activate(Planner &planner, const Value &x, const Activation &activation);
Value activate(Planner &planner, const Value &x, const Finish &finish);
Value absolute(Planner &planner, const Value &x);
Value multiply(Planner &planner, Value x, float factor);
Value binary(Planner &planner, Value a, Value b, layer::Operation operation, bool relu = false);
Value expand(Planner &planner, const Value &x, const Dims &dims);

// affine.cpp
struct Affine {
	Axis axis;
	/// An offset for each index of the axis, and then a gain.
	std::vector<float> factors;
};

/// What two layers do, if the first multiplies each channel and the second adds to it.
std::optional<Affine> affineOf(const Layers &layers, const Layer &first, const Layer &second);
/// Only if the axis is not Planner::anyRow().
Value applyAffine(Planner &planner, const Value &x, const Affine &affine);

// reductions.cpp
/// Over the axes that have size 1 in @p dims. A sum is multiplied by @p scale.
Value reduce(Planner &planner, Value x, const Dims &dims, bool maximum, float scale = 1);
Value softmax(Planner &planner, const Value &x, float gain = 1);
Value normalise(Planner &planner, Value x, const layer::Normalise &how);

// matrices.cpp
/// Along the last axis, whose elements meet @p columns of the weights.
Value linear(Planner &planner, const Value &x, const Weights &weights, const Activation &activation,
	     const Columns &columns = {});
Value product(Planner &planner, const Value &a, const Value &b, float scale);
/// What to multiply probabilities by, before a product whose accumulator would round them away.
float gainFor(int64_t outcomes);
/// @p sources are q, k, v and perhaps a mask.
Value attention(Planner &planner, std::span<const Value> sources, float scale);

// windows.cpp
/// A layer::Convolve, whose activation may be left for later.
struct Convolution {
	const Window &window;
	int64_t groups;
	const Weights &weights;
	Activation activation;
};

Value convolve(Planner &planner, const Value &x, const Dims &dims, const Convolution &how);
Value maxPool(Planner &planner, const Value &x, const Dims &dims, const Window &window);
Value upsample(Planner &planner, const Value &x, bool bilinear);

} // namespace ane::compiler
