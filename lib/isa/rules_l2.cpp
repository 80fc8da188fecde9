// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Programs lay out the L2 themselves, and say which task must wait for which.
#include "rules_parts.h"

#include <algorithm>

namespace ane::isa::rules
{

using enum Field;
using geometry::Region;

namespace
{

constexpr uint64_t l2Unit = 16;
constexpr unsigned livePageShift = 16;
constexpr std::array ports{ Port::Source1, Port::Source2, Port::Destination };
constexpr std::array<std::string_view, 3> areaNames{ "source 1", "source 2", "the result" };
constexpr size_t resultArea = 2;

/// Values of Field::SrcFollows.
constexpr uint32_t followsNeural = 1;
constexpr uint32_t followsPlanar = 2;

bool isPlanar(const Task &task)
{
	return task.get(TaskType) != KindNeural;
}

uint32_t routeOf(const Task &task, Port port)
{
	return task.get(port == Port::Source1   ? Src1Type
			: port == Port::Source2 ? Src2Type
						: ResultType);
}

/// A ring holds a part of one row of each channel. Its size is inferred from Apple's layouts.
uint64_t ringSize(const Task &task)
{
	const Shape result = geometry::resultShape(task);
	const uint64_t widest = isPlanar(task) ? 0x400 : 0x100;

	return result.c * std::min(roundUp(result.w * sizeof(Half), l2Unit), widest);
}

/// Whether each value is written only after it was read, and to the same place.
bool worksInPlace(const Task &task, Port source)
{
	return task.get(Kh) * task.get(Kw) == 1 &&
	       geometry::storedShape(task, source) ==
		       geometry::storedShape(task, Port::Destination) &&
	       geometry::isTransposed(task, source) ==
		       geometry::isTransposed(task, Port::Destination);
}

} // namespace

L2History::Area L2History::areaOf(const Task &task, Port port)
{
	if (port == Port::Source2 && !geometry::hasSecondSource(task))
		return {};

	const bool result = port == Port::Destination;
	const uint32_t route = routeOf(task, port);
	const Shape shape = geometry::storedShape(task, port);
	const geometry::Strides strides = geometry::l2Strides(task, port);
	if (route == RouteL2 || route == RouteBoth)
		return { result || route == RouteBoth ? Use::Kept : Use::Read,
			 Region::of(shape, strides, l2Unit,
				    { geometry::storage(task, port).elementSize }) };
	if (result && hasRing(task))
		return { Use::Staged, Region::run(strides.offset, ringSize(task)) };

	// One tile of one group is staged, and of each row as much as the channel's stride.
	const uint64_t tile = std::max(task.get(TileHeight), 1U);
	const uint64_t rows = std::min<uint64_t>(
		shape.h, result ? tile * task.get(Oy) : tile * task.get(Sy) + task.get(Kh) - 1);
	// No program shows a source that is turned on its way in.
	const uint64_t channels = result ? shape.c : std::min(shape.c, task.get(Cin));
	return { Use::Staged, Region::run(strides.offset,
					  (std::max<uint64_t>(rows, 1) - 1) * strides.row +
						  channels * std::max(strides.channel, l2Unit)) };
}

void L2History::checkRoom(const Task &task, const Areas &areas, Findings &findings)
{
	const auto describe = [&](size_t i) {
		return fmt::format("{} ({:#x} to {:#x})", areaNames.at(i), areas.at(i).region.begin,
				   areas.at(i).region.end);
	};

	for (size_t i = 0; i < areas.size(); i++) {
		if (areas[i].region.end > geometry::l2Size)
			findings.add("R11", describe(i) + " runs past the end of the L2");
		for (size_t j = 0; j < i; j++) {
			if (areas[i].use == Use::Read && areas[j].use == Use::Read)
				continue;
			if (areas[i].use == Use::Kept && areas[j].use == Use::Read &&
			    areas[i].region == areas[j].region && worksInPlace(task, ports.at(j)))
				continue;
			if (areas[i].region.overlaps(areas[j].region))
				findings.add("R11", fmt::format("{} overlaps {} in the L2",
								describe(i), describe(j)));
		}
	}
}

void L2History::noteWaits(const Task &task, uint32_t index, uint32_t ended)
{
	const bool chained = task.get(Src1Type) == RouteChain || task.get(Src2Type) == RouteChain;

	for (const bool planar : { false, true }) {
		Unit &unit = units_.at(planar);
		const bool follows = unit.last == index &&
				     (chained || task.get(SrcFollows) ==
							 (planar ? followsPlanar : followsNeural));

		if (follows || task.get(planar ? SrcAfterPeResult : SrcAfterNeResult) ||
		    task.get(planar ? ResultAfterPeResult : ResultAfterNeResult))
			unit.written = unit.last;
		if (task.get(planar ? SrcAfterPeSource : SrcAfterNeSource) ||
		    task.get(planar ? ResultAfterPeSource : ResultAfterNeSource))
			unit.read = unit.last;
		// Of the tasks that have ended, the last wrote to memory, and its unit kept order.
		if (unit.last <= ended)
			unit.written = unit.last;
		unit.read = std::max(unit.read, unit.written);
	}
}

void L2History::checkRead(const Task &task, Port port, const Area &area, Findings &findings)
{
	const std::string_view name = fieldsOf(port).name;
	uint32_t liveSince = 0;

	for (uint64_t page = area.region.begin >> livePageShift;
	     page < liveSince_.size() && page << livePageShift < area.region.end; page++)
		liveSince = std::max(liveSince, liveSince_.at(page));

	contents_.forEach(area.region, [&](const Content &content) {
		if (content.spoiler)
			findings.add("R13",
				     fmt::format("{} is what task {} left in the L2, and task "
						 "{} staged its data there",
						 name, content.task, *content.spoiler));
		else if (task.generation() == Generation::H14 && content.task < liveSince)
			findings.add("R13", fmt::format("{} is what task {} left in the L2, and "
							"LiveResults of task {} leaves it out",
							name, content.task, liveSince - 1));
		else if (content.computed && content.task >= units_.at(content.planar).written)
			findings.add("A4",
				     fmt::format("{} is task {}'s result in the L2, and no task "
						 "since follows it or waits for it",
						 name, content.task));
	});
}

/// A unit keeps its own tasks in order, but may run ahead of the other one.
void L2History::checkHandOver(const Task &task, const Areas &areas, Findings &findings) const
{
	const Unit &other = units_.at(!isPlanar(task));

	for (size_t i = 0; i < areas.size(); i++) {
		for (size_t j = 0; areas[i].use != Use::Read && j < other.areas.size(); j++) {
			if ((j == resultArea ? other.written : other.read) == other.last ||
			    !areas[i].region.overlaps(other.areas.at(j).region))
				continue;
			findings.add(
				"R13",
				fmt::format("in the L2, {} overlaps {} of task {}, and no task "
					    "since has {}After{}{} set",
					    areaNames.at(i), areaNames.at(j), other.last - 1,
					    i == resultArea ? "Result" : "Src",
					    isPlanar(task) ? "Ne" : "Pe",
					    j == resultArea ? "Result" : "Source"));
		}
	}
}

void L2History::record(const Task &task, uint32_t index, const Areas &areas)
{
	Unit &unit = units_.at(isPlanar(task));
	const uint32_t live = task.get(LiveResults);

	for (size_t i = 0; i < areas.size(); i++) {
		if (areas[i].use == Use::Kept)
			contents_.assign(areas[i].region,
					 { index, isPlanar(task), i == resultArea, {} });
		else if (areas[i].use == Use::Staged)
			contents_.forEach(areas[i].region,
					  [&](Content &content) { content.spoiler = index; });
	}
	for (size_t page = 0; page < liveSince_.size(); page++)
		liveSince_[page] = live >> page & 1 ? liveSince_[page] : index + 1;
	unit.last = index + 1;
	unit.areas = areas;
}

void L2History::check(const Task &task, uint32_t index, uint32_t ended, Findings &findings)
{
	Areas areas;

	for (size_t i = 0; i < areas.size(); i++)
		areas[i] = areaOf(task, ports.at(i));
	checkRoom(task, areas, findings);
	noteWaits(task, index, ended);
	for (size_t i = 0; i < areas.size(); i++)
		if (areas[i].use == Use::Read)
			checkRead(task, ports.at(i), areas[i], findings);
	checkHandOver(task, areas, findings);
	record(task, index, areas);
}

} // namespace ane::isa::rules
