// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "machine.h"

#include <unordered_map>

namespace ane::model
{

/// What an access to a DART's register means to the engine behind it.
enum class DartEvent {
	None,
	LatchRead,
	/// The fault's address was read though there is none, as only an interrupt handler does.
	SpuriousInterrupt,
	Acknowledged,
	Flushed,
	Reconfigured,
};

enum class Direction {
	Read,
	Write,
};

enum class DartFault {
	NoTtbr,
	NoTopEntry,
	NoMiddleEntry,
	NoPage,
	WriteDenied,
	ReadDenied,
};

/// A page's entry in the last table.
struct PageEntry {
	uint64_t location = 0;
	uint64_t value = 0;
};

/// One IOMMU. The engine uses only stream 0, so the other streams are plain registers.
class Dart
{
public:
	Dart(Machine &machine, unsigned index);

	unsigned index() const { return index_; }
	void powerOff();

	uint32_t read(uint32_t offset, DartEvent &event) const;
	DartEvent write(uint32_t offset, uint32_t value);
	bool interrupt() const;

	/// Whether stream 0 is enabled, translates and has a table.
	bool ready() const;
	uint32_t ttbr() const;

	/// The physical address, from the TLB if it is there. A failure is latched.
	std::optional<uint64_t> translate(uint64_t iova, Direction direction);
	void latch(DartFault fault, uint64_t iova, Direction direction);

	/// These look at the tables without touching the TLB or the latch.
	std::optional<PageEntry> lookUp(uint64_t iova) const;
	bool allows(uint64_t iova, Direction direction) const;
	uint64_t physical(uint64_t entry) const;

private:
	struct Layout;
	struct Cached {
		uint64_t entry;
		uint64_t checkedIn;
	};

	uint32_t &at(uint32_t offset) { return registers_[offset / 4]; }
	uint32_t at(uint32_t offset) const { return registers_[offset / 4]; }
	DartEvent command(uint32_t value);
	std::optional<PageEntry> walk(uint64_t iova, DartFault &fault) const;
	std::optional<uint64_t> cachedEntry(uint64_t iova, DartFault &fault);
	bool denies(uint64_t entry, Direction direction) const;
	void checkCaching(uint64_t iova, uint64_t entry);

	Machine &machine_;
	unsigned index_;
	DartKind kind_;
	const Layout &layout_;
	std::array<uint32_t, aperture::dartSize / 4> registers_{};
	/// Never evicts, so that a missing flush always shows.
	std::unordered_map<uint64_t, Cached> tlb_;
};

using Darts = std::array<Dart, aperture::darts>;

/// Names a DART that is not ready or has a table of its own; nothing if all is well.
std::optional<std::string> checkSetUp(const Darts &darts);

} // namespace ane::model
