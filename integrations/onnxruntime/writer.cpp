// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "writer.h"

#include <cerrno>
#include <set>

#include <protozero/pbf_writer.hpp>

namespace ane::ort
{

namespace
{

using Writer = protozero::pbf_writer;

constexpr int64_t irVersion = 10;
/// Leaves room for the nodes.
constexpr size_t mostWeightBytes = 2000 << 20;

// The numbers of onnx.proto.
enum ModelField : uint32_t {
	IrVersion = 1,
	ModelGraph = 7,
	OpsetImport = 8
};
enum OpsetField : uint32_t {
	OpsetDomain = 1,
	OpsetVersion = 2
};
enum GraphField : uint32_t {
	Nodes = 1,
	GraphName = 2,
	Initializers = 5,
	Inputs = 11,
	Outputs = 12
};
enum NodeField : uint32_t {
	Reads = 1,
	Makes,
	NodeName,
	Operator,
	Attributes,
	NodeDomain = 7
};
enum AttributeField : uint32_t {
	AttributeName = 1,
	F,
	I,
	S,
	T,
	Floats = 7,
	Ints,
	Kind = 20
};
enum AttributeKind : int32_t {
	IsFloat = 1,
	IsInt,
	IsString,
	IsTensor,
	IsFloats = 6,
	IsInts
};
enum TensorField : uint32_t {
	TensorDims = 1,
	TensorType = 2,
	TensorName = 8,
	RawData = 9
};
enum ValueField : uint32_t {
	ValueName = 1,
	ValueType = 2
};
enum TypeField : uint32_t {
	OfTensor = 1,
	Element = 1,
	Shape = 2,
	Axis = 1,
	AxisSize = 1
};

void write(Writer to, const std::string &name, const Constant &constant)
{
	for (const int64_t size : constant.dims)
		to.add_int64(TensorDims, size);
	to.add_int32(TensorType, static_cast<int32_t>(constant.type));
	to.add_string(TensorName, name);
	to.add_bytes(RawData, reinterpret_cast<const char *>(constant.bytes.data()),
		     constant.bytes.size());
}

void write(Writer to, const std::string &name, const Attribute &attribute)
{
	to.add_string(AttributeName, name);
	if (const auto *number = std::get_if<float>(&attribute)) {
		to.add_enum(Kind, IsFloat);
		to.add_float(F, *number);
	} else if (const auto *integer = std::get_if<int64_t>(&attribute)) {
		to.add_enum(Kind, IsInt);
		to.add_int64(I, *integer);
	} else if (const auto *text = std::get_if<std::string>(&attribute)) {
		to.add_enum(Kind, IsString);
		to.add_string(S, *text);
	} else if (const auto *numbers = std::get_if<std::vector<float>>(&attribute)) {
		to.add_enum(Kind, IsFloats);
		to.add_packed_float(Floats, numbers->begin(), numbers->end());
	} else if (const auto *integers = std::get_if<std::vector<int64_t>>(&attribute)) {
		to.add_enum(Kind, IsInts);
		to.add_packed_int64(Ints, integers->begin(), integers->end());
	} else {
		to.add_enum(Kind, IsTensor);
		write(Writer(to, T), "", std::get<Constant>(attribute));
	}
}

void write(Writer to, const Graph::Node &node)
{
	for (const std::string &name : node.inputs)
		to.add_string(Reads, name);
	for (const std::string &name : node.outputs)
		to.add_string(Makes, name);
	to.add_string(NodeName, node.name);
	to.add_string(Operator, node.op);
	to.add_string(NodeDomain, node.domain);
	for (const auto &[name, attribute] : node.attributes)
		write(Writer(to, Attributes), name, attribute);
}

/// A nested Writer drops a message that stays empty, which a scalar's shape and a dynamic axis do.
std::string shapeOf(const Dims &dims)
{
	std::string shape;

	for (const int64_t size : dims) {
		std::string axis;

		if (size >= 0)
			Writer(axis).add_int64(AxisSize, size);
		Writer(shape).add_message(Axis, axis);
	}
	return shape;
}

void write(Writer to, const Graph::Value &value)
{
	to.add_string(ValueName, value.name);

	Writer type(to, ValueType);
	Writer tensor(type, OfTensor);

	tensor.add_int32(Element, static_cast<int32_t>(value.type));
	if (value.ranked)
		tensor.add_message(Shape, shapeOf(value.dims));
}

void write(Writer to, const Graph &graph)
{
	to.add_string(GraphName, "group");
	for (const Graph::Node &node : graph.nodes)
		write(Writer(to, Nodes), node);
	for (const Graph::Value &input : graph.inputs)
		write(Writer(to, Inputs), input);
	for (const Graph::Value &output : graph.outputs)
		write(Writer(to, Outputs), output);
	for (const auto &[name, constant] : graph.constants)
		write(Writer(to, Initializers), name, constant);
}

} // namespace

std::string writeOnnx(const Graph &graph)
{
	std::string bytes;
	Writer model(bytes);
	std::set<std::string> domains = { "" };
	size_t weights = 0;

	for (const auto &[name, constant] : graph.constants)
		weights += constant.bytes.size();
	if (weights > mostWeightBytes)
		throw Error(E2BIG, "a group has more weights than an ONNX file can hold");
	bytes.reserve(weights + (1 << 20));

	model.add_int64(IrVersion, irVersion);
	for (const Graph::Node &node : graph.nodes)
		domains.insert(node.domain);
	for (const std::string &domain : domains) {
		Writer opset(model, OpsetImport);

		opset.add_string(OpsetDomain, domain);
		opset.add_int64(OpsetVersion, domain.empty() ? graph.opset : 1);
	}
	write(Writer(model, ModelGraph), graph);
	return bytes;
}

} // namespace ane::ort
