// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "backend.h"

#include <ane/text.h>

#include <fmt/core.h>

#include <cerrno>

namespace ane
{

class Network::Impl
{
public:
	Impl(const Device &device, Program loaded, std::unique_ptr<Executable> loadedAs)
		: program(std::move(loaded)), maxFences(device.limits().syncs),
		  executable(std::move(loadedAs))
	{
		auto add = [&](const Tile &tile) {
			tensors.push_back(Tensor(program, tile, device.allocate(tile.size)));
		};

		for (const Tile &tile : program.inputs())
			add(tile);
		for (const Tile &tile : program.outputs())
			add(tile);
		for (const Tile &tile : program.tiles())
			if (tile.role == Role::Scratch)
				add(tile);
		inputs = std::span(tensors).first(program.inputs().size());
		outputs = std::span(tensors).subspan(inputs.size(), program.outputs().size());
	}

	void check(const RunOptions &options) const
	{
		if (options.timeout.count() < 0 || options.timeout.count() > UINT32_MAX)
			throw Error(EINVAL, fmt::format("{}: a deadline of {} ms is out of range",
							program.name(), options.timeout.count()));
		if (options.after.size() > maxFences)
			throw Error(E2BIG,
				    fmt::format("{}: a job can wait for at most {} fences, not {}",
						program.name(), maxFences, options.after.size()));
	}

	const Program program;
	const uint32_t maxFences;
	const std::unique_ptr<Executable> executable;
	std::vector<Tensor> tensors;
	std::span<Tensor> inputs;
	std::span<Tensor> outputs;
};

namespace
{

[[noreturn]] void throwMissing(const Program &program, std::span<Tensor> tensors, const char *kind,
			       const std::string &wanted)
{
	std::string present;
	for (const Tensor &tensor : tensors)
		present += fmt::format("{}'{}'", present.empty() ? "" : ", ",
				       printable(tensor.name()));
	throw Error(ENOENT, fmt::format("{} has no {} {}; it has {}", program.name(), kind, wanted,
					present.empty() ? "none" : present));
}

Tensor &find(const Program &program, std::span<Tensor> tensors, const char *kind, size_t index)
{
	if (index >= tensors.size())
		throwMissing(program, tensors, kind, std::to_string(index));
	return tensors[index];
}

Tensor &find(const Program &program, std::span<Tensor> tensors, const char *kind,
	     std::string_view name)
{
	for (Tensor &tensor : tensors)
		if (tensor.name() == name)
			return tensor;
	throwMissing(program, tensors, kind, "'" + printable(name) + "'");
}

} // namespace

Network makeNetwork(const Device &device, const Program &program,
		    std::unique_ptr<Executable> executable)
{
	return Network(std::make_unique<Network::Impl>(device, program, std::move(executable)));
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
	return find(program(), inputs(), "input", index);
}

Tensor &Network::input(std::string_view name)
{
	return find(program(), inputs(), "input", name);
}

Tensor &Network::output(size_t index)
{
	return find(program(), outputs(), "output", index);
}

Tensor &Network::output(std::string_view name)
{
	return find(program(), outputs(), "output", name);
}

const Buffer &Network::buffer(unsigned tile) const
{
	for (const Tensor &tensor : impl_->tensors)
		if (tensor.tile().index == tile)
			return tensor.buffer();
	throw Error(ENOENT, fmt::format("{} has no buffer in tile {}", program().name(), tile));
}

void Network::run(const RunOptions &options)
{
	impl_->check(options);
	impl_->executable->run(impl_->tensors, options);
	for (const Tensor &output : impl_->outputs)
		output.buffer().impl().noteFinishedWrite();
}

Fence Network::start(const RunOptions &options)
{
	using Access = Buffer::Impl::Access;

	impl_->check(options);
	Fence fence = impl_->executable->start(impl_->tensors, options);
	for (const Tensor &input : impl_->inputs)
		input.buffer().impl().noteStartedJob(fence, Access::Read);
	for (const Tensor &output : impl_->outputs)
		output.buffer().impl().noteStartedJob(fence, Access::Write);
	return fence;
}

} // namespace ane
