// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "mapping.h"

#include <algorithm>

namespace ane::model
{

namespace
{

bool changed(const Machine &machine, const PageEntry &page)
{
	uint64_t value = 0;
	return !machine.readRam(page.location, &value, sizeof(value)) || value != page.value;
}

} // namespace

std::optional<Mapping> Mapping::of(const Dart &dart, Range range)
{
	if (range.end() <= range.base)
		return std::nullopt;

	Mapping mapping(range);
	for (uint64_t page = range.base & ~(pageSize - 1); page < range.end(); page += pageSize) {
		const auto entry = dart.lookUp(page);
		if (!entry)
			return std::nullopt;
		mapping.pages_.push_back(*entry);
	}
	return mapping;
}

bool Mapping::endsIntact(const Machine &machine) const
{
	return !changed(machine, pages_.front()) &&
	       (pages_.size() == 1 || !changed(machine, pages_.back()));
}

size_t Mapping::changedPages(const Machine &machine) const
{
	return std::ranges::count_if(pages_,
				     [&](const PageEntry &page) { return changed(machine, page); });
}

} // namespace ane::model
