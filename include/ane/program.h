// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/error.h>
#include <ane/generation.h>
#include <ane/tensor.h>

#include <memory>

namespace ane
{

enum class Format {
	Hwx,
	Anec,
};

/// The values are those of the kernel's interface.
enum class Role : uint32_t {
	Input = 0,
	Output = 1,
	Scratch = 2,
};

/// A buffer that each job must bind.
struct Tile {
	/// The base register or slot, from 2 up.
	unsigned index = 0;
	Role role = Role::Scratch;
	/// Bytes to allocate: at least layout.size().
	uint64_t size = 0;
	/// The file's bytes, which may be anything: show it through printable(). An .anec file has
	/// no names, and gets input0, output0 and so on. Empty for scratch.
	std::string name;
	/// Meaningless for scratch.
	Layout layout;

	bool operator==(const Tile &) const = default;
};

/// A file that claims more than these, or than limits::tasks, is refused with E2BIG.
namespace limits
{
constexpr uint64_t tasksSize = 64ULL << 20;
constexpr uint64_t constantsSize = 2ULL << 30;
constexpr uint64_t tileSize = 2ULL << 30;
constexpr uint64_t allTilesSize = 8ULL << 30;
constexpr uint64_t loadCommandsSize = 16ULL << 20;
constexpr uint64_t nameSize = 4096;
} // namespace limits

struct LoadOptions {
	/// An .anec file counts buffer sizes in units of 2^tileShift bytes, and does not say which.
	/// From 1 to 20; or 0 for 14, unless the header only makes sense with 9.
	unsigned tileShift = 0;
};

/// A compiled network: immutable, cheap to copy and safe to share between threads.
///
/// The tasks and constants of a large file stay on disk until they are asked for, and the file
/// stays open. Errors: ENOEXEC for a malformed file or another chip's, E2BIG beyond the limits,
/// or the system's own.
class Program
{
public:
	/// Tells .hwx from .anec by content.
	ANE_EXPORT static Program read(const std::string &path, const LoadOptions &options = {});
	ANE_EXPORT static Program parse(std::vector<std::byte> bytes,
					const std::string &name = "program",
					const LoadOptions &options = {});

	/// What messages call the program: its path, already printable.
	ANE_EXPORT const std::string &name() const;
	ANE_EXPORT Format format() const;
	ANE_EXPORT Generation generation() const;
	/// Such as "zin_ane_compiler v5.4.1", or empty. The file's bytes, like Tile::name.
	ANE_EXPORT const std::string &compiler() const;
	/// The unit that an .anec file was read with; 14 for .hwx.
	ANE_EXPORT unsigned tileShift() const;

	/// In ascending tile order.
	ANE_EXPORT const std::vector<Tile> &inputs() const;
	ANE_EXPORT const std::vector<Tile> &outputs() const;
	/// Inputs, outputs and scratch, in the order to give to PROGRAM_CREATE.
	ANE_EXPORT const std::vector<Tile> &tiles() const;

	ANE_EXPORT uint32_t taskCount() const;
	/// SUBMIT's td_size. 0 for H14.
	ANE_EXPORT uint32_t firstTaskSize() const;
	/// SUBMIT's tsk_size.
	ANE_EXPORT uint32_t tasksSize() const;
	/// May be 0.
	ANE_EXPORT uint64_t constantsSize() const;
	/// Where SUBMIT wants the constants in buffer 0: tasksSize() rounded up to 16.
	uint64_t constantsOffset() const { return (uint64_t{ tasksSize() } + 15) & ~15ULL; }
	/// The room after that offset, at least constantsSize(): as an .anec header gives it, or
	/// else to the end of the last page.
	ANE_EXPORT uint64_t constantsCapacity() const;

	/// A fresh copy of the tasks.
	ANE_EXPORT std::vector<std::byte> tasks() const;
	/// These fill all of @p into, straight from the file, starting @p offset bytes in.
	ANE_EXPORT void readTasks(std::span<std::byte> into, uint64_t offset = 0) const;
	ANE_EXPORT void readConstants(std::span<std::byte> into, uint64_t offset = 0) const;

	/// Throws ENOEXEC, naming both families, unless the program is for @p device.
	ANE_EXPORT void requireGeneration(Generation device) const;

private:
	friend struct ProgramHandle;
	struct Data;
	explicit Program(std::shared_ptr<const Data> data);

	std::shared_ptr<const Data> data_;
};

/// Writes a .hwx file through an OutputFile, without holding the constants in memory.
ANE_EXPORT void writeHwx(const Program &program, const std::string &path);
ANE_EXPORT std::vector<std::byte> encodeHwx(const Program &program);

/// The same for a conventional .anec file: payload at 0x1000, outputs from tile 4 and then inputs,
/// with the tasks renumbered to match. Throws ENOEXEC for an H14 program.
ANE_EXPORT void writeAnec(const Program &program, const std::string &path);
ANE_EXPORT std::vector<std::byte> encodeAnec(const Program &program);

} // namespace ane
