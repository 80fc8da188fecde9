// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace ane
{

/// A file that appears whole or not at all. Until commit(), whatever was at the path is untouched.
/// A symbolic link is followed, and a device or a pipe is written in place.
class OutputFile
{
public:
	explicit OutputFile(const std::string &path);
	OutputFile(OutputFile &&other) noexcept;
	OutputFile(const OutputFile &) = delete;
	OutputFile &operator=(const OutputFile &) = delete;
	OutputFile &operator=(OutputFile &&) = delete;
	~OutputFile();

	void write(std::span<const std::byte> bytes);
	void commit();
	/// Replaces none of the files until all of them are on the disk.
	static void commit(std::span<OutputFile> files);

private:
	void store();
	void publish();

	std::string path_;
	std::string target_;
	std::string temporary_;
	int fd_ = -1;
};

} // namespace ane
