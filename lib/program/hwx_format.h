// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/program.h>

/// The layout of a .hwx file: 64-bit Mach-O with a magic of its own. Lower-case constants in the
/// inner namespaces are byte offsets.
namespace ane::hwx
{

constexpr uint32_t magicNumber = 0xbeefface;
constexpr uint32_t h13Subtype = 4;
constexpr uint32_t h14Subtype = 5;
constexpr std::string_view outputSuffix = "@output";

namespace header
{
constexpr size_t magic = 0;
constexpr size_t cpuType = 4;
constexpr size_t subtype = 8;
constexpr size_t fileType = 12;
constexpr size_t commandCount = 16;
constexpr size_t commandsSize = 20;
constexpr size_t flags = 24;
constexpr size_t end = 32;
} // namespace header

enum CommandKind : uint32_t {
	CommandDescriptor = 0x4,
	CommandOldBufferName = 0x6,
	CommandCompiler = 0x8,
	CommandSegment = 0x19,
	CommandBufferName = 0x40,
};

enum DescriptorKind : uint32_t {
	DescriptorH13Program = 1,
	DescriptorTensor = 3,
	DescriptorH14Program = 4,
};

/// A tensor's direction has the value of its segment's protection.
enum Protection : uint32_t {
	ProtectInput = 1,
	ProtectOutput = 2,
	ProtectScratch = 3,
	ProtectText = 5,
};

constexpr uint32_t typeInt8 = 2;
constexpr uint32_t typeUint8 = 3;
constexpr uint32_t typeHalf = 5;
constexpr size_t fixedNameSize = 16;

namespace command
{
constexpr size_t kind = 0;
constexpr size_t size = 4;
constexpr size_t body = 8;
} // namespace command

namespace segment
{
constexpr size_t name = 8;
constexpr size_t address = 24;
constexpr size_t size = 32;
constexpr size_t fileOffset = 40;
constexpr size_t fileSize = 48;
constexpr size_t maxProtection = 56;
constexpr size_t protection = 60;
constexpr size_t sectionCount = 64;
constexpr size_t flags = 68;
constexpr size_t sections = 72;
} // namespace segment

namespace section
{
constexpr size_t name = 0;
constexpr size_t segmentName = 16;
constexpr size_t address = 32;
constexpr size_t size = 40;
constexpr size_t fileOffset = 48;
constexpr size_t alignment = 52;
constexpr size_t flags = 64;
constexpr size_t end = 80;
} // namespace section

namespace buffer
{
constexpr size_t name = 8;
constexpr size_t address = 0x10;
constexpr size_t end = 0x18;
} // namespace buffer

namespace descriptor
{
constexpr size_t kind = 8;
constexpr size_t stateWords = 0xc;
constexpr size_t tiles = 0x10;
constexpr size_t firstTask = 0x810;
constexpr size_t h13FirstTaskWords = 0x818;
constexpr size_t h13TaskCount = 0x81c;
constexpr size_t h13Name = 0x83c;
constexpr size_t h14StreamWords = 0x824;
constexpr size_t h14TaskCount = 0x830;
constexpr size_t h14Name = 0x848;

constexpr size_t tile(Generation generation, unsigned index)
{
	return tiles + size_t{ index } * (generation == Generation::H13 ? 8 : 16);
}
} // namespace descriptor

namespace tensor
{
constexpr size_t direction = 0x14;
constexpr size_t networkName = 0x18;
constexpr size_t sourceName = 0x20;
constexpr size_t type = 0x24;
constexpr size_t shape = 0x28;
constexpr size_t depth = 0x38;
constexpr size_t strides = 0x50;
constexpr size_t batchSize = 0x70;
constexpr size_t bufferName = 0x7c;
constexpr size_t usedSize = 0x80;
} // namespace tensor

} // namespace ane::hwx
