// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "view.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ane::compiler
{

namespace
{

std::vector<Factor> joinedFactors(const View &view)
{
	std::vector<Factor> all;

	for (const auto &axis : view.axes) {
		for (const Factor &factor : axis) {
			if (!all.empty() && all.back().stride == factor.size * factor.stride)
				all.back() = { all.back().size * factor.size, factor.stride };
			else
				all.push_back(factor);
		}
	}
	return all;
}

uint32_t counted(int64_t size)
{
	if (size > UINT32_MAX)
		fail(E2BIG, "an axis of {} elements is too long", size);
	return static_cast<uint32_t>(size);
}

bool canJoin(const Loop &outer, const Loop &inner)
{
	return std::ranges::equal(outer.strides, inner.strides,
				  [&](int64_t a, int64_t b) { return a == b * inner.size; });
}

} // namespace

View View::of(BufferId buffer, int64_t offset, const Dims &dims, const Dims &strides)
{
	View view{ buffer, offset, std::vector<std::vector<Factor>>(dims.size()) };

	for (size_t i = 0; i < dims.size(); i++)
		if (dims[i] != 1)
			view.axes[i] = { { dims[i], strides[i] } };
	return view;
}

int64_t View::size(Axis axis) const
{
	int64_t product = 1;

	if (axis != noRow)
		for (const Factor &factor : axes[axis])
			product *= factor.size;
	return product;
}

Dims View::dims() const
{
	Dims sizes;

	for (Axis axis = 0; axis < rank(); axis++)
		sizes.push_back(size(axis));
	return sizes;
}

Axis View::row() const
{
	for (Axis axis = 0; axis < rank(); axis++)
		if (std::ranges::count(axes[axis], halfSize, &Factor::stride))
			return axis;
	return noRow;
}

bool View::plain() const
{
	return std::ranges::all_of(axes, [](const auto &axis) { return axis.size() <= 1; });
}

bool View::reachable() const
{
	return offset % line == 0 && std::ranges::all_of(flattened().axes, [](const auto &axis) {
		       return axis[0].stride == halfSize || axis[0].stride % line == 0;
	       });
}

int64_t View::span() const
{
	int64_t end = halfSize;

	for (const Factor &factor : joinedFactors(*this))
		end += (factor.size - 1) * factor.stride;
	return static_cast<int64_t>(roundUp(end, line));
}

View View::flattened() const
{
	View view{ buffer, offset, {} };

	for (const auto &axis : axes)
		for (const Factor &factor : axis)
			view.axes.push_back({ factor });
	return view;
}

View View::transposed(std::span<const int64_t> order) const
{
	View view{ buffer, offset, {} };

	for (const int64_t axis : order)
		view.axes.push_back(axes[axis]);
	return view;
}

std::optional<View> View::reshaped(const Dims &dims) const
{
	std::vector<Factor> left = joinedFactors(*this);
	View view{ buffer, offset, std::vector<std::vector<Factor>>(dims.size()) };

	for (size_t axis = dims.size(); axis--;) {
		std::vector<Factor> &into = view.axes[axis];

		for (int64_t wanted = dims[axis]; wanted > 1;) {
			Factor &next = left.back();
			const Factor taken{ std::min(next.size, wanted), next.stride };

			if (next.size % taken.size || wanted % taken.size)
				return {};
			into.insert(into.begin(), taken);
			wanted /= taken.size;
			next = { next.size / taken.size, next.stride * taken.size };
			if (next.size == 1)
				left.pop_back();
		}
	}
	return view;
}

std::optional<View> View::sliced(const Dims &starts, const Dims &steps, const Dims &dims) const
{
	View view = *this;

	for (Axis axis = 0; axis < rank(); axis++) {
		if (dims[axis] == size(axis))
			continue;
		if (axes[axis].size() > 1)
			return {};
		view = view.part(axis, starts[axis], dims[axis]);
		for (Factor &factor : view.axes[axis])
			factor.stride *= steps[axis];
	}
	return view;
}

View View::part(Axis axis, int64_t start, int64_t count) const
{
	View view = *this;

	view.offset += start * stride(axis);
	view.axes[axis].assign(count > 1, { count, stride(axis) });
	return view;
}

Placement View::placement() const
{
	Placement where{ buffer, static_cast<uint64_t>(offset), {} };

	for (const Factor &factor : joinedFactors(*this))
		where.axes.push_back({ static_cast<uint64_t>(factor.size),
				       static_cast<uint64_t>(factor.stride) });
	return where;
}

std::pair<Dims, int64_t> paddedStrides(const Dims &dims, Axis row, std::span<const int64_t> order)
{
	Dims strides(dims.size(), halfSize);
	auto next = static_cast<int64_t>(roundUp(row == noRow ? 1 : dims[row] * halfSize, line));

	for (size_t i = dims.size(); i--;) {
		const auto axis = static_cast<Axis>(order.empty() ? i : order[i]);

		if (axis != row)
			strides[axis] = std::exchange(next, next * dims[axis]);
	}
	return { strides, next };
}

std::vector<Loop> loopsOver(std::span<const View> views, std::span<const Axis> inner, size_t wanted)
{
	std::vector<Loop> loops;

	for (Axis axis = 0; axis < views.back().rank(); axis++) {
		Loop loop{ views.back().size(axis), {} };

		for (const View &view : views)
			loop.strides.push_back(view.stride(axis));
		if (loop.size > 1 && !std::ranges::count(inner, axis))
			loops.push_back(std::move(loop));
	}
	std::ranges::stable_sort(loops, std::greater{},
				 [](const Loop &loop) { return loop.strides.back(); });
	for (size_t i = 1; i < loops.size() && loops.size() > wanted;) {
		if (canJoin(loops[i - 1], loops[i])) {
			loops[i].size *= loops[i - 1].size;
			loops.erase(loops.begin() + i - 1);
		} else {
			i++;
		}
	}
	// Each turn of the loops that are left over costs tasks, so those are the shortest.
	for (auto first = loops.begin(); loops.end() - first > std::ptrdiff_t(wanted); ++first) {
		const auto shortest = std::ranges::min_element(first, loops.end(), {}, &Loop::size);

		std::rotate(first, shortest, shortest + 1);
	}
	return loops;
}

void forEachBlocks(std::vector<Loop> loops, size_t kept, std::vector<Block> blocks,
		   const std::function<void(std::span<const Block>)> &use)
{
	constexpr std::array sizes{ &Shape::n, &Shape::c, &Shape::h };
	constexpr std::array strides{ &Block::batch, &Block::plane, &Block::row };
	int64_t turns = 1;

	for (size_t at = kept; at-- && !loops.empty(); loops.pop_back()) {
		for (size_t i = 0; i < blocks.size(); i++) {
			blocks[i].shape.*sizes.at(at) = counted(loops.back().size);
			blocks[i].*strides.at(at) = loops.back().strides[i];
		}
	}
	for (const Loop &loop : loops)
		turns *= loop.size;
	for (int64_t turn = 0; turn < turns; turn++) {
		std::vector<Block> moved = blocks;
		int64_t rest = turn;

		for (const Loop &loop : loops) {
			for (size_t i = 0; i < moved.size(); i++)
				moved[i].offset += rest % loop.size * loop.strides[i];
			rest /= loop.size;
		}
		use(moved);
	}
}

Block matrixOf(const View &view, Axis rows, Axis columns)
{
	const uint32_t width = counted(view.size(columns));
	const uint32_t height = counted(view.size(rows));
	const uint64_t pitch = height > 1 ? view.stride(rows) : roundUp(width * halfSize, line);

	return { view.buffer,
		 static_cast<uint64_t>(view.offset),
		 { 1, 1, height, width },
		 pitch * height,
		 pitch * height,
		 pitch };
}

Block imagesOf(const View &view)
{
	Block block = matrixOf(view, 2, 3);

	block.shape.n = counted(view.size(0));
	block.shape.c = counted(view.size(1));
	if (block.shape.c > 1)
		block.plane = view.stride(1);
	block.batch = block.shape.n > 1 ? view.stride(0) : block.plane * block.shape.c;
	return block;
}

} // namespace ane::compiler
