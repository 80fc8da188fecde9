// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Tasks and chains of them. <ane/task.h> adds the programs that hold them.
#pragma once

#include <ane/error.h>
#include <ane/generation.h>

#include <array>
#include <bitset>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace ane
{

class Program;

/// A field of a task's header or registers. fields.def gives the bits in each generation.
enum class Field : uint16_t {
#define ANE_NUMBERED_FIELD(number, name, h13, h14) name = (number),
#include <ane/fields.def>
};

ANE_EXPORT std::string_view toString(Field field);

/// The ways in which a task reaches memory. Only H14 fetches the table by itself.
enum class Port {
	Source1,
	Source2,
	Destination,
	Coefficients,
	Table,
};

/// One pass of the engine: a header and register values. @p lane picks one of a field that
/// repeats, such as each engine's CoeffSize.
class Task
{
public:
	/// H13 registers start at 0, and H14 registers at their defaults.
	ANE_EXPORT explicit Task(Generation generation);

	/// Takes the header and the register writes of an encoded task, as the engine does: on H13,
	/// other registers keep their values. Throws ENOEXEC if the words are malformed. Returns
	/// the address of the first register written that is not known to exist, if any.
	ANE_EXPORT std::optional<uint32_t> load(std::span<const uint32_t> words);

	/// The words as the compiler orders them, without H14's filler.
	ANE_EXPORT std::vector<uint32_t> encode() const;

	Generation generation() const { return generation_; }

	/// 0 for a field that this generation lacks.
	ANE_EXPORT uint32_t get(Field field, unsigned lane = 0) const;
	/// Throws EINVAL if the generation lacks the field or the value does not fit.
	ANE_EXPORT Task &set(Field field, uint32_t value, unsigned lane = 0);
	/// The whole word that holds @p field.
	ANE_EXPORT uint32_t wordOf(Field field, unsigned lane = 0) const;

	/// The tile whose base is added to the port's addresses, if there is one.
	ANE_EXPORT std::optional<unsigned> tile(Port port) const;
	ANE_EXPORT Task &bind(Port port, unsigned tile);

private:
	friend struct TaskImage;

	static constexpr size_t wordCount = 200;

	Generation generation_;
	std::array<uint32_t, wordCount> words_{};
	std::bitset<wordCount> written_;
	/// H14: for each register that an address record wrote, its slot plus 1.
	std::array<uint8_t, wordCount> slots_{};
};

/// Encoded tasks, laid out as in a file and as the kernel takes them.
class Chain
{
public:
	ANE_EXPORT explicit Chain(Generation generation);
	/// Throws ENOEXEC if the links between the program's tasks are malformed.
	ANE_EXPORT explicit Chain(const Program &program);

	/// Numbers the task and links it in as the last. Does not touch its Events.
	ANE_EXPORT Chain &append(Task task);

	Generation generation() const { return generation_; }
	uint32_t taskCount() const { return static_cast<uint32_t>(extents_.size()); }
	/// 0 for H14.
	ANE_EXPORT uint32_t firstTaskSize() const;
	std::span<const std::byte> bytes() const { return std::as_bytes(std::span(words_)); }

	/// Where a task starts in bytes().
	ANE_EXPORT uint32_t offset(size_t task) const;
	/// A task's words, header first. Changing them moves nothing, and is not checked.
	ANE_EXPORT std::span<uint32_t> words(size_t task);
	ANE_EXPORT std::span<const uint32_t> words(size_t task) const;

	/// Changes one field in place. Throws EINVAL if the task does not write its register.
	ANE_EXPORT Chain &patch(size_t task, Field field, uint32_t value, unsigned lane = 0);
	/// Points a port that the task already uses at another tile.
	ANE_EXPORT Chain &rebind(size_t task, Port port, unsigned tile);

private:
	struct Extent {
		uint32_t first;
		uint32_t count;
	};

	const Extent &extent(size_t task) const;

	Generation generation_;
	std::vector<uint32_t> words_;
	std::vector<Extent> extents_;
};

} // namespace ane
