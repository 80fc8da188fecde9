// SPDX-License-Identifier: GPL-2.0-only OR MIT
// From a graph to layers: lower each node, rewrite, check the numbers, and report all refusals.
#include <ane/text.h>

#include "lowering.h"
#include "passes.h"

#include <algorithm>

namespace ane
{

namespace compiler::front
{

namespace
{

/// A rewrite's new layers are seen only by the next round. The limit keeps the time linear, and
/// stopping early leaves layers that are right, though not the fewest.
void settle(Builder &b, std::initializer_list<Rewrite *> rewrites, int rounds = 8)
{
	const Net::Rule rule = [&](TensorId id) -> std::optional<TensorId> {
		for (Rewrite *rewrite : rewrites)
			if (const std::optional<Value> simpler = rewrite(b, id))
				return b.place(*simpler);
		return {};
	};

	while (rounds-- && b.net.rewrite(rule))
		;
}

int64_t weightsIn(const Net &net, TensorId id)
{
	const auto *convolve = net.as<layer::Convolve>(id);
	const auto *linear = net.as<layer::Linear>(id);
	const Weights *weights = convolve ? &convolve->weights
				 : linear ? &linear->weights
					  : nullptr;

	return weights ? weights->rows * weights->columns : 0;
}

void improve(Lowering &lowering)
{
	Builder &b = lowering.b;
	int64_t weights = 0;

	b.net.prune();
	softenMasks(b);
	settle(b, { tidy });
	settle(b, { tidy, recognise });
	settle(b, { sharpenGates }, 1);
	settle(b, { tidy, fuse });
	fuseGains(b);
	settle(b, { splitTinyFactors }, 1);
	for (const TensorId id : b.net.order) {
		try {
			weights += weightsIn(b.net, id);
			if (weightsIn(b.net, id) && weights > mostElements)
				fail(E2BIG, "the weights pass the limit of 2^31 in all");
			checkRange(b.net, id);
		} catch (const Error &error) {
			lowering.blame(b.net[id].origin, error);
		}
	}
}

std::string nameOf(const Graph &graph, NodeId id)
{
	const Graph::Node &node = graph.nodes[id];

	if (!node.name.empty())
		return node.name;
	return node.outputs.empty() || node.outputs[0].empty() ? std::to_string(id)
							       : node.outputs[0];
}

void reportRefusals(const Graph &graph, const Lowering &lowering)
{
	std::string lines;
	size_t unchecked = 0;
	int code = EOPNOTSUPP;

	for (const std::string &fault : lowering.portFaults)
		lines += "\n  " + fault;
	for (NodeId id = 0; id < graph.nodes.size(); id++) {
		const Outcome &outcome = lowering.outcomes[id];

		unchecked += outcome.unchecked;
		if (!outcome.code || outcome.unchecked)
			continue;
		if (code == EOPNOTSUPP)
			code = outcome.code;
		lines += fmt::format("\n  node '{}' ({}): {}", printable(nameOf(graph, id)),
				     printable(graph.nodes[id].op), outcome.verdict.refusal);
	}
	if (unchecked)
		lines += fmt::format(
			"\n  Of the nodes after those, {} could be checked only for the "
			"names of their operators and attributes.",
			unchecked);
	if (!lines.empty())
		fail(code, "can't be compiled:{}", lines);
}

/// Numbers the tensors that are left, and lets layers share equal constants.
class Collector
{
public:
	Collector(const Graph &graph, Net &net) : graph_(graph), net_(net), numbers_(net.size()) {}

	Layers layers;

	TensorId tensor(TensorId id)
	{
		Tensor &from = net_[id];
		const std::optional<Array> &array = from.constant;
		std::optional<TensorId> &number =
			array ? constants_[{ array->first, array->type, array->dims }]
			      : numbers_[id];

		if (number)
			return *number;
		number = layers.tensors.size();
		layers.tensors.push_back({ from.dims, std::move(from.name) });
		if (array)
			layers.tensors.back().constant =
				Constant{ array->type,
					  array->dims,
					  { array->first, array->count() * sizeOf(array->type) },
					  array->owner };
		return *number;
	}

	void layer(TensorId id)
	{
		Tensor &from = net_[id];
		std::vector<std::string> names;

		std::ranges::sort(from.nodes);
		from.nodes.erase(std::unique(from.nodes.begin(), from.nodes.end()),
				 from.nodes.end());
		for (const NodeId node : from.nodes)
			names.push_back(nameOf(graph_, node));
		for (TensorId &source : from.sources)
			source = tensor(source);
		layers.layers.push_back({ std::move(*from.op), std::move(from.sources), tensor(id),
					  std::move(names) });
	}

private:
	const Graph &graph_;
	Net &net_;
	std::vector<std::optional<TensorId>> numbers_;
	std::map<std::tuple<const std::byte *, DataType, Dims>, std::optional<TensorId>> constants_;
};

Layers collect(const Graph &graph, Lowering &lowering)
{
	Net &net = lowering.b.net;
	Collector collector(graph, net);

	for (const Layers::Port &input : lowering.inputs)
		collector.layers.inputs.push_back({ input.about, collector.tensor(input.tensor) });
	for (const TensorId id : net.order)
		collector.layer(id);
	for (size_t i = 0; i < lowering.outputs.size(); i++)
		collector.layers.outputs.push_back(
			{ lowering.outputs[i], collector.tensor(net.outputs[i]) });
	return std::move(collector.layers);
}

} // namespace

} // namespace compiler::front

using namespace compiler::front;

compiler::Layers compiler::simplify(const Graph &graph, const CompileOptions &options)
{
	return withContext(printable(graph.name), [&] {
		Lowering lowering(graph, options, Lowering::Purpose::Compile);

		improve(lowering);
		reportRefusals(graph, lowering);
		return collect(graph, lowering);
	});
}

std::vector<Verdict> survey(const Graph &graph, const CompileOptions &options,
			    std::span<const Graph::Value> known)
{
	return withContext(printable(graph.name), [&] {
		Lowering lowering(graph, options, Lowering::Purpose::Survey, known);
		std::vector<Verdict> verdicts;

		improve(lowering);
		for (auto &outcome : lowering.outcomes)
			verdicts.push_back(std::move(outcome.verdict));
		return verdicts;
	});
}

} // namespace ane
