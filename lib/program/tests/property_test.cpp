// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/npy.h>
#include <ane/task.h>
#include <ane/text.h>

#include "helpers.h"
#include "registers.h"

#include <algorithm>
#include <random>

#include <rapidcheck.h>

namespace ane
{
namespace
{

/// With a fixed seed, unless RC_PARAMS gives another.
template <typename Property>
void expectAlways(Property property)
{
	setenv("RC_PARAMS", "seed=1 max_success=200", 0);
	EXPECT_TRUE(rc::check(property));
}

uint32_t upTo(uint32_t low, uint32_t high)
{
	return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<uint64_t>(low, high + 1ULL));
}

/// Dimensions of 1 and strides with no gap take paths of their own, so both are made common.
Layout anyLayout()
{
	const auto size = [](uint32_t most) { return upTo(0, 2) ? upTo(1, most) : 1; };
	const auto gap = [] { return upTo(0, 2) ? 0 : 2 * upTo(0, 40); };
	Layout layout = Layout::padded({ size(2), size(5), size(4), size(70) });

	if (upTo(0, 1))
		layout.rowStride = 2 * layout.shape.w + gap();
	layout.planeStride = layout.shape.h * layout.rowStride + gap();
	layout.batchStride = layout.shape.c * layout.planeStride + gap();
	return layout;
}

/// Any but NaN.
std::vector<Half> anyHalves(size_t count)
{
	std::minstd_rand random(upTo(1, 1 << 30));
	std::vector<Half> values(count);

	for (Half &value : values)
		value.bits = random() % 0x7c01 | (random() & 0x8000);
	return values;
}

Generation anyGeneration()
{
	return upTo(0, 1) ? Generation::H13 : Generation::H14;
}

Task anyTask(Generation generation)
{
	const std::span<const Place> places = placesOf(generation);
	Task task(generation);

	for (uint32_t count = upTo(1, 60); count--;) {
		const uint32_t field = upTo(static_cast<uint32_t>(Field::Win), places.size() - 1);
		const Place &place = places[field];

		if (place.lanes)
			task.set(static_cast<Field>(field), upTo(0, place.mask),
				 upTo(0, place.lanes - 1));
	}
	return task.bind(Port::Coefficients, upTo(0, 3));
}

ProgramParts anyProgram(Generation generation)
{
	ProgramParts parts(generation);
	const std::vector<Half> constants = anyHalves(upTo(1, 300));
	const std::span bytes = as_bytes(std::span(constants));

	for (unsigned index = firstTensorTile; index < tileCount(generation);
	     index += upTo(1, 20)) {
		const std::array<std::string, 5> names{ "", "x", "x@output", "\x1b\xff",
							"t" + std::to_string(index) };
		const Role role = upTo(0, 1) ? Role::Input : Role::Output;
		const std::string &name = names.at(upTo(0, 4));

		parts.addTensor(index, role, name, anyLayout().shape);
	}
	if (upTo(0, 1))
		parts.tiles.push_back(
			{ scratchTile, Role::Scratch, upTo(1, 9) * pageSize, {}, {} });
	for (uint32_t count = upTo(1, 4); count--;)
		parts.chain.append(anyTask(generation));
	parts.constants.assign(bytes.begin(), bytes.end());
	return parts;
}

TEST(Property, PackPutsEachElementAtItsAddressAndZeroesTheRest)
{
	expectAlways([] {
		const Layout layout = anyLayout();
		const Shape &shape = layout.shape;
		const std::vector<Half> halves = anyHalves(shape.elements());
		std::vector<float> floats(halves.size());
		Bytes expected(layout.size());

		std::ranges::transform(halves, floats.begin(), &Half::toFloat);
		for (size_t i = 0; i < halves.size(); i++) {
			const size_t row = i / shape.w;
			const size_t plane = row / shape.h;

			std::memcpy(&expected[plane / shape.c * layout.batchStride +
					      plane % shape.c * layout.planeStride +
					      row % shape.h * layout.rowStride + i % shape.w * 2],
				    &halves[i], 2);
		}
		expected.resize(expected.size() + 64, std::byte{ 0xa5 });

		Bytes fromHalves(expected.size(), std::byte{ 0xa5 });
		Bytes fromFloats = fromHalves;
		pack(layout, halves, fromHalves);
		pack(layout, floats, fromFloats);
		return fromHalves == expected && fromFloats == expected;
	});
}

TEST(Property, UnpackUndoesPackAndStopsAtTheDenseSize)
{
	expectAlways([] {
		const Layout layout = anyLayout();
		const size_t count = layout.shape.elements();
		const std::vector<Half> original = anyHalves(count + 32);
		std::vector<Half> halves = original;
		std::vector<float> floats(original.size());
		Bytes tile(layout.size());

		pack(layout, std::span(original).first(count), tile);
		std::ranges::transform(original, floats.begin(), &Half::toFloat);
		std::fill_n(halves.begin(), count, Half{ 0x7e00 });
		std::fill_n(floats.begin(), count, 1e9F);
		unpack(layout, tile, std::span(halves).first(count));
		unpack(layout, tile, std::span(floats).first(count));
		return halves == original &&
		       std::ranges::equal(floats, original, {}, {}, &Half::toFloat);
	});
}

TEST(Property, AnArrayReadsBackAsWritten)
{
	expectAlways([] {
		const Shape shape = anyLayout().shape;
		const Array array{ shape, anyHalves(shape.elements()) };
		const Bytes file = encodeNpy(array);

		return parseNpy(file, "a").array == array &&
		       parseNpy(file, "a", shape).array == array;
	});
}

TEST(Property, ATaskDecodesAsItWasBuilt)
{
	expectAlways([] {
		const Generation generation = anyGeneration();
		const Task task = anyTask(generation);
		const std::span<const Place> places = placesOf(generation);
		Task decoded(generation);
		bool same = !decoded.load(task.encode());

		for (auto i = static_cast<size_t>(Field::Win); i < places.size(); i++)
			for (unsigned lane = 0; lane < places[i].lanes; lane++)
				same &= decoded.get(static_cast<Field>(i), lane) ==
					task.get(static_cast<Field>(i), lane);
		return same && decoded.tile(Port::Coefficients) == task.tile(Port::Coefficients);
	});
}

TEST(Property, AHwxFileReadsBackAsWritten)
{
	expectAlways([] {
		const ProgramParts parts = anyProgram(anyGeneration());
		const ProgramParts again(Program::parse(encodeHwx(parts.assemble("p"))));

		return again.tiles == parts.tiles && again.constants == parts.constants &&
		       again.chain.taskCount() == parts.chain.taskCount() &&
		       std::ranges::equal(again.chain.bytes(), parts.chain.bytes());
	});
}

TEST(Property, AnAnecFileKeepsTheOrderOfTensorsAndIsConvertedOnlyOnce)
{
	expectAlways([] {
		const ProgramParts parts = anyProgram(Generation::H13);
		const Program program = parts.assemble("p");
		const Bytes file = encodeAnec(program);
		const Program again = Program::parse(file);
		const auto same = [](const std::vector<Tile> &a, const std::vector<Tile> &b) {
			return std::ranges::equal(a, b, {}, &Tile::layout, &Tile::layout);
		};

		return same(again.inputs(), program.inputs()) &&
		       same(again.outputs(), program.outputs()) &&
		       ProgramParts(again).constants == parts.constants &&
		       encodeAnec(again) == file;
	});
}

TEST(Property, PrintableTextIsOneValidLineAndStaysAsItIs)
{
	expectAlways([](const std::string &text) {
		const std::string shown = printable(text);

		return printable(shown) == shown && validUtf8(shown) == shown &&
		       std::ranges::none_of(shown, [](unsigned char c) { return c < ' '; });
	});
}

} // namespace
} // namespace ane
