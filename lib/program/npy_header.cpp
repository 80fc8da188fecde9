// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "npy_header.h"

#include <ane/text.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

namespace ane::npy
{

namespace
{

constexpr std::string_view magic = "\x93NUMPY";
constexpr uint64_t largestHeader = 0x10000;
constexpr size_t mostDimensions = 64;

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

} // namespace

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

std::string tupleText(const Dimensions &shape)
{
	std::string text;

	for (const uint64_t size : shape)
		text += fmt::format("{}{}", text.empty() ? "" : ", ", size);
	return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

Dimensions withoutLeadingOnes(const Dimensions &shape)
{
	return { std::ranges::find_if(shape, [](uint64_t size) { return size != 1; }),
		 shape.end() };
}

bool matches(const Dimensions &actual, const Dimensions &expected)
{
	const Dimensions wanted = withoutLeadingOnes(expected);
	Dimensions given = withoutLeadingOnes(actual);

	// A vector of 64 can only mean one thing to a 1x64x1x1 input. The full rank means what it
	// says.
	if (actual.size() < expected.size() && given.size() < wanted.size())
		given.resize(wanted.size(), 1);
	return given == wanted;
}

ElementType chooseType(const Header &header, const std::string &shapes)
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
	     shapes);
}

void requireValues(const Source &source, const Header &header, uint64_t bytes,
		   const std::string &shapes)
{
	const uint64_t present = source.size() - header.dataOffset;

	if (present != bytes)
		fail(EINVAL, "{}: {} bytes of values where {} are needed ({}); save it again",
		     present < bytes ? "truncated" : "more than one array, or damaged", present,
		     bytes, shapes);
}

void refuseFile(const std::string &name, const Error &error)
{
	// Source speaks of programs, for which ENOEXEC is the right code.
	fail(error.code() == ENOEXEC ? EINVAL : error.code(), "{}: {}", printable(name),
	     error.what());
}

Draft encodeHeader(std::string_view type, const Dimensions &shape)
{
	constexpr size_t textOffset = 10;
	std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}",
				       type, tupleText(shape));

	text.resize(roundUp(textOffset + text.size() + 1, 64) - textOffset, ' ');
	text.back() = '\n';

	Draft header;
	header.text(0, magic);
	header.u32(magic.size(), 1 | text.size() << 16);
	header.text(textOffset, text);
	return header;
}

} // namespace ane::npy
