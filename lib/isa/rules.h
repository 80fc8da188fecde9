// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/isa.h>

#include <memory>
#include <string>

/// What a chain of tasks must obey beyond having a meaning. Breaking one of these has hung a real
/// engine or given wrong results, or is something that Apple's compiler never does.
/// Documentation/datapath.rst lists them.
namespace ane::isa
{

struct Violation {
	uint32_t task;
	/// Such as "R5".
	std::string_view rule;
	/// Names the fields and their values.
	std::string reason;
	/// Silicon hangs, and otherwise may give wrong results.
	bool hangs = false;
};

/// The rule against plain values that hung an M1. They leave a task with no meaning, so it comes
/// before any other that the task breaks.
constexpr std::string_view fatalValuesRule = "R14";

/// Such as "CoeffSize[3] is 64".
std::string describe(const Task &task, Field field, unsigned lane = 0);
/// "breaks rule R5: ...", without the task.
std::string toString(const Violation &violation);

/// Follows the tasks of one job, in order.
class Rules
{
public:
	/// With the sizes of the tiles, by number, it also checks that tasks stay inside them.
	explicit Rules(std::span<const uint64_t> tileSizes = {});
	Rules(Rules &&other) noexcept;
	Rules &operator=(Rules &&other) noexcept;
	~Rules();

	/// What the job's next task breaks: each rule at most once.
	std::vector<Violation> check(const Task &task);

private:
	struct State;

	std::unique_ptr<State> state_;
};

/// Takes time in proportion to the tasks. Throws ENOEXEC if their words are malformed.
std::vector<Violation> checkRules(const Chain &chain, std::span<const uint64_t> tileSizes = {});

} // namespace ane::isa
