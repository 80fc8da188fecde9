// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "piece.h"

#include "trial.h"

#include <algorithm>

namespace ane::ort
{

namespace
{

int64_t integer(const Graph::Node &node, const std::string &name, int64_t otherwise)
{
	const auto found = node.attributes.find(name);

	return found == node.attributes.end() ? otherwise : std::get<int64_t>(found->second);
}

/// The result of a Shape or a Size.
Constant measure(const Graph::Node &node, const Dims &dims)
{
	const int64_t rank = std::ssize(dims);
	const auto axis = [&](const char *name, int64_t otherwise) {
		const int64_t given = integer(node, name, otherwise);

		return std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
	};

	if (node.op == "Size")
		return Constant::of(DataType::Int64, {}, Dims{ elementsOf(dims) });

	const int64_t start = axis("start", 0);
	const int64_t end = std::max(start, axis("end", rank));
	return Constant::of(DataType::Int64, { end - start },
			    Dims(dims.begin() + start, dims.begin() + end));
}

using Readers = std::multimap<std::string, const Graph::Node *>;

/// Whether every use of a value leads to a softmax along its rows. Outputs are read by null.
bool masks(const Readers &readers, const std::string &name, int steps = 4, bool added = false)
{
	const auto [first, last] = readers.equal_range(name);

	return steps && first != last && std::all_of(first, last, [&](const auto &reader) {
		       const Graph::Node *node = reader.second;

		       if (!node)
			       return false;
		       if (node->op == "Shape")
			       return true;
		       if (node->op == "Softmax")
			       return added && (integer(*node, "axis", -1) == -1 ||
						integer(*node, "axis", -1) == 3);
		       if (node->op == "Attention")
			       return node->inputs.size() > 3 && node->inputs[3] == name &&
				      std::ranges::count(node->inputs, name) == 1;
		       if (node->op == "Add" && !added)
			       return masks(readers, node->outputs[0], steps - 1, true);
		       return (node->op == "Cast" || node->op == "Expand" ||
			       node->op == "Reshape" || node->op == "Slice" ||
			       node->op == "Unsqueeze") &&
			      masks(readers, node->outputs[0], steps - 1, added);
	       });
}

Role roleOf(const Readers &readers, const std::string &name)
{
	const auto range = readers.equal_range(name);
	const auto readBy = [&](std::string_view op) {
		return std::any_of(range.first, range.second, [&](const auto &reader) {
			return reader.second && reader.second->op == op;
		});
	};

	if (readBy("Softmax") || (readBy("ReduceMax") && readBy("Sub")))
		return Role::Scores;
	return masks(readers, name) ? Role::Mask : Role::Other;
}

} // namespace

Piece cut(const Offer &offer, const Plan &plan, uint32_t group)
{
	const Graph &whole = offer.graph;
	Piece piece;
	std::set<std::string> inside = { "" };
	std::set<std::string> needed;
	std::set<std::string> folded;

	piece.graph.name = whole.name;
	piece.graph.opset = whole.opset;
	for (const Graph::Value &output : whole.outputs)
		needed.insert(output.name);
	for (size_t i = 0; i < plan.size(); i++) {
		const Graph::Node &node = whole.nodes[i];

		if (plan[i].group == group)
			piece.graph.nodes.push_back(node);
		else
			needed.insert(node.inputs.begin(), node.inputs.end());
		if (plan[i].folded)
			folded.insert(node.outputs.begin(), node.outputs.end());
	}

	for (const Graph::Node &node : piece.graph.nodes) {
		for (const std::string &name : node.inputs) {
			if (!inside.insert(name).second)
				continue;
			if (whole.constants.contains(name))
				piece.graph.constants[name] = whole.constants.at(name);
			else
				piece.graph.inputs.push_back(offer.values.at(name));
			if (folded.contains(name))
				piece.settled.insert(name);
		}
		for (const std::string &name : node.outputs)
			if (inside.insert(name).second && needed.contains(name))
				piece.graph.outputs.push_back(offer.values.at(name));
	}
	return piece;
}

std::optional<std::vector<Constant>> declaredInputs(const Piece &piece)
{
	std::vector<Constant> inputs;

	if (!piece.settled.empty() || !std::ranges::all_of(piece.graph.inputs, isFixed))
		return {};
	for (const Graph::Value &input : piece.graph.inputs)
		inputs.push_back({ input.type, input.dims, {}, {} });
	return inputs;
}

Graph specialise(const Piece &piece, std::span<const Constant> inputs)
{
	Graph graph = piece.graph;
	std::map<std::string, Dims> shapes;
	std::set<std::string> read;

	for (size_t i = 0; i < inputs.size(); i++) {
		Graph::Value &input = graph.inputs[i];

		input = { input.name, inputs[i].type, inputs[i].dims };
		shapes[input.name] = input.dims;
		if (piece.settled.contains(input.name))
			graph.constants[input.name] = inputs[i];
	}
	std::erase_if(graph.nodes, [&](const Graph::Node &node) {
		if ((node.op == "Shape" || node.op == "Size") &&
		    shapes.contains(node.inputs.at(0))) {
			graph.constants[node.outputs.at(0)] = measure(node, shapes[node.inputs[0]]);
			return true;
		}
		read.insert(node.inputs.begin(), node.inputs.end());
		return false;
	});
	std::erase_if(graph.inputs, [&](const Graph::Value &input) {
		return !read.contains(input.name) || piece.settled.contains(input.name);
	});
	return graph;
}

std::vector<Role> rolesOf(const Graph &graph)
{
	Readers readers;
	std::vector<Role> roles;

	for (const Graph::Node &node : graph.nodes)
		for (const std::string &name : node.inputs)
			readers.emplace(name, &node);
	for (const Graph::Value &output : graph.outputs)
		readers.emplace(output.name, nullptr);
	for (const Graph::Value &input : graph.inputs)
		roles.push_back(roleOf(readers, input.name));
	return roles;
}

} // namespace ane::ort
