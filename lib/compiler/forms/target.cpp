// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "target.h"

namespace ane::compiler
{

namespace forms
{

namespace
{

constexpr Facts h13Facts{
	.sparseBlock = 8,
	.mostStridedOutputs = 128,
	.slicesShareImages = false,
	.tilesHoldResults = false,
	.spills = true,
	.turnsIntoMemory = true,
	.wholeRounds = false,
	.narrowIsSmall = false,
	.turnsStatistics = false,
	.staging = neuralSource | neuralResult,
	.planarWeavesQueries = false,
	.valuesStay = true,
	.scores = { neuralResult, nothing },
	.maximum = { neuralResult, nothing },
};

constexpr Facts h14Facts{
	.sparseBlock = 16,
	.mostStridedOutputs = UINT32_MAX,
	.slicesShareImages = true,
	.tilesHoldResults = true,
	.spills = false,
	.turnsIntoMemory = false,
	.wholeRounds = true,
	.narrowIsSmall = true,
	.turnsStatistics = true,
	.staging = nothing,
	.planarWeavesQueries = true,
	.valuesStay = false,
	.scores = { nothing, planarResult, Follows::Neural },
	.maximum = { nothing, nothing, Follows::Neural },
};

} // namespace

void waitFor(Description &task, const Order &order)
{
	task.sourcesWaitFor = order.sources;
	task.resultWaitsFor = order.result;
	task.follows = order.follows;
}

Target::Target(Generation chip, Buffers &store, std::vector<Form> &list)
	: generation(chip), facts(chip == Generation::H13 ? h13Facts : h14Facts), buffers(store),
	  forms(list)
{
}

void Target::emit(std::string_view name, Evidence evidence, std::vector<Description> tasks) const
{
	forms.push_back({ name, evidence, std::move(tasks) });
}

} // namespace forms

void appendForms(const Step &step, Generation generation, Buffers &buffers,
		 std::vector<Form> &forms)
{
	const forms::Target target(generation, buffers, forms);

	std::visit([&](const auto &work) { forms::append(target, work); }, step);
}

} // namespace ane::compiler
