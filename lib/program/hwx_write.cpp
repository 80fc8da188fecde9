// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "hwx_format.h"
#include "program_data.h"
#include "registers.h"

#include <algorithm>

namespace ane
{

namespace
{

using namespace hwx;

constexpr uint64_t firstAddress = 0x30000000;
constexpr std::string_view networkName = "main";

/// A word that compilers write and that nothing is known to read.
struct Fixed {
	size_t offset;
	uint32_t value;
};

void putFixed(Draft &draft, std::initializer_list<Fixed> words)
{
	for (const Fixed &word : words)
		draft.u32(word.offset, word.value);
}

struct SectionPlan {
	std::string_view name;
	uint64_t offset;
	uint64_t size;
	uint32_t alignment;
	uint32_t flags;
};

struct SegmentPlan {
	std::string_view name;
	uint64_t address;
	uint64_t size;
	uint32_t protection;
	uint32_t flags;
	/// 0 if the segment has no bytes in the file.
	uint64_t fileOffset = 0;
};

Draft segmentCommand(const SegmentPlan &plan, std::initializer_list<SectionPlan> sections)
{
	Draft draft(segment::sections + sections.size() * section::end);
	size_t at = segment::sections;

	draft.text(segment::name, plan.name);
	draft.u64(segment::address, plan.address);
	draft.u64(segment::size, plan.size);
	draft.u64(segment::fileOffset, plan.fileOffset);
	draft.u64(segment::fileSize, plan.fileOffset ? plan.size : 0);
	draft.u32(segment::maxProtection, plan.protection);
	draft.u32(segment::protection, plan.protection);
	draft.u32(segment::sectionCount, sections.size());
	draft.u32(segment::flags, plan.flags);
	for (const SectionPlan &entry : sections) {
		draft.text(at + section::name, entry.name);
		draft.text(at + section::segmentName, plan.name);
		draft.u64(at + section::address, plan.address + entry.offset);
		draft.u64(at + section::size, entry.size);
		draft.u32(at + section::fileOffset,
			  plan.fileOffset ? plan.fileOffset + entry.offset : 0);
		draft.u32(at + section::alignment, entry.alignment);
		draft.u32(at + section::flags, entry.flags);
		at += section::end;
	}
	return draft;
}

Draft tileSegment(const Tile &tile, uint64_t address)
{
	if (tile.role == Role::Scratch)
		return segmentCommand({ "__DATA", address, tile.size, ProtectScratch, 4 },
				      { { "__bss", 0, tile.size, 6, 0x25 } });
	if (tile.role == Role::Input)
		return segmentCommand({ "__FVMLIB", address, tile.size, ProtectInput, 6 },
				      { { "__const", 0, tile.layout.size(), 14, 0x21 } });
	return segmentCommand({ "__FVMLIB", address, tile.size, ProtectOutput, 6 },
			      { { "__data", 0, tile.layout.size(), 14, 0x23 } });
}

/// A reader drops the suffix from an output's name, so only a name that ends in it needs another.
std::string bufferName(const Tile &tile)
{
	const bool doubled = tile.role == Role::Output && tile.name.ends_with(outputSuffix);

	return doubled ? tile.name + std::string(outputSuffix) : tile.name;
}

Draft nameCommand(const Tile &tile, uint64_t address)
{
	Draft draft(buffer::end);

	draft.u64(buffer::address, address);
	draft.u32(buffer::name, draft.addString(bufferName(tile)));
	return draft;
}

Draft tensorCommand(const Tile &tile)
{
	const Layout &layout = tile.layout;
	const std::array sizes{ layout.shape.n, layout.shape.c, layout.shape.h, layout.shape.w };
	const std::array<uint64_t, 4> strides{ layout.batchStride, layout.planeStride,
					       layout.rowStride, layout.columnStride() };
	Draft draft(0xd38);

	draft.u32(descriptor::kind, DescriptorTensor);
	putFixed(draft, { { descriptor::stateWords, 0x34a }, { 0x10, 3 }, { 0x78, 1 } });
	draft.u32(tensor::direction, tile.role == Role::Input ? ProtectInput : ProtectOutput);
	draft.u32(tensor::type, layout.element == Element::Half   ? typeHalf
				: layout.element == Element::Int8 ? typeInt8
								  : typeUint8);
	for (size_t axis = 0; axis < sizes.size(); axis++) {
		draft.u32(tensor::shape + 4 * axis, sizes.at(axis));
		draft.u64(tensor::strides + 8 * axis, strides.at(axis));
	}
	draft.u32(tensor::depth, 1);
	draft.u64(tensor::batchSize, layout.batchStride);
	draft.u32(tensor::usedSize, layout.size());
	draft.u32(tensor::networkName, draft.addString(networkName));
	draft.u32(tensor::sourceName, draft.addString(tile.name));
	draft.u32(tensor::bufferName, draft.addString(bufferName(tile)));
	return draft;
}

Draft programCommand(const Program &program)
{
	const bool h13 = program.generation() == Generation::H13;
	Draft draft(h13 ? 0x878 : 0x888);

	draft.u32(descriptor::kind, h13 ? DescriptorH13Program : DescriptorH14Program);
	draft.u32(descriptor::stateWords, h13 ? 0x21a : 0x222);
	if (h13) {
		draft.u32(descriptor::h13FirstTaskWords, program.firstTaskSize() / 4 - 1);
		draft.u32(descriptor::h13TaskCount, program.taskCount());
		putFixed(draft, { { 0x824, 0xffff },
				  { 0x850, 0x11 },
				  { 0x858, 4 },
				  { 0x860, 1 },
				  { 0x868, 9 },
				  { 0x86c, 8 } });
	} else {
		draft.u32(descriptor::h14StreamWords, program.tasksSize() / 4);
		draft.u32(descriptor::h14TaskCount, program.taskCount());
		putFixed(draft, { { 0x820, 4 },
				  { 0x838, ~0U },
				  { 0x83c, ~0U },
				  { 0x844, 0xffff },
				  { 0x860, 0x11 },
				  { 0x868, 3 },
				  { 0x870, 1 },
				  { 0x878, 9 },
				  { 0x87c, 8 } });
	}
	draft.u32(h13 ? descriptor::h13Name : descriptor::h14Name, draft.addString(networkName));
	return draft;
}

Draft compilerCommand(const Program &program)
{
	Draft draft(command::body);

	draft.addString(fmt::format("ANEC v1\n{}\n\t-t h{}\n",
				    program.compiler().empty() ? "ane builder" : program.compiler(),
				    static_cast<uint32_t>(program.generation())));
	return draft;
}

uint64_t constantsStart(const Program &program)
{
	return roundUp(program.tasksSize(), lineSize);
}

uint64_t textSize(const Program &program)
{
	return roundUp(constantsStart(program) + program.constantsSize(), pageSize);
}

/// The header and the load commands, for tasks at @p textOffset in the file.
Draft describe(const Program &program, uint64_t textOffset)
{
	const Generation generation = program.generation();
	Draft file(header::end);
	Draft table = programCommand(program);
	uint64_t address = firstAddress;
	uint32_t count = 0;

	const auto add = [&](CommandKind kind, Draft draft) {
		draft.align(8);
		draft.u32(command::kind, kind);
		draft.u32(command::size, draft.size());
		file.put(file.size(), draft.bytes());
		count++;
	};

	add(CommandSegment, segmentCommand({ "__PAGEZERO", 0, pageSize, 0, 4 }, {}));
	for (const Tile &tile : program.tiles()) {
		add(CommandSegment, tileSegment(tile, address));
		if (tile.role != Role::Scratch)
			add(CommandBufferName, nameCommand(tile, address));
		table.u64(descriptor::tile(generation, tile.index), address);
		address += roundUp(tile.size, pageSize);
	}
	add(CommandSegment,
	    segmentCommand(
		    { "__TEXT", address, textSize(program), ProtectText, 4, textOffset },
		    { { "__text", 0, program.tasksSize(), 14, 0x28 },
		      { "__const", constantsStart(program), program.constantsSize(), 6, 0x26 } }));
	table.u64(descriptor::tiles, address);
	table.u64(descriptor::firstTask, address);
	table.u64(descriptor::tile(generation, constantsTile), address + constantsStart(program));
	add(CommandDescriptor, table);
	for (const Tile &tile : program.tiles())
		if (tile.role != Role::Scratch)
			add(CommandDescriptor, tensorCommand(tile));
	add(CommandCompiler, compilerCommand(program));

	putFixed(file, { { header::magic, magicNumber },
			 { header::cpuType, 0x80 },
			 { header::fileType, 2 },
			 { header::flags, 0x200000 } });
	file.u32(header::subtype, generation == Generation::H13 ? h13Subtype : h14Subtype);
	file.u32(header::commandCount, count);
	file.u32(header::commandsSize, file.size() - header::end);
	file.align(pageSize);
	return file;
}

} // namespace

HwxImage::HwxImage(Program program)
	: program_(std::move(program)), front_(describe(program_, describe(program_, 0).size())),
	  size_(front_.size() + textSize(program_))
{
	front_.put(front_.size(), program_.tasks());
	front_.align(lineSize);
}

void HwxImage::read(uint64_t offset, std::span<std::byte> into) const
{
	const uint64_t end = offset + into.size();
	const uint64_t first = std::clamp<uint64_t>(front_.size(), offset, end);
	const uint64_t last = std::clamp(front_.size() + program_.constantsSize(), offset, end);

	if (first > offset)
		std::copy_n(&front_.bytes()[offset], first - offset, into.data());
	if (last > first || first == front_.size())
		program_.readConstants(into.subspan(first - offset, last - first),
				       first - front_.size());
	std::ranges::fill(into.subspan(last - offset), std::byte{});
}

void emitHwx(const Program &program, const Sink &sink)
{
	const HwxImage image(program);
	std::vector<std::byte> buffer;

	for (uint64_t done = 0; done < image.size(); done += buffer.size()) {
		buffer.resize(std::min<uint64_t>(image.size() - done, 1 << 20));
		image.read(done, buffer);
		sink(buffer);
	}
}

} // namespace ane
