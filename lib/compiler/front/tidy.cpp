// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Small rewrites that make equal computations look alike.
#include "passes.h"

#include <algorithm>
#include <cmath>

namespace ane::compiler::front
{

namespace
{

bool turnsMatrices(const layer::Transpose *transpose)
{
	if (!transpose)
		return false;

	const int64_t rank = std::ssize(transpose->order);
	return transpose->order == joined(sequence(0, rank - 2), { rank - 1, rank - 2 });
}

Value linearOf(Builder &b, TensorId linear, const Value &x)
{
	return b.add(*b.net[linear].op, { x },
		     replaced(x.dims, x.rank() - 1, b.net[linear].dims.back()));
}

/// Reshape, Linear, Reshape is a Linear that has the result's shape.
std::optional<Value> tidyReshape(Builder &b, TensorId id)
{
	const Net &net = b.net;
	const TensorId source = net.source(id);
	const Dims &dims = net[id].dims;

	if (net.as<layer::Reshape>(source))
		return b.reshape(b.valueOf(net.source(source)), dims);
	if (!net.as<layer::Linear>(source) || net[source].uses > 1 ||
	    !endAlike(net[source].dims, dims, 1))
		return {};

	const TensorId rows = net.source(source);
	if (!net.as<layer::Reshape>(rows) ||
	    endAlike(net[rows].dims, net[net.source(rows)].dims, 1))
		return {};
	return linearOf(b, source,
			b.reshape(b.valueOf(net.source(rows)),
				  replaced(dims, dims.size() - 1, net[rows].dims.back())));
}

/// A Linear reads what was there before a Reshape that left the rows alone.
std::optional<Value> tidyLinear(Builder &b, TensorId id)
{
	const Net &net = b.net;
	const TensorId source = net.source(id);

	if (!net.as<layer::Reshape>(source) ||
	    !endAlike(net[source].dims, net[net.source(source)].dims, 1))
		return {};
	return b.reshape(linearOf(b, id, b.valueOf(net.source(source))), net[id].dims);
}

std::optional<Value> tidyTranspose(Builder &b, TensorId id, const layer::Transpose &second)
{
	const Net &net = b.net;
	const TensorId source = net.source(id);

	if (const auto *first = net.as<layer::Transpose>(source))
		return b.transpose(b.valueOf(net.source(source)),
				   picked(first->order, second.order));

	// One exporter turns attention's keys between two Reshapes of the batch axes.
	if (turnsMatrices(&second) && net.as<layer::Reshape>(source) &&
	    net.as<layer::Transpose>(net.source(source)) &&
	    endAlike(net[source].dims, net[net.source(source)].dims, 2))
		return b.reshape(b.turn(b.valueOf(net.source(source))), net[id].dims);
	return {};
}

std::optional<Value> tidySlice(Builder &b, TensorId id, layer::Slice second)
{
	const TensorId source = b.net.source(id);
	const auto *first = b.net.as<layer::Slice>(source);
	const Dims &dims = b.net[id].dims;

	if (!first)
		return {};
	for (size_t axis = 0; axis < dims.size(); axis++) {
		second.starts[axis] =
			first->starts[axis] + second.starts[axis] * first->steps[axis];
		second.steps[axis] = dims[axis] > 1 ? second.steps[axis] * first->steps[axis] : 1;
	}
	return b.add(second, { b.valueOf(b.net.source(source)) }, dims);
}

/// Elementwise work is done before an Expand, on fewer values.
std::optional<Value> delayExpand(Builder &b, TensorId id)
{
	const Net &net = b.net;
	std::vector<TensorId> narrow = net[id].sources;

	for (TensorId &source : narrow)
		if (net.as<layer::Expand>(source))
			source = net.source(source);
	if (narrow == net[id].sources)
		return {};

	std::vector<Value> sources;
	Dims dims;

	for (const TensorId source : narrow) {
		sources.push_back(b.valueOf(source));
		dims = broadcast(dims, net[source].dims);
	}
	return b.expand(net.as<layer::Expand>(id) ? sources[0] : b.add(*net[id].op, sources, dims),
			net[id].dims);
}

/// (x * a) * b is x * (a * b), and likewise for sums.
std::optional<Value> mergeConstants(Builder &b, TensorId id, Operation operation)
{
	const Net &net = b.net;
	const TensorId source = net.source(id);
	const Array *second = net.operand(id, operation);
	const Array *first = second ? net.operand(source, operation) : nullptr;

	if (!first || net[source].uses > 1 || !isModerate(*first) ||
	    countOf(broadcast(first->dims, second->dims)) >
		    std::max(first->count(), second->count()))
		return {};

	const Value both = b.binary(operation, Value(*first), Value(*second));
	if (!isModerate(b.store.dense(*both.constant)))
		return {};
	return b.expand(b.binary(operation, b.valueOf(net.source(source)), both), net[id].dims);
}

std::optional<Value> tidyBinary(Builder &b, TensorId id, Operation operation)
{
	if (b.net.scalarOperand(id, Operation::Maximum) == 0)
		return b.activate(b.valueOf(b.net.source(id)), { Activation::Relu });
	if (operation == Operation::Add || operation == Operation::Multiply)
		return mergeConstants(b, id, operation);
	return {};
}

std::optional<Value> tidyActivate(Builder &b, TensorId id)
{
	const TensorId source = b.net.source(id);

	if (!b.net.as<layer::Activate>(source))
		return {};

	const std::optional both = compose(b.net.activation(source), b.net.activation(id));
	if (!both)
		return {};
	return b.activate(b.valueOf(b.net.source(source)), *both);
}

} // namespace

std::optional<Activation> compose(const Activation &first, const Activation &second)
{
	const auto bounds = [](const Activation &a) -> std::optional<std::pair<float, float>> {
		if (a.kind == Activation::Relu)
			return std::pair(0.0F, HUGE_VALF);
		return a.kind == Activation::Clip ? std::optional(std::pair(a.alpha, a.beta))
						  : std::nullopt;
	};
	const std::optional inner = bounds(first);
	const std::optional outer = bounds(second);

	if (first.kind == Activation::None)
		return second;
	if (first.kind == Activation::Sqrt && second.kind == Activation::Reciprocal)
		return Activation{ Activation::ReciprocalSqrt };
	if (!inner || !outer)
		return {};

	const float low = std::clamp(inner->first, outer->first, outer->second);
	const float high = std::clamp(inner->second, outer->first, outer->second);
	return low == 0 && high == HUGE_VALF ? Activation{ Activation::Relu }
					     : Activation{ Activation::Clip, low, high };
}

std::optional<Value> tidy(Builder &b, TensorId id)
{
	const Net &net = b.net;
	const auto *binary = net.as<layer::Binary>(id);

	if (net.as<layer::Reshape>(id))
		return tidyReshape(b, id);
	if (net.as<layer::Linear>(id))
		return tidyLinear(b, id);
	if (const auto *transpose = net.as<layer::Transpose>(id))
		return tidyTranspose(b, id, *transpose);
	if (const auto *slice = net.as<layer::Slice>(id))
		return tidySlice(b, id, *slice);
	if (!binary && !net.as<layer::Activate>(id) && !net.as<layer::Absolute>(id) &&
	    !net.as<layer::Expand>(id))
		return {};
	if (std::optional<Value> delayed = delayExpand(b, id))
		return delayed;
	if (binary)
		return tidyBinary(b, id, binary->operation);
	return net.as<layer::Activate>(id) ? tidyActivate(b, id) : std::nullopt;
}

} // namespace ane::compiler::front
