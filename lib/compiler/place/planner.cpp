// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Buffers, and the edges of the model.
#include "planner.h"

#include "kernels.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

namespace ane::compiler
{

namespace
{

/// Far above any real network, and low enough to bound the compiler's own memory.
constexpr size_t mostSteps = 1 << 18;

View denseView(const Dims &dims)
{
	Dims strides(dims.size());
	int64_t next = halfSize;

	for (size_t i = dims.size(); i--;)
		strides[i] = std::exchange(next, next * dims[i]);
	return View::of(0, 0, dims, strides);
}

/// @p from and @p to are flat, and have the same dims.
void scatter(const Constant &constant, const View &from, const View &to, std::span<std::byte> into)
{
	const std::array views{ from, to };
	const std::array inner{ to.row() };
	const int64_t count = to.size(to.row());
	const int64_t step = to.row() == noRow ? 0 : from.stride(to.row()) / halfSize;
	const auto size = static_cast<int64_t>(sizeOf(constant.type));
	std::vector<Half> row(count);
	std::vector<float> values(count);

	forEachBlocks(loopsOver(views, inner, 0), 0,
		      { matrixOf(from, noRow, noRow), matrixOf(to, noRow, noRow) },
		      [&](std::span<const Block> at) {
			      Weights piece{ constant, 1, count, 0, step };

			      piece.values.bytes =
				      constant.bytes.subspan(at[0].offset / halfSize * size);
			      piece.read(0, values);
			      narrow(values, row);
			      std::memcpy(&into[at[1].offset], row.data(), count * halfSize);
		      });
}

} // namespace

bool Tensor::hasRow(Axis axis) const
{
	return std::ranges::any_of(views, [&](const View &view) {
		return view.row() == asRow(axis) &&
		       (view.row() == noRow || view.axes[axis].size() == 1);
	});
}

Value valueOf(View view)
{
	return std::make_shared<Tensor>(Tensor{ view.dims(), { std::move(view) } });
}

Value valueOf(const Constant &constant)
{
	return std::make_shared<Tensor>(Tensor{
		constant.dims, {}, Tensor::Source{ constant, 0, denseView(constant.dims) } });
}

Value filled(const Dims &dims, float value)
{
	Value result = valueOf(Constant::of(DataType::Float32, {}, std::vector{ value }));

	result->dims = dims;
	result->source->dense = View::of(0, 0, dims, Dims(dims.size(), 0));
	return result;
}

Axis longestAxis(const Dims &dims, const std::function<bool(Axis)> &allowed)
{
	Axis best = noRow;

	for (Axis axis = 0; axis < std::ssize(dims); axis++)
		if (dims[axis] > 1 && allowed(axis) && (best == noRow || dims[axis] >= dims[best]))
			best = axis;
	return best;
}

View Planner::fresh(const Dims &dims, Axis row, std::span<const int64_t> order)
{
	const int64_t elements = elementsOf(dims);
	const auto [strides, size] = paddedStrides(dims, row, order);

	if (static_cast<uint64_t>(size) > limits::tileSize)
		fail(E2BIG, "a tensor of {} needs {} bytes, above the limit of {}",
		     ane::toString(dims), size, limits::tileSize);
	plan.buffers.push_back({ Plan::Buffer::Scratch, static_cast<uint64_t>(size) });
	extras_.push_back({ elements });
	return View::of(plan.buffers.size() - 1, 0, dims, strides);
}

void Planner::add(Step step)
{
	BufferId result = 0;

	if (++stepCount_ > mostSteps)
		fail(E2BIG, "the model needs more than {} steps", mostSteps);
	forEachBlock(step, [&](const Block &block) { result = block.buffer; });
	extras_[result].lastWrite = stepCount_;
	steps_.push_back(std::move(step));
}

bool Planner::newer(const View &a, const View &b) const
{
	return extras_[a.buffer].lastWrite > extras_[b.buffer].lastWrite;
}

std::pair<BufferId, int64_t> Planner::rootOf(BufferId buffer) const
{
	int64_t offset = 0;

	while (const auto &within = extras_[buffer].within) {
		buffer = within->first;
		offset += within->second;
	}
	return { buffer, offset };
}

/// Makes the buffer of @p from a part of that of @p to, if it holds just this and lies alike.
bool Planner::adopt(const View &from, const View &to)
{
	Extra &extra = extras_[from.buffer];

	if (plan.buffers[from.buffer].kind != Plan::Buffer::Scratch || extra.within ||
	    from.offset || elementsOf(from.dims()) != extra.elements || from.axes != to.axes ||
	    static_cast<uint64_t>(from.span()) != plan.buffers[from.buffer].size)
		return false;
	extra.within = { to.buffer, to.offset };
	extras_[to.buffer].lastWrite = std::max(extras_[to.buffer].lastWrite, extra.lastWrite);
	return true;
}

void Planner::layConstant(const Tensor::Source &source, const View &to)
{
	const View from = source.dense.flattened();
	Plan::Buffer &buffer = plan.buffers[to.buffer];

	buffer.kind = Plan::Buffer::Constant;
	buffer.write = [constant = *source.constant, from, flat = *to.reshaped(from.dims())](
			       std::span<std::byte> into) { scatter(constant, from, flat, into); };
}

void Planner::layInput(const Value &value, const View &to)
{
	const View from = value->source->dense.flattened();
	Dims order(from.rank());

	std::iota(order.begin(), order.end(), 0);
	std::ranges::sort(order, std::greater{}, [&](int64_t axis) { return from.stride(axis); });
	plan.buffers[to.buffer].kind = Plan::Buffer::Input;
	plan.inputs[value->source->input].placement =
		to.reshaped(from.dims())->transposed(order).placement();
	inputPlaced_[value->source->input] = true;
	value->source.reset();
	value->views = { to };
}

Value Planner::input(const ModelTensor &about, bool plain)
{
	Value value = std::make_shared<Tensor>(Tensor{
		about.dims, {}, Tensor::Source{ {}, plan.inputs.size(), denseView(about.dims) } });

	plan.inputs.push_back({ about, {} });
	inputPlaced_.push_back(false);
	if (plain)
		arrange(value, value->rank() - 1);
	return value;
}

void Planner::output(const ModelTensor &about, const Value &value, bool plain,
		     std::vector<std::string> nodes)
{
	const auto claimable = [&](const View &view) {
		return plan.buffers[rootOf(view.buffer).first].kind == Plan::Buffer::Scratch;
	};
	View view;

	if (!plain && !value->free() && claimable(value->views[0])) {
		view = value->views[0];
	} else {
		const Axis row = plain ? value->asRow(value->rank() - 1) : anyRow(value);
		const View from = arrange(value, row);

		view = fresh(value->dims, row);
		copy(from, view);
	}
	plan.buffers[rootOf(view.buffer).first].kind = Plan::Buffer::Output;
	plan.outputs.push_back({ about, view.placement() });
	if (hasSteps())
		endStage({ "output", std::move(nodes), about.name, about.dims, {}, {} },
			 valueOf(view));
}

void Planner::endStage(ModelLayer about, const Value &result)
{
	plan.stages.push_back({ { std::move(about), result->views.at(0).placement() },
				std::exchange(steps_, {}) });
}

Plan Planner::finish()
{
	const auto resolve = [&](auto &where) {
		const auto [root, offset] = rootOf(where.buffer);

		where.buffer = root;
		where.offset += offset;
	};

	// The host needs somewhere to put even an input that nothing reads.
	for (size_t i = 0; i < plan.inputs.size(); i++) {
		if (!inputPlaced_[i]) {
			const View view = fresh({ elementsOf(plan.inputs[i].tensor.dims) }, 0);

			plan.buffers[view.buffer].kind = Plan::Buffer::Input;
			plan.inputs[i].placement = view.placement();
		}
	}
	for (Plan::Stage &stage : plan.stages) {
		resolve(stage.layer.result);
		for (Step &step : stage.steps)
			forEachBlock(step, resolve);
	}
	for (ModelParts::Port &port : plan.outputs)
		resolve(port.placement);
	return std::move(plan);
}

} // namespace ane::compiler
