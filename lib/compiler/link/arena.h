// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ane::compiler
{

/// Memory that is needed from one moment to another, both included.
struct Lease {
	uint64_t size;
	size_t first;
	size_t last;

	/// Set by allocate().
	uint64_t offset = 0;
	/// A later lease has some of the same memory.
	bool reused = false;
};

/// Gives each lease whole pages. Memory passes to another only more than @p rest moments after its
/// last use. Returns the bytes needed in all.
uint64_t allocate(std::span<Lease> leases, size_t rest);

} // namespace ane::compiler
