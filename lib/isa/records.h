// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "registers.h"

#include <algorithm>

/// How a task's words encode its register writes: as packets on H13, and as records on H14.
namespace ane::records
{

constexpr unsigned h13CountShift = 26;
constexpr uint32_t h13AddressMask = (1U << h13CountShift) - 1;

constexpr uint32_t h14Scatter = 1U << 31;
constexpr uint32_t h14Addressed = 1U << 29;
constexpr unsigned h14SlotShift = 23;
constexpr unsigned h14CountShift = 15;
constexpr uint32_t h14RegisterMask = (1U << h14CountShift) - 1;
/// The mask of both the slot and the count.
constexpr uint32_t h14SixBits = 0x3f;
/// The registers after its first that a scatter record can reach.
constexpr unsigned h14ScatterReach = 16;
constexpr uint32_t h14LongHeader = 3;

/// How tasks lie in a chain, in words.
constexpr size_t h13TaskAlignment = 0x100 / 4;
constexpr size_t h14TaskAlignment = 16 / 4;
constexpr size_t h14PrefixWords = 4;

/// Values for consecutive registers. Positions count words from the start of the task.
struct Write {
	uint32_t address;
	size_t head;
	size_t first;
	size_t count;
	std::optional<unsigned> slot;
};

constexpr size_t shortestHeader(Generation generation)
{
	return generation == Generation::H13 ? 10 : 8;
}

/// Throws ENOEXEC unless the task has that many words.
inline size_t headerWords(Generation generation, std::span<const uint32_t> words)
{
	size_t count = shortestHeader(generation);

	if (words.size() >= count) {
		const bool h13 = generation == Generation::H13;
		const Place &form =
			placeOf(generation, h13 ? Field::HasDependency : Field::HeaderForm);

		count += form.extract(words[form.index]) == (h13 ? 1 : h14LongHeader);
	}
	if (words.size() < count)
		fail(ENOEXEC, "has {} words, too few for its header of {}", words.size(), count);
	return count;
}

inline bool allZero(std::span<const uint32_t> words)
{
	return std::ranges::all_of(words, [](uint32_t word) { return !word; });
}

/// Throws ENOEXEC at the first record that is malformed.
template <typename Visit>
void forEachWrite(Generation generation, std::span<const uint32_t> words, Visit &&visit)
{
	for (size_t at = headerWords(generation, words); at < words.size();) {
		const uint32_t head = words[at];
		Write write{ (head & h14RegisterMask) * 4, at, at + 1, 1, {} };
		uint32_t scattered = 0;

		if (generation == Generation::H13) {
			write.address = head & h13AddressMask;
			write.count += head >> h13CountShift;
		} else if (head & h14Scatter) {
			scattered = (head & ~h14Scatter) >> h14CountShift;
		} else {
			write.count += head >> h14CountShift & h14SixBits;
			if (head & h14Addressed)
				write.slot = head >> h14SlotShift & h14SixBits;
		}

		const size_t values = write.count + std::popcount(scattered);
		if (values > words.size() - write.first)
			fail(ENOEXEC, "has a record at word {} ({:#010x}) that runs past its end",
			     at, head);
		if (write.address % 4)
			fail(ENOEXEC, "has a record at word {} for the unaligned register {:#x}",
			     at, write.address);
		at += 1 + values;

		const uint32_t next = write.address + 4;
		visit(write);
		for (; scattered; scattered &= scattered - 1) {
			write.address = next + 4 * std::countr_zero(scattered);
			write.first++;
			visit(write);
		}
	}
}

} // namespace ane::records
