// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/tensor.h>

#include <string_view>

/// Which values may go into a tensor.
namespace ane::values
{

/// The least magnitude that rounds to infinity in float16.
constexpr float overflow = 65520;

/// Whether a finite @p value stays finite as a half and, if it is an @p integer, stays itself.
bool survives(double value, bool integer);

/// Throws EINVAL for the element at @p index, which is NaN or does not survive. @p text is the
/// value as its owner knows it.
[[noreturn]] void refuse(const Shape &shape, size_t index, double value, std::string_view text);
[[noreturn]] void refuse(const std::string &where, double value, std::string_view text);

/// These check nothing.
void narrowAll(const float *from, std::span<Half> to);
void widenAll(std::span<const Half> from, float *to);

} // namespace ane::values
