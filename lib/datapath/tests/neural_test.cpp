// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "workbench.h"

#include "table_format.h"

namespace ane::datapath
{
namespace
{

using enum Field;
using enum Generation;
using builder::bypass;
using builder::TableWords;

/// One output from one input in each channel.
double dot(Workbench &bench, const Values &in, const Values &weights, const Values &bias = {},
	   std::initializer_list<std::pair<Field, double>> changes = {})
{
	const Shape shape{ 1, static_cast<uint32_t>(in.size()), 1, 1 };
	Task task = builder::convolution(bench.engine.generation(), { shape, {} });

	builder::addCoefficients(task, { halves(weights), halves(bias), {} }, bench.constants);
	for (const auto &[field, value] : changes)
		task.set(field, bitsOf(value));
	bench.put(Workbench::firstTile, shape, in);
	bench.run(task);
	return bench.output({})[0];
}

using Neural = BothGenerations;
ON_BOTH_GENERATIONS(Neural);

TEST_P(Neural, BypassScalesButIgnoresAccBias)
{
	Task task = bypass(generation, row(2), 0).set(AccBias, bitsOf(1));

	EXPECT_EQ(bench.apply(task, { -3, 0x1p-24 }), (Values{ -3, 0x1p-24 }));
	EXPECT_EQ(bench.apply(task.set(PostScale, bitsOf(2)), { -3, 5 }), (Values{ -6, 10 }));
	EXPECT_EQ(bench.apply(task.set(OpMode, ModeConvolve), { -3, 5 }), (Values{ -4, 12 }));
	EXPECT_EQ(bench.apply(task.set(Nonlinear, ActivationRelu), { -3, 5 }), (Values{ 0, 12 }));
}

TEST_P(Neural, EachUnitIgnoresTheOthersRegisters)
{
	EXPECT_EQ(bench.apply(bypass(generation, row(1), 0).set(PeOp, 7).set(Bias, halfOne), { 3 }),
		  Values{ 3 });
	EXPECT_EQ(bench.apply(builder::planar(generation, row(1), KindUnary).set(Nonlinear, 3),
			      { -3 }),
		  Values{ -3 });
}

TEST_P(Neural, ALargeTensorGetsTheSameAnswersAsASmallOne)
{
	constexpr Shape shape{ 1, 2, 40, 1000 };
	Values expected = pattern(shape.elements());
	const Values got =
		bench.apply(bypass(generation, shape, 0).set(Nonlinear, ActivationRelu), expected);

	for (double &value : expected)
		value = std::max(value, 0.0);
	EXPECT_TRUE(got == expected);
}

TEST_P(Neural, TransposesItsResult)
{
	bench.put(Workbench::firstTile, { 1, 2, 1, 3 }, { 1, 2, 3, 4, 5, 6 });
	bench.run(bypass(generation, { 1, 2, 1, 3 }, 0).set(Transpose, 1));
	EXPECT_EQ(bench.output({ 1, 3, 1, 2 }), (Values{ 1, 4, 2, 5, 3, 6 }));
}

void appendHalves(Workbench &bench, const Values &values)
{
	for (const Half half : halves(values))
		bench.constants.insert(bench.constants.end(),
				       { std::byte(half.bits & 0xff), std::byte(half.bits >> 8) });
}

Task withStreams(Task task, unsigned engines)
{
	for (unsigned engine = 0; engine < engines; engine++)
		task.set(CoeffEn, 1, engine)
			.set(CoeffBase, 64 * engine, engine)
			.set(CoeffSize, 64, engine);
	return task.bind(Port::Coefficients, constantsTile);
}

TEST(NeuralH13, StreamsHoldRoundsWithTheChannelFastest)
{
	Workbench bench(H13);

	// Channels 0, 1 and 4, and then 2, 3 and 5. Channel o has bias o, and weights 10 o and 100.
	appendHalves(bench, { 0, 1, 0, 10, 100, 100, 4, 40, 100 });
	bench.constants.resize(64);
	appendHalves(bench, { 2, 3, 20, 30, 100, 100, 5, 50, 100 });
	bench.put(Workbench::firstTile, { 1, 2, 1, 1 }, { 1, 2 });
	bench.run(
		withStreams(builder::convolution(H13, { { 1, 2, 1, 1 }, { 1, 6, 1, 1 }, 1, 1 }), 2)
			.set(BiasMode, 1));
	EXPECT_EQ(bench.output({ 1, 6, 1, 1 }), (Values{ 200, 211, 222, 233, 244, 255 }));
}

TEST(NeuralH13, SparseWeightsGiveAStrideOfTwo)
{
	Workbench bench(H13);
	Task task =
		withStreams(builder::convolution(H13, { { 1, 2, 3, 3 }, { 1, 2, 2, 2 }, 0, 1 }), 1);
	const auto appendBytes = [&](std::initializer_list<uint8_t> values) {
		for (const uint8_t value : values)
			bench.constants.push_back(std::byte{ value });
	};

	// Two biases and a length; then for each input channel, a mask of four phases of two lanes.
	appendHalves(bench, { 0.5, 0 });
	appendBytes({ 8, 0, 0, 0b11 });
	appendHalves(bench, { 1, 2 });
	appendBytes({ 0b10 });
	appendHalves(bench, { 100 });
	task.set(SmallSource, 0).set(Sparse, 1).set(BiasMode, 1).set(Sx, 2).set(Sy, 2);
	bench.put(Workbench::firstTile, { 1, 2, 3, 3 },
		  { 1, 9, 2, 9, 9, 9, 3, 9, 4, 5, 9, 6, 9, 9, 9, 7, 9, 8 });
	bench.run(task);
	EXPECT_EQ(bench.output({ 1, 2, 2, 2 }), (Values{ 1.5, 2.5, 3.5, 4.5, 502, 604, 706, 808 }));

	bench.constants[12] = std::byte{ 0b100 };
	EXPECT_TRUE(ends(bench.attempt(task), Status::Unsupported, "outside the kernel"));
	bench.constants[12] = std::byte{ 0b11 };
	EXPECT_TRUE(ends(bench.attempt(task), Status::Hang, "past their stated length"));
	bench.constants[12] = std::byte{ 0 };
	EXPECT_TRUE(ends(bench.attempt(task), Status::Hang, "R4: CoeffSize[0] is 64: a round's"));
	bench.constants[12] = std::byte{ 0b10 };
	EXPECT_TRUE(ends(bench.attempt(task.set(CoeffSize, 128)), Status::Hang, "brings more"));
}

TEST(NeuralH13, CoefficientsAreFetchedWhenTheTaskRuns)
{
	Workbench bench(H13);
	const Task copy = bypass(H13, row(2), 0).bind(Port::Source1, 6).bind(Port::Destination, 3);
	const Task product = withStreams(builder::convolution(H13, { { 1, 2, 1, 1 }, {} }), 1)
				     .bind(Port::Coefficients, 3);

	bench.put(Workbench::firstTile, { 1, 2, 1, 1 }, { 1, 10 });
	for (const double weight : { 2, 3 }) {
		bench.put(6, row(2), { weight, 5 });
		bench.run(copy);
		bench.run(product);
		EXPECT_EQ(bench.output({}), Values{ 50 + weight });
	}
}

TEST_P(Neural, TheAccumulatorRoundsEachProductAndSaturates)
{
	EXPECT_EQ(dot(bench, { 0x1.8p-8, 0x1.8p-8 }, { 0x1p-8, 0x1p-8 }), 4 * 0x1p-16);
	EXPECT_EQ(dot(bench, { -0x1.4p-7 }, { 0x1p-8 }), -3 * 0x1p-16);
	EXPECT_EQ(dot(bench, { 0x1.fp-8 }, { 0x1.fp-9 }), 0);
	EXPECT_EQ(dot(bench, { 2048, 1 }, { 1, 1 }), 2050);
	EXPECT_EQ(dot(bench, { 16384, 16368 }, { 1, 1 }), 32752);
	EXPECT_EQ(dot(bench, { 16384, 16384 }, { 1, 1 }), INFINITY);
	EXPECT_EQ(dot(bench, { 16384, 16384 }, { -1, -1 }), -INFINITY);
}

TEST_P(Neural, BiasComesBeforeTheScale)
{
	EXPECT_EQ(dot(bench, { 3 }, { 2 }, {}, { { AccBias, 1 }, { PostScale, 10 } }), 70);
	EXPECT_EQ(dot(bench, { 3 }, { 2 }, { 2 }, { { AccBias, 1 }, { PostScale, 10 } }),
		  generation == H13 ? 80 : 90);
}

/// Unlimited, with knot i at @p knot(i).
TableWords makeTable(unsigned mode, int shift, double (*knot)(double))
{
	TableWords words{};

	words[table::low] = Half::from(-INFINITY);
	words[table::high] = Half::from(INFINITY);
	for (int i = 0; i <= table::intervals; i++)
		words.at(table::knots + i) = Half::from(knot(i));
	words[table::leftLine] = Half::from(2);
	words[table::leftLine + 1] = Half::from(-100);
	words[table::rightLine] = Half::from(3);
	words[table::rightLine + 1] = Half::from(100);
	words[table::shift].bits = static_cast<uint16_t>(shift);
	words[table::form].bits = mode;
	return words;
}

double square(double i)
{
	return i * i;
}

class Lookup : public BothGenerations
{
protected:
	Task task(const TableWords &words, size_t count = 1)
	{
		Task made = bypass(generation, row(count), 0);

		builder::addCoefficients(made, { {}, {}, words }, bench.constants);
		return made;
	}

	Values look(const TableWords &words, const Values &in)
	{
		return bench.apply(task(words, in.size()), in);
	}
};
ON_BOTH_GENERATIONS(Lookup);

TEST_P(Lookup, InterpolatesKnotsAndFollowsLinesBeyondThem)
{
	EXPECT_EQ(look(makeTable(table::ModePositive, 1, square), { -1, 0, 1.25, 15.75, 16 }),
		  (Values{ -102, 0, 6.5, 992.5, 148 }));
	EXPECT_EQ(look(makeTable(table::ModeCentred, -1, square), { -32, -3, 0, 3, 32 }),
		  (Values{ -164, 210.5, 256, 306.5, 196 }));
	EXPECT_EQ(look(makeTable(table::ModeNegative, 0, square), { -32, -31.5, 0, 1 }),
		  (Values{ -164, 0.5, 1024, 103 }));
	EXPECT_EQ(look(makeTable(table::ModeCentred, 64, square), { -1, 0, 0x1p-4 }),
		  (Values{ -102, 256, 100.1875 }));
}

TEST_P(Lookup, LimitsAndSymmetryComeFirst)
{
	TableWords words = makeTable(table::ModePositive, 0, square);

	words[table::low] = Half::from(1);
	words[table::below] = Half::from(-7);
	words[table::high] = Half::from(4);
	words[table::above] = Half::from(77);
	EXPECT_EQ(look(words, { -3, 1, 3, 4, NAN }), (Values{ -7, -7, 9, 77, 77 }));
	words[table::form].bits = table::SymmetryOdd << table::symmetryShift;
	EXPECT_EQ(look(words, { -5, -3, 3 }), (Values{ -77, -9, 9 }));
	words[table::form].bits = table::SymmetryPositive << table::symmetryShift;
	EXPECT_EQ(look(words, { -5, -3, 3 }), (Values{ 0, 0, 9 }));
}

TEST_P(Lookup, ModesSplitTheInput)
{
	EXPECT_EQ(look(makeTable(table::ModeFraction, 0, square), { 2.25, -2.25 }),
		  (Values{ 0.25, 0.75 }));
	EXPECT_EQ(look(makeTable(table::ModeFloor, 2, square), { 2.5, -2.25 }), (Values{ 6, 6 }));
	EXPECT_EQ(look(makeTable(table::ModeRoot, 4, square), { 0.75, 24, 0.25 }),
		  (Values{ 144, 2304, 128 }));
	EXPECT_EQ(look(makeTable(table::ModeReciprocalRoot, 4, square), { 0.75, 24, 0.25 }),
		  (Values{ 144, 144, 512 }));
	EXPECT_EQ(look(makeTable(table::ModeReciprocal, 6, square), { 6, 0.375 }),
		  (Values{ 32, 512 }));
	EXPECT_EQ(look(makeTable(table::ModeLog2, 6, square), { 6, 0.375 }), (Values{ 259, 255 }));
	EXPECT_EQ(look(makeTable(table::ModeExp2, 5, square), { 2.25, -0.5, 60000.0 }),
		  (Values{ 256, 128, 0 }));
}

TEST_P(Lookup, RoundsAtEachStepOutwardFromZero)
{
	TableWords words = makeTable(table::ModeCentred, 0, square);

	// The difference 2049 rounds to 2050, and three quarters of that to 1538. Exactly, 1535.75.
	words[table::knots + 16] = Half::from(-1);
	words[table::knots + 17] = words[table::knots + 15] = Half::from(2048);
	EXPECT_EQ(look(words, { 0.75, -0.75 }), (Values{ 1537, 1537 }));

	// The product 1023 * 1025 / 2048 rounds up to 512, and only then is the sum a tie.
	words[table::knots + 16] = Half::from(0.25);
	words[table::knots + 17] = Half::from(1023);
	EXPECT_EQ(look(words, { 1025.0 / 2048 }), Values{ 512.5 });
}

TEST_P(Lookup, UnknownModesAndMissingTablesStopTheTask)
{
	EXPECT_TRUE(ends(bench.attempt(task(makeTable(8, 0, square))), Status::Unsupported,
			 "mode is 8"));
	EXPECT_TRUE(ends(bench.attempt(task(makeTable(11, 0, square))), Status::Unsupported,
			 "mode is 11"));
	EXPECT_TRUE(ends(bench.attempt(task(makeTable(0x20, 0, square))), Status::Unsupported,
			 "symmetry is 1"));
	EXPECT_TRUE(
		ends(bench.attempt(bypass(generation, row(1), 0).set(Nonlinear, ActivationTable)),
		     Status::Hang, generation == H13 ? "CoeffEn[0] is 0" : "TableEn is 0"));
}

TEST_P(Lookup, FollowsAConvolution)
{
	Task both = builder::convolution(generation, { row(1), row(1) });

	builder::addCoefficients(both,
				 { halves({ 2 }), {}, makeTable(table::ModePositive, 0, square) },
				 bench.constants);
	EXPECT_EQ(bench.apply(both, { 3 }), Values{ 36 });
}

TEST(NeuralH13, EachEngineAppliesItsOwnTable)
{
	Workbench bench(H13);
	Task task = bypass(H13, { 1, 4, 1, 1 }, 1);

	builder::addCoefficients(task, { {}, {}, makeTable(table::ModePositive, 0, square) },
				 bench.constants);
	bench.constants.at(tableSize + 2 * table::form) = std::byte{ table::ModeFraction };
	EXPECT_EQ(bench.apply(task, { 2.5, 2.5, 2.5, 2.5 }), (Values{ 6.5, 0.5, 6.5, 0.5 }));
}

} // namespace
} // namespace ane::datapath
