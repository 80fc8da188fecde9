// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "watched_engine.h"

#include "geometry.h"

#include <algorithm>

using namespace ane;
using enum Field;

namespace
{

/// Tiles lie this far apart, so that no stride takes an access from one into another.
constexpr unsigned tileShift = 56;
constexpr uint64_t sparePage = 0x4000;

class Watcher : public datapath::Memory
{
public:
	Watcher(const Verdict &verdict, WatchedEngine::Report &report)
		: verdict_(verdict), report_(report)
	{
	}

	bool read(datapath::Stream, uint64_t address, std::span<std::byte> into) override
	{
		std::ranges::fill(into, std::byte{});
		return allow("a read", address, into.size(), verdict_.used);
	}

	bool write(uint64_t address, std::span<const std::byte> from) override
	{
		return allow("a write", address, from.size(), verdict_.written);
	}

private:
	bool allow(std::string_view what, uint64_t address, uint64_t size, uint32_t tiles)
	{
		const uint64_t tile = address >> tileShift;
		const uint64_t offset = address - (tile << tileShift);

		report_.accesses++;
		if (tile < verdict_.reach.size() && tiles >> tile & 1 &&
		    offset + size <= verdict_.reach[tile])
			return true;
		if (report_.trespass.empty())
			report_.trespass = fmt::format("{} of {:#x} bytes at {:#x} of tile {}",
						       what, size, offset, tile);
		return false;
	}

	const Verdict &verdict_;
	WatchedEngine::Report &report_;
};

/// The datapath refuses some forms, so the library's extents are a second opinion on all of them.
std::string compareExtents(const Task &task, const Verdict &verdict)
{
	for (const Port port :
	     { Port::Source1, Port::Source2, Port::Destination, Port::Coefficients, Port::Table }) {
		if (!geometry::isActive(task, port))
			continue;

		// The library counts whole lines, and the streams of idle cores.
		const bool woven = port == Port::Coefficients && task.get(CommonBit29);
		const uint64_t slack = woven                       ? sparePage
				       : port == Port::Destination ? 0
								   : lineSize - 1;
		const unsigned tile = task.tile(port).value_or(0);
		const uint64_t end = geometry::reach(task, port);

		if (!tile || end - std::min(end, slack) > verdict.reach.at(tile))
			return fmt::format("{} reaches {:#x} of tile {}", fieldsOf(port).name, end,
					   tile);
	}
	return {};
}

double workOf(const Task &task)
{
	const auto product = [&](std::initializer_list<Field> fields) {
		double total = 1;

		for (const Field field : fields)
			total *= task.get(field);
		return total;
	};
	const bool weights = task.get(TaskType) == KindNeural && !task.get(UnitKernel);

	return product({ Groups, Cin, Hin, Win }) +
	       product({ Groups, Cout, Hout, Wout, Kh, Kw }) * (weights ? task.get(Cin) : 1);
}

} // namespace

WatchedEngine::Report WatchedEngine::run(const RawChain &chain, const Verdict &verdict)
{
	std::array<uint64_t, datapath::h14Slots> bases{};
	Report report;
	Watcher memory(verdict, report);
	Task task(h14);

	// The firmware gives a base only to the tiles that the driver lists.
	for (unsigned tile = 0; tile < verdict.reach.size(); tile++)
		if (verdict.used >> tile & 1)
			bases[tile] = uint64_t{ tile } << tileShift;

	for (size_t at = 4; at < chain.words.size() && report.trespass.empty();) {
		const std::span words =
			std::span(chain.words)
				.subspan(at, placeOf(h14, TaskWords).extract(chain.words[at]));

		task.load(words);
		if (workOf(task) > workLimit_)
			report.tooLarge++;
		else if (engine_.execute(words, bases, memory).status == datapath::Status::Done)
			report.finished++;
		if (report.trespass.empty())
			report.trespass = compareExtents(task, verdict);
		at = roundUp(at + words.size(), 4);
	}
	return report;
}

void WatchedEngine::soil(uint32_t value)
{
	std::vector<uint32_t> words(8, 1);
	const Verdict nothing;
	Report ignored;
	Watcher memory(nothing, ignored);

	for (const Block &block : h14Blocks)
		for (uint32_t i = 0; i < block.count; i++)
			words.insert(words.end(), { block.address / 4 + i, value });
	engine_.execute(words, {}, memory);
}
