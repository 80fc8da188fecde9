// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The vector loops against the scalar definitions, and the threads that share them out.
#include "workbench.h"

#include "../kernels.h"
#include "../number.h"
#include "../workers.h"

#include <atomic>
#include <random>

#include <sys/wait.h>

namespace ane::datapath
{
namespace
{

std::vector<Half> everyHalf()
{
	std::vector<Half> all(0x10000);

	for (size_t bits = 0; bits < all.size(); bits++)
		all[bits].bits = bits;
	return all;
}

TEST(Kernels, WidenEveryHalf)
{
	const std::vector<Half> all = everyHalf();
	Values expected;

	for (const Half half : all)
		expected.push_back(valueOf(half));
	onEveryTarget([&] {
		Values got(all.size());

		kernels().widen(all, got.data());
		EXPECT_TRUE(got == expected);
	});
}

TEST(Kernels, RoundEveryTieAndItsNeighbours)
{
	Values values{ 0, -0.0, -1e-30, 1e20, -1e20 };

	for (uint32_t bits = 0; bits < 0x7c00; bits++) {
		const double tie = (double{ valueOf(bits) } + valueOf(bits + 1)) / 2;

		for (const double value : { std::nextafter(tie, 0), tie, std::nextafter(tie, 1e9) })
			values.insert(values.end(), { value, -value });
	}
	for (const Scaling &how : { Scaling{}, Scaling{ 0.5, -3, 0x1.8p-3, true } }) {
		std::vector<Half> expected;

		for (const double value : values) {
			const double scaled = (value + how.channelBias + how.bias) * how.scale;

			expected.push_back(roundToHalf(how.relu ? std::max(scaled, 0.0) : scaled));
		}
		onEveryTarget([&] {
			std::vector<Half> got(values.size());

			kernels().narrow(values, how, got.data());
			EXPECT_TRUE(got == expected);
		});
	}
}

/// Few bits in the mantissas make many ties, and any exponent meets any other.
TEST(Kernels, AccumulateEachProductAsDefined)
{
	constexpr size_t positions = 56;
	constexpr size_t channels = 5;
	std::mt19937 random(1);

	for (unsigned round = 0; round < 600; round++) {
		const uint16_t mask = round % 2 ? 0xffff : 0xff80;
		const std::vector<uint32_t> offsets{ 0, 3, 60 };
		std::vector<Half> x(positions + offsets.back());
		std::vector<Half> w(offsets.size() * channels);
		std::vector<uint64_t> expected(channels * positions, round);

		for (std::vector<Half> *values : { &x, &w })
			for (Half &value : *values)
				value.bits = random() & mask;
		for (size_t i = 0; i < expected.size(); i++)
			for (size_t tap = 0; tap < offsets.size(); tap++)
				expected[i] +=
					accumulatorTerm(valueOf(x[i % positions + offsets[tap]]),
							valueOf(w[tap * channels + i / positions]));

		onEveryTarget([&] {
			Values values(x.size());
			Values factors(w.size());
			Values thresholds(w.size());
			std::vector<uint64_t> sums(expected.size(), round);

			kernels().widen(x, values.data());
			kernels().prepare(w, factors.data(), thresholds.data());
			kernels().accumulate({ values.data(), offsets, positions },
					     { factors.data(), thresholds.data(), channels },
					     sums.data());
			ASSERT_TRUE(sums == expected) << round;
		});
	}
}

TEST(Kernels, SettleSumsAtTheEdgesOfTheAccumulator)
{
	for (const int64_t sum : { 0L, -1L, 0x7fffffffL, -0x7fffffffL, 0x80000000L, -0x80000000L,
				   INT64_MAX, INT64_MIN })
		onEveryTarget([&] {
			const std::vector<uint64_t> sums(19, sum);
			const double expected = accumulatorValue(sum);
			Values got(sums.size());

			EXPECT_EQ(kernels().settle(sums, got.data()), std::abs(expected) == 65536);
			EXPECT_EQ(got, Values(got.size(), expected));
		});
}

TEST(Kernels, FindTheLargestMagnitudeAnywhere)
{
	onEveryTarget([&] {
		for (size_t at = 0; at < 70; at++) {
			std::vector<Half> values(70, Half{ 0x8001 });

			values[at].bits = 0xfc00;
			EXPECT_EQ(kernels().largest(values), 0x7c00) << at;
		}
	});
}

TEST(Kernels, SumInOneOrderOnEveryProcessor)
{
	std::mt19937 random(2);
	Values values(300);
	std::optional<double> first;

	for (double &value : values)
		value = std::ldexp(random(), static_cast<int>(random() % 60) - 60);
	onEveryTarget([&] {
		const double sum = kernels().reduce(ReduceSum, 1, values);

		first = first.value_or(sum);
		EXPECT_EQ(sum, first);
		EXPECT_NEAR(sum, std::accumulate(values.begin(), values.end(), 1.0), sum * 1e-14);
		EXPECT_EQ(kernels().reduce(ReduceMaximum, 0, values), std::ranges::max(values));
		EXPECT_EQ(kernels().reduce(ReduceMinimum, 1, values), std::ranges::min(values));
	});
}

TEST(Kernels, TransposeAnySize)
{
	const std::vector<Half> from = everyHalf();

	for (const auto &size : { std::pair{ 3UL, 20UL }, { 8, 8 }, { 75, 21 }, { 16, 5 } }) {
		const size_t rows = size.first;
		const size_t columns = size.second;
		std::vector<Half> expected(columns * 80);

		for (size_t i = 0; i < rows * columns; i++)
			expected[i % columns * 80 + i / columns] =
				from[i / columns * 30 + i % columns];
		onEveryTarget([&] {
			std::vector<Half> got(expected.size());

			kernels().transpose(from.data(), 30, got.data(), 80, rows, columns);
			EXPECT_TRUE(got == expected) << rows << 'x' << columns;
		});
	}
}

constexpr uint64_t millisecond = 1'000'000'000;

bool doesEachItemOnce(Workers &workers)
{
	std::vector<std::atomic<int>> counts(500);

	workers.share(counts.size(), millisecond, [&](size_t first, size_t end) {
		usleep(100);
		for (size_t i = first; i < end; i++)
			counts[i]++;
	});
	return std::ranges::all_of(counts,
				   [](const std::atomic<int> &count) { return count == 1; });
}

TEST(Workers, PassOnAnExceptionAndGoOnWorking)
{
	Workers workers;

	EXPECT_THROW(
		workers.share(100, millisecond, [](size_t, size_t) { throw std::bad_alloc(); }),
		std::bad_alloc);
	EXPECT_TRUE(doesEachItemOnce(workers));
}

TEST(Workers, ServeAChildOfFork)
{
	auto used = std::make_unique<Workers>();
	auto idle = std::make_unique<Workers>();
	int status = -1;

	ASSERT_TRUE(doesEachItemOnce(*used) && doesEachItemOnce(*idle));

	const pid_t child = fork();
	if (!child) {
		alarm(60);

		const bool right = doesEachItemOnce(*used);
		used.reset();
		idle.reset();
		_exit(!right);
	}
	waitpid(child, &status, 0);
	EXPECT_EQ(status, 0);
	EXPECT_TRUE(doesEachItemOnce(*used));
}

} // namespace
} // namespace ane::datapath
