// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/file.h>
#include <ane/npy.h>
#include <ane/program.h>

#include "npy_header.h"
#include "values.h"

#include <algorithm>

namespace ane
{

namespace
{

using namespace npy;

constexpr uint64_t mostElements = limits::tileSize / sizeof(Half);

Dimensions dimensionsOf(const Shape &shape)
{
	return { shape.n, shape.c, shape.h, shape.w };
}

/// Saturates just above the limit.
uint64_t countElements(const Dimensions &shape)
{
	uint64_t count = 1;

	for (const uint64_t size : shape)
		count = std::min(count * std::min(size, mostElements + 1), mostElements + 1);
	return count;
}

std::string describeShapes(const Dimensions &actual, const std::optional<Shape> &expected)
{
	if (!expected)
		return "the file has shape " + tupleText(actual);
	return fmt::format("expected shape {}, that is {}, and the file has shape {}",
			   toString(*expected), tupleText(dimensionsOf(*expected)),
			   tupleText(actual));
}

Shape chooseShape(const Dimensions &actual, const std::optional<Shape> &expected)
{
	const uint64_t count = countElements(actual);
	const std::string shapes = describeShapes(actual, expected);

	if (count > mostElements)
		fail(E2BIG, "more values than the limit of {}: {}", mostElements, shapes);
	if (expected && matches(actual, dimensionsOf(*expected)))
		return *expected;
	if (expected && count == expected->elements())
		fail(EINVAL,
		     "ambiguous shape: {}; the count is right, so reshape or transpose it to "
		     "N, C, H, W",
		     shapes);
	if (expected)
		fail(EINVAL, "wrong shape: {}", shapes);

	Dimensions four = withoutLeadingOnes(actual);
	if (!count || four.size() > 4)
		fail(EINVAL, "a tensor needs values in at most four dimensions, but {}", shapes);
	four.insert(four.begin(), 4 - four.size(), 1);
	return { static_cast<uint32_t>(four[0]), static_cast<uint32_t>(four[1]),
		 static_cast<uint32_t>(four[2]), static_cast<uint32_t>(four[3]) };
}

/// The index in C order of the value that comes @p stored places into the file.
size_t denseIndex(const Shape &shape, bool fortranOrder, size_t stored)
{
	size_t index = 0;

	if (!fortranOrder)
		return stored;
	for (const size_t size : dimensionsOf(shape)) {
		index = index * size + stored % size;
		stored /= size;
	}
	return index;
}

/// Calls @p refuse with the index, the value and its text for one that does not survive.
template <typename Refuse>
void convert(const ElementType &type, std::span<const std::byte> from, std::span<Half> to,
	     Refuse &&refuse)
{
	const size_t unused = 64 - 8 * type.size;

	for (size_t i = 0; i < to.size(); i++) {
		uint64_t bits = 0;
		double value = 0;

		std::memcpy(&bits, &from[i * type.size], type.size);
		if (type.bigEndian)
			bits = __builtin_bswap64(bits) >> unused;

		if (type.kind == 'f' && type.size == sizeof(Half)) {
			to[i] = { static_cast<uint16_t>(bits) };
			continue;
		}

		const int64_t extended = static_cast<int64_t>(bits << unused) >> unused;
		if (type.kind == 'f' && type.size == sizeof(float))
			value = std::bit_cast<float>(static_cast<uint32_t>(bits));
		else if (type.kind == 'f')
			value = std::bit_cast<double>(bits);
		else if (type.kind == 'i')
			value = static_cast<double>(extended);
		else
			value = static_cast<double>(type.kind == 'b' ? bits != 0 : bits);

		if (!values::survives(value, type.kind != 'f'))
			refuse(i, value,
			       type.kind == 'f'   ? fmt::format("{}", value)
			       : type.kind == 'i' ? fmt::format("{}", extended)
						  : fmt::format("{}", bits));
		to[i] = Half::from(value);
	}
}

std::vector<Half> fromFortranOrder(const Array &array)
{
	const Shape &shape = array.shape;
	std::vector<Half> values(array.values.size());
	auto next = array.values.begin();

	for (size_t w = 0; w < shape.w; w++)
		for (size_t h = 0; h < shape.h; h++)
			for (size_t c = 0; c < shape.c; c++)
				for (size_t n = 0; n < shape.n; n++)
					values[((n * shape.c + c) * shape.h + h) * shape.w + w] =
						*next++;
	return values;
}

/// In the file's order.
void readValues(const Source &source, const Header &header, const ElementType &type, Array &array)
{
	constexpr size_t step = 0x10000;
	const std::span all(array.values);

	if (type.kind == 'f' && type.size == sizeof(Half) && !type.bigEndian) {
		source.read(header.dataOffset, as_writable_bytes(all), "the values");
		return;
	}
	for (size_t done = 0; done < all.size(); done += step) {
		const size_t count = std::min(step, all.size() - done);
		const auto bytes = source.read(header.dataOffset + done * type.size,
					       count * type.size, "the values");

		convert(type, bytes, all.subspan(done, count),
			[&](size_t i, double value, const std::string &text) {
				values::refuse(
					array.shape,
					denseIndex(array.shape, header.fortranOrder, done + i),
					value, text);
			});
	}
}

NpyContents parse(const Source &source, const std::optional<Shape> &expected)
{
	const Header header = readHeader(source);
	const ElementType type = chooseType(header, describeShapes(header.shape, expected));
	const Shape shape = chooseShape(header.shape, expected);

	requireValues(source, header, shape.elements() * type.size,
		      describeShapes(header.shape, expected));

	NpyContents contents{ { shape, std::vector<Half>(shape.elements()) } };
	readValues(source, header, type, contents.array);
	if (header.fortranOrder)
		contents.array.values = fromFortranOrder(contents.array);
	return contents;
}

template <typename Input>
NpyContents parseNamed(Input &&input, const std::string &name, const std::optional<Shape> &expected)
{
	try {
		return parse(Source(std::forward<Input>(input)), expected);
	} catch (const Error &error) {
		refuseFile(name, error);
	}
}

Draft encodeHeader(const Array &array)
{
	if (array.values.size() != array.shape.elements())
		fail(EINVAL, "a {} array has {} values, but {} were given", toString(array.shape),
		     array.shape.elements(), array.values.size());
	return npy::encodeHeader("<f2", dimensionsOf(array.shape));
}

} // namespace

NpyContents readNpy(const std::string &path, const std::optional<Shape> &expected)
{
	return parseNamed(path, path, expected);
}

NpyContents parseNpy(std::span<const std::byte> bytes, const std::string &name,
		     const std::optional<Shape> &expected)
{
	return parseNamed(std::vector(bytes.begin(), bytes.end()), name, expected);
}

std::vector<std::byte> encodeNpy(const Array &array)
{
	Draft file = encodeHeader(array);

	file.put(file.size(), as_bytes(std::span(array.values)));
	return { file.bytes().begin(), file.bytes().end() };
}

void writeNpy(const std::string &path, const Array &array)
{
	const Draft header = encodeHeader(array);
	OutputFile file(path);

	file.write(header.bytes());
	file.write(as_bytes(std::span(array.values)));
	file.commit();
}

} // namespace ane
