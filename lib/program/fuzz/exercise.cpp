// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "exercise.h"

#include <ane/inspect.h>

#include <algorithm>

namespace ane::fuzz
{

namespace
{

/// A file of a few lines can describe this many tasks or elements, but going over them all would
/// slow the search and show nothing new.
constexpr uint32_t mostTasks = 8;
constexpr uint64_t largestTensor = 0x4000;

void inspect(const Program &program)
{
	const Chain chain(program);

	require(summarizeTasks(program).size() == program.taskCount(), "each task has a row");
	require(disassemble(program.generation(), chain.words(0)).problem.empty(),
		"a task that loads can be disassembled");
	checkExtents(program);
	findBrokenRules(program);
	for (const Tile &tile : program.inputs()) {
		require(tile.layout.size() <= tile.size, "a tensor fits in its buffer");
		if (tile.layout.size() > largestTensor)
			continue;

		std::vector<std::byte> buffer(tile.layout.size());
		std::vector<Half> dense(tile.layout.shape.elements());
		pack(tile.layout, dense, buffer);
		unpack(tile.layout, buffer, dense);
	}
}

void rewrite(const Program &program)
{
	const Program again = Program::parse(encodeHwx(program));
	const auto samePlace = [](const Tile &a, const Tile &b) {
		return a.index == b.index && a.size == b.size && a.layout == b.layout;
	};

	require(again.tasks() == program.tasks(), "writing keeps the tasks");
	require(std::ranges::equal(again.inputs(), program.inputs(), samePlace) &&
			std::ranges::equal(again.outputs(), program.outputs(), samePlace),
		"writing keeps the tensors");
}

} // namespace

void exercise(std::span<const uint8_t> file, const LoadOptions &options)
{
	const std::span bytes = as_bytes(file);
	std::optional<Program> program;

	try {
		program = Program::parse({ bytes.begin(), bytes.end() }, "input", options);
	} catch (const Error &error) {
		requireGoodMessage(error);
		return;
	}
	if (program->taskCount() > mostTasks)
		return;

	inspect(*program);
	rewrite(*program);
	try {
		encodeAnec(*program);
	} catch (const Error &error) {
		requireGoodMessage(error);
	}
}

} // namespace ane::fuzz
