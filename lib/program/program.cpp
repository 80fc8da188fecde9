// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/file.h>
#include <ane/text.h>

#include "program_data.h"
#include "registers.h"

#include <algorithm>

#include <sys/mman.h>

namespace ane
{

namespace
{

void checkLimit(uint64_t value, uint64_t limit, std::string_view what)
{
	if (value > limit)
		fail(E2BIG, "claims {} {}, above the limit of {}", value, what, limit);
}

/// In huge pages if it can be, because faulting in small ones takes longer than filling them.
std::vector<std::byte> largeZeros(size_t size)
{
	constexpr size_t hugePage = 2 << 20;
	std::vector<std::byte> bytes;

	bytes.reserve(size);
	if (void *start = bytes.data(); size_t room = size)
		if (std::align(hugePage, hugePage, start, room))
			madvise(start, room / hugePage * hugePage, MADV_HUGEPAGE);
	bytes.resize(size);
	return bytes;
}

void checkTile(const Tile &tile)
{
	checkLimit(tile.size, limits::tileSize, fmt::format("bytes in tile {}", tile.index));
	if (!tile.size)
		fail(ENOEXEC, "damaged: tile {} is empty", tile.index);
	if (tile.role == Role::Scratch)
		return;

	const Layout &layout = tile.layout;
	if (!layout.valid())
		fail(ENOEXEC,
		     "damaged: the tensor in tile {} has shape {}, which strides of {}, {} and {} "
		     "bytes can't hold",
		     tile.index, toString(layout.shape), layout.batchStride, layout.planeStride,
		     layout.rowStride);
	if (layout.size() > tile.size)
		fail(ENOEXEC,
		     "damaged: the {} tensor in tile {} needs {} bytes, but its buffer has {}",
		     toString(layout.shape), tile.index, layout.size(), tile.size);
}

void checkRange(uint64_t offset, uint64_t size, uint64_t total, std::string_view what)
{
	if (offset > total || size > total - offset)
		fail(EINVAL, "{} bytes at offset {} lie outside its {} bytes of {}", size, offset,
		     total, what);
}

using Emitter = void (*)(const Program &, const Sink &);

void writeFile(Emitter emit, const Program &program, const std::string &path)
{
	OutputFile file(path);

	emit(program, [&](std::span<const std::byte> piece) { file.write(piece); });
	file.commit();
}

std::vector<std::byte> collect(Emitter emit, const Program &program)
{
	std::vector<std::byte> bytes;

	emit(program, [&](std::span<const std::byte> piece) {
		bytes.insert(bytes.end(), piece.begin(), piece.end());
	});
	return bytes;
}

} // namespace

std::shared_ptr<const Source> openSource(const std::string &path)
{
	return withContext(printable(path), [&] {
		try {
			return std::make_shared<const Source>(path);
		} catch (const Error &error) {
			if (error.code() == EISDIR)
				refuseForeignFolder(path);
			throw;
		}
	});
}

Program programFrom(std::shared_ptr<const Source> source, const std::string &name,
		    const LoadOptions &options)
{
	constexpr unsigned largestTileShift = 20;
	ProgramData data;
	std::vector<WeightSegment> weights;

	data.name = printable(name);
	data.source = std::move(source);
	withContext(data.name, [&] {
		if (options.tileShift > largestTileShift)
			fail(EINVAL, "the tile shift must be from 1 to {}, not {}",
			     largestTileShift, options.tileShift);
		if (isAnem(*data.source))
			fail(ENOEXEC,
			     "is an .anem model, where a single .hwx or .anec program is needed; "
			     "'anectl run', ane::Model::read() and Python's Device.load() take it");
		if (isHwx(*data.source))
			weights = readHwx(data);
		else
			readAnec(data, options);
	});
	if (!weights.empty())
		joinWeights(data, weights);

	const Uses uses = findUses(ProgramHandle::wrap(std::make_shared<ProgramData>(data)));
	if (data.format == Format::Anec)
		assignAnecRoles(data, uses);
	for (Tile &tile : data.tiles)
		tile.layout = interleavedLayout(tile, uses.at(tile.index)).value_or(tile.layout);
	withContext(data.name, [&] { data.finish(); });
	return ProgramHandle::wrap(std::make_shared<ProgramData>(std::move(data)));
}

void Program::Data::checkContents() const
{
	checkLimit(taskCount, limits::tasks, "tasks");
	checkLimit(tasksSize, limits::tasksSize, "bytes of tasks");
	checkLimit(constantsSize, limits::constantsSize, "bytes of constants");
	checkLimit(imageBufferSize.value_or(0), limits::tasksSize + limits::constantsSize,
		   "bytes in tile 0");
	if (!taskCount || !tasksSize)
		fail(ENOEXEC, "has no tasks");
	if (tasksSize % 4 || firstTaskSize % 4)
		fail(ENOEXEC, "damaged: its tasks are not a whole number of words");
	if (firstTaskSize > tasksSize)
		fail(ENOEXEC, "damaged: its first task has {} bytes, but all of them have {}",
		     firstTaskSize, tasksSize);
}

void Program::Data::finish()
{
	std::bitset<tileCount(Generation::H14)> seen;
	uint64_t total = 0;

	inputs.clear();
	outputs.clear();
	for (const Tile &tile : tiles) {
		if (tile.index <= constantsTile || tile.index >= tileCount(generation))
			fail(ENOEXEC, "uses tile {}, but {} has buffers in tiles 2 to {} only",
			     tile.index, toString(generation), tileCount(generation) - 1);
		if (seen[tile.index])
			fail(ENOEXEC, "damaged: two buffers are in tile {}", tile.index);
		seen[tile.index] = true;
		checkTile(tile);
		total += tile.size;
		if (tile.role != Role::Scratch)
			(tile.role == Role::Input ? inputs : outputs).push_back(tile);
	}
	checkLimit(total, limits::allTilesSize, "bytes of buffers");
	std::ranges::sort(inputs, {}, &Tile::index);
	std::ranges::sort(outputs, {}, &Tile::index);
}

std::optional<uint32_t> loadTask(const Program &program, const Chain &chain, uint32_t index,
				 Task &task)
{
	try {
		return task.load(chain.words(index));
	} catch (const Error &error) {
		fail(error.code(), "{}: task {} {}", program.name(), index, error.what());
	}
}

void forEachTask(const Program &program, const Chain &chain,
		 const std::function<void(uint32_t, const Task &)> &visit)
{
	Task task(chain.generation());

	for (uint32_t index = 0; index < chain.taskCount(); index++) {
		loadTask(program, chain, index, task);
		visit(index, task);
	}
}

Program::Program(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

Program Program::read(const std::string &path, const LoadOptions &options)
{
	return programFrom(openSource(path), path, options);
}

Program Program::parse(std::vector<std::byte> bytes, const std::string &name,
		       const LoadOptions &options)
{
	return programFrom(std::make_shared<Source>(std::move(bytes)), name, options);
}

const std::string &Program::name() const
{
	return data_->name;
}

Format Program::format() const
{
	return data_->format;
}

Generation Program::generation() const
{
	return data_->generation;
}

const std::string &Program::compiler() const
{
	return data_->compiler;
}

unsigned Program::tileShift() const
{
	return data_->tileShift;
}

const std::vector<Tile> &Program::inputs() const
{
	return data_->inputs;
}

const std::vector<Tile> &Program::outputs() const
{
	return data_->outputs;
}

const std::vector<Tile> &Program::tiles() const
{
	return data_->tiles;
}

uint32_t Program::taskCount() const
{
	return data_->taskCount;
}

uint32_t Program::firstTaskSize() const
{
	return data_->firstTaskSize;
}

uint32_t Program::tasksSize() const
{
	return data_->tasksSize;
}

uint64_t Program::constantsSize() const
{
	return data_->constantsSize;
}

uint64_t Program::constantsCapacity() const
{
	const uint64_t pages = roundUp(constantsOffset() + constantsSize(), pageSize);

	return data_->imageBufferSize.value_or(pages) - constantsOffset();
}

std::vector<std::byte> Program::tasks() const
{
	std::vector<std::byte> bytes(tasksSize());

	readTasks(bytes);
	return bytes;
}

void Program::readTasks(std::span<std::byte> into, uint64_t offset) const
{
	withContext(name(), [&] {
		checkRange(offset, into.size(), tasksSize(), "tasks");
		(data_->tasksSource ? data_->tasksSource : data_->source)
			->read(data_->tasksOffset + offset, into, "the tasks");
	});
}

void Program::readConstants(std::span<std::byte> into, uint64_t offset) const
{
	withContext(name(), [&] {
		checkRange(offset, into.size(), constantsSize(), "constants");
		if (data_->constantsReader) {
			data_->constantsReader(into, offset);
			return;
		}

		const uint64_t end = offset + into.size();
		uint64_t done = offset;

		for (const Piece &piece : data_->constants) {
			const uint64_t first = std::clamp(piece.start, done, end);
			const uint64_t last = std::clamp(piece.start + piece.size, first, end);

			std::ranges::fill(into.subspan(done - offset, first - done), std::byte{});
			if (last > first)
				data_->source->read(piece.fileOffset + first - piece.start,
						    into.subspan(first - offset, last - first),
						    "the constants");
			done = last;
		}
		std::ranges::fill(into.subspan(done - offset), std::byte{});
	});
}

void Program::requireGeneration(Generation device) const
{
	if (device != generation())
		fail(ENOEXEC, "{}: compiled for {}, but this is an {}; compile it again for h{}",
		     name(), toString(generation()), toString(device),
		     static_cast<uint32_t>(device));
}

ProgramParts::ProgramParts(const Program &program)
	: chain(program), constants(program.constantsSize()), tiles(program.tiles())
{
	program.readConstants(constants);
}

ProgramParts &ProgramParts::addTensor(unsigned index, Role role, std::string name,
				      const Shape &shape)
{
	const Layout layout = Layout::padded(shape);

	tiles.push_back({ index, role, roundUp(layout.size(), pageSize), std::move(name), layout });
	return *this;
}

Program assembleProgram(const Chain &chain, const std::vector<Tile> &tiles, uint64_t stored,
			const std::function<void(std::span<std::byte>)> &write,
			const std::string &name, uint64_t constantsSize)
{
	auto data = std::make_shared<ProgramData>();

	data->name = printable(name);
	data->generation = chain.generation();
	data->tiles = tiles;
	data->taskCount = chain.taskCount();
	data->firstTaskSize = chain.firstTaskSize();
	data->tasksSize = chain.bytes().size();
	data->constantsSize = std::max(constantsSize, stored);
	data->constants = { { 0, data->tasksSize, stored } };
	withContext(data->name, [&] {
		data->checkContents();
		data->finish();
	});

	std::vector<std::byte> bytes = largeZeros(data->tasksSize + stored);
	std::copy_n(chain.bytes().data(), data->tasksSize, bytes.data());
	write(std::span(bytes).subspan(data->tasksSize));
	data->source = std::make_shared<Source>(std::move(bytes));
	return ProgramHandle::wrap(std::move(data));
}

Program ProgramParts::assemble(const std::string &name) const
{
	const auto write = [&](std::span<std::byte> into) {
		std::copy_n(constants.data(), constants.size(), into.data());
	};

	return assembleProgram(chain, tiles, constants.size(), write, name, constantsSize);
}

void emitConstants(const Program &program, const Sink &sink)
{
	std::vector<std::byte> buffer(std::min<uint64_t>(program.constantsSize(), 1 << 20));

	for (uint64_t done = 0; done < program.constantsSize(); done += buffer.size()) {
		buffer.resize(std::min<uint64_t>(buffer.size(), program.constantsSize() - done));
		program.readConstants(buffer, done);
		sink(buffer);
	}
}

void emitZeros(uint64_t count, const Sink &sink)
{
	sink(std::vector<std::byte>(count));
}

void writeHwx(const Program &program, const std::string &path)
{
	writeFile(emitHwx, program, path);
}

std::vector<std::byte> encodeHwx(const Program &program)
{
	return collect(emitHwx, program);
}

void writeAnec(const Program &program, const std::string &path)
{
	writeFile(emitAnec, program, path);
}

std::vector<std::byte> encodeAnec(const Program &program)
{
	return collect(emitAnec, program);
}

} // namespace ane
