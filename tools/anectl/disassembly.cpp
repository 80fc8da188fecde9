// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "disassembly.h"

#include <fmt/format.h>

namespace anectl
{

Json toJson(const ane::Disassembly &task)
{
	Json words = Json::array();

	for (const ane::DecodedWord &word : task.words) {
		Json fields = Json::object();
		for (const ane::FieldValue &field : word.fields)
			fields.set(field.name, field.value);
		words.push(Json::object({
			{ "block", word.block },
			{ "address", word.address },
			{ "value", word.value },
			{ "tile", word.tile },
			{ "fields", std::move(fields) },
		}));
	}
	return Json::object({
		{ "words", std::move(words) },
		{ "problem", task.problem.empty() ? Json() : Json(task.problem) },
	});
}

void print(const ane::Disassembly &task)
{
	for (const ane::DecodedWord &word : task.words)
		fmt::print("  {}\n", toString(word));
	if (!task.problem.empty())
		fmt::print("  The rest can't be decoded: {}\n", task.problem);
}

} // namespace anectl
