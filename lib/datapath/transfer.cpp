// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "stages.h"

#include <algorithm>
#include <cstring>

namespace ane::datapath
{

using geometry::Strides;

namespace
{

/// The most that one access moves, unless a single row is longer.
constexpr size_t stagingSize = 0x10000;

/// Rows that follow each other at one pitch, both in the dense tensor and where they are stored.
struct Rows {
	uint64_t offset;
	size_t first;
	size_t count;
	uint64_t pitch;
};

template <typename Visit>
void forEachRows(const Shape &shape, const Strides &strides, Visit &&visit)
{
	const uint64_t pitch = shape.h == 1 ? strides.channel : strides.row;
	const size_t planes = strides.channel == shape.h * pitch ? shape.c : 1;

	for (size_t group = 0; group < shape.n; group++)
		for (size_t channel = 0; channel < shape.c; channel += planes)
			visit(Rows{
				strides.offset + group * strides.group + channel * strides.channel,
				(group * shape.c + channel) * shape.h, planes * shape.h, pitch });
}

/// The same, cut into single accesses: rows are taken together if they lie @p pitch apart.
template <typename Visit>
void forEachAccess(const Shape &shape, const Strides &strides, uint64_t pitch, Visit &&visit)
{
	forEachRows(shape, strides, [&](const Rows &rows) {
		const size_t most =
			rows.pitch == pitch ? std::max<size_t>(stagingSize / pitch, 1) : 1;

		for (size_t done = 0; done < rows.count; done += most)
			visit(Rows{ rows.offset + done * rows.pitch, rows.first + done,
				    std::min(most, rows.count - done), pitch });
	});
}

void copyRows(std::byte *to, size_t toPitch, const std::byte *from, size_t fromPitch, size_t rows,
	      size_t size)
{
	if (size == sizeof(Half)) {
		for (size_t row = 0; row < rows; row++)
			std::memcpy(to + row * toPitch, from + row * fromPitch, sizeof(Half));
		return;
	}
	for (size_t row = 0; row < rows; row++)
		std::memcpy(to + row * toPitch, from + row * fromPitch, size);
}

/// By doubling, since a loop over halves is several times slower than memcpy().
Half *repeat(Half value, Half *to, size_t count)
{
	size_t done = std::min<size_t>(count, 16);

	std::fill_n(to, done, value);
	for (; done < count; done *= 2)
		std::copy_n(to, std::min(done, count - done), to + done);
	return to + count;
}

size_t rowSize(const Tensor &tensor)
{
	return tensor.shape().w * sizeof(Half);
}

/// Interleaved channels move as a tensor with fewer channels and longer rows.
Shape wovenShape(const Shape &shape, uint32_t interleave)
{
	const Shape woven{ shape.n, static_cast<uint32_t>(divideUp(shape.c, interleave)), shape.h,
			   shape.w * interleave };

	if (woven.elements() > limits::elements)
		throw Stop(Status::Unsupported,
			   fmt::format("interleaved, {} is above the limit of {} elements",
				       toString(shape), limits::elements));
	return woven;
}

/// Calls @p visit with each block's first plane, its number of planes, and its own index.
template <typename Visit>
void forEachBlock(const Shape &shape, size_t interleave, Visit &&visit)
{
	size_t block = 0;

	for (size_t group = 0; group < shape.n; group++)
		for (size_t c = 0; c < shape.c; c += interleave)
			visit(group * shape.c + c, std::min(interleave, shape.c - c), block++);
}

} // namespace

void Tensor::reshape(const Shape &shape)
{
	if (shape.elements() > capacity_) {
		*this = {};
		storage_ = std::make_unique_for_overwrite<Half[]>(shape.elements());
		capacity_ = shape.elements();
	}
	shape_ = shape;
}

void transpose(const Tensor &from, Tensor &to)
{
	const Shape &shape = from.shape();

	to.reshape({ shape.n, shape.w, shape.h, shape.c });

	const size_t groupSize = size_t{ shape.c } * shape.h * shape.w;
	const auto turn = kernels().transpose;
	for (size_t group = 0; group < shape.n; group++)
		for (size_t h = 0; h < shape.h; h++)
			turn(&from.values()[group * groupSize + h * shape.w],
			     size_t{ shape.h } * shape.w,
			     &to.values()[group * groupSize + h * shape.c],
			     size_t{ shape.h } * shape.c, shape.c, shape.w);
}

void broadcast(const Tensor &from, const Shape &shape, Tensor &to)
{
	const Shape &small = from.shape();

	to.reshape(shape);

	Half *next = to.values().data();
	for (size_t group = 0; group < shape.n; group++) {
		for (size_t c = 0; c < shape.c; c++) {
			const std::span plane = from.plane(group * small.c + c % small.c);

			for (size_t h = 0; h < shape.h; h++) {
				const Half *row = &plane[h % small.h * small.w];

				next = small.w == 1 ? repeat(*row, next, shape.w)
						    : std::copy_n(row, shape.w, next);
			}
		}
	}
}

/// With no tile named, the offset is taken as an address.
uint64_t Bus::address(Port port, uint64_t offset) const
{
	const std::optional<unsigned> tile = task_.tile(port);

	return (tile && *tile < bases_.size() ? bases_[*tile] : 0) + offset;
}

void Bus::fault(Port port, uint64_t offset, size_t size) const
{
	const std::optional<unsigned> tile = task_.tile(port);

	throw Stop(Status::Fault,
		   fmt::format("{} can't reach {} bytes at offset {:#x} of {}", fieldsOf(port).name,
			       size, offset, tile ? fmt::format("tile {}", *tile) : "no tile"));
}

void Bus::read(Port port, uint64_t offset, std::span<std::byte> into)
{
	const bool data = port == Port::Source1 || port == Port::Source2;

	if (!memory_.read(data ? Stream::Source : Stream::Coefficients, address(port, offset),
			  into))
		fault(port, offset, into.size());
}

void Bus::read(Port port, Tensor &tensor)
{
	const unsigned interleave = geometry::storage(task_, port).interleave;
	const size_t area = tensor.plane(0).size();

	if (interleave == 1) {
		readRows(port, tensor);
		return;
	}
	woven_.reshape(wovenShape(tensor.shape(), interleave));
	readRows(port, woven_);
	forEachBlock(tensor.shape(), interleave, [&](size_t plane, size_t planes, size_t block) {
		kernels().transpose(woven_.plane(block).data(), interleave,
				    tensor.plane(plane).data(), area, area, planes);
	});
}

void Bus::write(const Tensor &tensor)
{
	const unsigned interleave = geometry::storage(task_, Port::Destination).interleave;
	const size_t area = tensor.plane(0).size();

	if (interleave == 1) {
		writeRows(tensor);
		return;
	}
	woven_.reshape(wovenShape(tensor.shape(), interleave));
	forEachBlock(tensor.shape(), interleave, [&](size_t plane, size_t planes, size_t block) {
		// What silicon puts in the spare lanes of a last, partial block is not known.
		if (planes < interleave)
			std::ranges::fill(woven_.plane(block), Half{});
		kernels().transpose(tensor.plane(plane).data(), area, woven_.plane(block).data(),
				    interleave, planes, area);
	});
	writeRows(woven_);
}

void Bus::readRows(Port port, Tensor &tensor)
{
	const size_t size = rowSize(tensor);
	const std::span dense = as_writable_bytes(tensor.values());

	staging_.resize(std::max(stagingSize, roundUp(size, lineSize)));
	forEachAccess(
		tensor.shape(), geometry::memoryStrides(task_, port), roundUp(size, lineSize),
		[&](const Rows &rows) {
			const size_t total = (rows.count - 1) * rows.pitch + size;
			const std::span into = dense.subspan(rows.first * size, rows.count * size);

			if (total == into.size()) {
				read(port, rows.offset, into);
				return;
			}
			read(port, rows.offset, std::span(staging_).first(total));
			copyRows(into.data(), size, staging_.data(), rows.pitch, rows.count, size);
		});
}

void Bus::writeRows(const Tensor &tensor)
{
	constexpr Port port = Port::Destination;
	const size_t size = rowSize(tensor);
	const bool zeroFilled = geometry::storage(task_, port).zeroFilled;
	const size_t written = zeroFilled ? roundUp(size, lineSize) : size;
	const std::span dense = as_bytes(tensor.values());
	const uint64_t base = address(port, 0);

	staging_.resize(std::max(stagingSize, roundUp(size, lineSize)));
	forEachAccess(tensor.shape(), geometry::memoryStrides(task_, port), written,
		      [&](const Rows &rows) {
			      std::span from = dense.subspan(rows.first * size, rows.count * size);

			      if (written != size) {
				      std::memset(staging_.data(), 0, rows.count * written);
				      copyRows(staging_.data(), written, from.data(), size,
					       rows.count, size);
				      from = std::span(staging_).first(rows.count * written);
			      }
			      if (!memory_.write(base + rows.offset, from))
				      fault(port, rows.offset, from.size());
		      });
}

Strides L2::locate(const Task &task, Port port, const Shape &shape)
{
	const Strides strides = geometry::l2Strides(task, port);
	const uint64_t end = geometry::reach(shape, strides, sizeof(Half));

	if (end > geometry::l2Size)
		refuse(task,
		       port == Port::Source1   ? Field::L2Src1Offset
		       : port == Port::Source2 ? Field::L2Src2Offset
					       : Field::L2ResultOffset,
		       "a tensor that runs past the end of the L2");
	bytes_.resize(std::max<size_t>(bytes_.size(), end), dirt);
	return strides;
}

void L2::read(const Task &task, Port port, Tensor &tensor)
{
	const size_t size = rowSize(tensor);
	const std::span dense = as_writable_bytes(tensor.values());

	forEachRows(tensor.shape(), locate(task, port, tensor.shape()), [&](const Rows &rows) {
		copyRows(&dense[rows.first * size], size, &bytes_[rows.offset], rows.pitch,
			 rows.count, size);
	});
}

void L2::write(const Task &task, Port port, const Tensor &tensor)
{
	const size_t size = rowSize(tensor);
	const std::span dense = as_bytes(tensor.values());

	forEachRows(tensor.shape(), locate(task, port, tensor.shape()), [&](const Rows &rows) {
		copyRows(&bytes_[rows.offset], rows.pitch, &dense[rows.first * size], size,
			 rows.count, size);
	});
}

} // namespace ane::datapath
