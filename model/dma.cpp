// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "dma.h"

#include <algorithm>

namespace ane::model
{

namespace
{

constexpr unsigned readDart = 1;
constexpr unsigned writeDart = 2;

template <typename Byte, typename Move>
bool eachPage(Dart &dart, uint64_t iova, std::span<Byte> data, Direction direction, Move move)
{
	while (!data.empty()) {
		const size_t size = std::min<uint64_t>(data.size(), pageSize - iova % pageSize);
		const auto address = dart.translate(iova, direction);
		if (!address)
			return false;
		move(*address, data.first(size));
		data = data.subspan(size);
		iova += size;
	}
	return true;
}

} // namespace

bool dmaRead(Machine &machine, Dart &dart, uint64_t iova, std::span<std::byte> into)
{
	return eachPage(dart, iova, into, Direction::Read,
			[&](uint64_t address, std::span<std::byte> part) {
				if (!machine.readRam(address, part.data(), part.size()))
					std::ranges::fill(part, std::byte{});
			});
}

bool dmaWrite(Machine &machine, Dart &dart, uint64_t iova, std::span<const std::byte> from)
{
	return eachPage(dart, iova, from, Direction::Write,
			[&](uint64_t address, std::span<const std::byte> part) {
				machine.writeRam(address, part.data(), part.size());
			});
}

uint64_t Dma::wrap(uint64_t address) const
{
	return address & ((1ULL << machine_.soc().iovaBits) - 1);
}

bool Dma::fault(const Dart &dart)
{
	if (!faultedDart_)
		machine_.counter(ANE_COUNTER_FAULTS)++;
	faultedDart_ = dart.index();
	return ignoreFaults_;
}

bool Dma::readThrough(Dart &dart, uint64_t address, std::span<std::byte> into)
{
	if (!dmaRead(machine_, dart, address, into)) {
		std::ranges::fill(into, std::byte{});
		return fault(dart);
	}

	const uint64_t last = address + into.size() - 1;
	const uint64_t aheadPage = (last + machine_.settings().readAhead) & ~(pageSize - 1);
	if (!into.empty() && aheadPage > last && !dart.translate(aheadPage, Direction::Read))
		return fault(dart);
	return true;
}

bool Dma::fetch(uint64_t address, std::span<std::byte> into)
{
	return readThrough(darts_[machine_.settings().fetchDart], wrap(address), into);
}

bool Dma::read(datapath::Stream /*stream*/, uint64_t address, std::span<std::byte> into)
{
	Dart &dart = darts_[readDart];

	if (!injected_)
		return readThrough(dart, wrap(address), into);

	dart.latch(DartFault::NoPage, wrap(address), Direction::Read);
	std::ranges::fill(into, std::byte{});
	return fault(dart);
}

bool Dma::write(uint64_t address, std::span<const std::byte> from)
{
	Dart &dart = darts_[writeDart];

	address = wrap(address);
	if (injected_) {
		dart.latch(DartFault::NoPage, address, Direction::Write);
		return fault(dart);
	}

	strayed_ = strayed_ || std::ranges::none_of(expected_, [&](const Range &range) {
			   return range.contains(address) && address + from.size() <= range.end();
		   });

	std::vector<std::byte> garbage;
	if (corrupt_) {
		for (const std::byte byte : from)
			garbage.push_back(byte ^ *corrupt_);
		from = garbage;
	}
	return dmaWrite(machine_, dart, address, from) || fault(dart);
}

} // namespace ane::model
