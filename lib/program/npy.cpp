// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/file.h>
#include <ane/npy.h>
#include <ane/program.h>
#include <ane/text.h>

#include "source.h"
#include "values.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace ane
{

namespace
{

using Dimensions = std::vector<uint64_t>;

constexpr std::string_view magic = "\x93NUMPY";
constexpr uint64_t largestHeader = 0x10000;
constexpr size_t mostDimensions = 64;
constexpr uint64_t mostElements = limits::tileSize / sizeof(Half);

struct Header {
	std::string type;
	bool fortranOrder = false;
	Dimensions shape;
	uint64_t dataOffset = 0;
};

/// The header is a Python dictionary, of which only this much is ever needed.
class HeaderParser
{
public:
	explicit HeaderParser(std::string_view text) : rest_(text) {}

	Header parse()
	{
		std::optional<std::string> type;
		std::optional<bool> fortranOrder;
		std::optional<Dimensions> shape;

		expect("{");
		list("}", [&] {
			const std::string_view key = string();

			expect(":");
			if (key == "descr" && !type)
				type = typeName();
			else if (key == "fortran_order" && !fortranOrder)
				fortranOrder = boolean();
			else if (key == "shape" && !shape)
				shape = tuple();
			else
				damaged("descr, fortran_order and shape, once each");
		});
		if (!type || !fortranOrder || !shape)
			damaged("descr, fortran_order and shape");
		return { *type, *fortranOrder, *shape };
	}

private:
	[[noreturn]] static void damaged(std::string_view wanted)
	{
		fail(EINVAL, "damaged .npy header: expected {}; save it again with numpy.save()",
		     wanted);
	}

	bool accept(std::string_view token)
	{
		rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
		if (!rest_.starts_with(token))
			return false;
		rest_.remove_prefix(token.size());
		return true;
	}

	void expect(std::string_view token)
	{
		if (!accept(token))
			damaged(fmt::format("'{}'", token));
	}

	template <typename Item>
	void list(std::string_view end, Item &&item)
	{
		while (!accept(end)) {
			item();
			if (!accept(",")) {
				expect(end);
				return;
			}
		}
	}

	std::string_view string()
	{
		const size_t end = accept("'")    ? rest_.find('\'')
				   : accept("\"") ? rest_.find('"')
						  : std::string_view::npos;
		if (end == std::string_view::npos)
			damaged("a string");

		const std::string_view found = rest_.substr(0, end);
		rest_.remove_prefix(end + 1);
		return found;
	}

	std::string typeName()
	{
		// Only the shape is of use in the message, so skip to the list's last bracket.
		if (!accept("["))
			return std::string(string());
		rest_.remove_prefix(rest_.rfind(']') + 1);
		return "structured";
	}

	bool boolean()
	{
		if (accept("True"))
			return true;
		expect("False");
		return false;
	}

	Dimensions tuple()
	{
		Dimensions shape;

		expect("(");
		list(")", [&] {
			uint64_t value = 0;
			const auto [end, error] =
				std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);

			if (error != std::errc() || shape.size() == mostDimensions)
				damaged("a shape of at most 64 whole numbers");
			rest_.remove_prefix(end - rest_.data());
			// Python 2 marked its long integers.
			accept("L");
			shape.push_back(value);
		});
		return shape;
	}

	std::string_view rest_;
};

Header readHeader(const Source &source)
{
	const auto start = source.read(0, std::min<uint64_t>(source.size(), 12), "the header");
	const View view(start, "the header");
	const std::string_view text = view.text(0, view.size());

	if (start.empty())
		fail(EINVAL, "the file is empty; save an array with numpy.save()");
	if (text.starts_with("PK"))
		fail(EINVAL, "is a zip archive such as .npz; save one array with numpy.save()");
	if (text.starts_with("\x80"))
		fail(EINVAL,
		     "is a pickle, which is never loaded; save the array with numpy.save()");
	if (!text.starts_with(magic))
		fail(EINVAL, "not a .npy file; save the array with numpy.save()");

	source.require(0, 12, "the header");
	const auto major = std::to_integer<unsigned>(start[6]);
	if (major < 1 || major > 3)
		fail(EINVAL, ".npy format {} is not known; formats 1, 2 and 3 are", major);

	const uint64_t offset = major == 1 ? 10 : 12;
	const uint64_t size = major == 1 ? view.u32(8) & 0xffff : view.u32(8);
	if (size > largestHeader)
		fail(E2BIG, "the header claims {} bytes, above the limit of {}", size,
		     largestHeader);

	const auto bytes = source.read(offset, size, "the header");
	Header header = HeaderParser(View(bytes, "the header").text(0, size)).parse();
	header.dataOffset = offset + size;
	return header;
}

/// As NumPy prints it.
std::string tupleText(const Dimensions &shape)
{
	std::string text;

	for (const uint64_t size : shape)
		text += fmt::format("{}{}", text.empty() ? "" : ", ", size);
	return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

Dimensions dimensionsOf(const Shape &shape)
{
	return { shape.n, shape.c, shape.h, shape.w };
}

Dimensions withoutLeadingOnes(const Dimensions &shape)
{
	return { std::ranges::find_if(shape, [](uint64_t size) { return size != 1; }),
		 shape.end() };
}

/// Saturates just above the limit.
uint64_t countElements(const Dimensions &shape)
{
	uint64_t count = 1;

	for (const uint64_t size : shape)
		count = std::min(count * std::min(size, mostElements + 1), mostElements + 1);
	return count;
}

bool matches(const Dimensions &actual, const Shape &expected)
{
	const Dimensions wanted = withoutLeadingOnes(dimensionsOf(expected));
	Dimensions given = withoutLeadingOnes(actual);

	// A vector of 64 can only mean one thing to a 1x64x1x1 input. Four dimensions mean what
	// they say.
	if (actual.size() < 4 && given.size() < wanted.size())
		given.resize(wanted.size(), 1);
	return given == wanted;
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
	if (expected && matches(actual, *expected))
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

struct ElementType {
	char kind;
	size_t size;
	bool bigEndian;
};

ElementType chooseType(const Header &header, const std::optional<Shape> &expected)
{
	constexpr std::array<std::string_view, 12> known{ "f2", "f4", "f8", "i1", "i2", "i4",
							  "i8", "u1", "u2", "u4", "u8", "b1" };
	std::string_view name = header.type;
	const bool bigEndian = name.starts_with('>');

	if (name.find_first_of("<>|=") == 0)
		name.remove_prefix(1);
	if (std::ranges::find(known, name) != known.end())
		return { name[0], static_cast<size_t>(name[1] - '0'), bigEndian };

	fail(EINVAL, "holds {}, and not floats or integers ({}); convert it with astype('float16')",
	     name.starts_with('O') ? "pickled objects, which are never loaded"
				   : "elements of type " + printable(header.type.substr(0, 32)),
	     describeShapes(header.shape, expected));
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
	const ElementType type = chooseType(header, expected);
	const Shape shape = chooseShape(header.shape, expected);
	const uint64_t needed = shape.elements() * type.size;
	const uint64_t present = source.size() - header.dataOffset;

	if (present != needed)
		fail(EINVAL, "{}: {} bytes of values where {} are needed ({}); save it again",
		     present < needed ? "truncated" : "more than one array, or damaged", present,
		     needed, describeShapes(header.shape, expected));

	NpyContents contents{ { shape, std::vector<Half>(shape.elements()) } };
	readValues(source, header, type, contents.array);
	if (header.fortranOrder)
		contents.array.values = fromFortranOrder(contents.array);
	return contents;
}

/// Source speaks of programs, for which ENOEXEC is the right code.
template <typename Input>
NpyContents parseNamed(Input &&input, const std::string &name, const std::optional<Shape> &expected)
{
	const std::string shown = printable(name);

	try {
		return parse(Source(std::forward<Input>(input)), expected);
	} catch (const Error &error) {
		fail(error.code() == ENOEXEC ? EINVAL : error.code(), "{}: {}", shown,
		     error.what());
	}
}

Draft encodeHeader(const Array &array)
{
	constexpr size_t textOffset = 10;

	if (array.values.size() != array.shape.elements())
		fail(EINVAL, "a {} array has {} values, but {} were given", toString(array.shape),
		     array.shape.elements(), array.values.size());

	std::string text = fmt::format("{{'descr': '<f2', 'fortran_order': False, 'shape': {}, }}",
				       tupleText(dimensionsOf(array.shape)));
	text.resize(roundUp(textOffset + text.size() + 1, 64) - textOffset, ' ');
	text.back() = '\n';

	Draft header;
	header.text(0, magic);
	header.u32(magic.size(), 1 | text.size() << 16);
	header.text(textOffset, text);
	return header;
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
