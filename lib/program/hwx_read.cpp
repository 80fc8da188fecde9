// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/text.h>

#include "hwx_format.h"
#include "program_data.h"
#include "registers.h"

#include <algorithm>

namespace ane
{

namespace
{

using namespace hwx;

constexpr size_t mostOfAKind = 1024;
constexpr uint64_t widestInterleave = formatInterleaveMask >> formatInterleaveShift;

struct Section {
	uint64_t address = 0;
	uint64_t size = 0;
	uint64_t fileOffset = 0;
};

struct Segment {
	std::string_view name;
	uint64_t address;
	uint64_t size;
	uint64_t fileOffset;
	uint64_t fileSize;
	uint32_t protection;
};

struct BufferName {
	std::string_view name;
	uint64_t address;
};

/// What the load commands say, before it is joined up.
struct Commands {
	std::vector<Segment> segments;
	std::vector<BufferName> names;
	std::vector<View> tensors;
	std::optional<View> program;
	std::optional<Section> text;
	std::optional<Section> constants;
	std::string_view compiler;
	/// The end of the last segment's bytes.
	uint64_t fileSize = 0;
};

Generation generationOf(uint32_t subtype)
{
	constexpr std::array<std::string_view, 11> chips{
		"",         "A12 (H11)", "", "A13 (H12)", "",          "",
		"M3 (H15)", "M4 (H16)",  "", "M5 (H17)",  "A19 (H18)",
	};

	if (subtype == h13Subtype)
		return Generation::H13;
	if (subtype == h14Subtype)
		return Generation::H14;

	const bool known = subtype < chips.size() && !chips.at(subtype).empty();
	fail(ENOEXEC,
	     "compiled for {} (CPU subtype {}), but only M1 (H13) and M2 (H14) are supported; "
	     "compile it again for h13 or h14",
	     known ? chips.at(subtype) : "an unknown chip", subtype);
}

template <typename Item>
void add(std::vector<Item> &list, const Item &item, std::string_view what)
{
	if (list.size() == mostOfAKind)
		fail(E2BIG, "has more {} than the limit of {}", what, mostOfAKind);
	list.push_back(item);
}

void readSegment(const View &view, Commands &commands)
{
	const Segment found{ view.text(segment::name, fixedNameSize),
			     view.u64(segment::address),
			     view.u64(segment::size),
			     view.u64(segment::fileOffset),
			     view.u64(segment::fileSize),
			     view.u32(segment::protection) };

	add(commands.segments, found, "segments");
	if (found.name != "__TEXT")
		return;

	commands.fileSize = found.fileOffset + found.fileSize;
	for (uint64_t i = 0; i < view.u32(segment::sectionCount); i++) {
		const View entry =
			view.slice(segment::sections + i * section::end, section::end, "a section");
		const std::string_view name = entry.text(section::name, fixedNameSize);

		if (name != "__text" && name != "__const")
			continue;

		std::optional<Section> &slot =
			name == "__text" ? commands.text : commands.constants;
		if (slot)
			fail(ENOEXEC, "has several {} sections, which is not supported", name);
		slot = { entry.u64(section::address), entry.u64(section::size),
			 entry.u32(section::fileOffset) };
	}
}

void readDescriptor(const View &view, Generation generation, Commands &commands)
{
	const uint32_t kind = view.u32(descriptor::kind);

	if (kind == DescriptorTensor)
		add(commands.tensors, view.slice(0, view.size(), "a tensor descriptor"), "tensors");
	if (kind != (generation == Generation::H13 ? DescriptorH13Program : DescriptorH14Program))
		return;
	if (commands.program)
		fail(ENOEXEC,
		     "holds several programs, which is not supported; compile one at a time");
	commands.program = view.slice(0, view.size(), "the program descriptor");
}

/// The line after "ANEC v1".
std::string_view compilerLine(const View &view)
{
	std::string_view text = view.text(command::body, view.size() - command::body);

	text.remove_prefix(text.find('\n') + 1);
	return text.substr(0, std::min(text.find('\n'), limits::nameSize));
}

Commands readCommands(const View &all, uint32_t count, Generation generation)
{
	Commands commands;
	uint64_t offset = 0;

	for (uint32_t i = 0; i < count; i++) {
		const uint32_t size = all.u32(offset + command::size);

		if (size < command::body)
			fail(ENOEXEC, "damaged: load command {} claims {} bytes", i, size);

		const View view = all.slice(offset, size, "a load command");
		offset += size;
		switch (const uint32_t kind = view.u32(command::kind)) {
		case CommandSegment:
			readSegment(view, commands);
			break;
		case CommandOldBufferName:
		case CommandBufferName:
			add(commands.names,
			    { view.string(view.u32(buffer::name)),
			      kind == CommandBufferName ? view.u64(buffer::address)
							: view.u32(buffer::address) },
			    "buffer names");
			break;
		case CommandDescriptor:
			readDescriptor(view, generation, commands);
			break;
		case CommandCompiler:
			commands.compiler = compilerLine(view);
			break;
		default:
			break;
		}
	}
	return commands;
}

Tile readTensor(const View &view)
{
	std::string_view name = view.string(view.u32(tensor::bufferName));
	const uint32_t direction = view.u32(tensor::direction);
	const uint32_t type = view.u32(tensor::type);
	const auto size = [&](size_t axis) { return view.u32(tensor::shape + 4 * axis); };
	const auto stride = [&](size_t axis) { return view.u64(tensor::strides + 8 * axis); };

	if (direction != ProtectInput && direction != ProtectOutput)
		fail(ENOEXEC, "tensor '{}' is neither an input nor an output (direction {})",
		     printable(name), direction);
	if (type != typeHalf && type != typeInt8 && type != typeUint8)
		fail(ENOEXEC,
		     "tensor '{}' has element type {}, but only float16 ({}), int8 ({}) and uint8 "
		     "({}) are supported",
		     printable(name), type, typeHalf, typeInt8, typeUint8);
	if (view.u32(tensor::depth) > 1)
		fail(ENOEXEC, "tensor '{}' has depth, which is not supported", printable(name));

	Layout layout{ { size(0), size(1), size(2), size(3) }, stride(0), stride(1), stride(2) };
	if (type != typeHalf)
		layout.element = type == typeInt8 ? Element::Int8 : Element::Uint8;
	layout.interleave = std::min(stride(3) / layout.elementSize(), widestInterleave);
	if (!layout.interleave || layout.columnStride() != stride(3))
		fail(ENOEXEC, "damaged: the {} elements of tensor '{}' lie {} bytes apart",
		     toString(layout.element), printable(name), stride(3));

	if (direction == ProtectOutput && name.ends_with(outputSuffix))
		name.remove_suffix(outputSuffix.size());
	return { 0, direction == ProtectInput ? Role::Input : Role::Output, 0, std::string(name),
		 layout };
}

/// The segment whose bytes in the file a tile at @p address points into, if any.
const Segment *findWeights(const Commands &commands, uint64_t address)
{
	const auto found = std::ranges::find_if(commands.segments, [&](const Segment &segment) {
		return address - segment.address < segment.fileSize;
	});

	return found == commands.segments.end() ? nullptr : &*found;
}

std::vector<WeightSegment> readWeights(const Commands &commands, const View &program,
				       ProgramData &data)
{
	std::vector<WeightSegment> weights;
	std::vector<const Segment *> seen;

	for (unsigned index = constantsTile + 1;
	     descriptor::tile(data.generation, index) < descriptor::firstTask; index++) {
		const uint64_t address = program.u64(descriptor::tile(data.generation, index));
		const Segment *segment = address ? findWeights(commands, address) : nullptr;

		if (!segment)
			continue;

		const size_t number = std::ranges::find(seen, segment) - seen.begin();
		const uint64_t offset = address - segment->address;
		const uint64_t size = std::max(segment->size, segment->fileSize);

		if (offset % lineSize)
			fail(ENOEXEC, "damaged: tile {} is at {:#x}, which is not aligned", index,
			     address);
		if (size > limits::constantsSize)
			fail(E2BIG, "claims {} bytes of weights in {}, above the limit of {}", size,
			     printable(segment->name), limits::constantsSize);
		data.source->require(segment->fileOffset, segment->fileSize,
				     "the weights in " + printable(segment->name));
		if (number == seen.size()) {
			seen.push_back(segment);
			weights.push_back({ segment->fileOffset, segment->fileSize, size, {} });
		}
		weights[number].tiles.emplace_back(index, offset);
		data.tiles.push_back({ index, Role::Scratch, size - offset, {}, {} });
	}
	return weights;
}

/// A buffer of the tile table that no tensor has claimed yet.
struct Buffer {
	unsigned index;
	const Segment *segment;
	const BufferName *name;
};

std::vector<Buffer> readTileTable(const Commands &commands, const View &program,
				  Generation generation)
{
	std::vector<Buffer> buffers;

	for (unsigned index = constantsTile + 1;
	     descriptor::tile(generation, index) < descriptor::firstTask; index++) {
		const uint64_t address = program.u64(descriptor::tile(generation, index));

		if (!address || findWeights(commands, address))
			continue;

		const auto segment =
			std::ranges::find(commands.segments, address, &Segment::address);
		const auto name = std::ranges::find(commands.names, address, &BufferName::address);
		if (segment == commands.segments.end())
			fail(ENOEXEC, "damaged: tile {} is at {:#x}, where no segment starts",
			     index, address);
		if (std::ranges::count(buffers, &*segment, &Buffer::segment))
			fail(ENOEXEC,
			     "tile {} shares its buffer with another, which is not supported",
			     index);
		buffers.push_back(
			{ index, &*segment, name == commands.names.end() ? nullptr : &*name });
	}
	return buffers;
}

/// Tensors keep the file's order, which is how H14's firmware numbers them.
std::vector<Tile> joinTiles(const Commands &commands, std::vector<Buffer> buffers)
{
	std::vector<Tile> tiles;

	for (const View &view : commands.tensors) {
		const std::string_view name = view.string(view.u32(tensor::bufferName));
		const auto named = [&](const Buffer &b) { return b.name && b.name->name == name; };
		Tile tile = readTensor(view);

		// An input and an output may share a name.
		auto found = std::ranges::find_if(buffers, [&](const Buffer &b) {
			return named(b) && b.segment->protection == view.u32(tensor::direction);
		});
		if (found == buffers.end())
			found = std::ranges::find_if(buffers, named);
		if (found == buffers.end())
			fail(ENOEXEC, "damaged: tensor '{}' is in no tile", printable(name));

		tile.index = found->index;
		tile.size = found->segment->size;
		tiles.push_back(std::move(tile));
		buffers.erase(found);
	}
	for (const Buffer &rest : buffers) {
		if (rest.name)
			fail(ENOEXEC, "damaged: buffer '{}' has no tensor descriptor",
			     printable(rest.name->name));
		tiles.push_back({ rest.index, Role::Scratch, rest.segment->size, {}, {} });
	}
	return tiles;
}

void locateContents(const Commands &commands, const View &program, const Section &text,
		    ProgramData &data)
{
	Section constants = commands.constants.value_or(Section{});
	const uint64_t constantsAddress =
		program.u64(descriptor::tile(data.generation, constantsTile));

	if (const Segment *own =
		    constantsAddress ? findWeights(commands, constantsAddress) : nullptr;
	    own && own->name != "__TEXT") {
		const uint64_t offset = constantsAddress - own->address;

		constants = { constantsAddress, own->fileSize - offset, own->fileOffset + offset };
	}
	if (program.u64(descriptor::tiles) != text.address ||
	    program.u64(descriptor::firstTask) != text.address ||
	    (constantsAddress && constants.size && constantsAddress != constants.address))
		fail(ENOEXEC, "damaged: tiles 0 and 1 are not the __text and __const sections");

	if (data.generation == Generation::H13) {
		data.taskCount = program.u32(descriptor::h13TaskCount);
		data.firstTaskSize =
			(uint64_t{ program.u32(descriptor::h13FirstTaskWords) } + 1) * 4;
	} else {
		data.taskCount = program.u32(descriptor::h14TaskCount);
	}
	data.tasksOffset = text.fileOffset;
	data.tasksSize = text.size;
	data.constants = { { 0, constants.size ? constants.fileOffset : 0, constants.size } };
	data.constantsSize = constants.size;
	data.checkContents();
	data.source->require(data.tasksOffset, data.tasksSize, "the tasks");
	data.source->require(data.constants[0].fileOffset, data.constantsSize, "the constants");
	data.source->require(0, commands.fileSize, "the __TEXT segment");
}

} // namespace

bool isHwx(const Source &source)
{
	return source.size() >= 4 &&
	       View(source.read(0, 4, "the header"), "the header").u32(header::magic) ==
		       magicNumber;
}

std::vector<WeightSegment> readHwx(ProgramData &data)
{
	const auto headerBytes = data.source->read(0, header::end, "the header");
	const View head(headerBytes, "the header");
	const uint32_t size = head.u32(header::commandsSize);

	data.format = Format::Hwx;
	data.generation = generationOf(head.u32(header::subtype));
	if (size > limits::loadCommandsSize)
		fail(E2BIG, "claims {} bytes of load commands, above the limit of {}", size,
		     limits::loadCommandsSize);

	const auto bytes = data.source->read(header::end, size, "the load commands");
	const Commands commands = readCommands(View(bytes, "the load commands"),
					       head.u32(header::commandCount), data.generation);
	if (!commands.program)
		fail(ENOEXEC, "damaged: it is marked for {} but has no such program descriptor",
		     toString(data.generation));
	if (!commands.text)
		fail(ENOEXEC, "damaged: it has no __text section");

	data.compiler = commands.compiler;
	locateContents(commands, *commands.program, *commands.text, data);
	data.tiles =
		joinTiles(commands, readTileTable(commands, *commands.program, data.generation));

	std::vector<WeightSegment> weights = readWeights(commands, *commands.program, data);
	data.finish();
	return weights;
}

} // namespace ane
