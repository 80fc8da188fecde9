// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "checks.h"

#include <protozero/pbf_writer.hpp>

namespace ane::compiler::front
{

namespace
{

namespace fs = std::filesystem;
using namespace std::string_view_literals;

Reals valuesOf(const Constant &constant)
{
	return Store(0).reals(Array::of(constant));
}

/// A model with one tensor of two elements, whose values @p write gives.
Graph withTensor(DataType type, const std::function<void(protozero::pbf_writer &)> &write)
{
	std::string file;
	protozero::pbf_writer model(file);

	protozero::pbf_writer(model, 8).add_int64(2, 20);
	{
		protozero::pbf_writer graph(model, 7);
		protozero::pbf_writer tensor(graph, 5);

		tensor.add_int64(1, 2);
		tensor.add_uint32(2, static_cast<uint32_t>(type));
		write(tensor);
	}
	return parseOnnx(bytesOf(file));
}

TEST(Onnx, ReadsWhatWasWritten)
{
	for (Sample &sample : samples()) {
		Graph &graph = sample.sketch.graph;
		const std::string text = ane::toString(graph);

		graph = parseOnnx(encodeOnnx(graph));
		EXPECT_EQ(ane::toString(graph), text);
		EXPECT_TRUE(areClose(sample.sketch.run(), sample.values)) << text;
	}
}

TEST(Onnx, ReadsTypedListsPackedOrNot)
{
	const auto read = [](DataType type, const auto &write) {
		return valuesOf(withTensor(type, write).constants.at(""));
	};
	const std::array halves = { 0x3c00, 0xc000 };

	EXPECT_EQ(read(DataType::Float16,
		       [&](auto &tensor) {
			       tensor.add_packed_int32(5, halves.begin(), halves.end());
		       }),
		  Reals({ 1, -2 }));
	EXPECT_EQ(read(DataType::Int8,
		       [](auto &tensor) {
			       tensor.add_int32(5, -3);
			       tensor.add_int32(5, 4);
		       }),
		  Reals({ -3, 4 }));
	EXPECT_ERROR(ENOEXEC, "has 4 bytes, where 2 of float32 needs 8",
		     read(DataType::Float32, [](auto &tensor) { tensor.add_float(4, 1); }));
}

TEST(Onnx, PutsNodesInOrderAndTakesWeightsOutOfTheInputs)
{
	Sketch s;

	s("Tanh", { s("Add", { s.input({ 2 }), s.floats({ 2 }) }) });

	const std::string text = ane::toString(s.graph);
	std::swap(s.graph.nodes[0], s.graph.nodes[1]);
	s.graph.inputs.push_back({ "c0", DataType::Float32, { 2 } });
	EXPECT_EQ(ane::toString(parseOnnx(encodeOnnx(s.graph))), text);
}

TEST(Onnx, NamesEveryCutFile)
{
	const Bytes whole = encodeOnnx(samples()[1].sketch.graph);

	for (size_t size = 1; size < whole.size(); size++)
		EXPECT_ERROR(ENOEXEC, "truncated",
			     parseOnnx({ whole.begin(), whole.begin() + size }));
}

TEST(Onnx, NamesOtherFiles)
{
	const Folder folder;
	const auto read = [&](std::string_view text) {
		readOnnx(folder.write("m.onnx", bytesOf(text)));
	};

	EXPECT_ERROR(ENOEXEC, "m.onnx: is empty", read(""));
	EXPECT_ERROR(ENOEXEC, "Git LFS pointer", read("version https://example\noid sha256:0\n"));
	EXPECT_ERROR(ENOEXEC, "PyTorch", read("PK\3\4\0\0"sv));
	EXPECT_ERROR(ENOEXEC, "safetensors", read("\x08\1\0\0\0\0\0\0{\"a\""sv));
	EXPECT_ERROR(ENOEXEC, "web page", read("<!DOCTYPE html>"));
	EXPECT_ERROR(ENOEXEC, "not an ONNX model", read("some words"));
	EXPECT_ERROR(EISDIR, "directory", readOnnx(folder / "."));
	EXPECT_ERROR(ENOENT, "none.onnx: ", readOnnx(folder / "none.onnx"));
}

class External : public testing::Test
{
protected:
	External()
	{
		for (const char *name : { "model/data", "blobs", "private" })
			fs::create_directories(folder / name);
		s("Identity", { s.floats({ 2 }, { 3, 4 }) });
	}

	std::string data(const std::string &name, size_t size = 8)
	{
		return folder.write(name, s.graph.constants["c0"].bytes.first(size));
	}

	std::string model(const std::string &location, const std::string &name = "model/m.onnx")
	{
		return folder.write(name, encodeOnnx(s.graph, "c0", location));
	}

	static Reals read(const std::string &path)
	{
		return valuesOf(readOnnx(path).constants.at("c0"));
	}

	Folder folder;
	Sketch s;
};

TEST_F(External, IsReadFromTheModelsFolder)
{
	data("model/data/w");
	EXPECT_EQ(read(model("data/w")), Reals({ 3, 4 }));
}

TEST_F(External, MayBeALinkBesideALinkedModel)
{
	fs::create_symlink(data("blobs/2"), folder / "model/w");
	fs::create_symlink(model("w", "blobs/1"), folder / "model/m.onnx");
	EXPECT_EQ(read(folder / "model/m.onnx"), Reals({ 3, 4 }));
}

TEST_F(External, IsRefusedAnywhereElse)
{
	const std::string secret = data("private/w");

	fs::create_symlink(secret, folder / "model/link");
	fs::create_symlink(folder / "private", folder / "model/door");
	for (const char *location :
	     { secret.c_str(), "../private/w", "data/../../private/w", "link", "door/w" })
		EXPECT_ERROR(EACCES, "outside the model's folder", read(model(location)));
	EXPECT_ERROR(EINVAL, "only with a model that is a file",
		     parseOnnx(encodeOnnx(s.graph, "c0", "w")));
}

TEST_F(External, IsNamedIfMissingOrCut)
{
	EXPECT_ERROR(ENOENT, "tensor 'c0': external data 'w'", read(model("w")));
	data("model/w", 7);
	EXPECT_ERROR(ENOEXEC, "'w': is truncated", read(model("w")));
	EXPECT_ERROR(EINVAL, "not a regular file", read(model("data")));
}

} // namespace

} // namespace ane::compiler::front
