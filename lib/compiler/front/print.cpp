// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Graphs and layers as text.
#include <ane/text.h>

#include "layers.h"

#include <fmt/format.h>

namespace ane
{

namespace
{

template <typename Items, typename Show>
std::string listOf(const Items &items, Show show)
{
	std::string text;
	const char *separator = "";

	for (const auto &item : items) {
		text += separator + show(item);
		separator = ", ";
	}
	return text;
}

struct AttributeText {
	std::string operator()(std::monostate) const { return "?"; }
	std::string operator()(int64_t value) const { return fmt::to_string(value); }
	std::string operator()(float value) const { return fmt::to_string(value); }
	std::string operator()(const std::string &text) const { return printable(text); }

	template <typename T>
	std::string operator()(const std::vector<T> &values) const
	{
		return "[" + listOf(values, *this) + "]";
	}

	std::string operator()(const Constant &constant) const
	{
		return toString(constant.type) + " " + toString(constant.dims);
	}
};

} // namespace

std::string toString(const Graph &graph)
{
	std::string text;

	for (const Graph::Value &input : graph.inputs)
		text += fmt::format("input {}: {} {}\n", printable(input.name),
				    toString(input.type),
				    input.ranked ? toString(input.dims) : "of any shape");
	for (const Graph::Node &node : graph.nodes) {
		text += fmt::format("{} = {}{}({})", listOf(node.outputs, printable),
				    node.domain.empty() ? "" : printable(node.domain) + ".",
				    printable(node.op), listOf(node.inputs, printable));
		for (const auto &[name, value] : node.attributes)
			text += fmt::format(" {}={}", printable(name),
					    std::visit(AttributeText(), value));
		text += '\n';
	}
	for (const Graph::Value &output : graph.outputs)
		text += fmt::format("output {}: {}\n", printable(output.name),
				    toString(output.type));
	return text;
}

namespace compiler
{

namespace
{

std::string nameOf(const Activation &activation)
{
	constexpr std::array names = { "copy",    "relu", "clip",         "leaky-relu",
				       "sigmoid", "tanh", "hard-sigmoid", "hard-swish",
				       "silu",    "gelu", "gelu-tanh",    "erf",
				       "exp",     "sqrt", "rsqrt",        "reciprocal" };

	static_assert(names.size() == Activation::Reciprocal + 1);
	return names[activation.kind];
}

std::string suffixOf(const Activation &activation)
{
	return activation.kind == Activation::None ? "" : " " + nameOf(activation);
}

std::string textOf(const Window &window)
{
	const auto unlessOne = [](const char *what, const std::array<int64_t, 2> &pair) {
		if (pair[0] != pair[1])
			return fmt::format(" {} {}x{}", what, pair[0], pair[1]);
		return pair[0] == 1 ? "" : fmt::format(" {} {}", what, pair[0]);
	};

	return fmt::format("{}x{}{}{}", window.kernel[0], window.kernel[1],
			   unlessOne("stride", window.stride),
			   unlessOne("dilation", window.dilation));
}

struct KindText {
	std::string operator()(const layer::Reshape &) const { return "reshape"; }
	std::string operator()(const layer::Transpose &) const { return "transpose"; }
	std::string operator()(const layer::Slice &) const { return "slice"; }
	std::string operator()(const layer::Concat &) const { return "concat"; }
	std::string operator()(const layer::Expand &) const { return "expand"; }
	std::string operator()(const layer::Product &) const { return "product"; }
	std::string operator()(const layer::Attention &) const { return "attention"; }
	std::string operator()(const layer::Absolute &) const { return "abs"; }
	std::string operator()(const layer::Softmax &) const { return "softmax"; }
	std::string operator()(const layer::Activate &op) const { return nameOf(op.activation); }

	std::string operator()(const layer::Convolve &op) const
	{
		const bool depthwise =
			op.weights.columns == op.window.kernel[0] * op.window.kernel[1];
		const char *name = op.groups == 1 ? "conv"
				   : depthwise    ? "depthwise"
						  : "grouped conv";

		return fmt::format("{} {}{}", name, textOf(op.window), suffixOf(op.activation));
	}

	std::string operator()(const layer::Linear &op) const
	{
		return "linear" + suffixOf(op.activation);
	}

	std::string operator()(const layer::MaxPool &op) const
	{
		return "max pool " + textOf(op.window);
	}

	std::string operator()(const layer::Upsample &op) const
	{
		return op.bilinear ? "upsample bilinear" : "upsample nearest";
	}

	std::string operator()(const layer::Binary &op) const
	{
		constexpr std::array names = { "add", "subtract", "multiply", "maximum",
					       "minimum" };

		return std::string(names[static_cast<size_t>(op.operation)]) +
		       (op.relu ? " relu" : "");
	}

	std::string operator()(const layer::Reduce &op) const
	{
		return std::array{ "reduce sum", "reduce mean", "reduce max" }[op.kind];
	}

	std::string operator()(const layer::Normalise &op) const
	{
		return op.centred ? "layer norm" : "rms norm";
	}
};

} // namespace

std::string kindOf(const Layer &layer)
{
	return std::visit(KindText(), layer.op);
}

std::string toString(const Layers &layers)
{
	const auto show = [&](TensorId id) {
		const Layers::Tensor &tensor = layers.tensors[id];

		return tensor.constant ? "constant " + ane::toString(tensor.dims)
				       : fmt::format("%{}", id);
	};
	std::string text;

	for (const Layer &layer : layers.layers)
		text += fmt::format("%{} = {}({}): {}, from {}\n", layer.result, kindOf(layer),
				    listOf(layer.sources, show),
				    ane::toString(layers.tensors[layer.result].dims),
				    listOf(layer.nodes, printable));
	return text;
}

} // namespace compiler

} // namespace ane
