// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "host.h"

#include <algorithm>

namespace ane::test
{

namespace
{

std::vector<uint64_t> powerWords(const std::string &soc)
{
	std::vector<uint64_t> words;

	if (soc == "t8103")
		words = { 0x470, 0xc000, 0xc008, 0xc010, 0xc018, 0xc020, 0xc028, 0xc030 };
	else if (soc == "t8112")
		words = { 0x4a8, 0xc008, 0xc010, 0xc018, 0xc020, 0xc028, 0xc030, 0xc038 };
	else if (soc.starts_with("t600"))
		words = { 0x268, 0x2c8, 0xc000, 0xc008, 0xc010, 0xc018, 0xc020, 0xc028 };
	else
		words = { 0x260, 0x2e0, 0x4000, 0x4008, 0x4010, 0x4018, 0x4020, 0x4028, 0x4030 };

	for (uint64_t &word : words)
		word += soc.starts_with("t8") ? 0x23b700000 : 0x28e080000;
	return words;
}

} // namespace

Host::Host(const std::string &soc, const std::string &settings, const std::string &stats)
	: Board(soc, settings, stats), m2_(soc == "t8112" || soc.starts_with("t602")),
	  aperture_(soc.starts_with("t8") ? 0x26a000000 : 0x284000000), domains_(powerWords(soc)),
	  space_(*this)
{
}

void Host::raise(size_t first)
{
	for (size_t i = first; i < domains_.size(); i++)
		setPower(domains_[i], true);
}

void Host::lower(size_t first)
{
	for (size_t i = domains_.size(); i > first; i--)
		setPower(domains_[i - 1], false);
}

void Host::attach(unsigned index, const AddressSpace &space)
{
	if (m2_) {
		write(dart(index) + 0xc00, 0xffffffff);
		write(dart(index) + 0x1400, space.root() >> 14 << 2 | 1);
		write(dart(index) + 0x1000, soc() == "t8112" ? 0x1 : 0x9);
	} else {
		write(dart(index) + 0xfc, 0xffffffff);
		write(dart(index) + 0x200, 0x80000000 | space.root() >> 12);
		write(dart(index) + 0x100, 0x80);
	}
	flushTlb(index);
}

void Host::attachAll()
{
	for (unsigned i = 0; i < 3; i++)
		attach(i, space_);
}

void Host::flushTlb(unsigned index)
{
	if (m2_) {
		write(dart(index) + 0x80, 0x100);
	} else {
		write(dart(index) + 0x34, 1);
		write(dart(index) + 0x20, 0x100000);
	}
}

void Host::flushTlbs()
{
	for (unsigned i = 0; i < 3; i++)
		flushTlb(i);
}

uint32_t Host::latch(unsigned index)
{
	return static_cast<uint32_t>(read(dart(index) + (m2_ ? 0x100 : 0x40)));
}

Loaded Host::load(reference::Workload workload, unsigned flags)
{
	const Program program = workload.program;
	std::vector<Array> inputs = workload.inputs();
	Loaded loaded = { std::move(workload),
			  std::move(inputs),
			  space_.allocate(program.tasksSize()),
			  space_.allocate(program.constantsSize()),
			  {} };

	program.readTasks(ram(loaded.tasks.physical, loaded.tasks.size));
	program.readConstants(ram(loaded.constants.physical, loaded.constants.size));
	for (const Tile &tile : program.tiles())
		loaded.tiles[tile.index] = space_.allocate(tile.size, flags);
	for (size_t i = 0; i < loaded.inputs.size(); i++) {
		const Tile &tile = program.inputs()[i];
		pack(tile.layout, loaded.inputs[i].values,
		     ram(loaded.tiles[tile.index].physical, tile.size));
	}
	return loaded;
}

std::string Host::verdict(const Loaded &loaded)
{
	std::vector<Array> outputs;
	for (const Tile &tile : loaded.workload.program.outputs()) {
		const Shape shape = tile.layout.shape;
		outputs.push_back({ shape, std::vector<Half>(shape.elements()) });
		unpack(tile.layout, ram(loaded.tiles.at(tile.index).physical, tile.size),
		       outputs.back().values);
	}
	return loaded.workload.check(loaded.inputs, outputs).value_or("right");
}

bool Host::isZero(const Buffer &buffer)
{
	return std::ranges::all_of(ram(buffer.physical, buffer.size),
				   [](std::byte byte) { return byte == std::byte{}; });
}

} // namespace ane::test
