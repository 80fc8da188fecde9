// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "backend.h"

#include <ane/text.h>

#include <fmt/format.h>

#include <cerrno>

namespace ane
{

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

void Tensor::requireResult() const
{
	if (const std::optional<Error> error = memoryOf(*this).failure(rangeOf(*this)))
		throw Error(error->code(),
			    fmt::format("{} holds no result: {}", describe(), error->what()));
}

void Tensor::requireWritable() const
{
	if (!buffer_.writable())
		throw Error(EACCES, describe() + " is bound to a buffer that was shared read-only");
}

std::span<std::byte> Tensor::uncheckedBytes() const
{
	return buffer_.uncheckedBytes().subspan(offset_, tile_->size);
}

std::span<std::byte> Tensor::bytes() const
{
	const bool toWrite = tile_->role == Role::Input && buffer_.writable();
	const Memory::CpuAccess access(memoryOf(*this), rangeOf(*this),
				       toWrite ? Access::Write : Access::Read);

	requireResult();
	return uncheckedBytes();
}

void Tensor::markWritten()
{
	requireWritable();
	buffer_.markWritten(offset_, tile_->size);
}

void Tensor::markFailed(const Error &reason)
{
	requireWritable();
	// No errno is 0, or above 4095.
	const bool valid = reason.code() > 0 && reason.code() < 4096;
	memoryOf(*this).spoil(rangeOf(*this), { valid ? reason.code() : EIO, reason.what() });
}

template <typename T, typename... Mode>
void Tensor::packFrom(std::span<const T> values, Mode... mode)
{
	requireElements(values.size());
	requireWritable();

	const Memory::CpuAccess access(memoryOf(*this), rangeOf(*this), Access::Write);
	try {
		const ForkGuard whole;
		pack(layout(), values, uncheckedBytes(), mode...);
	} catch (const Error &error) {
		throw Error(error.code(), describe() + ": " + error.what());
	}
	memoryOf(*this).markGood(rangeOf(*this));
}

template <typename T>
void Tensor::unpackTo(std::span<T> values) const
{
	requireElements(values.size());

	const Memory::CpuAccess access(memoryOf(*this), rangeOf(*this), Access::Read);
	requireResult();
	unpack(layout(), uncheckedBytes(), values);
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

	const ForkGuard whole;
	buffer_ = implOf(buffer_).device().adopt(buffer);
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
