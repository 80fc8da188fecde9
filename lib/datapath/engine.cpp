// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "stages.h"

#include <algorithm>
#include <utility>

namespace ane::datapath
{

using enum Field;

namespace
{

/// Whether a register that we don't know lies just past a block, where silicon may have more.
bool nearBlock(Generation generation, uint32_t address)
{
	return std::ranges::any_of(blocksOf(generation), [&](const Block &block) {
		return address - block.address < roundUp(uint64_t{ block.count } * 4, 0x100);
	});
}

} // namespace

struct Engine::State {
	explicit State(Generation generation) : task(generation) {}

	void load(std::span<const uint32_t> words);
	void fetch(Port port, uint32_t route, Bus &bus, Tensor &tensor);
	void arrange(Port port, Tensor &tensor);
	void store(Bus &bus);
	void execute(Bus &bus);

	Task task;
	L2 l2;
	/// The last task's result, if it was for this one.
	Tensor chain;
	bool chainIsFresh = false;

	Tensor first;
	Tensor second;
	Tensor result;
	Tensor spare;
	std::vector<std::byte> staging;
};

void Engine::State::load(std::span<const uint32_t> words)
{
	std::optional<uint32_t> unknown;

	try {
		unknown = task.load(words);
	} catch (const Error &error) {
		throw Stop(Status::Hang, fmt::format("the task {}", error.what()));
	}
	if (unknown && nearBlock(task.generation(), *unknown))
		throw Stop(Status::Unsupported,
			   fmt::format("register {:#x} is not modelled", *unknown));
	if (unknown)
		throw Stop(Status::Hang,
			   fmt::format("{:#x} is not a register of a task", *unknown));
}

void Engine::State::fetch(Port port, uint32_t route, Bus &bus, Tensor &tensor)
{
	const Shape shape = geometry::storedShape(task, port);

	if (route == RouteChain) {
		if (!chainIsFresh || chain.shape() != shape)
			hang(task, Src1Type, "the task before chained no result of that shape");
		std::swap(chain, tensor);
		return;
	}
	tensor.reshape(shape);
	if (route == RouteL2)
		l2.read(task, port, tensor);
	else
		bus.read(port, tensor);
}

/// From the stored shape to the one that is computed on.
void Engine::State::arrange(Port port, Tensor &tensor)
{
	Shape shape = geometry::inputShape(task);

	if (port == Port::Source2 && task.get(TaskType) == KindGain)
		shape = { shape.n, shape.c, 2, 1 };
	if (geometry::isTransposed(task, port)) {
		transpose(tensor, spare);
		std::swap(tensor, spare);
	}
	if (tensor.shape() != shape) {
		broadcast(tensor, shape, spare);
		std::swap(tensor, spare);
	}
}

void Engine::State::store(Bus &bus)
{
	const uint32_t route = task.get(ResultType);

	if (geometry::isTransposed(task, Port::Destination)) {
		transpose(result, spare);
		std::swap(result, spare);
	}
	if (route == RouteL2 || route == RouteBoth)
		l2.write(task, Port::Destination, result);
	if (route == RouteMemory || route == RouteBoth)
		bus.write(result);
	if (route == RouteChain)
		std::swap(chain, result);
}

void Engine::State::execute(Bus &bus)
{
	const bool twoSources = geometry::hasSecondSource(task);

	checkTask(task);
	fetch(Port::Source1, task.get(Src1Type), bus, first);
	if (twoSources) {
		fetch(Port::Source2, task.get(Src2Type), bus, second);
		arrange(Port::Source2, second);
	}
	if (task.get(Src1Type) == RouteBoth)
		l2.write(task, Port::Source1, first);
	arrange(Port::Source1, first);

	result.reshape(geometry::resultShape(task));
	if (task.get(TaskType) == KindNeural)
		runNeural(task, fetchCoefficients(task, bus), first, result);
	else
		runPlanar(task, first, twoSources ? &second : nullptr, result);
	store(bus);
}

Engine::Engine(Generation generation) : state_(std::make_unique<State>(generation)) {}
Engine::Engine(Engine &&other) noexcept = default;
Engine &Engine::operator=(Engine &&other) noexcept = default;
Engine::~Engine() = default;

Generation Engine::generation() const
{
	return state_->task.generation();
}

Outcome Engine::execute(std::span<const uint32_t> words, std::span<const uint64_t> bases,
			Memory &memory)
{
	Bus bus(state_->task, bases, memory, state_->staging);

	try {
		state_->load(words);
		state_->execute(bus);
	} catch (const Stop &stop) {
		state_->chainIsFresh = false;
		return { stop.status(), stop.what() };
	}
	state_->chainIsFresh = state_->task.get(ResultType) == RouteChain;
	return {};
}

void Engine::reset()
{
	*state_ = State(generation());
}

} // namespace ane::datapath
