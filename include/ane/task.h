// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/isa.h>
#include <ane/program.h>

namespace ane
{

/// A program, open for change.
struct ProgramParts {
	explicit ProgramParts(Generation generation) : chain(generation) {}
	ANE_EXPORT explicit ProgramParts(const Program &program);

	/// Adds an input or an output with the usual layout, in a buffer of whole 16 KiB pages.
	ANE_EXPORT ProgramParts &addTensor(unsigned index, Role role, std::string name,
					   const Shape &shape);

	/// Checks the tiles and the limits but not the tasks, so that tests can make bad ones.
	ANE_EXPORT Program assemble(const std::string &name) const;

	Chain chain;
	std::vector<std::byte> constants;
	/// If larger than @ref constants, zeros follow them up to this size and take no memory.
	uint64_t constantsSize = 0;
	std::vector<Tile> tiles;
};

} // namespace ane
