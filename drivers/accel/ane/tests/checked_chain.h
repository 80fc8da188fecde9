// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/task.h>

#include <array>
#include <string>
#include <vector>

constexpr ane::Generation h14 = ane::Generation::H14;

/// What a client gives the driver.
struct RawChain {
	RawChain() = default;
	explicit RawChain(const ane::Chain &chain);

	ane::Generation generation = ane::Generation::H13;
	uint32_t count = 0;
	uint32_t firstSize = 0;
	std::vector<uint32_t> words;
};

/// What the driver makes of it.
struct Verdict {
	/// Empty if the chain passed.
	std::string fault;
	uint32_t badTask = 0;
	uint32_t used = 0;
	uint32_t written = 0;
	/// H14. Empty if every task is bounded.
	std::string unbounded;
	uint32_t unboundedTask = 0;
	std::array<uint64_t, 32> reach{};
	std::array<uint32_t, 32> reachTask{};
};

/// Runs the driver's check, which also prepares the words for the engine.
Verdict check(RawChain &chain);

/// The driver's program that wipes an M2, and the size of each of its tiles.
struct Wipe {
	Wipe();

	RawChain chain;
	std::vector<std::byte> constants;
	std::array<uint64_t, 32> sizes{};
};

/// A fuzzer's input is these three words, then the chain.
struct FuzzHeader {
	uint32_t isH14;
	uint32_t count;
	uint32_t firstSize;
};
