// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "machine.h"

#include <unordered_map>

namespace ane::model
{

/// The PMGR's power-state words, and T8112's power gate.
class Power
{
public:
	explicit Power(Machine &machine);

	/// Whether the word at this physical address is one of the engine's domains.
	bool isDomain(uint64_t address) const { return find(address).has_value(); }
	uint32_t read(uint64_t address) const;
	/// Returns the domain that the write turned off, if any.
	const Domain *write(uint64_t address, uint32_t value);

	uint32_t readGate() const;
	void writeGate(uint32_t value);
	/// True on chips that have none. A gate that opened after the CPU domain rose is no good.
	bool gateOpenedInTime() const { return gateOpen_ && gateWasOpen_; }

	bool anyOn(DomainRole role) const;
	/// The label of a domain that a job needs and that is off; empty if there is none.
	std::string_view firstOff() const;
	std::string_view label(DomainRole role) const;
	bool cpuInReset() const;
	/// The labels of the domains that were on when the machine started, separated by spaces.
	std::string onAtBoot() const;

private:
	std::optional<size_t> find(uint64_t address) const;
	bool isOn(size_t domain) const;
	bool isStuck(std::string_view label, bool on) const;
	void checkOrder(size_t domain, bool rising);

	Machine &machine_;
	const std::vector<Domain> &domains_;
	std::vector<uint32_t> words_;
	std::unordered_map<uint64_t, uint32_t> otherWords_;
	bool gateOpen_;
	bool gateWasOpen_;
};

} // namespace ane::model
