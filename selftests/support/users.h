// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "job.h"

#include <sys/types.h>

/// Plain users, and programs that show what one leaves in the engine for the next.
namespace ane::test
{

constexpr uid_t alice = 61001;
constexpr uid_t bob = 61002;

/// Turns a root process of one thread into @p user for good, with no capability but those in the
/// mask. Files still take it for root, so that it can open the device whatever its group is.
void become(uid_t user, uint64_t capabilities = 0);

/// While this lives, a root thread's effective user is another, with no capability.
class ActingAs
{
public:
	explicit ActingAs(uid_t user);
	ActingAs(const ActingAs &) = delete;
	ActingAs &operator=(const ActingAs &) = delete;
	~ActingAs();
};

constexpr uint32_t l2Size = 2 * MiB;
/// The bytes of the L2 that each of these uses, from @p offset on.
constexpr uint32_t leftoverSize = 0x2000;

/// Copies its input to its output, and leaves it in the L2 too.
Workload leavingInL2(uint32_t offset = 0);
/// Ignores its input, and gives what leavingInL2() would have left.
Workload readingL2(uint32_t offset = 0);
/// The same for the negative values alone, of which it expects none.
Workload probingL2(uint32_t offset = 0);

} // namespace ane::test
