// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "memory.h"

#include "dma.h"

#include <fmt/format.h>

namespace ane::model::h14
{

namespace
{

constexpr uint64_t lowLimit = 1ULL << 32;
constexpr uint64_t overread = 0x100;
constexpr uint64_t stampOffset = pageSize - sizeof(uint64_t);

uint64_t stampOf(uint64_t page)
{
	return 0x414e45'0000000000 ^ page;
}

} // namespace

Bytes Memory::read(Range range)
{
	Bytes bytes(range.size);
	if (!dmaRead(machine_, dart_, range.base, bytes.span()))
		throw Violation("F22", fmt::format("the firmware can't read {:#x}", range.base));
	return bytes;
}

void Memory::write(uint64_t iova, const Bytes &bytes)
{
	if (!dmaWrite(machine_, dart_, iova, bytes.span()))
		throw Violation("F22", fmt::format("the firmware can't write {:#x}", iova));
}

Memory::Claim Memory::claim(const std::string &name, Range range, const char *hazard)
{
	auto mapping = Mapping::of(dart_, range);
	if (!mapping)
		throw Violation(hazard, fmt::format("{} ({:#x} bytes at {:#x}) is not mapped", name,
						    range.size, range.base));

	if (claims_.size() >= pruneAt_) {
		std::erase_if(claims_, [](const auto &claim) { return claim.expired(); });
		pruneAt_ = claims_.size() + 64;
	}

	auto region = std::make_shared<Region>(Region{ name, std::move(*mapping) });
	claims_.push_back(region);
	return region;
}

Memory::Claim Memory::claimLow(const std::string &name, Range range, const char *hazard)
{
	if (range.base % pageSize || range.base >= lowLimit || range.size > lowLimit - range.base)
		throw Violation(hazard, fmt::format("{} ({:#x} bytes at {:#x}) must be aligned to "
						    "16 KiB and lie below 4 GiB",
						    name, range.size, range.base));
	return claim(name, range, hazard);
}

Memory::Claim Memory::claimZeroed(const std::string &name, Range range)
{
	Claim region = claimLow(name, range, "SEQ");

	machine_.freezeTime();
	if (read(range).firstDifference(Bytes(range.size)) != range.size)
		throw Violation("SEQ", fmt::format("{} at {:#x} is not zeroed", name, range.base));

	for (uint64_t page = range.base; page + pageSize <= range.end(); page += pageSize)
		write(page + stampOffset, Bytes(8).put<uint64_t>(0, stampOf(page)));
	region->stamped = true;
	return region;
}

void Memory::checkSparePage(const std::string &name, Range range, Direction direction) const
{
	if (!dart_.allows(range.end() + overread - 1, Direction::Read) ||
	    !dart_.allows(range.end(), direction))
		throw Violation("F17", fmt::format("{} ends at {:#x}, with no spare page after it",
						   name, range.end()));
}

std::optional<uint64_t> Memory::physical(uint64_t iova) const
{
	const auto entry = dart_.lookUp(iova);
	if (!entry)
		return std::nullopt;
	return dart_.physical(entry->value) + iova % pageSize;
}

bool Memory::mapsTo(uint64_t iova, uint64_t address) const
{
	return physical(iova) == address;
}

bool Memory::aliases(uint64_t iova, uint64_t other, uint64_t size) const
{
	for (uint64_t offset = 0; offset < size; offset += pageSize) {
		if (physical(iova + offset) != physical(other + offset))
			return false;
	}
	return true;
}

void Memory::checkClaims()
{
	for (const auto &claim : claims_) {
		const Claim region = claim.lock();
		if (!region || region->reported || region->mapping.endsIntact(machine_))
			continue;

		region->reported = true;
		machine_.hazard(
			region->hazard,
			fmt::format("{} at {:#x} was unmapped while the firmware may use it",
				    region->name, region->mapping.range().base));
	}
}

uint64_t Memory::brokenStamps(const Range &range) const
{
	uint64_t broken = 0;

	for (uint64_t page = range.base; page + pageSize <= range.end(); page += pageSize) {
		const auto address = physical(page + stampOffset);
		uint64_t stamp = 0;
		if (address && machine_.readRam(*address, &stamp, sizeof(stamp)))
			broken += stamp != stampOf(page);
	}
	return broken;
}

uint64_t Memory::lostPages(bool trustStamps)
{
	uint64_t lost = 0;

	machine_.freezeTime();
	for (const auto &claim : claims_) {
		const Claim region = claim.lock();
		if (!region)
			continue;

		const uint64_t changed = region->mapping.changedPages(machine_);
		lost += changed;
		if (!changed && region->stamped && trustStamps)
			lost += brokenStamps(region->mapping.range());
	}
	return lost;
}

} // namespace ane::model::h14
