// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "rings.h"

#include <atomic>

#include <fmt/format.h>

namespace ane::model::h14
{

namespace
{

enum class Asker : uint32_t {
	Host,
	Firmware,
	Nobody,
};

struct Geometry {
	std::string_view name;
	Asker asker;
	uint32_t slots;
	uint32_t offset;
};

constexpr std::array<Geometry, Rings::channels> geometry = { {
	{ "TERMINAL", Asker::Nobody, 0x300, 0x800 },
	{ "IO", Asker::Host, 16, 0xc800 },
	{ "DEBUG", Asker::Host, 8, 0xcc00 },
	{ "BUF_H2T", Asker::Host, 64, 0xce00 },
	{ "BUF_T2H", Asker::Firmware, 64, 0xde00 },
	{ "SHAREDMALLOC", Asker::Firmware, 8, 0xee00 },
	{ "IO_T2H", Asker::Firmware, 64, 0xf000 },
	{ "DATA_CHAIN_H2T", Asker::Host, 16, 0x10000 },
} };

constexpr uint64_t entrySize = 0x100;
constexpr uint64_t slotSize = 64;

} // namespace

uint64_t Rings::slotAddress(unsigned channel, uint32_t index) const
{
	return base_ + geometry[channel].offset + index * slotSize;
}

void Rings::publish(uint64_t base, bool garbled)
{
	base_ = base;

	for (unsigned channel = 0; channel < channels; channel++) {
		const Geometry &ring = geometry[channel];
		const uint64_t error = garbled && channel == eventChannel ? 0x10000000 : 0;
		Bytes entry(entrySize);

		entry.place(0, std::as_bytes(std::span(ring.name)));
		entry.put<Asker>(0x40, ring.asker).put<uint32_t>(0x44, channel);
		entry.put<uint64_t>(0x48, ring.slots);
		entry.put<uint64_t>(0x50, slotAddress(channel, 0) + error);
		memory_.write(base + channel * entrySize, entry);

		for (uint32_t i = 0; ring.asker == Asker::Firmware && i < ring.slots; i++)
			memory_.write(slotAddress(channel, i), Bytes(8).put<uint64_t>(0, 1));
	}
}

void Rings::checkHostRings()
{
	for (unsigned channel = 0; channel < channels; channel++) {
		const Geometry &ring = geometry[channel];
		for (uint32_t i = 0; ring.asker == Asker::Host && i < ring.slots; i++) {
			if (!(memory_.read({ slotAddress(channel, i), 8 }).get<uint64_t>(0) & 1))
				throw Violation("F9", fmt::format("slot {} of {} was not marked "
								  "empty, and is run as a command",
								  i, ring.name));
		}
	}
}

Slot Rings::peek(Channel channel)
{
	return memory_.read({ slotAddress(channel, cursors_[channel]), sizeof(Slot) }).get<Slot>(0);
}

void Rings::post(Channel channel, const Slot &slot)
{
	const uint64_t address = slotAddress(channel, cursors_[channel]);

	// The guest's CPUs run in other threads, and may be polling the first word.
	memory_.write(address + 8,
		      Bytes(16).put<uint64_t>(0, slot.size).put<uint64_t>(8, slot.extra));
	std::atomic_thread_fence(std::memory_order_release);
	memory_.write(address, Bytes(8).put<uint64_t>(0, slot.address));
	pending_ |= bit(channel);
}

void Rings::advance(Channel channel)
{
	cursors_[channel] = (cursors_[channel] + 1) % geometry[channel].slots;
}

} // namespace ane::model::h14
