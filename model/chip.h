// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "engine.h"

namespace ane::model
{

/// Puts the parts together, and routes each physical address to one of them.
class Chip
{
public:
	Chip(const ane_model_host &host, const Soc &soc, const Settings &settings);

	Machine &machine() { return machine_; }
	std::vector<ane_model_region> regions() const;

	/// Each call from the emulator lies between these two. The host may be slow to fire a
	/// timer, so the chip catches up with the guest's clock first.
	void enter();
	void leave();

	/// Returns what was read, or @p written.
	uint64_t access(uint64_t address, unsigned size, std::optional<uint64_t> written);

	void changeSettings(std::string_view text);
	std::string query(std::string_view key) const;
	uint64_t counter(ane_counter which);

private:
	enum class Block {
		Engine,
		Dart,
		PowerWord,
		Gate,
		Fuses,
		Forbidden,
	};

	Block locate(Access &access) const;
	uint64_t dispatch(Block block, const Access &access);
	uint32_t accessDart(const Access &access);
	uint32_t accessPower(const Access &access);
	uint32_t accessGate(const Access &access);
	uint32_t readFuses(uint64_t offset) const;
	void forbid(const Access &access);
	void poweredOff(DomainRole role);

	Machine machine_;
	const Settings initial_;
	Power power_;
	Darts darts_;
	std::unique_ptr<Engine> engine_;
};

} // namespace ane::model
