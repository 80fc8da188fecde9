// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Runs a Program on the datapath, which itself knows only tasks.
#include <ane/datapath.h>
#include <ane/text.h>

#include "registers.h"

#include <algorithm>

namespace ane::datapath
{

void Engine::run(const Program &program, std::span<const std::span<std::byte>> tiles)
{
	program.requireGeneration(generation());
	run(Chain(program), program.name(), tiles);
}

std::vector<Array> simulate(const Program &program, std::span<const Array> inputs, Values values)
{
	std::array<std::vector<std::byte>, h14Slots> buffers;
	std::array<std::span<std::byte>, h14Slots> tiles;
	std::vector<Array> outputs;

	if (inputs.size() != program.inputs().size())
		fail(EINVAL, "{}: takes {} inputs, but {} were given", program.name(),
		     program.inputs().size(), inputs.size());

	buffers[constantsTile].resize(roundUp(program.constantsSize(), lineSize));
	program.readConstants(std::span(buffers[constantsTile]).first(program.constantsSize()));
	for (const Tile &tile : program.tiles())
		buffers.at(tile.index)
			.resize(tile.size, tile.role == Role::Scratch ? dirt : std::byte{});
	std::ranges::copy(buffers, tiles.begin());
	for (size_t i = 0; i < inputs.size(); i++) {
		const Tile &tile = program.inputs()[i];

		if (inputs[i].shape != tile.layout.shape)
			fail(EINVAL, "{}: input {} must be {}, but is {}", program.name(), i,
			     toString(tile.layout.shape), toString(inputs[i].shape));
		withContext(
			fmt::format("{}: input '{}'", program.name(), printable(tile.name)),
			[&] { pack(tile.layout, inputs[i].values, tiles.at(tile.index), values); });
	}

	Engine(program.generation()).run(program, tiles);
	for (const Tile &tile : program.outputs()) {
		const Shape &shape = tile.layout.shape;

		outputs.push_back({ shape, std::vector<Half>(shape.elements()) });
		unpack(tile.layout, tiles.at(tile.index), outputs.back().values);
	}
	return outputs;
}

} // namespace ane::datapath
