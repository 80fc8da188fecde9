// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/task.h>

#include "source.h"
#include "uses.h"

#include <functional>

namespace ane
{

static_assert(View::longestString == limits::nameSize);

constexpr unsigned usualTileShift = 14;

/// Bytes of the file that lie at @ref start in the constants.
struct Piece {
	uint64_t start;
	uint64_t fileOffset;
	uint64_t size;
};

/// Weights that a .hwx file keeps apart from its constants.
struct WeightSegment {
	uint64_t fileOffset;
	uint64_t fileSize;
	/// With the zeros that follow the file's bytes.
	uint64_t size;
	/// Each tile that points into the segment, and how far.
	std::vector<std::pair<unsigned, uint64_t>> tiles;
};

/// The libraries' way to what a Program keeps from its users.
struct ProgramHandle {
	using Data = Program::Data;

	static Program wrap(std::shared_ptr<const Data> data) { return Program(std::move(data)); }
	static const Data &dataOf(const Program &program) { return *program.data_; }
};

using ProgramData = ProgramHandle::Data;

struct Program::Data {
	std::string name;
	Format format = Format::Hwx;
	Generation generation = Generation::H13;
	std::string compiler;
	unsigned tileShift = usualTileShift;

	std::vector<Tile> tiles;
	/// Derived from @ref tiles by finish().
	std::vector<Tile> inputs;
	std::vector<Tile> outputs;

	std::shared_ptr<const Source> source;
	/// Holds the tasks, if they had to be changed.
	std::shared_ptr<const Source> tasksSource;
	uint64_t taskCount = 0;
	uint64_t firstTaskSize = 0;
	uint64_t tasksOffset = 0;
	uint64_t tasksSize = 0;
	uint64_t constantsSize = 0;
	/// What no piece covers is zeros.
	std::vector<Piece> constants;
	/// If set, it stands in for the pieces: a model's programs check what they read.
	std::function<void(std::span<std::byte> into, uint64_t offset)> constantsReader;
	/// The size of buffer 0, if the file states it.
	std::optional<uint64_t> imageBufferSize;
	/// The tiles as binaries of ANE_CXX_1.0 see them. lib/c/compat.cpp makes and guards this.
	mutable std::shared_ptr<const void> olderTiles;

	/// Checks the counts and sizes of tasks and constants, against the limits first.
	void checkContents() const;
	/// Checks the tiles, and sorts them into inputs and outputs.
	void finish();
};

/// ProgramParts::assemble(), for constants that @p write puts straight where the program keeps
/// them. It gets @p stored bytes of zeros.
Program assembleProgram(const Chain &chain, const std::vector<Tile> &tiles, uint64_t stored,
			const std::function<void(std::span<std::byte>)> &write,
			const std::string &name, uint64_t constantsSize = 0);

/// Task::load(), with errors that name the program and the task.
std::optional<uint32_t> loadTask(const Program &program, const Chain &chain, uint32_t index,
				 Task &task);

/// Decodes each task as the engine would, keeping H13's registers from one to the next. Errors
/// name the program and the task.
void forEachTask(const Program &program, const Chain &chain,
		 const std::function<void(uint32_t index, const Task &task)> &visit);

/// The two halves of Program::read(), whose errors name the file.
std::shared_ptr<const Source> openSource(const std::string &path);
Program programFrom(std::shared_ptr<const Source> source, const std::string &name,
		    const LoadOptions &options);

/// Readers fill in @p data, whose name and source are set. Their errors don't name the file.
bool isHwx(const Source &source);
/// Lists the tiles of the segments that it returns as scratch.
std::vector<WeightSegment> readHwx(ProgramData &data);
/// An .anec file's header does not say which tile is which, so that takes a second step.
void readAnec(ProgramData &data, const LoadOptions &options);
/// Whether it is a ZIP archive, whole or not, that seems to hold a model's manifest.
bool isAnem(const Source &source);
/// These throw ENOEXEC if they know what it is, and otherwise return.
void refuseForeignFile(const Source &source);
void refuseForeignFolder(const std::string &path);

/// The second steps, whose errors do name the file.
void joinWeights(ProgramData &data, std::span<const WeightSegment> segments);
void assignAnecRoles(ProgramData &data, const Uses &uses);

/// Where a writer sends a file, piece by piece.
using Sink = std::function<void(std::span<const std::byte>)>;

/// A program's .hwx file, any part of which can be read without holding the constants.
class HwxImage
{
public:
	explicit HwxImage(Program program);

	uint64_t size() const { return size_; }
	void read(uint64_t offset, std::span<std::byte> into) const;

private:
	Program program_;
	/// All that comes before the constants.
	Draft front_;
	uint64_t size_;
};

void emitHwx(const Program &program, const Sink &sink);
void emitAnec(const Program &program, const Sink &sink);
void emitConstants(const Program &program, const Sink &sink);
void emitZeros(uint64_t count, const Sink &sink);

} // namespace ane
