// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Where one job ends and the next begins. Each job is as long as the limits allow, with one
// exception. A layer that is too long for one job is cut from its end, and only what is left over
// joins the job before. Its other jobs then hold nothing else, so that a network which repeats such
// a layer without weights, as attention is, repeats their programs too.
#include "sequence.h"

#include <unordered_set>

namespace ane::compiler
{

namespace
{

/// H13 is reported to have run 13,701 tasks in a job. H14's transfers number a task in 8 bits.
constexpr size_t mostTasksOf(Generation generation)
{
	return generation == Generation::H13 ? 8192 : 254;
}

constexpr size_t mostShared = 24;
constexpr uint64_t mostConstants = 256 << 20;
/// A tenth of the default deadline, by the slow estimate.
constexpr std::chrono::milliseconds mostTime{ 500 };

static_assert(mostFormTasks <= mostTasksOf(Generation::H14));
static_assert(firstTensorTile + mostShared <= tileCount(Generation::H13));

struct FormFacts {
	std::chrono::nanoseconds time{};
	bool beginsJob = false;
};

std::vector<FormFacts> factsOf(const Sequence &sequence)
{
	const size_t most = mostTasksOf(sequence.generation);
	std::vector<FormFacts> facts(sequence.forms.size() + 1);

	for (size_t stage = 0; stage < sequence.plan.stages.size(); stage++) {
		const size_t first = sequence.stageStarts[stage];
		const size_t end = sequence.stageStarts[stage + 1];
		Work work = sequence.plan.stages[stage].layer.about.work;
		size_t tasks = 0;

		work.paddedMultiplyAdds = work.leastMultiplyAdds;
		work.bytes = work.leastBytes;
		for (size_t form = end; form-- > first;) {
			const size_t more = sequence.forms[form].tasks.size();

			facts[form].time = estimate(work).slow / (end - first);
			tasks += more;
			if (tasks > most) {
				facts[form + 1].beginsJob = facts[end].beginsJob = true;
				tasks = more;
			}
		}
	}
	return facts;
}

/// The longest job that begins at @p first.
Span longestFrom(const Sequence &sequence, std::span<const FormFacts> facts, size_t first)
{
	std::unordered_set<BufferId> seen;
	// Buffers that the job shares however long it is; and by form, those that are its own from
	// that form on.
	size_t shared = 0;
	std::multiset<size_t> open;
	size_t tasks = 0;
	uint64_t constants = 0;
	std::chrono::nanoseconds time{};
	Span best{ first, first + 1 };

	for (size_t form = first; form < sequence.forms.size(); form++) {
		for (const isa::Description &task : sequence.forms[form].tasks) {
			forEachUse(task, [&](Use, BufferId id, uint64_t) {
				const Plan::Buffer &buffer = sequence.plan.buffers[id];

				if (!seen.insert(id).second)
					return;
				if (buffer.kind == Plan::Buffer::Constant)
					constants += buffer.size;
				else if (Span{ first, SIZE_MAX }.shares(sequence, id))
					shared++;
				else if (buffer.kind == Plan::Buffer::Scratch)
					open.insert(sequence.lives[id].last);
			});
		}
		open.erase(form);
		tasks += sequence.forms[form].tasks.size();
		time += facts[form].time;
		if (tasks > mostTasksOf(sequence.generation) || constants > mostConstants ||
		    time > mostTime || shared > mostShared)
			break;
		if (shared + open.size() <= mostShared)
			best.end = form + 1;
		if (facts[form + 1].beginsJob)
			break;
	}
	return best;
}

} // namespace

std::vector<Span> cut(const Sequence &sequence)
{
	const std::vector<FormFacts> facts = factsOf(sequence);
	std::vector<Span> spans;

	for (size_t first = 0; first < sequence.forms.size(); first = spans.back().end)
		spans.push_back(longestFrom(sequence, facts, first));
	return spans;
}

} // namespace ane::compiler
