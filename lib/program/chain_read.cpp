// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Finds the tasks of a program. The rest of Chain knows no program, and is in lib/isa.
#include <ane/task.h>

#include "records.h"

namespace ane
{

namespace
{

uint32_t headerField(Generation generation, std::span<const uint32_t> task, Field field)
{
	const Place &place = placeOf(generation, field);

	return place.extract(task[place.index]);
}

} // namespace

Chain::Chain(const Program &program)
	: generation_(program.generation()), words_(program.tasksSize() / 4)
{
	const bool h13 = generation_ == Generation::H13;
	const size_t header = records::shortestHeader(generation_);
	uint64_t first = h13 ? 0 : records::h14PrefixWords;
	uint64_t count = program.firstTaskSize() / 4;

	const auto refuse = [&](const std::string &why) {
		fail(ENOEXEC, "{}: task {} of {} {}", program.name(), taskCount(),
		     program.taskCount(), why);
	};
	const auto take = [&](uint64_t size) {
		if (first + size > words_.size())
			refuse(fmt::format("(at {:#x}) runs past the {} bytes of tasks", first * 4,
					   program.tasksSize()));
		return std::span(words_).subspan(first, size);
	};

	program.readTasks(as_writable_bytes(std::span(words_)));
	for (;;) {
		if (!h13)
			count = headerField(generation_, take(header), Field::TaskWords);

		const std::span task = take(std::max<uint64_t>(count, header));
		if (records::allZero(task))
			refuse("is all zeros, which would hang the engine");
		if (count < header)
			refuse(fmt::format("has {} words, too few for its header", count));

		extents_.push_back({ static_cast<uint32_t>(first), static_cast<uint32_t>(count) });
		if (taskCount() == program.taskCount())
			break;
		if (!h13) {
			first = roundUp(first + count, records::h14TaskAlignment);
			continue;
		}

		const uint32_t next = headerField(generation_, task, Field::NextPointer);
		if (!headerField(generation_, task, Field::NextTileEn))
			refuse("is missing: the task before it has no link (NextTileEn is 0)");
		if (headerField(generation_, task, Field::NextTile) || next % 4)
			refuse("is linked from outside tile 0, or at an unaligned offset");
		first = next / 4;
		count = headerField(generation_, task, Field::NextSize) + 1;
	}
}

} // namespace ane
