// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "system.h"

namespace ane::test
{

/// What a leak in the driver would hold on to. Most of it is counted for the whole machine, so it
/// only means something where nothing else runs.
struct Footprint {
	uint64_t pinnedBytes = 0;
	uint64_t shmemPages = 0;
	uint64_t pageTablePages = 0;
	uint64_t dmaBufs = 0;
	uint64_t powerReferences = 0;
	uint64_t moduleReferences = 0;

	/// Runs a job first, since the last job's address space stays until another takes its
	/// place.
	static Footprint now();

	/// Waits until no count is above this one's. Names those that stay above, if any.
	std::string growth() const;

	bool operator==(const Footprint &) const = default;
};

/// A line of /proc/meminfo, in bytes.
uint64_t meminfo(const std::string &key);

} // namespace ane::test
