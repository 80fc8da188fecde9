// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A large .hwx file keeps weights in segments of their own, each behind a tile. The kernel, .anec
// and libane know one block of constants, so the segments are appended to it, and each access
// moves from (tile, offset) to (1, where that tile's bytes went + offset).
#include <ane/inspect.h>

#include "geometry.h"
#include "program_data.h"
#include "records.h"

namespace ane
{

using enum Field;

namespace
{

/// Where each tile of weights starts within the constants.
using Moves = std::array<std::optional<uint64_t>, records::h14SixBits + 1>;

void addTo(uint32_t &offset, uint64_t distance)
{
	if (offset + distance > UINT32_MAX)
		fail(ENOEXEC, "reaches past its weights, at offset {:#x}", offset);
	offset += distance;
}

void moveRecords(std::span<uint32_t> words, const Moves &moves)
{
	records::forEachWrite(Generation::H14, words, [&](const records::Write &write) {
		if (!write.slot || !moves.at(*write.slot))
			return;
		if (write.count > 2)
			fail(ENOEXEC, "has an address record of {} words", write.count);
		words[write.head] ^= (*write.slot ^ constantsTile) << records::h14SlotShift;
		addTo(words[write.first], moves.at(*write.slot).value_or(0));
	});
}

/// Calls @p visit with the field and the lane of each offset that counts from the port's tile.
template <typename Visit>
void forEachOffset(const Task &task, Port port, Visit &&visit)
{
	if (port != Port::Coefficients) {
		visit(fieldsOf(port).offset, 0);
		return;
	}
	for (unsigned engine = 0; engine < neuralEngines; engine++)
		if (task.get(CoeffEn, engine))
			visit(CoeffBase, engine);
}

constexpr std::array h13Ports{ Port::Source1, Port::Source2, Port::Destination,
			       Port::Coefficients };

std::optional<uint64_t> moveOf(const Task &task, Port port, const Moves &moves)
{
	const std::optional<unsigned> tile = task.tile(port);

	return tile ? moves.at(*tile) : std::nullopt;
}

void moveSelectors(Chain &chain, uint32_t index, const Task &task, const Moves &moves)
{
	const std::span words = chain.words(index);
	bool extra = false;

	for (unsigned lane = 0; lane < placeOf(Generation::H13, ExtraEn).lanes; lane++)
		extra = extra ||
			(task.get(ExtraEn, lane) && moveOf(task, Port::Coefficients, moves));
	for (const auto &[tile, enable] :
	     { std::pair{ Coeff1Tile, Coeff1TileEn }, std::pair{ Coeff2Tile, Coeff2TileEn },
	       std::pair{ Coeff3Tile, Coeff3TileEn } })
		extra = extra || (task.get(enable) && moves.at(task.get(tile)));
	if (extra)
		fail(ENOEXEC, "reads a segment of weights through an extra coefficient stream, "
			      "which is not supported");

	for (const Port port : h13Ports) {
		const std::optional<uint64_t> distance = moveOf(task, port, moves);

		if (!distance)
			continue;
		chain.rebind(index, port, constantsTile);
		forEachOffset(task, port, [&](Field field, unsigned lane) {
			const uint32_t address = placeOf(Generation::H13, field).address + 4 * lane;

			records::forEachWrite(
				Generation::H13, words, [&](const records::Write &write) {
					if (const uint32_t at = (address - write.address) / 4;
					    at < write.count)
						addTo(words[write.first + at], *distance);
				});
		});
	}
}

/// An H13 task that leaves an offset out gets it from an earlier task, which may have moved by
/// another distance.
void checkInherited(const Task &before, const Task &after, const Moves &moves)
{
	for (const Port port : h13Ports) {
		const uint64_t distance = moveOf(before, port, moves).value_or(0);

		if (!before.tile(port))
			continue;
		forEachOffset(before, port, [&](Field field, unsigned lane) {
			if (after.get(field, lane) != before.get(field, lane) + distance)
				fail(ENOEXEC,
				     "keeps {} from a task that uses another segment of weights, "
				     "which is not supported",
				     toString(field));
		});
	}
}

Chain movedChain(const Program &program, const Moves &moves)
{
	const Chain original(program);
	Chain chain = original;
	Task moved(program.generation());

	// Once the segments lie end to end, such an access would read the next one unnoticed.
	for (const Overreach &found : judgeReach(program, original).certain)
		if (found.tile == constantsTile || moves.at(found.tile))
			fail(ENOEXEC, "{}: damaged: {}", program.name(), found.message);

	forEachTask(program, original, [&](uint32_t index, const Task &task) {
		try {
			if (moveOf(task, Port::Destination, moves))
				fail(ENOEXEC,
				     "writes to a segment of weights, which is not supported");
			if (program.generation() == Generation::H14) {
				moveRecords(chain.words(index), moves);
				return;
			}
			moveSelectors(chain, index, task, moves);
			moved.load(chain.words(index));
			checkInherited(task, moved, moves);
		} catch (const Error &error) {
			fail(error.code(), "{}: task {} {}", program.name(), index, error.what());
		}
	});
	return chain;
}

} // namespace

void joinWeights(ProgramData &data, std::span<const WeightSegment> segments)
{
	const Program apart = ProgramHandle::wrap(std::make_shared<ProgramData>(data));
	Moves moves;

	for (const WeightSegment &segment : segments) {
		const uint64_t start = roundUp(data.constantsSize, pageSize);

		data.constants.push_back({ start, segment.fileOffset, segment.fileSize });
		data.constantsSize = start + segment.size;
		withContext(data.name, [&] { data.checkContents(); });
		for (const auto &[tile, offset] : segment.tiles)
			moves.at(tile) = start + offset;
	}

	const Chain chain = movedChain(apart, moves);
	data.tasksSource = std::make_shared<Source>(
		std::vector<std::byte>(chain.bytes().begin(), chain.bytes().end()));
	data.tasksOffset = 0;
	std::erase_if(data.tiles, [&](const Tile &tile) { return moves.at(tile.index); });
}

} // namespace ane
