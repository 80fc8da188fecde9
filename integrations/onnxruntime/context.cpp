// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "context.h"

#include "ort.h"
#include "writer.h"

#include <ane/text.h>

#include <climits>
#include <utility>

#include <fmt/format.h>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace ane::ort
{

namespace
{

constexpr uint32_t version = 1;

enum Field : uint32_t {
	Version = 1,
	Source,
	Settled,
	Compiled
};

std::vector<std::byte> copy(protozero::data_view view)
{
	const std::span bytes = std::as_bytes(std::span(view.data(), view.size()));

	return { bytes.begin(), bytes.end() };
}

Piece decode(const std::string &bytes, Generation target, const std::string &name)
{
	protozero::pbf_reader reader(bytes);
	Piece piece;

	if (!reader.next() ||
	    reader.tag_and_type() !=
		    protozero::tag_and_type(Version, protozero::pbf_wire_type::varint) ||
	    reader.get_uint32() != version)
		throw Error(ENOEXEC, "it is of another version");
	while (reader.next()) {
		if (reader.wire_type() != protozero::pbf_wire_type::length_delimited)
			throw Error(ENOEXEC, "a field has the wrong type");
		if (reader.tag() == Source)
			piece.graph = parseOnnx(copy(reader.get_view()), name);
		else if (reader.tag() == Settled)
			piece.settled.insert(reader.get_string());
		else if (reader.tag() == Compiled)
			piece.model = Model::parse(copy(reader.get_view()), name);
		else
			reader.skip();
	}
	if (piece.graph.outputs.empty())
		throw Error(ENOEXEC, "it has no graph");
	if (piece.model && piece.model->generation() != target)
		piece.model.reset();
	return piece;
}

std::string *text(Graph::Node &node, const std::string &name)
{
	const auto found = node.attributes.find(name);

	return found == node.attributes.end() ? nullptr : std::get_if<std::string>(&found->second);
}

} // namespace

std::string encodeContext(const Piece &piece)
{
	std::string bytes;
	protozero::pbf_writer writer(bytes);

	writer.add_uint32(Version, version);
	writer.add_bytes(Source, writeOnnx(piece.graph));
	for (const std::string &name : piece.settled)
		writer.add_string(Settled, name);
	if (piece.model) {
		const std::vector<std::byte> file = piece.model->encode();

		writer.add_bytes(Compiled, reinterpret_cast<const char *>(file.data()),
				 file.size());
	}
	return bytes;
}

Piece decodeContext(const std::string &bytes, Generation target, const std::string &name)
{
	try {
		return decode(bytes, target, name);
	} catch (const std::exception &error) {
		throw Error(ENOEXEC,
			    fmt::format("{}: an EPContext node can't be read ({}); make the file "
					"again from the original model",
					printable(name), error.what()));
	}
}

std::optional<std::string> takeContext(Graph::Node &node)
{
	const std::string *source = text(node, "source");
	std::string *bytes = text(node, "ep_cache_context");

	if (node.op != "EPContext" || node.domain != "com.microsoft" || !bytes || !source ||
	    *source != providerName)
		return {};
	return std::exchange(*bytes, {});
}

OrtNode *makeContextNode(const char *name, const std::string &bytes,
			 const std::vector<std::string> &inputs,
			 const std::vector<std::string> &outputs)
{
	const auto make = [](const char *key, const void *data, size_t size, OrtOpAttrType type) {
		if (size > INT_MAX)
			throw Error(E2BIG, "a group is larger than an EPContext node's 2 GiB");
		return Owned<OrtOpAttr, ReleaseOpAttr>(
			get<OrtOpAttr *>(CreateOpAttr, key, data, static_cast<int>(size), type));
	};
	const int64_t embedded = 1;
	std::array owners = {
		make("ep_cache_context", bytes.data(), bytes.size(), ORT_OP_ATTR_STRING),
		make("embed_mode", &embedded, 1, ORT_OP_ATTR_INT),
		make("source", providerName, sizeof(providerName) - 1, ORT_OP_ATTR_STRING),
	};
	std::array attributes = { owners[0].get(), owners[1].get(), owners[2].get() };

	OrtNode *node =
		get<OrtNode *>(CreateNode, "EPContext", "com.microsoft", name,
			       pointersTo(inputs).data(), inputs.size(), pointersTo(outputs).data(),
			       outputs.size(), attributes.data(), attributes.size());
	// It has released the attributes.
	for (auto &owner : owners)
		static_cast<void>(owner.release());
	return node;
}

} // namespace ane::ort
