// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "diagnosis.h"

#include <fmt/format.h>

#include <algorithm>

namespace ane
{
namespace
{

using Finding = std::optional<std::string>;

constexpr unsigned driverTiles = 32;

/// A task, and what is known of it besides its registers.
struct Step {
	const Task &task;
	bool first;
	bool last;
	/// A register that it writes and that is not known to exist.
	std::optional<uint32_t> strangeRegister;
};

/// Shows @p examine each task until it finds something. A malformed task is a finding.
template <typename Examine>
Finding search(const Program &program, Examine examine)
{
	const Chain chain(program);
	Task task(chain.generation());

	for (uint32_t index = 0; index < chain.taskCount(); index++) {
		Step step = { task, index == 0, index + 1 == chain.taskCount(), {} };
		try {
			step.strangeRegister = task.load(chain.words(index));
		} catch (const Error &error) {
			return fmt::format("task {} is malformed: {}", index, error.what());
		}
		if (const Finding finding = examine(step))
			return fmt::format("task {} {}", index, *finding);
	}
	return {};
}

/// Chain has checked all else about the links.
Finding badLink(const Step &step)
{
	const uint32_t next = step.task.get(Field::NextPointer);

	if (step.last || next % 64 == 0)
		return {};
	return fmt::format("points to a next task at {:#x}, which is no multiple of 64", next);
}

/// The M2's firmware stalls unless the first task and the last report themselves, and no other.
Finding badEvents(const Step &step)
{
	const uint32_t wanted = (step.first ? 0x08 : 0) | (step.last ? 0x22 : 0);
	const uint32_t events = step.task.wordOf(Field::Events);

	if (events == wanted)
		return {};
	return fmt::format("has Events = {:#x}, where its place in the program needs {:#x}", events,
			   wanted);
}

Finding badTile(const Task &task, const TileSet &bound)
{
	using enum Field;
	std::vector<unsigned> used;

	if (task.tile(Port::Destination) == 0U)
		return "writes to the tasks themselves (tile 0)";
	for (const Port port :
	     { Port::Source1, Port::Source2, Port::Destination, Port::Coefficients, Port::Table })
		if (const std::optional<unsigned> tile = task.tile(port))
			used.push_back(*tile);
	for (const auto &[tile, enabled] : { std::pair(Coeff1Tile, Coeff1TileEn),
					     { Coeff2Tile, Coeff2TileEn },
					     { Coeff3Tile, Coeff3TileEn } })
		if (task.get(enabled) != 0)
			used.push_back(task.get(tile));

	for (const unsigned tile : used)
		if (tile >= bound.size() || !bound[tile])
			return fmt::format("uses tile {}, for which the program has no buffer",
					   tile);
	return {};
}

} // namespace

TileSet writtenTiles(const Chain &chain)
{
	Task task(chain.generation());
	TileSet written;

	for (uint32_t index = 0; index < chain.taskCount(); index++) {
		try {
			task.load(chain.words(index));
		} catch (const Error &) {
			// Whether the task may run is for the driver to say.
			continue;
		}
		if (const std::optional<unsigned> tile = task.tile(Port::Destination))
			written.set(*tile);
	}
	return written;
}

Finding brokenRule(const Program &program)
{
	const bool m1 = program.generation() == Generation::H13;
	TileSet bound;

	bound[0] = m1;
	bound[1] = true;
	for (const Tile &tile : program.tiles()) {
		if (tile.index >= driverTiles)
			return fmt::format("it has a buffer in tile {}, and the last tile is {}",
					   tile.index, driverTiles - 1);
		bound[tile.index] = true;
	}

	return search(program, [&](const Step &step) {
		const Finding order = m1 ? badLink(step) : badEvents(step);
		return order ? order : badTile(step.task, bound);
	});
}

std::string whyRefused(const Program &program)
{
	if (const Finding rule = brokenRule(program))
		return *rule;

	const Finding write = search(program, [](const Step &step) -> Finding {
		if (!step.strangeRegister)
			return {};
		return fmt::format("writes register {:#x}, which is not known to be safe",
				   *step.strangeRegister);
	});
	return write.value_or(
		"to see why, run 'echo 2 | sudo tee /sys/module/drm/parameters/debug', "
		"try again and read the kernel's log");
}

std::string whyHung(const Program &program)
{
	const Finding finding = search(program, [](const Step &step) -> Finding {
		for (const Field field :
		     { Field::Win, Field::Hin, Field::Din, Field::Cin, Field::Groups })
			if (step.task.get(field) == 0)
				return fmt::format("has {} = 0, which the engine never finishes",
						   toString(field));
		return {};
	});
	return finding ? ": " + *finding : "";
}

} // namespace ane
