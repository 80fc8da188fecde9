// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Looking inside a model's run, one layer at a time.
#pragma once

#include <ane/device.h>

namespace ane
{

/// Values for each input that depend only on the seed: floats from -1 to 1, or any of a byte's.
ANE_EXPORT std::vector<DenseArray> seededInputs(const Model &model, uint32_t seed = 0);

/// Gets a layer's number and its dense result. It may throw, to stop.
using LayerVisitor = std::function<void(size_t layer, std::span<const Half> values)>;

/// Simulates the model once, and shows each layer's result to @p visit. An overflow does not stop
/// it, as it does not stop silicon. @p inputs are as LoadedTensor::write() takes them.
ANE_EXPORT void trace(const Model &model, std::span<const DenseArray> inputs,
		      const LayerVisitor &visit, const Progress &progress = {});

/// A layer that an engine and the simulator disagree on.
struct Mismatch {
	size_t layer = 0;
	/// Why the engine did not finish the layer. If it is set, those below mean nothing.
	std::optional<Error> failure{};
	/// How many values have other bits, and the first of them.
	uint64_t count = 0;
	uint64_t index = 0;
	Half onEngine{};
	Half simulated{};
	/// The RMS of the differences, over the RMS of the simulator's values.
	double error = 0;
	/// If set, the values are those of this earlier layer, which were right until @ref layer
	/// ran.
	std::optional<size_t> overwritten{};
};

struct VerifyOptions {
	/// The largest Mismatch::error that passes. With 0, every bit must be equal.
	double tolerance = 0;
	/// Of each job.
	std::chrono::milliseconds timeout{ 0 };
	/// Of the simulation, which takes most of the time.
	Progress progress{};
};

/// Runs the model on @p device and in the simulator, and finds the first layer where they differ
/// by running ever shorter parts of it. It holds every layer's result in memory.
ANE_EXPORT std::optional<Mismatch> verify(const Device &device, const Model &model,
					  std::span<const DenseArray> inputs,
					  const VerifyOptions &options = {});

/// The same for a model that should give what @p simulated gives, and has layers of its shapes.
ANE_EXPORT std::optional<Mismatch> verify(const Device &device, const Model &model,
					  const Model &simulated,
					  std::span<const DenseArray> inputs,
					  const VerifyOptions &options = {});

} // namespace ane
