// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Which M2 tasks the driver can bound, and by what.
#include "forms.h"

#include "registers.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>

namespace
{

using namespace ane;
using enum Field;
using testing::HasSubstr;
using Words = std::vector<uint32_t>;
using Values = std::initializer_list<std::pair<Field, uint32_t>>;

constexpr uint32_t addressed = 1U << 29;
constexpr uint32_t twoValues = 1U << 15;
constexpr unsigned tileShift = 23;

Verdict verdictOn(RawChain chain)
{
	Verdict verdict = check(chain);

	EXPECT_EQ(verdict.fault, "");
	return verdict;
}

/// The verdict on a form whose last task has other values.
Verdict with(std::string_view name, Values values)
{
	forms::Form form = forms::named(name);

	for (const auto &[field, value] : values)
		form.tasks.back().set(field, value);
	return verdictOn(form.chain());
}

/// The verdict on a form of one task, with further records.
Verdict followedBy(std::string_view name, const Words &records)
{
	Words words = forms::named(name).tasks.at(0).encode();

	words.insert(words.end(), records.begin(), records.end());
	return verdictOn(forms::join({ &words, 1 }));
}

/// The verdict on a whole task, and then the same task without the register that holds @p field.
Verdict omitting(std::string_view name, Field field)
{
	const Task whole = forms::named(name).tasks.back();
	Task rest(Generation::H14);

	for (size_t i = 0; i < placesOf(Generation::H14).size(); i++) {
		const auto other = static_cast<Field>(i);
		const Place &place = placeOf(Generation::H14, other);

		for (unsigned lane = 0; lane < place.lanes; lane++)
			if (place.index != placeOf(Generation::H14, field).index &&
			    whole.get(other, lane) != rest.get(other, lane))
				rest.set(other, whole.get(other, lane), lane);
	}
	for (const Port port :
	     { Port::Source1, Port::Source2, Port::Destination, Port::Coefficients, Port::Table })
		if (whole.tile(port) && fieldsOf(port).offset != field)
			rest.bind(port, whole.tile(port).value());
	return verdictOn(forms::join(std::array{ whole.encode(), rest.encode() }));
}

TEST(Bounds, EveryFormNeedsItsTensorsAndNoMore)
{
	for (const forms::Form &form : forms::all()) {
		SCOPED_TRACE(form.name);
		const Verdict verdict = verdictOn(form.chain());

		EXPECT_EQ(verdict.unbounded, "") << "task " << verdict.unboundedTask;
		for (unsigned tile = 0; tile < form.sizes.size(); tile++) {
			const bool written = tile == forms::output || tile == forms::scratch;

			EXPECT_EQ(written ? verdict.reach[tile]
					  : roundUp(verdict.reach[tile], lineSize),
				  form.sizes[tile])
				<< "tile " << tile;
		}
	}
}

/// The bytes of each tensor that a layer of the corpus reads or writes, in rising order.
std::vector<uint64_t> tensorSizes(const nlohmann::json &geometry)
{
	std::vector<uint64_t> sizes;
	const auto add = [&](uint64_t rows, uint64_t width, size_t elementSize = sizeof(Half)) {
		sizes.push_back(rows * roundUp(width * elementSize, lineSize));
	};
	const auto addImage = [&](const std::array<uint64_t, 3> &shape) {
		add(shape[0] * shape[1], shape[2]);
	};
	const auto size = [&](const char *key) { return geometry.value<uint64_t>(key, 1); };
	const std::string op = geometry.at("op");

	if (geometry.contains("layers")) {
		addImage(geometry.at("layers").front().at("input"));
		addImage(geometry.at("layers").back().at("output"));
	} else if (geometry.contains("output")) {
		for (const auto &input : geometry.contains("inputs")
						 ? geometry.at("inputs")
						 : nlohmann::json::array({ geometry.at("input") }))
			addImage(input);
		addImage(geometry.at("output"));
	} else if (op == "attention") {
		for (unsigned i = 0; i < 4; i++)
			add(size("S"), size("D"));
	} else if (op == "select") {
		add(size("C") * size("H"), size("W"), 1);
		for (unsigned i = 0; i < 3; i++)
			add(size("C") * size("H"), size("W"));
	} else if (geometry.contains("K")) {
		const bool turned = geometry.value("transpose_y", false);

		add(size("B") * size("M"), size("K"));
		add(size("B") * size("M"), size("N"));
		if (op == "matmul")
			add(size("B") * size(turned ? "N" : "K"), size(turned ? "K" : "N"));
	}
	std::ranges::sort(sizes);
	return sizes;
}

void expectLayerIsBounded(const nlohmann::json &layer)
{
	std::vector<Words> tasks;
	std::vector<uint64_t> reaches;

	for (const auto &texts : layer.at("tasks")) {
		Words &words = tasks.emplace_back();

		for (const auto &text : texts)
			words.push_back(std::stoul(text.get<std::string>(), nullptr, 16));
	}

	const Verdict verdict = verdictOn(forms::join(tasks));
	EXPECT_EQ(verdict.unbounded, "") << "task " << verdict.unboundedTask;
	if (layer.contains("constants") && layer.at("constants").is_object()) {
		EXPECT_LE(verdict.reach[forms::constants], layer.at("constants").at("size"));
	}

	for (const uint64_t reach : std::span(verdict.reach).subspan(firstTensorTile))
		if (reach)
			reaches.push_back(roundUp(reach, lineSize));
	std::ranges::sort(reaches);
	if (const auto sizes = tensorSizes(layer.at("geometry")); !sizes.empty()) {
		EXPECT_EQ(reaches, sizes);
	}
}

TEST(Bounds, EveryLayerOfTheCorpusNeedsItsTensorsAndNoMore)
{
	namespace fs = std::filesystem;
	const char *corpus = std::getenv("ANE_CORPUS");
	if (!corpus || !*corpus || !fs::exists(fs::path(corpus) / "words"))
		GTEST_SKIP() << "ANE_CORPUS names no corpus with a folder of words";

	unsigned layers = 0;
	for (const fs::path &path : fs::recursive_directory_iterator(fs::path(corpus) / "words")) {
		if (path.extension() != ".json")
			continue;

		SCOPED_TRACE(path.filename());
		const auto layer = nlohmann::json::parse(std::ifstream(path));
		if (layer.at("target") == "h14") {
			expectLayerIsBounded(layer);
			layers++;
		}
	}
	EXPECT_GT(layers, 0U);
}

TEST(Bounds, NameTheTaskThatReachesFurthest)
{
	const Verdict verdict = with("norm", { { Src1Offset, 0x4000 } });

	EXPECT_EQ(verdict.reach[forms::input], 0x4000 + 7 * 0x80 + 96U);
	EXPECT_EQ(verdict.reachTask[forms::input], 2U);
}

TEST(Bounds, DoNotWrap)
{
	EXPECT_EQ(
		with("copy", { { DstOffset, ~63U }, { DstOffsetHigh, ~0U } }).reach[forms::output],
		UINT64_MAX);
	EXPECT_GT(with("copy", { { DstOffset, ~63U } }).reach[forms::output], UINT32_MAX);
	EXPECT_GT(with("copy", { { Src1Row, 1U << 31 } }).reach[forms::input], UINT32_MAX);
	EXPECT_GT(with("3x3", { { CoeffBase, ~63U } }).reach[forms::constants], UINT32_MAX);
}

TEST(Bounds, CountTheSizesThatATaskInherits)
{
	const Verdict verdict = omitting("copy", Win);

	EXPECT_EQ(verdict.reach[forms::input], 3 * 0x180 + 255 * 0x80 + 2 * 256U);
	EXPECT_EQ(verdict.reachTask[forms::input], 1U);
}

TEST(Bounds, TrustNoAddressOrStrideFromAnEarlierTask)
{
	for (const auto &[name, field] : { std::pair{ "add", Src1Offset },
					   { "add", Src2Offset },
					   { "add", DstOffset },
					   { "3x3", CoeffOffset },
					   { "add", Src1Row },
					   { "add", Src2Plane },
					   { "add", DstRow },
					   { "groups", Src1Group },
					   { "groups", DstGroup },
					   { "woven", CoeffGroup },
					   { "woven", CoeffRound } }) {
		const Verdict verdict = omitting(name, field);

		EXPECT_THAT(verdict.unbounded, HasSubstr("that it does not set"))
			<< toString(field);
		EXPECT_EQ(verdict.unboundedTask, 1U);
	}
}

TEST(Bounds, TakeAnAddressWithoutATileAsAbsolute)
{
	for (const auto &[name, address] : { std::pair{ "add", 0x1110U },
					     { "add", 0x1128 },
					     { "add", 0x1508 },
					     { "3x3", 0x1908 },
					     { "table", 0x1a00 } })
		EXPECT_EQ(followedBy(name, { address / 4, 0x4000 }).unbounded,
			  "uses an address that is in no tile");
}

TEST(Bounds, FollowTheLastWriteOfAnAddress)
{
	const Verdict verdict = followedBy(
		"copy", { addressed | 9 << tileShift | twoValues | 0x1508 / 4, 0x40, 0 });

	EXPECT_EQ(verdict.unbounded, "");
	EXPECT_EQ(verdict.reach[9], 0x40 + forms::named("copy").sizes[forms::output]);
	EXPECT_TRUE(verdict.written >> 9 & 1);
}

TEST(Bounds, TakeATileAnywhereButInAnAddressAsWritten)
{
	for (const uint32_t address : { 0x150c, 0x1510, 0x1118, 0x1140, 0x1528 }) {
		const Verdict verdict =
			followedBy("copy", { addressed | 9 << tileShift | address / 4, 0 });

		EXPECT_NE(verdict.unbounded, "");
		EXPECT_TRUE(verdict.written >> 9 & 1);
	}
}

TEST(Bounds, AllowNoBitOrRegisterThatNobodyUses)
{
	for (const uint32_t address : { 0x24, 0x44, 0x548, 0x54c, 0x910, 0xd08, 0x1140, 0x1158,
					0x11d0, 0x1504, 0x1904, 0x19d8, 0x19e8, 0x1a08 })
		EXPECT_THAT(followedBy("copy", { address / 4, 1 }).unbounded, HasSubstr("a bit"))
			<< std::hex << address;
	for (const uint32_t address : { 0x4c, 0x564, 0x11d4, 0x1528, 0x1a18 })
		EXPECT_THAT(followedBy("copy", { address / 4, 0 }).unbounded,
			    HasSubstr("a register"))
			<< std::hex << address;
	for (const unsigned bit : { 21, 23, 30 })
		EXPECT_THAT(followedBy("copy", { 1U << bit | 0x1524 / 4, 0 }).unbounded,
			    HasSubstr("a record"));
}

TEST(Bounds, SayWhyATaskHasNone)
{
	const auto expectWhy = [](std::string_view name, Values values, const char *why) {
		EXPECT_THAT(with(name, values).unbounded, HasSubstr(why))
			<< name << ", " << toString(values.begin()->first);
	};

	expectWhy("copy", { { Exceptions, 1 } }, "header");
	expectWhy("copy", { { Din, 2 } }, "a bit");
	expectWhy("copy", { { SwitchOut, 1 } }, "a bit");
	for (const Field field : { Win, Hout, Cin, Groups, TileHeight, Dout })
		expectWhy("copy", { { field, 0 } }, "size of 0");
	expectWhy("add", { { TaskType, 7 } }, "unknown kind");
	expectWhy("add", { { ActiveNe, 4 } }, "unknown kind");
	expectWhy("copy", { { PatchWidth, 4 } }, "unknown kind");
	for (const Field field : { SrcEn, DstEn, Src1Type, Src2Type, ResultType, SourceRoute })
		expectWhy("add", { { field, 0 } }, "routes");
	expectWhy("copy", { { Ox, 2 } }, "window");
	expectWhy("3x3", { { Hout, 8 } }, "window");
	expectWhy("3x3", { { Px, 3 } }, "window");
	expectWhy("add", { { Broadcast2, BroadcastH } }, "repeats or transposes");
	expectWhy("add", { { TransposePlanar, 1 } }, "transposes");
	expectWhy("mean", { { TileHeight, 2 } }, "a strip at a time");
	expectWhy("copy", { { Src1Format, 0x08002031 } }, "unknown format");
	expectWhy("bytes", { { L2SrcHints, 0x500170 >> 2 } }, "unknown format");
	expectWhy("copy", { { ResultElement, 0 } }, "unknown format");
	expectWhy("add", { { PatchWidth, 4 } }, "pieces");
	expectWhy("copy", { { WorkUnit2, 3 } }, "pieces");
	expectWhy("3x3", { { CoeffSize, 0 } }, "whole lines");
	expectWhy("3x3", { { CoeffRound, 0x40 } }, "not woven");
	expectWhy("table", { { TableAlias, 0 } }, "table");

	expectWhy("copy", { { Cout, 8 } }, "shape");
	expectWhy("depthwise", { { UnicastCin, 2 } }, "shape");
	expectWhy("copy", { { DstBufferMode, 0 } }, "ring");
	expectWhy("kept", { { L2Src1Offset, 0x1fff00 } }, "L2");
	expectWhy("3x3", { { OcgSize, 5 } }, "lanes");
	expectWhy("3x3", { { CoeffEn, 0 } }, "waiting");
	expectWhy("table", { { TableEn, 0 } }, "waiting");
	expectWhy("3x3", { { CoeffSize, 0x80 } }, "more or fewer");
	expectWhy("3x3", { { Palettised, 1 }, { PaletteBits, 8 }, { CoeffSize, 0x80 } }, "palette");
	expectWhy("stride", { { Hin, 60 }, { Hout, 30 }, { CoeffSize, 0x10040 } }, "can hold");
}

TEST(Bounds, LetIdleCoresReadNoFurtherThanTheSparePage)
{
	forms::Form form = forms::named("woven");
	const uint64_t needed = form.sizes[forms::scratch];

	form.tasks.back().set(CoeffBase, 0x8000, 15);
	EXPECT_GT(verdictOn(form.chain()).reach[forms::scratch], needed + 0x4000);
}

} // namespace
