// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "sections.h"

#include <ane/engine.h>

#include <algorithm>

#include <fmt/format.h>
#include <openssl/sha.h>

namespace ane::model::h14
{

namespace
{

/// The ids of the weights and the text are buffer ids as well.
enum SectionId : uint32_t {
	generic = 1,
	weights = 2,
	text = 3,
	operation = 4,
	procedure = 5,
	properties = 7,
};

constexpr uint32_t recordsInLoad = 9;
constexpr uint32_t maxBuffers = 64;
constexpr uint32_t maxPairs = 128;
constexpr size_t taskAlignment = 16;
constexpr size_t headerWords = 8;

std::string nameOf(uint32_t id)
{
	return fmt::format("section {}", id);
}

[[noreturn]] void refuse(const std::string &why)
{
	throw Violation("F14", why);
}

} // namespace

std::optional<BufferRecord> BufferRecord::read(const Bytes &command, size_t offset)
{
	using Raw = std::array<uint64_t, stride / 8>;
	const Raw raw = command.get<Raw>(offset);

	if (raw == Raw{})
		return std::nullopt;
	if (command.get<uint32_t>(offset) != 1 || raw[1] > 1 || raw[2] || raw[5])
		refuse(fmt::format("the buffer record at {:#x} of a command is malformed", offset));
	return BufferRecord{ command.get<uint32_t>(offset + 4), raw[1] == 1, { raw[3], raw[4] } };
}

Sections::Sections(Memory &memory, const Bytes &command)
{
	for (uint32_t id = 1; id <= recordsInLoad; id++) {
		const auto record =
			BufferRecord::read(command, 8 + BufferRecord::stride * (id - 1));
		const bool wanted = id <= procedure || id == properties;

		if (record.has_value() != wanted)
			refuse(nameOf(id) + (wanted ? " is missing" : " must be left out"));
		if (!record)
			continue;
		if (record->id != id || record->output || !record->range.size)
			refuse("the record of " + nameOf(id) +
			       " has a wrong id or type, or no size");

		const Range range = record->range;
		Memory::Claim claim = memory.claimLow(nameOf(id), range, "F14");
		memory.checkSparePage(nameOf(id), range, Direction::Read);
		sections_[id] = { range, claim, id == weights ? Bytes() : memory.read(range) };
	}

	parseBuffers();
	parseSlots();
	parseText();

	using Words = std::array<uint32_t, 14>;
	expect(procedure,
	       Bytes(sizeof(Words))
		       .put<Words>(0, { 1, 0, 0x18, 0, 0x20, 0, 1, 3, 0, 0, 1, 0, ~0U, 4 }));
	expect(properties, Bytes(0x28)
				   .put<uint32_t>(0, 1)
				   .put<uint32_t>(0xc, static_cast<uint32_t>(tasks_.size()))
				   .put<uint64_t>(0x20, bytes(text).size()));
}

void Sections::expect(uint32_t id, const Bytes &expected) const
{
	if (bytes(id).size() != expected.size())
		refuse(fmt::format("{} has {:#x} bytes instead of {:#x}", nameOf(id),
				   bytes(id).size(), expected.size()));
	if (bytes(id) != expected)
		refuse(fmt::format("{} is wrong at offset {:#x}", nameOf(id),
				   bytes(id).firstDifference(expected)));
}

void Sections::parseBuffers()
{
	const Bytes &section = bytes(generic);
	const auto count = section.get<uint32_t>(0x204);
	if (!count || count > maxBuffers)
		refuse(fmt::format("{} lists {} buffers", nameOf(generic), count));

	Bytes expected(0x208 + BufferRecord::stride * count);
	expected.put<uint32_t>(0, 1).put<uint32_t>(4, 0x10).put<uint32_t>(0x204, count);

	for (size_t at = 0x208; at < expected.size(); at += BufferRecord::stride) {
		const BufferRecord buffer = { section.get<uint32_t>(at + 4),
					      section.get<uint32_t>(at + 8) == 1,
					      { 0, section.get<uint64_t>(at + 0x20) } };

		if (buffer.id == weights || buffer.id == text ||
		    !buffers_.emplace(buffer.id, buffer).second)
			refuse(fmt::format("buffer id {} is reserved or used twice", buffer.id));
		if (!buffer.range.size || buffer.range.size % pageSize)
			refuse(fmt::format("buffer {} is not a multiple of 16 KiB", buffer.id));

		expected.put<uint32_t>(at, 1).put<uint32_t>(at + 4, buffer.id);
		expected.put<uint32_t>(at + 8, buffer.output);
		expected.put<uint32_t>(at + 0x10, buffer.output ? 2 : 1);
		expected.put<uint64_t>(at + 0x20, buffer.range.size)
			.put<uint32_t>(at + 0x28, 0xffff);
	}
	expect(generic, expected);
}

void Sections::parseSlots()
{
	const Bytes &section = bytes(operation);
	const auto count = section.get<uint32_t>(0xc);
	if (count > maxPairs)
		refuse(fmt::format("{} lists {} slots", nameOf(operation), count));

	Bytes expected(0x10 + 8 * maxPairs);
	expected.put<uint32_t>(0, 1).put<uint32_t>(0xc, count);

	for (size_t at = 0x10; at < 0x10 + 8 * size_t{ count }; at += 8) {
		const auto slot = section.get<uint32_t>(at);
		const auto id = section.get<uint32_t>(at + 4);

		if (slot >= datapath::h14Slots || slots_.lower_bound(slot) != slots_.end())
			refuse(fmt::format("slot {} is out of range or out of order", slot));
		if (id != weights && id != text && !buffers_.contains(id))
			refuse(fmt::format("slot {} names buffer {}, which is not listed", slot,
					   id));
		slots_[slot] = id;
		expected.put<uint32_t>(at, slot).put<uint32_t>(at + 4, id);
	}
	expect(operation, expected);
}

void Sections::parseText()
{
	const Bytes &section = bytes(text);
	if (section.get<uint64_t>(0) || section.get<uint64_t>(8))
		refuse("the text does not start with 16 zero bytes");

	for (size_t at = taskAlignment; at < section.size();) {
		const size_t words = section.get<uint16_t>(at + 2) & 0x7ff;
		if (words < headerWords)
			refuse(fmt::format("task {} is shorter than its header", tasks_.size()));

		tasks_.push_back({ at, words });
		cutShort_ = at + 4 * words > section.size();
		at += (4 * words + taskAlignment - 1) / taskAlignment * taskAlignment;
	}
	if (tasks_.empty())
		refuse("the text has no task");
}

std::vector<uint32_t> Sections::words(size_t task) const
{
	std::vector<uint32_t> result(tasks_[task].words);
	for (size_t i = 0; i < result.size(); i++)
		result[i] = bytes(text).get<uint32_t>(tasks_[task].offset + 4 * i);
	return result;
}

std::optional<size_t> Sections::badEvents() const
{
	for (size_t i = 0; i < tasks_.size() && !cutShort_; i++) {
		const uint32_t wanted = (i == 0 ? 0x08 : 0) | (i + 1 == tasks_.size() ? 0x22 : 0);
		if (bytes(text).get<uint32_t>(tasks_[i].offset + 8) != wanted)
			return i;
	}
	return std::nullopt;
}

std::vector<uint64_t> Sections::bind(const std::vector<BufferRecord> &records) const
{
	std::map<uint32_t, uint64_t> addresses = { { weights, sections_.at(weights).range.base },
						   { text, sections_.at(text).range.base } };

	if (records.size() != buffers_.size())
		refuse(fmt::format("a call has {} buffers, but its program has {}", records.size(),
				   buffers_.size()));

	for (const BufferRecord &record : records) {
		const auto known = buffers_.find(record.id);
		if (known == buffers_.end() || known->second.output != record.output ||
		    known->second.range.size != record.range.size ||
		    !addresses.emplace(record.id, record.range.base).second)
			refuse(fmt::format("buffer {} of a call is not as its program lists it",
					   record.id));
	}

	std::vector<uint64_t> bases(datapath::h14Slots);
	for (const auto &[slot, id] : slots_)
		bases[slot] = addresses.at(id);
	return bases;
}

void Sections::reread(Memory &memory) const
{
	for (const auto &[id, section] : sections_) {
		if (id != weights && memory.read(section.range).firstDifference(section.bytes) !=
					     section.bytes.size())
			throw Violation("F22", nameOf(id) + " has changed since it was loaded");
	}
}

std::string Sections::digests(Memory &memory) const
{
	std::string result;

	for (const auto &[id, section] : sections_) {
		const Bytes contents = memory.read(section.range);
		std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};

		SHA256(reinterpret_cast<const unsigned char *>(contents.span().data()),
		       contents.size(), digest.data());
		if (!result.empty())
			result += ' ';
		for (const unsigned char byte : digest)
			result += fmt::format("{:02x}", byte);
	}
	return result;
}

} // namespace ane::model::h14
