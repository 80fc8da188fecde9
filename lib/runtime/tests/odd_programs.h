// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Programs that are odd or wrong in one way each, all made from the reference addition.
#pragma once

#include <ane/reference.h>
#include <ane/task.h>

#include <algorithm>

namespace ane::test
{

template <typename Change>
Program changedAdd(Generation generation, const std::string &name, Change change)
{
	ProgramParts parts(reference::make(generation, "add").program);
	change(parts);
	return parts.assemble(name);
}

inline Program hanging(Generation generation)
{
	return changedAdd(generation, "hanging",
			  [](ProgramParts &parts) { parts.chain.patch(0, Field::Cin, 0); });
}

/// It reads 1 GiB past its input.
inline Program overrunning(Generation generation)
{
	return changedAdd(generation, "overrunning", [](ProgramParts &parts) {
		parts.chain.patch(0, Field::Src1Offset, 1U << 30);
	});
}

/// M1: it sets a bit whose meaning nobody knows, and writes its sum @p offset bytes from the start
/// of its output.
inline Program obscure(uint32_t offset)
{
	return changedAdd(Generation::H13, "obscure", [offset](ProgramParts &parts) {
		// Word 11 is the first register of the coefficients' DMA unit.
		parts.chain.words(0)[11] |= 1;
		parts.chain.patch(0, Field::DstOffset, offset);
	});
}

inline Program withUnboundTile(Generation generation)
{
	return changedAdd(generation, "unbound",
			  [](ProgramParts &parts) { parts.chain.rebind(0, Port::Source1, 20); });
}

} // namespace ane::test
