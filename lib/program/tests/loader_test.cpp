// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/reference.h>
#include <ane/task.h>

#include "builder.h"
#include "helpers.h"
#include "hwx_format.h"
#include "source.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

namespace ane
{
namespace
{

using enum Generation;
using namespace hwx;

Program sample(const char *name = "add", Generation generation = H13)
{
	return reference::make(generation, name).program;
}

/// A file to damage.
struct File {
	uint32_t at(size_t offset) const { return View(bytes, "the file").u32(offset); }

	File &set(size_t offset, uint64_t value, size_t size = 4)
	{
		std::memcpy(&bytes.at(offset), &value, size);
		return *this;
	}

	/// The @p nth load command of a kind whose first word is @p first, if that is given.
	size_t find(uint32_t kind, std::optional<uint32_t> first = {}, unsigned nth = 0) const
	{
		size_t offset = header::end;

		while (at(offset) != kind || first.value_or(at(offset + 8)) != at(offset + 8) ||
		       nth--)
			offset += at(offset + command::size);
		return offset;
	}

	size_t program() const { return find(CommandDescriptor); }
	size_t tensor(unsigned nth = 0) const
	{
		return find(CommandDescriptor, DescriptorTensor, nth);
	}
	size_t text() const { return find(CommandSegment, View(bytesOf("__TE"), "").u32(0)); }
	/// The first after __PAGEZERO.
	size_t buffer() const { return find(CommandSegment, {}, 1); }

	Program load(const LoadOptions &options = {}) const
	{
		return Program::parse(bytes, "p", options);
	}

	Bytes bytes;
};

File hwxFile(const Program &program = sample())
{
	return { encodeHwx(program) };
}

File anecFile(const Program &program = sample())
{
	return { encodeAnec(program) };
}

std::vector<unsigned> indices(const std::vector<Tile> &tiles)
{
	std::vector<unsigned> found;

	found.reserve(tiles.size());
	for (const Tile &tile : tiles)
		found.push_back(tile.index);
	return found;
}

using Indices = std::vector<unsigned>;

TEST(Hwx, DescribesWhatTheKernelNeeds)
{
	const Program program = hwxFile(sample("concat")).load();

	EXPECT_EQ(program.format(), Format::Hwx);
	EXPECT_EQ(program.generation(), H13);
	EXPECT_EQ(program.compiler(), "ane builder");
	EXPECT_EQ(program.taskCount(), 2U);
	EXPECT_EQ(program.firstTaskSize(), 0x274U);
	EXPECT_EQ(program.tasksSize(), 0x574U);
	EXPECT_EQ(program.constantsOffset(), 0x580U);
	EXPECT_EQ(program.constantsSize(), 0x4000U);
	EXPECT_EQ(program.constantsCapacity(), 0x8000U - 0x580);
	EXPECT_EQ(program.outputs(), (std::vector<Tile>{ { 4, Role::Output, 65 * 0x4000, "output0",
							   Layout::padded({ 1, 16400, 1, 1 }) } }));
}

TEST(Hwx, InputsGoByTileAndTheKernelsListByTheFile)
{
	ProgramParts parts(sample("add", H14));

	std::swap(parts.tiles[0], parts.tiles[1]);
	parts.tiles.push_back({ 3, Role::Scratch, 0x8000, {}, {} });

	const Program program = hwxFile(parts.assemble("p")).load();
	EXPECT_EQ(indices(program.inputs()), (Indices{ 4, 6 }));
	EXPECT_EQ(indices(program.outputs()), Indices{ 5 });
	EXPECT_EQ(program.tiles(), parts.tiles);
	EXPECT_EQ(program.firstTaskSize(), 0U);
}

TEST(Hwx, TensorsAreJoinedToTilesByName)
{
	File file = hwxFile(sample("concat"));
	const size_t five = file.program() + descriptor::tile(H13, 5);
	const uint32_t address = file.at(five);

	file.set(five, file.at(five + 8)).set(five + 8, address);
	EXPECT_EQ(file.load().inputs()[0].name, "input1");
	EXPECT_EQ(file.load().inputs()[0].layout.shape.c, 16384U);
}

TEST(Hwx, ReadsOldNameCommandsAndSkipsUnknownOnes)
{
	File file = hwxFile();

	file.set(file.find(CommandBufferName), CommandOldBufferName);
	file.set(file.find(CommandCompiler), 0x31);
	EXPECT_EQ(file.load().tiles(), sample().tiles());
	EXPECT_EQ(file.load().compiler(), "");
}

TEST(Hwx, OtherChipsAreRefusedByName)
{
	EXPECT_ERROR(ENOEXEC, "p: compiled for M3 (H15)", hwxFile().set(header::subtype, 6).load());
	EXPECT_ERROR(ENOEXEC, "A13 (H12)", hwxFile().set(header::subtype, 3).load());
	EXPECT_ERROR(ENOEXEC, "unknown chip (CPU subtype 99)",
		     hwxFile().set(header::subtype, 99).load());
	EXPECT_ERROR(ENOEXEC, "marked for M2 (H14)", hwxFile().set(header::subtype, 5).load());
	EXPECT_ERROR(ENOEXEC, "add: compiled for M2 (H14), but this is an M1 (H13)",
		     sample("add", H14).requireGeneration(H13));
}

TEST(Hwx, DamageIsNamed)
{
	const File good = hwxFile();
	const size_t tile5 = good.program() + descriptor::tile(H13, 5);
	const std::vector<std::tuple<size_t, uint32_t, const char *>> cases{
		{ header::end + command::size, 0, "load command 0 claims 0 bytes" },
		{ header::end + command::size, 0xffffff, "outside the load commands" },
		{ header::commandCount, 1000, "outside the load commands" },
		{ good.text() + segment::sectionCount, 1000, "outside a load command" },
		{ good.text() + segment::name, 0, "no __text" },
		{ good.tensor() + tensor::type, 6, "element type 6" },
		{ good.tensor() + tensor::direction, 3, "neither an input nor an output" },
		{ good.tensor() + tensor::depth, 2, "depth" },
		{ good.tensor() + tensor::shape + 4, 0, "shape 1x0x1x1" },
		{ good.tensor() + tensor::shape + 12, 33, "can't hold" },
		{ good.tensor() + tensor::shape, 5, "needs 20480 bytes, but its buffer has 16384" },
		{ good.tensor() + tensor::bufferName, 0xffff, "outside a tensor descriptor" },
		{ good.tensor() + descriptor::kind, 9, "has no tensor descriptor" },
		{ good.tensor() + descriptor::kind, DescriptorH13Program, "several programs" },
		{ good.buffer() + segment::fileSize, 1, "is in no tile" },
		{ tile5, 0, "'input0' is in no tile" },
		{ tile5, 0x1234, "where no segment starts" },
		{ tile5, good.at(tile5 + 8), "shares its buffer" },
		{ good.program() + descriptor::firstTask, 0, "tiles 0 and 1" },
		{ good.program() + descriptor::h13TaskCount, 0, "has no tasks" },
		{ good.program() + descriptor::h13TaskCount, 2, "task 1 of 2 is missing" },
		{ good.program() + descriptor::h13FirstTaskWords, 0x9d,
		  "first task has 632 bytes" },
		{ good.program() + descriptor::h13FirstTaskWords, 0x9b,
		  "task 0 has a record at word 149" },
		{ good.program() + descriptor::h13FirstTaskWords, 3, "too few for its header" },
	};

	for (const auto &[offset, value, words] : cases) {
		const File bad = File(good).set(offset, value);

		EXPECT_ERROR(ENOEXEC, words, bad.load()) << words;
	}
	EXPECT_ERROR(ENOEXEC, "uses tile 40",
		     File(good).set(tile5, 0).set(tile5 + 35 * 8, good.at(tile5)).load());
}

TEST(Loader, ClaimsBeyondTheLimitsAreRefused)
{
	const File good = hwxFile();
	const size_t text = good.text() + segment::sections + section::size;

	for (const size_t offset :
	     { header::commandsSize, good.program() + descriptor::h13TaskCount, text,
	       text + section::end, good.buffer() + segment::size })
		EXPECT_ERROR(E2BIG, "above the limit", File(good).set(offset, 0xfffffff0).load())
			<< offset;
	// The task count, the sizes of tiles 0 and 4, and a dimension.
	for (const size_t offset : { 0xc, 0x28, 0x38, 0x168 })
		EXPECT_ERROR(E2BIG, "above the limit", anecFile().set(offset, 0xfffffff0).load())
			<< offset;

	ProgramParts parts(sample());
	for (unsigned tile = 7; tile < 11; tile++)
		parts.tiles.push_back({ tile, Role::Scratch, limits::tileSize, {}, {} });
	EXPECT_ERROR(E2BIG, "bytes of buffers", parts.assemble("p"));
}

TEST(Loader, EveryTruncationIsNamed)
{
	for (const File &file : { hwxFile(), hwxFile(sample("matmul", H14)), anecFile() }) {
		for (size_t size = 1; size < file.bytes.size(); size += size < 64 ? 1 : size / 32)
			EXPECT_ERROR(ENOEXEC, "p: truncated",
				     Program::parse({ file.bytes.data(), &file.bytes[size] }, "p"))
				<< size;
		for (const ptrdiff_t lost : { 1, 0x800 })
			EXPECT_ERROR(ENOEXEC, "p: truncated",
				     Program::parse({ file.bytes.begin(), file.bytes.end() - lost },
						    "p"));
	}
}

TEST(Loader, AnAllZeroTaskIsNamed)
{
	for (const Generation generation : { H13, H14 }) {
		ProgramParts parts(reference::longChain(generation, 3).program);

		std::ranges::fill(parts.chain.words(1), 0);
		EXPECT_ERROR(ENOEXEC, "p: task 1 of 3 is all zeros",
			     hwxFile(parts.assemble("p")).load());
	}

	File file = anecFile();
	std::fill_n(&file.bytes[0x1000], 0x274, std::byte{});
	EXPECT_ERROR(ENOEXEC, "p: task 0 of 1 is all zeros", file.load());
}

TEST(Loader, AChainThatLeavesItsTasksIsRefused)
{
	const auto load = [](Field field, uint32_t value) {
		ProgramParts parts(sample("concat"));

		parts.chain.patch(0, field, value);
		hwxFile(parts.assemble("p")).load();
	};

	EXPECT_ERROR(ENOEXEC, "runs past", load(Field::NextPointer, 0xfffffffc));
	EXPECT_ERROR(ENOEXEC, "runs past", load(Field::NextSize, 0x9d));
	EXPECT_ERROR(ENOEXEC, "outside tile 0", load(Field::NextTile, 4));
	EXPECT_ERROR(ENOEXEC, "unaligned", load(Field::NextPointer, 0x2ff));
}

TEST(Loader, WhatIsNoProgramIsNamed)
{
	const Folder folder;

	EXPECT_ERROR(ENOEXEC, "empty", Program::parse({}));
	EXPECT_ERROR(ENOEXEC, "not a .hwx or .anec", Program::parse(Bytes(0x5000)));
	EXPECT_ERROR(ENOEXEC, "not a .hwx or .anec",
		     Program::parse(Bytes(0x5000, std::byte{ 'x' })));
	EXPECT_ERROR(ENOEXEC, "is a .npy array", Program::parse(bytesOf("\x93NUMPY")));
	EXPECT_ERROR(ENOENT, "\\x1b: No such file", Program::read(folder / "\x1b"));
	EXPECT_ERROR(EISDIR, "directory", Program::read(folder / "."));
	EXPECT_ERROR(EINVAL, "is a device", Program::read("/dev/zero"));
}

TEST(Loader, ReadsMemoryFilesAndPipes)
{
	const Bytes bytes = hwxFile().bytes;
	const int memory = memfd_create("program", 0);
	std::array<int, 2> ends{};

	ASSERT_EQ(pipe(ends.data()), 0);
	for (const int fd : { memory, ends[1] })
		ASSERT_EQ(write(fd, bytes.data(), bytes.size()), std::ssize(bytes));
	close(ends[1]);
	for (const int fd : { memory, ends[0] }) {
		const Program program = Program::read("/proc/self/fd/" + std::to_string(fd));

		close(fd);
		EXPECT_EQ(program.tasks(), sample().tasks());
	}
}

TEST(Loader, ALargeProgramStaysInItsFile)
{
	const auto heap = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
	const Folder folder;
	ProgramParts parts(reference::longChain(H13, 4000).program);

	parts.constants = Bytes(8 << 20, std::byte{ 7 });
	parts.constants.back() = std::byte{ 9 };
	writeHwx(parts.assemble("p"), folder / "large.hwx");

	const size_t before = heap();
	const Program program = Program::read(folder / "large.hwx");
	EXPECT_LT(heap(), before + 0x10000);

	Bytes end(2);
	std::filesystem::rename(folder / "large.hwx", folder / "moved.hwx");
	program.readConstants(end, program.constantsSize() - 2);
	EXPECT_EQ(end, bytesOf("\7\11"));
	EXPECT_ERROR(EINVAL, "outside", program.readConstants(end, program.constantsSize() - 1));
	EXPECT_ERROR(EINVAL, "outside", program.readTasks(end, ~0ULL));

	std::filesystem::resize_file(folder / "moved.hwx", 4 << 20);
	EXPECT_ERROR(ESTALE, "large.hwx: the file changed", program.readConstants(end));
}

/// Laid out as newer compilers do: a small input in tile 4, and a large output in tile 5.
ProgramParts inputFirst()
{
	const builder::Convolution plan{ { 1, 16, 1, 1 }, { 1, 512, 1, 1 }, 4, 5 };
	Task task = builder::convolution(H13, plan);
	ProgramParts parts(H13);

	builder::addCoefficients(task, { std::vector<Half>(size_t{ 16 } * 512), {}, {} },
				 parts.constants);
	parts.chain.append(task.bind(Port::Source1, 4).bind(Port::Destination, 5));
	parts.addTensor(4, Role::Input, "x", plan.input)
		.addTensor(5, Role::Output, "y", plan.output);
	return parts;
}

TEST(Anec, ConversionFollowsTheConvention)
{
	const File file = anecFile(inputFirst().assemble("p"));
	const View view(file.bytes, "the file");

	EXPECT_EQ(file.bytes.size(), 0x1000U + 0x4280);
	EXPECT_EQ(view.u64(0x00), 0x4280U);
	EXPECT_EQ(view.u64(0x08), 1ULL << 32 | 0x274);
	EXPECT_EQ(view.u64(0x10), 0x274U);
	EXPECT_EQ(view.u64(0x18), 0x4000U);
	EXPECT_EQ(view.u64(0x20), 1ULL << 32 | 1);
	EXPECT_EQ((Indices{ file.at(0x28), file.at(0x2c), file.at(0x38), file.at(0x3c) }),
		  (Indices{ 2, 0, 2, 1 }));
	EXPECT_EQ(view.u64(0xa8 + 4 * 48 + 8), 512U);
	EXPECT_EQ(view.u64(0xa8 + 5 * 48 + 8), 16U);
	EXPECT_EQ(file.at(0x1000 + 8 * 4) & 0x3ffff, 0x24025U);
}

TEST(Anec, ConversionRenumbersCoefficientsInEveryTaskAndKeepsScratch)
{
	ProgramParts parts = inputFirst();
	Task task = builder::bypass(H13, { 1, 16, 1, 1 }, 0);

	parts.tiles.push_back({ 9, Role::Scratch, 1, {}, {} });
	parts.chain.append(
		task.bind(Port::Source1, 3).bind(Port::Destination, 9).bind(Port::Coefficients, 4));

	const Program program = anecFile(parts.assemble("p")).load();
	task.load(Chain(program).words(1));
	EXPECT_EQ(task.tile(Port::Source1), 3U);
	EXPECT_EQ(task.tile(Port::Destination), 9U);
	EXPECT_EQ(task.tile(Port::Coefficients), 5U);
	EXPECT_EQ(program.tiles().back(), (Tile{ 9, Role::Scratch, 0x4000, {}, {} }));
}

TEST(Anec, ConversionAlwaysLeavesSomeConstantsAndRefusesH14)
{
	EXPECT_GT(anecFile(reference::longChain(H13, 1, 0).program).load().constantsSize(), 0U);
	EXPECT_ERROR(ENOEXEC, "only M1", encodeAnec(sample("add", H14)));
}

TEST(Anec, ThePayloadMayStartAt0x800)
{
	File file = anecFile();

	file.bytes.erase(file.bytes.begin() + 0x800, file.bytes.begin() + 0x1000);
	EXPECT_EQ(file.load().tasks(), sample().tasks());
	file.bytes.resize(file.bytes.size() + 0x801);
	EXPECT_ERROR(ENOEXEC, "1 bytes follow", file.load());
}

TEST(Anec, DirectionsComeFromTheTasks)
{
	const Program program = anecFile().set(0x1000 + 8 * 4, 0x26964).load();

	EXPECT_EQ(indices(program.inputs()), (Indices{ 4, 5 }));
	EXPECT_EQ(indices(program.outputs()), Indices{ 6 });
	EXPECT_EQ(program.outputs()[0].name, "output0");
	EXPECT_ERROR(ENOEXEC, "describes 3 tensors", anecFile().set(0x20, 7).load());
}

TEST(Anec, ShapesThatTheOldConverterMisplacedFollowTheirTensors)
{
	const Program original = inputFirst().assemble("p");
	File file = anecFile(original);

	std::ranges::copy(original.tasks(), &file.bytes[0x1000]);
	EXPECT_EQ(file.load().inputs()[0].index, 4U);
	EXPECT_EQ(file.load().inputs()[0].layout, original.inputs()[0].layout);
	EXPECT_EQ(file.load().outputs()[0].size, original.outputs()[0].size);

	// Once the header lists each shape under its true tile, it is believed.
	std::swap_ranges(&file.bytes[0x38], &file.bytes[0x3c], &file.bytes[0x3c]);
	std::swap_ranges(&file.bytes[0x168], &file.bytes[0x198], &file.bytes[0x198]);
	EXPECT_EQ(file.load().inputs()[0].layout, original.inputs()[0].layout);

	EXPECT_ERROR(ENOEXEC, "can't be trusted", file.set(0x170, 15).load());
}

TEST(Anec, TheTileShiftIsGivenOrEvident)
{
	File file = anecFile();

	EXPECT_EQ(file.load().tileShift(), 14U);
	EXPECT_EQ(file.load({ 15 }).inputs()[0].size, 0x8000U);
	EXPECT_ERROR(ENOEXEC, "tile shift is not 9", file.load({ 9 }));
	EXPECT_ERROR(EINVAL, "from 1 to 20", file.load({ 21 }));

	file.set(0x28, 34).set(0x38, 8).set(0x3c, 8);
	EXPECT_EQ(file.load().tileShift(), 14U);
	EXPECT_EQ(file.load().constantsCapacity(), 34U * 0x4000 - 0x280);
	file.set(0x40, 8);
	EXPECT_EQ(file.load().tileShift(), 9U);
	EXPECT_EQ(file.load().inputs()[0].size, 0x1000U);
}

} // namespace
} // namespace ane
