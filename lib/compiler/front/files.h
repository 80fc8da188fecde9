// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/graph.h>

#include <string_view>

/// The files that an ONNX model is read from.
namespace ane::compiler::front
{

/// Bytes, and what keeps them alive.
struct Contents {
	std::span<const std::byte> bytes;
	std::shared_ptr<const void> owner;

	static Contents of(std::vector<std::byte> bytes);
	/// Maps a file, or reads a pipe. Errors don't name it.
	static Contents of(const std::string &path);
};

/// Throws ENOEXEC, saying what the file is, if it is something that people mistake for ONNX.
void refuseForeign(std::string_view head);

/// The files in a model's folder that hold its tensors.
class ExternalData
{
public:
	/// With an empty path there is no folder, and every location is refused.
	explicit ExternalData(std::string modelPath) : modelPath_(std::move(modelPath)) {}

	Contents read(const std::string &location, uint64_t offset, uint64_t size);

	std::vector<std::string> paths() const
	{
		std::vector<std::string> all;

		all.reserve(files_.size());
		for (const auto &file : files_)
			all.push_back(file.first);
		return all;
	}

private:
	struct File {
		Contents contents;
		uint64_t taken = 0;
	};

	std::string resolve(const std::string &location) const;

	std::string modelPath_;
	/// By real path.
	std::map<std::string, File> files_;
};

} // namespace ane::compiler::front
