// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/unique_fd.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace ane
{

/// Owns a mapping.
class Mapping
{
public:
	/// A file's, shared.
	Mapping(int fd, uint64_t offset, uint64_t size, bool writable);
	/// Private zeros.
	explicit Mapping(uint64_t size);
	Mapping(Mapping &&other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
	Mapping &operator=(Mapping &&other) noexcept;
	~Mapping();

	std::span<std::byte> bytes() const { return bytes_; }

	/// These put other memory of the same size at the same address. If there is no @p other or
	/// it won't move, the result is false and any access to the address faults.
	bool replaceWith(std::optional<Mapping> other) noexcept;
	void replaceWith(int fd, uint64_t offset);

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
