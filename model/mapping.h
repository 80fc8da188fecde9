// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "dart.h"

namespace ane::model
{

/// Remembers how a range is mapped, to notice if that changes while hardware may still use it.
class Mapping
{
public:
	/// Nothing unless every page is mapped.
	static std::optional<Mapping> of(const Dart &dart, Range range);

	const Range &range() const { return range_; }
	/// Looks at the first and last pages only, which is cheap enough for every flush.
	bool endsIntact(const Machine &machine) const;
	size_t changedPages(const Machine &machine) const;

private:
	explicit Mapping(Range range) : range_(range) {}

	Range range_;
	std::vector<PageEntry> pages_;
};

} // namespace ane::model
