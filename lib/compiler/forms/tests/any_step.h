// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Steps run at sizes that are cut in each way and at random ones, beside the mathematics.
// ANE_STEP_SEEDS sets how many random steps there are of each kind.
#pragma once

#include "../../tables.h"
#include "bench.h"

#include <cmath>

#include <gtest/gtest.h>

namespace ane::compiler::forms
{

class Steps : public testing::TestWithParam<Generation>
{
protected:
	/// Runs a case, each time with other values, strides and options.
	template <typename Case>
	void expectRight(const Case &work, uint32_t seed)
	{
		Bench bench(GetParam(), seed);

		try {
			EXPECT_EQ(work(bench), "") << "with seed " << seed;
		} catch (const Error &error) {
			ADD_FAILURE() << error.what() << ", with seed " << seed;
		}
	}

	template <typename Case>
	void expectRight(std::initializer_list<Case> cases)
	{
		uint32_t seed = 0;

		for (const Case &work : cases)
			expectRight(work, seed++);
	}

	/// @p draw makes a case.
	template <typename Draw>
	void expectRightAtRandom(const Draw &draw)
	{
		const char *wanted = std::getenv("ANE_STEP_SEEDS");
		const uint32_t seeds = wanted ? std::stoul(wanted) : 24;

		for (uint32_t seed = 100; seed < 100 + seeds; seed++)
			expectRight([&](Bench &bench) { return draw(bench)(bench); }, seed);
	}
};

#define ON_BOTH_GENERATIONS(suite)                                                                 \
	INSTANTIATE_TEST_SUITE_P(                                                                  \
		, suite, testing::Values(Generation::H13, Generation::H14),                        \
		[](const auto &test) { return test.param == Generation::H13 ? "H13" : "H14"; })

inline uint32_t anyWidth(Bench &bench)
{
	return bench.between(1, bench.oneOf({ 2, 9, 40, 140, 600 }));
}

inline Shape anyShape(Bench &bench)
{
	return { bench.oneOf({ 1, 1, 2, 3 }), bench.between(1, bench.oneOf({ 1, 4, 40 })),
		 bench.between(1, bench.oneOf({ 1, 9, 24 })), anyWidth(bench) };
}

struct AnyFinish {
	explicit AnyFinish(Bench &bench) : scale(bench.oneIn(3) ? 0.5F : 1)
	{
		if (bench.oneIn(3))
			activation = { Activation::Clip, -0.25, 0.5 };
		else if (bench.oneIn(2))
			activation = { Activation::Relu, 0, INFINITY };
	}

	operator compiler::Finish() const { return finishFor(activation, scale); }

	double operator()(double value) const
	{
		return std::clamp<double>(scale * value, activation.alpha, activation.beta);
	}

	float scale;
	Activation activation{ Activation::None, -INFINITY, INFINITY };
};

/// Weights that keep sums near 1, and perhaps biases.
struct AnyKernel {
	AnyKernel(Bench &bench, uint32_t outputs, uint32_t each)
		: taps(each), weights(bench.halves(size_t{ outputs } * taps, 2 / std::sqrt(taps))),
		  biases(bench.halves(bench.oneIn(2) ? outputs : 0, 1))
	{
	}

	operator Kernel() const { return kernelOf(weights, biases); }
	double weight(size_t output, size_t tap) const
	{
		return weights[output * taps + tap].toFloat();
	}
	double bias(size_t output) const { return biases.empty() ? 0 : biases[output].toFloat(); }

	uint32_t taps;
	std::vector<Half> weights;
	std::vector<Half> biases;
};

inline std::vector<double> rowOf(const Bench &bench, const Block &x, Index at)
{
	std::vector<double> values;

	for (at.w = 0; at.w < x.shape.w; at.w++)
		values.push_back(bench.at(x, at));
	return values;
}

} // namespace ane::compiler::forms
