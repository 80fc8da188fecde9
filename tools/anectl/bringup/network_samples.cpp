// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The models of more than one form, or of more than a trifle of work.
#include "samples.h"
#include "sketch.h"

#include <array>
#include <numbers>

namespace anectl::bringup
{
namespace
{

Sample sampleOf(const char *name, ane::Generation generation, Sketch::Value (*recipe)(Sketch &))
{
	return { name, [=] {
			Sketch sketch(name);
			return sketch.compile(recipe(sketch), generation);
		} };
}

Sketch::Value oneTask(Sketch &s)
{
	return s.node("Relu", { s.input({ 1, 16, 14, 14 }) });
}

Sketch::Value manyTasks(Sketch &s)
{
	Sketch::Value x = s.input({ 1, 16, 14, 14 });

	for (int i = 0; i < 100; i++)
		x = s.node(
			"Relu",
			{ s.convolve(x, { .inputs = 16, .outputs = 16, .kernel = 1, .gain = 1 }) });
	return x;
}

Sketch::Value muchArithmetic(Sketch &s)
{
	return s.convolve(s.input({ 1, 128, 56, 56 }), { 128, 128 });
}

Sketch::Value muchMemory(Sketch &s)
{
	const ane::Dims dims{ 1, 128, 128, 128 };

	return s.node("Add", { s.input(dims), s.input(dims) });
}

/// With the gain that keeps values of one size from layer to layer.
Sketch::Value withRelu6(Sketch &s, const Sketch::Value &x, Sketch::Convolution how)
{
	how.gain = std::numbers::sqrt2;
	return s.node("Clip", { s.convolve(x, how), s.constant({}, { 0 }), s.constant({}, { 6 }) });
}

Sketch::Value invertedResidual(Sketch &s, const Sketch::Value &x, int64_t inputs, int64_t wide,
			       int64_t outputs, int64_t stride)
{
	const bool residual = stride == 1 && inputs == outputs;
	Sketch::Value y = wide == inputs ? x : withRelu6(s, x, { inputs, wide, 1 });

	y = withRelu6(s, y, { wide, wide, 3, stride, stride == 1, true });
	y = s.convolve(
		y,
		{ .inputs = wide, .outputs = outputs, .kernel = 1, .gain = residual ? 0.5F : 1 });
	return residual ? s.node("Add", { x, y }) : y;
}

Sketch::Value mobileNet(Sketch &s)
{
	struct Stage {
		int64_t expansion, outputs, blocks, stride;
	};
	constexpr auto stages = std::to_array<Stage>({ { 1, 8, 1, 1 },
						       { 6, 16, 2, 2 },
						       { 6, 16, 3, 2 },
						       { 6, 32, 4, 2 },
						       { 6, 48, 3, 1 },
						       { 6, 80, 3, 2 },
						       { 6, 160, 1, 1 } });
	constexpr int64_t features = 1280;
	constexpr int64_t classes = 1000;
	int64_t channels = 16;
	Sketch::Value x = withRelu6(s, s.input({ 1, 3, 96, 96 }), { 3, channels, 3, 2, 0 });

	for (const Stage &stage : stages) {
		for (int64_t block = 0; block < stage.blocks; block++) {
			x = invertedResidual(s, x, channels, channels * stage.expansion,
					     stage.outputs, block ? 1 : stage.stride);
			channels = stage.outputs;
		}
	}
	x = s.node("GlobalAveragePool", { withRelu6(s, x, { channels, features, 1 }) });
	return s.node("Gemm",
		      { s.node("Flatten", { x }), s.weights({ classes, features }, features, 1),
			s.random({ classes }, -1, 1) },
		      { { "transB", int64_t{ 1 } } });
}

} // namespace

std::vector<Sample> timingSamples(ane::Generation generation)
{
	return { sampleOf("one task", generation, oneTask),
		 sampleOf("many tasks", generation, manyTasks),
		 sampleOf("arithmetic", generation, muchArithmetic),
		 sampleOf("memory", generation, muchMemory) };
}

Sample networkSample(ane::Generation generation)
{
	return sampleOf("MobileNetV2", generation, mobileNet);
}

} // namespace anectl::bringup
