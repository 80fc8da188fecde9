// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "state.h"

#include <algorithm>

namespace ane::datapath
{

namespace
{

/// Gives each tile a window of its own, far larger than any offset and strides can cross.
class Tiles : public Memory
{
public:
	explicit Tiles(std::span<const std::span<std::byte>> tiles) : tiles_(tiles) {}

	static constexpr uint64_t base(uint64_t tile) { return tile << windowShift; }

	bool read(Stream, uint64_t address, std::span<std::byte> into) override
	{
		const std::byte *from = find(address, into.size());

		if (from)
			std::copy_n(from, into.size(), into.begin());
		return from;
	}

	bool write(uint64_t address, std::span<const std::byte> from) override
	{
		std::byte *to = find(address, from.size());

		if (to)
			std::copy_n(from.data(), from.size(), to);
		return to;
	}

private:
	static constexpr unsigned windowShift = 56;

	std::byte *find(uint64_t address, size_t size) const
	{
		const uint64_t tile = address >> windowShift;
		const uint64_t offset = address - base(tile);

		if (!tile || tile >= tiles_.size() || offset + size > tiles_[tile].size())
			return nullptr;
		return tiles_[tile].data() + offset;
	}

	std::span<const std::span<std::byte>> tiles_;
};

std::string_view verdict(Status status)
{
	if (status == Status::Fault)
		return "reaches past its buffer";
	if (status == Status::Forbidden)
		return "may give wrong results";
	return status == Status::Hang ? "would hang the engine" : "can't be simulated";
}

} // namespace

void Engine::run(const Chain &chain, const std::string &name,
		 std::span<const std::span<std::byte>> tiles)
{
	run(chain, name, tiles, {});
}

void Engine::run(const Chain &chain, const std::string &name,
		 std::span<const std::span<std::byte>> tiles,
		 const std::function<void(uint32_t)> &after)
{
	if (chain.generation() != generation())
		fail(ENOEXEC, "{}: compiled for {}, but this is an {}", name,
		     toString(chain.generation()), toString(generation()));

	Tiles memory(tiles);
	std::array<uint64_t, h14Slots> bases{};

	for (size_t tile = 0; tile < bases.size(); tile++)
		bases.at(tile) = Tiles::base(tile);
	startJob();
	for (uint32_t task = 0; task < chain.taskCount(); task++) {
		const Outcome outcome = state_->attempt(chain.words(task), bases, memory, false);

		if (outcome.status != Status::Done)
			fail(errnoOf(outcome.status), "{}: task {} {}: {}", name, task,
			     verdict(outcome.status), outcome.reason);
		if (after)
			after(task);
	}
}

} // namespace ane::datapath
