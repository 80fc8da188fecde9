// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "stages.h"

#include <algorithm>
#include <cstring>

namespace ane::datapath
{

using enum Field;

namespace
{

/// One engine's stream. Silicon waits for ever for bytes that its DMA does not bring.
class Reader
{
public:
	Reader(const Task &task, unsigned engine, Bus &bus) : task_(task), engine_(engine)
	{
		if (!task.get(CoeffEn, engine))
			hang(task, CoeffEn, "the engine waits for its coefficients", engine);
		if (task.get(CoeffSize, engine) > limits::elements * sizeof(Half))
			hang(task, CoeffSize, "no task uses so many coefficients", engine);

		// In pieces, so that a fault comes before a large allocation.
		constexpr size_t piece = 1 << 20;
		const size_t size = task.get(CoeffSize, engine);
		for (size_t done = 0; done < size; done += piece) {
			bytes_.resize(std::min(size, done + piece));
			bus.read(Port::Coefficients, geometry::streamOffset(task, engine) + done,
				 std::span(bytes_).subspan(done));
		}
	}

	size_t position() const { return position_; }
	void align() { position_ = roundUp(position_, lineSize); }

	std::span<const std::byte> take(size_t size)
	{
		if (position_ + size > bytes_.size())
			hang(task_, CoeffSize, "the stream ends before its coefficients do",
			     engine_);
		position_ += size;
		return std::span(bytes_).subspan(position_ - size, size);
	}

	uint32_t number(size_t size)
	{
		uint32_t value = 0;

		std::memcpy(&value, take(size).data(), size);
		return value;
	}

	void dense(std::span<Half> into)
	{
		std::memcpy(into.data(), take(into.size_bytes()).data(), into.size_bytes());
	}

	/// A 3-byte length; then for each 8 weights a mask byte, and a half for each bit set.
	void sparse(std::span<Half> into)
	{
		const size_t length = number(3);
		const size_t end = position_ + length;
		uint32_t mask = 0;

		for (size_t i = 0; i < into.size(); i++, mask >>= 1) {
			if (i % 8 == 0)
				mask = number(1);
			into[i] = { static_cast<uint16_t>(mask & 1 ? number(sizeof(Half)) : 0) };
		}
		if (position_ > end)
			hang(task_, Sparse, "a round's weights run past their stated length");
		take(end - position_);
	}

private:
	const Task &task_;
	unsigned engine_;
	std::vector<std::byte> bytes_;
	size_t position_ = 0;
};

uint8_t addTable(Coefficients &out, std::span<const std::byte> bytes)
{
	const Table table(bytes.first<tableSize>());
	const size_t index = std::ranges::find(out.tables, table) - out.tables.begin();

	if (index == out.tables.size())
		out.tables.push_back(table);
	return index;
}

void fetchSharedTable(const Task &task, Bus &bus, Coefficients &out)
{
	std::array<std::byte, tableSize> bytes{};

	if (!task.get(TableEn))
		hang(task, TableEn, "the engines wait for their lookup table");
	if (task.get(TableSize) != tableSize)
		refuse(task, TableSize, "a table of that size");
	bus.read(Port::Table, geometry::portOffset(task, Port::Table), bytes);
	addTable(out, bytes);
}

/// @p channel counts through the groups.
void readRound(const Task &task, Reader &stream, size_t channel, size_t lanes,
	       std::vector<Half> &round, Coefficients &out)
{
	// A stride splits the input into phases, of which a 1x1 kernel uses the first.
	const size_t phases = size_t{ task.get(Sx) } * task.get(Sy);

	if (task.get(BiasMode))
		stream.dense(std::span(out.biases).subspan(channel, lanes));
	round.resize(out.taps * phases * lanes);
	if (task.get(Sparse))
		stream.sparse(round);
	else
		stream.dense(round);

	for (size_t tap = 0; tap < out.taps; tap++) {
		const std::span all =
			std::span(round).subspan(tap * phases * lanes, phases * lanes);

		for (size_t lane = 0; lane < lanes; lane++)
			out.weights[(channel + lane) * out.taps + tap] = all[lane];
		if (std::ranges::any_of(all.subspan(lanes), [](Half w) { return w.bits & 0x7fff; }))
			refuse(task, Sx, "a weight in a later phase of the stride");
	}
}

/// Returns the bytes used.
size_t readStream(const Task &task, Bus &bus, unsigned engine,
		  std::span<const geometry::Share> shares, Coefficients &out)
{
	Reader stream(task, engine, bus);
	std::vector<Half> round;

	if (task.get(Nonlinear) == ActivationTable && task.generation() == Generation::H13) {
		const uint8_t table = addTable(out, stream.take(tableSize));

		for (const geometry::Share &share : shares)
			std::fill_n(&out.tableOfChannel[share.first], share.count, table);
	}
	for (size_t group = 0; readsWeights(task) && group < task.get(Groups); group++) {
		for (const geometry::Share &share : shares)
			readRound(task, stream, group * task.get(Cout) + share.first, share.count,
				  round, out);
		stream.align();
	}
	return stream.position();
}

} // namespace

Coefficients fetchCoefficients(const Task &task, Bus &bus)
{
	const bool usesTable = task.get(Nonlinear) == ActivationTable;
	const bool tableInStreams = usesTable && task.generation() == Generation::H13;
	const size_t channels = size_t{ task.get(Groups) } * task.get(Cout);
	Coefficients out;

	if (usesTable)
		out.tableOfChannel.resize(task.get(Cout));
	if (usesTable && !tableInStreams)
		fetchSharedTable(task, bus, out);
	if (readsWeights(task)) {
		out.taps = size_t{ task.get(task.get(Unicast) ? UnicastCin : Cin) } * task.get(Kh) *
			   task.get(Kw);
		out.weights.resize(channels * out.taps);
		out.biases.resize(task.get(BiasMode) ? channels : 0);
	} else if (!tableInStreams) {
		return out;
	}

	const auto shares = geometry::shareChannels(task);
	size_t longest = 0;
	for (unsigned engine = 0; engine < shares.size(); engine++) {
		longest = std::max(longest, readStream(task, bus, engine, shares[engine], out));
		// The first engine has the most channels. How sparse streams are padded is not
		// known.
		if (!task.get(Sparse) && task.get(CoeffSize, engine) > longest)
			hang(task, CoeffSize, "the DMA brings more than any engine takes", engine);
	}
	return out;
}

} // namespace ane::datapath
