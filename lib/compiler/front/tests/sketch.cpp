// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "sketch.h"

#include "interpreter.h"

#include <protozero/pbf_writer.hpp>

namespace ane::compiler::front
{

namespace
{

using Writer = protozero::pbf_writer;

void writeTensor(Writer &tensor, const Constant &constant, bool withValues = true)
{
	tensor.add_packed_int64(1, constant.dims.begin(), constant.dims.end());
	tensor.add_uint32(2, static_cast<uint32_t>(constant.type));
	if (withValues)
		tensor.add_bytes(9, reinterpret_cast<const char *>(constant.bytes.data()),
				 constant.bytes.size());
}

void writeAttribute(Writer writer, const std::string &name, const Attribute &attribute)
{
	// ONNX's number for each of Attribute's alternatives.
	constexpr std::array types = { 5, 2, 1, 3, 7, 6, 4 };

	writer.add_string(1, name);
	writer.add_enum(20, types[attribute.index()]);
	if (const auto *value = std::get_if<float>(&attribute))
		writer.add_float(2, *value);
	if (const auto *value = std::get_if<int64_t>(&attribute))
		writer.add_int64(3, *value);
	if (const auto *value = std::get_if<std::string>(&attribute))
		writer.add_string(4, *value);
	if (const auto *values = std::get_if<Floats>(&attribute))
		writer.add_packed_float(7, values->begin(), values->end());
	if (const auto *values = std::get_if<Dims>(&attribute))
		for (const int64_t value : *values)
			writer.add_int64(8, value);
	if (const auto *value = std::get_if<Constant>(&attribute)) {
		Writer tensor(writer, 5);

		writeTensor(tensor, *value);
	}
}

void writeNode(Writer writer, const Graph::Node &node)
{
	for (const std::string &name : node.inputs)
		writer.add_string(1, name);
	for (const std::string &name : node.outputs)
		writer.add_string(2, name);
	writer.add_string(3, node.name);
	writer.add_string(4, node.op);
	for (const auto &[name, attribute] : node.attributes)
		writeAttribute({ writer, 5 }, name, attribute);
}

void writeValue(Writer writer, const Graph::Value &value)
{
	writer.add_string(1, value.name);

	Writer type(writer, 2);
	Writer tensor(type, 1);
	std::string shape;
	Writer axes(shape);

	for (size_t i = 0; i < value.dims.size(); i++) {
		if (value.dims[i] < 0)
			Writer(axes, 1).add_string(2, value.axisNames[i]);
		else
			Writer(axes, 1).add_int64(1, value.dims[i]);
	}
	tensor.add_uint32(1, static_cast<uint32_t>(value.type));
	tensor.add_message(2, shape);
}

void writeGraph(Writer writer, const Graph &graph, const std::string &external,
		const std::string &location)
{
	for (const Graph::Node &node : graph.nodes)
		writeNode({ writer, 1 }, node);
	for (const auto &[name, constant] : graph.constants) {
		Writer tensor(writer, 5);

		tensor.add_string(8, name);
		writeTensor(tensor, constant, name != external);
		if (name != external)
			continue;
		tensor.add_enum(14, 1);

		Writer entry(tensor, 13);
		entry.add_string(1, "location");
		entry.add_string(2, location);
	}
	for (const Graph::Value &input : graph.inputs)
		writeValue({ writer, 11 }, input);
	for (const Graph::Value &output : graph.outputs)
		writeValue({ writer, 12 }, output);
}

} // namespace

Constant Sketch::constantOf(const Dims &dims, Floats values, DataType type)
{
	while (std::ssize(values) < countOf(dims)) {
		seed_ = seed_ * 1664525 + 1013904223;
		values.push_back(static_cast<float>(seed_ >> 8) * 0x1p-23F - 1);
	}

	const Array array = Store(0).make(type, dims, Reals(values.begin(), values.end()));
	return { type, dims, { array.first, values.size() * sizeOf(type) }, array.owner };
}

std::string Sketch::input(const Dims &dims, Floats values, DataType type)
{
	graph.inputs.push_back({ fmt::format("x{}", feeds_.size()), type, dims });
	feeds_.push_back(constantOf(dims, std::move(values), type));
	return graph.inputs.back().name;
}

std::string Sketch::floats(const Dims &dims, Floats values, DataType type)
{
	std::string name = fmt::format("c{}", graph.constants.size());

	graph.constants[name] = constantOf(dims, std::move(values), type);
	return name;
}

std::string Sketch::integers(const Dims &values)
{
	return floats({ std::ssize(values) }, { values.begin(), values.end() }, DataType::Int64);
}

std::string Sketch::operator()(const std::string &op, const std::vector<std::string> &inputs,
			       const Attributes &attributes)
{
	std::string name = fmt::format("{}{}", op, graph.nodes.size());

	graph.nodes.push_back({ op, inputs, { name }, attributes, name });
	graph.outputs = { { name } };
	return name;
}

std::string Sketch::kinds() const
{
	std::string text;

	for (const Layer &layer : layers().layers)
		if (const std::string kind = kindOf(layer);
		    kind != "reshape" && kind != "transpose")
			text += (text.empty() ? "" : ", ") + kind;
	return text;
}

Reals Sketch::run() const
{
	const Layers all = layers();

	return Store(0).reals(interpret(all, feeds_)[all.outputs[0].tensor]);
}

Sketch Sketch::folded() const
{
	Sketch copy = *this;

	for (size_t i = 0; i < feeds_.size(); i++)
		copy.graph.constants[graph.inputs[i].name] = feeds_[i];
	copy.graph.inputs.clear();
	copy.feeds_.clear();
	return copy;
}

std::vector<std::byte> encodeOnnx(const Graph &graph, const std::string &external,
				  const std::string &location)
{
	std::string file;
	Writer model(file);

	model.add_int64(1, 10);
	writeGraph({ model, 7 }, graph, external, location);
	Writer(model, 8).add_int64(2, graph.opset);

	const std::span bytes = as_bytes(std::span(file));
	return { bytes.begin(), bytes.end() };
}

} // namespace ane::compiler::front
