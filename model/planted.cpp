// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "planted.h"

#include <algorithm>

#include <fmt/format.h>

namespace ane::model::planted
{

namespace
{

constexpr std::string_view unplanted = "none";
constexpr std::string_view everyTask = "any";

/// In both bytes of a half, so that a wrong value is finite and looks as plausible as the right
/// one.
constexpr std::byte mantissaBits{ 1 };

constexpr std::array taskFields = {
#define ANE_FIELD(name, h13, h14) Field::name,
#include <ane/fields.def>
#undef ANE_FIELD
};

/// Some text, and the number after it.
struct Numbered {
	std::string_view name;
	uint32_t number;
};

std::optional<Numbered> numbered(std::string_view text, char separator)
{
	const size_t at = text.find(separator);
	const std::optional<uint32_t> number = toNumber(text.substr(at + 1), 0, UINT32_MAX);

	if (at == std::string_view::npos || !number)
		return std::nullopt;
	return Numbered{ text.substr(0, at), *number };
}

/// Whether each FIELD:VALUE of @p text is well formed, and passes @p test.
template <typename Test>
bool allFields(std::string_view text, Test test)
{
	const std::vector<std::string_view> terms = split(text, '+');

	return !terms.empty() && std::ranges::all_of(terms, [&](std::string_view each) {
		const std::optional<Numbered> term = numbered(each, ':');

		return term && std::ranges::any_of(taskFields, [&](Field field) {
			       return toString(field) == term->name && test(field, term->number);
		       });
	});
}

bool isSuchATask(std::string_view text, Generation generation, std::span<const uint32_t> words)
try {
	if (text == unplanted || text == everyTask)
		return text == everyTask;

	Task task(generation);
	task.load(words);
	return allFields(text,
			 [&](Field field, uint32_t value) { return task.get(field) == value; });
} catch (const Error &) {
	// The datapath says what is wrong with it.
	return false;
}

bool isRegisterName(std::string_view text)
{
	constexpr std::array blocks = { "ane", "dart0", "dart1", "dart2", "pmgr", "set", "fuse" };
	const std::optional<Numbered> place = numbered(text, '+');

	return place && std::ranges::find(blocks, place->name) != blocks.end();
}

bool reaches(const Access &access, std::string_view name)
{
	const std::optional<Numbered> place = numbered(name, '+');

	return place && place->name == access.block && place->number == access.offset;
}

} // namespace

bool namesTasks(std::string_view text)
{
	return text == unplanted || text == everyTask ||
	       allFields(text, [](Field, uint32_t) { return true; });
}

bool namesRegister(std::string_view text)
{
	return text == unplanted || isRegisterName(text);
}

bool namesBits(std::string_view text)
{
	const std::optional<Numbered> bits = numbered(text, ':');

	return text == unplanted || (bits && isRegisterName(bits->name));
}

bool survivesTask(Machine &machine, Job &job, Generation generation,
		  std::span<const uint32_t> words)
{
	const Settings &settings = machine.settings();

	if (isSuchATask(settings.plantReset, generation, words))
		machine.hazard(
			"RESET",
			fmt::format("task {} resets the machine, as plant_reset asks", job.task()));
	if (isSuchATask(settings.plantWrong, generation, words))
		job.dma().corruptWrites(mantissaBits);
	if (!isSuchATask(settings.plantHang, generation, words))
		return true;

	job.hang("plant_hang asks for that");
	return false;
}

void beforeAccess(Machine &machine, const Access &access)
{
	const std::string &planted = machine.settings().plantResetAt;

	if (planted != unplanted && reaches(access, planted))
		machine.hazard("RESET", planted + " resets the machine, as plant_reset_at asks");
}

uint32_t flippedBits(const Machine &machine, const Access &access)
{
	const std::string &planted = machine.settings().plantRead;
	if (planted == unplanted)
		return 0;

	const std::optional<Numbered> bits = numbered(planted, ':');
	return bits && reaches(access, bits->name) ? bits->number : 0;
}

} // namespace ane::model::planted
