// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The engine has many tasks in flight, and orders their accesses to memory only where told to.
#include "rules_parts.h"

#include <algorithm>

namespace ane::isa::rules
{

using enum Field;
using geometry::Region;

namespace
{

/// An M2 was seen to have this many tasks in flight.
constexpr uint32_t tasksInFlight = 19;
/// The cache hint for a last read.
constexpr uint32_t hintDiscard = 4;

bool isH13(const Task &task)
{
	return task.generation() == Generation::H13;
}

/// What the engines use of their streams.
Region streamsOf(const Task &task)
{
	const geometry::Sharing sharing(task);
	const bool woven = geometry::readsWovenWeights(task);
	const uint64_t base = geometry::portOffset(task, Port::Coefficients);
	const uint64_t groups =
		woven ? (std::max<uint64_t>(task.get(Groups), 1) - 1) * task.get(CoeffGroup) : 0;
	const uint64_t roundStride = task.get(CoeffRound);
	const unsigned engines = std::min(sharing.engines(), neuralEngines);
	const uint32_t last = sharing.rounds() - 1;
	uint64_t begin = UINT64_MAX;
	uint64_t end = 0;
	uint64_t width = 0;
	uint64_t pitch = 0;
	bool regular = !woven;

	for (unsigned engine = 0; engine < engines; engine++) {
		const uint64_t rounds = woven ? last - !sharing.share(last, engine).count : 0;
		const uint64_t offset = base + task.get(CoeffBase, engine);
		const uint64_t size = task.get(CoeffSize, engine);

		pitch = engine == 1 ? offset - begin : pitch;
		regular = regular &&
			  (!engine || (offset > begin && offset == begin + engine * pitch));
		begin = std::min(begin, offset);
		width = std::max(width, size);
		end = std::max(end, Region::run(offset, size + groups + rounds * roundStride).end);
	}
	if (begin >= end)
		return {};
	return regular && pitch > width ? Region{ begin, end, pitch, width }
					: Region::run(begin, end - begin);
}

bool discards(const Task &task, Port port)
{
	if (port == Port::Coefficients)
		return !isH13(task) && (task.get(CoeffCache) & 0xf) == hintDiscard;

	// A source has a plain hint, and one for a line's last read.
	const bool first = port == Port::Source1;
	const uint32_t word = task.wordOf(first ? Src1Cache : Src2Cache);
	const uint32_t plain = word >> (isH13(task) ? 6 : 4) & 0xf;
	const uint32_t last =
		(isH13(task) ? word >> 14 : task.get(first ? Src1Hints : Src2Hints) >> 4) & 0xf;
	return plain == hintDiscard || last == hintDiscard;
}

std::optional<uint32_t> dependencyOf(const Task &task)
{
	if (isH13(task) ? task.get(HasDependency) : task.get(HeaderForm) == 3)
		return task.get(DependencyId);
	return {};
}

/// How many tasks back the reader is for which the destination waits.
std::optional<uint32_t> readerAwaited(const Task &task, Port reader)
{
	const uint32_t word = task.wordOf(DstEn);
	const unsigned bit = (isH13(task) ? 18 : 26) + (reader == Port::Coefficients);

	if (word >> bit & 1)
		return (word >> (isH13(task) ? 22 : 28) & 0xf) + 1;
	return {};
}

} // namespace

MemoryHistory::MemoryHistory(std::span<const uint64_t> tileSizes)
	: tileSizes_(tileSizes.begin(), tileSizes.end())
{
}

std::optional<MemoryHistory::Access> MemoryHistory::locate(const Task &task, uint32_t index,
							   Port port, Findings &findings) const
{
	Region region;

	if (port == Port::Coefficients) {
		if (geometry::readsWeights(task) || geometry::tableLeadsStreams(task))
			region = streamsOf(task);
	} else if (movesTensor(task, port)) {
		region = Region::of(geometry::storedShape(task, port),
				    geometry::memoryStrides(task, port), lineSize,
				    geometry::storage(task, port));
	}
	if (region.begin == region.end)
		return {};

	const std::optional<unsigned> tile = task.tile(port);
	const uint64_t size = tile && *tile < tileSizes_.size() ? tileSizes_[*tile] : 0;
	if (!tileSizes_.empty() && !size)
		findings.add("T4", fmt::format("{} names no tile that has a buffer",
					       fieldsOf(port).name));
	else if (size && geometry::reach(task, port) > roundUp(size, lineSize))
		findings.add("T1", fmt::format("{} needs {} bytes of tile {}, which has {}",
					       fieldsOf(port).name, geometry::reach(task, port),
					       *tile, size));
	return tile ? std::optional(Access{ index, port, *tile, region }) : std::nullopt;
}

void MemoryHistory::checkRead(const Task &task, const Access &read, Findings &findings)
{
	const std::string_view name = fieldsOf(read.port).name;
	const auto tile = tiles_.find(read.tile);

	if (read.port != Port::Coefficients && read.tile == scratchTile && !isH13(task) &&
	    movesTensor(task, Port::Source1) && !waitsForWrites(task))
		findings.add("R2", Src1Dependency, "on an M2 every read of scratch must wait");
	if (tile == tiles_.end())
		return;

	tile->second.discarded.forEach(read.region, [&](uint32_t reader) {
		findings.add("R2",
			     fmt::format("{} reads what task {} read with cache hint 4, which "
					 "may discard it",
					 name, reader));
	});
	tile->second.written.forEach(read.region, [&](const Write &write) {
		if (read.port != Port::Coefficients) {
			if (write.task >= ended_)
				findings.add("R1",
					     fmt::format("{} reads what task {} wrote, and no "
							 "read since has waited",
							 name, write.task));
			return;
		}
		if (!dependencyOf(task) || *dependencyOf(task) < write.id)
			findings.add("A1",
				     fmt::format("task {} wrote the coefficients, and "
						 "DependencyId names neither it nor a later one",
						 write.task));
		if (write.weave == 1 || !geometry::readsWeights(task))
			return;
		if (1U << task.get(OcgSize) != write.weave)
			findings.add("T2", OcgSize,
				     fmt::format("task {} wove the coefficients for {} lanes",
						 write.task, write.weave));
		if (!geometry::readsWovenWeights(task) &&
		    task.get(Cout) != neuralEngines * write.weave)
			findings.add("A2", Cout, "woven coefficients must fill exactly one round");
	});
}

void MemoryHistory::checkOverwrite(const Task &task, const Access &write, Findings &findings) const
{
	for (const Access &read : reads_) {
		if (read.tile != write.tile || !read.region.overlaps(write.region))
			continue;

		const std::optional<uint32_t> awaited = readerAwaited(task, read.port);
		if (!awaited || *awaited > write.task - read.task)
			findings.add("A5", fmt::format("the destination overwrites what task {} "
						       "reads, and does not wait for it",
						       read.task));
	}
}

void MemoryHistory::check(const Task &task, uint32_t index, Findings &findings)
{
	std::array<std::optional<Access>, 3> reads{ locate(task, index, Port::Source1, findings),
						    locate(task, index, Port::Source2, findings),
						    locate(task, index, Port::Coefficients,
							   findings) };
	const std::optional<Access> write = locate(task, index, Port::Destination, findings);
	const std::optional<uint32_t> dependency = dependencyOf(task);

	if (waitsForWrites(task))
		ended_ = writers_;
	if (dependency && *dependency >= task.get(TaskId))
		findings.add("A1", DependencyId, "it must name an earlier task");
	for (const std::optional<Access> &read : reads)
		if (read)
			checkRead(task, *read, findings);

	// A task that waits for its coefficients computes nothing until their writer has ended.
	const uint32_t back = dependency ? task.get(TaskId) - *dependency : 0;
	const uint32_t ended = std::max(ended_, back && back <= index ? index - back + 1 : 0);
	while (!reads_.empty() &&
	       (reads_.front().task < ended || index - reads_.front().task > tasksInFlight))
		reads_.pop_front();
	if (write)
		checkOverwrite(task, *write, findings);

	for (const std::optional<Access> &read : reads) {
		if (read && read->tile != constantsTile)
			reads_.push_back(*read);
		if (read && discards(task, read->port))
			tiles_[read->tile].discarded.assign(read->region, index);
	}
	if (!write)
		return;

	Tile &tile = tiles_[write->tile];
	tile.discarded.erase(write->region);
	tile.written.assign(
		write->region,
		{ index, task.get(TaskId), geometry::storage(task, Port::Destination).interleave });
	writers_ = index + 1;
}

} // namespace ane::isa::rules
