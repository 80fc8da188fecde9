// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "dart.h"

#include <fmt/format.h>

namespace ane::model
{

struct Dart::Layout {
	uint32_t command;
	uint32_t error;
	uint32_t errorAddress;
	uint32_t enable;
	uint32_t tcr;
	uint32_t tcrTranslate;
	uint32_t ttbr;
	uint32_t ttbrValid;
	uint32_t errorWasWrite;
	/// In the order of DartFault.
	std::array<uint32_t, 6> errorCodes;

	static const Layout &of(DartKind kind);
};

const Dart::Layout &Dart::Layout::of(DartKind kind)
{
	static constexpr Layout t8020 = {
		.command = 0x20,
		.error = 0x40,
		.errorAddress = 0x50,
		.enable = 0xfc,
		.tcr = 0x100,
		.tcrTranslate = bit(7),
		.ttbr = 0x200,
		.ttbrValid = bit(31),
		.errorWasWrite = bit(10),
		.errorCodes = { bit(0), bit(1), bit(1), bit(2), bit(3), bit(4) },
	};
	static constexpr Layout t8110 = {
		.command = 0x80,
		.error = 0x100,
		.errorAddress = 0x170,
		.enable = 0xc00,
		.tcr = 0x1000,
		.tcrTranslate = bit(0),
		.ttbr = 0x1400,
		.ttbrValid = bit(0),
		.errorWasWrite = 0,
		.errorCodes = { bit(0), bit(1), bit(2), bit(3), bit(4), bit(5) },
	};
	return kind == DartKind::T8110 ? t8110 : t8020;
}

namespace
{

constexpr uint32_t params1 = 0x00;
constexpr uint32_t params2 = 0x04;
constexpr uint32_t errorFlag = bit(31);
constexpr unsigned pageShift = 14;
constexpr unsigned bitsPerLevel = 11;
constexpr uint64_t entryValid = bit(0);
constexpr uint64_t entryUncached = bit(1);

namespace t8020
{
constexpr uint32_t streamSelect = 0x34;
constexpr uint32_t invalidate = bit(20);
constexpr uint32_t config = 0x60;
constexpr uint32_t tunable = 0x68;
constexpr uint32_t secondTunable = 0x6c;
constexpr uint32_t remap = 0x80;
/// DMA fails from here up, whatever is mapped.
constexpr uint64_t iovaLimit = 0xe0000000;
} // namespace t8020

namespace t8110
{
constexpr uint32_t params3 = 0x08;
constexpr uint32_t params4 = 0x0c;
constexpr uint32_t errorMask = 0x104;
constexpr uint32_t errorStreams = 0x1c0;
constexpr uint32_t macosTunable = 0x20c;
constexpr uint32_t disable = 0xc20;
constexpr uint32_t tcrFourLevels = bit(3);
} // namespace t8110

} // namespace

Dart::Dart(Machine &machine, unsigned index)
	: machine_(machine), index_(index), kind_(machine.soc().dart), layout_(Layout::of(kind_))
{
	powerOff();
}

void Dart::powerOff()
{
	registers_.fill(0);
	tlb_.clear();

	at(params1) = pageShift << 24;
	if (kind_ == DartKind::T8110) {
		at(params2) = 1;
		at(t8110::params3) = 42 << 24 | machine_.soc().iovaBits << 16;
		at(t8110::params4) = 16;
		return;
	}

	// DART 1 can't be bypassed.
	at(params2) = index_ != 1;
	at(t8020::tunable) = 0x20202;
	for (uint32_t word = 0; word < 4; word++)
		at(t8020::remap + 4 * word) = 0x03020100 + 0x04040404 * word;

	// What m1n1 writes, on T8103 alone. A driver that never writes these itself works there
	// after any number of idle power-offs.
	if (machine_.settings().dartsPreset && machine_.soc().isT8103()) {
		at(layout_.enable) = bit(0);
		at(layout_.tcr) = layout_.tcrTranslate;
		at(t8020::streamSelect) = 0xffffffff;
		at(t8020::config) = 0x80016100;
		at(t8020::tunable) = 0xf0f0f;
		at(t8020::secondTunable) = 0x80808;
	}
}

uint32_t Dart::read(uint32_t offset, DartEvent &event) const
{
	if (offset == layout_.error)
		event = DartEvent::LatchRead;
	else if (offset == layout_.errorAddress && !(at(layout_.error) & errorFlag))
		event = DartEvent::SpuriousInterrupt;
	return at(offset);
}

DartEvent Dart::write(uint32_t offset, uint32_t value)
{
	if (offset == layout_.command)
		return command(value);

	if (offset == layout_.error) {
		if (!(at(offset) & value & errorFlag))
			return DartEvent::None;
		at(offset) = 0;
		return DartEvent::Acknowledged;
	}

	if (offset <= t8110::params4)
		return DartEvent::None;

	if (kind_ == DartKind::T8110) {
		if (offset == t8110::macosTunable)
			machine_.hazard("F21", "macOS's tunable at 0x20c was applied to a DART");
		else if (offset == t8110::errorStreams)
			value = at(offset) & ~value;
		else if (offset == layout_.enable)
			value |= at(offset);
		else if (offset == t8110::disable)
			at(layout_.enable) &= ~value;
	}

	const bool changed = at(offset) != value;
	at(offset) = value;
	return changed && (offset == layout_.tcr || offset == layout_.ttbr)
		       ? DartEvent::Reconfigured
		       : DartEvent::None;
}

DartEvent Dart::command(uint32_t value)
{
	bool ours = false;

	if (kind_ == DartKind::T8110) {
		const uint32_t operation = value >> 8 & 7;
		if (operation > 1)
			return DartEvent::None;
		ours = operation == 0 || (value & 0xff) == 0;
	} else {
		if (!(value & t8020::invalidate))
			return DartEvent::None;
		ours = at(t8020::streamSelect) & bit(0);
	}

	machine_.counter(ANE_COUNTER_TLB_FLUSHES)++;
	if (machine_.busy())
		machine_.counter(ANE_COUNTER_TLB_FLUSHES_IN_JOBS)++;
	if (!ours)
		return DartEvent::None;

	// clear() would keep the buckets of the largest job so far, and wipe them at every flush.
	if (!tlb_.empty())
		tlb_ = decltype(tlb_)();
	return DartEvent::Flushed;
}

bool Dart::interrupt() const
{
	const uint32_t error = at(layout_.error);

	if (kind_ == DartKind::T8110 && !(error & ~errorFlag & ~at(t8110::errorMask)))
		return false;
	return error & errorFlag;
}

bool Dart::ready() const
{
	if (kind_ == DartKind::T8110 && at(t8110::macosTunable))
		return false;
	return at(layout_.enable) & bit(0) && at(layout_.tcr) & layout_.tcrTranslate &&
	       at(layout_.ttbr) & layout_.ttbrValid;
}

uint32_t Dart::ttbr() const
{
	return at(layout_.ttbr);
}

uint64_t Dart::physical(uint64_t entry) const
{
	return kind_ == DartKind::T8020 ? entry & 0xffffff000 : (entry & 0x3ffffffc00) << 4;
}

std::optional<PageEntry> Dart::walk(uint64_t iova, DartFault &fault) const
{
	const bool modern = kind_ == DartKind::T8110;

	fault = DartFault::NoTtbr;
	if (!ready() || iova >> machine_.soc().iovaBits)
		return std::nullopt;
	fault = DartFault::NoPage;
	if (!modern && iova >= t8020::iovaLimit)
		return std::nullopt;

	const uint64_t root = ttbr() & ~layout_.ttbrValid;
	uint64_t table = modern ? root >> 2 << pageShift : root << 12;
	PageEntry entry;

	for (int level = modern && at(layout_.tcr) & t8110::tcrFourLevels ? 2 : 1; level >= 0;
	     level--) {
		const uint64_t index = iova >> (pageShift + bitsPerLevel * level);
		entry.location = table + 8 * (index % (1 << bitsPerLevel));
		if (!machine_.readRam(entry.location, &entry.value, sizeof(entry.value)) ||
		    !(entry.value & entryValid)) {
			constexpr std::array missing = { DartFault::NoPage,
							 DartFault::NoMiddleEntry,
							 DartFault::NoTopEntry };
			fault = missing[level];
			return std::nullopt;
		}
		table = physical(entry.value);
	}
	return entry;
}

std::optional<PageEntry> Dart::lookUp(uint64_t iova) const
{
	DartFault ignored{};
	return walk(iova, ignored);
}

bool Dart::denies(uint64_t entry, Direction direction) const
{
	const unsigned noWrite = kind_ == DartKind::T8020 ? 7 : 2;
	return entry & bit(direction == Direction::Write ? noWrite : noWrite + 1);
}

bool Dart::allows(uint64_t iova, Direction direction) const
{
	const auto entry = lookUp(iova);
	return entry && !denies(entry->value, direction);
}

void Dart::checkCaching(uint64_t iova, uint64_t entry)
{
	// T8103's entries have no such bit.
	if (kind_ == DartKind::T6000 && entry & entryUncached)
		machine_.hazard("CACHE", fmt::format("IOVA {:#x} is mapped without IOMMU_CACHE, so "
						     "the engine would miss the CPU's caches",
						     iova));
	else if (kind_ == DartKind::T8110 && !(entry & entryUncached))
		machine_.hazard("CACHE", fmt::format("IOVA {:#x} is mapped with IOMMU_CACHE, which "
						     "has never run on an M2",
						     iova));
}

std::optional<uint64_t> Dart::cachedEntry(uint64_t iova, DartFault &fault)
{
	const auto hit = tlb_.find(iova >> pageShift);
	if (hit != tlb_.end() && hit->second.checkedIn == machine_.epoch())
		return hit->second.entry;

	const auto fresh = walk(iova, fault);
	if (hit == tlb_.end()) {
		if (!fresh)
			return std::nullopt;
		checkCaching(iova, fresh->value);
		tlb_[iova >> pageShift] = { fresh->value, machine_.epoch() };
		return fresh->value;
	}

	// A page that is merely gone is no hazard yet: its flush may be on the way.
	const uint64_t stale = physical(hit->second.entry);
	if (fresh && physical(fresh->value) != stale)
		machine_.hazard("H7", fmt::format("IOVA {:#x} was reused without flushing DART {}, "
						  "so DMA goes to {:#x} and not to {:#x}",
						  iova, index_, stale, physical(fresh->value)));
	hit->second.checkedIn = machine_.epoch();
	return hit->second.entry;
}

std::optional<uint64_t> Dart::translate(uint64_t iova, Direction direction)
{
	DartFault fault{};

	if (const auto entry = cachedEntry(iova, fault)) {
		if (!denies(*entry, direction))
			return physical(*entry) + iova % pageSize;
		fault = direction == Direction::Write ? DartFault::WriteDenied
						      : DartFault::ReadDenied;
	}
	latch(fault, iova, direction);
	return std::nullopt;
}

void Dart::latch(DartFault fault, uint64_t iova, Direction direction)
{
	if (at(layout_.error) & errorFlag)
		return;

	at(layout_.error) = errorFlag | layout_.errorCodes[static_cast<size_t>(fault)] |
			    (direction == Direction::Write ? layout_.errorWasWrite : 0);
	at(layout_.errorAddress) = static_cast<uint32_t>(iova);
	at(layout_.errorAddress + 4) = static_cast<uint32_t>(iova >> 32);
	if (kind_ == DartKind::T8110)
		at(t8110::errorStreams) |= bit(0);
	machine_.counter(ANE_COUNTER_FAULT_ADDRESS) = iova;
}

std::optional<std::string> checkSetUp(const Darts &darts)
{
	for (const Dart &dart : darts) {
		if (!dart.ready())
			return fmt::format("DART {} is not set up to translate", dart.index());
		if (dart.ttbr() != darts[0].ttbr())
			return fmt::format("DART {} has not got DART 0's table", dart.index());
	}
	return std::nullopt;
}

} // namespace ane::model
