// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "backend.h"

#include <ane/text.h>

#include <fmt/core.h>

#include <cerrno>

namespace ane
{

using Access = Buffer::Impl::Access;

Tensor::Tensor(const Program &program, const Tile &tile, Buffer buffer)
	: program_(&program), tile_(&tile), buffer_(std::move(buffer))
{
}

std::string Tensor::describe() const
{
	return fmt::format("{}: {} '{}'", program_->name(),
			   tile_->role == Role::Input ? "input" : "output", printable(name()));
}

void Tensor::requireElements(size_t count) const
{
	if (count != shape().elements())
		throw Error(EINVAL,
			    fmt::format("{} is {}, which is {} values and not {}", describe(),
					toString(shape()), shape().elements(), count));
}

template <typename T, typename... Mode>
void Tensor::packFrom(std::span<const T> values, Mode... mode)
{
	requireElements(values.size());
	if (!buffer_.writable())
		throw Error(EACCES, describe() + " is bound to a buffer that was shared read-only");
	const Buffer::Impl::CpuAccess access(buffer_.impl(), Access::Write);
	pack(layout(), values, bytes(), mode...);
}

template <typename T>
void Tensor::unpackTo(std::span<T> values) const
{
	requireElements(values.size());
	const Buffer::Impl::CpuAccess access(buffer_.impl(), Access::Read);
	unpack(layout(), bytes(), values);
}

void Tensor::write(std::span<const Half> values)
{
	packFrom(values);
}

void Tensor::write(std::span<const float> values)
{
	packFrom(values);
}

void Tensor::write(std::span<const Half> values, Values mode)
{
	packFrom(values, mode);
}

void Tensor::writeExactly(std::span<const double> integers)
{
	std::vector<Half> halves;

	requireElements(integers.size());
	try {
		halves = exactHalves(shape(), integers);
	} catch (const Error &error) {
		throw Error(error.code(), describe() + ": " + error.what());
	}
	write(halves);
}

void Tensor::write(const Array &array)
{
	if (array.shape != shape())
		throw Error(EINVAL, fmt::format("{} is {}, but was given {}", describe(),
						toString(shape()), toString(array.shape)));
	packFrom<Half>(array.values);
}

void Tensor::read(std::span<Half> values) const
{
	unpackTo(values);
}

void Tensor::read(std::span<float> values) const
{
	unpackTo(values);
}

void Tensor::bind(const Buffer &buffer, uint64_t offset)
{
	const uint64_t alignment = tileAlignment(program_->generation());

	if (offset % alignment != 0)
		throw Error(EINVAL,
			    fmt::format("{} can't be bound at offset {}: use a multiple of {}",
					describe(), offset, alignment));
	if (offset > buffer.size() || buffer.size() - offset < tile_->size)
		throw Error(
			EINVAL,
			fmt::format(
				"{} needs {} bytes from offset {}, but the buffer has {} in all",
				describe(), tile_->size, offset, buffer.size()));
	if (tile_->role != Role::Input && !buffer.writable())
		throw Error(EACCES,
			    describe() + " can't be bound to a buffer that was shared read-only");
	buffer_ = buffer_.impl().device().adopt(buffer);
	offset_ = offset;
}

void Tensor::bind(const Tensor &other)
{
	if (other.shape() != shape())
		throw Error(EINVAL,
			    fmt::format("{} is {}, so it can't share the memory of {}, which is {}",
					describe(), toString(shape()), other.describe(),
					toString(other.shape())));

	// The stride of a dimension of size 1 means nothing.
	const Layout &mine = layout();
	const Layout &theirs = other.layout();
	if (mine.element != theirs.element || mine.interleave != theirs.interleave ||
	    (shape().n > 1 && mine.batchStride != theirs.batchStride) ||
	    (shape().c > 1 && mine.planeStride != theirs.planeStride) ||
	    (shape().h > 1 && mine.rowStride != theirs.rowStride))
		throw Error(EINVAL, fmt::format("{} and {} have different strides: copy the values "
						"with read() and write()",
						describe(), other.describe()));
	bind(other.buffer_, other.offset_);
}

} // namespace ane
