// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/export.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace ane
{

/// A file that appears whole or not at all. Until commit(), whatever was at the path is untouched.
/// A symbolic link is followed, and a device or a pipe is written in place.
class OutputFile
{
public:
	ANE_EXPORT explicit OutputFile(const std::string &path);
	ANE_EXPORT OutputFile(OutputFile &&other) noexcept;
	OutputFile(const OutputFile &) = delete;
	OutputFile &operator=(const OutputFile &) = delete;
	OutputFile &operator=(OutputFile &&) = delete;
	ANE_EXPORT ~OutputFile();

	ANE_EXPORT void write(std::span<const std::byte> bytes);
	/// False for what is written in place, which takes no writeAt().
	bool seekable() const { return !temporary_.empty(); }
	ANE_EXPORT void writeAt(uint64_t offset, std::span<const std::byte> bytes);
	ANE_EXPORT void commit();
	/// Replaces none of the files until all of them are on the disk.
	ANE_EXPORT static void commit(std::span<OutputFile> files);

private:
	void store();
	void publish();

	std::string path_;
	std::string target_;
	std::string temporary_;
	int fd_ = -1;
};

} // namespace ane
