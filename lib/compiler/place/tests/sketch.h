// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/device.h>
#include <ane/loaded_model.h>

#include "layers.h"

#include <cmath>
#include <random>

#include <gtest/gtest.h>

namespace ane::compiler
{

using Floats = std::vector<float>;

/// Layers that are put together by hand, with one input and one output.
class Sketch
{
public:
	explicit Sketch(const Dims &dims) : last(tensor(dims))
	{
		layers.inputs.push_back({ { "x", DataType::Float32, dims }, last });
	}

	TensorId tensor(const Dims &dims)
	{
		layers.tensors.push_back({ dims });
		return layers.tensors.size() - 1;
	}

	TensorId constant(const Dims &dims, const Floats &values)
	{
		layers.tensors.push_back(
			{ dims, {}, Constant::of(DataType::Float32, dims, values) });
		return layers.tensors.size() - 1;
	}

	/// Reads the last result, unless @p sources says otherwise.
	template <typename Op>
	TensorId add(Op op, const Dims &dims, std::vector<TensorId> sources = {})
	{
		if (sources.empty())
			sources = { last };
		last = tensor(dims);
		layers.layers.push_back({ std::move(op), sources, last, { "node" } });
		return last;
	}

	/// A task that changes no positive value, so that the host can't do what lies beyond it.
	TensorId pin() { return add(layer::Absolute{}, Dims(dims())); }

	const Dims &dims() const { return layers.tensors[last].dims; }

	Model build(Generation target, const std::set<std::string> &plain = {}) const
	{
		Layers whole = layers;

		whole.outputs.push_back({ { "y", DataType::Float32, dims() }, last });
		return compiler::build(whole, "sketch", { .target = target, .plain = plain });
	}

	Layers layers;
	TensorId last;
};

inline Floats run(const Model &model, const Floats &x)
{
	LoadedModel loaded = Device::simulate().load(model);

	loaded.input(0).write(x);
	loaded.run();
	return loaded.output(0).read<float>();
}

/// Values that halves hold exactly.
inline Floats noise(int64_t count, unsigned seed, float size = 1)
{
	std::mt19937 random(seed);
	Floats values(count);

	for (float &value : values)
		value = Half::from(std::uniform_real_distribution(-size, size)(random)).toFloat();
	return values;
}

inline Weights weightsOf(int64_t rows, const Floats &values)
{
	const int64_t columns = std::ssize(values) / rows;

	return { Constant::of(DataType::Float32, {}, values), rows, columns, columns };
}

/// The greatest difference, over the RMS of what is expected.
inline double errorOf(const Floats &got, const Floats &expected)
{
	double worst = got.size() == expected.size() ? 0 : INFINITY;
	double squares = 0;

	for (size_t i = 0; i < std::min(got.size(), expected.size()); i++) {
		worst = std::max<double>(worst, std::abs(got[i] - expected[i]));
		squares += double{ expected[i] } * expected[i];
	}
	return worst / std::sqrt(squares / static_cast<double>(expected.size()));
}

inline constexpr std::array bothGenerations{ Generation::H13, Generation::H14 };

} // namespace ane::compiler
