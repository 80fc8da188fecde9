// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "sketch.h"

#include <cmath>

namespace anectl::bringup
{

Sketch::Sketch(const std::string &name)
{
	graph_.name = name;
	// The first that has Attention.
	graph_.opset = 23;
}

Sketch::Value Sketch::input(const ane::Dims &dims)
{
	return graph_.inputs
		.emplace_back(ane::Graph::Value{ newName(), ane::DataType::Float32, dims })
		.name;
}

Sketch::Value Sketch::constant(const ane::Dims &dims, std::vector<float> values)
{
	Value name = newName();

	graph_.constants[name] = ane::Constant::of(ane::DataType::Float32, dims, std::move(values));
	return name;
}

Sketch::Value Sketch::random(const ane::Dims &dims, float low, float high)
{
	// The standard fixes this generator's numbers, and not those of its distributions.
	const float unit = (high - low) / static_cast<float>(std::minstd_rand::max());
	std::vector<float> values(ane::elementsOf(dims));

	for (float &value : values)
		value = low + unit * static_cast<float>(random_());
	return constant(dims, std::move(values));
}

Sketch::Value Sketch::weights(const ane::Dims &dims, int64_t terms, float gain)
{
	const float limit = gain * std::sqrt(3 / static_cast<float>(terms));

	return random(dims, -limit, limit);
}

Sketch::Value Sketch::node(const std::string &op, std::vector<Value> inputs, Attributes attributes)
{
	Value name = newName();

	graph_.nodes.push_back({ op, std::move(inputs), { name }, std::move(attributes), name });
	return name;
}

Sketch::Value Sketch::convolve(const Value &x, const Convolution &how)
{
	const int64_t each = how.depthwise ? 1 : how.inputs;
	const int64_t after = std::max<int64_t>(how.kernel - how.stride - how.pad, 0);
	std::vector<Value> inputs{ x, weights({ how.outputs, each, how.kernel, how.kernel },
					      each * how.kernel * how.kernel, how.gain) };

	if (how.biased)
		inputs.push_back(random({ how.outputs }, -0.25, 0.25));
	return node("Conv", inputs,
		    { { "group", how.inputs / each },
		      { "strides", ane::Dims{ how.stride, how.stride } },
		      { "pads", ane::Dims{ how.pad, how.pad, after, after } } });
}

ane::Model Sketch::compile(const Value &output, ane::Generation target)
{
	ane::CompileOptions options{ .target = target };

	graph_.outputs = { { output } };
	if (plain_) {
		options.plain = { output };
		for (const ane::Graph::Value &each : graph_.inputs)
			options.plain.insert(each.name);
	}
	return ane::compile(graph_, options);
}

} // namespace anectl::bringup
