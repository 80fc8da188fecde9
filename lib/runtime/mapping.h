// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/unique_fd.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace ane
{

/// Owns a shared mapping of a file.
class Mapping
{
public:
	Mapping(int fd, uint64_t offset, uint64_t size, bool writable);
	Mapping(const Mapping &) = delete;
	Mapping &operator=(const Mapping &) = delete;
	~Mapping();

	std::span<std::byte> bytes() const { return bytes_; }

private:
	std::span<std::byte> bytes_;
};

UniqueFd duplicate(int fd);

/// A descriptor of our own for memory that somebody shares with us.
struct SharedMemory {
	explicit SharedMemory(int theirs);

	UniqueFd fd;
	uint64_t size = 0;
	bool writable = false;
};

} // namespace ane
