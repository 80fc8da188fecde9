// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "support.h"

#include <cstring>
#include <ctime>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace ane
{

/// The bytes of an input file. Errors don't name the file: callers add that.
class Source
{
public:
	explicit Source(std::vector<std::byte> bytes);
	/// A small file or a pipe is read at once, and holds no descriptor.
	explicit Source(const std::string &path);
	/// A part of another.
	Source(std::shared_ptr<const Source> whole, uint64_t offset, uint64_t size);
	Source(const Source &) = delete;
	Source &operator=(const Source &) = delete;

	uint64_t size() const { return size_; }

	/// Throws ENOEXEC, saying that the file is truncated within @p what, unless it has the
	/// range.
	void require(uint64_t offset, uint64_t size, std::string_view what) const;

	void read(uint64_t offset, std::span<std::byte> into, std::string_view what) const;
	/// Checks the range before it allocates.
	std::vector<std::byte> read(uint64_t offset, uint64_t size, std::string_view what) const;

private:
	struct Close {
		void operator()(std::FILE *file) const { std::fclose(file); }
	};

	void readPipe();

	std::unique_ptr<std::FILE, Close> file_;
	std::timespec modified_{};
	std::vector<std::byte> bytes_;
	std::shared_ptr<const Source> whole_;
	uint64_t offset_ = 0;
	uint64_t size_ = 0;
};

/// Bounds-checked access to a piece of a file. @p what names the piece in errors.
class View
{
public:
	static constexpr uint64_t longestString = 4096;

	View(std::span<const std::byte> bytes, std::string_view what) : bytes_(bytes), what_(what)
	{
	}

	size_t size() const { return bytes_.size(); }

	View slice(uint64_t offset, uint64_t size, std::string_view what) const;

	uint32_t u32(uint64_t offset) const { return get<uint32_t>(offset); }
	uint64_t u64(uint64_t offset) const { return get<uint64_t>(offset); }

	/// Up to the first NUL, or all @p size bytes.
	std::string_view text(uint64_t offset, uint64_t size) const;
	/// A string that must end within the view.
	std::string_view string(uint64_t offset) const;

private:
	template <typename Value>
	Value get(uint64_t offset) const
	{
		Value value{};

		std::memcpy(&value, slice(offset, sizeof(value), what_).bytes_.data(),
			    sizeof(value));
		return value;
	}

	std::span<const std::byte> bytes_;
	std::string_view what_;
};

/// A piece of a file being written. It starts as zeros and grows to hold what is put in it.
class Draft
{
public:
	explicit Draft(size_t size = 0) : bytes_(size) {}

	size_t size() const { return bytes_.size(); }
	std::span<const std::byte> bytes() const { return bytes_; }

	void put(size_t offset, std::span<const std::byte> bytes);
	void u32(size_t offset, uint64_t value) { number(offset, value, sizeof(uint32_t)); }
	void u64(size_t offset, uint64_t value) { number(offset, value, sizeof(uint64_t)); }
	void text(size_t offset, std::string_view text) { put(offset, as_bytes(std::span(text))); }
	/// Adds the text and a NUL at the end, and returns their offset.
	size_t addString(std::string_view string);
	void align(size_t unit) { bytes_.resize(roundUp(size(), unit)); }

private:
	void number(size_t offset, uint64_t value, size_t size)
	{
		put(offset, as_bytes(std::span(&value, 1)).first(size));
	}

	std::vector<std::byte> bytes_;
};

} // namespace ane
