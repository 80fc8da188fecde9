// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "records.h"

namespace ane
{

namespace
{

constexpr uint32_t h14FillerValue = 0xdead;
constexpr uint32_t sourceRouteSecond = 2;

/// H14 repeats the task's number in the register that enables each DMA.
void numberTransfers(Task &task, uint32_t number)
{
	using enum Field;
	const auto stamp = [&](Field field, unsigned lane = 0) {
		if (task.wordOf(field, lane))
			task.set(field, number & 0xff, lane);
	};

	// With only source 2 in memory, the first register holds just the enable that both share.
	if (task.get(SourceRoute) != sourceRouteSecond)
		stamp(Src1TaskId);
	for (const Field field : { Src2TaskId, DstTaskId, TableTaskId })
		stamp(field);
	for (unsigned lane = 0; lane < neuralEngines; lane++) {
		stamp(CoeffTaskId, lane);
		stamp(ExtraTaskId, lane);
	}
	if (task.get(KernelEn))
		task.set(KernelTaskCount, (number + 1) & 0xff);
}

/// Apple's compiler never lets an H14 task end in the last 16 bytes of a 64-byte line.
void addFiller(std::vector<uint32_t> &task, size_t start)
{
	constexpr Generation h14 = Generation::H14;
	constexpr size_t lineWords = lineSize / 4;
	size_t addresses = task.size();

	records::forEachWrite(h14, task, [&](const records::Write &write) {
		if (write.slot)
			addresses = std::min(addresses, write.head);
	});
	while (roundUp(start + task.size(), records::h14TaskAlignment) % lineWords == 0)
		task.insert(task.begin() + static_cast<ptrdiff_t>(addresses),
			    { placeOf(h14, Field::Filler).address / 4, h14FillerValue });
	task[0] = placeOf(h14, Field::TaskWords).insert(task[0], task.size());
}

} // namespace

Chain::Chain(Generation generation) : generation_(generation)
{
	if (generation == Generation::H14)
		words_.resize(records::h14PrefixWords);
}

Chain &Chain::append(Task task)
{
	using enum Field;
	const bool h13 = generation_ == Generation::H13;
	const uint32_t number = taskCount();
	const size_t first =
		roundUp(words_.size(), h13 ? records::h13TaskAlignment : records::h14TaskAlignment);

	if (task.generation() != generation_)
		fail(EINVAL, "a task for {} can't join a chain for {}", toString(task.generation()),
		     toString(generation_));
	if (number == limits::tasks)
		fail(E2BIG, "a chain holds at most {} tasks", limits::tasks);

	task.set(TaskId, number);
	if (h13) {
		task.set(LinkedNetworkId, number != 0).set(EndOfNetwork, 1);
		task.set(NextSize, 0).set(NextPointer, 0).set(NextTile, 0).set(NextTileEn, 0);
	} else {
		numberTransfers(task, number);
	}

	std::vector<uint32_t> encoded = task.encode();
	if (!h13) {
		addFiller(encoded, first);
	} else if (number) {
		patch(number - 1, EndOfNetwork, 0).patch(number - 1, NextTileEn, 1);
		patch(number - 1, NextSize, encoded.size() - 1);
		patch(number - 1, NextPointer, first * 4);
	}

	words_.resize(first);
	words_.insert(words_.end(), encoded.begin(), encoded.end());
	extents_.push_back({ static_cast<uint32_t>(first), static_cast<uint32_t>(encoded.size()) });
	return *this;
}

uint32_t Chain::firstTaskSize() const
{
	return generation_ == Generation::H13 && taskCount() ? extents_[0].count * 4 : 0;
}

const Chain::Extent &Chain::extent(size_t task) const
{
	if (task >= extents_.size())
		fail(EINVAL, "there is no task {} in a chain of {}", task, extents_.size());
	return extents_[task];
}

uint32_t Chain::offset(size_t task) const
{
	return extent(task).first * 4;
}

std::span<uint32_t> Chain::words(size_t task)
{
	return std::span(words_).subspan(extent(task).first, extent(task).count);
}

std::span<const uint32_t> Chain::words(size_t task) const
{
	return std::span(words_).subspan(extent(task).first, extent(task).count);
}

Chain &Chain::patch(size_t task, Field field, uint32_t value, unsigned lane)
{
	const Place &place = placeFor(generation_, field, value, lane);
	const std::span all = words(task);
	std::optional<size_t> position;

	if (place.index < longestHeader) {
		if (place.index < records::headerWords(generation_, all))
			position = place.index;
	} else {
		records::forEachWrite(generation_, all, [&](const records::Write &write) {
			const uint32_t within = (place.address + 4 * lane - write.address) / 4;

			if (within < write.count)
				position = write.first + within;
		});
	}
	if (!position)
		fail(EINVAL, "task {} does not write {}, so it can't be patched", task,
		     toString(field));
	all[*position] = place.insert(all[*position], value);
	return *this;
}

Chain &Chain::rebind(size_t task, Port port, unsigned tile)
{
	const PortFields &fields = fieldsOf(port);

	if (generation_ == Generation::H13)
		return patch(task, fields.tile, tile).patch(task, fields.tileEnable, 1);
	if (tile > records::h14SixBits)
		fail(EINVAL, "an address record can't name tile {}", tile);

	const std::span all = words(task);
	const uint32_t address = placeOf(generation_, fields.offset).address;
	const uint32_t alias =
		port == Port::Table ? placeOf(generation_, Field::TableAlias).address : address;
	bool found = false;

	records::forEachWrite(generation_, all, [&](const records::Write &write) {
		if (!write.slot || (write.address != address && write.address != alias))
			return;
		all[write.head] ^= (*write.slot ^ tile) << records::h14SlotShift;
		found = true;
	});
	if (!found)
		fail(EINVAL, "task {} has no address record for {}", task, fields.name);
	return *this;
}

} // namespace ane
