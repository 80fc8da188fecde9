// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The host's work at a model's edges: from any type to dense halves, and from those to a buffer.
#pragma once

#include "model_parts.h"

namespace ane
{

/// The byte after the last element.
uint64_t endOf(const Placement &placement);

/// Whether each element has the same offset in both.
bool lieAlike(const Placement &one, const Placement &other);

/// The placement has passed checkParts() for this buffer, and @p dense has its elements.
void scatter(const Placement &placement, std::span<const Half> dense, std::span<std::byte> buffer);
void gather(const Placement &placement, std::span<const std::byte> buffer, std::span<Half> dense);

/// Converts values of any type, or throws EINVAL at the first that the tensor can't take. Returns
/// whether all are finite. @p to has the tensor's elements, and @p from must have as many.
bool toHalves(const ModelTensor &tensor, DataType type, std::span<const std::byte> from,
	      std::span<Half> to);

/// Gives float32, float16 or the tensor's type. For a tensor of integers, it first rounds and
/// saturates @p from in place.
void fromHalves(const ModelTensor &tensor, std::span<Half> from, DataType type,
		std::span<std::byte> to);

/// The index of the first infinity or NaN.
std::optional<size_t> firstInfinite(std::span<const Half> values);

} // namespace ane
