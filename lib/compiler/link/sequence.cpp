// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "sequence.h"

#include <cstring>

namespace ane::compiler
{

namespace
{

/// Some seconds of the engine's time.
constexpr size_t mostTasks = 1 << 19;

class PlanBuffers : public Buffers
{
public:
	explicit PlanBuffers(std::vector<Plan::Buffer> &buffers) : buffers_(buffers) {}

	BufferId temporary(uint64_t size) override { return add({ Plan::Buffer::Scratch, size }); }

	BufferId spill(uint64_t size) override
	{
		if (!spill_)
			spill_ = add({ Plan::Buffer::Spill });
		buffers_[*spill_].size = std::max(buffers_[*spill_].size, size);
		return *spill_;
	}

	BufferId constant(uint64_t size, std::function<void(std::span<std::byte>)> write) override
	{
		return add({ Plan::Buffer::Constant, size, std::move(write) });
	}

	BufferId table(const isa::TableWords &words) override
	{
		const auto bytes = std::bit_cast<Bytes>(words);
		const auto [known, added] = tables_.try_emplace(bytes);

		if (added)
			known->second = constant(bytes.size(), [bytes](std::span<std::byte> into) {
				std::memcpy(into.data(), bytes.data(), bytes.size());
			});
		return known->second;
	}

private:
	using Bytes = std::array<std::byte, sizeof(isa::TableWords)>;

	BufferId add(Plan::Buffer buffer)
	{
		buffers_.push_back(std::move(buffer));
		return buffers_.size() - 1;
	}

	std::vector<Plan::Buffer> &buffers_;
	std::optional<BufferId> spill_;
	std::map<Bytes, BufferId> tables_;
};

} // namespace

Sequence sequenceOf(Plan plan, Generation generation)
{
	Sequence sequence{ generation, std::move(plan) };
	std::vector<Form> &forms = sequence.forms;
	PlanBuffers buffers(sequence.plan.buffers);
	size_t counted = 0;
	size_t tasks = 0;

	for (const Plan::Stage &stage : sequence.plan.stages) {
		const ModelLayer &about = stage.layer.about;

		sequence.stageStarts.push_back(forms.size());
		try {
			for (const Step &step : stage.steps) {
				appendForms(step, generation, buffers, forms);
				for (; counted < forms.size(); counted++)
					tasks += forms[counted].tasks.size();
				if (tasks > mostTasks)
					fail(E2BIG, "the model needs more than {} tasks",
					     mostTasks);
			}
		} catch (const Error &error) {
			failIn(about.nodes, about.kind, error);
		}
	}
	sequence.stageStarts.push_back(forms.size());

	sequence.lives.resize(sequence.plan.buffers.size());
	for (size_t form = 0; form < forms.size(); form++)
		for (const isa::Description &task : forms[form].tasks)
			forEachUse(task, [&](Use, BufferId buffer, uint64_t) {
				Sequence::Life &life = sequence.lives[buffer];

				life = { std::min(life.first, form), form };
			});
	return sequence;
}

bool Span::shares(const Sequence &sequence, BufferId buffer) const
{
	const Plan::Buffer::Kind kind = sequence.plan.buffers[buffer].kind;
	const Sequence::Life &life = sequence.lives[buffer];

	return kind == Plan::Buffer::Input || kind == Plan::Buffer::Output ||
	       (kind == Plan::Buffer::Scratch && (life.first < first || life.last >= end));
}

} // namespace ane::compiler
