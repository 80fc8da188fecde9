// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "geometry.h"

#include <map>

namespace ane::geometry
{

/// The bytes of a strided tensor, or a few more: runs of @ref width bytes, @ref pitch apart.
struct Region {
	uint64_t begin = 0;
	uint64_t end = 0;
	/// 0 for a single run.
	uint64_t pitch = 0;
	uint64_t width = 0;

	static Region run(uint64_t begin, uint64_t size);
	/// Rows are padded to @p rowUnit.
	static Region of(const Shape &shape, const Strides &strides, uint64_t rowUnit,
			 const Storage &storage = {});

	/// Tells interleaved slices of one tensor apart.
	bool overlaps(const Region &other) const;
	bool operator==(const Region &) const = default;
};

/// What was last recorded for each part of an address space. A record displaces all others from
/// its region's beginning to its end, so that they stay disjoint and look-ups quick.
template <typename Value>
class RegionMap
{
public:
	void assign(const Region &region, const Value &value)
	{
		if (region.begin == region.end)
			return;
		erase(region);
		entries_.emplace(region.begin, Entry{ region.end, region, value });
	}

	void erase(const Region &region)
	{
		const auto first = splitAt(region.begin);

		entries_.erase(first, splitAt(region.end));
	}

	void clear() { entries_.clear(); }

	/// Calls @p visit with the values that @p region touches. Of very many it takes the first,
	/// which keeps the time for a chain in proportion to its length.
	template <typename Visit>
	void forEach(const Region &region, Visit &&visit)
	{
		constexpr unsigned most = 256;
		auto at = entries_.upper_bound(region.begin);

		if (at != entries_.begin())
			--at;
		for (unsigned seen = 0;
		     at != entries_.end() && at->first < region.end && seen < most; ++at, seen++) {
			Entry &entry = at->second;

			if (region.overlaps(Region::run(at->first, entry.end - at->first)) &&
			    region.overlaps(entry.whole))
				visit(entry.value);
		}
	}

private:
	struct Entry {
		uint64_t end;
		Region whole;
		Value value;
	};

	/// Returns the first entry at or after @p address.
	auto splitAt(uint64_t address)
	{
		const auto after = entries_.lower_bound(address);

		if (after == entries_.begin() || std::prev(after)->second.end <= address)
			return after;

		Entry &before = std::prev(after)->second;
		const auto rest = entries_.emplace_hint(after, address, before);
		before.end = address;
		return rest;
	}

	std::map<uint64_t, Entry> entries_;
};

} // namespace ane::geometry
