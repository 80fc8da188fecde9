// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "onnx.h"

#include <ane/text.h>

#include "axes.h"

#include <algorithm>
#include <unordered_map>

namespace ane
{

namespace compiler::front
{

namespace
{

/// ONNX asks for this order, but some converters append their nodes, and runtimes put up with it.
/// The nodes of a cycle stay out of order, and are refused later.
void sortNodes(std::vector<Graph::Node> &nodes)
{
	std::unordered_map<std::string_view, size_t> producers;
	std::vector<bool> seen(nodes.size());
	std::vector<size_t> order;
	// Each node that is waiting, and the next of its inputs to look at.
	std::vector<std::pair<size_t, size_t>> path;

	for (size_t i = 0; i < nodes.size(); i++)
		for (const std::string &name : nodes[i].outputs)
			if (!name.empty())
				producers.emplace(name, i);

	const auto visit = [&](size_t node) {
		if (!seen[node])
			path.emplace_back(node, 0);
		seen[node] = true;
	};
	for (size_t i = 0; i < nodes.size(); i++) {
		for (visit(i); !path.empty();) {
			const size_t node = path.back().first;
			const size_t input = path.back().second++;

			if (input == nodes[node].inputs.size()) {
				order.push_back(node);
				path.pop_back();
			} else if (const auto found = producers.find(nodes[node].inputs[input]);
				   found != producers.end()) {
				visit(found->second);
			}
		}
	}

	std::vector<Graph::Node> sorted(nodes.size());
	for (size_t i = 0; i < order.size(); i++)
		sorted[i] = std::move(nodes[order[i]]);
	nodes = std::move(sorted);
}

} // namespace

/// An item of two bytes in the file takes up to a hundred times that in memory.
void Reader::count(size_t items)
{
	items_ += items;
	if (items_ > mostItems)
		fail(E2BIG, "has more than the limit of {} names, tensors and attributes",
		     mostItems);
}

std::string Reader::text(Message &message)
{
	const protozero::data_view view = message.get_view();

	if (view.size() > longestName)
		fail(E2BIG, "has a name of {} bytes, and the limit is {}", view.size(),
		     longestName);
	count();
	return view.to_string();
}

std::pair<std::string, Attribute> Reader::attribute(Message message)
{
	enum Type {
		Float = 1,
		Integer,
		String,
		Tensor,
		Floats = 6,
		Integers
	};
	std::string name;
	Attribute single;
	std::vector<float> floats;
	Dims list;
	int32_t type = 0;

	while (message.next()) {
		switch (message.tag_and_type()) {
		case delimited(1):
			name = text(message);
			break;
		case fixed32(2):
			single = message.get_float();
			break;
		case varint(3):
			single = message.get_int64();
			break;
		case delimited(4):
			single = message.get_string();
			break;
		case delimited(5):
			single = tensor(message.get_message()).second;
			break;
		case fixed32(7):
			floats.push_back(message.get_float());
			break;
		case delimited(7):
			for (const float value : message.get_packed_float())
				floats.push_back(value);
			break;
		case varint(8):
		case delimited(8):
			integers(message, list);
			break;
		case varint(20):
			type = message.get_enum();
			break;
		default:
			message.skip();
		}
	}

	// A writer may leave out a value that is zero or empty.
	const bool given = !std::holds_alternative<std::monostate>(single);
	count();
	switch (type) {
	case Float:
		return { name, given ? single : 0.0F };
	case Integer:
		return { name, given ? single : int64_t{ 0 } };
	case String:
		return { name, given ? single : std::string() };
	case Tensor:
		return { name, single };
	case Floats:
		return { name, floats };
	case Integers:
		return { name, list };
	default:
		return { name, {} };
	}
}

Graph::Node Reader::node(Message message)
{
	Graph::Node node;

	while (message.next()) {
		switch (message.tag_and_type()) {
		case delimited(1):
			node.inputs.push_back(text(message));
			break;
		case delimited(2):
			node.outputs.push_back(text(message));
			break;
		case delimited(3):
			node.name = text(message);
			break;
		case delimited(4):
			node.op = text(message);
			break;
		case delimited(5):
			if (const auto [place, fresh] =
				    node.attributes.insert(attribute(message.get_message()));
			    !fresh)
				fail(ENOEXEC, "has a node with two attributes named '{}'",
				     printable(place->first));
			break;
		case delimited(7):
			node.domain = text(message);
			break;
		default:
			message.skip();
		}
	}
	if (node.domain == "ai.onnx")
		node.domain.clear();
	return node;
}

void Reader::tensorType(Message message, Graph::Value &into)
{
	for (Message type = message; type.next(1, pbf_wire_type::varint);)
		into.type = static_cast<DataType>(type.get_uint32());
	if (!message.next(2, pbf_wire_type::length_delimited))
		return;

	into.ranked = true;
	for (Message shape = message.get_message();
	     shape.next(1, pbf_wire_type::length_delimited);) {
		Message size = shape.get_message();
		Message name = size;

		count();
		into.dims.push_back(size.next(1, pbf_wire_type::varint)
					    ? std::max<int64_t>(size.get_int64(), -1)
					    : -1);
		into.axisNames.push_back(name.next(2, pbf_wire_type::length_delimited) ? text(name)
										       : "");
		// Some exporters give every dynamic axis this name, whatever its size.
		if (into.axisNames.back() == "?")
			into.axisNames.back().clear();
	}
}

/// A sequence, a map or an optional value gets type 0.
Graph::Value Reader::value(Message message)
{
	Graph::Value value = { "", DataType(), {}, {}, false };

	count();
	for (Message name = message; name.next(1, pbf_wire_type::length_delimited);)
		value.name = text(name);
	if (message.next(2, pbf_wire_type::length_delimited))
		if (Message type = message.get_message();
		    type.next(1, pbf_wire_type::length_delimited))
			tensorType(type.get_message(), value);
	return value;
}

void Reader::graph(Message message, Graph &into)
{
	while (message.next()) {
		switch (message.tag_and_type()) {
		case delimited(1):
			if (into.nodes.size() == mostNodes)
				fail(E2BIG, "has more than the limit of {} nodes", mostNodes);
			into.nodes.push_back(node(message.get_message()));
			break;
		case delimited(5):
			if (const auto [place, fresh] =
				    into.constants.insert(tensor(message.get_message()));
			    !fresh)
				fail(ENOEXEC, "has two tensors named '{}'",
				     printable(place->first));
			break;
		case delimited(11):
			into.inputs.push_back(value(message.get_message()));
			break;
		case delimited(12):
			into.outputs.push_back(value(message.get_message()));
			break;
		case delimited(15):
			refuse("has sparse tensors, which are not supported");
		default:
			message.skip();
		}
	}
}

Graph Reader::model()
{
	const std::string_view all(reinterpret_cast<const char *>(file_.bytes.data()),
				   file_.bytes.size());
	// Every writer starts with the version of the format.
	const bool likeOnnx = all.starts_with('\x08');
	Graph result;
	bool hasGraph = false;
	bool hasOpsets = false;

	if (all.size() > largestFile)
		fail(E2BIG,
		     "is larger than 2 GiB, which no ONNX file is without its external data");
	result.opset = 0;
	try {
		for (Message message(all.data(), all.size()); message.next();) {
			if (message.tag_and_type() == delimited(7)) {
				hasGraph = true;
				graph(message.get_message(), result);
			} else if (message.tag_and_type() == delimited(8)) {
				Message version = message.get_message();
				Message name = version;
				const std::string domain =
					name.next(1, pbf_wire_type::length_delimited) ? text(name)
										      : "";

				hasOpsets = true;
				if ((domain.empty() || domain == "ai.onnx") &&
				    version.next(2, pbf_wire_type::varint))
					result.opset = version.get_int64();
			} else {
				message.skip();
			}
		}
	} catch (const protozero::exception &error) {
		const bool cut = dynamic_cast<const protozero::end_of_buffer_exception *>(&error);

		refuseForeign(all.substr(0, 256));
		fail(ENOEXEC, "{}",
		     !likeOnnx ? "is not an ONNX model"
		     : cut     ? "is truncated or damaged: it ends within a field"
			       : "is damaged: it is not a valid protocol buffer");
	}
	if (!hasGraph || !hasOpsets)
		refuseForeign(all.substr(0, 256));
	if (!hasGraph)
		fail(ENOEXEC, "has no graph: it is truncated, or is not an ONNX model");
	if (!hasOpsets)
		fail(ENOEXEC, "names no opset: it is truncated, or is not an ONNX model");

	// Old files list their weights among the inputs.
	std::erase_if(result.inputs, [&](const Graph::Value &input) {
		return result.constants.contains(input.name);
	});
	sortNodes(result.nodes);
	result.dataFiles = external_.paths();
	return result;
}

} // namespace compiler::front

using compiler::front::Contents;
using compiler::front::Reader;

Graph readOnnx(const std::string &path)
{
	Graph graph = withContext(printable(path),
				  [&] { return Reader(Contents::of(path), path).model(); });

	graph.name = path;
	return graph;
}

Graph parseOnnx(std::vector<std::byte> bytes, const std::string &name)
{
	Graph graph = withContext(printable(name), [&] {
		return Reader(Contents::of(std::move(bytes)), "").model();
	});

	graph.name = name;
	return graph;
}

} // namespace ane
