// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "sweep.h"

#include <numeric>

namespace ane::compiler::forms
{

namespace
{

constexpr uint32_t smallSide = 8;
constexpr uint32_t largestWindow = 7;
/// What a tile's source and result took together on H14, at most.
constexpr uint32_t mostStagedWithResult = 1920 * kibibyte;

/// The banks by which each row is moved on, if the rows of a work unit would meet in too few.
uint32_t skewedBanks(const Sweep &sweep, uint32_t span)
{
	const uint32_t height = sweep.small ? smallSide : 1U << sweep.shape;

	if (sweep.window.stride * height * std::gcd(span, allBanks) <= 2 * allBanks)
		return 0;
	if (sweep.window.stride == 1)
		return sweep.shape == 2 ? 5 : span % allBanks == 0 ? 3 : 2;
	return sweep.shape <= 2 ? 3 : span % (allBanks / 2) == 0 ? 2 : 1;
}

} // namespace

Sweep::Sweep(const Shape &image, const Shape &positions, const isa::Window &moved)
	: input(image), grid(positions), window(moved),
	  small(grid.h <= smallSide && grid.w <= smallSide), shape(workUnitShape(grid.w)),
	  stride(line(input.w))
{
}

bool Sweep::isSound() const
{
	// Every window touches the source.
	const auto axis = [&](uint32_t source, uint32_t count, uint32_t size, uint32_t pad) {
		return std::max(source, count * window.upsampling) <= longestAxis &&
		       size <= largestWindow && pad < size &&
		       (count - 1) * window.stride < pad + source;
	};

	return window.stride <= 2 && axis(input.h, grid.h, window.height, window.padTop) &&
	       axis(input.w, grid.w, window.width, window.padLeft);
}

Area Sweep::area(uint32_t channels) const
{
	Area source = staged(0, channels, stride);

	source.row += bank * skewedBanks(*this, source.row);
	return source;
}

uint64_t Sweep::stagedBytes(uint32_t channels, uint32_t tile) const
{
	const uint64_t span = uint64_t{ channels } * stride;

	return std::min(input.h, tile * window.stride + window.height - 1) *
	       (span > l2Bytes ? span : area(channels).row);
}

uint32_t Sweep::leastTile() const
{
	return std::min(grid.h, 1U << shape);
}

bool Sweep::holds(uint32_t channels) const
{
	return channels <= longestAxis && stagedBytes(channels, leastTile()) <= mostStaged;
}

uint32_t Sweep::mostOutputs() const
{
	const uint32_t pixels = small ? smallSide * smallSide : workUnitPixels;

	return (l2Bytes - mostStaged) / line(pixels * window.upsampling * window.upsampling);
}

uint32_t Sweep::tile(const Facts &facts, uint32_t channels, uint32_t outputs) const
{
	const uint32_t unit = 1U << shape;
	const uint64_t resultRow =
		uint64_t{ outputs } * window.upsampling * line(grid.w * window.upsampling);
	const auto rowsOf = [&](uint32_t units) { return std::min(units * unit, grid.h); };
	const auto fitting = [&](uint32_t units) {
		const uint64_t source = stagedBytes(channels, rowsOf(units));

		return source <= mostStaged &&
		       (!facts.tilesHoldResults ||
			source + rowsOf(units) * resultRow <= mostStagedWithResult);
	};

	return rowsOf(std::max(greatest(divideUp(grid.h, unit), fitting), 1U));
}

void Sweep::connect(Description &task, const Block &x, const Block &y, uint32_t tile) const
{
	task.input = x.shape;
	task.output = { y.shape.n, y.shape.c, y.shape.h / window.upsampling,
			y.shape.w / window.upsampling };
	task.window = window;
	task.tile = std::min(tile, task.output.h);
	task.source = inMemory(x, area(x.shape.c));
	task.result = inMemory(y, ring(stagedBytes(x.shape.c, tile)));
}

} // namespace ane::compiler::forms
