// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace anectl::bringup
{
namespace
{

enum class Folding {
	Exact,
	/// Only whether it holds an address.
	Address,
	/// Only the first time, since the engine may idle between any two calls.
	SetUp,
	/// The last value in a run of polls.
	Polled,
	/// Every value in a run of polls.
	Queue,
	/// Only for a command. The other rings are rung whenever the firmware happens to ask.
	Doorbell,
	Dropped,
};

struct Register {
	uint32_t offset;
	const char *name;
	Folding read = Folding::Exact;
	Folding write = read;
	/// The bits of a read that are not compared.
	uint32_t varying = 0;
	uint32_t count = 1;
	uint32_t stride = 4;
};

using enum Folding;

constexpr uint32_t allBits = UINT32_MAX;
constexpr uint32_t lowestAddress = 0x4000;
constexpr uint32_t commandRing = 1 << 1;
constexpr uint32_t actualState = 0xf0;
constexpr size_t longestQueue = 32;
constexpr size_t longestTrace = 1000;

/// The queues' enable bit and the acknowledgements outlast an idle spell if the power does.
constexpr auto m1Registers = std::to_array<Register>({
	{ 0x20000, "ADDR", Address },
	{ 0x20004, "INFO" },
	{ 0x20008, "PUSH" },
	{ 0x2000c, "TQ_EN", SetUp, SetUp, 1 << 12 },
	{ 0x20014, "EVENT_COUNT", Polled, Exact, allBits, 2, 0x14 },
	{ 0x20018, "EVENT_INFO", Queue, Exact, 0, 2, 0x14 },
	{ 0x2001c, "EVENT_WORD1", Queue, Exact, 0, 2, 0x14 },
	{ 0x20020, "EVENT_TIME", Polled, Exact, allBits, 2, 0x14 },
	{ 0x20024, "EVENT_WORD3", Queue, Exact, 0, 2, 0x14 },
	{ 0x20044, "COMMITTED" },
	{ 0x20054, "STATUS", Polled, Exact },
	{ 0x20058, "ERROR", Exact, Exact, 0, 3 },
	{ 0x20068, "IRQ_EN1", SetUp },
	{ 0x2006c, "EVENT_ACK", Polled, Polled, 1 << 1 },
	{ 0x20070, "IRQ_EN2", SetUp },
	{ 0x21000, "TQ_IN_USE", Exact, Exact, 0, 8, 0x148 },
	{ 0x21010, "TQ_PRIORITY", SetUp, SetUp, 0, 8, 0x148 },
	{ 0x210a0, "TQ_NID1", Exact, Exact, 0, 8, 0x148 },
	{ 0x2112c, "TQ_NID2", Exact, Exact, 0, 8, 0x148 },
	{ 0x21540, "TQ_TILE", Address, Address, 0, 32 },
	{ 0x21650, "TQ_SIZE1" },
	{ 0x21654, "TQ_ADDR1", Address },
});

/// The firmware says in SCRATCH3 how much heap it wants, which the model makes up.
constexpr auto m2Registers = std::to_array<Register>({
	{ 0, "BRIDGE", Exact, Exact, 0, 0x241 },
	{ 0x1050000, "RVBAR_LOW", Exact, Address, 0xfffff800 },
	{ 0x1050004, "RVBAR_HIGH", Exact, Exact, 0xff7effff },
	{ 0x1400044, "CONTROL" },
	{ 0x1400048, "STATUS", Polled, Exact },
	{ 0x1840048, "SCRATCH0", Address },
	{ 0x1840054, "SCRATCH3", Exact, Exact, allBits },
	{ 0x1840064, "SCRATCH7", Polled, Exact },
	{ 0x184004c, "SCRATCH1" },
	{ 0x1840050, "SCRATCH2" },
	{ 0x1840058, "SCRATCH4" },
	{ 0x184005c, "SCRATCH5" },
	{ 0x1840060, "SCRATCH6" },
	{ 0x1844000, "DOORBELL", Doorbell },
	{ 0x184c000, "PENDING", Polled, Exact, 0xff },
	{ 0x1850000, "ACK", Dropped },
});

Register registerOf(ane::Generation generation, const Access &access)
{
	const uint32_t offset = access.offset;

	if (access.window == Window::Pmgr)
		return { offset, "POWER_STATE", Exact, Exact, ~actualState };
	if (access.window == Window::Set)
		return { offset, "GATE", SetUp };

	const auto all = generation == ane::Generation::H13 ? std::span<const Register>(m1Registers)
							    : m2Registers;
	const auto found = std::ranges::find_if(all, [&](const Register &each) {
		const uint32_t within = offset - each.offset;

		return within % each.stride == 0 && within / each.stride < each.count;
	});

	return found == all.end() ? Register{ offset, "unknown" } : *found;
}

/// A line up to its values.
std::string placeOf(const Register &reg, const Access &access)
{
	constexpr std::array windows{ "", "pmgr+", "set+" };
	const uint32_t index = (access.offset - reg.offset) / reg.stride;

	return fmt::format("{} {}{:#x} {}{} =", access.write ? "write" : "read",
			   windows.at(static_cast<size_t>(access.window)), access.offset, reg.name,
			   reg.count > 1 ? fmt::format("({})", index) : "");
}

std::string valueOf(const Register &reg, const Access &access)
{
	const uint32_t varying = access.write ? 0 : reg.varying;

	if ((access.write ? reg.write : reg.read) == Address && access.value >= lowestAddress)
		return " address";
	return varying == allBits ? " any" : fmt::format(" {:#x}", access.value & ~varying);
}

class Folder
{
public:
	explicit Folder(ane::Generation generation) : generation_(generation) {}

	void add(const Access &access)
	{
		const Register reg = registerOf(generation_, access);
		const Folding how = access.write ? reg.write : reg.read;

		if (how == Polled || how == Queue) {
			std::vector<Access> &seen = polls_[{ access.offset, access.write }];

			if (how == Polled)
				seen.clear();
			if (seen.size() < longestQueue)
				seen.push_back(access);
			return;
		}
		if (how == Dropped || (how == Doorbell && access.value != commandRing) ||
		    closesGate(access))
			return;

		const std::string line = placeOf(reg, access) + valueOf(reg, access);
		if (how == SetUp && !setUp_.insert(line).second)
			return;
		endPolls();
		lines_.push_back(line);
	}

	Lines finish()
	{
		endPolls();
		lines_.resize(std::min(lines_.size(), longestTrace));
		return std::move(lines_);
	}

private:
	/// The write and the read that follows it. They come whenever the power happens to go off.
	bool closesGate(const Access &access)
	{
		if (access.window != Window::Set)
			return false;
		if (!access.write)
			return std::exchange(closing_, false);
		closing_ = access.value != 0;
		return closing_;
	}

	void endPolls()
	{
		for (const auto &[key, seen] : polls_) {
			const Register reg = registerOf(generation_, seen.front());

			lines_.push_back(placeOf(reg, seen.front()));
			for (const Access &each : seen)
				lines_.back() += valueOf(reg, each);
		}
		polls_.clear();
	}

	ane::Generation generation_;
	Lines lines_;
	std::map<std::pair<uint32_t, bool>, std::vector<Access>> polls_;
	std::set<std::string> setUp_;
	bool closing_ = false;
};

struct Reference {
	/// An x stands for any digit.
	std::string_view chips;
	std::string_view text;
};

constexpr auto references = std::to_array<Reference>({
#include "traces.inc"
});

/// A line "[STEP]" begins each step's part of a reference.
Lines referenceFor(std::string_view chip, std::string_view step)
{
	const auto found = std::ranges::find_if(references, [&](const Reference &each) {
		return chip.starts_with(each.chips.substr(0, each.chips.find('x')));
	});
	const std::string heading = fmt::format("\n[{}]\n", step);
	const size_t start =
		found == references.end() ? std::string::npos : found->text.find(heading);
	Lines lines;

	if (start == std::string::npos)
		return { "(no trace of the model is shipped for this step)" };
	for (std::string_view rest = found->text.substr(start + heading.size());
	     !rest.empty() && !rest.starts_with('\n');) {
		lines.emplace_back(rest.substr(0, rest.find('\n')));
		rest.remove_prefix(std::min(lines.back().size() + 1, rest.size()));
	}
	return lines;
}

bool samePlace(std::string_view one, std::string_view other)
{
	return one.substr(0, one.find('=')) == other.substr(0, other.find('='));
}

} // namespace

std::string describe(ane::Generation generation, const Access &access)
{
	return fmt::format("{} {:#x}", placeOf(registerOf(generation, access), access),
			   access.value);
}

Lines fold(ane::Generation generation, std::span<const Access> accesses)
{
	Folder folder(generation);

	for (const Access &access : accesses)
		folder.add(access);
	return folder.finish();
}

std::vector<Difference> compare(const Lines &expected, const Lines &found)
{
	std::vector<Difference> differences;

	for (size_t i = 0; i < std::max(expected.size(), found.size()); i++) {
		const Difference here{ i + 1, i < expected.size() ? expected[i] : "",
				       i < found.size() ? found[i] : "" };

		if (here.expected != here.found)
			differences.push_back(here);
		if (!samePlace(here.expected, here.found))
			break;
	}
	return differences;
}

std::vector<Difference> compareWithModel(std::string_view chip, std::string_view step,
					 const Lines &found)
{
	const auto beginsAlike = [&](const Lines &lines) {
		return !lines.empty() && !found.empty() && samePlace(lines.front(), found.front());
	};
	Lines expected = referenceFor(chip, step);

	// An M2's firmware boots in whichever of the two additions comes first, or before both.
	if ((step == "addition" || step == "idle") && !beginsAlike(expected))
		if (Lines other = referenceFor(chip, step == "idle" ? "addition" : "idle");
		    beginsAlike(other))
			expected = std::move(other);
	return compare(expected, found);
}

} // namespace anectl::bringup
