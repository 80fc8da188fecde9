// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "plan.h"
#include "view.h"

namespace ane::compiler
{

/// A tensor, and the layouts that it has been given so far. Copies of a Value share them.
struct Tensor {
	/// An input that the host has still to be told where to put, or a constant.
	struct Source {
		std::optional<Constant> constant{};
		size_t input = 0;
		/// Of the source's dense elements, as if they were halves.
		View dense{};
	};

	Dims dims;
	/// All reachable. The first is the one that was computed.
	std::vector<View> views{};
	std::optional<Source> source{};
	/// Several layers read it, so an input can't be laid out to suit a view of it.
	bool shared = false;

	Axis rank() const { return static_cast<Axis>(dims.size()); }
	/// An axis of size 1 is no row.
	Axis asRow(Axis axis) const { return axis == noRow || dims[axis] == 1 ? noRow : axis; }
	/// Any layout costs nothing.
	bool free() const { return source.has_value(); }
	bool hasRow(Axis axis) const;
};

using Value = std::shared_ptr<Tensor>;

Value valueOf(View view);
Value valueOf(const Constant &constant);
Value filled(const Dims &dims, float value);

/// Builds a plan. It knows how to get a tensor from any layout to any other.
class Planner
{
public:
	Plan plan;
	/// scaleFor() of every layer's weights.
	std::map<const Weights *, float> scales;

	void add(Step step);
	bool hasSteps() const { return !steps_.empty(); }
	/// Takes the steps since the last call as one layer.
	void endStage(ModelLayer about, const Value &result);
	/// Gives each block its final buffer.
	Plan finish();

	Value input(const ModelTensor &about, bool plain);
	void output(const ModelTensor &about, const Value &value, bool plain,
		    std::vector<std::string> nodes);

	/// A new buffer, with padded rows. See paddedStrides() for @p order.
	View fresh(const Dims &dims, Axis row, std::span<const int64_t> order = {});
	/// A plain view whose row is the whole of this axis.
	View arrange(const Value &value, Axis row);
	/// The row that costs least, for work that can have any.
	Axis anyRow(const Value &value) const;
	/// The same elements, from a reachable view to a plain one with the same row. Where it can,
	/// it has whatever wrote @p from write to @p to instead.
	void copy(const View &from, const View &to);
	/// Whether @p a was written after @p b.
	bool newer(const View &a, const View &b) const;

	Value reshape(const Value &value, const Dims &dims);
	Value transpose(const Value &value, const Dims &order);
	Value slice(const Value &value, const Dims &starts, const Dims &steps, const Dims &dims);
	Value slice(const Value &value, Axis axis, int64_t start, int64_t count, int64_t step = 1);
	Value concat(std::vector<Value> values, Axis axis);
	/// To @p dims, in a new buffer whose rows end in zeros. The row itself is not padded.
	View pad(const Value &value, const Dims &before, const Dims &dims, Axis row, float fill);

private:
	/// What is known of each of plan.buffers.
	struct Extra {
		/// Those of the tensor that it was made for.
		int64_t elements = 0;
		/// It has become a part of another.
		std::optional<std::pair<BufferId, int64_t>> within{};
		size_t lastWrite = 0;
	};

	std::pair<BufferId, int64_t> rootOf(BufferId buffer) const;
	bool adopt(const View &from, const View &to);
	void layConstant(const Tensor::Source &source, const View &to);
	void layInput(const Value &value, const View &to);
	void settleShared(const Value &value);
	View turn(const View &view, Axis row);
	View compact(const View &view, Axis row);

	std::vector<Extra> extras_;
	std::vector<Step> steps_;
	size_t stepCount_ = 0;
	std::vector<bool> inputPlaced_;
};

/// The longest axis for which @p allowed holds, or noRow.
Axis longestAxis(const Dims &dims, const std::function<bool(Axis)> &allowed);

} // namespace ane::compiler
