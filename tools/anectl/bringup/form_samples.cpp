// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A form's evidence depends on its sizes, by the rules of lib/compiler/forms. These are the sizes
// for each class.
#include "samples.h"
#include "sketch.h"

#include <algorithm>
#include <optional>

namespace anectl::bringup
{
namespace
{

using ane::Dims;
using Recipe = std::function<Sketch::Value(Sketch &)>;

struct FormRow {
	const char *form;
	/// Nothing if that family does without this row.
	std::optional<ane::Evidence> onM1;
	std::optional<ane::Evidence> onM2;
	Recipe recipe;
};

Recipe convolution(int64_t height, int64_t width, const Sketch::Convolution &how)
{
	return [=](Sketch &s) {
		return s.convolve(s.input({ 1, how.inputs, height, width }), how);
	};
}

Recipe depthwise(int64_t height, int64_t width, int64_t kernel, int64_t stride, int64_t pad)
{
	return convolution(height, width, { 32, 32, kernel, stride, pad, true });
}

Recipe overTokens(int64_t tokens, bool biased)
{
	return convolution(1, tokens,
			   { .inputs = 64, .outputs = 64, .kernel = 1, .biased = biased });
}

Recipe linear(bool biased)
{
	return [=](Sketch &s) {
		std::vector inputs{ s.input({ 128, 64 }), s.weights({ 64, 128 }, 64) };

		if (biased)
			inputs.push_back(s.random({ 128 }, -1, 1));
		return s.node("Gemm", inputs);
	};
}

Sketch::Value overTime(Sketch &s)
{
	return s.node("Conv", { s.input({ 1, 32, 258 }), s.weights({ 128, 32, 3 }, 96) });
}

/// One operator, whose operands are all inputs of the model.
Recipe single(const char *op, const std::vector<Dims> &operands,
	      const Sketch::Attributes &attributes = {})
{
	return [=](Sketch &s) {
		std::vector<Sketch::Value> inputs(operands.size());

		std::ranges::transform(operands, inputs.begin(),
				       [&](const Dims &dims) { return s.input(dims); });
		return s.node(op, inputs, attributes);
	};
}

Recipe rowMajor(const Recipe &recipe)
{
	return [=](Sketch &s) {
		s.keepPlain();
		return recipe(s);
	};
}

Recipe product(int64_t rows, int64_t columns)
{
	return single("MatMul", { { rows, 64 }, { 64, columns } });
}

Recipe attention(int64_t head)
{
	return single("Attention", std::vector(3, Dims{ 1, 1, 128, head }));
}

Recipe upsampling(const std::string &mode, int64_t side)
{
	return [=](Sketch &s) {
		return s.node(
			"Resize",
			{ s.input({ 1, 16, side, side }), "", s.constant({ 4 }, { 1, 1, 2, 2 }) },
			{ { "mode", mode } });
	};
}

Sketch::Value layerNorm(Sketch &s)
{
	return s.node("LayerNormalization",
		      { s.input({ 32, 128 }), s.constant({ 128 }, std::vector<float>(128, 1)) });
}

Sketch::Value offsetAndGain(Sketch &s)
{
	const Sketch::Value scaled =
		s.node("Mul", { s.input({ 1, 32, 14, 14 }), s.random({ 1, 32, 1, 1 }, 0.5, 2) });

	return s.node("Add", { scaled, s.random({ 1, 32, 1, 1 }, 0.5, 1) });
}

/// The newer operand is the first source, and only here is that the one to negate.
Sketch::Value lessASum(Sketch &s)
{
	const Dims dims{ 1, 32, 14, 14 };

	return s.node("Sub", { s.input(dims), s.node("Add", { s.input(dims), s.input(dims) }) });
}

Sketch::Value timesThree(Sketch &s)
{
	return s.node("Mul", { s.input({ 1, 32, 14, 14 }), s.constant({}, { 3 }) });
}

/// Within a class, the simpler forms come first.
std::vector<FormRow> formRows()
{
	using enum ane::Evidence;
	constexpr std::nullopt_t none = std::nullopt;
	const Dims image{ 1, 32, 14, 14 };
	const Dims channels{ 1, 32, 1, 1 };

	return {
		{ "copy", Silicon, Apple, single("Relu", { image }) },
		{ "copy", none, Silicon, rowMajor(single("Relu", { channels })) },
		{ "table", Apple, Apple, single("Sigmoid", { image }) },
		{ "table", none, Silicon, rowMajor(single("Sigmoid", { channels })) },
		{ "scalar", Apple, Apple, timesThree },
		{ "elementwise", Apple, Apple, single("Add", { image, image }) },
		{ "elementwise", Inferred, Inferred, lessASum },
		{ "broadcast", Apple, none, single("Mul", { image, channels }) },
		{ "broadcast", Inferred, Inferred, single("Add", { image, { 1, 1, 14, 14 } }) },
		{ "offset and gain", Apple, Apple, offsetAndGain },
		{ "reduction", Apple, Apple, single("GlobalAveragePool", { image }) },
		{ "reduction", Inferred, Inferred, single("GlobalMaxPool", { image }) },
		{ "convolution", Silicon, Silicon, convolution(14, 14, { 16, 32 }) },
		{ "convolution", Apple, Apple, convolution(12, 20, { 8, 24, 5 }) },
		{ "convolution", Inferred, Inferred, convolution(4, 136, { 8, 16 }) },
		{ "convolution, stride 2", Silicon, Silicon,
		  convolution(56, 56, { 3, 32, 3, 2, 0 }) },
		{ "convolution, stride 2", Apple, Apple, convolution(24, 24, { 16, 24, 3, 2 }) },
		{ "convolution, stride 2", Inferred, Inferred,
		  convolution(24, 24, { 8, 16, 4, 2 }) },
		{ "depthwise convolution", Silicon, Silicon, depthwise(14, 14, 3, 1, 1) },
		{ "depthwise convolution", Apple, Apple, depthwise(12, 20, 5, 1, 2) },
		{ "depthwise convolution", Inferred, Inferred, depthwise(4, 136, 3, 1, 1) },
		{ "depthwise convolution, stride 2", none, Silicon, depthwise(28, 28, 3, 2, 0) },
		{ "depthwise convolution, stride 2", Apple, Apple, depthwise(24, 24, 3, 2, 1) },
		{ "depthwise convolution, stride 2", Inferred, Inferred,
		  depthwise(24, 24, 4, 2, 1) },
		{ "convolution over tokens", Silicon, none, overTokens(128, false) },
		{ "convolution over tokens", Apple, Apple, overTokens(128, true) },
		{ "convolution over tokens", none, Inferred, overTokens(256, true) },
		{ "nearest upsampling", Apple, Apple, upsampling("nearest", 14) },
		{ "nearest upsampling", Inferred, Inferred, upsampling("nearest", 7) },
		{ "bilinear upsampling", Apple, Apple, upsampling("linear", 14) },
		{ "bilinear upsampling", Inferred, Inferred, upsampling("linear", 7) },
		{ "max pool", Inferred, Inferred,
		  single("MaxPool", { image },
			 { { "kernel_shape", Dims{ 3, 3 } },
			   { "strides", Dims{ 2, 2 } },
			   { "pads", Dims{ 1, 1, 1, 1 } } }) },
		{ "transpose", Silicon, none, rowMajor(single("Transpose", { { 128, 128 } })) },
		{ "transpose", Inferred, Inferred, rowMajor(single("Transpose", { { 128, 64 } })) },
		{ "linear", Silicon, none, linear(false) },
		{ "linear", Apple, Apple, linear(true) },
		{ "linear", Inferred, Inferred, overTime },
		{ "product, 16 rows a task", Silicon, none, product(32, 64) },
		{ "product, 16 rows a task", Inferred, none, product(32, 32) },
		{ "woven product", Silicon, none, product(64, 64) },
		{ "woven product", Apple, Silicon, product(128, 128) },
		{ "woven product", Inferred, Inferred, product(64, 32) },
		{ "softmax", Apple, Apple, single("Softmax", { { 32, 128 } }) },
		{ "softmax", Inferred, Inferred, single("Softmax", { { 32, 48 } }) },
		{ "layer norm", Apple, Inferred, layerNorm },
		{ "attention tile", Apple, Apple, attention(64) },
		{ "attention tile", Inferred, Inferred, attention(32) },
	};
}

} // namespace

std::vector<FormSample> formSamples(ane::Generation generation)
{
	std::vector<FormSample> samples;

	for (const FormRow &row : formRows()) {
		const auto evidence = generation == ane::Generation::H13 ? row.onM1 : row.onM2;
		const auto compile = [row, generation] {
			Sketch sketch(row.form);
			return sketch.compile(row.recipe(sketch), generation);
		};

		if (evidence)
			samples.push_back({ { row.form, *evidence }, compile });
	}
	std::ranges::stable_sort(samples, {},
				 [](const FormSample &sample) { return sample.form.evidence; });
	return samples;
}

} // namespace anectl::bringup
