// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "model_jobs.h"

#include <algorithm>

namespace ane
{
namespace
{

std::vector<std::shared_ptr<const Code>> examineAll(const ModelParts &parts)
{
	std::vector<std::shared_ptr<const Code>> codes(parts.programs.size());

	std::ranges::transform(parts.programs, codes.begin(), examine);
	return codes;
}

Device hostFor(const Device &device, std::span<const std::shared_ptr<const Code>> codes)
{
	if (std::ranges::all_of(codes, &Code::understood))
		return device;
	return Handles::wrap<Device>(implOf(device).quarantine());
}

std::vector<Buffer> scratchAmong(std::span<const Buffer> buffers, const ModelParts &parts)
{
	std::vector<bool> isPort(buffers.size());
	std::vector<Buffer> scratch;

	for (const auto *ports : { &parts.inputs, &parts.outputs })
		for (const ModelParts::Port &port : *ports)
			isPort[port.placement.buffer] = true;
	for (size_t i = 0; i < buffers.size(); i++)
		if (!isPort[i])
			scratch.push_back(buffers[i]);
	return scratch;
}

std::shared_ptr<const Stage> stageFrom(uint64_t firstTask, const TaskObserver &observer,
				       std::vector<Buffer> stale)
{
	auto stage = std::make_shared<Stage>();

	stage->stale = std::move(stale);
	stage->afterTask = [=](uint32_t task, std::string_view overflow) {
		if (observer)
			observer(firstTask + task, overflow);
	};
	return stage;
}

} // namespace

bool ChainFence::wait(std::chrono::nanoseconds timeout)
{
	if (seenToEnd_ || inherited())
		return true;
	if (!last().wait(timeout))
		return false;

	const ForkGuard guard;
	seenToEnd_ = true;
	return true;
}

void ChainFence::throwIfFailed()
{
	if (inherited() && !seenToEnd_)
		throw unfinishedAtFork();
	if (!last().failure())
		return;
	for (const Fence &job : jobs_)
		job.wait();
}

ModelJobs::ModelJobs(const Device &device, const ModelParts &parts, const TaskObserver &observer)
	: ModelJobs(device, parts, observer, examineAll(parts))
{
}

ModelJobs::ModelJobs(const Device &device, const ModelParts &parts, const TaskObserver &observer,
		     std::vector<std::shared_ptr<const Code>> codes)
	: device_(hostFor(device, codes)), codes_(std::move(codes)), uses_(parts.buffers.size())
{
	for (const std::shared_ptr<const Code> &code : codes_)
		executables_.push_back(implOf(device_).load(code, loadConstants(device_, *code)));
	for (const uint64_t size : parts.buffers)
		buffers_.push_back(device_.allocate(size));

	std::vector<Buffer> scratch = scratchAmong(buffers_, parts);
	for (const Buffer &buffer : scratch)
		implOf(buffer).memory().refillAfterFork({});

	uint64_t tasks = 0;
	for (const ModelParts::Run &run : parts.runs) {
		const Program &program = codes_[run.program]->program;
		Job job{ executables_[run.program].get(),
			 {},
			 stageFrom(tasks, observer, std::exchange(scratch, {})) };

		for (const Tile &tile : program.tiles()) {
			const ModelParts::Binding &binding = *std::ranges::find(
				run.bindings, tile.index, &ModelParts::Binding::tile);
			const Buffer &buffer = buffers_[binding.buffer];

			uses_[binding.buffer].push_back({ jobs_.size(), job.tensors.size() });
			job.tensors.push_back(Handles::makeTensor(program, tile, buffer));
			job.tensors.back().bind(buffer, binding.offset);
		}
		jobs_.push_back(std::move(job));
		tasks += program.taskCount();
	}
}

void ModelJobs::bind(uint32_t index, const Buffer &buffer)
{
	if (buffers_[index] == buffer)
		return;

	const ForkGuard whole;
	const Buffer adopted = implOf(device_).adopt(buffer);
	for (const Use &use : uses_[index]) {
		Tensor &tensor = jobs_[use.job].tensors[use.tensor];
		tensor.bind(adopted, tensor.offset());
	}
	buffers_[index] = buffer;
}

void ModelJobs::prepare(const RunOptions &options) const
{
	requireOptions(device_, codes_.front()->program, options);
	for (const Buffer &buffer : buffers_)
		implOf(buffer).memory().claim();
}

void ModelJobs::run(const RunOptions &options)
{
	RunOptions next = options;

	prepare(options);
	for (const Job &job : jobs_) {
		job.executable->run(job.tensors, next, job.stage);
		next.after = {};
	}
}

void ModelJobs::start(const RunOptions &options, std::vector<Fence> &started)
{
	RunOptions next = options;

	prepare(options);
	started.reserve(started.size() + jobs_.size());
	for (const Job &job : jobs_) {
		started.push_back(job.executable->start(job.tensors, next, job.stage));
		next.after = std::span(started).last(1);
	}
}

} // namespace ane
