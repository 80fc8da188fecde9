// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "rules_parts.h"

#include <algorithm>

namespace ane::isa
{

using enum Field;

namespace rules
{

void Findings::add(std::string_view rule, std::string reason)
{
	constexpr std::array<std::string_view, 7> hanging{ "R3", "R4", "R6",           "R8",
							   "R9", "T3", fatalValuesRule };

	if (std::ranges::find(found_, rule, &Violation::rule) == found_.end())
		found_.push_back({ index_, rule, std::move(reason),
				   std::ranges::count(hanging, rule) != 0 });
}

void Findings::add(std::string_view rule, Field field, std::string_view why, unsigned lane)
{
	add(rule, fmt::format("{}: {}", describe(task_, field, lane), why));
}

bool movesTensor(const Task &task, Port port)
{
	if (port == Port::Source2 && !geometry::hasSecondSource(task))
		return false;
	if (port == Port::Destination && task.get(ResultType) != RouteMemory &&
	    task.get(ResultType) != RouteBoth)
		return false;
	return geometry::isActive(task, port);
}

bool waitsForWrites(const Task &task)
{
	// On H13 the field's low bits are the end of a cache hint.
	const unsigned shift = task.generation() == Generation::H13 ? 2 : 0;

	return (task.get(SrcEn) && task.get(Src1Dependency) >> shift) ||
	       (movesTensor(task, Port::Source2) && task.get(Src2Dependency) >> shift);
}

bool hasRing(const Task &task)
{
	return task.get(ResultRing) & 2;
}

} // namespace rules

std::string describe(const Task &task, Field field, unsigned lane)
{
	const bool repeats = placeOf(task.generation(), field).lanes > 1;
	const uint32_t value = task.get(field, lane);

	return fmt::format("{}{} is {}", toString(field), repeats ? fmt::format("[{}]", lane) : "",
			   value < 0x1000 ? fmt::format("{}", value) : fmt::format("{:#x}", value));
}

std::string toString(const Violation &violation)
{
	return fmt::format("breaks rule {}: {}", violation.rule, violation.reason);
}

struct Rules::State {
	explicit State(std::span<const uint64_t> tileSizes) : memory(tileSizes) {}

	rules::MemoryHistory memory;
	rules::L2History l2;
	uint32_t tasks = 0;
	bool linked = true;
};

Rules::Rules(std::span<const uint64_t> tileSizes) : state_(std::make_unique<State>(tileSizes)) {}
Rules::Rules(Rules &&other) noexcept = default;
Rules &Rules::operator=(Rules &&other) noexcept = default;
Rules::~Rules() = default;

std::vector<Violation> Rules::check(const Task &task)
{
	const uint32_t index = state_->tasks++;
	rules::Findings findings(task, index);

	if (task.generation() == Generation::H13) {
		rules::checkFatalValues(task, findings);
		if (!state_->linked)
			findings.add("T3",
				     "NextSize is 0 in the task before, so nothing leads here");
		state_->linked = task.get(NextSize);
	}
	rules::checkAlone(task, findings);
	state_->memory.check(task, index, findings);
	state_->l2.check(task, index, state_->memory.ended(), findings);
	return findings.take();
}

std::vector<Violation> checkRules(const Chain &chain, std::span<const uint64_t> tileSizes)
{
	Rules rules(tileSizes);
	Task task(chain.generation());
	std::vector<Violation> found;

	for (uint32_t index = 0; index < chain.taskCount(); index++) {
		const std::span words = chain.words(index);

		if (index && task.get(NextSize) &&
		    (task.get(NextSize) + 1 != words.size() ||
		     task.get(NextPointer) != chain.offset(index)))
			found.push_back(
				{ index, "T3",
				  "NextPointer and NextSize of the task before lead elsewhere",
				  true });
		task.load(words);
		for (Violation &violation : rules.check(task))
			found.push_back(std::move(violation));
	}
	return found;
}

} // namespace ane::isa
