// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "backend.h"
#include "find_tensor.h"

#include <ane/text.h>

#include <fmt/format.h>

#include <cerrno>

namespace ane
{
namespace
{

/// Tells a child of fork() that another thread's job was writing the outputs.
class Activity final : public Heir
{
public:
	class Scope
	{
	public:
		Scope(Activity &activity, std::span<const Tensor> outputs) : activity_(activity)
		{
			const ForkGuard guard;
			activity_.outputs_ = outputs;
		}

		Scope(const Scope &) = delete;
		Scope &operator=(const Scope &) = delete;

		~Scope()
		{
			const ForkGuard guard;
			activity_.outputs_ = {};
		}

	private:
		Activity &activity_;
	};

private:
	void afterForkInChild() noexcept override
	{
		for (const Tensor &output : std::exchange(outputs_, {}))
			memoryOf(output).interrupt(rangeOf(output));
	}

	std::span<const Tensor> outputs_;
};

} // namespace

void requireDeadline(const DeviceImpl &device, const Program &program,
		     std::chrono::milliseconds timeout)
{
	const std::chrono::milliseconds limit = device.longestDeadline();

	if (timeout.count() < 0 || timeout > limit)
		throw Error(EINVAL, fmt::format("{}: a timeout of {} ms is out of range: the limit "
						"is {} ms ({:g} s)",
						program.name(), timeout.count(), limit.count(),
						static_cast<double>(limit.count()) / 1000));
}

void requireOptions(const Device &device, const Program &program, const RunOptions &options)
{
	const Limits &limits = device.limits();

	if (options.timeout.count() < 0 || options.timeout > limits.maxTimeout)
		requireDeadline(implOf(device), program, options.timeout);
	if (options.after.size() > limits.syncs)
		throw Error(E2BIG, fmt::format("{}: a job can wait for at most {} fences, not {}",
					       program.name(), limits.syncs, options.after.size()));
	for (const Fence &fence : options.after)
		if (implOf(fence).inherited())
			fence.wait();
}

class Network::Impl
{
public:
	Impl(Device host, std::shared_ptr<const Code> loaded, std::optional<Constants> given,
	     std::unique_ptr<Executable> loadedAs)
		: device(std::move(host)), code(std::move(loaded)), program(code->program),
		  constants(std::move(given)), executable(std::move(loadedAs))
	{
		auto add = [&](const Tile &tile) {
			tensors.push_back(Tensor(program, tile, device.allocate(tile.size)));
		};

		for (const Tile &tile : program.inputs())
			add(tile);
		for (const Tile &tile : program.outputs())
			add(tile);
		for (const Tile &tile : program.tiles()) {
			if (tile.role == Role::Scratch) {
				add(tile);
				memoryOf(tensors.back()).refillAfterFork({});
			}
		}
		inputs = std::span(tensors).first(program.inputs().size());
		outputs = std::span(tensors).subspan(inputs.size(), program.outputs().size());
	}

	/// However @p submit fails, the outputs no longer hold the result of the run before.
	template <typename Submit>
	auto attempt(const RunOptions &options, Submit submit)
	{
		const Activity::Scope scope(*activity, outputs);

		try {
			prepare(options);
			return submit();
		} catch (const Error &error) {
			throw spoilOutputs(error.code() == ECANCELED ? blameInput(error) : error);
		} catch (const std::bad_alloc &) {
			throw spoilOutputs({ ENOMEM, program.name() + ": out of memory" });
		}
	}

	void noteStartedJob(const Fence &fence) const
	{
		const void *queue = &implOf(device);

		for (const Tensor &tensor : tensors)
			memoryOf(tensor).noteStartedJob(fence, queue, rangeOf(tensor),
							code->accessTo(tensor.tile()));
		if (constants)
			implOf(constants->buffer)
				.memory()
				.noteStartedJob(fence, queue, constants->range, Access::Read);
	}

	const Device device;
	const std::shared_ptr<const Code> code;
	const Program &program;
	const std::optional<Constants> constants;
	const std::unique_ptr<Executable> executable;
	std::vector<Tensor> tensors;
	std::span<Tensor> inputs;
	std::span<Tensor> outputs;
	const std::shared_ptr<Activity> activity = makeHeir<Activity>();

private:
	void prepare(const RunOptions &options) const
	{
		requireOptions(device, program, options);

		// Inputs come first, since an output may lie over one.
		if (constants)
			implOf(constants->buffer).memory().prepareForJob(constants->range, false);
		for (const Tensor &tensor : tensors)
			memoryOf(tensor).prepareForJob(rangeOf(tensor),
						       tensor.tile().role != Role::Input);
	}

	Error blameInput(const Error &cancelled) const
	try {
		for (const Tensor &input : inputs) {
			const Memory::CpuAccess access(memoryOf(input), rangeOf(input),
						       Access::Read);
			const std::optional<Error> cause = memoryOf(input).failure(rangeOf(input));
			// The message of another cancellation would grow along a chain of them.
			if (cause && cause->code() != ECANCELED)
				return { ECANCELED,
					 fmt::format("{}. Input '{}': {}", cancelled.what(),
						     printable(input.name()), cause->what()) };
		}
		return cancelled;
	} catch (const Error &) {
		return cancelled;
	}

	Error spoilOutputs(const Error &error) const
	{
		for (const Tensor &tensor : tensors)
			memoryOf(tensor).doubt();
		for (const Tensor &output : outputs)
			memoryOf(output).spoil(rangeOf(output), error);
		return error;
	}
};

Network makeNetwork(const Device &device, std::shared_ptr<const Code> code,
		    std::optional<Constants> constants, std::unique_ptr<Executable> executable)
{
	return Handles::wrap<Network>(std::make_unique<NetworkImpl>(
		device, std::move(code), std::move(constants), std::move(executable)));
}

Network::Network(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Network::Network(Network &&other) noexcept = default;
Network &Network::operator=(Network &&other) noexcept = default;
Network::~Network() = default;

const Program &Network::program() const
{
	return impl_->program;
}

std::span<Tensor> Network::inputs()
{
	return impl_->inputs;
}

std::span<Tensor> Network::outputs()
{
	return impl_->outputs;
}

Tensor &Network::input(size_t index)
{
	return findTensor(program().name(), inputs(), "input", index);
}

Tensor &Network::input(std::string_view name)
{
	return findTensor(program().name(), inputs(), "input", name);
}

Tensor &Network::output(size_t index)
{
	return findTensor(program().name(), outputs(), "output", index);
}

Tensor &Network::output(std::string_view name)
{
	return findTensor(program().name(), outputs(), "output", name);
}

const Buffer &Network::buffer(unsigned tile) const
{
	for (const Tensor &tensor : impl_->tensors) {
		if (tensor.tile().index == tile) {
			memoryOf(tensor).copyAtFork();
			return tensor.buffer();
		}
	}
	throw Error(ENOENT, fmt::format("{} has no buffer in tile {}", program().name(), tile));
}

void Network::run(const RunOptions &options)
{
	impl_->attempt(options, [&] { impl_->executable->run(impl_->tensors, options, {}); });
}

Fence Network::start(const RunOptions &options)
{
	return impl_->attempt(options, [&] {
		Fence fence = impl_->executable->start(impl_->tensors, options, {});
		impl_->noteStartedJob(fence);
		return fence;
	});
}

} // namespace ane
