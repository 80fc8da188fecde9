// SPDX-License-Identifier: GPL-2.0-only OR MIT
// .npy files for a model's tensors, which have any rank and keep their type.
#include <ane/npy.h>

#include "npy_header.h"

#include <algorithm>
#include <array>

namespace ane
{

namespace
{

using namespace npy;

struct Kind {
	DataType type;
	char letter;
};

constexpr std::array<Kind, 12> kinds{ {
	{ DataType::Float16, 'f' },
	{ DataType::Float32, 'f' },
	{ DataType::Float64, 'f' },
	{ DataType::Int8, 'i' },
	{ DataType::Int16, 'i' },
	{ DataType::Int32, 'i' },
	{ DataType::Int64, 'i' },
	{ DataType::Uint8, 'u' },
	{ DataType::Uint16, 'u' },
	{ DataType::Uint32, 'u' },
	{ DataType::Uint64, 'u' },
	{ DataType::Bool, 'b' },
} };

DataType typeOf(const ElementType &element)
{
	const auto same = [&](const Kind &kind) {
		return kind.letter == element.kind && sizeOf(kind.type) == element.size;
	};

	return std::ranges::find_if(kinds, same)->type;
}

std::vector<std::byte> fromFortranOrder(const DenseArray &array)
{
	const size_t size = sizeOf(array.type);
	std::vector<std::byte> bytes(array.bytes.size());

	for (size_t stored = 0; stored < bytes.size() / size; stored++) {
		size_t rest = stored;
		size_t index = 0;

		for (const size_t length : array.dims) {
			index = index * length + rest % length;
			rest /= length;
		}
		std::copy_n(&array.bytes[stored * size], size, &bytes[index * size]);
	}
	return bytes;
}

DenseArray parse(const Source &source, const Dims &dims)
{
	const Header header = readHeader(source);
	const Dimensions expected(dims.begin(), dims.end());
	const std::string shapes = fmt::format("expected shape {}, and the file has shape {}",
					       tupleText(expected), tupleText(header.shape));
	const ElementType element = chooseType(header, shapes);
	const uint64_t size = elementsOf(dims) * element.size;

	if (!matches(header.shape, expected))
		fail(EINVAL, "wrong shape: {}{}", shapes,
		     source.size() - header.dataOffset == size
			     ? "; the count is right, so reshape or transpose it"
			     : "");
	requireValues(source, header, size, shapes);

	DenseArray array{ typeOf(element), dims,
			  source.read(header.dataOffset, size, "the values") };
	for (size_t i = 0; element.bigEndian && i < size; i += element.size)
		std::ranges::reverse(std::span(array.bytes).subspan(i, element.size));
	if (header.fortranOrder)
		array.bytes = fromFortranOrder(array);
	return array;
}

} // namespace

DenseArray readDenseNpy(const std::string &path, const Dims &expected)
try {
	return parse(Source(path), expected);
} catch (const Error &error) {
	refuseFile(path, error);
}

std::vector<std::byte> encodeNpyHeader(DataType type, const Dims &dims)
{
	const auto *kind = std::ranges::find(kinds, type, &Kind::type);

	if (kind == kinds.end())
		fail(EINVAL, "a .npy file can't hold {}", toString(type));

	const Draft header = encodeHeader(
		fmt::format("{}{}{}", sizeOf(type) == 1 ? '|' : '<', kind->letter, sizeOf(type)),
		{ dims.begin(), dims.end() });
	return { header.bytes().begin(), header.bytes().end() };
}

} // namespace ane
