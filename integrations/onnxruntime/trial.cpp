// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "trial.h"

#include <ane/text.h>

#include <algorithm>

namespace ane::ort
{

namespace
{

constexpr size_t largestRank = 5;

/// Gives each dynamic axis the size that its name has, if it has one yet.
bool resolve(Graph::Value &value, const std::map<std::string, int64_t> &axes)
{
	bool changed = false;

	for (size_t i = 0; i < value.axisNames.size(); i++)
		if (value.dims[i] < 0 && axes.contains(value.axisNames[i])) {
			value.dims[i] = axes.at(value.axisNames[i]);
			changed = true;
		}
	return changed;
}

void learn(const Graph::Value &value, const Dims &dims, std::map<std::string, int64_t> &axes)
{
	for (size_t i = 0; i < value.axisNames.size() && i < dims.size(); i++)
		if (!value.axisNames[i].empty())
			axes.emplace(value.axisNames[i], dims[i]);
}

} // namespace

bool fitsAPort(const Graph::Value &value)
{
	return value.dims.size() <= largestRank &&
	       (value.type == DataType::Float32 || value.type == DataType::Float16 ||
		value.type == DataType::Uint8 || value.type == DataType::Int8);
}

bool isFixed(const Graph::Value &value)
{
	return value.ranked && std::ranges::all_of(value.dims, [](auto size) { return size >= 0; });
}

Trial::Trial(const Offer &offer, Generation target) : Trial(offer, target, { 2, 64, 224 })
{
	if (std::ranges::all_of(offer.graph.inputs, isFixed))
		return;
	// Some exports have a batch of one built in, and a recording must outlast its filters.
	for (const Sizes sizes : { Sizes{ 1, 64, 224 }, Sizes{ 1, 2048, 224 } })
		if (refusals())
			if (Trial other(offer, target, sizes); other.refusals() < refusals())
				*this = std::move(other);
}

Trial::Trial(const Offer &offer, Generation target, Sizes sizes)
	: target_(target), graph_(offer.graph), values_(offer.values)
{
	std::map<std::string, int64_t> axes;

	for (Graph::Value &input : graph_.inputs) {
		for (size_t i = 0; i < input.dims.size(); i++) {
			const int64_t inner = input.dims.size() < 4 ? sizes.length : sizes.side;

			resolve(input, axes);
			if (input.dims[i] >= 0)
				continue;
			input.dims[i] = i ? inner : sizes.batch;
			if (!input.axisNames[i].empty())
				axes[input.axisNames[i]] = input.dims[i];
		}
		values_[input.name] = input;
	}
	std::erase_if(graph_.outputs, [](const auto &output) { return !fitsAPort(output); });

	// The compiler can't tell the shape of what an unknown operator makes, and ONNX Runtime
	// only knows which axes are equal. Each fills gaps that the other has left.
	for (bool progress = true; progress;) {
		for (auto &[name, value] : values_)
			resolve(value, axes);
		verdicts_ = ask(graph_);
		for (const Verdict &verdict : verdicts_)
			for (const Graph::Value &result : verdict.results) {
				Graph::Value &value = values_.at(result.name);

				learn(value, result.dims, axes);
				value = { result.name, value.type, result.dims };
			}
		progress = false;
		for (auto &[name, value] : values_)
			progress |= resolve(value, axes) && isFixed(value);
	}
}

std::vector<Verdict> Trial::ask(const Graph &graph) const
{
	std::vector<Graph::Value> known;

	for (const auto &[name, value] : values_)
		if (isFixed(value))
			known.push_back(value);
	try {
		return survey(graph, { .target = target_ }, known);
	} catch (const Error &error) {
		Verdict verdict;

		verdict.refusal = printable(error.what());
		return std::vector(graph.nodes.size(), verdict);
	}
}

size_t Trial::refusals() const
{
	return std::ranges::count_if(verdicts_,
				     [](const auto &verdict) { return !verdict.refusal.empty(); });
}

std::vector<Verdict> Trial::retry(const std::vector<bool> &withheld,
				  const std::set<std::string> &outputs) const
{
	Graph graph = graph_;

	for (size_t i = 0; i < graph.nodes.size(); i++)
		if (withheld[i])
			graph.nodes[i].domain = takenDomain;
	graph.outputs.clear();
	for (const std::string &name : outputs)
		graph.outputs.push_back(value(name));
	return ask(graph);
}

} // namespace ane::ort
