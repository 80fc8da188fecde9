// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Besides not crashing, the check must be right: a chain that it passes is replayed here, register
// write by register write, as the engine would fetch it. An M2 chain that it finds bounded also
// runs in the datapath, where it must stay within the bounds.
#include "watched_engine.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace
{

void require(bool holds)
{
	if (!holds)
		std::abort();
}

/// Takes the 256-byte pages in which the datapath's registers lie.
void requireIn(uint32_t address, std::initializer_list<uint32_t> pages)
{
	require(address % 4 == 0 && std::ranges::count(pages, address >> 8) == 1);
}

void replayH13(const RawChain &chain, const Verdict &verdict)
{
	size_t start = 0;
	size_t size = chain.firstSize / 4;

	require((chain.words.at(0) >> 16 & 0xff) == 0x40);
	for (uint32_t task = 0; task < chain.count; task++) {
		auto word = [&](size_t index) {
			require(index < size);
			return chain.words.at(start + index);
		};

		size_t at = word(6) >> 24 & 1 ? 11 : 10;
		while (at < size) {
			const uint32_t head = word(at++);
			for (uint32_t i = 0; i <= head >> 26; i++) {
				requireIn((head & 0x3ffffff) + 4 * i,
					  { 0, 0x48, 0x88, 0xc8, 0x138, 0x178, 0x1f8 });
				word(at++);
			}
		}
		require(at == size);

		for (unsigned shift = 0; shift < 24; shift += 6) {
			for (uint32_t selector : { word(8) >> shift, word(9) >> shift })
				require(!(selector & 0x20) ||
					verdict.used >> (selector & 0x1f) & 1);
		}
		const uint32_t destination = word(8) >> 12 & 0x1f;
		if (word(8) >> 17 & 1)
			require(destination != 0 && verdict.written >> destination & 1);
		if (task + 1 == chain.count)
			break;

		const size_t nextSize = (word(1) >> 16 & 0x1ff) + 1;
		require((word(8) >> 18 & 0x3f) == 0x20 && word(7) % 64 == 0);
		start = word(7) / 4;
		size = nextSize;
	}
}

void replayH14Record(uint32_t head, size_t &at, const Verdict &verdict)
{
	const bool scatter = head >> 31;
	const uint64_t registers =
		scatter ? (head >> 15 & 0xffff) << 1 | 1 : ~0ULL >> (63 - (head >> 15 & 0x3f));

	for (uint32_t i = 0; i < 64; i++) {
		if (!(registers >> i & 1))
			continue;

		const uint32_t address = 4 * ((head & 0x7fff) + i);
		requireIn(address, { 0, 0x5, 0x9, 0xd, 0x11, 0x15, 0x19, 0x1a });
		at++;
		if (scatter || !(head >> 29 & 1))
			continue;

		const uint32_t tile = head >> 23 & 0x3f;
		require(tile > 0 && tile < 32 && verdict.used >> tile & 1);
		require(address != 0x1508 || verdict.written >> tile & 1);
	}
}

void replayH14(const RawChain &chain, const Verdict &verdict)
{
	uint32_t tasks = 0;
	size_t end = 4;

	for (; end < chain.words.size(); tasks++) {
		const size_t start = (end + 3) / 4 * 4;
		end = start + (chain.words.at(start) >> 16 & 0x7ff);

		const bool last = end == chain.words.size();
		require(chain.words.at(start + 2) == ((tasks ? 0U : 0x08) | (last ? 0x22 : 0)));

		size_t at = start + ((chain.words.at(start + 7) & 3) == 3 ? 9 : 8);
		while (at < end) {
			const uint32_t head = chain.words.at(at++);
			replayH14Record(head, at, verdict);
		}
		require(at == end);
	}
	require(end == chain.words.size() && tasks == chain.count);

	// No tile is larger, so the driver refuses the rest.
	if (!verdict.unbounded.empty() || std::ranges::max(verdict.reach) > 1U << 31)
		return;

	constexpr double workLimit = 0x10000;
	WatchedEngine engine(workLimit);
	engine.soil(chain.words.back());
	require(engine.run(chain, verdict).trespass.empty());
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FuzzHeader header;
	if (size < sizeof(header) + sizeof(uint32_t))
		return 0;
	std::memcpy(&header, data, sizeof(header));

	RawChain chain;
	chain.generation = header.isH14 & 1 ? ane::Generation::H14 : ane::Generation::H13;
	// The ioctls refuse a count of 0. A cap keeps chains that loop from taking all the time.
	chain.count = std::clamp(header.count, 1U, 256U);
	chain.firstSize = header.firstSize;
	chain.words.resize((size - sizeof(header)) / sizeof(uint32_t));
	std::memcpy(chain.words.data(), data + sizeof(header),
		    chain.words.size() * sizeof(uint32_t));

	const Verdict verdict = check(chain);
	if (!verdict.fault.empty())
		require(verdict.badTask < chain.count);
	else if (chain.generation == ane::Generation::H13)
		replayH13(chain, verdict);
	else
		replayH14(chain, verdict);
	return 0;
}
