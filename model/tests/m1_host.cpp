// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "m1_host.h"

#include <algorithm>

namespace ane::test
{

M1Host &M1Host::start()
{
	raise();
	attachAll();
	enable();
	return *this;
}

void M1Host::enable()
{
	constexpr std::array priorities = { 1, 2, 3, 4, 5, 6, 0x1e, 0x1f };

	write(tm(0x0c), read(tm(0x0c)) | 0x1000);
	for (size_t q = 0; q < priorities.size(); q++)
		write(aperture() + 0x1c25010 + 0x148 * q, priorities[q]);
	write(tm(0x68), 0x04000000);
	write(tm(0x70), 6);
}

Loaded M1Host::load(const std::string &name, unsigned flags)
{
	return Host::load(reference::make(Generation::H13, name), flags);
}

Loaded M1Host::loadChain(uint32_t tasks)
{
	return Host::load(reference::longChain(Generation::H13, tasks));
}

void M1Host::fillQueue(const Loaded &loaded)
{
	std::array<uint64_t, 32> bases = { loaded.tasks.iova, loaded.constants.iova };
	for (const auto &[index, buffer] : loaded.tiles)
		bases[index] = buffer.iova;

	poke<uint8_t>(loaded.tasks, 2, 0x40);
	write(queue(0x000), 1);
	for (uint32_t i = 0; i < bases.size(); i++)
		write(queue(0x020 + 4 * i), bases[i]);
	write(queue(0x130), (loaded.workload.program.firstTaskSize() / 4 - 1) << 16);
	write(queue(0x134), loaded.tasks.iova);
	write(queue(0x0a0), 0x4001);
}

void M1Host::push(uint32_t tasks)
{
	write(tm(0x00), read(queue(0x134)));
	write(tm(0x04), read(queue(0x130)) | tasks);
	write(tm(0x08), 0x405);
}

void M1Host::submit(const Loaded &loaded)
{
	fillQueue(loaded);
	drain(0);
	drain(1);
	push(loaded.workload.program.taskCount());
}

std::vector<uint32_t> M1Host::drain(unsigned line)
{
	const uint32_t first = line ? 0x28 : 0x14;
	std::vector<uint32_t> events(read(tm(first)));

	for (uint32_t &event : events) {
		event = static_cast<uint32_t>(read(tm(first + 4)));
		for (uint32_t word = 2; word <= 4; word++)
			read(tm(first + 4 * word));
	}
	return events;
}

bool M1Host::complete(const Loaded &loaded)
{
	const uint32_t last = finishEvent(loaded.workload.program.taskCount() - 1);
	std::array<bool, 2> seen{};

	for (const uint64_t deadline = now() + 100 * ms; now() < deadline; wait(50 * us)) {
		if ((latch(0) | latch(1) | latch(2)) >> 31)
			return false;
		for (unsigned line = 0; line < seen.size(); line++)
			seen[line] |= std::ranges::count(drain(line), last) > 0;
		if (idle() && seen[0] && seen[1]) {
			write(queue(0x0a0), read(queue(0x0a0)) & ~1U);
			write(queue(0x000), 0);
			return true;
		}
	}
	return false;
}

std::string M1Host::run(const Loaded &loaded)
{
	submit(loaded);
	return complete(loaded) ? verdict(loaded) : "failed";
}

} // namespace ane::test
