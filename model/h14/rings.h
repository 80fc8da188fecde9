// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "memory.h"

namespace ane::model::h14
{

/// A channel's number is also its bit in DOORBELL and PENDING.
enum Channel : unsigned {
	ioChannel = 1,
	memoryChannel = 5,
	eventChannel = 6,
};

struct Slot {
	uint64_t address = 0;
	uint64_t size = 0;
	uint64_t extra = 0;

	/// Whether the slot is answered or empty, as opposed to holding a request.
	bool settled() const { return address & 1; }
};

/// The channel table and the rings in the IPC buffer, with the firmware's own cursors.
class Rings
{
public:
	static constexpr uint32_t channels = 8;
	static constexpr uint32_t size = 0x10440;

	Rings(Memory &memory, uint32_t &pending) : memory_(memory), pending_(pending) {}

	/// Writes the table at @p base, and empties the rings on which the firmware asks.
	void publish(uint64_t base, bool garbled);
	/// Throws a Violation of F9 unless the host has emptied the rings on which it asks.
	void checkHostRings();

	Slot peek(Channel channel);
	/// Fills the slot at the cursor, and notifies the host.
	void post(Channel channel, const Slot &slot);
	void advance(Channel channel);
	uint32_t cursor(Channel channel) const { return cursors_[channel]; }

private:
	uint64_t slotAddress(unsigned channel, uint32_t index) const;

	Memory &memory_;
	uint32_t &pending_;
	uint64_t base_ = 0;
	std::array<uint32_t, channels> cursors_{};
};

} // namespace ane::model::h14
