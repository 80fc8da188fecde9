// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/npy.h>
#include <ane/tensor.h>

#include "helpers.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace ane
{
namespace
{

TEST(Half, KnownValues)
{
	EXPECT_EQ(Half::from(1).bits, 0x3c00);
	EXPECT_EQ(Half::from(-2.5).bits, 0xc100);
	EXPECT_EQ(Half::from(-0.0).bits, 0x8000);
	EXPECT_EQ(Half::from(0x1p-24).bits, 1);
	EXPECT_EQ(Half::from(65519.99).bits, 0x7bff);
	EXPECT_EQ(Half::from(65520).bits, 0x7c00);
	EXPECT_EQ(Half::from(-1e300).bits, 0xfc00);
	EXPECT_EQ(Half::from(NAN).bits, 0x7e00);
	EXPECT_EQ(Half{ 0xfc00 }.toFloat(), -INFINITY);
	EXPECT_TRUE(std::isnan(Half{ 0x7c01 }.toFloat()));
}

TEST(Half, EveryValueAndEveryTieRoundsToNearestEven)
{
	std::vector<float> values;
	std::vector<Half> expected;

	for (uint16_t bits = 0; bits < 0x7bff; bits++) {
		const auto next = static_cast<uint16_t>(bits + 1);
		const float low = Half{ bits }.toFloat();
		const float tie = (low + Half{ next }.toFloat()) / 2;

		values.insert(values.end(), { low, std::nextafter(tie, 0.0F), tie,
					      std::nextafter(tie, 1e9F), -low });
		expected.insert(expected.end(), { { bits },
						  { bits },
						  { bits % 2 ? next : bits },
						  { next },
						  { static_cast<uint16_t>(bits | 0x8000) } });
	}
	values.insert(values.end(), { 65519.996F, INFINITY, -INFINITY });
	expected.insert(expected.end(), { { 0x7bff }, { 0x7c00 }, { 0xfc00 } });

	std::vector<Half> got(values.size());
	std::ranges::transform(values, got.begin(), Half::from);
	EXPECT_TRUE(got == expected);

	const uint64_t size = got.size() * sizeof(Half);
	std::ranges::fill(got, Half{});
	pack({ { 1, 1, 1, static_cast<uint32_t>(got.size()) }, size, size, size }, values,
	     as_writable_bytes(std::span(got)));
	EXPECT_TRUE(got == expected);
}

TEST(Layout, RowsArePaddedTo64Bytes)
{
	EXPECT_EQ(Layout::padded({ 1, 64, 1, 1 }), (Layout{ { 1, 64, 1, 1 }, 0x1000, 64, 64 }));
	EXPECT_EQ(Layout::padded({ 2, 3, 5, 77 }), (Layout{ { 2, 3, 5, 77 }, 2880, 960, 192 }));
}

TEST(Layout, OverlapAndOverflowAreInvalid)
{
	EXPECT_TRUE((Layout{ { 2, 2, 2, 2 }, 16, 8, 4 }.valid()));
	for (const Layout &layout : std::vector<Layout>{ { { 2, 2, 2, 2 }, 14, 8, 4 },
							 { { 2, 2, 2, 2 }, 16, 6, 4 },
							 { { 2, 2, 2, 2 }, 16, 8, 2 },
							 { { 1, 1, 1, 1 }, 4, 4, 3 },
							 { { 1, 0, 1, 1 }, 64, 64, 64 },
							 { { 4, 1, 1, 1 }, 1ULL << 62, 64, 64 } })
		EXPECT_FALSE(layout.valid()) << toString(layout.shape) << " " << layout.batchStride;
}

TEST(Pack, EveryWidthGoesInAndOutUnchanged)
{
	for (uint32_t width = 1; width <= 70; width++) {
		const Layout layout = Layout::padded({ 1, 2, 3, width });
		const size_t count = layout.shape.elements();
		std::vector<float> floats(count + 16, -1);
		std::vector<Half> halves(count);
		Bytes expected(layout.size());

		for (size_t i = 0; i < count; i++) {
			halves[i].bits = (i * 73 + 1) % 0x7c00 | i % 2 << 15;
			floats[i] = halves[i].toFloat();
			std::memcpy(&expected[i / width * layout.rowStride + i % width * 2],
				    &halves[i], 2);
		}
		expected.resize(expected.size() + 64, std::byte{ 0xa5 });

		Bytes tile(expected.size(), std::byte{ 0xa5 });
		std::vector<float> back(floats.size(), -1);
		pack(layout, std::span(floats).first(count), tile);
		unpack(layout, tile, std::span(back).first(count));
		EXPECT_TRUE(tile == expected) << width;
		EXPECT_EQ(back, floats) << width;
	}
}

TEST(Pack, RefusesBuffersOfTheWrongSize)
{
	const Layout layout = Layout::padded({ 1, 1, 2, 2 });
	std::vector<Half> four(4);
	std::vector<float> five(5);
	Bytes tile(128);
	Bytes small(127);

	EXPECT_ERROR(EINVAL, "has 4 values, but 5", pack(layout, five, tile));
	EXPECT_ERROR(EINVAL, "has 4 values, but 5", unpack(layout, tile, five));
	EXPECT_ERROR(EINVAL, "needs 128 bytes", pack(layout, four, small));
	EXPECT_ERROR(EINVAL, "needs 128 bytes", unpack(layout, small, four));
	EXPECT_ERROR(EINVAL, "can't hold", pack({ layout.shape, 4, 4, 4 }, four, tile));
}

/// Long enough for whole vectors and a tail.
template <typename Value>
void expectRefusedAnywhere(Value bad, const std::string &words)
{
	const Layout layout = Layout::padded({ 1, 1, 1, 16 * 32 + 45 });
	const Bytes untouched(layout.size(), std::byte{ 0xa5 });
	Bytes tile = untouched;
	std::vector<Value> values(layout.shape.w);

	for (size_t i = 0; i < values.size(); i++) {
		values[i] = bad;
		ASSERT_TRUE(failsWith(EINVAL, fmt::format("at (0, 0, 0, {}) is {}", i, words),
				      [&] { pack(layout, values, tile); }));
		values[i] = {};
	}
	EXPECT_TRUE(tile == untouched);
}

TEST(Pack, NanAndOverflowAreRefusedAnywhereWithNothingWritten)
{
	for (const uint16_t bits : { 0x7c01, 0x7e00, 0xfc01, 0xffff })
		expectRefusedAnywhere(Half{ bits }, "NaN");
	for (const uint32_t bits : { 0x7f800001U, 0xffc00000U })
		expectRefusedAnywhere(std::bit_cast<float>(bits), "NaN");
	expectRefusedAnywhere(65520.0F, "65520, beyond");
	expectRefusedAnywhere(-65520.0F, "-65520, beyond");
	expectRefusedAnywhere(1e30F, "1e+30, beyond");
}

TEST(Pack, EveryHalfGoesInRawAndEveryNumberGoesInChecked)
{
	std::vector<Half> all;

	for (unsigned bits = 0; bits <= UINT16_MAX; bits++)
		all.push_back({ static_cast<uint16_t>(bits) });
	for (const Values values : { Values::Raw, Values::Checked }) {
		const Layout layout =
			Layout::padded({ 1, 1, 1, static_cast<uint32_t>(all.size()) });
		Bytes tile(layout.size());

		pack(layout, all, tile, values);
		EXPECT_EQ(std::memcmp(tile.data(), all.data(), all.size() * sizeof(Half)), 0);
		std::erase_if(all, [](Half value) { return std::isnan(value.toFloat()); });
	}
}

TEST(Pack, IntegersMustStayThemselves)
{
	const auto convert = [](double value) { return exactHalves({}, { &value, 1 })[0]; };

	for (const double value : { 0, -2048, 2050, 65504 })
		EXPECT_EQ(convert(value).toFloat(), value);
	EXPECT_ERROR(EINVAL, "the integer 2049, which float16 would change to 2048", convert(2049));
	EXPECT_ERROR(EINVAL, "65536, beyond", convert(65536));
}

TEST(Pack, BytesHoldWholeNumbersInTheirRange)
{
	Layout layout{ { 1, 1, 2, 2 }, 6, 6, 3, Element::Int8 };
	const std::vector<float> values{ -128, 127, 0, -1 };
	std::vector<float> back(4);
	Bytes tile(6, std::byte{ 0xa5 });

	pack(layout, values, tile);
	EXPECT_TRUE(tile == bytesOf({ "\x80\x7f\0\0\xff\0", 6 }));
	unpack(layout, tile, back);
	EXPECT_EQ(back, values);
	for (const float bad : { 128.0F, -129.0F, 0.5F, NAN, INFINITY })
		EXPECT_ERROR(EINVAL, "from -128 to 127",
			     pack(layout, std::vector<float>{ 0, 0, 0, bad }, tile));

	layout.element = Element::Uint8;
	unpack(layout, tile, back);
	EXPECT_EQ(back, (std::vector<float>{ 128, 127, 0, 255 }));
	EXPECT_ERROR(EINVAL, "is -128, but the tensor is uint8", pack(layout, values, tile));
}

TEST(Pack, InterleavedChannelsLieSideBySide)
{
	const Layout layout{ { 1, 5, 1, 2 }, 32, 16, 16, Element::Half, 4 };
	std::vector<Half> values;
	std::vector<Half> back(10);
	std::vector<uint16_t> tile(16, 0xa5);

	for (uint16_t i = 1; i <= 10; i++)
		values.push_back({ i });
	pack(layout, values, as_writable_bytes(std::span(tile)));
	EXPECT_EQ(tile, (std::vector<uint16_t>{ 1, 3, 5, 7, 2, 4, 6, 8, 9, 0, 0, 0, 10, 0, 0, 0 }));
	unpack(layout, as_bytes(std::span(tile)), back);
	EXPECT_TRUE(back == values);
}

Bytes npy(const std::string &header, const std::string &data, char major = 1)
{
	const auto size = static_cast<uint32_t>(header.size());

	return bytesOf(std::string("\x93NUMPY") + major + '\0' +
		       std::string(reinterpret_cast<const char *>(&size), major == 1 ? 2 : 4) +
		       header + data);
}

std::string header(std::string_view type, std::string_view shape, bool fortran = false)
{
	return fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type,
			   fortran ? "True" : "False", shape);
}

template <typename Value>
std::string data(std::initializer_list<Value> values, bool bigEndian = false)
{
	std::string text;

	for (const Value value : values) {
		text.append(reinterpret_cast<const char *>(&value), sizeof(value));
		if (bigEndian)
			std::reverse(text.end() - sizeof(value), text.end());
	}
	return text;
}

Array array(const Shape &shape, std::initializer_list<double> values)
{
	Array result{ shape, {} };

	for (const double value : values)
		result.values.push_back(Half::from(value));
	return result;
}

constexpr Shape twoByThree{ 1, 1, 2, 3 };
const std::string sixBytes = "\1\2\3\4\5\6";

Array read(const Bytes &file, const std::optional<Shape> &expected = twoByThree)
{
	return parseNpy(file, "in.npy", expected).array;
}

template <typename Value>
void expectTypeIsRead(const std::string &type)
{
	const auto first = static_cast<Value>(std::is_signed_v<Value> ? -100 : 200);

	for (const bool big : { false, true })
		EXPECT_EQ(read(npy(header((big ? ">" : "<") + type, "(2, 3)"),
				   data<Value>({ first, 1, 2, 3, 4, 5 }, big))),
			  array(twoByThree, { static_cast<double>(first), 1, 2, 3, 4, 5 }))
			<< type << big;
}

TEST(Npy, ReadsEveryNumericTypeInBothByteOrders)
{
	expectTypeIsRead<float>("f4");
	expectTypeIsRead<double>("f8");
	expectTypeIsRead<int8_t>("i1");
	expectTypeIsRead<int16_t>("i2");
	expectTypeIsRead<int32_t>("i4");
	expectTypeIsRead<int64_t>("i8");
	expectTypeIsRead<uint8_t>("u1");
	expectTypeIsRead<uint16_t>("u2");
	expectTypeIsRead<uint32_t>("u4");
	expectTypeIsRead<uint64_t>("u8");
	EXPECT_EQ(read(npy(header(">f2", "()"), data<uint16_t>({ 0xc100 }, true)), {}),
		  array({}, { -2.5 }));
	EXPECT_EQ(read(npy(header("|b1", "(2,)"), data<uint8_t>({ 0, 1 })), {}),
		  array({ 1, 1, 1, 2 }, { 0, 1 }));
}

TEST(Npy, ReadsEveryFormatAndStyleOfHeader)
{
	const Array expected = array(twoByThree, { 1, 2, 3, 4, 5, 6 });

	for (const char major : { '\1', '\2', '\3' })
		EXPECT_EQ(read(npy(header("|u1", "(2, 3)"), sixBytes, major)), expected);
	EXPECT_EQ(read(npy(R"({"shape":(2L,3L),"fortran_order":False,"descr":"u1"})", sixBytes)),
		  expected);
}

TEST(Npy, FortranOrderIsTurnedAround)
{
	EXPECT_EQ(read(npy(header("|u1", "(2, 3)", true), sixBytes)),
		  array(twoByThree, { 1, 3, 5, 2, 4, 6 }));
	EXPECT_EQ(read(npy(header("|u1", "(2, 2, 1, 2)", true), sixBytes + "\7\10"), {}),
		  array({ 2, 2, 1, 2 }, { 1, 5, 3, 7, 2, 6, 4, 8 }));
}

TEST(Npy, OnesMayBeDroppedOrAddedWhereNothingElseCanBeMeant)
{
	for (const char *shape : { "(2, 3)", "(1, 2, 3)", "(1, 1, 2, 3)", "(1, 1, 1, 1, 2, 3)" })
		EXPECT_EQ(read(npy(header("|u1", shape), sixBytes)).shape, twoByThree) << shape;
	for (const char *shape : { "(6,)", "(1, 6)", "(6, 1, 1)" })
		EXPECT_EQ(read(npy(header("|u1", shape), sixBytes), Shape{ 1, 6, 1, 1 }).shape.c,
			  6U);
}

TEST(Npy, OtherShapesAreRefusedWithBothNamed)
{
	for (const char *shape : { "(6,)", "(3, 2)", "(1, 2, 3, 1)" })
		EXPECT_ERROR(EINVAL,
			     std::string("in.npy: ambiguous shape: expected shape 1x1x2x3, that is "
					 "(1, 1, 2, 3), and the file has shape ") +
				     shape,
			     read(npy(header("|u1", shape), sixBytes)));
	EXPECT_ERROR(EINVAL, "ambiguous",
		     read(npy(header("|u1", "(1, 1, 1, 6)"), sixBytes), Shape{ 1, 6, 1, 1 }));
	EXPECT_ERROR(EINVAL, "wrong shape: expected shape 1x1x2x3",
		     read(npy(header("|u1", "(2, 2)"), "1234")));
	EXPECT_ERROR(EINVAL, "(0,)", read(npy(header("|u1", "(0,)"), ""), {}));
	EXPECT_ERROR(EINVAL, "four dimensions",
		     read(npy(header("|u1", "(2, 1, 1, 1, 3)"), sixBytes), {}));
}

template <typename Value>
Array readPair(const char *type, Value value)
{
	return read(npy(header(type, "(2,)"), data<Value>({ 1, value })), {});
}

TEST(Npy, AValueThatWouldChangeIsRefused)
{
	EXPECT_EQ(readPair("<f8", 65519.9).values[1].bits, 0x7bff);
	EXPECT_EQ(readPair("<f4", -INFINITY).values[1].bits, 0xfc00);
	EXPECT_EQ(readPair("<f4", 30521.0F).values[1].toFloat(), 30528);
	EXPECT_EQ(readPair("<i4", 30528).values[1].toFloat(), 30528);
	EXPECT_ERROR(EINVAL, "in.npy: the value at (0, 0, 0, 1) is -65520, beyond",
		     readPair("<f8", -65520.0));
	EXPECT_ERROR(EINVAL, "the integer 30521, which float16 would change to 30528",
		     readPair("<i4", 30521));
	EXPECT_ERROR(EINVAL, "the integer -2049", readPair<int16_t>("<i2", -2049));
	EXPECT_ERROR(EINVAL, "18446744073709551615, beyond", readPair("<u8", UINT64_MAX));
	EXPECT_ERROR(EINVAL, "at (0, 0, 1, 0)",
		     read(npy(header("<i4", "(2, 3)", true), data({ 0, 4097, 0, 0, 0, 0 }))));
}

TEST(Npy, WhatIsNotAnArrayOfNumbersIsNamed)
{
	EXPECT_ERROR(EINVAL, "empty", read({}));
	EXPECT_ERROR(EINVAL, ".npz", read(bytesOf("PK\3\4")));
	EXPECT_ERROR(EINVAL, "pickle", read(bytesOf("\x80\4\x95")));
	EXPECT_ERROR(EINVAL, "not a .npy file", read(bytesOf("1, 2, 3\n")));
	EXPECT_ERROR(EINVAL, "pickled objects", read(npy(header("|O", "(2, 3)"), sixBytes)));
	EXPECT_ERROR(EINVAL, "expected shape 1x1x2x3", read(npy(header("|O", "(2, 3)"), sixBytes)));
	EXPECT_ERROR(EINVAL, "type <c8", read(npy(header("<c8", "(2, 3)"), sixBytes)));
	EXPECT_ERROR(EINVAL, "type \\x1b[2J", read(npy(header("\x1b[2J", "(2, 3)"), sixBytes)));
	EXPECT_ERROR(EINVAL, "structured",
		     read(npy("{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1,)}",
			      "1234")));
	EXPECT_ERROR(EINVAL, "format 4", read(npy(header("|u1", "(2, 3)"), sixBytes, 4)));
	EXPECT_ERROR(EINVAL, "damaged .npy header", read(npy("{'descr': '<f2'}", "")));
	EXPECT_ERROR(EINVAL, "damaged .npy header", read(npy(header("|u1", "(-2, -3)"), sixBytes)));
}

TEST(Npy, EveryTruncationAndAnyExcessIsRefused)
{
	const Bytes whole = npy(header("|u1", "(2, 3)"), sixBytes);

	for (auto end = whole.begin() + 6; end != whole.end(); ++end)
		EXPECT_ERROR(EINVAL, "truncated", read({ whole.begin(), end }));
	EXPECT_ERROR(EINVAL, "7 bytes of values where 6",
		     read(npy(header("|u1", "(2, 3)"), "1234567")));
}

TEST(Npy, HugeClaimsAreRefused)
{
	EXPECT_ERROR(E2BIG, "limit", read(npy(header("<f2", "(4294967296, 4294967296)"), ""), {}));
	EXPECT_ERROR(E2BIG, "limit",
		     read(bytesOf(std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12))));
	EXPECT_ERROR(EINVAL, "truncated", read(npy(header("<f8", "(1073741824,)"), ""), {}));
}

TEST(Npy, WritesWhatNumPyWrites)
{
	const Folder folder;
	std::string text = "{'descr': '<f2', 'fortran_order': False, 'shape': (1, 1, 1, 2), }";

	text.resize(117, ' ');
	writeNpy(folder / "out.npy", array({ 1, 1, 1, 2 }, { 1, -2.5 }));
	EXPECT_EQ(bytesOf(folder.read("out.npy")),
		  npy(text + "\n", data<uint16_t>({ 0x3c00, 0xc100 })));
	EXPECT_EQ(readNpy(folder / "out.npy").array, array({ 1, 1, 1, 2 }, { 1, -2.5 }));
	EXPECT_ERROR(EINVAL, "has 6 values, but 1",
		     writeNpy(folder / "bad.npy", array(twoByThree, { 1 })));
	EXPECT_EQ(folder.count(), 1U);
}

} // namespace
} // namespace ane
