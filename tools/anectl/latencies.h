// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <chrono>
#include <vector>

namespace anectl
{

/// The times of one or more runs.
class Latencies
{
public:
	using Time = std::chrono::nanoseconds;

	struct Bin {
		/// Both ends belong to the bin.
		Time from;
		Time to;
		size_t count;
	};

	explicit Latencies(std::vector<Time> times);

	size_t count() const { return sorted_.size(); }
	Time mean() const;

	/// The least time that @p percent of the runs did not exceed.
	Time percentile(unsigned percent) const;

	/// Up to @p bins of them. They widen geometrically, so that one slow run hides nothing.
	std::vector<Bin> histogram(unsigned bins) const;

private:
	std::vector<Time> sorted_;
};

} // namespace anectl
