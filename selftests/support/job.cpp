// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "job.h"

#include "driver.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

namespace ane::test
{

namespace
{

std::atomic<uint32_t> nextSeed = 1;

} // namespace

void seedInputs(uint32_t seed)
{
	nextSeed = seed;
}

Generation generation()
{
	return static_cast<Generation>(driver::info().generation);
}

const Workload &workload(const std::string &name)
{
	static std::mutex mutex;
	static std::map<std::string, Workload> made;
	const std::lock_guard lock(mutex);

	if (!made.contains(name))
		made.emplace(name, reference::make(generation(), name));
	return made.at(name);
}

Workload addScalar(double scalar)
{
	return reference::addScalar(generation(), scalar);
}

Workload longChain(uint32_t tasks)
{
	return reference::longChain(generation(), tasks);
}

Workload altered(const Workload &original, const std::function<void(ProgramParts &)> &change)
{
	Workload result = original;
	ProgramParts parts(original.program);

	change(parts);
	result.program = parts.assemble("altered " + original.name);
	return result;
}

Workload unbounded(const Workload &original)
{
	return altered(original, [](ProgramParts &parts) {
		for (size_t task = 0; task < parts.chain.taskCount(); task++)
			if (generation() == Generation::H14)
				parts.chain.patch(task, Field::DebugExceptions, 1);
	});
}

Workload hanging()
{
	return altered(workload("add"),
		       [](ProgramParts &parts) { parts.chain.patch(0, Field::Cin, 0); });
}

Workload displaced(Port port, uint32_t offset)
{
	const Field field = port == Port::Destination ? Field::DstOffset : Field::Src1Offset;

	return altered(workload("add"),
		       [&](ProgramParts &parts) { parts.chain.patch(0, field, offset); });
}

Workload aimed(Port port, uint32_t offset)
{
	return unbounded(displaced(port, offset));
}

Job::Job(const Client &client, Workload workload)
	: client_(client), workload_(std::move(workload)), tiles_(ANE_TILE_COUNT)
{
	for (const Tile &tile : program().tiles())
		tiles_.at(tile.index) = std::make_shared<Buffer>(client, tile.size);
}

Status Job::run()
{
	prepare();
	return check(client_.run(runRequest()));
}

Status Job::submit()
{
	prepare();
	return check(client_.submit(submitRequest()));
}

Fence Job::start(std::vector<drm_ane_sync> after)
{
	const Syncobj done(client_);
	RunRequest request = runRequest(0);

	prepare();
	request.in = std::move(after);
	request.out = { done.at() };
	client_.run(request).require("RUN");
	return done.fence();
}

Status Job::finish(const Fence &fence)
{
	return check(fence.wait());
}

void Job::prepare()
{
	if (ownInputs_) {
		inputs_ = workload_.inputs(nextSeed++);
		for (size_t i = 0; i < inputs_.size(); i++)
			pack(program().inputs()[i].layout, inputs_[i].values, input(i).bytes());
	}
	for (const Tile &tile : program().outputs())
		fill(tiles_[tile.index]->bytes(), pattern);
}

Status Job::check(Status call)
{
	std::vector<Array> outputs;

	if (!call.ok())
		return call;
	for (const Tile &tile : program().outputs()) {
		const Shape &shape = tile.layout.shape;
		Array &output = outputs.emplace_back(Array{ shape, {} });

		output.values.resize(shape.elements());
		unpack(tile.layout, tiles_[tile.index]->bytes(), output.values);
	}
	return { 0, workload_.check(inputs_, outputs).value_or(""), true };
}

bool Job::untouched()
{
	return std::ranges::all_of(program().outputs(), [this](const Tile &tile) {
		return isFilled(tiles_[tile.index]->bytes(), pattern);
	});
}

void Job::assumeInputs(std::vector<Array> inputs)
{
	inputs_ = std::move(inputs);
	ownInputs_ = false;
}

Buffer &Job::constants()
{
	if (!constants_) {
		auto buffer = std::make_shared<Buffer>(client_, program().constantsSize());

		program().readConstants(buffer->bytes());
		constants_ = std::move(buffer);
	}
	return *constants_;
}

Buffer &Job::commands()
{
	if (!commands_) {
		const uint64_t offset = program().constantsOffset();
		const uint64_t size = program().constantsSize();
		auto buffer =
			std::make_shared<Buffer>(client_, offset + std::max<uint64_t>(size, 1));

		program().readTasks(buffer->bytes().first(program().tasksSize()));
		program().readConstants(buffer->bytes().subspan(offset, size));
		commands_ = std::move(buffer);
	}
	return *commands_;
}

Buffer &Job::bootstrap()
{
	if (!bootstrap_) {
		auto buffer = std::make_shared<Buffer>(client_, program().firstTaskSize());

		program().readTasks(buffer->bytes());
		buffer->bytes()[2] = std::byte{ ANE_FIFO_NID };
		bootstrap_ = std::move(buffer);
	}
	return *bootstrap_;
}

void Job::setInput(Buffer buffer)
{
	tiles_[program().inputs().at(0).index] = std::make_shared<Buffer>(std::move(buffer));
}

void Job::setOutput(Buffer buffer)
{
	tiles_[program().outputs().at(0).index] = std::make_shared<Buffer>(std::move(buffer));
}

void Job::follow(const Job &producer)
{
	tiles_[program().inputs().at(0).index] =
		producer.tiles_[producer.program().outputs().at(0).index];
	assumeInputs(producer.expected());
}

ProgramRequest Job::programRequest()
{
	ProgramRequest request;

	request.tasks = program().tasks();
	request.fields.task_count = program().taskCount();
	request.fields.first_task_size = program().firstTaskSize();
	request.fields.generation = static_cast<uint32_t>(program().generation());
	request.fields.constants_size = program().constantsSize();
	if (program().constantsSize())
		request.fields.constants_handle = constants().handle();
	for (const Tile &tile : program().tiles())
		request.tiles.push_back(
			{ tile.index, static_cast<uint32_t>(tile.role), tile.size });
	return request;
}

RunRequest Job::runRequest(uint32_t flags)
{
	RunRequest request;

	request.program = id();
	request.flags = flags;
	for (const Tile &tile : program().tiles())
		request.bindings.push_back({ tile.index, tiles_[tile.index]->handle(), 0,
					     tile.role == Role::Input ? readAccess : writeAccess,
					     0 });
	return request;
}

drm_ane_submit Job::submitRequest()
{
	drm_ane_submit request{};

	request.tsk_size = program().tasksSize();
	request.td_count = program().taskCount();
	request.td_size = program().firstTaskSize();
	request.handles[0] = commands().handle();
	request.btsp_handle = bootstrap().handle();
	for (const Tile &tile : program().tiles())
		request.handles[tile.index] = tiles_[tile.index]->handle();
	return request;
}

uint32_t Job::id()
{
	if (!id_) {
		const ProgramRequest request = programRequest();
		drm_ane_program_create argument = request.argument();

		client_.call(DRM_IOCTL_ANE_PROGRAM_CREATE, argument).require("PROGRAM_CREATE");
		id_ = argument.program;
	}
	return id_;
}

void Job::destroyProgram()
{
	if (id_)
		client_.destroy(std::exchange(id_, 0));
}

void Job::forEachBuffer(void (Buffer::*action)())
{
	std::vector<std::shared_ptr<Buffer>> all = tiles_;

	all.insert(all.end(), { constants_, commands_, bootstrap_ });
	for (const auto &buffer : all)
		if (buffer)
			(*buffer.*action)();
}

void Job::freeAll()
{
	destroyProgram();
	forEachBuffer(&Buffer::free);
}

void Job::unmapAll()
{
	forEachBuffer(&Buffer::unmap);
}

} // namespace ane::test
