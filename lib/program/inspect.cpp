// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/inspect.h>

#include "geometry.h"
#include "program_data.h"
#include "records.h"
#include "rules.h"

namespace ane
{

using enum Field;

namespace
{

/// The name of a field's value, or the field and its number where it has none.
std::string nameValue(const Task &task, Field field, std::initializer_list<std::string_view> names)
{
	const uint32_t value = task.get(field);

	if (value < names.size() && !std::data(names)[value].empty())
		return std::string(std::data(names)[value]);
	return fmt::format("{} {}", toString(field), value);
}

std::string describeWindow(const Task &task)
{
	std::string text = fmt::format(" {}x{}", task.get(Kh), task.get(Kw));

	if (task.get(Sx) != 1 || task.get(Sy) != 1)
		text += fmt::format(", stride {}x{}", task.get(Sy), task.get(Sx));
	if (task.get(Ox) != 1 || task.get(Oy) != 1)
		text += fmt::format(", upsample {}x{}", task.get(Oy), task.get(Ox));
	return text;
}

std::string neuralOperation(const Task &task)
{
	std::string text = nameValue(task, OpMode, { "conv", "", "", "max of channels", "copy" });

	if (task.get(OpMode) == ModeConvolve && task.get(UnitKernel)) {
		text = geometry::sumsChannels(task) ? "sum of channels" : "offset";
	} else if (task.get(OpMode) == ModeConvolve) {
		text += describeWindow(task);
		text += task.get(Unicast) ? ", unicast" : "";
		text += task.get(Sparse) ? ", sparse" : "";
		text += task.get(Palettised) ? ", palettised" : "";
		text += task.get(BiasMode) ? ", bias" : "";
	}
	text += task.get(PostScale) != halfOne ? ", scale" : "";
	if (task.get(Nonlinear))
		text += ", " + nameValue(task, Nonlinear, { "", "relu", "table" });
	return text;
}

std::string planarOperation(const Task &task)
{
	const uint32_t kind = task.get(TaskType);

	if (kind == KindPooling)
		return "pool" + describeWindow(task);
	if (kind > KindBinaryReduce)
		return nameValue(task, TaskType, {});

	std::string text = nameValue(task, PeOp, { "add", "mul", "max", "min", "square of sum" });
	if (kind == KindGain)
		text = "offset and gain";
	else if (!geometry::hasSecondSource(task) && task.get(PeOp) == OpAdd)
		text = "copy";

	text += task.get(Negate1) || task.get(Negate2) ? ", negate" : "";
	text += task.get(Bias) ? ", bias" : "";
	text += task.get(Scale) != halfOne || task.get(PreScale) != halfOne ? ", scale" : "";
	if (task.get(Cond))
		text += ", " + nameValue(task, Cond, { "", "abs" });
	text += task.get(PlanarRelu) ? ", relu" : "";
	if (geometry::reduces(task))
		text += ", reduce " + nameValue(task, Reduce, { "sum", "", "max", "min" });
	if (task.get(Finish))
		text += ", " + nameValue(task, Finish, { "", "reciprocal", "rsqrt" });
	return text;
}

std::string describeRoute(const Task &task, Port port, uint32_t route)
{
	if (route == RouteL2)
		return "L2";
	if (route == RouteChain)
		return "chain";

	const std::optional<unsigned> tile = task.tile(port);
	return (tile ? fmt::format("tile {}", *tile) : "no tile") +
	       (route == RouteBoth ? ", L2" : "");
}

std::vector<FieldValue> decodeFields(Generation generation, unsigned index, uint32_t word)
{
	const std::span<const Place> places = placesOf(generation);
	std::vector<FieldValue> fields;

	for (size_t field = 0; field < places.size(); field++) {
		const Place &place = places[field];
		const unsigned lane = index - place.index;

		if (lane >= place.lanes)
			continue;

		std::string name(toString(static_cast<Field>(field)));
		if (place.lanes > 1)
			name += fmt::format("[{}]", lane);
		fields.push_back({ std::move(name), place.extract(word) });
	}
	if (const uint32_t rest = word & ~namedBits(generation, index))
		fields.push_back({ "unknown", rest });
	return fields;
}

} // namespace

std::vector<TaskSummary> summarizeTasks(const Program &program)
{
	const Chain chain(program);
	std::vector<TaskSummary> rows;

	forEachTask(program, chain, [&](uint32_t index, const Task &task) {
		const bool neural = task.get(TaskType) == KindNeural;
		TaskSummary row{ index,
				 chain.offset(index),
				 static_cast<uint32_t>(chain.words(index).size_bytes()),
				 neural ? "neural" : "planar",
				 neural ? neuralOperation(task) : planarOperation(task),
				 geometry::inputShape(task),
				 geometry::storedShape(task, Port::Destination),
				 { describeRoute(task, Port::Source1, task.get(Src1Type)) },
				 describeRoute(task, Port::Destination, task.get(ResultType)) };

		if (geometry::hasSecondSource(task))
			row.sources.push_back(
				describeRoute(task, Port::Source2, geometry::secondRoute(task)));
		if (geometry::isTransposed(task, Port::Destination))
			row.operation += ", transpose";
		rows.push_back(std::move(row));
	});
	return rows;
}

std::vector<BrokenRule> findBrokenRules(const Program &program)
{
	isa::Rules rules;
	std::vector<BrokenRule> found;

	forEachTask(program, Chain(program), [&](uint32_t index, const Task &task) {
		for (const isa::Violation &violation : rules.check(task))
			found.push_back({ index, std::string(violation.rule),
					  fmt::format("task {} {}", index, toString(violation)) });
	});
	return found;
}

Disassembly disassemble(Generation generation, std::span<const uint32_t> words)
{
	Disassembly result;

	const auto addWrite = [&](const records::Write &write) {
		for (size_t i = 0; i < write.count; i++) {
			const uint32_t address = write.address + 4 * i;
			const Register found = findRegister(generation, address);
			DecodedWord word{
				"unknown", address, words[write.first + i], write.slot, {}
			};

			if (found.block) {
				word.block = found.block->name;
				word.fields = decodeFields(generation, found.index, word.value);
			}
			result.words.push_back(std::move(word));
		}
	};

	try {
		const size_t header = words.size() <= records::shortestHeader(generation)
					      ? words.size()
					      : records::headerWords(generation, words);

		for (uint32_t i = 0; i < header; i++)
			result.words.push_back({ "header",
						 4 * i,
						 words[i],
						 {},
						 decodeFields(generation, i, words[i]) });
		if (!words.empty() && records::allZero(words))
			fail(ENOEXEC, "is all zeros");
		records::forEachWrite(generation, words, addWrite);
	} catch (const Error &error) {
		result.problem = fmt::format("the task {}", error.what());
	}
	return result;
}

std::string toString(const DecodedWord &word)
{
	std::string text =
		fmt::format("{:11} {:#07x} = {:#010x}", word.block, word.address, word.value);

	if (word.tile)
		text += fmt::format(" + tile {}", *word.tile);
	text += word.fields.empty() ? "" : " ";
	// Counts read best in decimal, and the offsets and masks above them in hexadecimal.
	for (const FieldValue &field : word.fields)
		text += field.value < 0x1000 ? fmt::format(" {}={}", field.name, field.value)
					     : fmt::format(" {}={:#x}", field.name, field.value);
	return text;
}

} // namespace ane
