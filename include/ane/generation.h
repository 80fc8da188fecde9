// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/export.h>

#include <cstdint>
#include <string>

namespace ane
{

/// The values are those of the kernel's interface.
enum class Generation : uint32_t {
	H13 = 13,
	H14 = 14,
};

/// "M1 (H13)" or "M2 (H14)".
ANE_EXPORT std::string toString(Generation generation);

namespace limits
{
/// In one chain.
constexpr uint32_t tasks = 65535;
} // namespace limits

} // namespace ane
