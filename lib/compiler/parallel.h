// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cstddef>
#include <functional>

/// For a function that passes over all the weights. On x86-64, the baseline's vectors are short.
/// The function must be local to its file, because GCC would export it.
#if defined(__x86_64__) && !defined(__clang__)
#define ANE_WIDE_VECTORS __attribute__((target_clones("avx2", "default"), flatten))
#else
#define ANE_WIDE_VECTORS
#endif

namespace ane::compiler
{

/// Calls @p work with each index below @p count, on all CPUs if @p bytes, which is what they read
/// in all, makes that worth while. The calling thread calls @p between after each of its own. The
/// first exception stops the rest, and is passed on.
void inParallel(size_t count, size_t bytes, const std::function<void(size_t)> &work,
		const std::function<void()> &between = {});

} // namespace ane::compiler
