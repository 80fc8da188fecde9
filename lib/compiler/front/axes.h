// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/dense.h>

#include "bounds.h"
#include "support.h"

#include <optional>

#include <fmt/format.h>

/// Arithmetic on shapes and axes.
namespace ane::compiler::front
{

/// The graph is valid, but the compiler can't do this.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args &&...args)
{
	failWith(EOPNOTSUPP, formatText(format), fmt::make_format_args(args...));
}

/// The graph breaks ONNX's rules.
template <typename... Args>
[[noreturn]] void invalid(fmt::format_string<Args...> format, Args &&...args)
{
	failWith(EINVAL, formatText(format), fmt::make_format_args(args...));
}

/// Counts the elements, and throws if they are too many for one tensor. No product of sizes that
/// passed can overflow, even if one of them is 0.
int64_t countOf(const Dims &dims);
/// Of the axes from @p first to before @p end.
int64_t productOf(const Dims &dims, size_t first, size_t end);
Dims denseStrides(const Dims &dims);

/// From @p first to before @p end.
Dims sequence(int64_t first, int64_t end);
/// Element i is from[order[i]].
Dims picked(const Dims &from, const Dims &order);
Dims inverseOf(const Dims &order);
Dims joined(Dims first, const Dims &second);
Dims replaced(Dims dims, size_t axis, int64_t size);
/// All but the last @p count.
Dims leading(const Dims &dims, size_t count);
/// With 1s in front, up to @p rank axes.
Dims raised(const Dims &dims, size_t rank);
/// By NumPy's rules. Throws EINVAL.
Dims broadcast(const Dims &a, const Dims &b);

/// The axis of @p to that steps through the same elements as @p axis of @p from, in a reshape.
std::optional<size_t> matchingAxis(const Dims &from, size_t axis, const Dims &to);
/// Whether both have at least @p count axes, and end in the same ones.
bool endAlike(const Dims &a, const Dims &b, size_t count);

} // namespace ane::compiler::front
