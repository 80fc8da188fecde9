// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "power.h"

#include <algorithm>

#include <fmt/format.h>

namespace ane::model
{

namespace
{

constexpr uint32_t targetMask = 0xf;
constexpr uint32_t actualMask = 0xf0;
constexpr uint32_t stateMask = targetMask | actualMask;
constexpr uint32_t active = 0xf;
constexpr uint32_t wasGated = bit(8) | bit(9);
constexpr uint32_t autoEnable = bit(28);
constexpr uint32_t reset = bit(31);
/// Words from this offset up keep no AUTO_ENABLE bit, and always show both was-gated flags.
constexpr uint32_t firstSetWord = 0x4000;

constexpr uint32_t gateClosed = 0x30000000;

/// The word after a write that the domain obeys: ACTUAL follows TARGET at once.
uint32_t obey(uint32_t old, uint32_t value)
{
	const uint32_t target = value & targetMask;
	const uint32_t flags = target == active ? old & wasGated & ~value : wasGated;

	return (value & ~(stateMask | wasGated)) | flags | target << 4 | target;
}

bool startsOn(const Soc &soc, const Settings &settings, DomainRole role)
{
	if (role == DomainRole::Fabric)
		return true;
	// T8112's CPU domain can't be on behind its closed gate.
	return settings.onAtBoot &&
	       (role == DomainRole::System || (role == DomainRole::Cpu && !soc.isT8112()));
}

} // namespace

Power::Power(Machine &machine)
	: machine_(machine), domains_(machine.soc().domains), gateOpen_(!machine.soc().isT8112()),
	  gateWasOpen_(gateOpen_)
{
	for (const Domain &domain : domains_) {
		const bool on = startsOn(machine.soc(), machine.settings(), domain.role);
		words_.push_back(wasGated | (on ? stateMask : 0));
	}
}

std::optional<size_t> Power::find(uint64_t address) const
{
	const uint64_t offset = address - machine_.soc().syscons.front().base;
	const auto domain = std::ranges::find(domains_, offset, &Domain::offset);

	if (domain == domains_.end())
		return std::nullopt;
	return domain - domains_.begin();
}

uint32_t Power::read(uint64_t address) const
{
	if (const auto domain = find(address))
		return words_[*domain];

	const Range &first = machine_.soc().syscons.front();
	if (first.contains(address) && address - first.base >= machine_.soc().ordinaryWords)
		return 0;

	const auto word = otherWords_.find(address);
	return word == otherWords_.end() ? stateMask : word->second;
}

const Domain *Power::write(uint64_t address, uint32_t value)
{
	const auto index = find(address);
	if (!index) {
		otherWords_[address] = obey(read(address), value);
		return nullptr;
	}

	const Domain &domain = domains_[*index];
	const bool wasOn = isOn(*index);
	const bool on = (value & targetMask) == active;

	if (on != wasOn) {
		// TARGET is kept too. Linux takes the failure to mean that nothing changed, so the
		// domain must not move by itself when it comes unstuck.
		if (isStuck(domain.label, wasOn))
			return nullptr;
		checkOrder(*index, on);
	}

	uint32_t &word = words_[*index];
	word = obey(word, value);
	if (domain.offset >= firstSetWord)
		word = (word & ~autoEnable) | wasGated;

	if (domain.role == DomainRole::Cpu && on && !wasOn)
		gateWasOpen_ = gateOpen_;
	return wasOn && !on ? &domain : nullptr;
}

void Power::checkOrder(size_t index, bool rising)
{
	const Domain &domain = domains_[index];

	for (size_t i = 0; i < domains_.size(); i++) {
		const Domain &other = domains_[i];
		if (rising && other.label == domain.parent && !isOn(i))
			machine_.hazard("H5", fmt::format("{} was raised before its parent {}",
							  domain.label, other.label));
		if (!rising && other.parent == domain.label && isOn(i))
			machine_.hazard("H5", fmt::format("{} was lowered before its child {}",
							  domain.label, other.label));
	}
}

bool Power::isStuck(std::string_view label, bool on) const
{
	const Settings &settings = machine_.settings();
	const auto labels = split(on ? settings.stickOn : settings.stickOff, '+');

	return std::ranges::find(labels, label) != labels.end();
}

uint32_t Power::readGate() const
{
	return gateOpen_ ? 0 : gateClosed;
}

void Power::writeGate(uint32_t value)
{
	if (!anyOn(DomainRole::System))
		machine_.hazard("F1", "the power gate was written while ane_sys is off");
	else if (value && value != gateClosed)
		machine_.hazard("SEQ", fmt::format("{:#x} was written to the power gate", value));
	else if (!isStuck("gate", gateOpen_))
		gateOpen_ = !value;
}

bool Power::isOn(size_t domain) const
{
	return (words_[domain] & actualMask) == actualMask;
}

bool Power::anyOn(DomainRole role) const
{
	for (size_t i = 0; i < domains_.size(); i++) {
		if (domains_[i].role == role && isOn(i))
			return true;
	}
	return false;
}

std::string_view Power::firstOff() const
{
	for (size_t i = 0; i < domains_.size(); i++) {
		if (!isOn(i))
			return domains_[i].label;
	}
	return {};
}

std::string_view Power::label(DomainRole role) const
{
	return std::ranges::find(domains_, role, &Domain::role)->label;
}

std::string Power::onAtBoot() const
{
	std::string labels;

	for (const Domain &domain : domains_) {
		if (startsOn(machine_.soc(), machine_.settings(), domain.role))
			labels.append(labels.empty() ? "" : " ").append(domain.label);
	}
	return labels;
}

bool Power::cpuInReset() const
{
	const auto cpu = std::ranges::find(domains_, DomainRole::Cpu, &Domain::role);
	return words_[cpu - domains_.begin()] & reset;
}

} // namespace ane::model
