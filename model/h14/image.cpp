// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "image.h"

#include <algorithm>

#include <fmt/format.h>

namespace ane::model::h14
{

namespace
{

constexpr uint32_t segmentsInFile = 0x4000;
constexpr uint32_t dataSize = 0x438000;
constexpr uint32_t dataFileSize = 0x3e8000;
constexpr uint32_t dataBase = 0x423c;
constexpr uint64_t unpatchedGuard = 0xaff;
constexpr std::string_view signature = "Synthetic ANE firmware for tests. It holds no code.";

struct Tunable {
	uint32_t offset;
	uint64_t mask;
	uint64_t t6021;
	uint64_t t6020;
	uint64_t t8112;
};

constexpr uint64_t bit52 = 1ULL << 52;
constexpr uint32_t t602xOnly = 0x150010;
constexpr uint32_t widerOnT8112 = 0x140020;
constexpr uint64_t t8112ExtraMask = 0x4000000000080000;

constexpr std::array<Tunable, 24> tunables = { {
	{ t602xOnly, 0x3f, 0x10, 0x10, 0 },
	{ 0x051c08, bit(28), bit(28), bit(28), bit(28) },
	{ 0x051c18, bit52, bit52, bit52, bit52 },
	{ widerOnT8112, 0xf00000, 0x700000, 0x700000, 0x4000000000780000 },
	{ 0x140120, 0x2eff, 0x2b1, 0x2b1, 0x2b1 },
	{ 0x140130, 0x3fff, 0x18, 0x18, 0x18 },
	{ 0x140138, 0x7fff, 0x64, 0x64, 0x64 },
	{ 0x140140, 0x3fff, 0x2f, 0x18, 0x18 },
	{ 0x140148, 0x7fff, 0xc8, 0x64, 0x64 },
	{ 0x140150, 0x3fff, 0x4f, 0x20, 0x20 },
	{ 0x140158, 0x7fff, 0x14e, 0x86, 0x86 },
	{ 0x140160, 0x3fff, 0x4f, 0x4f, 0x28 },
	{ 0x140168, 0x7fff, 0x14e, 0x14e, 0xa7 },
	{ 0x140170, 0x3fff, 0x18, 0x8, 0x10 },
	{ 0x140178, 0x7fff, 0x64, 0x22, 0x43 },
	{ 0x140180, 0x3fff, 0x28, 0x8, 0x10 },
	{ 0x140188, 0x7fff, 0xa7, 0x22, 0x43 },
	{ 0x140190, 0x3fff, 0x28, 0x18, 0x18 },
	{ 0x140198, 0x7fff, 0xa7, 0x64, 0x64 },
	{ 0x1401a0, 0x3fff, 0x4f, 0x18, 0x28 },
	{ 0x1401a8, 0x7fff, 0x14e, 0x64, 0xa7 },
	{ 0x145010, 0x8000c, 0xc, 0xc, 0x8000c },
	{ 0x14a008, 0xff0ffff, 0x2520, 0x2520, 0x2520 },
	{ 0x14a010, 0xff0ffff, 0x2002520, 0x1002520, 0x3002520 },
} };

constexpr size_t tunableSize = 20;
constexpr uint32_t tunableRoom = 0x24;

/// The values that the host patches. The defaults are those in the file.
struct Values {
	uint64_t dataBase = 0;
	uint64_t stackGuard = unpatchedGuard;
	uint32_t soc = ~0U;
	uint32_t revision = ~0U;
	uint64_t core = 0;
	uint64_t wrapper = 0;
	Bytes tunables;
};

struct Patch {
	const char *name;
	uint32_t offset;
	Bytes bytes;
};

template <typename T>
Bytes record(uint32_t tag, T value)
{
	Bytes bytes(8 + sizeof(T));
	bytes.put<uint32_t>(0, tag).put<uint32_t>(4, sizeof(T)).template put<T>(8, value);
	return bytes;
}

std::vector<Patch> patches(const Image &image, const Values &values)
{
	return {
		{ "data base", dataBase, Bytes(8).put<uint64_t>(0, values.dataBase) },
		{ "stack guard", image.stackGuard, record(0x53544b47, values.stackGuard) },
		{ "SoC", image.socRecord, record(0x534f435f, values.soc) },
		{ "revision", image.socRecord + 12, record(0x534f4352, values.revision) },
		{ "core address", image.socRecord + 24, record(0x43704164, values.core) },
		{ "wrapper address", image.socRecord + 40, record(0x57724164, values.wrapper) },
		{ "tunables block", image.tunables, values.tunables },
	};
}

Bytes tunablesBlock(size_t count, size_t room, uint32_t key)
{
	Bytes block(8 + room * tunableSize);
	block.put<uint32_t>(0, 0x0301 | tunableRoom << 16 | static_cast<uint32_t>(count) << 24);
	block.put<uint32_t>(4, key);
	return block;
}

Bytes tunablesFor(const Soc &soc, uint32_t revision)
{
	const bool t8112 = soc.isT8112();
	const size_t count = tunables.size() - t8112;
	Bytes block = tunablesBlock(count, count, revision >= 0x10 ? 0x10 : 0);
	size_t at = 8;

	for (const Tunable &tunable : tunables) {
		if (t8112 && tunable.offset == t602xOnly)
			continue;

		const uint64_t extra = t8112 && tunable.offset == widerOnT8112 ? t8112ExtraMask : 0;
		const uint64_t t602x = soc.id == 0x6020 ? tunable.t6020 : tunable.t6021;
		block.put<uint32_t>(at, tunable.offset);
		block.put<uint64_t>(at + 4, tunable.mask | extra);
		block.put<uint64_t>(at + 12, t8112 ? tunable.t8112 : t602x);
		at += tunableSize;
	}
	return block;
}

/// Both segments of the synthetic image. No two words are alike, so a misplaced copy shows.
Bytes syntheticSegments(const Image &image)
{
	Bytes segments(image.textSize + dataFileSize);
	for (uint32_t offset = 0; offset < segments.size(); offset += 4)
		segments.put<uint32_t>(offset, 0x5a000000 | offset);

	segments.place(0, std::as_bytes(std::span(signature)));
	for (const Patch &patch :
	     patches(image, { .tunables = tunablesBlock(0, tunableRoom, ~0U) }))
		segments.place(patch.offset, patch.bytes.span());
	return segments;
}

Bytes segmentCommand(std::string_view name, uint64_t address, uint64_t size, uint64_t fileSize,
		     uint32_t protection)
{
	Bytes command(72);
	command.put<uint32_t>(0, 0x19).put<uint32_t>(4, 72).place(8,
								  std::as_bytes(std::span(name)));
	command.put<uint64_t>(24, address).put<uint64_t>(32, size);
	command.put<uint64_t>(40, address + segmentsInFile).put<uint64_t>(48, fileSize);
	command.put<uint32_t>(56, protection).put<uint32_t>(60, protection);
	return command;
}

bool hasZeroByte(uint64_t value)
{
	const auto bytes = std::as_bytes(std::span(&value, 1));
	return std::ranges::find(bytes, std::byte{}) != bytes.end();
}

} // namespace

const Image &Image::of(const Soc &soc)
{
	static constexpr Image selene = {
		.fileName = "t602x_ane0_fw_selene_rc4x.macho",
		.fileSize = 0x4c5b28,
		.textSize = 0xc4000,
		.stackGuard = 0xca848,
		.socRecord = 0xca9b3,
		.tunables = 0xdcd78,
	};
	static constexpr Image bia = {
		.fileName = "h14_ane_fw_bia_j4xx.macho",
		.fileSize = 0x4b5b38,
		.textSize = 0xb4000,
		.stackGuard = 0xba688,
		.socRecord = 0xba7f3,
		.tunables = 0xccbb8,
	};
	return soc.isT8112() ? bia : selene;
}

Bytes Image::synthesize() const
{
	constexpr uint32_t commandsSize = 0x960;
	constexpr std::array<uint32_t, 8> header = { 0xfeedfacf, 0x0100000c,   0, 5,
						     5,          commandsSize, 1, 0 };
	// An empty symbol table, a UUID of zeros, and a thread state whose PC is 0.
	constexpr std::array<uint32_t, 16> others = {
		0x2, 24, 0, 0, 0, 0, 0x1b, 24, 0, 0, 0, 0, 0x5, commandsSize - 192, 6, 68,
	};

	Bytes file(fileSize);
	file.place(0, std::as_bytes(std::span(header)));
	file.place(32, segmentCommand("__TEXT", 0, textSize, textSize, 5).span());
	file.place(104, segmentCommand("__DATA", textSize, dataSize, dataFileSize, 3).span());
	file.place(176, std::as_bytes(std::span(others)));
	file.place(segmentsInFile, syntheticSegments(*this).span());
	return file;
}

void checkStagedImage(const Bytes &staged, const Soc &soc, uint64_t entry, uint32_t fuses)
{
	const Image &image = Image::of(soc);
	const auto guard = staged.get<uint64_t>(image.stackGuard + 8);

	if (staged.get<uint64_t>(image.textSize) == usedImageMark)
		throw Violation("F6", "the firmware's buffer was not rebuilt since it last ran");
	if (guard == unpatchedGuard || !guard || !hasZeroByte(guard))
		throw Violation("F6", "the firmware's stack guard is not random with a zero byte");

	// Of Apple's own image, only the patches and the zeros after it are known.
	Bytes expected(Image::bufferSize);
	if (std::ranges::equal(staged.span().first(signature.size()),
			       std::as_bytes(std::span(signature))))
		expected.place(0, syntheticSegments(image).span());
	else
		expected.place(0, staged.span().first(image.textSize + dataFileSize));

	const uint32_t t602xRevision = soc.id == 0x6020 ? 0x01 : 0x11;
	const uint32_t revision = soc.isT8112() ? fuses : t602xRevision;
	const Values values = {
		.dataBase = entry + image.textSize,
		.stackGuard = guard,
		.soc = soc.id,
		.revision = revision,
		.core = soc.aperture + 0x1000000,
		.wrapper = soc.aperture + 0x1400000,
		.tunables = tunablesFor(soc, revision),
	};
	const std::vector<Patch> all = patches(image, values);
	for (const Patch &patch : all)
		expected.place(patch.offset, patch.bytes.span());

	const size_t offset = staged.firstDifference(expected);
	if (offset == Image::bufferSize)
		return;

	const auto patch = std::ranges::find_if(all, [&](const Patch &candidate) {
		return Range{ candidate.offset, candidate.bytes.size() }.contains(offset);
	});
	throw Violation("F6", fmt::format("the firmware's {} is wrong at offset {:#x}",
					  patch == all.end() ? "copy" : patch->name, offset));
}

} // namespace ane::model::h14
