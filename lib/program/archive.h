// SPDX-License-Identifier: GPL-2.0-only OR MIT
// ZIP archives whose members are stored as they are, through libzip.
#pragma once

#include "source.h"

#include <functional>

namespace ane::archive
{

/// Fills all of the span, starting at the offset.
using Reader = std::function<void(uint64_t offset, std::span<std::byte> into)>;
/// May go back over what it was given before.
using Writer = std::function<void(uint64_t offset, std::span<const std::byte> from)>;

struct NewMember {
	std::string name;
	uint64_t size;
	Reader read;
};

/// The same members always give the same bytes.
void write(std::span<const NewMember> members, const Writer &to);

struct Member {
	std::string name;
	/// Where its bytes lie in the archive.
	uint64_t offset;
	uint64_t size;
	uint32_t crc;
	/// Neither compressed nor encrypted. The offset of any other means nothing.
	bool stored;
};

/// In order of name. Throws ENOEXEC for a damaged archive, and E2BIG for more than @p most.
std::vector<Member> list(const Source &source, size_t most);

/// Carries a member's CRC over more bytes. It starts from 0.
uint32_t addToCrc(uint32_t crc, std::span<const std::byte> bytes);

} // namespace ane::archive
