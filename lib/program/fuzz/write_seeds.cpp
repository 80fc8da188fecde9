// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Writes small valid inputs for the fuzzers to start from.

#include <ane/file.h>
#include <ane/npy.h>
#include <ane/reference.h>
#include <ane/task.h>

#include "hwx_format.h"
#include "registers.h"
#include "sample_model.h"
#include "source.h"

#include <filesystem>

namespace
{

using namespace ane;

std::filesystem::path root;

void save(const std::string &kind, const std::string &name, std::span<const std::byte> bytes)
{
	std::filesystem::create_directories(root / kind);

	OutputFile file(root / kind / name);
	file.write(bytes);
	file.commit();
}

/// Without its padding to whole pages, where most mutations would be wasted.
Draft compactHwx(const Program &program)
{
	using namespace hwx;
	const std::vector<std::byte> bytes = encodeHwx(program);
	const View view(bytes, "a seed");
	const size_t end = header::end + view.u32(header::commandsSize);
	const size_t constantsStart = roundUp(program.tasksSize(), lineSize);
	const size_t size = constantsStart + program.constantsSize();
	Draft file;

	file.put(0, std::span(bytes).first(end));
	file.put(end, std::span(bytes).subspan(roundUp(end, pageSize), size));
	for (size_t at = header::end; at < end; at += view.u32(at + command::size)) {
		if (view.text(at + segment::name, fixedNameSize) != "__TEXT")
			continue;
		file.u64(at + segment::fileOffset, end);
		file.u64(at + segment::fileSize, size);
		file.u32(at + segment::sections + section::fileOffset, end);
		file.u32(at + segment::sections + section::end + section::fileOffset,
			 end + constantsStart);
	}
	Program::parse({ file.bytes().begin(), file.bytes().end() });
	return file;
}

void saveProgram(const reference::Workload &workload)
{
	const Generation generation = workload.program.generation();
	const std::string name =
		fmt::format("h{}-{}", static_cast<unsigned>(generation), workload.name);
	ProgramParts parts(workload.program);

	parts.constants.resize(0xc0);
	parts.tiles.push_back({ scratchTile, Role::Scratch, pageSize, {}, {} });

	const Program program = parts.assemble(name);
	save("hwx", name, compactHwx(program).bytes());
	if (generation == Generation::H13)
		save("anec", name, encodeAnec(program));

	// As lib/datapath/fuzz wants it: the generation, a task, and then constants.
	for (size_t i = 0; i < parts.chain.taskCount(); i++) {
		Draft seed;

		seed.u32(0, static_cast<uint32_t>(generation) | parts.chain.words(i).size() << 8);
		seed.put(seed.size(), as_bytes(parts.chain.words(i)));
		seed.put(seed.size(), parts.constants);
		save("task", fmt::format("{}-{}", name, i), seed.bytes());
	}
}

void saveNpy(const std::string &name, unsigned major, const std::string &header, size_t size)
{
	Draft file;

	file.text(0, "\x93NUMPY");
	file.u32(6, major);
	file.u32(8, header.size());
	file.text(major == 1 ? 10 : 12, header + std::string(size, '\x41'));
	save("npy", name, file.bytes());
}

} // namespace

int main(int argc, char **argv)
try {
	if (argc != 2) {
		std::fputs("usage: write_seeds FOLDER\n", stderr);
		return 2;
	}
	root = argv[1];
	for (const Generation generation : { Generation::H13, Generation::H14 }) {
		for (const reference::Workload &workload : reference::all(generation))
			saveProgram(workload);
		saveProgram(reference::longChain(generation, 3));
	}

	const Model model = test::sampleModel(Generation::H13);
	const std::string manifest = encodeManifest(partsOf(model));
	save("anem", "file", model.encode());
	save("anem", "manifest", as_bytes(std::span(manifest)));

	saveNpy("fortran", 2, "{'descr': '>f8', 'fortran_order': True, 'shape': (2, 3), }", 48);
	saveNpy("integer", 3, R"({"shape": (2L, 3L, 1L), "descr": "<i4", "fortran_order": False})",
		24);
	saveNpy("object", 1, "{'descr': '|O', 'fortran_order': False, 'shape': (), }", 8);
	saveNpy("record", 1, "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1,), }",
		4);
	save("npy", "plain", encodeNpy({ { 1, 2, 3, 1 }, std::vector<Half>(6) }));
	return 0;
} catch (const std::exception &error) {
	std::fprintf(stderr, "write_seeds: %s\n", error.what());
	return 1;
}
