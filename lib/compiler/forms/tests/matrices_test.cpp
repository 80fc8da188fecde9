// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "any_step.h"

namespace ane::compiler::forms
{
namespace
{

using Matrices = Steps;
ON_BOTH_GENERATIONS(Matrices);

struct Weighing {
	Shape input;
	uint32_t outputs;
	bool overlapping = false;

	std::string operator()(Bench &bench) const
	{
		Block x = overlapping ? bench.filled(bench.padded(input)) : bench.source(input);
		const Block y = bench.result({ input.n, input.c, input.h, outputs });
		const AnyKernel kernel(bench, outputs, input.w);
		const AnyFinish finish(bench);
		const auto value = [&](const Index &at) {
			double sum = kernel.bias(at.w);

			for (uint32_t i = 0; i < input.w; i++)
				sum += bench.at(x, { at.n, at.c, at.h, i }) *
				       kernel.weight(at.w, i);
			return finish(sum);
		};

		if (overlapping)
			x.row = lineSize;
		return bench.run(step::Linear{ x, y, kernel, finish }, y,
				 { value, input.w, 2e-3, 3e-3 });
	}
};

TEST_P(Matrices, Linear)
{
	expectRight<Weighing>({
		{ { 1, 1, 1100, 5 }, 384 },
		{ { 1, 1, 250, mostLinearInputs }, 128 },
		{ { 1, 1, 129, 1 }, 8320 },
		{ { 1, 1, 128, 1100 }, 512 },
		{ { 1, 1, 200, 96 }, 128, true },
	});
	expectRightAtRandom([](Bench &bench) {
		return Weighing{ { bench.between(1, 2), bench.between(1, 2),
				   bench.between(128, 300), bench.between(1, 70) },
				 linearOutputUnit * bench.between(1, 3) };
	});
}

struct Turning {
	Shape input;

	std::string operator()(Bench &bench) const
	{
		// Neither large nor small values may change.
		const Block x = bench.source(input, bench.oneIn(2) ? 60000 : 1e-4);
		const Block y = bench.result({ input.n, input.c, input.w, input.h });
		const auto value = [&](const Index &at) {
			return bench.at(x, { at.n, at.c, at.w, at.h });
		};

		return bench.run(step::Turn{ x, y }, y, { value, 1, 0, 0 });
	}
};

TEST_P(Matrices, Turn)
{
	expectRight<Turning>({ { { 1, 1, 8200, 3 } }, { { 1, 1, 520, 2100 } } });
	expectRightAtRandom([](Bench &bench) {
		return Turning{ { bench.between(1, 2), bench.between(1, 2), bench.between(128, 300),
				  anyWidth(bench) } };
	});
}

/// Perhaps one matrix for all planes.
Block anyMatrices(Bench &bench, const Shape &shape, double limit = 1)
{
	Block block = bench.source(shape, limit);

	if (bench.oneIn(6))
		block.plane = 0;
	return block;
}

struct Multiplying {
	Shape left;
	uint32_t width;

	std::string operator()(Bench &bench) const
	{
		const Block a = anyMatrices(bench, left, 2 / std::sqrt(left.w));
		const Block b = anyMatrices(bench, { left.n, left.c, left.w, width });
		const Block y = bench.result({ left.n, left.c, left.h, width });
		const double scale = bench.oneIn(2) ? 1 : 0.25;
		const auto value = [&](const Index &at) {
			double sum = 0;

			for (uint32_t i = 0; i < left.w; i++)
				sum += bench.at(a, { at.n, at.c, at.h, i }) *
				       bench.at(b, { at.n, at.c, i, at.w });
			return scale * sum;
		};

		return bench.run(step::Product{ a, b, y, Half::from(scale) }, y,
				 { value, left.w, 2e-3, 2e-3 });
	}
};

TEST_P(Matrices, Product)
{
	expectRight<Multiplying>({
		{ { 1, 1, 2100, 3 }, 5 },
		{ { 1, 1, 130, mostProductTerms }, 210 },
		{ { 1, 1, 3, mostProductTerms }, 300 },
		{ { 1, 1, 2, 2 }, 16400 },
		{ { 1, 6, 140, 700 }, 4 },
		{ { 2, 70, 3, 5 }, 7 },
	});
	expectRightAtRandom([](Bench &bench) {
		return Multiplying{
			{ bench.between(1, 2), bench.between(1, 3),
			  bench.oneOf({ 64, 128, bench.between(1, 20), bench.between(1, 300) }),
			  bench.oneOf({ 1, 32, bench.between(1, 100) }) },
			anyWidth(bench)
		};
	});
}

std::vector<double> softmaxOf(std::vector<double> values)
{
	const double most = *std::ranges::max_element(values);
	double sum = 0;

	for (double &value : values)
		sum += value = std::exp(value - most);
	for (double &value : values)
		value /= sum;
	return values;
}

struct Attending {
	Shape queries;
	uint32_t keys;
	uint32_t width;

	std::string operator()(Bench &bench) const
	{
		const Block q = anyMatrices(bench, queries, 3);
		const Block k = anyMatrices(bench, { queries.n, queries.c, keys, queries.w }, 3);
		const Block v = anyMatrices(bench, { queries.n, queries.c, keys, width });
		const Block y = bench.result({ queries.n, queries.c, queries.h, width });
		const Half scale = Half::from(1 / std::sqrt(queries.w));
		const auto value = [&](const Index &at) {
			std::vector<double> scores(keys);
			double sum = 0;

			for (uint32_t key = 0; key < keys; key++)
				for (uint32_t i = 0; i < queries.w; i++)
					scores[key] += scale.toFloat() *
						       bench.at(q, { at.n, at.c, at.h, i }) *
						       bench.at(k, { at.n, at.c, key, i });
			scores = softmaxOf(scores);
			for (uint32_t key = 0; key < keys; key++)
				sum += scores[key] * bench.at(v, { at.n, at.c, key, at.w });
			return sum;
		};

		return bench.run(step::Attention{ q, k, v, y, scale, Half::from(256) }, y,
				 { value, keys * (queries.w + 4), 5e-3, 5e-3 });
	}
};

TEST_P(Matrices, Attention)
{
	expectRight<Attending>({ { { 1, 1, 130, 64 }, 1500, 64 },
				 { { 1, 1, 128, 160 }, 400, 128 },
				 { { 1, 1, 128, 256 }, 128, 64 } });
	expectRightAtRandom([](Bench &bench) {
		return Attending{ { bench.between(1, 2), bench.between(1, 2),
				    bench.between(128, 150), bench.between(1, 20) },
				  bench.between(128, 200),
				  bench.between(1, 20) };
	});
}

struct Softening {
	Shape shape;

	std::string operator()(Bench &bench) const
	{
		const Block x = bench.source(shape, 4);
		const Block y = bench.result(shape);
		const double gain = bench.oneIn(2) ? 1 : 256;
		const auto value = [&](const Index &at) {
			return gain * softmaxOf(rowOf(bench, x, at))[at.w];
		};

		return bench.run(step::Softmax{ x, y, Half::from(gain) }, y,
				 { value, 4 * shape.w, 2e-2, 1e-7 });
	}
};

TEST_P(Matrices, Softmax)
{
	expectRight<Softening>({ { { 1, 1, 600, 7 } }, { { 1, 1, 33, widestRow } } });
	expectRightAtRandom([](Bench &bench) { return Softening{ anyShape(bench) }; });
}

struct Normalising {
	Shape shape;

	std::string operator()(Bench &bench) const
	{
		constexpr double epsilon = 0.125;
		const Block x = bench.source(shape, 2);
		const Block y = bench.result(shape);
		const auto value = [&](const Index &at) {
			double mean = 0;
			double square = 0;

			for (const double there : rowOf(bench, x, at)) {
				mean += there / shape.w;
				square += there * there / shape.w;
			}
			return (bench.at(x, at) - mean) / std::sqrt(square - mean * mean + epsilon);
		};

		return bench.run(step::Normalise{ x, y, Half::from(epsilon) }, y,
				 { value, 2 * shape.w, 2e-3, 2e-3 });
	}
};

TEST_P(Matrices, Normalise)
{
	expectRight<Normalising>({ { { 1, 1, 961, 9 } }, { { 1, 1, 3, widestRow } } });
	expectRightAtRandom([](Bench &bench) { return Normalising{ anyShape(bench) }; });
}

} // namespace
} // namespace ane::compiler::forms
