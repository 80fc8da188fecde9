// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Register traces in a form that does not depend on time or on where memory is.
#pragma once

#include "history.h"

namespace anectl::bringup
{

/// The driver reads an M2's power states in Pmgr, and moves a T8112's gate in Set.
enum class Window {
	Engine,
	Pmgr,
	Set
};

struct Access {
	bool write = false;
	uint32_t offset = 0;
	uint32_t value = 0;
	Window window = Window::Engine;

	auto operator<=>(const Access &) const = default;
};

/// Such as "read 0x2000c TQ_EN = 0x2000".
std::string describe(ane::Generation generation, const Access &access);

/// A line for each access, with no addresses and no time stamps. A run of polls gets a line for
/// each register, and a set-up that is repeated after an idle power-off is left out.
Lines fold(ane::Generation generation, std::span<const Access> accesses);

struct Difference {
	/// From 1.
	size_t line;
	/// Empty where that trace has ended.
	std::string expected;
	std::string found;
};

/// Values that differ, up to the first line where the accesses themselves do.
std::vector<Difference> compare(const Lines &expected, const Lines &found);

/// Compares with the trace that the chip's model gave in that step.
std::vector<Difference> compareWithModel(std::string_view chip, std::string_view step,
					 const Lines &found);

} // namespace anectl::bringup
