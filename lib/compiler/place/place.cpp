// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Walks the layers in order. A layer takes its sources as they lie if it can, so layouts flow
// forward from the first layer that needs one, and back only as far as the host.
#include <ane/text.h>

#include "operations.h"
#include "parallel.h"
#include "tables.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ane::compiler
{

namespace
{

/// With the last axis padded to a line.
uint64_t paddedBytes(const Dims &dims)
{
	return paddedStrides(dims, static_cast<Axis>(dims.size()) - 1).second;
}

struct Lowering {
	Planner &planner;
	const std::vector<Value> &from;
	/// gainsOf() each source.
	const std::vector<float> &gains;
	const Dims &dims;

	Value operator()(const layer::Reshape &) { return planner.reshape(from[0], dims); }
	Value operator()(const layer::Transpose &op)
	{
		return planner.transpose(from[0], op.order);
	}
	Value operator()(const layer::Expand &) { return expand(planner, from[0], dims); }
	Value operator()(const layer::Attention &op) { return attention(planner, from, op.scale); }
	Value operator()(const layer::Absolute &) { return absolute(planner, from[0]); }
	Value operator()(const layer::Softmax &) { return softmax(planner, from[0]); }
	Value operator()(const layer::Normalise &op) { return normalise(planner, from[0], op); }

	Value operator()(const layer::Slice &op)
	{
		return planner.slice(from[0], op.starts, op.steps, dims);
	}

	Value operator()(const layer::Concat &op)
	{
		return planner.concat(from, static_cast<Axis>(op.axis));
	}

	/// A small result gets a gated activation by way of its gate, since two more passes over it
	/// cost little beside the tasks themselves.
	Value activated(const Activation &activation,
			const std::function<Value(const Activation &)> &make)
	{
		constexpr uint64_t smallResult = 64 << 10;
		const std::optional<Finish> gate =
			paddedBytes(dims) <= smallResult ? gateFor(activation) : std::nullopt;

		if (!gate)
			return make(activation);

		const Value x = make({});
		return binary(planner, activate(planner, x, *gate), x, layer::Operation::Multiply);
	}

	Value operator()(const layer::Convolve &op)
	{
		return activated(op.activation, [&](const Activation &now) {
			return convolve(planner, from[0], dims,
					{ op.window, op.groups, op.weights, now });
		});
	}

	Value operator()(const layer::Linear &op)
	{
		return activated(op.activation, [&](const Activation &now) {
			return linear(planner, from[0], op.weights, now);
		});
	}

	Value operator()(const layer::Product &op)
	{
		const size_t small = gains[1] > gains[0];
		std::vector<Value> sources = from;

		sources[small] = multiply(planner, from[small], gains[small]);
		return product(planner, sources[0], sources[1], op.scale / gains[small]);
	}

	Value operator()(const layer::MaxPool &op)
	{
		return maxPool(planner, from[0], dims, op.window);
	}

	Value operator()(const layer::Upsample &op)
	{
		return upsample(planner, from[0], op.bilinear);
	}

	Value operator()(const layer::Binary &op)
	{
		return binary(planner, from[0], from[1], op.operation, op.relu);
	}

	Value operator()(const layer::Activate &op)
	{
		return activated(op.activation, [&](const Activation &now) {
			return activate(planner, from[0], now);
		});
	}

	Value operator()(const layer::Reduce &op)
	{
		const int64_t count = elementsOf(from[0]->dims) / elementsOf(dims);

		return reduce(planner, from[0], dims, op.kind == layer::Reduce::Maximum,
			      op.kind == layer::Reduce::Mean ? 1.0F / count : 1);
	}
};

bool onlyMoves(const Layer &layer)
{
	return std::holds_alternative<layer::Reshape>(layer.op) ||
	       std::holds_alternative<layer::Transpose>(layer.op) ||
	       std::holds_alternative<layer::Slice>(layer.op) ||
	       std::holds_alternative<layer::Concat>(layer.op) ||
	       std::holds_alternative<layer::Expand>(layer.op);
}

/// What the layer asks for, whatever its steps then do. A change of shape asks for nothing.
Work leastWork(const Layers &layers, const Layer &layer)
{
	const auto dimsOf = [&](size_t i) -> const Dims & {
		return layers.tensors[layer.sources[i]].dims;
	};
	const Dims &dims = layers.tensors[layer.result].dims;
	const uint64_t results = elementsOf(dims);
	Work work;

	if (onlyMoves(layer))
		return work;
	std::visit(
		[&]<typename Op>(const Op &op) {
			work.leastBytes = paddedBytes(dims);
			for (size_t i = 0; i < layer.sources.size(); i++)
				work.leastBytes += paddedBytes(dimsOf(i));
			if constexpr (requires { op.weights; }) {
				work.leastMultiplyAdds = results * op.weights.columns;
				work.leastBytes +=
					halfSize * (op.weights.rows * op.weights.columns +
						    op.weights.biases.size());
			} else if constexpr (std::is_same_v<Op, layer::Product>) {
				work.leastMultiplyAdds = results * dimsOf(0).back();
			} else if constexpr (std::is_same_v<Op, layer::Attention>) {
				work.leastMultiplyAdds = results / dims.back() *
							 dimsOf(1)[dims.size() - 2] *
							 (dimsOf(1).back() + dims.back());
			}
		},
		layer.op);
	return work;
}

void requirePorts(const Layers &layers, const std::set<std::string> &names)
{
	const auto nameOf = [](const Layers::Port &port) { return port.about.name; };

	for (const std::string &name : names)
		if (!std::ranges::count(layers.inputs, name, nameOf) &&
		    !std::ranges::count(layers.outputs, name, nameOf))
			fail(EINVAL, "'{}' is to be plain, but is no input or output",
			     printable(name));
}

/// The host reads an output in row-major order, so reshaping it last of all is no work. Returns,
/// for each tensor, the one that holds its elements in that order.
std::vector<TensorId> skipLastReshapes(const Layers &layers, const std::set<std::string> &plain,
				       std::vector<unsigned> &readers)
{
	std::vector<TensorId> held(layers.tensors.size());
	std::vector<unsigned> byHost(layers.tensors.size());

	std::iota(held.begin(), held.end(), 0);
	for (const Layers::Port &port : layers.outputs)
		byHost[port.tensor] += !plain.contains(port.about.name);
	for (size_t i = layers.layers.size(); i--;) {
		const Layer &layer = layers.layers[i];

		if (std::holds_alternative<layer::Reshape>(layer.op) &&
		    readers[layer.result] == byHost[layer.result]) {
			held[layer.result] = layer.sources[0];
			byHost[layer.sources[0]] += readers[layer.result];
			readers[layer.sources[0]] += readers[layer.result] - 1;
		}
	}
	for (const Layer &layer : layers.layers)
		held[layer.result] = held[held[layer.result]];
	return held;
}

/// For each tensor, gainFor() if it holds probabilities, however they have been moved or clipped.
std::vector<float> gainsOf(const Layers &layers)
{
	std::vector<float> gains(layers.tensors.size(), 1);

	for (const Layer &layer : layers.layers) {
		const auto *activate = std::get_if<layer::Activate>(&layer.op);

		if (std::holds_alternative<layer::Softmax>(layer.op))
			gains[layer.result] = gainFor(layers.tensors[layer.result].dims.back());
		else if ((onlyMoves(layer) && layer.sources.size() == 1) ||
			 (activate && activate->activation.kind == Activation::Clip &&
			  activate->activation.alpha <= 0))
			gains[layer.result] = gains[layer.sources[0]];
	}
	return gains;
}

std::map<const Weights *, float> scalesFor(const Layers &layers, std::span<const float> gains)
{
	std::map<const Weights *, float> scales;
	std::vector<const Weights *> all;
	size_t bytes = 0;

	for (const Layer &layer : layers.layers) {
		if (const auto *convolve = std::get_if<layer::Convolve>(&layer.op))
			all.push_back(&convolve->weights);
		else if (const auto *linear = std::get_if<layer::Linear>(&layer.op))
			all.push_back(&linear->weights);
		else
			continue;
		scales[all.back()] = gains[layer.sources[0]];
		bytes += all.back()->values.bytes.size();
	}
	inParallel(all.size(), bytes, [&](size_t i) {
		float &scale = scales.at(all[i]);

		scale = scaleFor(*all[i], scale);
	});
	return scales;
}

class Walk
{
public:
	Walk(const Layers &layers, const std::set<std::string> &plain)
		: layers_(layers), plain_(plain), values_(layers.tensors.size()),
		  readers_(layers.tensors.size()), unnamed_(layers.tensors.size())
	{
		for (const Layer &layer : layers.layers)
			for (const TensorId source : layer.sources)
				readers_[source]++;
		for (const Layers::Port &port : layers.outputs)
			readers_[port.tensor]++;
	}

	Plan place();

private:
	void define(TensorId id, const Value &value);
	size_t lower(std::span<const Layer> rest);
	void name(std::span<const Layer> done);

	const Layers &layers_;
	const std::set<std::string> &plain_;
	Planner planner_;
	std::vector<Value> values_;
	std::vector<unsigned> readers_;
	std::vector<float> gains_ = gainsOf(layers_);
	/// The nodes that cost no task are named by the layer that reads their result.
	std::vector<std::vector<std::string>> unnamed_;
};

void Walk::define(TensorId id, const Value &value)
{
	values_[id] = value;
	value->shared |= readers_[id] > 1;
}

/// Does the first of the layers, or the first two at once. Returns how many.
size_t Walk::lower(std::span<const Layer> rest)
{
	const Layer &layer = rest[0];
	std::vector<Value> sources;
	std::vector<float> gains;

	for (const TensorId source : layer.sources) {
		sources.push_back(values_[source]);
		gains.push_back(gains_[source]);
	}
	if (rest.size() > 1 && readers_[layer.result] == 1) {
		const std::optional<Affine> affine = affineOf(layers_, layer, rest[1]);

		if (affine && affine->axis != planner_.anyRow(sources[0])) {
			define(rest[1].result, applyAffine(planner_, sources[0], *affine));
			return 2;
		}
	}
	define(layer.result,
	       std::visit(Lowering{ planner_, sources, gains, layers_.tensors[layer.result].dims },
			  layer.op));
	return 1;
}

void Walk::name(std::span<const Layer> done)
{
	const TensorId id = done.back().result;
	const Layers::Tensor &result = layers_.tensors[id];
	std::vector<std::string> &nodes = unnamed_[id];

	for (const Layer &layer : done) {
		for (const TensorId source : layer.sources) {
			if (nodes.empty())
				nodes.swap(unnamed_[source]);
			std::ranges::move(std::exchange(unnamed_[source], {}),
					  std::back_inserter(nodes));
		}
		nodes.insert(nodes.end(), layer.nodes.begin(), layer.nodes.end());
	}
	if (planner_.hasSteps())
		planner_.endStage({ done.size() > 1 ? "gain and offset" : kindOf(done[0]),
				    std::exchange(nodes, {}),
				    result.name,
				    result.dims,
				    {},
				    leastWork(layers_, done[0]) },
				  values_[id]);
}

Plan Walk::place()
{
	const std::vector<TensorId> held = skipLastReshapes(layers_, plain_, readers_);

	planner_.scales = scalesFor(layers_, gains_);
	for (size_t id = 0; id < values_.size(); id++) {
		if (std::optional<Constant> constant = layers_.tensors[id].constant) {
			constant->dims = layers_.tensors[id].dims;
			values_[id] = valueOf(*constant);
		}
	}
	for (const Layers::Port &port : layers_.inputs)
		define(port.tensor, planner_.input(port.about, plain_.contains(port.about.name)));

	for (std::span<const Layer> rest = layers_.layers; !rest.empty();) {
		size_t count = 1;

		if (held[rest[0].result] == rest[0].result) {
			try {
				count = lower(rest);
			} catch (const Error &error) {
				failIn(rest[0].nodes, kindOf(rest[0]), error);
			}
			name(rest.first(count));
		}
		rest = rest.subspan(count);
	}
	for (const Layers::Port &port : layers_.outputs)
		planner_.output(port.about, values_[held[port.tensor]],
				plain_.contains(port.about.name),
				std::exchange(unnamed_[held[port.tensor]], {}));
	return planner_.finish();
}

} // namespace

Plan place(const Layers &layers, const std::set<std::string> &plain)
{
	requirePorts(layers, plain);
	return Walk(layers, plain).place();
}

} // namespace ane::compiler
