// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "memory.h"

#include <map>

namespace ane::model::h14
{

/// A buffer as LOAD_PROGRAM and PROCEDURE_CALL describe it.
struct BufferRecord {
	static constexpr size_t stride = 0x30;

	uint32_t id = 0;
	bool output = false;
	Range range;

	/// Nothing if the record is all zeros. Throws a Violation of F14 if it is malformed.
	static std::optional<BufferRecord> read(const Bytes &command, size_t offset);
};

/// A loaded program: its six sections, checked as the firmware checks them.
class Sections
{
public:
	struct Task {
		size_t offset;
		size_t words;
	};

	/// Takes a LOAD_PROGRAM command. Throws a Violation if it or a section is malformed.
	Sections(Memory &memory, const Bytes &command);

	const std::vector<Task> &tasks() const { return tasks_; }
	std::vector<uint32_t> words(size_t task) const;
	/// The last task runs past the end of the text (F15).
	bool cutShort() const { return cutShort_; }
	/// A task whose events are wrong for its place in the program (F16).
	std::optional<size_t> badEvents() const;

	/// The slots' bases for a call. Throws a Violation unless its buffers are the program's.
	std::vector<uint64_t> bind(const std::vector<BufferRecord> &records) const;
	/// Throws a Violation of F22 if a section has changed since it was loaded.
	void reread(Memory &memory) const;
	/// The SHA-256 of each section in the order of their ids, separated by spaces.
	std::string digests(Memory &memory) const;

private:
	struct Section {
		Range range;
		Memory::Claim claim;
		/// Empty for the weights, which can be huge.
		Bytes bytes;
	};

	const Bytes &bytes(uint32_t id) const { return sections_.at(id).bytes; }
	void expect(uint32_t id, const Bytes &expected) const;
	void parseBuffers();
	void parseSlots();
	void parseText();

	std::map<uint32_t, Section> sections_;
	/// By id. Their ranges have sizes and no bases.
	std::map<uint32_t, BufferRecord> buffers_;
	/// From slot to buffer id.
	std::map<uint32_t, uint32_t> slots_;
	std::vector<Task> tasks_;
	bool cutShort_ = false;
};

} // namespace ane::model::h14
