// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "latencies.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace anectl
{

Latencies::Latencies(std::vector<Time> times) : sorted_(std::move(times))
{
	std::sort(sorted_.begin(), sorted_.end());
}

Latencies::Time Latencies::mean() const
{
	return std::accumulate(sorted_.begin(), sorted_.end(), Time()) / count();
}

Latencies::Time Latencies::percentile(unsigned percent) const
{
	const size_t rank = (count() * percent + 99) / 100;
	return sorted_[std::max<size_t>(rank, 1) - 1];
}

std::vector<Latencies::Bin> Latencies::histogram(unsigned bins) const
{
	const double least = std::max(static_cast<double>(sorted_.front().count()), 1.0);
	const double ratio = static_cast<double>(sorted_.back().count()) / least;
	std::vector<Bin> result;
	Time from = sorted_.front();
	auto next = sorted_.begin();

	for (unsigned i = 1; i <= bins && next != sorted_.end(); i++) {
		const Time edge(
			std::llround(least * std::pow(ratio, static_cast<double>(i) / bins)));
		const Time to = i == bins ? sorted_.back() : edge;
		if (to < from)
			continue;
		const auto end = std::upper_bound(next, sorted_.end(), to);
		result.push_back({ from, to, static_cast<size_t>(end - next) });
		from = to + Time(1);
		next = end;
	}
	return result;
}

} // namespace anectl
