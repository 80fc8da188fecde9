// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "forms.h"
#include "plan.h"

namespace ane::compiler
{

/// All of a model's tasks in order, before any has an address.
struct Sequence {
	/// The first and the last form that names a buffer.
	struct Life {
		size_t first = SIZE_MAX;
		size_t last = 0;
	};

	Generation generation;
	/// Its buffers include those that the forms asked for.
	Plan plan;
	std::vector<Form> forms{};
	/// For each stage, its first form; and then the count of forms.
	std::vector<size_t> stageStarts{};
	std::vector<Life> lives{};
};

Sequence sequenceOf(Plan plan, Generation generation);

enum class Use {
	Read,
	Write,
	Coefficients,
	Spill
};

/// Calls @p visit with each use of memory, and with its tile and its offset to change.
template <typename Description, typename Visit>
void forEachUse(Description &task, const Visit &visit)
{
	const auto operand = [&](auto &one, Use use) {
		if (one.memory)
			visit(use, *one.memory->tile, one.memory->offset);
		if (one.spill)
			visit(Use::Spill, *one.spill->tile, one.spill->offset);
	};

	operand(task.source, Use::Read);
	if (task.second)
		operand(*task.second, Use::Read);
	if (auto *neural = std::get_if<isa::Neural>(&task.unit); neural && neural->streams)
		visit(Use::Coefficients, neural->streams->tile, neural->streams->offset);
	operand(task.result, Use::Write);
}

/// The forms of one job.
struct Span {
	size_t first;
	size_t end;

	/// Whether the job must be given a buffer, because something else uses it too.
	bool shares(const Sequence &sequence, BufferId buffer) const;
};

std::vector<Span> cut(const Sequence &sequence);

/// One job's tasks, with addresses.
struct Job {
	Chain chain;
	std::vector<Tile> tiles{};
	/// The buffers that it shares, from firstTensorTile on.
	std::vector<BufferId> shared{};
	/// Each with its offset in the constants; and in the job's scratch.
	std::vector<std::pair<BufferId, uint64_t>> constants{};
	std::vector<std::pair<BufferId, uint64_t>> scratch{};
	uint64_t constantsSize = 0;
	uint64_t scratchSize = 0;
	/// For each form.
	std::vector<Work> work{};
};

/// Takes the tasks out of the span's forms.
Job jobOf(Sequence &sequence, Span span);

Work workOf(const Task &task);

} // namespace ane::compiler
