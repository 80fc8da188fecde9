// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Writes the programs that the tests beside it run: make_programs FOLDER.
#include "odd_programs.h"

#include <cstdio>

#include <sys/stat.h>

using namespace ane;
using test::changedAdd;

namespace
{

constexpr unsigned freeTile = 9;

Task firstTask(const Chain &chain)
{
	Task task(chain.generation());
	task.load(chain.words(0));
	return task;
}

Tile &firstOf(ProgramParts &parts, Role role)
{
	return *std::ranges::find(parts.tiles, role, &Tile::role);
}

/// A second task and a second output: "sum" and "product".
void addProduct(ProgramParts &parts)
{
	constexpr uint32_t multiply = 1;
	Task add = firstTask(parts.chain);
	Task second = add;
	const bool m1 = add.generation() == Generation::H13;
	const Shape shape = firstOf(parts, Role::Output).layout.shape;

	add.set(Field::Events, m1 ? 0x400 : 0x08);
	second.set(Field::Events, m1 ? 0x422 : 0x22);
	second.set(Field::PeOp, multiply).bind(Port::Destination, freeTile);
	parts.chain = Chain(add.generation());
	parts.chain.append(add).append(second);
	firstOf(parts, Role::Output).name = "sum";
	parts.addTensor(freeTile, Role::Output, "product", shape);
}

/// The order of macOS 14's compiler, which old tools get wrong.
void putOutputLast(ProgramParts &parts)
{
	parts.chain.rebind(0, Port::Destination, freeTile);
	firstOf(parts, Role::Output).index = freeTile;
}

void giveOddNames(ProgramParts &parts)
{
	firstOf(parts, Role::Input).name = "a=b/\"c\"\x1b[2J\n\xff";
	firstOf(parts, Role::Output).name = "r\xc3\xa9sultat";
}

void writeFamily(Generation generation, const std::string &folder)
{
	auto write = [&](const std::string &name, const Program &program) {
		writeHwx(program, folder + "/" + name + ".hwx");
	};
	auto change = [&](const std::string &name, auto how) {
		write(name, changedAdd(generation, name, how));
	};

	mkdir(folder.c_str(), 0777);
	for (const std::string &name : reference::names(generation))
		write(name, reference::make(generation, name).program);
	write("hanging", test::hanging(generation));
	write("overrunning", test::overrunning(generation));
	write("unbound", test::withUnboundTile(generation));
	// The file is large enough to stay on disk until its tasks are wanted.
	change("large_hanging", [](ProgramParts &parts) {
		parts.chain.patch(0, Field::Cin, 0);
		parts.constants.resize(4 << 20);
	});
	ProgramParts large(reference::make(generation, "conv").program);
	large.constants.resize(33 << 20);
	write("large_conv", large.assemble("large_conv"));
	change("two_outputs", addProduct);
	change("odd_names", giveOddNames);
	change("output_last", putOutputLast);
	change("unknown_type",
	       [](ProgramParts &parts) { parts.chain.patch(0, Field::TaskType, 7); });
	change("breaks_rule",
	       [](ProgramParts &parts) { parts.chain.patch(0, Field::SourceRoute, 1); });
	change("zero_task",
	       [](ProgramParts &parts) { std::ranges::fill(parts.chain.words(0), 0); });
	if (generation == Generation::H14) {
		change("no_events",
		       [](ProgramParts &parts) { parts.chain.patch(0, Field::Events, 0); });
		return;
	}

	write("obscure", test::obscure(0));
	change("bad_link", [](ProgramParts &parts) {
		addProduct(parts);
		// The second task moves one word back, into the gap after the first.
		const std::span<uint32_t> second = parts.chain.words(1);
		std::ranges::copy(second, second.data() - 1);
		parts.chain.patch(0, Field::NextPointer, parts.chain.offset(1) - 4);
	});
	change("writes_tasks",
	       [](ProgramParts &parts) { parts.chain.patch(0, Field::DstTile, 0); });
	// Word 10 heads the first packet, and 0x20000 is in the task manager.
	change("strange_register", [](ProgramParts &parts) {
		parts.chain.words(0)[10] = (parts.chain.words(0)[10] & 0xfc000000) | 0x20000;
	});
	for (const char *name : { "mul", "relu", "conv", "concat" })
		writeAnec(reference::make(generation, name).program, folder + "/" + name + ".anec");
}

} // namespace

int main(int argc, char **argv)
try {
	if (argc != 2)
		throw Error(EINVAL, "usage: make_programs FOLDER");
	mkdir(argv[1], 0777);
	writeFamily(Generation::H13, std::string(argv[1]) + "/h13");
	writeFamily(Generation::H14, std::string(argv[1]) + "/h14");
	return 0;
} catch (const Error &error) {
	std::fprintf(stderr, "%s\n", error.what());
	return 1;
}
