// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "steps.h"

namespace ane::compiler
{

/// How the neural engines compute @p activation of @p scale times their sum.
Finish finishFor(const Activation &activation, float scale = 1);

/// For an activation that is x times a gate, the gate. Their product is right to a small share of
/// itself near 0, where the activation's own table is right only to a small amount.
std::optional<Finish> gateFor(const Activation &activation);

/// 2^x.
const isa::TableWords &exp2Table();

} // namespace ane::compiler
