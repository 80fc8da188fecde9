// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "arena.h"

#include "registers.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace ane::compiler
{

namespace
{

/// Best fit, with neighbouring gaps joined.
class Heap
{
public:
	uint64_t size() const { return top_; }

	uint64_t take(uint64_t size)
	{
		const auto fitting = bySize_.lower_bound({ size, 0 });
		uint64_t offset = top_;

		if (fitting != bySize_.end())
			offset = fitting->second;
		else if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == top_)
			offset = gaps_.rbegin()->first;

		const uint64_t had = offset == top_ ? 0 : remove(offset);
		if (had > size)
			insert(offset + size, had - size);
		top_ = std::max(top_, offset + size);
		return offset;
	}

	void give(uint64_t offset, uint64_t size)
	{
		if (gaps_.contains(offset + size))
			size += remove(offset + size);
		if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
			--before;
			if (before->first + before->second == offset) {
				offset = before->first;
				size += remove(offset);
			}
		}
		insert(offset, size);
	}

private:
	void insert(uint64_t offset, uint64_t size)
	{
		gaps_.emplace(offset, size);
		bySize_.emplace(size, offset);
	}

	uint64_t remove(uint64_t offset)
	{
		const uint64_t size = gaps_.extract(offset).mapped();

		bySize_.erase({ size, offset });
		return size;
	}

	std::map<uint64_t, uint64_t> gaps_;
	std::set<std::pair<uint64_t, uint64_t>> bySize_;
	uint64_t top_ = 0;
};

} // namespace

uint64_t allocate(std::span<Lease> leases, size_t rest)
{
	const auto pagesOf = [](const Lease *lease) { return roundUp(lease->size, pageSize); };
	std::vector<Lease *> starting;
	// By offset, the leases that have ended and whose memory nothing has had since.
	std::map<uint64_t, Lease *> ended;
	Heap heap;

	for (Lease &lease : leases)
		starting.push_back(&lease);

	std::vector<Lease *> ending = starting;
	std::ranges::stable_sort(starting, {}, &Lease::first);
	std::ranges::stable_sort(ending, {}, &Lease::last);

	auto next = ending.begin();
	for (Lease *lease : starting) {
		for (; (*next)->last + rest < lease->first; ++next) {
			heap.give((*next)->offset, pagesOf(*next));
			ended.emplace((*next)->offset, *next);
		}
		lease->offset = heap.take(pagesOf(lease));

		// A gap is taken from its start, so no such lease begins below this one and reaches
		// it.
		for (auto old = ended.lower_bound(lease->offset);
		     old != ended.end() && old->first < lease->offset + pagesOf(lease);
		     old = ended.erase(old))
			old->second->reused = true;
	}
	return heap.size();
}

} // namespace ane::compiler
