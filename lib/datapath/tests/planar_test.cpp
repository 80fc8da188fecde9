// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "workbench.h"

#include "../number.h"

namespace ane::datapath
{
namespace
{

using enum Field;
using builder::planar;

TEST(Number, EveryHalfSurvivesAndEveryTieRoundsAwayFromZero)
{
	size_t wrong = 0;

	for (uint16_t bits = 1; bits < 0x7c00; bits++) {
		const double low = Half{ static_cast<uint16_t>(bits - 1) }.toFloat();
		const double high = Half{ bits }.toFloat();
		const double tie = (low + high) / 2;

		wrong += valueOf(Half{ bits }) != high || roundToHalf(high).bits != bits;
		wrong += roundToHalf(tie).bits != bits || roundToHalf(-tie).bits != (bits | 0x8000);
		wrong += roundToHalf(std::nextafter(tie, 0)).bits != bits - 1;
	}
	EXPECT_EQ(wrong, 0U);
	EXPECT_EQ(roundToHalf(65519.99).bits, 0x7bff);
	EXPECT_EQ(roundToHalf(-65520).bits, 0xfc00);
	EXPECT_EQ(roundToHalf(HUGE_VAL).bits, 0x7c00);
	EXPECT_EQ(roundToHalf(-1e-300).bits, 0);
}

TEST(Number, ProductsEnterTheAccumulatorAsDefined)
{
	const auto exponent = [](float value) { return std::max(std::ilogb(value), -14); };
	size_t wrong = 0;

	for (uint32_t a = 1; a <= 0x7c00; a += 37) {
		for (uint32_t b = 1; b <= 0x7c00; b += 61) {
			const float x = valueOf(a);
			const float w = valueOf(b | (a & 1) << 15);
			const int64_t term =
				exponent(x) + exponent(w) < -16 ? 0 : std::llround(65536.0 * x * w);

			wrong += static_cast<int64_t>(accumulatorTerm(x, w)) != term;
		}
	}
	EXPECT_EQ(wrong, 0U);
}

using Planar = BothGenerations;
ON_BOTH_GENERATIONS(Planar);

TEST_P(Planar, HasFiveOperations)
{
	const auto apply = [&](PlanarOp operation) {
		return bench.apply(planar(generation, row(2), KindBinary, operation), { 3, -5 },
				   { 2, 1 });
	};

	EXPECT_EQ(apply(OpAdd), (Values{ 5, -4 }));
	EXPECT_EQ(apply(OpMultiply), (Values{ 6, -5 }));
	EXPECT_EQ(apply(OpMaximum), (Values{ 3, 1 }));
	EXPECT_EQ(apply(OpMinimum), (Values{ 2, -5 }));
	EXPECT_EQ(apply(OpSumSquare), (Values{ 25, 16 }));
}

TEST_P(Planar, ScalesAndSignsApplyInOrder)
{
	Task task = planar(generation, row(1), KindBinary);

	EXPECT_EQ(bench.apply(task.set(PreScale, bitsOf(2)), { 7 }, { 3 }), Values{ 17 });
	EXPECT_EQ(bench.apply(task.set(Negate1, 1), { 7 }, { 3 }), Values{ -11 });
	EXPECT_EQ(bench.apply(task.set(Negate2, 1), { 7 }, { 3 }), Values{ -17 });
	EXPECT_EQ(bench.apply(task.set(Bias, bitsOf(1)), { 7 }, { 3 }), Values{ -16 });
	EXPECT_EQ(bench.apply(task.set(Scale, bitsOf(0.5)), { 7 }, { 3 }), Values{ -8 });
	EXPECT_EQ(bench.apply(task.set(Cond, condAbsolute), { 7 }, { 3 }), Values{ 8 });
}

TEST_P(Planar, ReluFollowsTheSum)
{
	EXPECT_EQ(bench.apply(planar(generation, row(3), KindBinary).set(PlanarRelu, 1),
			      { -3, -1, 4 }, { 1, 2, -1 }),
		  (Values{ 0, 1, 3 }));
}

TEST_P(Planar, AMissingSecondSourceIsZero)
{
	bench.apply(planar(generation, row(2), KindBinary), { 1, 1 }, { 9, 9 });
	EXPECT_EQ(bench.apply(planar(generation, row(2), KindUnary, OpMaximum), { -1, 2 }),
		  (Values{ 0, 2 }));
}

TEST_P(Planar, RoundsOnceWithTiesAwayFromZero)
{
	Task task = planar(generation, row(2), KindBinary);

	EXPECT_EQ(bench.apply(task, { 2048, -2048 }, { 1, -1 }), (Values{ 2050, -2050 }));
	EXPECT_EQ(bench.apply(task.set(Bias, bitsOf(-2048)), { 2048, 2048 }, { 1, 0.25 }),
		  (Values{ 1, 0.25 }));
}

TEST_P(Planar, NeverMakesNaNOrNegativeZero)
{
	const Values sums = bench.apply(planar(generation, row(5), KindBinary),
					{ -NAN, INFINITY, -INFINITY, 0x1p-24, -0.0 },
					{ 0, -INFINITY, 0, 0, -0.0 });

	EXPECT_EQ(sums, (Values{ INFINITY, 0, -INFINITY, 0x1p-24, 0 }));
	EXPECT_FALSE(std::signbit(sums[4]));
	EXPECT_EQ(bench.apply(planar(generation, row(2), KindBinary, OpMultiply), { 0, 256 },
			      { INFINITY, 256 }),
		  (Values{ 0, INFINITY }));
}

TEST_P(Planar, CoversRowsOfAnyWidth)
{
	for (const Shape &shape : { Shape{ 1, 3, 5, 33 }, Shape{ 1, 2000, 1, 1 },
				    Shape{ 1, 2, 3, 32767 }, Shape{ 1, 1, 40, 1024 } }) {
		const Values a = pattern(shape.elements());
		Values sum = pattern(shape.elements(), 1);
		const Values got = bench.apply(planar(generation, shape, KindBinary), a, sum);

		std::ranges::transform(a, sum, sum.begin(), std::plus());
		EXPECT_TRUE(got == sum) << toString(shape);
	}
}

TEST_P(Planar, EachChannelHasAnOffsetAndAGain)
{
	Task task = planar(generation, { 1, 2, 1, 2 }, KindGain);

	bench.put(Workbench::secondTile, { 1, 2, 2, 1 }, { 1, 10, 2, -1 });
	EXPECT_EQ(bench.apply(task, { 1, 2, 3, 4 }), (Values{ 20, 30, -5, -6 }));
	EXPECT_EQ(bench.apply(task.set(Negate2, 1), { 1, 2, 3, 4 }), (Values{ 0, 10, -1, -2 }));
	EXPECT_EQ(bench.apply(task.set(Broadcast2, BroadcastC), { 1, 2, 3, 4 }),
		  (Values{ 0, 10, 20, 30 }));
}

TEST_P(Planar, BroadcastsEitherSourceAlongAnyAxis)
{
	const Task task = planar(generation, { 1, 2, 2, 2 }, KindBinary);
	const Values counting{ 1, 2, 3, 4, 5, 6, 7, 8 };
	const Values zeros(8);

	EXPECT_EQ(bench.apply(Task(task).set(Broadcast1, BroadcastW), counting, zeros),
		  (Values{ 1, 1, 3, 3, 5, 5, 7, 7 }));
	EXPECT_EQ(bench.apply(Task(task).set(Broadcast2, BroadcastH), zeros, counting),
		  (Values{ 1, 2, 1, 2, 5, 6, 5, 6 }));
	EXPECT_EQ(bench.apply(Task(task).set(Broadcast2, BroadcastC | BroadcastW), zeros, counting),
		  (Values{ 1, 1, 3, 3, 1, 1, 3, 3 }));
}

TEST_P(Planar, ReducesEachChannel)
{
	constexpr Shape shape{ 1, 2, 2, 2 };
	Task task = planar(generation, shape, KindUnaryReduce);
	const auto reduce = [&](const Task &variant) {
		bench.run(variant);
		return bench.output({ 1, 2, 1, 1 });
	};

	bench.put(Workbench::firstTile, shape, { 1, 2, 3, 10, -4, -1, -2, -1 });
	bench.put(Workbench::secondTile, shape, { 1, 0, 0, 1, 0, 2, 0, 0 });
	EXPECT_EQ(reduce(task), (Values{ 16, -8 }));
	EXPECT_EQ(reduce(Task(task).set(Reduce, ReduceMaximum).set(PadMode, 1)),
		  (Values{ 10, -1 }));
	EXPECT_EQ(reduce(Task(task).set(Reduce, ReduceMinimum)), (Values{ 1, -4 }));
	EXPECT_EQ(reduce(Task(task).set(Finish, FinishReciprocal)), (Values{ 0.0625, -0.125 }));
	EXPECT_EQ(reduce(Task(task).set(Finish, FinishReciprocalRoot)), (Values{ 0.25, 0 }));
	EXPECT_EQ(reduce(planar(generation, shape, KindBinaryReduce, OpMultiply)),
		  (Values{ 11, -2 }));

	task.set(FinalScale, std::bit_cast<uint32_t>(0.25F)).set(FinalBias, bitsOf(2));
	EXPECT_EQ(reduce(task), (Values{ 6, 0 }));
	EXPECT_EQ(reduce(task.set(Finish, FinishReciprocalRoot))[1], INFINITY);
}

TEST_P(Planar, ReducesMoreThanOneBatchWithoutRounding)
{
	bench.put(Workbench::firstTile, row(4000), Values(4000, 1));
	bench.run(planar(generation, row(4000), KindUnaryReduce));
	EXPECT_EQ(bench.output(row(1)), Values{ 4000 });
}

TEST_P(Planar, GroupsAreReducedApart)
{
	bench.put(Workbench::firstTile, { 3, 1, 1, 2 }, { 1, 2, 3, 4, 5, 6 });
	bench.run(planar(generation, { 3, 1, 1, 2 }, KindUnaryReduce));
	EXPECT_EQ(bench.output({ 3, 1, 1, 1 }), (Values{ 3, 7, 11 }));
}

TEST_P(Planar, TransposesEitherSourceOrTheResult)
{
	constexpr Shape shape{ 1, 2, 1, 3 };
	constexpr Shape turned{ 1, 3, 1, 2 };
	const Task task = planar(generation, shape, KindBinary);

	bench.put(Workbench::firstTile, turned, { 1, 4, 2, 5, 3, 6 });
	bench.put(Workbench::secondTile, shape, { 10, 20, 30, 40, 50, 60 });
	bench.run(Task(task).set(TransposeSrc1, 1));
	EXPECT_EQ(bench.output(shape), (Values{ 11, 22, 33, 44, 55, 66 }));

	bench.run(Task(task).set(TransposeSrc1, 1).set(TransposePlanar, 1));
	EXPECT_EQ(bench.output(turned), (Values{ 11, 44, 22, 55, 33, 66 }));

	// Broadcast comes first, so one value for each channel is stored as a row.
	bench.put(Workbench::firstTile, shape, { 1, 2, 3, 4, 5, 6 });
	bench.run(Task(task).set(TransposeSrc2, 1).set(Broadcast2, BroadcastW));
	EXPECT_EQ(bench.output(shape), (Values{ 11, 12, 13, 24, 25, 26 }));
}

} // namespace
} // namespace ane::datapath
