// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "simulated_engine.h"

#include <ane/engine.h>

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

namespace ane
{
namespace
{

std::string_view describe(const std::optional<datapath::Overflow> &overflow)
{
	if (!overflow)
		return {};
	if (overflow->kind == datapath::Overflow::Kind::Sum)
		return "a sum reaches 32768, which the engine takes for infinity";
	return "finite values give a result beyond float16's range";
}

} // namespace

SimulatedEngine::Turn::Turn()
{
	Queue &queue = instance().queue_;
	std::unique_lock guard(queue.lock);

	queue.moved.wait(guard, [&] { return queue.issued - queue.serving < queuedJobs; });
	number_ = queue.issued++;
}

SimulatedEngine::Turn::~Turn()
{
	Queue &queue = instance().queue_;

	await();
	const std::lock_guard guard(queue.lock);
	queue.serving++;
	queue.moved.notify_all();
}

void SimulatedEngine::Turn::await() const
{
	Queue &queue = instance().queue_;
	std::unique_lock guard(queue.lock);

	queue.moved.wait(guard, [&] { return queue.serving == number_; });
}

SimulatedEngine &SimulatedEngine::instance()
{
	const ForkGuard guard;
	static auto *const engine = new SimulatedEngine;
	return *engine;
}

void SimulatedEngine::execute(const Code &code, std::span<const std::span<std::byte>> tiles,
			      const Stage *stage)
{
	const auto begin = std::chrono::steady_clock::now();
	auto account = [&](int error) {
		const std::lock_guard guard(queue_.lock);
		queue_.state.jobs++;
		queue_.state.busy += std::chrono::steady_clock::now() - begin;
		queue_.state.timeouts += error == ETIMEDOUT ? 1 : 0;
		queue_.state.faults += error == EIO ? 1 : 0;
	};

	try {
		datapath::Engine engine(code.chain.generation());

		for (const Buffer &buffer : stage ? std::span(stage->stale) : std::span<Buffer>())
			std::ranges::fill(buffer.uncheckedBytes(), datapath::dirt);
		engine.run(code.chain, code.program.name(), tiles, [&](uint32_t task) {
			if (stage)
				stage->afterTask(task, describe(engine.overflow()));
		});
	} catch (const Error &error) {
		account(error.code());
		if (error.code() == EOPNOTSUPP)
			throw Error(EOPNOTSUPP,
				    fmt::format("{}; try it on an engine", error.what()));
		throw;
	}
	account(0);
}

DeviceState SimulatedEngine::state()
{
	const std::lock_guard guard(queue_.lock);
	return queue_.state;
}

void SimulatedEngine::finishJobsAtExit()
{
	static std::atomic<bool> registered;

	if (!registered.exchange(true))
		std::atexit(drain);
}

void SimulatedEngine::drain()
{
	Queue &queue = instance().queue_;
	std::unique_lock guard(queue.lock);
	const uint64_t issued = queue.issued;

	queue.moved.wait(guard, [&] { return queue.serving >= issued; });
}

} // namespace ane
