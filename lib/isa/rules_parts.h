// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "region.h"
#include "rules.h"

#include <deque>

/// The rules in three parts: those on a task alone, on memory, and on the L2.
namespace ane::isa::rules
{

/// Gathers what one task breaks.
class Findings
{
public:
	Findings(const Task &task, uint32_t index) : task_(task), index_(index) {}

	void add(std::string_view rule, std::string reason);
	/// Begins the reason with the field and its value.
	void add(std::string_view rule, Field field, std::string_view why, unsigned lane = 0);

	std::vector<Violation> take() { return std::move(found_); }

private:
	const Task &task_;
	uint32_t index_;
	std::vector<Violation> found_;
};

/// Whether the port's DMA moves a tensor.
bool movesTensor(const Task &task, Port port);
/// Whether a source's DMA first waits for all earlier writes to memory.
bool waitsForWrites(const Task &task);
bool hasRing(const Task &task);

void checkFatalValues(const Task &task, Findings &findings);
void checkAlone(const Task &task, Findings &findings);

/// What a job has done to memory.
class MemoryHistory
{
public:
	explicit MemoryHistory(std::span<const uint64_t> tileSizes);

	void check(const Task &task, uint32_t index, Findings &findings);
	/// The tasks before this one are known to have ended.
	uint32_t ended() const { return ended_; }

private:
	struct Access {
		uint32_t task;
		Port port;
		unsigned tile;
		geometry::Region region;
	};
	struct Write {
		uint32_t task;
		uint32_t id;
		unsigned weave;
	};
	struct Tile {
		geometry::RegionMap<Write> written;
		/// By the task that gave the hint.
		geometry::RegionMap<uint32_t> discarded;
	};

	std::optional<Access> locate(const Task &task, uint32_t index, Port port,
				     Findings &findings) const;
	void checkRead(const Task &task, const Access &read, Findings &findings);
	void checkOverwrite(const Task &task, const Access &write, Findings &findings) const;

	std::vector<uint64_t> tileSizes_;
	std::map<unsigned, Tile> tiles_;
	/// Those of tasks that may still be in flight.
	std::deque<Access> reads_;
	uint32_t ended_ = 0;
	/// The last task that wrote to memory, plus 1.
	uint32_t writers_ = 0;
};

/// What a job has done to the L2.
class L2History
{
public:
	/// The tasks before @p ended are known to have ended.
	void check(const Task &task, uint32_t index, uint32_t ended, Findings &findings);

private:
	enum class Use {
		None,
		/// A whole tensor that the task only reads.
		Read,
		/// A whole tensor that it leaves for others.
		Kept,
		/// Rows that pass through.
		Staged,
	};
	struct Area {
		Use use = Use::None;
		geometry::Region region;
	};
	using Areas = std::array<Area, 3>;
	struct Content {
		uint32_t task;
		bool planar;
		/// A result, and not a source that a DMA left.
		bool computed;
		/// The task that staged something over it.
		std::optional<uint32_t> spoiler;
	};
	/// The neural engines or the planar one. The two work at the same time.
	struct Unit {
		/// Its last task, plus 1.
		uint32_t last = 0;
		Areas areas;
		/// Its tasks before these have written their results, and read their sources.
		uint32_t written = 0;
		uint32_t read = 0;
	};

	static Area areaOf(const Task &task, Port port);
	static void checkRoom(const Task &task, const Areas &areas, Findings &findings);
	void noteWaits(const Task &task, uint32_t index, uint32_t ended);
	void checkRead(const Task &task, Port port, const Area &area, Findings &findings);
	void checkHandOver(const Task &task, const Areas &areas, Findings &findings) const;
	void record(const Task &task, uint32_t index, const Areas &areas);

	geometry::RegionMap<Content> contents_;
	/// Indexed by whether it is the planar one.
	std::array<Unit, 2> units_;
	/// H14: for each 64 KiB, the task from which on all have marked it live.
	std::array<uint32_t, 32> liveSince_{};
};

} // namespace ane::isa::rules
