// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "checked_chain.h"

#include <ane/datapath.h>

/// Runs H14 chains that the driver has found bounded, on tiles of just the sizes that it asks for.
/// One engine serves them all, so each inherits whatever the last has left.
class WatchedEngine
{
public:
	struct Report {
		/// Empty, or the first access that the verdict does not allow.
		std::string trespass;
		/// Tasks that the datapath ran to their end.
		unsigned finished = 0;
		/// Tasks above the limit of work, whose extents were only computed.
		unsigned tooLarge = 0;
		uint64_t accesses = 0;
	};

	/// @p workLimit counts a task's elements or multiplications.
	explicit WatchedEngine(double workLimit) : workLimit_(workLimit) {}

	/// Runs every task, even after one that stops.
	Report run(const RawChain &chain, const Verdict &verdict);

	/// Loads a task that fills every register with @p value, as a crafted job could.
	void soil(uint32_t value);

private:
	ane::datapath::Engine engine_{ ane::Generation::H14 };
	double workLimit_;
};
