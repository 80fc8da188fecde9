// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "array.h"
#include "layers.h"

namespace ane::compiler::front
{

using Op = decltype(Layer::op);

/// Computes a layer whose sources are all constants, in double precision or in 64-bit integers.
Array evaluate(Store &store, const Op &op, const std::vector<Array> &sources, const Dims &dims);

/// Of a layer whose first source has the shape @p source.
int64_t multiplyAddsOf(const Op &op, const Dims &source, const Dims &result);

} // namespace ane::compiler::front
