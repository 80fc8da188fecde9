// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "chip.h"

namespace ane::model
{

/// The rig's control window, and the file of totals that its marks bound.
class Control
{
public:
	/// @p statsPath may be empty.
	Control(Chip &chip, const std::string &statsPath);

	uint64_t read(uint64_t offset, unsigned size);
	void write(uint64_t offset, unsigned size, uint64_t value);
	void writeStats();

private:
	using Totals = std::array<uint64_t, ANE_COUNTER_HAZARDS + 1>;

	Totals totals();
	void mark(uint64_t which);
	void serve(uint64_t request);

	Chip &chip_;
	File stats_;
	Totals start_{};
	std::optional<Totals> end_;
	std::array<char, ANE_CONTROL_TEXT_SIZE> text_{};
	bool refused_ = false;
};

} // namespace ane::model
