// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "any_step.h"

namespace ane::compiler::forms
{
namespace
{

using Images = Steps;
ON_BOTH_GENERATIONS(Images);

/// Calls @p visit with the taps of a window that lie inside the source, and the values there.
template <typename Visit>
void forEachTap(const Bench &bench, const Block &x, const isa::Window &window, const Index &at,
		Visit &&visit)
{
	for (uint32_t tap = 0; tap < window.height * window.width; tap++) {
		const uint32_t h = at.h * window.stride + tap / window.width - window.padTop;
		const uint32_t w = at.w * window.stride + tap % window.width - window.padLeft;

		if (h < x.shape.h && w < x.shape.w)
			visit(tap, bench.at(x, { at.n, at.c, h, w }));
	}
}

/// With as much padding after as before, and at least one position.
Shape slidOver(const Shape &shape, uint32_t channels, const isa::Window &window)
{
	const auto count = [&](uint32_t size, uint32_t kernel, uint32_t pad) {
		return (std::max(size + 2 * pad, kernel) - kernel) / window.stride + 1;
	};

	return { shape.n, channels, count(shape.h, window.height, window.padTop),
		 count(shape.w, window.width, window.padLeft) };
}

isa::Window anyWindow(Bench &bench)
{
	const uint32_t height = bench.oneOf({ 1, 1, 2, 3, 3, 5, 7 });
	const uint32_t width = bench.oneIn(3) ? bench.between(1, 7) : height;

	return { height, width, bench.between(1, 2), bench.between(0, height / 2),
		 bench.between(0, width / 2) };
}

struct Convolving {
	Shape input;
	uint32_t outputs;
	isa::Window window{};
	uint32_t groups = 1;

	std::string operator()(Bench &bench) const
	{
		const uint32_t inputs = input.c / groups;
		const uint32_t area = window.height * window.width;
		const Block x = bench.source(input);
		const Block y = bench.result(slidOver(input, outputs, window));
		const AnyKernel kernel(bench, outputs, inputs * area);
		const AnyFinish finish(bench);
		const auto value = [&](const Index &at) {
			const uint32_t first = at.c / (outputs / groups) * inputs;
			double sum = kernel.bias(at.c);

			for (uint32_t i = 0; i < inputs; i++)
				forEachTap(bench, x, window, { at.n, first + i, at.h, at.w },
					   [&](uint32_t tap, double there) {
						   sum += there *
							  kernel.weight(at.c, i * area + tap);
					   });
			return finish(sum);
		};

		return bench.run(step::Convolve{ x, y, groups, window.height, window.width,
						 window.stride, window.padTop, window.padLeft,
						 kernel, finish },
				 y, { value, kernel.taps, 2e-3, 3e-3 });
	}
};

TEST_P(Images, Convolve)
{
	constexpr isa::Window three{ 3, 3, 1, 1, 1 };

	expectRight<Convolving>({
		{ { 1, 512, 2, 9 }, 200, three }, // Slices.
		{ { 1, 64, 2, 20 }, 300, { 3, 3, 2, 1, 1 } },
		{ { 1, 8, 3, 3 }, 4000 },
		{ { 1, 40, 1, 1 }, 1000 },
		{ { 1, 3, 30, 30 }, 64, { 7, 7, 2, 3, 3 } },
		{ { 1, 96, 90, 120 }, 2, three },         // Tiles.
		{ { 1, 2100, 3, 9 }, 2100, three, 2100 }, // Depthwise, in parts.
		{ { 1, 2400, 1, 9 }, 3600, {}, 1200 },    // Too many groups for a task.
		{ { 1, 1024, 1, 9 }, 240, three, 2 },     // Slices of groups.
		{ { 1, 2100, 1, 70 }, 270 },              // Tokens that stay in the L2.
		{ { 1, 600, 2, 1400 }, 3 },               // Rows that are staged in parts.
		{ { 1, 8192, 2, 70 }, 2 },                // Strips.
		{ { 1, 8192, 17, 5 }, 2 },
		{ { 1, 2, 1, 16400 }, 3 },
		{ { 1, 2, 16400, 1 }, 3 },
	});
	expectRightAtRandom([](Bench &bench) {
		Convolving work{ anyShape(bench), bench.between(1, 40), anyWindow(bench) };

		work.input.w = std::min(work.input.w, 150U);
		if (bench.oneIn(3)) {
			work.outputs = work.groups = work.input.c;
		} else if (bench.oneIn(3)) {
			work.groups = bench.between(2, 3);
			work.input.c *= work.groups;
			work.outputs *= work.groups;
		}
		return work;
	});
}

struct Pooling {
	Shape input;
	isa::Window window;

	std::string operator()(Bench &bench) const
	{
		const Block x = bench.source(input);
		const Block y = bench.result(slidOver(input, input.c, window));
		const auto value = [&](const Index &at) {
			double most = -INFINITY;

			forEachTap(bench, x, window, at,
				   [&](uint32_t, double there) { most = std::max(most, there); });
			return most;
		};

		return bench.run(step::MaxPool{ x, y, window.height, window.width, window.stride,
						window.padTop, window.padLeft },
				 y, { value, window.height * window.width, 0, 0 });
	}
};

TEST_P(Images, MaxPool)
{
	expectRight<Pooling>({ { { 1, 70, 112, 112 }, { 3, 3, 2, 1, 1 } } });
	expectRightAtRandom([](Bench &bench) {
		return Pooling{ anyShape(bench), anyWindow(bench) };
	});
}

struct Upsampling {
	Shape input;
	bool bilinear;

	std::string operator()(Bench &bench) const
	{
		const Block x = bench.source(input);
		const Block y = bench.result({ input.n, input.c, 2 * input.h, 2 * input.w });
		const auto neighbour = [&](uint32_t at, uint32_t size) {
			return bilinear ? std::min(at % 2 ? at + 1 : std::max(at, 1U) - 1,
						   2 * size - 1)
					: at;
		};
		const auto value = [&](const Index &at) {
			const auto along = [&](uint32_t h) {
				return 0.75 * bench.at(x, { at.n, at.c, h / 2, at.w / 2 }) +
				       0.25 * bench.at(x, { at.n, at.c, h / 2,
							    neighbour(at.w, input.w) / 2 });
			};

			return 0.75 * along(at.h) + 0.25 * along(neighbour(at.h, input.h));
		};

		return bench.run(step::Upsample{ x, y, bilinear }, y, { value, 4 });
	}
};

TEST_P(Images, Upsample)
{
	expectRight<Upsampling>({ { { 1, 1000, 2, 9 }, false }, { { 1, 1000, 2, 9 }, true } });
	expectRightAtRandom([](Bench &bench) {
		return Upsampling{ anyShape(bench), bench.oneIn(2) };
	});
}

struct Reducing {
	Shape shape;

	std::string operator()(Bench &bench) const
	{
		const Block x = bench.source(shape);
		const Block y = bench.result({ shape.n, shape.c, 1, 1 });
		const bool maximum = bench.oneIn(3);
		const bool norm = !maximum && bench.oneIn(2);
		const float scale = maximum ? 1 : 1 / std::sqrt(1.0F * shape.h * shape.w);
		const auto value = [&](Index at) {
			double all = maximum ? -INFINITY : 0;

			for (at.h = 0; at.h < shape.h; at.h++)
				for (const double there : rowOf(bench, x, at))
					all = maximum ? std::max(all, there)
						      : all + (norm ? there * there : there);
			return norm ? 1 / std::sqrt(scale * all + 0.5) : scale * all;
		};

		return bench.run(
			step::Reduce{ x, y, maximum, norm, scale, Half::from(norm ? 0.5 : 0) }, y,
			{ value, shape.h * shape.w });
	}
};

TEST_P(Images, Reduce)
{
	expectRight<Reducing>(
		{ { { 1, 1000, 7, 7 } }, { { 1, 3, 500, 600 } }, { { 1, 2, 1, widestRow } } });
	expectRightAtRandom([](Bench &bench) { return Reducing{ anyShape(bench) }; });
}

/// Between them, they are cut along each axis or have their rows joined.
constexpr std::array<Shape, 6> largeShapes{ { { 1, 1, 2, 16400 },
					      { 1, 1, 16400, 2 },
					      { 1, 16400, 1, 1 },
					      { 1, 1, 1700, 512 },
					      { 1, 1, 1700, 500 },
					      { 1, 4200, 2, 100 } } };

class Elementwise : public Steps
{
protected:
	template <typename Case>
	void expectRightAtAnySize(const Case &work)
	{
		uint32_t seed = 0;

		for (const Shape &shape : largeShapes)
			expectRight([&](Bench &bench) { return work(bench, shape); }, seed++);
		expectRightAtRandom([&](Bench &) {
			return [&](Bench &bench) { return work(bench, anyShape(bench)); };
		});
	}
};

ON_BOTH_GENERATIONS(Elementwise);

TEST_P(Elementwise, Copy)
{
	expectRightAtAnySize([](Bench &bench, const Shape &shape) {
		const Block x = bench.source(shape);
		const Block y = bench.result(shape);
		const AnyFinish finish(bench);

		return bench.run(step::Copy{ x, y, finish }, y,
				 { [&](const Index &at) { return finish(bench.at(x, at)); }, 4 });
	});
}

TEST_P(Elementwise, Scalar)
{
	expectRightAtAnySize([](Bench &bench, const Shape &shape) {
		step::Scalar step{ bench.source(shape), bench.result(shape) };
		const auto value = [&](const Index &at) {
			const double there = bench.at(step.x, at);

			return step.bias ? there + 0.75 : step.scale ? there * -3 : std::abs(there);
		};

		if (bench.oneIn(3))
			step.bias = Half::from(0.75);
		else if (bench.oneIn(2))
			step.scale = Half::from(-3);
		else
			step.absolute = true;
		return bench.run(step, step.y, { value, 4 });
	});
}

TEST_P(Elementwise, Affine)
{
	expectRightAtAnySize([](Bench &bench, const Shape &shape) {
		const step::Affine step{ bench.source(shape), bench.source({ 1, 1, 2, shape.c }),
					 bench.result(shape) };
		const auto value = [&](const Index &at) {
			return (bench.at(step.x, at) + bench.at(step.factors, { 0, 0, 0, at.c })) *
			       bench.at(step.factors, { 0, 0, 1, at.c });
		};

		return bench.run(step, step.y, { value, 4 });
	});
}

std::string combine(Bench &bench, const Shape &shape, const Shape &other)
{
	const bool otherFirst = bench.oneIn(2);
	const step::Binary step{ bench.source(otherFirst ? other : shape),
				 bench.source(otherFirst ? shape : other),
				 bench.result(shape),
				 static_cast<layer::Operation>(bench.oneOf({ 0, 1, 1, 2, 3, 4 })),
				 bench.oneIn(2),
				 bench.oneIn(3) };
	const auto value = [&](const Index &at) {
		const double a = bench.at(step.a, at);
		const double b = bench.at(step.b, at);
		const std::array results{ a + b, step.reversed ? b - a : a - b, a * b,
					  std::max(a, b), std::min(a, b) };
		const double result = results.at(static_cast<size_t>(step.operation));

		return step.relu ? std::max(result, 0.0) : result;
	};

	return bench.run(step, step.y, { value, 4 });
}

TEST_P(Elementwise, Binary)
{
	expectRightAtAnySize(
		[](Bench &bench, const Shape &shape) { return combine(bench, shape, shape); });
}

TEST_P(Elementwise, BinaryWithARepeatedSource)
{
	expectRightAtAnySize([](Bench &bench, const Shape &shape) {
		Shape other = shape;

		for (uint32_t *size : { &other.n, &other.c, &other.h, &other.w })
			if (bench.oneIn(2))
				*size = 1;
		return combine(bench, shape, other);
	});
}

} // namespace
} // namespace ane::compiler::forms
