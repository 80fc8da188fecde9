// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Fusion changes a layer only if nothing else reads it. Weights are never rewritten: factors go
// into their scales, and offsets into their biases.
#include "passes.h"

#include <ane/half.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ane::compiler::front
{

namespace
{

constexpr size_t longestChain = 8;

/// The Reshapes and Transposes from a tensor back to the layer that computes its values.
struct Chain {
	std::vector<TensorId> views;
	TensorId start;

	/// The axis of @ref start that became @p axis.
	std::optional<size_t> axisAtStart(const Net &net, std::optional<size_t> axis) const
	{
		for (const TensorId view : views)
			axis = axis ? net.axisBefore(view, *axis) : axis;
		return axis;
	}

	/// The first layer, of a chain that is going to hold other values.
	Op &change(Net &net) const
	{
		for (const TensorId view : views)
			net.change(view);
		return *net.change(start).op;
	}
};

/// If each link has one reader.
std::optional<Chain> chainTo(const Net &net, TensorId id)
{
	Chain chain = { {}, id };

	while (net[chain.start].uses == 1 && chain.views.size() < longestChain) {
		if (!net.rearranges(chain.start))
			return chain;
		chain.views.push_back(chain.start);
		chain.start = net.source(chain.start);
	}
	return {};
}

/// What Convolve and Linear have in common.
struct Weighted {
	Weights &weights;
	Activation &activation;
	size_t channelAxis;
};

std::optional<Weighted> weightedOf(Tensor &tensor)
{
	Op *op = tensor.op ? &*tensor.op : nullptr;

	if (auto *convolve = std::get_if<layer::Convolve>(op))
		return Weighted{ convolve->weights, convolve->activation, 1 };
	if (auto *linear = std::get_if<layer::Linear>(op))
		return Weighted{ linear->weights, linear->activation, tensor.dims.size() - 1 };
	return {};
}

/// The one axis along which a constant varies.
std::optional<size_t> longAxisOf(const Array &array)
{
	const auto found = std::ranges::find(array.dims, array.count());

	return found != array.dims.end() ? std::optional<size_t>(found - array.dims.begin())
					 : std::nullopt;
}

/// One value for each of @p count channels.
Reals spread(Store &store, const Array &array, int64_t count)
{
	return store.reals(store.reshape(array, { array.count() }).expanded({ count }));
}

void multiply(std::vector<float> &values, const Reals &factors)
{
	values.resize(factors.size(), 1);
	for (size_t i = 0; i < factors.size(); i++)
		values[i] = static_cast<float>(values[i] * factors[i]);
}

void add(std::vector<float> &values, const Reals &offsets)
{
	values.resize(offsets.size());
	for (size_t i = 0; i < offsets.size(); i++)
		values[i] = static_cast<float>(values[i] + offsets[i]);
}

/// A product's sum is formed before it is scaled, and must stay in range without the factor.
bool suitsProduct(double factor)
{
	return factor >= 1.0 / 32 && factor <= 32;
}

std::optional<Value> fuseConstant(Builder &b, TensorId id, Operation operation)
{
	Net &net = b.net;
	const Array *constant = net.operand(id, operation);
	const TensorId source = net.source(id);
	const std::optional<Chain> chain = constant ? chainTo(net, source) : std::nullopt;

	if (!chain || net[source].dims != net[id].dims)
		return {};

	const std::optional<double> factor = net.scalarOperand(id, Operation::Multiply);
	if (const auto *product = net.as<layer::Product>(chain->start);
	    product && factor && suitsProduct(product->scale * *factor)) {
		std::get<layer::Product>(chain->change(net)).scale *= static_cast<float>(*factor);
		return b.valueOf(source);
	}

	const std::optional<Weighted> target = weightedOf(net[chain->start]);
	if (!target || target->activation.kind != Activation::None ||
	    (constant->count() > 1 &&
	     chain->axisAtStart(net, longAxisOf(*constant)) != target->channelAxis) ||
	    (operation == Operation::Multiply && !isModerate(*constant)))
		return {};

	Weights &weights = target->weights;
	const Reals values = spread(b.store, *constant, weights.rows);

	chain->change(net);
	if (operation == Operation::Add) {
		add(weights.biases, values);
	} else {
		multiply(weights.rowScales, values);
		if (!weights.biases.empty())
			multiply(weights.biases, values);
	}
	return b.valueOf(source);
}

std::optional<Value> fuseActivation(Builder &b, TensorId id)
{
	Net &net = b.net;
	const Activation activation = net.activation(id);
	const std::optional<Chain> chain = chainTo(net, net.source(id));

	if (!chain)
		return {};
	if (activation.kind == Activation::Relu && net.is(chain->start, Operation::Add)) {
		std::get<layer::Binary>(chain->change(net)).relu = true;
		return b.valueOf(net.source(id));
	}

	const std::optional<Weighted> target = weightedOf(net[chain->start]);
	const std::optional both = target ? compose(target->activation, activation) : std::nullopt;
	if (!both)
		return {};
	chain->change(net);
	target->activation = *both;
	return b.valueOf(net.source(id));
}

bool isZeros(const Tensor &tensor)
{
	const std::optional<Array> &array = tensor.constant;

	return array &&
	       largestOf(array->type, { array->first, array->count() * sizeOf(array->type) }) == 0;
}

/// A Convolve pads with zeros for nothing.
std::optional<Value> fusePadding(Builder &b, TensorId id)
{
	const Net &net = b.net;
	const Dims &padded = net[net.source(id)].dims;
	TensorId at = net.source(id);

	if (net.as<layer::Reshape>(at))
		at = net.source(at);

	const auto *concat = net.as<layer::Concat>(at);
	if (!concat || net[at].sources.size() > 3)
		return {};

	const std::optional<size_t> axis = matchingAxis(net[at].dims, concat->axis, padded);
	std::span<const TensorId> parts = net[at].sources;
	int64_t before = 0;

	if (axis.value_or(0) < 2)
		return {};
	if (isZeros(net[parts.front()])) {
		before = net[parts.front()].dims[concat->axis];
		parts = parts.subspan(1);
	}
	if (parts.size() > 2 || (parts.size() == 2 && !isZeros(net[parts.back()])))
		return {};

	layer::Convolve convolve = *net.as<layer::Convolve>(id);
	const Value inner = b.valueOf(parts.front());

	convolve.window.padBefore[*axis - 2] += before;
	return b.add(convolve,
		     { b.reshape(inner, replaced(padded, *axis, inner.dims[concat->axis])) },
		     net[id].dims);
}

/// Scalar factors on the two matrices of a Product, or on queries and keys, join its scale.
std::optional<Value> fuseScales(Builder &b, TensorId id)
{
	const Net &net = b.net;
	Op op = *net[id].op;
	auto *product = std::get_if<layer::Product>(&op);
	float &scale = product ? product->scale : std::get<layer::Attention>(op).scale;
	std::vector<Value> sources;
	bool changed = false;

	for (const TensorId source : net[id].sources)
		sources.push_back(b.valueOf(source));
	for (size_t i = 0; i < 2; i++) {
		const std::optional<Chain> chain = chainTo(net, net.source(id, i));
		const std::optional<double> factor =
			chain ? net.scalarOperand(chain->start, Operation::Multiply) : std::nullopt;

		if (!factor || !suitsProduct(scale * *factor))
			continue;
		scale *= static_cast<float>(*factor);
		sources[i] = b.valueOf(net.source(chain->start));
		for (auto view = chain->views.rbegin(); view != chain->views.rend(); ++view)
			sources[i] = b.add(*net[*view].op, { sources[i] }, net[*view].dims);
		changed = true;
	}
	return changed ? std::optional(b.add(op, sources, net[id].dims)) : std::nullopt;
}

template <typename Stored>
float weightAt(const std::byte *first, int64_t index)
{
	Stored value;

	std::memcpy(&value, first + index * sizeof(value), sizeof(value));
	if constexpr (std::is_same_v<Stored, Half>)
		return value.toFloat();
	else
		return value;
}

/// The matrix times a vector, in the order in which the weights lie in memory.
template <typename Stored>
Reals applied(const Weights &weights, Reals vector)
{
	const std::byte *first = weights.values.bytes.data();
	Reals sums(weights.rows);

	for (size_t column = 0; column < weights.columnScales.size(); column++)
		vector[column] *= weights.columnScales[column];
	if (weights.rowStride == 1) {
		for (int64_t column = 0; column < weights.columns; column++) {
			const std::byte *line =
				first + column * weights.columnStride * sizeof(Stored);
			const double factor = vector[column];

			for (int64_t row = 0, rows = weights.rows; row < rows; row++)
				sums[row] += factor * weightAt<Stored>(line, row);
		}
	} else {
		for (int64_t row = 0; row < weights.rows; row++) {
			double sum = 0;

			for (int64_t column = 0; column < weights.columns; column++)
				sum += vector[column] *
				       weightAt<Stored>(first,
							row * weights.rowStride +
								column * weights.columnStride);
			sums[row] = sum;
		}
	}
	for (size_t row = 0; row < weights.rowScales.size(); row++)
		sums[row] *= weights.rowScales[row];
	return sums;
}

/// The constant of a layer that multiplies or shifts each column by a number of its own.
const Array *columnConstant(const Net &net, TensorId id, Operation operation)
{
	const Array *constant = net.operand(id, operation);

	return constant && !constant->dims.empty() && constant->count() == constant->dims.back() &&
			       isModerate(*constant) && net[net.source(id)].dims == net[id].dims
		       ? constant
		       : nullptr;
}

/// Finds the gains and offsets of normalisations that only Linears read. Elsewhere, an offset may
/// be there to cancel large values, which it must do before weights are rounded to float16.
std::vector<bool> findGains(const Net &net)
{
	std::vector<bool> gains(net.size());
	std::vector<uint32_t> absorbers(net.size());

	for (const TensorId id : net.order)
		gains[id] = (columnConstant(net, id, Operation::Multiply) ||
			     columnConstant(net, id, Operation::Add)) &&
			    (net.as<layer::Normalise>(net.source(id)) || gains[net.source(id)]);
	for (auto id = net.order.rbegin(); id != net.order.rend(); ++id) {
		gains[*id] = gains[*id] && absorbers[*id] == net[*id].uses;
		if (gains[*id] || net.as<layer::Linear>(*id))
			absorbers[net.source(*id)]++;
	}
	return gains;
}

} // namespace

std::optional<Value> fuse(Builder &b, TensorId id)
{
	const Net &net = b.net;

	if (const auto *binary = net.as<layer::Binary>(id);
	    net.is(id, Operation::Add) || net.is(id, Operation::Multiply))
		return fuseConstant(b, id, binary->operation);
	if (net.as<layer::Activate>(id))
		return fuseActivation(b, id);
	if (net.as<layer::Convolve>(id))
		return fusePadding(b, id);
	if (net.as<layer::Product>(id) || net.as<layer::Attention>(id))
		return fuseScales(b, id);
	return {};
}

void fuseGains(Builder &b)
{
	Net &net = b.net;
	const std::vector<bool> gains = findGains(net);
	const auto isGain = [&](TensorId id) { return id < gains.size() && gains[id]; };

	net.rewrite([&](TensorId id) -> std::optional<TensorId> {
		if (!net.as<layer::Linear>(id) || !isGain(net.source(id)))
			return {};

		layer::Linear linear = *net.as<layer::Linear>(id);
		Weights &weights = linear.weights;
		TensorId at = net.source(id);

		for (size_t i = 0; i < longestChain && isGain(at); i++, at = net.source(at)) {
			const Reals values =
				spread(b.store, *net[net.source(at, 1)].constant, weights.columns);

			if (net.is(at, Operation::Multiply)) {
				multiply(weights.columnScales, values);
				continue;
			}
			b.store.spend(weights.rows * weights.columns);
			add(weights.biases, weights.values.type == DataType::Float16
						    ? applied<Half>(weights, values)
						    : applied<float>(weights, values));
		}
		return b.add(linear, { b.valueOf(at) }, net[id].dims).id;
	});
}

} // namespace ane::compiler::front
