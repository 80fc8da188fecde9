// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The manifest of an .anem file. Documentation/models.rst describes it.
#include <ane/text.h>

#include "model_data.h"
#include "support.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <functional>
#include <utility>

namespace ane
{

namespace
{

using Json = nlohmann::json;

constexpr std::string_view formatName = "anem";
constexpr uint64_t formatVersion = 1;

constexpr std::array generations{ Generation::H13, Generation::H14 };
constexpr std::array portTypes{ DataType::Float32, DataType::Float16, DataType::Uint8,
				DataType::Int8 };
constexpr std::array evidences{ Evidence::Silicon, Evidence::Apple, Evidence::Inferred };

constexpr std::array<std::pair<const char *, uint64_t Work::*>, 8> counts{ {
	{ "tasks", &Work::tasks },
	{ "waits", &Work::waits },
	{ "multiply_adds", &Work::multiplyAdds },
	{ "padded_multiply_adds", &Work::paddedMultiplyAdds },
	{ "bytes", &Work::bytes },
	{ "values", &Work::values },
	{ "least_multiply_adds", &Work::leastMultiplyAdds },
	{ "least_bytes", &Work::leastBytes },
} };

std::string keyOf(Generation generation)
{
	return fmt::format("h{}", static_cast<uint32_t>(generation));
}

template <typename Value>
std::string keyOf(Value value)
{
	return toString(value);
}

/// Bounds the memory that parsing takes, which is many times that of the text.
void checkSize(std::string_view text)
{
	constexpr size_t deepest = 16;
	constexpr size_t mostValues = 4 << 20;
	ptrdiff_t depth = 0;
	size_t values = 0;
	bool quoted = false;

	if (text.size() > limits::manifestSize)
		fail(E2BIG, "its manifest has {} bytes, above the limit of {}", text.size(),
		     limits::manifestSize);
	for (size_t i = 0; i < text.size(); i++) {
		const char next = text[i];

		quoted ^= next == '"';
		if (quoted) {
			i += next == '\\';
			continue;
		}

		const bool opens = next == '[' || next == '{';
		depth += opens - (next == ']' || next == '}');
		values += opens || next == ',';
		if (std::cmp_greater(depth, deepest) || values > mostValues)
			fail(E2BIG, "its manifest passes the limit of {} values or of {} levels",
			     mostValues, deepest);
	}
}

/// A source's names are bytes, and JSON's strings are Unicode.
Json encodeText(const std::string &text)
{
	return validUtf8(text) == text ? Json(text)
				       : Json(std::vector<uint8_t>(text.begin(), text.end()));
}

template <typename Items, typename Encode>
Json encodeAll(const Items &items, Encode encode)
{
	Json list = Json::array();

	for (const auto &item : items)
		list.push_back(encode(item));
	return list;
}

Json encodePlacement(const Placement &placement)
{
	Json json;

	json["buffer"] = placement.buffer;
	json["offset"] = placement.offset;
	json["sizes"] = encodeAll(placement.axes, [](const auto &axis) { return axis.size; });
	json["strides"] = encodeAll(placement.axes, [](const auto &axis) { return axis.stride; });
	return json;
}

Json encodePort(const ModelParts::Port &port)
{
	Json json;

	json["name"] = encodeText(port.tensor.name);
	json["type"] = keyOf(port.tensor.type);
	json["shape"] = port.tensor.dims;
	json["layout"] = encodePlacement(port.placement);
	return json;
}

Json encodeRun(const ModelParts::Run &run)
{
	Json json;

	json["program"] = run.program;
	json["bindings"] = encodeAll(run.bindings, [](const ModelParts::Binding &binding) {
		Json each;

		each["tile"] = binding.tile;
		each["buffer"] = binding.buffer;
		each["offset"] = binding.offset;
		return each;
	});
	return json;
}

Json encodeLayer(const ModelParts::Layer &layer)
{
	const ModelLayer &about = layer.about;
	Json json;

	json["kind"] = encodeText(about.kind);
	json["nodes"] = encodeAll(about.nodes, encodeText);
	json["result"] = encodeText(about.result);
	json["shape"] = about.dims;
	json["layout"] = encodePlacement(layer.result);
	json["forms"] = encodeAll(about.forms, [](const FormUse &form) {
		Json each;

		each["name"] = encodeText(form.name);
		each["evidence"] = keyOf(form.evidence);
		each["tasks"] = form.tasks;
		return each;
	});

	Json &work = json["work"];
	for (const auto &[key, member] : counts)
		work[key] = about.work.*member;
	work["tasks_by_evidence"] = about.work.tasksByEvidence;
	return json;
}

/// A value of the manifest, which knows the key that it was under.
class Entry
{
public:
	Entry(const Json &json, const char *key) : json_(json), key_(key) {}

	Entry operator[](const char *key) const
	{
		const auto found = json_.find(key);

		if (found == json_.end())
			fail(ENOEXEC, "damaged: in its manifest, '{}' lacks '{}'", key_, key);
		return { *found, key };
	}

	template <typename Number>
	Number number() const
	{
		if (!json_.is_number_unsigned() || !std::in_range<Number>(json_.get<uint64_t>()))
			refuse(fmt::format("a whole number from 0 to {}",
					   std::numeric_limits<Number>::max()));
		return static_cast<Number>(json_.get<uint64_t>());
	}

	template <typename Parse>
	auto list(Parse parse) const
	{
		std::vector<std::invoke_result_t<Parse, const Entry &>> items;

		if (!json_.is_array())
			refuse("a list");
		for (const Json &item : json_)
			items.push_back(std::invoke(parse, Entry(item, key_)));
		return items;
	}

	std::string text() const
	{
		if (json_.is_string())
			return json_.get<std::string>();
		if (!json_.is_array())
			refuse("text");

		const std::vector<uint8_t> bytes = list(&Entry::number<uint8_t>);
		return { bytes.begin(), bytes.end() };
	}

	template <typename Value, size_t count>
	Value oneOf(const std::array<Value, count> &values) const
	{
		std::string keys;

		for (const Value value : values) {
			if (keyOf(value) == text())
				return value;
			keys += (keys.empty() ? "" : " or ") + keyOf(value);
		}
		refuse(keys);
	}

	[[noreturn]] void refuse(std::string_view wanted) const
	{
		fail(ENOEXEC, "damaged: in its manifest, '{}' is not {}", key_, wanted);
	}

private:
	const Json &json_;
	const char *key_;
};

Placement parsePlacement(const Entry &entry)
{
	const auto sizes = entry["sizes"].list(&Entry::number<uint64_t>);
	const auto strides = entry["strides"].list(&Entry::number<uint64_t>);
	Placement placement{ entry["buffer"].number<uint32_t>(),
			     entry["offset"].number<uint64_t>(),
			     {} };

	if (strides.size() != sizes.size())
		entry["strides"].refuse("as long as 'sizes'");
	for (size_t i = 0; i < sizes.size(); i++)
		placement.axes.push_back({ sizes[i], strides[i] });
	return placement;
}

ModelParts::Port parsePort(const Entry &entry)
{
	ModelParts::Port port;

	port.tensor.name = entry["name"].text();
	port.tensor.type = entry["type"].oneOf(portTypes);
	port.tensor.dims = entry["shape"].list(&Entry::number<int64_t>);
	port.placement = parsePlacement(entry["layout"]);
	return port;
}

ModelParts::Binding parseBinding(const Entry &entry)
{
	return { entry["tile"].number<unsigned>(), entry["buffer"].number<uint32_t>(),
		 entry["offset"].number<uint64_t>() };
}

ModelParts::Run parseRun(const Entry &entry)
{
	return { entry["program"].number<uint32_t>(), entry["bindings"].list(parseBinding) };
}

FormUse parseForm(const Entry &entry)
{
	return { entry["name"].text(), entry["evidence"].oneOf(evidences),
		 entry["tasks"].number<uint32_t>() };
}

Work parseWork(const Entry &entry)
{
	const auto byEvidence = entry["tasks_by_evidence"].list(&Entry::number<uint64_t>);
	Work work;

	if (byEvidence.size() != evidenceClasses)
		entry["tasks_by_evidence"].refuse("three numbers");
	std::copy_n(byEvidence.begin(), evidenceClasses, work.tasksByEvidence.begin());
	for (const auto &[key, member] : counts)
		work.*member = entry[key].number<uint64_t>();
	return work;
}

ModelParts::Layer parseLayer(const Entry &entry)
{
	ModelParts::Layer layer;

	layer.about.kind = entry["kind"].text();
	layer.about.nodes = entry["nodes"].list(&Entry::text);
	layer.about.result = entry["result"].text();
	layer.about.dims = entry["shape"].list(&Entry::number<int64_t>);
	layer.about.forms = entry["forms"].list(parseForm);
	layer.about.work = parseWork(entry["work"]);
	layer.result = parsePlacement(entry["layout"]);
	return layer;
}

} // namespace

std::string encodeManifest(const ModelParts &parts)
{
	Json json;

	json["format"] = formatName;
	json["version"] = formatVersion;
	json["target"] = keyOf(parts.generation);
	json["compiler"] = encodeText(parts.compiler);
	json["programs"] = parts.programs.size();
	json["buffers"] = parts.buffers;
	json["inputs"] = encodeAll(parts.inputs, encodePort);
	json["outputs"] = encodeAll(parts.outputs, encodePort);
	json["runs"] = encodeAll(parts.runs, encodeRun);
	json["layers"] = encodeAll(parts.layers, encodeLayer);

	std::string text = json.dump() + '\n';
	checkSize(text);
	return text;
}

ModelParts parseManifest(std::string_view text, size_t &programs)
{
	checkSize(text);

	const Json json = Json::parse(text, nullptr, false);
	const Entry top(json, manifestName.data());
	const auto format = json.find("format");

	if (!json.is_object())
		fail(ENOEXEC, "damaged: its manifest is not a JSON object");
	if (format == json.end() || *format != formatName)
		fail(ENOEXEC, "is a zip archive, but its manifest is not that of an .anem model");

	const auto version = top["version"].number<uint64_t>();
	if (version != formatVersion)
		fail(ENOEXEC,
		     "is in version {} of the .anem format, and this library reads version {}: "
		     "update ane, or compile the model again",
		     version, formatVersion);

	ModelParts parts;
	programs = top["programs"].number<size_t>();
	parts.generation = top["target"].oneOf(generations);
	parts.compiler = top["compiler"].text();
	parts.buffers = top["buffers"].list(&Entry::number<uint64_t>);
	parts.inputs = top["inputs"].list(parsePort);
	parts.outputs = top["outputs"].list(parsePort);
	parts.runs = top["runs"].list(parseRun);
	parts.layers = top["layers"].list(parseLayer);
	return parts;
}

} // namespace ane
