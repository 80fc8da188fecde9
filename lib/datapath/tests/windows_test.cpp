// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Convolutions and pools of every form, against their definitions. The streams are packed here,
// by code that neither the datapath nor the compiler has.
#include "workbench.h"

#include "../number.h"

#include <numeric>
#include <random>

namespace ane::datapath
{
namespace
{

using enum Field;
using enum Generation;
using Bytes = std::vector<std::byte>;
using Changes = std::initializer_list<std::pair<Field, uint32_t>>;

void append(Bytes &bytes, uint64_t value, size_t size = sizeof(Half))
{
	for (size_t i = 0; i < size; i++)
		bytes.push_back(static_cast<std::byte>(value >> 8 * i));
}

/// A task with windows, and random values for it.
class Layer
{
public:
	Layer(Generation generation, const Shape &input, const Shape &output, Changes changes)
		: task(builder::convolution(generation, { input, output })), bench(generation)
	{
		task.set(SmallSource, 0).set(WorkUnit0, 0).set(WorkUnit1, 0).set(WorkUnit2, 0);
		for (const auto &[field, value] : changes)
			task.set(field, value);
		task.set(Hout, output.h / task.get(Oy)).set(Wout, output.w / task.get(Ox));
		in = draw(input.elements());
		weights = draw(size_t{ output.n } * output.c * taps() * get(Ox) * get(Oy));
		biases = draw(get(BiasMode) ? output.n * output.c : 0);
	}

	void packStreams()
	{
		const size_t engines = size_t{ 1 } << get(ActiveNe);

		for (size_t engine = 0; engine < std::min(engines, get(Cout)); engine++) {
			Bytes stream;

			for (size_t group = 0; group < get(Groups); group++) {
				for (size_t c = 0; c < get(Cout);) {
					const size_t left =
						std::min(get(Cout) - c, engines << get(OcgSize));

					for (size_t e = 0; e < engines; e++) {
						const size_t lanes =
							left / engines + (e < left % engines);

						if (e == engine && lanes)
							packRound(stream, group * get(Cout) + c,
								  lanes);
						c += lanes;
					}
				}
				stream.resize(roundUp(stream.size(), lineSize));
			}
			addStream(engine, stream);
		}
	}

	void addStream(size_t engine, const Bytes &stream)
	{
		task.set(CoeffEn, 1, engine).set(CoeffSize, stream.size(), engine);
		task.set(CoeffBase, bench.constants.size(), engine)
			.bind(Port::Coefficients, constantsTile);
		bench.constants.insert(bench.constants.end(), stream.begin(), stream.end());
	}

	void expectTheDefinition()
	{
		const Shape shape = geometry::resultShape(task);
		Values expected;

		for (size_t i = 0; i < shape.elements(); i++)
			expected.push_back(
				define(i / shape.w / shape.h, i / shape.w % shape.h, i % shape.w)
					.toFloat());
		pack(Layout::padded(geometry::inputShape(task)), in,
		     bench.tile(Workbench::firstTile), ane::Values::Raw);
		onEveryTarget([&] {
			std::memset(bench.tile(Workbench::outputTile).data(), 0xa5,
				    Workbench::tileSize);
			bench.run(task);
			EXPECT_TRUE(bench.output(shape) == expected) << toString(shape);
		});
	}

	void check()
	{
		packStreams();
		expectTheDefinition();
	}

	size_t get(Field field) const { return task.get(field); }
	size_t depth() const { return get(TaskType) ? 1 : get(get(Unicast) ? UnicastCin : Cin); }
	size_t taps() const { return depth() * get(Kh) * get(Kw); }

	Task task;
	Workbench bench;
	std::vector<Half> in;
	/// [group][output][input][y][x], and then the rows and columns of upsampling.
	std::vector<Half> weights;
	std::vector<Half> biases;

private:
	/// From 2^-12 to 4, so that products are rounded and some are dropped; and some zeros.
	std::vector<Half> draw(size_t count)
	{
		std::vector<Half> values(count);

		for (Half &value : values)
			value.bits = random_() % 8
					     ? (random_() & 0x83ff) | (3 + random_() % 14) << 10
					     : 0;
		return values;
	}

	std::vector<Half> slotsOf(size_t first, size_t lanes) const
	{
		const size_t stride = get(Sx);
		const size_t phases = get(Ox) * get(Oy);
		const size_t padded = roundUp(lanes * phases, !get(Sparse)       ? 1
							      : get(SmallSource) ? 4
										 : 2);
		const size_t height = divideUp(get(Kh), stride);
		const size_t width = divideUp(get(Kw), stride);
		std::vector<Half> slots(depth() * stride * stride * height * width * padded);

		for (size_t i = 0; i < lanes * taps() * phases; i++) {
			const size_t tap = i / phases % taps();
			const size_t x = tap % get(Kw);
			const size_t y = tap / get(Kw) % get(Kh);
			const size_t phase =
				(tap / get(Kw) / get(Kh) * stride + y % stride) * stride +
				x % stride;

			slots[((phase * height + y / stride) * width + x / stride) * padded +
			      i / phases / taps() + i % phases] =
				weights[first * taps() * phases + i];
		}
		return slots;
	}

	void packRound(Bytes &stream, size_t first, size_t lanes) const
	{
		const size_t block = task.generation() == H13 ? 8 : 16;
		std::vector<Half> slots = slotsOf(first, lanes);
		Bytes body;

		for (size_t lane = 0; get(BiasMode) && lane < lanes; lane++)
			append(stream, biases[first + lane].bits);
		if (get(Sparse))
			slots.resize(roundUp(slots.size(), block));
		for (size_t i = 0; i < slots.size(); i++) {
			if (get(Sparse) && i % block == 0) {
				unsigned mask = 0;

				for (size_t bit = 0; bit < block; bit++)
					mask |= (slots[i + bit].bits != 0) << bit;
				append(body, mask, block / 8);
			}
			if (!get(Sparse) || slots[i].bits)
				append(body, slots[i].bits);
		}
		append(stream, body.size(), get(Sparse) ? 3 : 0);
		stream.insert(stream.end(), body.begin(), body.end());
	}

	Half define(size_t plane, size_t row, size_t column) const
	{
		const auto signedGet = [&](Field field) { return static_cast<long>(get(field)); };
		const bool maximum = get(TaskType) || get(OpMode);
		const size_t phases = get(Ox) * get(Oy);
		const size_t firstPlane =
			plane / get(Cout) * get(Cin) +
			(get(Unicast) || get(TaskType) ? plane % get(Cout) * depth() : 0);
		const long top = static_cast<long>(row / get(Oy) * get(Sy)) - signedGet(Py);
		const long left = static_cast<long>(column / get(Ox) * get(Sx)) - signedGet(Px);
		const long height = signedGet(Hin);
		const long width = signedGet(Win);
		const long bottom = top + signedGet(Kh);
		const long right = left + signedGet(Kw);
		const size_t padMode = get(PadMode);
		const Half *weight =
			&weights[plane * taps() * phases + row % get(Oy) * 2 + column % get(Ox)];
		uint64_t sum = 0;
		float best = -infinityValue;

		for (size_t c = firstPlane, end = firstPlane + depth(); c < end; c++) {
			for (long y = top; y < bottom; y++) {
				for (long x = left; x < right; x++, weight += phases) {
					const long insideY = std::clamp(y, 0L, height - 1);
					const long insideX = std::clamp(x, 0L, width - 1);
					const float value =
						(y == insideY && x == insideX) || padMode == 2
							? valueOf(in[(c * height + insideY) *
									     width +
								     insideX])
						: padMode ? -infinityValue
							  : 0;

					sum += accumulatorTerm(value, valueOf(*weight));
					best = std::max(best, value);
				}
			}
		}
		return roundToHalf(maximum ? best
					   : accumulatorValue(sum) +
						     (biases.empty() ? 0 : valueOf(biases[plane])));
	}

	std::mt19937 random_{ 1 };
};

class Windows : public testing::TestWithParam<Generation>
{
protected:
	Layer layer(const Shape &input, const Shape &output, Changes changes = {})
	{
		return { GetParam(), input, output, changes };
	}

	Layer pool(const Shape &input, const Shape &output, Changes changes)
	{
		Layer made = layer(input, output, changes);

		made.task.set(TaskType, KindPooling).set(Reduce, ReduceMaximum).set(PatchWidth, 6);
		made.task.set(Scale, halfOne).set(PreScale, halfOne).set(FinalScale, floatOne);
		return made;
	}
};
ON_BOTH_GENERATIONS(Windows);

TEST_P(Windows, APartialRoundIsSharedEvenly)
{
	for (const uint32_t channels : { 3, 24, 77 })
		layer({ 1, 3, 2, 3 }, { 1, channels, 2, 3 },
		      { { ActiveNe, 4 }, { OcgSize, 2 }, { BiasMode, 1 } })
			.check();
}

TEST_P(Windows, KernelsOfEverySizeWithAnyPadding)
{
	for (uint32_t k = 1; k <= 7; k++)
		layer({ 1, 2, 6, 9 }, { 1, 5, 8, 7 },
		      { { Kh, 8 - k }, { Kw, k }, { Py, k % 3 }, { Px, k }, { OcgSize, 1 } })
			.check();
}

TEST_P(Windows, StrideTwoTakesItsPhasesFromASparseStream)
{
	for (uint32_t k = 1; k <= 7; k++)
		layer({ 1, 3, 9, 12 }, { 1, 7, 5, 6 },
		      { { Kh, k },
			{ Kw, k == 4 ? 1 : k },
			{ Py, k / 2 },
			{ Px, k / 3 },
			{ Sx, 2 },
			{ Sy, 2 },
			{ Sparse, 1 },
			{ SmallSource, k % 2 },
			{ ActiveNe, 1 },
			{ OcgSize, 1 },
			{ BiasMode, k % 3 == 0 } })
			.check();
}

TEST_P(Windows, GroupsAndDepthwise)
{
	layer({ 3, 2, 3, 3 }, { 3, 21, 3, 3 },
	      { { Kh, 3 }, { Kw, 3 }, { Px, 1 }, { ActiveNe, 1 }, { OcgSize, 3 }, { BiasMode, 1 } })
		.check();
	layer({ 2, 6, 2, 2 }, { 2, 2, 2, 2 }, { { Unicast, 1 }, { UnicastCin, 3 }, { OcgSize, 1 } })
		.check();
	for (const uint32_t stride : { 1, 2 })
		layer({ 1, 5, 9, 9 }, { 1, 5, 5, 5 },
		      { { Unicast, 1 },
			{ Kh, 5 },
			{ Kw, 5 },
			{ Px, 2 },
			{ Py, 1 },
			{ Sx, stride },
			{ Sy, stride },
			{ Sparse, stride - 1 },
			{ ActiveNe, 1 },
			{ BiasMode, 1 } })
			.check();
}

TEST_P(Windows, LayersOfManyPiecesHaveNoSeams)
{
	layer({ 1, 1, 11, 300 }, { 1, 2, 11, 300 }, { { Kh, 3 }, { Kw, 3 }, { Px, 1 }, { Py, 1 } })
		.check();
	layer({ 1, 1, 20, 541 }, { 1, 1, 10, 271 },
	      { { Kh, 3 }, { Kw, 3 }, { Px, 1 }, { Sx, 2 }, { Sy, 2 }, { Sparse, 1 } })
		.check();
	layer({ 1, 67, 1, 3 }, { 1, 150, 1, 3 }, { { ActiveNe, 2 }, { OcgSize, 4 } }).check();
	layer({ 1, 9, 3, 190 }, { 1, 33, 3, 190 }, { { OcgSize, 4 } }).check();
}

TEST_P(Windows, InfiniteProductsCancelExactly)
{
	Layer huge = layer({ 1, 61, 1, 1 }, {});

	for (size_t i = 0; i < 61; i++) {
		huge.in[i] = Half::from(INFINITY);
		huge.weights[i] = Half::from(i < 30 ? 65504 : -65504);
	}
	huge.in[30] = huge.weights[30] = Half::from(0x1.8p-7);
	huge.check();
}

TEST_P(Windows, UpsamplingHasFourOutputsAtEachPosition)
{
	layer({ 1, 3, 4, 5 }, { 1, 3, 8, 10 },
	      { { Unicast, 1 },
		{ Ox, 2 },
		{ Oy, 2 },
		{ Kh, 3 },
		{ Kw, 3 },
		{ Px, 1 },
		{ Py, 1 },
		{ PadMode, 2 },
		{ Sparse, 1 },
		{ ActiveNe, 1 } })
		.check();
}

TEST_P(Windows, APaletteLeadsTheStreamAndEqualIndicesFollow)
{
	Layer nearest = layer(
		{ 1, 2, 3, 3 }, { 1, 2, 6, 6 },
		{ { Unicast, 1 }, { Ox, 2 }, { Oy, 2 }, { Palettised, 1 }, { PaletteBits, 4 } });
	Bytes stream;

	for (unsigned i = 0; i < 32; i++)
		append(stream, i < 16 ? bitsOf(i) : 0);
	append(stream, 0x33ff1111, 4);
	stream.resize(2 * lineSize);
	nearest.addStream(0, stream);
	nearest.weights = halves({ 1, 1, 1, 1, 15, 15, 3, 3 });
	nearest.expectTheDefinition();

	nearest.bench.constants[lineSize] = std::byte{ 0x12 };
	EXPECT_TRUE(
		ends(nearest.bench.attempt(nearest.task), Status::Unsupported, "unequal indices"));
}

TEST_P(Windows, PoolsTakeTheMaximumWithEachPadding)
{
	for (uint32_t mode = 0; mode < 3; mode++)
		pool({ 1, 3, 7, 9 }, { 1, 3, 5, 6 },
		     { { Kh, 3 },
		       { Kw, 2 + mode },
		       { Py, 2 },
		       { Px, 1 },
		       { Sx, 2 },
		       { Sy, 2 },
		       { PadMode, mode } })
			.expectTheDefinition();

	Layer plain = pool({ 2, 2, 6, 6 }, { 2, 2, 2, 2 }, { { Kh, 5 }, { Kw, 5 } });
	plain.expectTheDefinition();
	for (const Field field : { Reduce, Bias, Scale })
		EXPECT_TRUE(ends(plain.bench.attempt(Task(plain.task).set(field, 3)),
				 Status::Unsupported, toString(field)));
}

TEST_P(Windows, TheMaximumAndTheSumOfChannelsNeedNoWeights)
{
	layer({ 1, 140, 2, 9 }, { 1, 2, 2, 9 },
	      { { OpMode, 3 },
		{ UnitKernel, 1 },
		{ Unicast, 1 },
		{ UnicastCin, 70 },
		{ PadMode, 1 } })
		.expectTheDefinition();

	Layer sum = layer({ 1, 70, 1, 9 }, { 1, 1, 1, 9 }, { { UnitKernel, 1 } });
	std::ranges::fill(sum.weights, Half::from(1));
	sum.expectTheDefinition();
}

TEST(WindowsH14, WovenWeightsHaveStridesForRoundsAndGroups)
{
	constexpr size_t rows = 141;
	constexpr size_t depth = 5;
	constexpr size_t block = 128;
	constexpr size_t groupSize = divideUp(rows, 8) * block;
	Layer product(H14, { 2, depth, 1, 3 }, { 2, rows, 1, 3 },
		      { { ActiveNe, 4 },
			{ OcgSize, 3 },
			{ CommonBit29, 1 },
			{ CoeffGroup, groupSize },
			{ CoeffRound, 16 * block } });

	for (size_t engine = 0; engine < 16; engine++)
		product.addStream(engine, Bytes(block));
	product.bench.constants.assign(2 * groupSize, dirt);
	for (size_t i = 0; i < product.weights.size(); i++) {
		const size_t r = i / depth % rows;

		std::memcpy(&product.bench.constants[i / depth / rows * groupSize + r / 8 * block +
						     2 * (8 * (i % depth) + r % 8)],
			    &product.weights[i], sizeof(Half));
	}
	product.expectTheDefinition();
}

TEST_P(Windows, ATableLeadsEachStreamOfWeights)
{
	Layer fused =
		layer(row(2), { 1, 2, 1, 2 }, { { ActiveNe, 1 }, { Nonlinear, ActivationTable } });

	for (const unsigned engine : { 0, 1 }) {
		Bytes stream;

		// The table gives 7 at or below -1, and otherwise 8 or 9.
		for (const double value : { -1.0, -1.0, 7.0, 8.0 + engine })
			append(stream, bitsOf(value));
		stream.resize(tableSize);
		append(stream, bitsOf(engine ? -1 : 1));
		stream.resize(tableSize + lineSize);
		fused.addStream(engine, stream);
	}
	fused.bench.put(Workbench::firstTile, row(2), { -2, 2 });
	fused.bench.run(fused.task);
	EXPECT_EQ(fused.bench.output({ 1, 2, 1, 2 }), (Values{ 7, 8, 9, 7 }));
}

TEST_P(Windows, ASumOverflowsUnlessDirtMadeIt)
{
	const auto overflow = [&](const Values &in) {
		Layer sums = layer({ 1, 2, 1, 2 }, row(2), { { PostScale, bitsOf(0x1p-8) } });

		sums.weights = halves({ 2, 2 });
		sums.packStreams();
		sums.bench.put(Workbench::firstTile, { 1, 2, 1, 2 }, in);
		sums.bench.run(sums.task);
		return sums.bench.engine.overflow();
	};

	EXPECT_FALSE(overflow({ 8192, 1, 8184, 1 }));
	EXPECT_FALSE(overflow({ 1, NAN, 1, 1 }));
	for (const double beside : { 1.0F, NAN }) {
		const std::optional<Overflow> found = overflow({ -8192, beside, -8192, 1 });

		EXPECT_TRUE(found && found->kind == Overflow::Kind::Sum) << beside;
	}
}

} // namespace
} // namespace ane::datapath
