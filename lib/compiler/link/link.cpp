// SPDX-License-Identifier: GPL-2.0-only OR MIT
// From jobs to a model. Each port has a buffer, and one more holds all else: what passes between
// jobs, and each job's own scratch.
#include "arena.h"
#include "parallel.h"
#include "program_data.h"
#include "sequence.h"

#include <algorithm>
#include <atomic>

namespace ane::compiler
{

namespace
{

constexpr uint32_t arenaBuffer = 0;

struct Address {
	uint32_t buffer = arenaBuffer;
	uint64_t offset = 0;
};

/// The address of each of the plan's buffers but constants, and of each job's scratch.
struct Addresses {
	std::vector<Address> buffers;
	std::vector<uint64_t> scratch;
};

Addresses giveAddresses(const Plan &plan, std::span<const Job> jobs, std::vector<uint64_t> &sizes)
{
	Addresses addresses{ std::vector<Address>(plan.buffers.size()), {} };
	std::map<BufferId, size_t> leaseOf;
	std::vector<size_t> scratchLeases;
	std::vector<Lease> leases;

	for (size_t at = 0; at < jobs.size(); at++) {
		for (const BufferId buffer : jobs[at].shared) {
			if (plan.buffers[buffer].kind != Plan::Buffer::Scratch)
				continue;
			if (leaseOf.try_emplace(buffer, leases.size()).second)
				leases.push_back({ plan.buffers[buffer].size, at, at });
			leases[leaseOf[buffer]].last = at;
		}
		scratchLeases.push_back(leases.size());
		leases.push_back({ std::max<uint64_t>(jobs[at].scratchSize, 1), at, at });
	}
	sizes = { allocate(leases, 0) };
	if (sizes[arenaBuffer] > limits::tileSize)
		fail(E2BIG, "the model needs {} bytes of scratch, above the limit of {}",
		     sizes[arenaBuffer], limits::tileSize);

	for (const auto &[buffer, lease] : leaseOf)
		addresses.buffers[buffer].offset = leases[lease].offset;
	for (size_t at = 0; at < jobs.size(); at++) {
		addresses.scratch.push_back(leases[scratchLeases[at]].offset);
		for (const auto &[buffer, offset] : jobs[at].scratch)
			addresses.buffers[buffer].offset = addresses.scratch.back() + offset;
	}
	for (const auto *ports : { &plan.inputs, &plan.outputs }) {
		for (const ModelParts::Port &port : *ports) {
			addresses.buffers[port.placement.buffer].buffer = sizes.size();
			sizes.push_back(
				roundUp(plan.buffers[port.placement.buffer].size, pageSize));
		}
	}
	return addresses;
}

bool sameProgram(const Job &a, const Job &b)
{
	return a.constants == b.constants && a.tiles == b.tiles &&
	       std::ranges::equal(a.chain.bytes(), b.chain.bytes());
}

/// Packing the weights is most of the time that compiling takes.
void makePrograms(const Plan &plan, std::span<const Job *const> jobs, const CompileOptions &options,
		  std::vector<Program> &programs)
{
	constexpr double doneBefore = 0.3;
	uint64_t total = 1;
	std::atomic<uint64_t> done = 0;
	const auto report = [&] {
		if (options.progress)
			options.progress(doneBefore + (1 - doneBefore) * static_cast<double>(done) /
							      static_cast<double>(total));
	};

	for (const Job *job : jobs)
		total += job->constantsSize;
	for (const Job *job : jobs) {
		const auto write = [&](std::span<std::byte> into) {
			// From the end, where a network's largest layers are.
			const auto pack = [&](size_t i) {
				const std::pair<BufferId, uint64_t> &constant =
					job->constants.rbegin()[i];
				const Plan::Buffer &buffer = plan.buffers[constant.first];

				buffer.write(into.subspan(constant.second, buffer.size));
				done += buffer.size;
			};

			inParallel(job->constants.size(), into.size(), pack, report);
		};

		programs.push_back(assembleProgram(job->chain, job->tiles, job->constantsSize,
						   write,
						   fmt::format("program {}", programs.size())));
	}
}

void describeLayers(const Sequence &sequence, std::span<const Job> jobs, ModelParts &parts)
{
	size_t form = 0;
	size_t stage = 0;

	for (const Plan::Stage &each : sequence.plan.stages)
		parts.layers.push_back(each.layer);
	for (const Job &job : jobs) {
		for (const Work &work : job.work) {
			while (form == sequence.stageStarts[stage + 1])
				stage++;

			const Form &made = sequence.forms[form++];
			ModelLayer &about = parts.layers[stage].about;
			auto use = std::ranges::find_if(about.forms, [&](const FormUse &other) {
				return other.name == made.name && other.evidence == made.evidence;
			});

			if (use == about.forms.end())
				use = about.forms.insert(use,
							 { std::string(made.name), made.evidence });
			use->tasks += work.tasks;
			about.work += work;
		}
	}
}

} // namespace

Model link(Plan plan, const std::string &name, const CompileOptions &options)
{
	Sequence sequence = sequenceOf(std::move(plan), options.target);
	ModelParts parts;
	std::vector<Job> jobs;
	std::vector<const Job *> distinct;

	for (const Span span : cut(sequence))
		jobs.push_back(jobOf(sequence, span));

	const Addresses addresses = giveAddresses(sequence.plan, jobs, parts.buffers);
	for (size_t at = 0; at < jobs.size(); at++) {
		const Job &job = jobs[at];
		const auto same = std::ranges::find_if(
			distinct, [&](const Job *other) { return sameProgram(job, *other); });
		ModelParts::Run run{ static_cast<uint32_t>(same - distinct.begin()), {} };

		if (same == distinct.end())
			distinct.push_back(&job);
		for (const BufferId buffer : job.shared) {
			const Address &address = addresses.buffers[buffer];

			run.bindings.push_back({ job.tiles[run.bindings.size()].index,
						 address.buffer, address.offset });
		}
		if (job.scratchSize)
			run.bindings.push_back({ scratchTile, arenaBuffer, addresses.scratch[at] });
		parts.runs.push_back(std::move(run));
	}

	const auto relocate = [&](Placement &placement) {
		const Address &address = addresses.buffers[placement.buffer];

		placement.buffer = address.buffer;
		placement.offset += address.offset;
	};
	parts.generation = options.target;
	parts.compiler = compilerVersion();
	parts.inputs = sequence.plan.inputs;
	parts.outputs = sequence.plan.outputs;
	describeLayers(sequence, jobs, parts);
	for (auto *ports : { &parts.inputs, &parts.outputs })
		for (ModelParts::Port &port : *ports)
			relocate(port.placement);
	for (ModelParts::Layer &layer : parts.layers)
		relocate(layer.result);
	makePrograms(sequence.plan, distinct, options, parts.programs);
	return assemble(std::move(parts), name);
}

} // namespace ane::compiler
