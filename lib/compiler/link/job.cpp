// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Joins forms into one chain. A read of what the job has written waits for earlier writes, and
// coefficients name their writer. No write waits: scratch is reused only long after its last read.
#include "arena.h"
#include "rules.h"
#include "sequence.h"

#include <unordered_map>

namespace ane::compiler
{

namespace
{

/// Three times as many tasks as an M2 is reported to keep in flight.
constexpr size_t reuseDistance = 57;

/// What the job does with a buffer. Moments are the numbers of its tasks.
struct Usage {
	BufferId buffer;
	Lease lease;
	unsigned reads = 0;
	bool written = false;
	unsigned tile = 0;
	/// Up to the task that is being linked.
	std::optional<uint32_t> lastWriter{};
};

class Linker
{
public:
	Linker(Sequence &sequence, Span span)
		: sequence_(sequence), span_(span), job_{ Chain(sequence.generation) }
	{
	}

	Job link()
	{
		survey();
		giveAddresses();
		encode();
		return std::move(job_);
	}

private:
	std::span<Form> forms() const
	{
		return std::span(sequence_.forms).subspan(span_.first, span_.end - span_.first);
	}

	Usage &usageOf(BufferId buffer) { return usages_[indices_.at(buffer)]; }

	void survey();
	void giveAddresses();
	void order(isa::Description &task);
	void encode();

	Sequence &sequence_;
	Span span_;
	Job job_;
	size_t taskCount_ = 0;
	/// The writes of the tasks before this one have reached memory.
	uint32_t lastWait_ = 0;
	/// In the order of first use, so that equal jobs get equal addresses.
	std::vector<Usage> usages_;
	std::unordered_map<BufferId, size_t> indices_;
};

void Linker::survey()
{
	for (const Form &form : forms()) {
		for (const isa::Description &task : form.tasks) {
			forEachUse(task, [&](Use use, BufferId buffer, uint64_t) {
				const uint64_t size = sequence_.plan.buffers[buffer].size;

				if (indices_.try_emplace(buffer, usages_.size()).second)
					usages_.push_back(
						{ buffer, { size, taskCount_, taskCount_ } });

				Usage &usage = usageOf(buffer);
				usage.lease.last = taskCount_;
				usage.reads += use == Use::Read || use == Use::Coefficients;
				usage.written |= use == Use::Write;
			});
			taskCount_++;
		}
	}
}

void Linker::giveAddresses()
{
	std::vector<Lease> leases;

	for (Usage &usage : usages_) {
		const uint64_t size = usage.lease.size;

		if (sequence_.plan.buffers[usage.buffer].kind == Plan::Buffer::Constant) {
			usage.tile = constantsTile;
			usage.lease.offset = job_.constantsSize;
			job_.constants.emplace_back(usage.buffer, job_.constantsSize);
			job_.constantsSize += roundUp(size, lineSize);
		} else if (span_.shares(sequence_, usage.buffer)) {
			usage.tile = firstTensorTile + job_.shared.size();
			job_.shared.push_back(usage.buffer);
			job_.tiles.push_back(
				{ usage.tile, usage.written ? Role::Output : Role::Input,
				  roundUp(size, pageSize), fmt::format("t{}", usage.tile),
				  Layout::padded({}) });
		} else {
			usage.tile = scratchTile;
			leases.push_back(usage.lease);
		}
	}

	job_.scratchSize = allocate(leases, reuseDistance);
	if (job_.scratchSize)
		job_.tiles.push_back({ scratchTile, Role::Scratch, job_.scratchSize, {}, {} });
	for (Usage &usage : usages_) {
		if (usage.tile == scratchTile) {
			usage.lease = leases[job_.scratch.size()];
			job_.scratch.emplace_back(usage.buffer, usage.lease.offset);
		}
	}
}

/// Says what the task waits for, and how its transfers are cached.
void Linker::order(isa::Description &task)
{
	isa::Transfer *waiter = nullptr;
	bool waits = false;

	for (isa::Operand *operand : { task.second ? &*task.second : nullptr, &task.source }) {
		if (!operand || !operand->memory)
			continue;

		const Usage &usage = usageOf(*operand->memory->tile);
		const bool own = usage.tile == scratchTile;

		waiter = &*operand->memory;
		if (!own && !usage.lastWriter)
			continue;
		// On H13 one wait serves every later read. On H14 that is suspected of giving
		// zeros.
		waits |= sequence_.generation == Generation::H14 || usage.lastWriter >= lastWait_;
		// A last read may discard the lines. Their next user might read some before it
		// writes.
		waiter->reuse = own && usage.reads == 1 && !usage.lease.reused ? isa::Reuse::Last
									       : isa::Reuse::Later;
	}
	if (waits) {
		waiter->waitForWrites = true;
		if (task.source.memory)
			lastWait_ = job_.chain.taskCount();
		if (waiter->reuse == isa::Reuse::None)
			waiter->reuse = isa::Reuse::Later;
	}
	if (auto *neural = std::get_if<isa::Neural>(&task.unit); neural && neural->streams) {
		const Usage &usage = usageOf(neural->streams->tile);

		task.after = usage.lastWriter;
		if (usage.lease.reused && neural->streams->reuse == isa::Reuse::Last)
			neural->streams->reuse = isa::Reuse::Later;
	}
	if (std::optional<isa::Transfer> &result = task.result.memory) {
		Usage &usage = usageOf(*result->tile);

		usage.lastWriter = job_.chain.taskCount();
		if (usage.reads)
			result->reuse = isa::Reuse::Later;
	}
}

void Linker::encode()
{
	std::vector<uint64_t> tileSizes(tileCount(sequence_.generation));

	tileSizes[constantsTile] = job_.constantsSize;
	for (const Tile &tile : job_.tiles)
		tileSizes[tile.index] = tile.size;

	for (Form &form : forms()) {
		Work &work = job_.work.emplace_back();

		for (isa::Description &description : form.tasks) {
			order(description);
			forEachUse(description, [&](Use, unsigned &tile, uint64_t &offset) {
				const Usage &usage = usageOf(tile);

				tile = usage.tile;
				offset += usage.lease.offset;
			});

			const Task task = isa::encode(sequence_.generation, description);
			work += workOf(task);
			work.waits += description.source.memory &&
				      description.source.memory->waitForWrites;
			isa::append(job_.chain, task, job_.chain.taskCount() + 1 == taskCount_);
		}
		work.tasksByEvidence.at(static_cast<size_t>(form.evidence)) = work.tasks;
		form.tasks = {};
	}

	for (const isa::Violation &violation : isa::checkRules(job_.chain, tileSizes)) {
		size_t form = 0;

		for (size_t end = job_.work[0].tasks; end <= violation.task;)
			end += job_.work[++form].tasks;
		fail(EPROTO, "a fault of the compiler: task {} ({}) {}", violation.task,
		     forms()[form].name, toString(violation));
	}
}

} // namespace

Job jobOf(Sequence &sequence, Span span)
{
	return Linker(sequence, span).link();
}

} // namespace ane::compiler
