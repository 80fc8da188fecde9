// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "front/evaluate.h"

namespace ane::compiler::front
{

/// Computes layers as folding does, with none of the engine's rounding. Returns all tensors.
inline std::vector<Array> interpret(const Layers &layers, const std::vector<Constant> &inputs)
{
	Store store(int64_t{ 1 } << 40);
	std::vector<Array> values(layers.tensors.size());

	for (size_t i = 0; i < values.size(); i++)
		if (layers.tensors[i].constant)
			values[i] = Array::of(*layers.tensors[i].constant);
	for (size_t i = 0; i < inputs.size(); i++)
		values[layers.inputs[i].tensor] =
			store.convert(Array::of(inputs[i]), DataType::Float32);
	for (const Layer &layer : layers.layers) {
		std::vector<Array> sources;

		for (const TensorId source : layer.sources)
			sources.push_back(values[source]);
		values[layer.result] =
			evaluate(store, layer.op, sources, layers.tensors[layer.result].dims);
	}
	return values;
}

} // namespace ane::compiler::front
