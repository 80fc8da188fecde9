// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "chip.h"

#include "planted.h"

#include <algorithm>

#include <fmt/format.h>

namespace ane::model
{

namespace
{

constexpr uint64_t gateOffset = 0x8b8;
constexpr std::array dartNames = { "dart0", "dart1", "dart2" };

} // namespace

Chip::Chip(const ane_model_host &host, const Soc &soc, const Settings &settings)
	: machine_(host, soc, settings), initial_(settings),
	  power_(machine_), darts_{ Dart(machine_, 0), Dart(machine_, 1), Dart(machine_, 2) },
	  engine_(soc.family == Family::M1 ? makeTaskManager(machine_, power_, darts_)
					   : makeCoprocessor(machine_, power_, darts_))
{
}

std::vector<ane_model_region> Chip::regions() const
{
	const Soc &soc = machine_.soc();
	std::vector<ane_model_region> regions = { { "ane", soc.aperture, aperture::size } };

	for (const Range &range : soc.syscons)
		regions.push_back({ "pmgr", range.base, range.size });
	for (const Range &range : soc.forbidden)
		regions.push_back({ "ane-forbidden", range.base, range.size });
	if (soc.isT8112()) {
		regions.push_back({ "ane-set", soc.gateWindow.base, soc.gateWindow.size });
		regions.push_back({ "ane-fuse", soc.fuses.base, soc.fuses.size });
	}
	return regions;
}

void Chip::enter()
{
	machine_.enter();
	engine_->catchUp();
}

void Chip::leave()
{
	// The access may have started something that takes no time.
	engine_->catchUp();
	machine_.leave(engine_->nextTick(), engine_->engineInterrupt(),
		       engine_->dartInterrupt() || std::ranges::any_of(darts_, &Dart::interrupt));
}

Chip::Block Chip::locate(Access &access) const
{
	const Soc &soc = machine_.soc();
	const auto within = [&](const Range &range, const char *name) {
		access.block = name;
		access.offset = access.address - range.base;
		return range.contains(access.address);
	};

	for (unsigned i = 0; i < aperture::darts; i++) {
		const uint64_t base = soc.aperture + aperture::firstDart + i * aperture::dartStride;
		if (within({ base, aperture::dartSize }, dartNames[i]))
			return Block::Dart;
	}
	if (within({ soc.aperture, aperture::size }, "ane"))
		return Block::Engine;
	for (const Range &syscon : soc.syscons) {
		if (within(syscon, "pmgr"))
			return Block::PowerWord;
	}
	if (within(soc.gateWindow, "set"))
		return Block::Gate;
	if (within(soc.fuses, "fuse"))
		return Block::Fuses;

	within({}, "other");
	return Block::Forbidden;
}

uint64_t Chip::access(uint64_t address, unsigned size, std::optional<uint64_t> written)
{
	Access access = { .time = machine_.now(),
			  .write = written.has_value(),
			  .size = size,
			  .address = address,
			  .value = written };
	const Block block = locate(access);

	// Other devices' domains would drown the trace.
	if (block == Block::PowerWord && !power_.isDomain(address))
		return accessPower(access);

	if (block == Block::Engine || block == Block::Dart)
		machine_.counter(written ? ANE_COUNTER_MMIO_WRITES : ANE_COUNTER_MMIO_READS)++;

	machine_.trace().begin(access);
	planted::beforeAccess(machine_, access);
	const uint64_t value =
		written.value_or(dispatch(block, access) ^ planted::flippedBits(machine_, access));
	machine_.trace().end(value);
	return value;
}

uint64_t Chip::dispatch(Block block, const Access &access)
{
	if (block != Block::Engine && block != Block::Forbidden &&
	    (access.size != 4 || access.address % 4)) {
		machine_.hazard("SEQ", "these registers take only aligned 32-bit accesses");
		return 0;
	}

	switch (block) {
	case Block::Engine:
		if (!access.value)
			return engine_->read(static_cast<uint32_t>(access.offset), access.size);
		engine_->write(static_cast<uint32_t>(access.offset), access.size, *access.value);
		return 0;
	case Block::Dart:
		return accessDart(access);
	case Block::PowerWord:
		return accessPower(access);
	case Block::Gate:
		return accessGate(access);
	case Block::Fuses:
		if (!access.write)
			return readFuses(access.offset);
		break;
	case Block::Forbidden:
		break;
	}
	forbid(access);
	return 0;
}

void Chip::forbid(const Access &access)
{
	machine_.hazard(machine_.soc().family == Family::M1 ? "H3" : "F2",
			fmt::format("{:#x} is not a register that a driver may {}", access.address,
				    access.write ? "write" : "read"));
}

uint32_t Chip::accessDart(const Access &access)
{
	const Soc &soc = machine_.soc();
	const size_t index =
		(access.address - soc.aperture - aperture::firstDart) / aperture::dartStride;
	Dart &dart = darts_[index];
	const DomainRole domain = soc.dartDomains[index];

	if (!power_.anyOn(domain)) {
		machine_.hazard(soc.family == Family::M1 ? "H1" : "F5",
				fmt::format("DART {} was accessed while {} is off", index,
					    power_.label(domain)));
		return 0;
	}

	const auto offset = static_cast<uint32_t>(access.offset);
	DartEvent event = DartEvent::None;
	uint32_t value = 0;

	if (access.value)
		event = dart.write(offset, static_cast<uint32_t>(*access.value));
	else
		value = dart.read(offset, event);
	if (event != DartEvent::None)
		engine_->onDart(dart.index(), event);
	return value;
}

uint32_t Chip::accessPower(const Access &access)
{
	if (!access.value)
		return power_.read(access.address);

	const bool wasInReset = power_.cpuInReset();
	if (const Domain *off = power_.write(access.address, static_cast<uint32_t>(*access.value)))
		poweredOff(off->role);
	if (power_.cpuInReset() && !wasInReset)
		engine_->onCpuReset();
	return 0;
}

void Chip::poweredOff(DomainRole role)
{
	if (role == DomainRole::Compute && !power_.anyOn(role))
		machine_.counter(ANE_COUNTER_POWER_CYCLES)++;
	if (role == DomainRole::Cpu)
		machine_.counter(ANE_COUNTER_CPU_POWER_CYCLES)++;

	engine_->onPowerOff(role);
	for (Dart &dart : darts_) {
		if (machine_.soc().dartDomains[dart.index()] == role)
			dart.powerOff();
	}
}

uint32_t Chip::accessGate(const Access &access)
{
	if (access.offset != gateOffset)
		forbid(access);
	else if (access.value)
		power_.writeGate(static_cast<uint32_t>(*access.value));
	else
		return power_.readGate();
	return 0;
}

uint32_t Chip::readFuses(uint64_t offset) const
{
	const uint32_t revision = machine_.settings().fuses;

	// The bits around the revision's are set, so that a wrong mask shows.
	if (offset == 0)
		return (revision >> 4 & 3) << 30 | (revision & 7) << 27 | 0x07ffffff;
	return (revision >> 6 & 1) | 0xfffffffe;
}

void Chip::changeSettings(std::string_view text)
{
	Settings &settings = machine_.settings();

	settings = settings.changed(machine_.soc(), text, initial_);
	engine_->onSettings();
	settings.resume = false;
	if (!settings.hold)
		settings.release = 0;
}

std::string Chip::query(std::string_view key) const
{
	if (key == "last_hazard")
		return machine_.lastHazard();
	if (key == "on_at_boot")
		return power_.onAtBoot();
	if (key == "load_digests")
		return engine_->loadDigests();
	return machine_.settings().get(key);
}

uint64_t Chip::counter(ane_counter which)
{
	switch (which) {
	case ANE_COUNTER_BUSY_NS:
		return machine_.busyTime();
	case ANE_COUNTER_NOW_NS:
		return machine_.now();
	case ANE_COUNTER_POWERED:
		return power_.anyOn(DomainRole::Compute);
	case ANE_COUNTER_CPU_POWERED:
		return power_.anyOn(DomainRole::Cpu);
	case ANE_COUNTER_BUSY:
	case ANE_COUNTER_FIRMWARE_RUNNING:
	case ANE_COUNTER_FIRMWARE_PROGRAMS:
	case ANE_COUNTER_FIRMWARE_BUFFERS:
	case ANE_COUNTER_FIRMWARE_LOST_PAGES:
		return engine_->gauge(which);
	default:
		return machine_.counter(which);
	}
}

} // namespace ane::model
