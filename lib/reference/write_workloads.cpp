// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Writes each reference workload as a folder of files: program, inputs, outputs and vector.json.

#include <ane/file.h>
#include <ane/npy.h>
#include <ane/reference.h>

#include <filesystem>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace
{

using Json = nlohmann::ordered_json;

Json writeArrays(const std::filesystem::path &folder, std::string_view prefix,
		 const std::vector<ane::Array> &arrays, const std::vector<ane::Tile> &tiles)
{
	Json list = Json::array();

	for (size_t i = 0; i < arrays.size(); i++) {
		const std::string file = fmt::format("{}{}.npy", prefix, i);
		const ane::Shape &shape = arrays[i].shape;
		const Json sizes = { shape.n, shape.c, shape.h, shape.w };

		ane::writeNpy(folder / file, arrays[i]);
		list.push_back({ { "file", file },
				 { "slot", tiles[i].index },
				 { "shape", sizes },
				 { "stored_shape", sizes } });
	}
	return list;
}

void writeWorkload(const std::filesystem::path &root, const ane::reference::Workload &workload)
{
	const ane::Program &program = workload.program;
	const std::string target = fmt::format("h{}", static_cast<unsigned>(program.generation()));
	const std::filesystem::path folder = root / target / workload.name;
	const std::vector<ane::Array> inputs = workload.inputs();

	std::filesystem::create_directories(folder);
	ane::writeHwx(program, folder / "program.hwx");

	const Json vector = {
		{ "operation", workload.description },
		{ "program", "program.hwx" },
		{ "target", target },
		{ "tasks", program.taskCount() },
		{ "inputs", writeArrays(folder, "in", inputs, program.inputs()) },
		{ "outputs",
		  writeArrays(folder, "out", workload.expected(inputs), program.outputs()) },
		{ "atol", workload.tolerance.absolute },
		{ "rtol", workload.tolerance.relative },
		{ "expected_from", "definition" },
	};
	const std::string text = vector.dump(1) + "\n";
	ane::OutputFile file(folder / "vector.json");

	file.write(as_bytes(std::span(text)));
	file.commit();
}

} // namespace

int main(int argc, char **argv)
try {
	if (argc != 2) {
		std::fputs("usage: write_workloads FOLDER\n", stderr);
		return 2;
	}
	for (const ane::Generation generation : { ane::Generation::H13, ane::Generation::H14 })
		for (const ane::reference::Workload &workload : ane::reference::all(generation))
			writeWorkload(argv[1], workload);
	return 0;
} catch (const std::exception &error) {
	std::fprintf(stderr, "write_workloads: %s\n", error.what());
	return 1;
}
