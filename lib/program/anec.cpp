// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "geometry.h"
#include "program_data.h"

#include <algorithm>
#include <numeric>

namespace ane
{

namespace
{

namespace anec
{
constexpr size_t imageSize = 0x00;
constexpr size_t firstTaskSize = 0x08;
constexpr size_t taskCount = 0x0c;
constexpr size_t tasksSize = 0x10;
constexpr size_t constantsSize = 0x18;
constexpr size_t inputCount = 0x20;
constexpr size_t outputCount = 0x24;
constexpr size_t tiles = 0x28;
constexpr size_t layouts = 0xa8;
constexpr size_t end = 0x6a8;

constexpr size_t units(size_t tile)
{
	return tiles + 4 * tile;
}

/// N, C, H, W, plane stride, row stride.
constexpr size_t layout(size_t tile, size_t item)
{
	return layouts + 8 * (6 * tile + item);
}
} // namespace anec

constexpr unsigned anecTiles = tileCount(Generation::H13);
constexpr uint64_t usualPayload = 0x1000;
constexpr uint64_t oldPayload = 0x800;
constexpr unsigned wholeModelTileShift = 9;

/// With no magic, the only mark of the format is that its sizes add up. The constants follow the
/// tasks at the next multiple of 16 on H13, and of 64 on H14.
void checkIsAnec(const Source &source, const View &head)
{
	if (!head.size())
		fail(ENOEXEC, "the file is empty");
	if (head.size() >= anec::inputCount) {
		const uint64_t image = head.u64(anec::imageSize);
		const uint64_t tasks = head.u64(anec::tasksSize);
		const uint64_t start = image - head.u64(anec::constantsSize);

		if (tasks && tasks <= image &&
		    (start == roundUp(tasks, 16) || start == roundUp(tasks, lineSize)))
			return;
	}
	refuseForeignFile(source);
	if (head.size() < anec::inputCount)
		fail(ENOEXEC, "truncated, or not a .hwx or .anec program: it has only {} bytes",
		     head.size());
	fail(ENOEXEC, "not a .hwx or .anec program: it has no .hwx magic, and the sizes of an "
		      ".anec header don't add up");
}

/// The header names no chip. H14's tasks follow 16 bytes that hold at most a 1, and the first of
/// them gives its number, 0, and its length. An H13 task has its debug events in that place.
Generation findGeneration(const Source &source, const ProgramData &data)
{
	constexpr uint64_t prefix = 16;
	constexpr Generation h14 = Generation::H14;

	if (data.tasksSize <= prefix)
		return Generation::H13;

	const auto bytes = source.read(data.tasksOffset, prefix + 4, "the tasks");
	const View start(bytes, "the tasks");
	const uint32_t first = start.u32(prefix);
	return start.u64(0) <= 1 && !start.u64(8) && !placeOf(h14, Field::TaskId).extract(first) &&
			       placeOf(h14, Field::TaskWords).extract(first)
		       ? h14
		       : Generation::H13;
}

uint64_t findPayload(const Source &source, uint64_t imageSize)
{
	// A file that lost just 0x800 bytes has padding where the old layout has its first task.
	if (source.size() == oldPayload + imageSize) {
		const auto start =
			source.read(oldPayload, std::min(imageSize, oldPayload), "the tasks");

		if (std::ranges::any_of(start, [](std::byte b) { return b != std::byte{}; }))
			return oldPayload;
		fail(ENOEXEC, "truncated by {} bytes, or else task 0 is all zeros", oldPayload);
	}
	source.require(usualPayload, imageSize, "the tasks and constants");
	if (source.size() != usualPayload + imageSize)
		fail(ENOEXEC, "damaged: {} bytes follow the tasks and constants",
		     source.size() - usualPayload - imageSize);
	return usualPayload;
}

/// Nothing for a tile that holds no tensor.
std::optional<Layout> readLayout(const View &head, unsigned tile)
{
	std::array<uint64_t, 6> items{};

	for (size_t i = 0; i < items.size(); i++) {
		items.at(i) = head.u64(anec::layout(tile, i));
		if (items.at(i) > limits::tileSize)
			fail(E2BIG,
			     "claims a size or stride of {} in tile {}, above the limit of {}",
			     items.at(i), tile, limits::tileSize);
	}
	if (items == decltype(items){})
		return {};

	const auto size = [&](size_t axis) { return static_cast<uint32_t>(items.at(axis)); };
	const Layout halves{
		{ size(0), size(1), size(2), size(3) }, items[1] * items[4], items[4], items[5]
	};

	// The header has no types, so rows too short for halves are the one sign of bytes.
	Layout bytes = halves;
	bytes.element = Element::Uint8;
	return halves.rowStride < halves.shape.w * sizeof(Half) && bytes.valid() ? bytes : halves;
}

uint64_t countTensors(const View &head)
{
	uint64_t count = 0;

	for (unsigned tile = firstTensorTile; tile < anecTiles; tile++)
		count += head.u32(anec::units(tile)) && readLayout(head, tile);
	return count;
}

/// Too large a unit only wastes memory, so the small one is chosen only on clear evidence: tile 0
/// would be at least 32 times its contents, and every tensor fits.
unsigned guessTileShift(const View &head, const std::vector<Tile> &tiles)
{
	const auto small = [&](size_t tile) {
		return uint64_t{ head.u32(anec::units(tile)) } << wholeModelTileShift;
	};
	const bool tensorsFit = std::ranges::all_of(
		tiles, [&](const Tile &tile) { return tile.layout.size() <= small(tile.index); });

	return tensorsFit && small(0) >= std::max(head.u64(anec::imageSize), pageSize)
		       ? wholeModelTileShift
		       : usualTileShift;
}

/// How many tensors end just where the tasks do, or -1 if a task reaches past one.
int agreement(const std::vector<Tile> &tiles, const Uses &uses)
{
	int exact = 0;

	for (const Tile &tile : tiles) {
		const uint64_t reach = uses.at(tile.index).reach;

		if (tile.role == Role::Scratch)
			continue;
		if (reach > roundUp(tile.layout.size(), lineSize))
			return -1;
		exact += reach + tile.layout.rowStride > tile.layout.size();
	}
	return exact;
}

/// The old converter lists outputs first whatever the tasks do, so when they do otherwise the
/// sizes and shapes may belong to other tiles than they are listed under.
void repairOrder(ProgramData &data, const std::vector<Tile> &listed, const Uses &uses)
{
	std::vector<Tile> moved = data.tiles;

	for (const Role role : { Role::Input, Role::Output }) {
		auto next = listed.begin();

		for (Tile &tile : moved) {
			if (tile.role != role)
				continue;
			next = std::ranges::find(next, listed.end(), role, &Tile::role);
			tile.size = next->size;
			tile.layout = next->layout;
			++next;
		}
	}
	if (moved == data.tiles)
		return;

	const int asListed = agreement(data.tiles, uses);
	const int asMoved = agreement(moved, uses);
	if (asListed == asMoved)
		fail(ENOEXEC,
		     "its tasks use the tiles in another order than its header lists them, so "
		     "the shapes can't be trusted; use the .hwx file, or convert that again");
	if (asMoved > asListed)
		data.tiles = moved;
}

/// On entry, roles are as the header's counts and the convention have them.
void assignRoles(ProgramData &data, const Uses &uses)
{
	const std::vector<Tile> listed = data.tiles;
	const auto outputs = std::ranges::count(listed, Role::Output, &Tile::role);
	const auto written = std::ranges::count_if(listed, [&](const Tile &tile) {
		return tile.role != Role::Scratch && uses.at(tile.index).written;
	});
	const bool conventional = std::ranges::all_of(listed, [&](const Tile &tile) {
		const Use &use = uses.at(tile.index);

		return tile.role != Role::Output || use.written || (!use.read && !written);
	});

	if (conventional)
		return;

	// Tiles that no task names make up the count of outputs.
	auto missing = outputs - written;
	for (Tile &tile : data.tiles) {
		const Use &use = uses.at(tile.index);
		const bool fills = !use.written && !use.read && missing > 0;

		if (tile.role == Role::Scratch)
			continue;
		tile.role = use.written || fills ? Role::Output : Role::Input;
		missing -= fills;
	}
	if (missing)
		fail(ENOEXEC, "damaged: its header lists {} outputs, but its tasks write {}",
		     outputs, written);
	repairOrder(data, listed, uses);
}

/// Short rows have room for either type, so only the tasks can tell.
void assignElement(Tile &tile, const Use &use)
{
	if (tile.role == Role::Scratch)
		return;
	if (use.bytes && !use.halves)
		tile.layout.element = Element::Uint8;
	if (use.halves && tile.layout.element != Element::Half)
		fail(ENOEXEC,
		     "damaged: the tensor in tile {} has shape {}, which rows of {} bytes can't "
		     "hold",
		     tile.index, toString(tile.layout.shape), tile.layout.rowStride);
}

/// What the header says of a tensor. A reader must be able to work the rest out from the tasks.
Layout statedLayout(const Program &program, const Tile &tile, const Use &use)
{
	Tile stated = tile;
	Layout &layout = stated.layout;
	const auto refuse = [&](std::string_view what) {
		fail(ENOEXEC, "{}: tile {} has {}, which an .anec file can't describe",
		     program.name(), tile.index, what);
	};

	if (layout.element == Element::Int8)
		refuse("signed bytes");
	if (layout.element == Element::Uint8 && !use.bytes &&
	    layout.rowStride >= layout.shape.w * sizeof(Half) * layout.interleave)
		refuse("short rows of bytes that no task reads");
	if (layout.interleave > 1) {
		layout.planeStride /= layout.interleave;
		layout.rowStride /= layout.interleave;
		layout.batchStride = layout.shape.c * layout.planeStride;
		layout.interleave = 1;
		if (!layout.valid() || interleavedLayout(stated, use).value_or(layout) == layout)
			refuse("interleaved channels that its tasks don't show");
	} else if (layout.shape.n > 1 &&
		   layout.batchStride != layout.shape.c * layout.planeStride) {
		refuse("gaps between batches");
	}
	return layout;
}

/// For each tile of the program, its number under the convention.
std::array<unsigned, anecTiles> conventionalNumbers(const Program &program)
{
	std::array<unsigned, anecTiles> numbers{};
	std::vector<unsigned> order;

	for (const auto *list : { &program.outputs(), &program.inputs() })
		for (const Tile &tile : *list)
			order.push_back(tile.index);
	// The rest follow, so that no two tiles ever get one number.
	for (unsigned tile = firstTensorTile; tile < anecTiles; tile++)
		if (!std::ranges::count(order, tile))
			order.push_back(tile);
	if (order.size() > anecTiles - firstTensorTile)
		fail(ENOEXEC, "{}: has a tensor below tile {}, which an .anec file can't describe",
		     program.name(), firstTensorTile);

	std::iota(numbers.begin(), numbers.end(), 0);
	for (unsigned i = 0; i < order.size(); i++)
		numbers.at(order[i]) = firstTensorTile + i;
	return numbers;
}

Chain renumbered(const Program &program, const std::array<unsigned, anecTiles> &numbers)
{
	using enum Field;
	const Chain original(program);
	Chain chain = original;

	forEachTask(program, original, [&](uint32_t index, const Task &task) {
		for (const Field field :
		     { Src1Tile, Src2Tile, DstTile, CoeffTile, Coeff1Tile, Coeff2Tile, Coeff3Tile })
			chain.patch(index, field, numbers.at(task.get(field)));
	});
	return chain;
}

void putLayout(Draft &head, unsigned number, const Layout &layout)
{
	const Shape &shape = layout.shape;
	size_t item = 0;

	for (const uint64_t value : std::array<uint64_t, 6>{ shape.n, shape.c, shape.h, shape.w,
							     layout.planeStride, layout.rowStride })
		head.u64(anec::layout(number, item++), value);
}

} // namespace

void readAnec(ProgramData &data, const LoadOptions &options)
{
	const Source &source = *data.source;
	const auto bytes =
		source.read(0, std::min<uint64_t>(source.size(), anec::end), "the header");
	const View head(bytes, "the header");

	checkIsAnec(source, head);
	data.format = Format::Anec;
	data.taskCount = head.u32(anec::taskCount);
	data.firstTaskSize = head.u32(anec::firstTaskSize);
	data.tasksSize = head.u64(anec::tasksSize);
	data.constantsSize = head.u64(anec::constantsSize);
	data.checkContents();
	data.tasksOffset = findPayload(source, head.u64(anec::imageSize));
	data.generation = findGeneration(source, data);

	const bool h13 = data.generation == Generation::H13;
	const uint64_t constantsStart = head.u64(anec::imageSize) - data.constantsSize;
	if (h13 && constantsStart != roundUp(data.tasksSize, 16))
		fail(ENOEXEC, "damaged: its constants are not at the first multiple of 16 after "
			      "its tasks");
	if (!h13)
		data.firstTaskSize = 0;
	data.constants = { { 0, data.tasksOffset + constantsStart, data.constantsSize } };

	// H14's converter writes 1 for the outputs, however many there are.
	const uint64_t inputs = head.u32(anec::inputCount);
	const uint64_t outputs =
		h13 ? head.u32(anec::outputCount) : std::max(countTensors(head), inputs) - inputs;
	uint64_t tensors = 0;
	for (unsigned index = constantsTile + 1; index < anecTiles; index++) {
		if (!head.u32(anec::units(index)))
			continue;

		const auto layout =
			index < firstTensorTile ? std::nullopt : readLayout(head, index);
		const Role role = !layout               ? Role::Scratch
				  : tensors++ < outputs ? Role::Output
							: Role::Input;
		data.tiles.push_back({ index, role, 0, {}, layout.value_or(Layout{}) });
	}
	if (tensors != inputs + outputs)
		fail(ENOEXEC,
		     "damaged: its header counts {} inputs and {} outputs, but describes {} "
		     "tensors",
		     inputs, outputs, tensors);

	data.tileShift = options.tileShift ? options.tileShift : guessTileShift(head, data.tiles);
	for (Tile &tile : data.tiles)
		tile.size = uint64_t{ head.u32(anec::units(tile.index)) } << data.tileShift;
	data.imageBufferSize = uint64_t{ head.u32(anec::units(0)) } << data.tileShift;
	data.checkContents();
	if (*data.imageBufferSize < head.u64(anec::imageSize))
		fail(ENOEXEC,
		     "damaged, or its tile shift is not {}: tile 0 can't hold the tasks and "
		     "constants",
		     data.tileShift);
	data.finish();
}

void assignAnecRoles(ProgramData &data, const Uses &uses)
{
	unsigned inputs = 0;
	unsigned outputs = 0;

	withContext(data.name, [&] {
		assignRoles(data, uses);
		for (Tile &tile : data.tiles)
			assignElement(tile, uses.at(tile.index));
	});
	for (Tile &tile : data.tiles) {
		if (tile.role == Role::Input)
			tile.name = fmt::format("input{}", inputs++);
		else if (tile.role == Role::Output)
			tile.name = fmt::format("output{}", outputs++);
	}
}

void emitAnec(const Program &program, const Sink &sink)
{
	if (program.generation() != Generation::H13)
		fail(ENOEXEC,
		     "{}: compiled for {}, but only M1 (H13) programs are written as .anec; use "
		     "the file as it is",
		     program.name(), toString(program.generation()));

	const Uses uses = findUses(program);
	const auto numbers = conventionalNumbers(program);
	const Chain chain = renumbered(program, numbers);
	// Old drivers refuse a buffer 0 that holds only tasks.
	const uint64_t constantsSize = program.constantsSize() ? program.constantsSize() : lineSize;
	const uint64_t imageSize = program.constantsOffset() + constantsSize;
	Draft head(usualPayload);

	head.u64(anec::imageSize, imageSize);
	head.u32(anec::firstTaskSize, program.firstTaskSize());
	head.u32(anec::taskCount, program.taskCount());
	head.u64(anec::tasksSize, program.tasksSize());
	head.u64(anec::constantsSize, constantsSize);
	head.u32(anec::inputCount, program.inputs().size());
	head.u32(anec::outputCount, program.outputs().size());
	head.u32(anec::units(0), divideUp(imageSize, pageSize));
	for (const Tile &tile : program.tiles()) {
		head.u32(anec::units(numbers.at(tile.index)), divideUp(tile.size, pageSize));
		if (tile.role != Role::Scratch)
			putLayout(head, numbers.at(tile.index),
				  statedLayout(program, tile, uses.at(tile.index)));
	}

	sink(head.bytes());
	sink(chain.bytes());
	emitZeros(program.constantsOffset() - program.tasksSize(), sink);
	emitConstants(program, sink);
	emitZeros(constantsSize - program.constantsSize(), sink);
}

} // namespace ane
