// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Finds an input or an output of a program or a model, or says which there are.
#pragma once

#include "support.h"

#include <ane/text.h>

#include <span>

namespace ane
{

template <typename Named>
[[noreturn]] void throwMissing(const std::string &owner, std::span<Named> tensors, const char *kind,
			       const std::string &wanted)
{
	std::string present;

	for (const Named &tensor : tensors)
		present += fmt::format("{}'{}'", present.empty() ? "" : ", ",
				       printable(tensor.name()));
	fail(ENOENT, "{} has no {} {}; it has {}", owner, kind, wanted,
	     present.empty() ? "none" : present);
}

template <typename Named>
Named &findTensor(const std::string &owner, std::span<Named> tensors, const char *kind,
		  size_t index)
{
	if (index >= tensors.size())
		throwMissing(owner, tensors, kind, std::to_string(index));
	return tensors[index];
}

template <typename Named>
Named &findTensor(const std::string &owner, std::span<Named> tensors, const char *kind,
		  std::string_view name)
{
	for (Named &tensor : tensors)
		if (tensor.name() == name)
			return tensor;
	throwMissing(owner, tensors, kind, "'" + printable(name) + "'");
}

} // namespace ane
