// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "steps.h"

namespace ane::compiler
{

/// How the neural engines compute @p activation of @p scale times their sum.
Finish finishFor(const Activation &activation, float scale = 1);

/// 2^x.
const isa::TableWords &exp2Table();

} // namespace ane::compiler
