// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "bytes.h"
#include "mapping.h"

namespace ane::model::h14
{

/// Memory as the firmware sees it, through DART 0, and a record of all that it may still use.
/// Every access is translated afresh, and throws a Violation of F22 if it faults.
class Memory
{
public:
	struct Region {
		std::string name;
		Mapping mapping;
		/// The hazard that unmapping it is.
		const char *hazard = "F22";
		bool stamped = false;
		bool reported = false;
	};
	/// The region must stay mapped for as long as a copy of this lives.
	using Claim = std::shared_ptr<Region>;

	Memory(Machine &machine, Dart &dart) : machine_(machine), dart_(dart) {}

	Bytes read(Range range);
	void write(uint64_t iova, const Bytes &bytes);

	/// Throws a Violation of @p hazard unless all of @p range is mapped.
	Claim claim(const std::string &name, Range range, const char *hazard);
	/// The same for memory that the host chose, which must be aligned and below 4 GiB.
	Claim claimLow(const std::string &name, Range range, const char *hazard);
	/// Memory that the host gives away, and so must have zeroed. Each page gets a stamp, by
	/// which lostPages() tells if the host has used it for something else.
	Claim claimZeroed(const std::string &name, Range range);
	/// Tasks reach a little past the end of each buffer (F17).
	void checkSparePage(const std::string &name, Range range, Direction direction) const;
	bool aliases(uint64_t iova, uint64_t other, uint64_t size) const;
	bool mapsTo(uint64_t iova, uint64_t physical) const;

	/// Reports each claimed region that the host has unmapped.
	void checkClaims();
	uint64_t lostPages(bool trustStamps);

private:
	std::optional<uint64_t> physical(uint64_t iova) const;
	uint64_t brokenStamps(const Range &range) const;

	Machine &machine_;
	Dart &dart_;
	std::vector<std::weak_ptr<Region>> claims_;
	size_t pruneAt_ = 0;
};

} // namespace ane::model::h14
