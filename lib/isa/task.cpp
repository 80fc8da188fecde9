// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "records.h"

namespace ane
{

namespace
{

/// What an H14 task starts from, as deduced from what the compiler leaves out.
Task h14Defaults(Task task)
{
	using enum Field;

	for (const Field field :
	     { Din, Dout, Kw, Kh, Sx, Sy, Ox, Oy, Groups, UnicastCin, SourceRoute })
		task.set(field, 1);
	for (const Field field : { Src1Element, Src2Element, ResultElement, KernelFormat })
		task.set(field, elementHalf);
	for (const Field field : { Win, Hin, Wout, Hout })
		task.set(field, 256);
	for (unsigned engine = 0; engine < neuralEngines; engine++)
		task.set(CoeffSize, lineSize, engine);
	task.set(Cin, 16).set(Cout, 16);
	task.set(OcgSize, 3).set(PaletteBits, 8);
	task.set(Scale, halfOne).set(PreScale, halfOne).set(FinalScale, floatOne);
	return task;
}

/// One block's registers, and which of them are to be written.
struct BlockImage {
	uint32_t address;
	std::span<const uint32_t> values;
	std::vector<size_t> positions;
};

size_t consecutive(std::span<const size_t> positions)
{
	size_t count = 1;

	while (count < positions.size() && count < 64 && positions[count] == positions[0] + count)
		count++;
	return count;
}

void encodePackets(const BlockImage &block, std::vector<uint32_t> &out)
{
	for (std::span rest(block.positions); !rest.empty();) {
		const size_t count = consecutive(rest);

		out.push_back((count - 1) << records::h13CountShift |
			      (block.address + 4 * rest[0]));
		for (const size_t position : rest.first(count))
			out.push_back(block.values[position]);
		rest = rest.subspan(count);
	}
}

/// The compiler scatters where that finishes the block, or where a dense record would hold only
/// one register.
void encodeRecords(const BlockImage &block, std::vector<uint32_t> &out)
{
	for (std::span rest(block.positions); !rest.empty();) {
		const size_t dense = consecutive(rest);
		const size_t reached =
			std::ranges::upper_bound(rest, rest[0] + records::h14ScatterReach) -
			rest.begin();
		const bool scatter = reached > dense && (dense == 1 || reached == rest.size());
		const size_t count = scatter ? reached : dense;
		uint32_t head = block.address / 4 + rest[0];

		if (scatter) {
			head |= records::h14Scatter;
			for (const size_t position : rest.subspan(1, count - 1))
				head |= 1U << (records::h14CountShift + position - rest[0] - 1);
		} else {
			head |= (count - 1) << records::h14CountShift;
		}
		out.push_back(head);
		for (const size_t position : rest.first(count))
			out.push_back(block.values[position]);
		rest = rest.subspan(count);
	}
}

} // namespace

Task::Task(Generation generation) : generation_(generation)
{
	if (generation == Generation::H13)
		return;

	static const auto defaults = [] {
		Task blank(Generation::H13);

		blank.generation_ = Generation::H14;
		return h14Defaults(blank).set(Field::HeaderForm, 1).words_;
	}();
	words_ = defaults;
}

std::optional<uint32_t> Task::load(std::span<const uint32_t> words)
{
	const size_t header = records::headerWords(generation_, words);
	std::optional<uint32_t> unknown;

	if (records::allZero(words))
		fail(ENOEXEC, "is all zeros");
	if (generation_ == Generation::H14)
		*this = Task(generation_);
	std::fill_n(words_.begin(), longestHeader, 0);
	std::ranges::copy(words.first(header), words_.begin());

	records::forEachWrite(generation_, words, [&](const records::Write &write) {
		const auto slot = static_cast<uint8_t>(write.slot ? *write.slot + 1 : 0);

		for (size_t done = 0; done < write.count;) {
			const uint32_t address = write.address + 4 * done;
			const Register first = findRegister(generation_, address);
			const size_t count = std::min<size_t>(first.remaining, write.count - done);

			if (!first.block && !unknown)
				unknown = address;
			for (size_t i = 0; i < count; i++) {
				words_[first.index + i] = words[write.first + done + i];
				slots_[first.index + i] = slot;
				written_[first.index + i] = true;
			}
			done += std::max<size_t>(count, 1);
		}
	});
	return unknown;
}

std::vector<uint32_t> Task::encode() const
{
	using enum Field;
	const bool h13 = generation_ == Generation::H13;
	std::vector<uint32_t> out(words_.begin(),
				  words_.begin() + records::headerWords(generation_, words_));
	std::bitset<wordCount> wanted = written_;

	out.reserve(wordCount);
	if (h13) {
		// Newer compilers leave out the streams' offsets and sizes, and nothing else.
		std::bitset<wordCount> streams;

		for (unsigned i = 0; i < 2 * neuralEngines; i++)
			streams.set(placeOf(generation_, CoeffBase).index + i);
		wanted = (written_ & streams).any() ? ~std::bitset<wordCount>() : ~streams;
	}

	size_t index = longestHeader;
	for (const Block &block : blocksOf(generation_)) {
		BlockImage image{ block.address,
				  std::span(words_).subspan(index, block.count),
				  {} };

		image.positions.reserve(block.count);
		for (size_t position = 0; position < block.count; position++, index++)
			if (wanted[index] && !slots_[index])
				image.positions.push_back(position);
		(h13 ? encodePackets : encodeRecords)(image, out);
	}
	if (h13)
		return out;

	for (const Field field :
	     { TableOffset, TableAlias, CoeffOffset, Src1Offset, Src2Offset, DstOffset }) {
		const Place &low = placeOf(generation_, field);
		const uint32_t slot = slots_[low.index];

		if (!slot)
			continue;

		const uint32_t count = slots_[low.index + 1] == slot ? 2 : 1;
		out.push_back(records::h14Addressed | (slot - 1) << records::h14SlotShift |
			      (count - 1) << records::h14CountShift | low.address / 4);
		out.insert(out.end(), &words_[low.index], &words_[low.index + count]);
	}
	out[0] = placeOf(generation_, TaskWords).insert(out[0], out.size());
	return out;
}

uint32_t Task::get(Field field, unsigned lane) const
{
	const Place &place = placeOf(generation_, field);

	return lane < place.lanes ? place.extract(words_[place.index + lane]) : 0;
}

Task &Task::set(Field field, uint32_t value, unsigned lane)
{
	const Place &place = placeFor(generation_, field, value, lane);
	const size_t index = place.index + lane;

	words_[index] = place.insert(words_[index], value);
	written_[index] = true;
	return *this;
}

uint32_t Task::wordOf(Field field, unsigned lane) const
{
	const Place &place = placeOf(generation_, field);

	return lane < place.lanes ? words_[place.index + lane] : 0;
}

std::optional<unsigned> Task::tile(Port port) const
{
	const PortFields &fields = fieldsOf(port);

	if (generation_ == Generation::H13)
		return get(fields.tileEnable) ? std::optional(get(fields.tile)) : std::nullopt;

	const unsigned slot = slots_[placeOf(generation_, fields.offset).index];
	return slot ? std::optional(slot - 1) : std::nullopt;
}

Task &Task::bind(Port port, unsigned tile)
{
	const PortFields &fields = fieldsOf(port);

	if (generation_ == Generation::H13)
		return set(fields.tile, tile).set(fields.tileEnable, 1);

	if (tile > records::h14SixBits)
		fail(EINVAL, "an address record can't name tile {}", tile);
	slots_[placeOf(generation_, fields.offset).index] = tile + 1;
	slots_[placeOf(generation_, fields.offsetHigh).index] = tile + 1;
	if (port == Port::Table)
		slots_[placeOf(generation_, Field::TableAlias).index] = tile + 1;
	return *this;
}

} // namespace ane
