// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Reads ONNX's protocol buffer. Field numbers are those of onnx.proto. Subgraphs are skipped, so
// nothing here nests deeper than the format's own messages.
#include <ane/text.h>

#include "axes.h"
#include "files.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <unordered_map>

#include <protozero/pbf_reader.hpp>

namespace ane
{

namespace compiler::front
{

namespace
{

using Message = protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr uint32_t varint(uint32_t field)
{
	return protozero::tag_and_type(field, pbf_wire_type::varint);
}

constexpr uint32_t fixed32(uint32_t field)
{
	return protozero::tag_and_type(field, pbf_wire_type::fixed32);
}

constexpr uint32_t fixed64(uint32_t field)
{
	return protozero::tag_and_type(field, pbf_wire_type::fixed64);
}

constexpr uint32_t delimited(uint32_t field)
{
	return protozero::tag_and_type(field, pbf_wire_type::length_delimited);
}

std::span<const std::byte> bytesOf(protozero::data_view view)
{
	return { reinterpret_cast<const std::byte *>(view.data()), view.size() };
}

/// Gives @p take each integer of a repeated field, packed or not.
template <typename Take>
void forEachInteger(Message &message, Take take)
{
	if (message.wire_type() == pbf_wire_type::varint)
		return take(message.get_int64());
	for (const int64_t value : message.get_packed_int64())
		take(value);
}

uint64_t decimal(const std::string &text)
{
	uint64_t value = 0;
	const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);

	if (error != std::errc() || end != text.data() + text.size())
		fail(ENOEXEC, "has '{}' for an offset or a length", printable(text));
	return value;
}

/// The values of a tensor that lists them in the field for its type.
std::vector<std::byte> listedValues(Message message, size_t elementSize, size_t size)
{
	std::vector<std::byte> bytes;
	const auto append = [&](std::span<const std::byte> more) {
		if (more.size() > size - bytes.size())
			fail(ENOEXEC, "has more values than its shape holds");
		bytes.insert(bytes.end(), more.begin(), more.end());
	};
	const auto appendNumber = [&](auto value) {
		append(as_bytes(std::span(&value, 1)).first(std::min(sizeof(value), elementSize)));
	};

	while (message.next()) {
		switch (message.tag_and_type()) {
		case delimited(4):
		case delimited(10):
			append(bytesOf(message.get_view()));
			break;
		case fixed32(4):
			appendNumber(message.get_fixed32());
			break;
		case fixed64(10):
			appendNumber(message.get_fixed64());
			break;
		case varint(5):
		case delimited(5):
		case varint(7):
		case delimited(7):
		case varint(11):
		case delimited(11):
			forEachInteger(message, appendNumber);
			break;
		default:
			message.skip();
		}
	}
	return bytes;
}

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

class Reader
{
public:
	Reader(Contents file, const std::string &path) : file_(std::move(file)), external_(path) {}

	Graph model();

private:
	void count(size_t items = 1);
	std::string text(Message &message);
	void integers(Message &message, Dims &into);
	Contents external(const std::map<std::string, std::string> &keys, size_t size);
	std::pair<std::string, Constant> tensor(const Message &whole);
	std::pair<std::string, Attribute> attribute(Message message);
	Graph::Node node(Message message);
	void tensorType(Message message, Graph::Value &into);
	Graph::Value value(Message message);
	void graph(Message message, Graph &into);

	Contents file_;
	ExternalData external_;
	size_t items_ = 0;
};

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

void Reader::integers(Message &message, Dims &into)
{
	forEachInteger(message, [&](int64_t value) {
		count();
		into.push_back(value);
	});
}

Contents Reader::external(const std::map<std::string, std::string> &keys, size_t size)
{
	if (!keys.contains("location"))
		fail(ENOEXEC, "has external data with no location");
	return external_.read(keys.at("location"),
			      keys.contains("offset") ? decimal(keys.at("offset")) : 0,
			      keys.contains("length") ? decimal(keys.at("length")) : size);
}

/// One of a type that DataType doesn't list gets no bytes. A node that reads it is refused.
std::pair<std::string, Constant> Reader::tensor(const Message &whole)
{
	std::string name;
	Constant constant = { DataType(), {}, {}, {} };
	std::map<std::string, std::string> keys;
	std::span<const std::byte> raw;
	std::span<const std::byte> floats;
	bool outside = false;

	count();
	for (Message message = whole; message.next();) {
		switch (message.tag_and_type()) {
		case varint(1):
		case delimited(1):
			integers(message, constant.dims);
			break;
		case varint(2):
			constant.type = static_cast<DataType>(message.get_uint32());
			break;
		case delimited(4):
			floats = bytesOf(message.get_view());
			break;
		case delimited(8):
			name = text(message);
			break;
		case delimited(9):
			raw = bytesOf(message.get_view());
			break;
		case delimited(13): {
			std::string key;
			std::string setting;

			for (Message entry = message.get_message(); entry.next();) {
				if (entry.tag_and_type() == delimited(1))
					key = text(entry);
				else if (entry.tag_and_type() == delimited(2))
					setting = text(entry);
				else
					entry.skip();
			}
			keys[key] = setting;
			break;
		}
		case varint(14):
			outside = message.get_enum() == 1;
			break;
		default:
			message.skip();
		}
	}
	if (!sizeOf(constant.type))
		return { name, constant };

	withContext(fmt::format("tensor '{}'", printable(name)), [&] {
		const size_t size = countOf(constant.dims) * sizeOf(constant.type);
		Contents contents = { raw.empty() ? floats : raw, file_.owner };

		if (outside)
			contents = external(keys, size);
		else if (raw.empty() && floats.size() != size)
			contents = Contents::of(listedValues(whole, sizeOf(constant.type), size));
		if (contents.bytes.size() != size)
			fail(ENOEXEC, "has {} bytes, where {} of {} needs {}",
			     contents.bytes.size(), toString(constant.dims),
			     toString(constant.type), size);
		constant.bytes = contents.bytes;
		constant.owner = contents.owner;
	});
	return { name, constant };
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
	return result;
}

} // namespace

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
