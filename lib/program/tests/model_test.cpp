// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "helpers.h"
#include "placement.h"
#include "sample_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace ane
{
namespace
{

using namespace std::chrono_literals;
using test::sampleModel;
using test::sampleParts;

constexpr Generation m1 = Generation::H13;

Bytes constantsOf(const Program &program)
{
	Bytes bytes(program.constantsSize());

	program.readConstants(bytes);
	return bytes;
}

TEST(ModelFile, KeepsEveryPart)
{
	for (const Generation generation : { Generation::H13, Generation::H14 }) {
		ModelParts parts = sampleParts(generation);
		parts.inputs[0].tensor = { std::string("a\0\xff\"b", 5), DataType::Uint8, { 64 } };
		parts.layers[2].about.work = { 1, 2, 3, 4, 5, 6, 7, 8, { 9, 10, 11 } };

		const Model before = assemble(parts, "sample");
		const Model after = Model::parse(before.encode());
		EXPECT_EQ(after.generation(), generation);
		EXPECT_EQ(after.inputs(), before.inputs());
		EXPECT_EQ(after.outputs(), before.outputs());
		EXPECT_EQ(after.layers(), before.layers());
		EXPECT_EQ(encodeManifest(partsOf(after)), encodeManifest(parts));
		EXPECT_EQ(after.scratchSize(), 2 * test::samplePage);
		ASSERT_EQ(after.programs().size(), 2U);
		EXPECT_EQ(after.programs()[1].tasks(), before.programs()[1].tasks());
		EXPECT_EQ(constantsOf(after.programs()[0]), Bytes(0x100, std::byte{ 'W' }));
	}
}

TEST(ModelFile, IsTheSameOnDiskAndInAnyTimeZone)
{
	const Folder folder;
	const Bytes here = sampleModel(m1).encode();

	setenv("TZ", "FAR-13", 1);
	tzset();
	sampleModel(m1).write(folder / "model");
	unsetenv("TZ");
	tzset();
	EXPECT_EQ(bytesOf(folder.read("model")), here);
}

TEST(ModelFile, DamagedWeightsAreNeitherReadNorCopied)
{
	Bytes file = sampleModel(m1).encode();
	*std::search_n(file.begin(), file.end(), 8, std::byte{ 'W' }) ^= std::byte{ 1 };

	const Folder folder;
	const Model model = Model::parse(file, "hurt");
	std::byte last{};
	EXPECT_ERROR(ENOEXEC, "hurt: program-0000.hwx: damaged", constantsOf(model.programs()[0]));
	EXPECT_ERROR(ENOEXEC, "checksum", model.programs()[0].readConstants({ &last, 1 }, 0xff));
	EXPECT_ERROR(ENOEXEC, "checksum", model.write(folder / "copy"));
	EXPECT_EQ(folder.count(), 0U);
}

TEST(ModelFile, NoChangedOrMissingByteGivesAnotherModel)
{
	const Bytes file = sampleModel(m1).encode();
	const auto refusedOrEqual = [&](const Bytes &changed) {
		try {
			return Model::parse(changed).encode() == file;
		} catch (const Error &error) {
			return error.code() == ENOEXEC || error.code() == E2BIG;
		}
	};

	ASSERT_EQ(Model::parse(file).encode(), file);
	for (size_t at = 0; at < file.size(); at += at < 64 || at + 256 > file.size() ? 1 : 101) {
		Bytes changed = file;

		changed[at] ^= std::byte{ 4 };
		ASSERT_TRUE(refusedOrEqual(changed)) << at;
		changed.resize(at);
		ASSERT_TRUE(refusedOrEqual(changed)) << at;
	}
}

TEST(ModelFile, IsToldFromAProgram)
{
	const Folder folder;

	sampleModel(m1).write(folder / "model");
	writeHwx(sampleModel(m1).programs()[0], folder / "program");
	EXPECT_TRUE(holds_alternative<Model>(readCompiled(folder / "model")));
	EXPECT_TRUE(holds_alternative<Program>(readCompiled(folder / "program")));
	EXPECT_ERROR(ENOEXEC, "Model::read()", Program::read(folder / "model"));
	EXPECT_ERROR(ENOEXEC, "a single .hwx program", Model::read(folder / "program"));
}

TEST(ModelParts, ThatDoNotFitAreRefused)
{
#define REFUSED(code, words, ...)                                                                  \
	EXPECT_ERROR(code, words, ModelParts parts = sampleParts(m1); __VA_ARGS__;                 \
		     assemble(parts, "sample"))
	REFUSED(ENOEXEC, "input 'x': damaged", parts.inputs[0].placement.offset = 0x4000 - 63 * 64);
	REFUSED(ENOEXEC, "output 'y': damaged", parts.outputs[0].placement.axes[0].stride = 512);
	REFUSED(E2BIG, "stride", parts.outputs[0].placement.axes[0].stride = -2);
	REFUSED(E2BIG, "offset", parts.outputs[0].placement.offset = -64);
	REFUSED(E2BIG, "axes", parts.inputs[0].placement.axes.resize(17, { 1, 0 }));
	REFUSED(ENOEXEC, "its layout has 64", parts.inputs[0].tensor.dims = { 63 });
	REFUSED(ENOEXEC, "buffer 3", parts.layers[1].result.buffer = 3);
	REFUSED(ENOEXEC, "shares its buffer", parts.outputs[0].placement.buffer = 0);
	REFUSED(ENOEXEC, "int64", parts.inputs[0].tensor.type = DataType::Int64);
	REFUSED(ENOEXEC, "program 2", parts.runs[1].program = 2);
	REFUSED(ENOEXEC, "does not bind", parts.runs[1].bindings[0].tile = 9);
	REFUSED(ENOEXEC, "from offset 32768", parts.runs[1].bindings[1].offset = 0x8000);
	REFUSED(ENOEXEC, "write to an input", parts.runs[0].bindings[1].buffer = 0);
	REFUSED(ENOEXEC, "its layers 4", parts.layers.pop_back());
	REFUSED(ENOEXEC, "holds a program for M1", parts.generation = Generation::H14);
	REFUSED(E2BIG, "bytes of buffers", parts.buffers.resize(8, limits::tileSize));
#undef REFUSED
}

TEST(ModelParts, APrefixHasTheWordsOfAProgramThatEndsThere)
{
	constexpr uint32_t lastEvents = 0x22;

	for (const Generation generation : { Generation::H13, Generation::H14 }) {
		const ModelParts whole = sampleParts(generation);
		const Model prefix = assemble(prefixOf(whole, 2), "prefix");
		const Chain cut(prefix.programs().at(1));
		const Chain shorter =
			reference::chainProgram(generation, 2, test::powerOfTwo).chain;
		Task got(generation);
		Task wanted(generation);

		ASSERT_EQ(prefix.jobCount(), 2U);
		ASSERT_EQ(cut.taskCount(), 2U);
		EXPECT_TRUE(std::ranges::equal(cut.words(0), Chain(whole.programs[1]).words(0)));
		got.load(cut.words(1));
		wanted.load(shorter.words(1));
		EXPECT_EQ(got.get(Field::Events) & lastEvents, lastEvents);
		for (const Field field : { Field::EndOfNetwork, Field::NextTileEn,
					   Field::NextPointer, Field::KernelLastTask })
			EXPECT_EQ(got.get(field), wanted.get(field)) << toString(field);
		EXPECT_EQ(prefixOf(whole, 4).programs.size(), 2U);
	}
}

TEST(Estimate, AddsTheFiveCosts)
{
	const Estimate time = estimate({ .tasks = 1000,
					 .waits = 200,
					 .multiplyAdds = 1,
					 .paddedMultiplyAdds = 24'000'000'000,
					 .bytes = 900'000'000,
					 .values = 120'000'000 });

	EXPECT_EQ(time.fast, 2ms + 1ms + 10ms + 20ms + 3ms);
	EXPECT_EQ(time.slow, 3ms + 1ms + 24ms + 45ms + 8ms);
}

/// The axes lie in any order, with or without gaps.
Placement randomPlacement(std::mt19937 &random)
{
	constexpr std::array<uint64_t, 9> sizes{ 1, 2, 3, 4, 5, 8, 9, 16, 37 };
	Placement placement{ 0, random() % 3 * 2, std::vector<Placement::Axis>(random() % 5) };
	std::vector<size_t> order(placement.axes.size());
	uint64_t stride = random() % 4 ? 2 : 6;

	std::iota(order.begin(), order.end(), 0);
	std::ranges::shuffle(order, random);
	for (const size_t axis : order) {
		placement.axes[axis] = { sizes.at(random() % (stride > 2000 ? 3 : 9)), stride };
		stride = stride * placement.axes[axis].size + (random() % 3 ? 0 : 10);
	}
	return placement;
}

TEST(Placement, PutsEachValueAtItsStridesAndTouchesNothingElse)
{
	std::mt19937 random(1);

	for (int round = 0; round < 1000; round++) {
		const Placement placement = randomPlacement(random);
		Bytes expected(endOf(placement) + 32, std::byte{ 0xee });
		Bytes buffer = expected;
		size_t count = 1;

		for (const Placement::Axis &axis : placement.axes)
			count *= axis.size;

		std::vector<Half> dense(count);
		for (size_t i = 0; i < count; i++) {
			uint64_t offset = placement.offset;

			for (size_t axis = placement.axes.size(), rest = i; axis--;) {
				offset += rest % placement.axes[axis].size *
					  placement.axes[axis].stride;
				rest /= placement.axes[axis].size;
			}
			dense[i].bits = static_cast<uint16_t>(random());
			std::memcpy(&expected[offset], &dense[i], sizeof(Half));
		}

		std::vector<Half> back(count);
		scatter(placement, dense, buffer);
		gather(placement, expected, back);
		ASSERT_TRUE(buffer == expected && back == dense) << round;
	}
}

TEST(Placement, IsAlikeHoweverItsAxesAreSplit)
{
	const Placement rows{ 0, 0, { { 6, 64 }, { 8, 2 } } };

	EXPECT_TRUE(lieAlike(rows, { 1, 0, { { 2, 192 }, { 3, 64 }, { 2, 8 }, { 4, 2 } } }));
	EXPECT_FALSE(lieAlike(rows, { 0, 0, { { 6, 128 }, { 8, 2 } } }));
	EXPECT_FALSE(lieAlike(rows, { 0, 64, rows.axes }));
}

template <typename Value>
std::vector<float> converted(DataType tensor, DataType type, const std::vector<Value> &values)
{
	std::vector<Half> halves(values.size());
	std::vector<float> floats(values.size());

	toHalves({ "x", tensor, { 1, std::ssize(values) } }, type, as_bytes(std::span(values)),
		 halves);
	std::ranges::transform(halves, floats.begin(), &Half::toFloat);
	return floats;
}

TEST(Conversion, RoundsOnlyFloatsAndOnlyOnce)
{
	using enum DataType;
	using Floats = std::vector<float>;

	EXPECT_EQ(converted<float>(Float32, Float32, { 2049, 65519, -INFINITY }),
		  (Floats{ 2048, 65504, -INFINITY }));
	EXPECT_EQ(converted<double>(Float32, Float64, { 2049 + 1e-9 }), Floats{ 2050 });
	EXPECT_EQ(converted<int8_t>(Int8, Int8, { -128, 127 }), (Floats{ -128, 127 }));
	EXPECT_EQ(converted<uint8_t>(Uint8, Uint8, { 0, 255 }), (Floats{ 0, 255 }));
	EXPECT_EQ(converted<int64_t>(Uint8, Int64, { 200 }), Floats{ 200 });
	EXPECT_ERROR(EINVAL, "(0, 1) is NaN", converted<float>(Float32, Float32, { 1, NAN }));
	EXPECT_ERROR(EINVAL, "NaN", converted<uint16_t>(Float16, Float16, { 0xfc01 }));
	EXPECT_ERROR(EINVAL, "65520, beyond", converted<float>(Float32, Float32, { 65520 }));
	EXPECT_ERROR(EINVAL, "integer 2049", converted<int32_t>(Float32, Int32, { 2049 }));
	EXPECT_ERROR(EINVAL, "0 to 255", converted<float>(Uint8, Float32, { 0.5 }));
	EXPECT_ERROR(EINVAL, "0 to 255", converted<int8_t>(Uint8, Int8, { -1 }));
	EXPECT_ERROR(EINVAL, "-128 to 127", converted<uint8_t>(Int8, Uint8, { 128 }));
}

template <typename Byte>
void expectRounding(DataType type)
{
	for (uint16_t bits = 0; bits < 0xfc00; bits = bits == 0x7bff ? 0x8000 : bits + 1) {
		const float wanted = std::clamp<float>(std::nearbyint(Half{ bits }.toFloat()),
						       std::numeric_limits<Byte>::min(),
						       std::numeric_limits<Byte>::max());
		Half value{ bits };
		Byte got = 0;

		fromHalves({ "y", type, {} }, { &value, 1 }, type,
			   as_writable_bytes(std::span(&got, 1)));
		ASSERT_EQ(got, wanted) << bits;
	}
}

TEST(Conversion, GivesIntegersRoundedToEvenAndSaturated)
{
	expectRounding<uint8_t>(DataType::Uint8);
	expectRounding<int8_t>(DataType::Int8);
}

} // namespace
} // namespace ane
