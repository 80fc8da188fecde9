// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/compiler.h>

#include <random>

namespace anectl::bringup
{

/// Builds a graph whose weights are the same on every machine.
class Sketch
{
public:
	/// The name of a value.
	using Value = std::string;
	using Attributes = std::map<std::string, ane::Attribute>;

	struct Convolution {
		int64_t inputs;
		int64_t outputs;
		int64_t kernel = 3;
		int64_t stride = 1;
		/// Above and to the left. The other sides get what keeps the size.
		int64_t pad = (kernel - 1) / 2;
		bool depthwise = false;
		bool biased = true;
		float gain = unscaledGain;
	};

	/// The compiler does not scale up rows of weights this long, and the forms that have run on
	/// silicon had no scale.
	static constexpr float unscaledGain = 2.5;

	explicit Sketch(const std::string &name);

	Value input(const ane::Dims &dims);
	Value constant(const ane::Dims &dims, std::vector<float> values);
	/// Evenly spread from @p low to @p high.
	Value random(const ane::Dims &dims, float low, float high);
	/// Each sum of @p terms of them is about @p gain times as large as its inputs.
	Value weights(const ane::Dims &dims, int64_t terms, float gain = unscaledGain);
	Value node(const std::string &op, std::vector<Value> inputs, Attributes attributes = {});
	Value convolve(const Value &x, const Convolution &how);

	/// Makes the inputs and the output lie in row-major order, whatever suits the layers.
	void keepPlain() { plain_ = true; }

	ane::Model compile(const Value &output, ane::Generation target);

private:
	Value newName() { return "v" + std::to_string(values_++); }

	ane::Graph graph_;
	std::minstd_rand random_;
	unsigned values_ = 0;
	bool plain_ = false;
};

} // namespace anectl::bringup
