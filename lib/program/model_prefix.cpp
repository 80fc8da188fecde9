// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Cuts a model short, so that an engine stops where a layer's result can be read.
#include "encoder.h"
#include "model_data.h"
#include "program_data.h"
#include "records.h"

namespace ane
{

namespace
{

/// Chain::append() puts H14's filler in again, where the task's place calls for it.
std::vector<uint32_t> withoutFiller(Generation generation, std::span<const uint32_t> words)
{
	std::vector<uint32_t> kept(words.begin(), words.end());

	if (generation != Generation::H14)
		return kept;

	const uint32_t head = placeOf(generation, Field::Filler).address / 4;
	records::forEachWrite(generation, words, [&](const records::Write &write) {
		if (words[write.head] != head)
			return;

		const auto at = kept.end() - static_cast<ptrdiff_t>(words.size() - write.head);
		kept.erase(at, at + 2);
	});
	return kept;
}

/// Only the words that link the last task and mark it as such change.
Program firstTasksOf(const Program &program, uint32_t count)
{
	const Chain whole(program);
	Chain chain(program.generation());

	for (uint32_t index = 0; index < count; index++) {
		Task task(program.generation());

		withContext(fmt::format("{}: task {}", program.name(), index), [&] {
			task.load(withoutFiller(program.generation(), whole.words(index)));
		});
		if (index + 1 < count)
			chain.append(task);
		else
			isa::append(chain, task, true);
	}

	auto data = std::make_shared<ProgramData>(ProgramHandle::dataOf(program));
	data->tasksSource =
		std::make_shared<Source>(std::vector(chain.bytes().begin(), chain.bytes().end()));
	data->tasksOffset = 0;
	data->tasksSize = chain.bytes().size();
	data->taskCount = count;
	data->firstTaskSize = chain.firstTaskSize();
	return ProgramHandle::wrap(std::move(data));
}

} // namespace

ModelParts prefixOf(const ModelParts &parts, size_t layer)
{
	ModelParts prefix = parts;
	std::vector<std::optional<uint32_t>> renumbered(parts.programs.size());
	uint64_t left = 0;

	prefix.layers.resize(layer + 1);
	for (const ModelParts::Layer &kept : prefix.layers)
		left += kept.about.work.tasks;

	prefix.programs.clear();
	prefix.runs.clear();
	for (auto run = parts.runs.begin(); left; ++run) {
		const Program &program = parts.programs[run->program];
		const uint32_t count = std::min<uint64_t>(left, program.taskCount());
		const bool whole = count == program.taskCount();
		std::optional<uint32_t> &number = renumbered[run->program];

		if (!whole || !number) {
			number = prefix.programs.size();
			prefix.programs.push_back(whole ? program : firstTasksOf(program, count));
		}
		prefix.runs.push_back({ *number, run->bindings });
		left -= count;
	}
	return prefix;
}

} // namespace ane
