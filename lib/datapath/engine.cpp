// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "number.h"
#include "state.h"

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

void Engine::State::startJob()
{
	rules = isa::Rules();
	tasksDone = 0;
	overflow.reset();
}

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

/// A form that is not modelled is named as such, for the rules may not describe it.
void Engine::State::check()
{
	checkSizes(task);

	const std::vector<isa::Violation> broken = rules.check(task);
	if (broken.empty() || broken[0].rule != isa::fatalValuesRule)
		checkTask(task);
	if (broken.empty())
		return;

	const auto hanging = std::ranges::find(broken, true, &isa::Violation::hangs);
	throw Stop(hanging == broken.end() ? broken[0] : *hanging);
}

void Engine::State::fetch(Port port, uint32_t route, Bus &bus, Tensor &tensor)
{
	const Shape shape = geometry::storedShape(task, port);

	if (route == RouteChain) {
		if (!std::exchange(chainIsFresh, false) || chain.shape() != shape)
			hang(task, port == Port::Source1 ? Src1Type : Src2Type,
			     "the task before chained no result of that shape");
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

void Engine::State::noteOverflow(bool saturated)
{
	const auto finite = [](std::span<const Half> values) {
		return kernels().largest(values) < infinityBits;
	};
	const bool neural = task.get(TaskType) == KindNeural;

	if (overflow)
		return;
	if (saturated)
		overflow = { tasksDone, Overflow::Kind::Sum };
	else if (!finite(result.values()) && finite(first.values()) &&
		 (!geometry::hasSecondSource(task) || finite(second.values())) &&
		 (!neural ||
		  (finite(coefficients.weights.values()) && finite(coefficients.biases))))
		overflow = { tasksDone, Overflow::Kind::Result };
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

	check();
	fetch(Port::Source1, task.get(Src1Type), bus, first);
	if (twoSources) {
		fetch(Port::Source2, task.get(Src2Type), bus, second);
		arrange(Port::Source2, second);
	}
	if (task.get(Src1Type) == RouteBoth)
		l2.write(task, Port::Source1, first);
	arrange(Port::Source1, first);

	result.reshape(geometry::resultShape(task));
	if (task.get(TaskType) == KindNeural) {
		fetchCoefficients(task, bus, tables, coefficients);
		noteOverflow(runNeural(task, coefficients, first, result, workers));
	} else {
		runPlanar(task, first, twoSources ? &second : nullptr, result, workers);
		noteOverflow(false);
	}
	store(bus);
}

Outcome Engine::State::attempt(std::span<const uint32_t> words, std::span<const uint64_t> bases,
			       Memory &memory, bool mayStartJob)
{
	Bus bus(task, bases, memory, staging, spare);

	try {
		load(words);
		if (mayStartJob && !task.get(TaskId))
			startJob();
		execute(bus);
	} catch (const Stop &stop) {
		chainIsFresh = false;
		return { stop.status(), stop.what() };
	}
	chainIsFresh = task.get(ResultType) == RouteChain;
	tasksDone++;
	return {};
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
	return state_->attempt(words, bases, memory, true);
}

void Engine::startJob()
{
	state_->startJob();
}

std::optional<Overflow> Engine::overflow() const
{
	return state_->overflow;
}

void Engine::reset()
{
	state_ = std::make_unique<State>(generation());
}

} // namespace ane::datapath
