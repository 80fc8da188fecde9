// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>

namespace ane::model
{

struct Access {
	uint64_t time = 0;
	bool write = false;
	unsigned size = 0;
	uint64_t address = 0;
	/// The name of the block and the offset in it, which are the same on every chip.
	const char *block = "";
	uint64_t offset = 0;
	/// Empty while a read is under way.
	std::optional<uint64_t> value;
};

struct CloseFile {
	void operator()(std::FILE *file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// Creates or empties a file. Throws if it can't.
File createFile(const std::string &path);

/// Remembers the latest register accesses, and writes all of them to a file if there is one.
class Trace
{
public:
	explicit Trace(const std::string &path);

	void begin(const Access &access);
	void end(uint64_t value);

	std::string recent() const;
	void flush();

private:
	Access &latest() { return ring_[(count_ - 1) % ring_.size()]; }
	void store();

	std::array<Access, 48> ring_;
	uint64_t count_ = 0;
	File file_;
	bool stored_ = true;
};

} // namespace ane::model
