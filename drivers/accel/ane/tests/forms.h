// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "checked_chain.h"

/// Small H14 programs, one for each way in which compilers make a task reach memory.
namespace forms
{

constexpr unsigned constants = 1;
constexpr unsigned scratch = 3;
constexpr unsigned input = 4;
constexpr unsigned output = 5;
constexpr unsigned secondInput = 6;

struct Form {
	std::string name;
	std::vector<ane::Task> tasks;
	/// The bytes of what each tile holds, from the tensors' shapes and not from the tasks.
	std::array<uint64_t, 32> sizes{};

	RawChain chain() const;
};

const std::vector<Form> &all();
/// Throws if there is none.
Form named(std::string_view name);

/// Lays encoded tasks end to end, and corrects their lengths and events.
RawChain join(std::span<const std::vector<uint32_t>> tasks);

} // namespace forms
