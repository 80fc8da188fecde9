// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Reads the engines' streams, knowing only what the task's words say.
#include "stages.h"

#include <algorithm>
#include <cstring>

namespace ane::datapath
{

using enum Field;

namespace
{

constexpr size_t paletteEntries = 16;

/// A part of one engine's stream. Silicon waits for ever for bytes that its DMA does not bring.
class Reader
{
public:
	Reader(const Task &task, unsigned engine, Bus &bus, uint64_t offset,
	       std::vector<std::byte> &buffer)
		: task_(task), engine_(engine), size_(task.get(CoeffSize, engine))
	{
		if (size_ > limits::elements * sizeof(Half))
			broken("no task uses so many coefficients");

		// In pieces, so that a fault comes before a large allocation.
		constexpr size_t piece = 1 << 20;
		for (size_t done = 0; done < size_; done += piece) {
			const size_t end = std::min(size_, done + piece);

			buffer.resize(std::max(buffer.size(), end));
			bus.read(Port::Coefficients,
				 geometry::streamOffset(task, engine) + offset + done,
				 std::span(buffer).subspan(done, end - done));
		}
		bytes_ = buffer.data();
	}

	void align()
	{
		spare_ = roundUp(position_ + spare_, lineSize) - roundUp(position_, lineSize);
		position_ = roundUp(position_, lineSize);
	}

	const std::byte *take(size_t size)
	{
		if (position_ + size > size_)
			broken("the stream ends before its coefficients do");
		position_ += size;
		return bytes_ + position_ - size;
	}

	/// The stream may end in room for the zero weights that its masks leave out.
	void allow(size_t size) { spare_ += size; }

	void finish() const
	{
		if (size_ > position_ + spare_)
			broken("the DMA brings more than the engine takes");
	}

	[[noreturn]] void broken(std::string_view why) const
	{
		throw Stop({ 0, "R4",
			     fmt::format("{}: {}", isa::describe(task_, CoeffSize, engine_), why),
			     true });
	}

private:
	const Task &task_;
	unsigned engine_;
	size_t size_;
	const std::byte *bytes_ = nullptr;
	size_t position_ = 0;
	size_t spare_ = 0;
};

template <size_t count>
void copyHalves(Half *to, const std::byte *from)
{
	std::memcpy(to, from, count * sizeof(Half));
}

/// Most runs are short, and a copy of a known size is one instruction.
void copyHalves(Half *to, const std::byte *from, size_t count)
{
	if (count == 16)
		copyHalves<16>(to, from);
	else if (count == 8)
		copyHalves<8>(to, from);
	else if (count == 4)
		copyHalves<4>(to, from);
	else if (count == 2)
		copyHalves<2>(to, from);
	else if (count == 1)
		copyHalves<1>(to, from);
	else
		std::memcpy(to, from, count * sizeof(Half));
}

class Unpacker
{
public:
	Unpacker(const Task &task, Bus &bus, Tables &tables, Coefficients &out);

	void readStream(unsigned engine);
	void readWoven(unsigned engine);

private:
	void readRound(Reader &stream, size_t group, geometry::Share share, size_t lanes);
	const std::byte *readSparse(Reader &stream, size_t slots, size_t weights);
	const std::byte *readIndices(Reader &stream, size_t slots);
	void place(const std::byte *slots, size_t lanes, size_t group, geometry::Share share);

	const Task &task_;
	Bus &bus_;
	Tables &tables_;
	Coefficients &out_;
	geometry::Sharing sharing_;
	size_t channels_;
	/// Outputs at each position of a channel: 4 when upsampling.
	size_t phases_;
	/// For each row of slots that an input channel has, its tap or nothing.
	std::vector<std::optional<size_t>> tapOfRow_;
	std::array<Half, paletteEntries> palette_{};
};

/// A stride cuts the kernel into phases of equal size, with zeros below it and to its right.
Unpacker::Unpacker(const Task &task, Bus &bus, Tables &tables, Coefficients &out)
	: task_(task), bus_(bus), tables_(tables), out_(out), sharing_(task),
	  channels_(task.get(Cout)), phases_(size_t{ task.get(Ox) } * task.get(Oy))
{
	const size_t height = task.get(Kh);
	const size_t width = task.get(Kw);
	const size_t strideY = task.get(Sy);
	const size_t strideX = task.get(Sx);

	for (size_t phase = 0; phase < strideY * strideX; phase++)
		for (size_t y = phase / strideX; y < roundUp(height, strideY); y += strideY)
			for (size_t x = phase % strideX; x < roundUp(width, strideX); x += strideX)
				tapOfRow_.push_back(y < height && x < width
							    ? std::optional(y * width + x)
							    : std::nullopt);
}

/// A length of 3 bytes; then for each block of slots a mask, and a half for each bit set.
const std::byte *Unpacker::readSparse(Reader &stream, size_t slots, size_t weights)
{
	const size_t maskSize = task_.generation() == Generation::H13 ? 1 : 2;
	const size_t block = 8 * maskSize;
	size_t length = 0;

	std::memcpy(&length, stream.take(3), 3);

	const std::byte *next = stream.take(length);
	const std::byte *end = next + length;
	if (length < slots / 8)
		stream.broken("a round's masks run past their stated length");
	out_.round.assign(roundUp(slots, block), {});
	for (size_t slot = 0; slot < slots; slot += block) {
		if (end - next < static_cast<ptrdiff_t>(maskSize))
			stream.broken("a round's weights run past their stated length");

		unsigned mask = std::to_integer<unsigned>(next[0]) |
				(maskSize == 2 ? std::to_integer<unsigned>(next[1]) << 8 : 0);
		next += maskSize;
		if (mask == (1U << block) - 1 && end - next >= static_cast<ptrdiff_t>(2 * block)) {
			copyHalves(&out_.round[slot], next, block);
			next += 2 * block;
			continue;
		}
		for (; mask; mask &= mask - 1, next += sizeof(Half)) {
			if (end - next < 2)
				stream.broken("a round's weights run past their stated length");
			copyHalves<1>(&out_.round[slot + std::countr_zero(mask)], next);
		}
	}
	if (next != end)
		stream.broken("a round's weights end before their stated length");

	const size_t fullLength = divideUp(slots, block) * maskSize + weights * sizeof(Half);
	stream.allow(fullLength - std::min(fullLength, length));
	return as_bytes(std::span(out_.round)).data();
}

const std::byte *Unpacker::readIndices(Reader &stream, size_t slots)
{
	const std::byte *pairs = stream.take(slots / 2);

	out_.round.resize(slots);
	for (size_t slot = 0; slot < slots; slot++) {
		const auto pair = std::to_integer<unsigned>(pairs[slot / 2]);

		if (pair >> 4 != (pair & 0xf))
			refuse(task_, Palettised, "the order of two unequal indices in a byte");
		out_.round[slot] = palette_.at(pair & 0xf);
	}
	return as_bytes(std::span(out_.round)).data();
}

/// Slots are [input channel][row][lane].
void Unpacker::place(const std::byte *slots, size_t lanes, size_t group, geometry::Share share)
{
	const size_t area = size_t{ task_.get(Kh) } * task_.get(Kw);
	const size_t depth = out_.taps / area;
	const size_t first = (group * channels_ + share.first) * phases_;
	const size_t count = share.count * phases_;
	const size_t width = out_.panelWidth;

	for (size_t lane = 0; lane < count;) {
		const size_t output = (first + lane) % out_.outputs;
		const size_t run = std::min(count - lane, width - output % width);
		const std::byte *from = slots + lane * sizeof(Half);
		Half *to = out_.panel((first + lane) / out_.outputs, output / width).data() +
			   output % width;

		for (size_t input = 0; input < depth; input++, to += area * width) {
			for (const std::optional<size_t> &tap : tapOfRow_) {
				if (tap)
					copyHalves(to + *tap * width, from, run);
				from += lanes * sizeof(Half);
			}
		}
		lane += run;
	}
}

void Unpacker::readRound(Reader &stream, size_t group, geometry::Share share, size_t lanes)
{
	const size_t rows = geometry::windowDepth(task_) * tapOfRow_.size();

	if (task_.get(BiasMode))
		copyHalves(&out_.biases[group * channels_ + share.first],
			   stream.take(share.count * sizeof(Half)), share.count);
	if (!task_.get(Sparse)) {
		place(task_.get(Palettised) ? readIndices(stream, rows * lanes)
					    : stream.take(rows * lanes * sizeof(Half)),
		      lanes, group, share);
		return;
	}

	const size_t padded = roundUp(lanes, task_.get(SmallSource) ? 4 : 2);
	place(readSparse(stream, rows * padded, out_.taps * lanes), padded, group, share);

	// What silicon does with a weight where the layout has a zero is not known.
	unsigned stray = 0;
	const Half *slot = out_.round.data();
	for (size_t input = 0; input < geometry::windowDepth(task_); input++) {
		for (const std::optional<size_t> &tap : tapOfRow_) {
			for (size_t lane = tap ? lanes : 0; lane < padded; lane++)
				stray |= slot[lane].bits;
			slot += padded;
		}
	}
	if (stray & 0x7fff)
		refuse(task_, Sparse, "a weight outside the kernel or the round's channels");
}

void Unpacker::readStream(unsigned engine)
{
	const bool weights = geometry::readsWeights(task_);
	Reader stream(task_, engine, bus_, 0, out_.stream);

	if (geometry::tableLeadsStreams(task_)) {
		const Lookup *table = &tables_.find(TableBytes(stream.take(tableSize), tableSize));

		for (uint32_t round = 0; round < sharing_.rounds(); round++) {
			const geometry::Share share = sharing_.share(round, engine);

			std::fill_n(out_.tables.begin() + share.first, share.count, table);
		}
	}
	if (weights && task_.get(Palettised))
		copyHalves<paletteEntries>(palette_.data(), stream.take(lineSize));
	for (size_t group = 0; weights && group < task_.get(Groups); group++) {
		for (uint32_t round = 0; round < sharing_.rounds(); round++)
			if (const geometry::Share share = sharing_.share(round, engine);
			    share.count)
				readRound(stream, group, share, share.count * phases_);
		stream.align();
	}
	stream.finish();
}

/// Each block has all its lanes, even where the matrix has run out of rows.
void Unpacker::readWoven(unsigned engine)
{
	for (uint64_t group = 0; group < task_.get(Groups); group++) {
		for (uint64_t round = 0; round < sharing_.rounds(); round++) {
			const geometry::Share share = sharing_.share(round, engine);

			if (!share.count)
				continue;

			Reader stream(task_, engine, bus_,
				      group * (task_.get(CoeffGroup) & ~(lineSize - 1)) +
					      round * (task_.get(CoeffRound) & ~(lineSize - 1)),
				      out_.stream);
			readRound(stream, group, share, sharing_.lanes());
		}
	}
}

void fetchSharedTable(const Task &task, Bus &bus, Tables &tables, Coefficients &out)
{
	std::array<std::byte, tableSize> bytes{};

	if (!task.get(TableEn))
		hang(task, TableEn, "the engines wait for their lookup table");
	if (task.get(TableSize) != tableSize)
		refuse(task, TableSize, "a table of that size");
	bus.read(Port::Table, geometry::portOffset(task, Port::Table), bytes);
	std::ranges::fill(out.tables, &tables.find(bytes));
}

void makeRoomForWeights(const Task &task, Coefficients &out)
{
	constexpr size_t widestPanel = 16;
	const bool unicast = task.get(Unicast);
	const size_t channels = size_t{ task.get(Groups) } * task.get(Cout);

	out.taps = size_t{ geometry::windowDepth(task) } * task.get(Kh) * task.get(Kw);
	out.outputs = unicast ? task.get(Ox) * task.get(Oy) : task.get(Cout);
	out.panelWidth = std::min(out.outputs, widestPanel);
	out.weights.reshape({ static_cast<uint32_t>(unicast ? channels : task.get(Groups)),
			      static_cast<uint32_t>(divideUp(out.outputs, out.panelWidth)),
			      static_cast<uint32_t>(out.taps),
			      static_cast<uint32_t>(out.panelWidth) });
	if (out.outputs % out.panelWidth)
		std::ranges::fill(out.weights.values(), Half{});
	out.biases.resize(task.get(BiasMode) ? channels : 0);
}

} // namespace

void fetchCoefficients(const Task &task, Bus &bus, Tables &tables, Coefficients &out)
{
	const bool usesTable = task.get(Nonlinear) == ActivationTable;

	tables.begin(geometry::resultShape(task).elements() / geometry::Sharing(task).engines());
	out.tables.assign(usesTable ? task.get(Cout) : 0, nullptr);
	out.biases.clear();
	out.weights.reshape({ 0, 0, 0, 0 });
	if (usesTable && !geometry::tableLeadsStreams(task))
		fetchSharedTable(task, bus, tables, out);
	if (geometry::readsWeights(task) || geometry::sumsChannels(task))
		makeRoomForWeights(task, out);
	if (geometry::sumsChannels(task))
		std::ranges::fill(out.weights.values(), Half{ halfOne });
	if (!geometry::readsWeights(task) && !geometry::tableLeadsStreams(task))
		return;

	Unpacker unpacker(task, bus, tables, out);
	for (unsigned engine = 0; engine < geometry::Sharing(task).engines(); engine++) {
		if (geometry::readsWovenWeights(task))
			unpacker.readWoven(engine);
		else
			unpacker.readStream(engine);
	}
}

} // namespace ane::datapath
