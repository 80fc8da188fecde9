// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "files.h"

#include <protozero/pbf_reader.hpp>

namespace ane::compiler::front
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

/// Reads ONNX's protocol buffer. Field numbers are those of onnx.proto. Subgraphs are skipped, so
/// nothing nests deeper than the format's own messages.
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

} // namespace ane::compiler::front
