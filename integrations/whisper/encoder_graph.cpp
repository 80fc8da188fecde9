// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "encoder_graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace ane::whisper
{
namespace
{

/// Each node has the name of its result, which tells messages and reports where it is.
class Builder
{
public:
	Builder(const EncoderWeights &weights, int64_t frames)
		: weights_(weights), positions_(frames / 2)
	{
		graph_.name = "Whisper's encoder";
		graph_.inputs = { { "mel", DataType::Float32, { 1, weights.bins, frames } } };
	}

	Graph build()
	{
		std::string x = convolve("encoder.conv2", convolve("encoder.conv1", "mel", 1), 2);

		x = transpose(reshape(x, { weights_.width, positions_ }), { 1, 0 });
		const std::string positions =
			node("Slice", "encoder.positions",
			     { "encoder.positional_embedding", list({ 0 }), list({ positions_ }) });
		x = node("Add", "encoder.embedded", { x, positions });
		for (int64_t layer = 0; layer < weights_.layers; layer++)
			x = block(fmt::format("encoder.blocks.{}.", layer), x);
		graph_.outputs = { { normalise("encoder.ln_post", x) } };
		return std::move(graph_);
	}

private:
	using Name = const std::string &;

	std::string node(const char *op, Name name, std::vector<std::string> inputs,
			 std::map<std::string, Attribute> attributes = {})
	{
		graph_.nodes.push_back(
			{ op, std::move(inputs), { name }, std::move(attributes), name });
		return name;
	}

	std::string list(const Dims &values)
	{
		std::string name = fmt::format("[{}]", fmt::join(values, ","));

		graph_.constants[name] =
			Constant::of(DataType::Int64, { std::ssize(values) }, values);
		return name;
	}

	std::string reshape(Name x, const Dims &dims)
	{
		return node("Reshape", x + ".reshaped", { x, list(dims) });
	}

	std::string transpose(Name x, const Dims &order)
	{
		return node("Transpose", x + ".transposed", { x }, { { "perm", order } });
	}

	/// whisper.cpp's own is the tanh form.
	std::string gelu(Name x)
	{
		return node("Gelu", x + ".gelu", { x }, { { "approximate", std::string("tanh") } });
	}

	std::string convolve(Name name, Name x, int64_t stride)
	{
		const std::string bias = reshape(name + ".bias", { weights_.width });

		return gelu(node("Conv", name, { x, name + ".weight", bias },
				 { { "pads", Dims{ 1, 1 } }, { "strides", Dims{ stride } } }));
	}

	std::string normalise(Name name, Name x)
	{
		return node("LayerNormalization", name, { x, name + ".weight", name + ".bias" });
	}

	std::string linear(Name name, Name x)
	{
		std::vector<std::string> inputs = { x, name + ".weight" };

		if (weights_.tensors.contains(name + ".bias"))
			inputs.push_back(name + ".bias");
		return node("Gemm", name, std::move(inputs), { { "transB", int64_t{ 1 } } });
	}

	std::string attend(Name name, Name x)
	{
		const int64_t depth = weights_.width / weights_.heads;
		const auto heads = [&](const char *part, const Dims &order) {
			return transpose(reshape(linear(name + part, x),
						 { positions_, weights_.heads, depth }),
					 order);
		};
		const std::string queries = heads(".query", { 1, 0, 2 });
		const std::string keys = heads(".key", { 1, 2, 0 });
		const std::string values = heads(".value", { 1, 0, 2 });

		graph_.constants["scale"] = Constant::of<float>(
			DataType::Float32, {}, { 1 / std::sqrt(static_cast<float>(depth)) });
		std::string y = node("MatMul", name + ".scores", { queries, keys });
		y = node("Mul", name + ".scaled", { y, "scale" });
		y = node("Softmax", name + ".softmax", { y });
		y = node("MatMul", name + ".mixed", { y, values });
		return linear(name + ".out",
			      reshape(transpose(y, { 1, 0, 2 }), { positions_, weights_.width }));
	}

	std::string block(Name prefix, Name input)
	{
		const std::string heard =
			attend(prefix + "attn", normalise(prefix + "attn_ln", input));
		const std::string x = node("Add", prefix + "attended", { input, heard });
		const std::string wide =
			gelu(linear(prefix + "mlp.0", normalise(prefix + "mlp_ln", x)));

		return node("Add", prefix + "result", { x, linear(prefix + "mlp.2", wide) });
	}

	const EncoderWeights &weights_;
	int64_t positions_;
	Graph graph_;
};

} // namespace

Graph encoderGraph(const EncoderWeights &weights, int64_t frames)
{
	return Builder(weights, frames).build();
}

} // namespace ane::whisper
