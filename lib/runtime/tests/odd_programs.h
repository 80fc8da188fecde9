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

/// It reads 1 GiB past its input, where nothing is mapped.
inline Program faulting(Generation generation)
{
	return changedAdd(generation, "faulting", [](ProgramParts &parts) {
		parts.chain.patch(0, Field::Src1Offset, 1U << 30);
	});
}

inline Program withUnboundTile(Generation generation)
{
	return changedAdd(generation, "unbound",
			  [](ProgramParts &parts) { parts.chain.rebind(0, Port::Source1, 20); });
}

} // namespace ane::test
