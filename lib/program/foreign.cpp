// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Names the files that people try in place of a compiled program, by their contents.
#include "model_data.h"
#include "program_data.h"

#include <algorithm>
#include <filesystem>

namespace ane
{

namespace
{

using namespace std::string_view_literals;

constexpr std::string_view compileOnnx = "'anectl compile MODEL.onnx -o MODEL.anem'";

[[noreturn]] void refuseModel(std::string_view what, std::string_view next)
{
	fail(ENOEXEC, "is {}, which must be compiled first: {} {}", what, next, compileOnnx);
}

[[noreturn]] void refuseCoreMl(std::string_view what)
{
	refuseModel(what, "make a .hwx file of it with Apple's ANECompiler on macOS, or export the "
			  "model that it came from to ONNX and run");
}

[[noreturn]] void refuseTorch()
{
	refuseModel("a PyTorch file", "export the model with torch.onnx.export(), and run");
}

std::string textAt(const Source &source, uint64_t offset, uint64_t most)
{
	const auto bytes = source.read(offset, std::min(most, source.size() - offset), "the file");

	return { reinterpret_cast<const char *>(bytes.data()), bytes.size() };
}

bool holds(std::string_view text, std::string_view part)
{
	return text.find(part) != std::string_view::npos;
}

std::optional<uint64_t> takeVarint(std::string_view &text)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && !text.empty(); shift += 7) {
		const auto byte = static_cast<uint8_t>(text.front());

		text.remove_prefix(1);
		value |= uint64_t{ byte & 0x7fU } << shift;
		if (byte < 0x80)
			return value;
	}
	return {};
}

/// ONNX and Core ML models are protocol buffers that open with a version in field 1. ONNX's graph
/// is field 7, and each kind of Core ML model has a field from 200 up.
void refuseProtobuf(const Source &source)
{
	constexpr unsigned mostFields = 64;
	constexpr uint64_t varint = 0;
	constexpr uint64_t delimited = 2;
	uint64_t offset = 0;

	for (unsigned i = 0; i < mostFields && offset < source.size(); i++) {
		const std::string start = textAt(source, offset, 20);
		std::string_view rest = start;
		const uint64_t key = takeVarint(rest).value_or(0);
		const std::optional<uint64_t> value = takeVarint(rest);
		const uint64_t field = key >> 3;
		const uint64_t type = key & 7;

		if (!value || !field || (type != varint && type != delimited) ||
		    (!i && (field != 1 || type != varint || *value > 100)))
			return;
		if (type == delimited && field == 7)
			refuseModel("an ONNX model", "call ane.compile() in Python, or run");
		if (type == delimited && field >= 200)
			refuseCoreMl("a Core ML model (.mlmodel)");
		offset += start.size() - rest.size();
		offset += type == delimited ? std::min(*value, source.size()) : 0;
	}
}

/// Names are stored uncompressed, before each member and again at the end.
std::string zipNames(const Source &source, std::string_view head)
{
	constexpr uint64_t tailSize = 1 << 20;

	return textAt(source, source.size() - std::min(source.size(), tailSize), tailSize)
		.append(head);
}

[[noreturn]] void refuseZip(const Source &source, std::string_view head)
{
	const std::string names = zipNames(source, head);

	if (holds(names, "data.pkl") || holds(names, "/archive_format") ||
	    holds(names, "serialized_exported_program.json"))
		refuseTorch();
	if (holds(names, "com.apple.CoreML") || holds(names, "coremldata.bin"))
		refuseCoreMl("a zip archive of a Core ML model");
	fail(ENOEXEC, "is a zip archive; unpack it, and give the .anem, .hwx or .anec file in it");
}

} // namespace

bool isAnem(const Source &source)
{
	constexpr size_t firstName = 30;
	const std::string head = textAt(source, 0, firstName + manifestName.size());

	if (!head.starts_with("PK\3\4"))
		return false;
	if (head.ends_with(manifestName))
		return true;

	// Another tool may have packed the members again, in another order.
	const std::string names = zipNames(source, head);
	return holds(names, manifestName) && holds(names, ".hwx");
}

void refuseForeignFile(const Source &source)
{
	// PyTorch's older format opens with a pickle of this number.
	constexpr auto torchMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"sv;
	const std::string head = textAt(source, 0, 0x1000);

	if (head.starts_with("\x93NUMPY"))
		fail(ENOEXEC, "is a .npy array, where an .anem, .hwx or .anec file is needed");
	if (head.starts_with("version https://") && holds(head, "\noid sha256:"))
		fail(ENOEXEC, "is a Git LFS pointer, and not the file that it stands for; fetch "
			      "that with 'git lfs pull' in its repository");
	if (head.starts_with("PK\3\4"))
		refuseZip(source, head);
	if (head.size() > 8 && head[8] == '{' && head.substr(4, 4) == "\0\0\0\0"sv &&
	    (holds(head, "\"dtype\"") || holds(head, "\"__metadata__\"")))
		refuseModel("a safetensors file, which holds only weights",
			    "load them into their model, export that to ONNX, and run");
	if (head.starts_with("\x80") && (holds(head, torchMagic) || holds(head, "torch.")))
		refuseTorch();
	refuseProtobuf(source);
}

void refuseForeignFolder(const std::string &path)
{
	const auto has = [&](const char *name) {
		std::error_code ignored;

		return std::filesystem::exists(std::filesystem::path(path) / name, ignored);
	};

	if (has("Data/com.apple.CoreML"))
		refuseCoreMl("a Core ML package (.mlpackage)");
	if (has("coremldata.bin") || has("model.mil") || has("model.espresso.net"))
		refuseCoreMl(
			"a Core ML model that is compiled only for Core ML itself (.mlmodelc)");
}

} // namespace ane
