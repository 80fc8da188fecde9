// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/error.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace ane::model::h14
{

/// The host broke the protocol. The firmware halts, as the real one does in an assertion.
class Violation : public Error
{
public:
	Violation(const char *hazard, const std::string &what)
		: Error(EPROTO, what), hazard_(hazard)
	{
	}

	const char *hazard() const { return hazard_; }

private:
	const char *hazard_;
};

/// A private copy of a little-endian structure, with fields at any alignment.
class Bytes
{
public:
	explicit Bytes(size_t size = 0) : data_(size) {}

	size_t size() const { return data_.size(); }
	std::span<std::byte> span() { return data_; }
	std::span<const std::byte> span() const { return data_; }
	bool operator==(const Bytes &) const = default;

	template <typename T>
	T get(size_t offset) const
	{
		T value;
		std::memcpy(&value, &data_[checked(offset, sizeof(T))], sizeof(T));
		return value;
	}

	template <typename T>
	Bytes &put(size_t offset, std::type_identity_t<T> value)
	{
		std::memcpy(&data_[checked(offset, sizeof(T))], &value, sizeof(T));
		return *this;
	}

	Bytes &place(size_t offset, std::span<const std::byte> part)
	{
		std::memcpy(&data_[checked(offset, part.size())], part.data(), part.size());
		return *this;
	}

	/// The offset of the first byte that differs, or of the end of the shorter.
	size_t firstDifference(const Bytes &other) const
	{
		size_t offset = 0;
		while (offset < size() && offset < other.size() &&
		       data_[offset] == other.data_[offset])
			offset++;
		return offset;
	}

private:
	size_t checked(size_t offset, size_t length) const
	{
		if (offset >= size() || length > size() - offset)
			throw Violation("F14",
					"a command or a section is too short for its fields");
		return offset;
	}

	std::vector<std::byte> data_;
};

} // namespace ane::model::h14
