// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A task's registers, for inspect and for dump.
#pragma once

#include "json.h"

#include <ane/inspect.h>

namespace anectl
{

Json toJson(const ane::Disassembly &task);
void print(const ane::Disassembly &task);

} // namespace anectl
