// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "latencies.h"

#include <gtest/gtest.h>

using anectl::Latencies;
using namespace std::chrono_literals;

namespace
{

TEST(Latencies, PercentilesAreByNearestRank)
{
	std::vector<Latencies::Time> times;
	for (int i = 200; i > 0; i--)
		times.emplace_back(i * 10);
	const Latencies runs(times);

	EXPECT_EQ(runs.percentile(0), 10ns);
	EXPECT_EQ(runs.percentile(50), 1000ns);
	EXPECT_EQ(runs.percentile(99), 1980ns);
	EXPECT_EQ(runs.percentile(100), 2000ns);
	EXPECT_EQ(runs.mean(), 1005ns);
}

TEST(Latencies, BinsWidenGeometricallyAndHoldEveryRun)
{
	const auto bins = Latencies({ 10ns, 11ns, 100ns, 101ns, 10000ns }).histogram(3);

	ASSERT_EQ(bins.size(), 3U);
	EXPECT_EQ(std::tuple(bins[0].from, bins[0].to, bins[0].count), std::tuple(10ns, 100ns, 3U));
	EXPECT_EQ(std::tuple(bins[1].from, bins[1].to, bins[1].count),
		  std::tuple(101ns, 1000ns, 1U));
	EXPECT_EQ(std::tuple(bins[2].from, bins[2].to, bins[2].count),
		  std::tuple(1001ns, 10000ns, 1U));
}

TEST(Latencies, EqualTimesMakeOneBin)
{
	for (const Latencies::Time time : { 0ns, 7ns }) {
		const auto bins = Latencies({ time, time }).histogram(10);
		ASSERT_EQ(bins.size(), 1U);
		EXPECT_EQ(bins[0].count, 2U);
	}
}

} // namespace
