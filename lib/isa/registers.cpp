// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "registers.h"

#include <algorithm>

namespace ane
{

namespace
{

struct Bits {
	bool header = false;
	uint32_t address = 0;
	unsigned high = 0;
	unsigned low = 0;
	unsigned lanes = 0;
};

constexpr Place locate(Generation generation, const Bits &bits)
{
	if (!bits.lanes)
		return {};

	const Register found = findRegister(generation, bits.address);
	// Evaluated while compiling, so a mistake in the table stops the build.
	if (!bits.header && found.remaining < bits.lanes)
		throw Error(EINVAL, "a field lies outside the register blocks");
	return { bits.address, static_cast<uint8_t>(bits.header ? bits.address / 4 : found.index),
		 static_cast<uint8_t>(bits.low), static_cast<uint8_t>(bits.lanes),
		 ~0U >> (31 - bits.high + bits.low) };
}

// clang-format off
#define NONE Bits{}
#define HEAD(word, high, low) Bits{ true, 4 * (word), high, low, 1 }
#define EACH(address, high, low, count) Bits{ false, address, high, low, count }
#define REG(address, high, low) EACH(address, high, low, 1)
// clang-format on

constexpr std::array h13Places{
#define ANE_NUMBERED_FIELD(number, name, h13, h14) locate(Generation::H13, h13),
#include <ane/fields.def>
};

constexpr std::array h14Places{
#define ANE_NUMBERED_FIELD(number, name, h13, h14) locate(Generation::H14, h14),
#include <ane/fields.def>
};

constexpr std::array<std::string_view, h13Places.size()> names{
#define ANE_NUMBERED_FIELD(number, name, h13, h14) #name,
#include <ane/fields.def>
};

constexpr std::array numbers{
#define ANE_NUMBERED_FIELD(number, name, h13, h14) size_t{ number },
#include <ane/fields.def>
};

static_assert(
	[] {
		for (size_t i = 0; i < numbers.size(); i++)
			if (numbers.at(i) != i)
				return false;
		return true;
	}(),
	"the rows of fields.def are in order of number, with no gaps");

constexpr bool isPartOf(const Place &part, const Place &whole)
{
	const uint32_t inner = part.mask << part.shift;
	const uint32_t outer = whole.mask << whole.shift;

	return part.index == whole.index && part.lanes == whole.lanes && inner != outer &&
	       !(inner & ~outer);
}

using WordMasks = std::array<uint32_t, 256>;

constexpr WordMasks gatherBits(std::span<const Place> places)
{
	WordMasks masks{};

	for (size_t i = 0; i < places.size(); i++) {
		const Place &place = places[i];
		const auto holds = [&](const Place &whole) { return isPartOf(place, whole); };

		for (unsigned lane = 0; lane < place.lanes; lane++) {
			if (masks.at(place.index + lane) & place.mask << place.shift &&
			    std::ranges::none_of(places.first(i), holds))
				throw Error(EINVAL, "two fields overlap");
			masks.at(place.index + lane) |= place.mask << place.shift;
		}
	}
	return masks;
}

constexpr WordMasks h13Named = gatherBits(h13Places);
constexpr WordMasks h14Named = gatherBits(h14Places);

} // namespace

std::string toString(Generation generation)
{
	switch (generation) {
	case Generation::H13:
		return "M1 (H13)";
	case Generation::H14:
		return "M2 (H14)";
	}
	return fmt::format("H{}", static_cast<uint32_t>(generation));
}

std::string_view toString(Field field)
{
	return names.at(static_cast<size_t>(field));
}

std::span<const Place> placesOf(Generation generation)
{
	return generation == Generation::H13 ? h13Places : h14Places;
}

const Place &placeFor(Generation generation, Field field, uint32_t value, unsigned lane)
{
	const Place &place = placeOf(generation, field);

	if (!place.lanes)
		fail(EINVAL, "{} has no field {}", toString(generation), toString(field));
	if (lane >= place.lanes)
		fail(EINVAL, "{} has no lane {}", toString(field), lane);
	if (value > place.mask)
		fail(EINVAL, "{:#x} does not fit in {}, which holds up to {:#x}", value,
		     toString(field), place.mask);
	return place;
}

uint32_t namedBits(Generation generation, unsigned index)
{
	return (generation == Generation::H13 ? h13Named : h14Named).at(index);
}

const PortFields &fieldsOf(Port port)
{
	using enum Field;
	static constexpr std::array<PortFields, 5> ports{ {
		{ "source 1", Src1Tile, Src1TileEn, Src1Offset, Src1OffsetHigh },
		{ "source 2", Src2Tile, Src2TileEn, Src2Offset, Src2OffsetHigh },
		{ "the destination", DstTile, DstTileEn, DstOffset, DstOffsetHigh },
		{ "a coefficient stream", CoeffTile, CoeffTileEn, CoeffOffset, CoeffOffsetHigh },
		{ "the lookup table", CoeffTile, CoeffTileEn, TableOffset, TableOffsetHigh },
	} };

	return ports.at(static_cast<size_t>(port));
}

} // namespace ane
