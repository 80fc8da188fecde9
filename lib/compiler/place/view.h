// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "model_parts.h"
#include "steps.h"

/// The arithmetic of strides. Nothing here moves data.
namespace ane::compiler
{

constexpr int64_t halfSize = sizeof(Half);
constexpr int64_t line = lineSize;
constexpr int64_t halvesInLine = line / halfSize;

/// An axis, or noRow.
using Axis = int;
constexpr Axis noRow = -1;

struct Factor {
	int64_t size;
	int64_t stride;

	bool operator==(const Factor &) const = default;
};

/// A tensor in a buffer. Each axis is a run of factors, outermost first, with none of size 1 and
/// no two that could be one. Flattening 8 x 14 x 14 with rows padded to 64 bytes gives 8 x 196,
/// whose second axis is (14 by 64)(14 by 2).
///
/// The factor with a stride of 2 is the row. The engine can reach a view only if the offset and
/// every other stride are whole lines. A view with no row has one element in each line.
struct View {
	BufferId buffer = 0;
	int64_t offset = 0;
	std::vector<std::vector<Factor>> axes;

	/// With one stride for each axis.
	static View of(BufferId buffer, int64_t offset, const Dims &dims, const Dims &strides);

	Axis rank() const { return static_cast<Axis>(axes.size()); }
	int64_t size(Axis axis) const;
	Dims dims() const;
	/// Of an axis with one factor; 0 if it has size 1.
	int64_t stride(Axis axis) const { return axes[axis].empty() ? 0 : axes[axis][0].stride; }

	/// The axis that has the row among its factors.
	Axis row() const;
	/// No axis has more than one factor.
	bool plain() const;
	bool reachable() const;
	/// From the offset to the end of the last line.
	int64_t span() const;

	/// With an axis for each factor.
	View flattened() const;
	View transposed(std::span<const int64_t> order) const;
	/// Nothing if an axis would begin in the midst of a factor.
	std::optional<View> reshaped(const Dims &dims) const;
	/// Nothing if an axis of several factors would be cut.
	std::optional<View> sliced(const Dims &starts, const Dims &steps, const Dims &dims) const;
	/// Of a plain view.
	View part(Axis axis, int64_t start, int64_t count) const;

	Placement placement() const;
};

/// Strides that pad each row to a line, and leave no other gaps. @p order lists the axes, outermost
/// first, and is that of the tensor if empty. Returns the bytes that they span too.
std::pair<Dims, int64_t> paddedStrides(const Dims &dims, Axis row,
				       std::span<const int64_t> order = {});

/// An axis that a step repeats along, with its stride in each of the step's views.
struct Loop {
	int64_t size;
	std::vector<int64_t> strides;
};

/// The axes of plain views of one rank, but for those in @p inner, outermost first in the last
/// view. A view that lacks an axis has a stride of 0. Axes that can be one are joined until there
/// are at most @p wanted.
std::vector<Loop> loopsOver(std::span<const View> views, std::span<const Axis> inner,
			    size_t wanted);

/// Calls @p use with a block for each view, as often as it takes. The last @p kept loops become the
/// blocks' n, c and h (3) or n and c (2); the rest of each block is as in @p blocks.
void forEachBlocks(std::vector<Loop> loops, size_t kept, std::vector<Block> blocks,
		   const std::function<void(std::span<const Block>)> &use);

/// Of a plain view, as a matrix. Either axis may be noRow.
Block matrixOf(const View &view, Axis rows, Axis columns);
/// Of a plain view of N x C x H x W.
Block imagesOf(const View &view);

} // namespace ane::compiler
