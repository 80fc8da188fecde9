// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the forms must be, apart from right. None of this needs Apple's examples.
#include "store.h"

#include <gtest/gtest.h>

namespace ane::compiler::forms
{
namespace
{

using enum Field;
using enum Generation;
using Numbers = std::vector<uint32_t>;

step::Convolve convolution(Store &store, uint32_t inputs, uint32_t outputs, uint32_t side,
			   uint32_t kernel = 1, uint32_t stride = 1)
{
	return { store.padded({ 1, inputs, side * stride, side * stride }),
		 store.padded({ 1, outputs, side, side }),
		 1,
		 kernel,
		 kernel,
		 stride,
		 kernel / 2,
		 kernel / 2 };
}

Block matrix(Store &store, uint32_t rows, uint32_t columns, uint32_t count = 1)
{
	return store.padded({ 1, count, rows, columns });
}

/// The word that holds @p field, in each task.
Numbers wordsOf(const Store &store, Field field)
{
	Numbers words;

	for (Description &task : store.tasks()) {
		forEachAddress(task, [](Port, unsigned &tile, uint64_t) { tile = scratchTile; });
		words.push_back(isa::encode(store.generation, task).wordOf(field));
	}
	return words;
}

Numbers halvesOf(std::span<const std::byte> bytes)
{
	Numbers values;

	for (size_t i = 0; i < bytes.size(); i += 2)
		values.push_back(static_cast<uint32_t>(bytes[i]) |
				 static_cast<uint32_t>(bytes[i + 1]) << 8);
	return values;
}

Kernel counting(uint32_t count)
{
	std::vector<Half> weights;

	for (uint32_t i = 0; i < count; i++)
		weights.push_back({ static_cast<uint16_t>(i) });
	return kernelOf(weights);
}

TEST(Formulas, TheLastRoundIsSpreadEvenly)
{
	Store store(H13);
	step::Convolve step = convolution(store, 1, 24, 16);

	step.kernel = counting(24);
	store.append(step);

	const Numbers halves = halvesOf(store.constants());
	const auto stream = [&](size_t engine) {
		return Numbers{ halves.at(32 * engine), halves.at(32 * engine + 1) };
	};
	EXPECT_EQ(stream(7), (Numbers{ 14, 15 }));
	EXPECT_EQ(stream(8), (Numbers{ 16, 0 }));
	EXPECT_EQ(stream(15), (Numbers{ 23, 0 }));
}

TEST(Formulas, AStridedKernelIsStoredByPhaseAndKeepsItsZeros)
{
	Store store(H13);
	step::Convolve step = convolution(store, 1, 1, 16, 3, 2);

	step.kernel = counting(9);
	store.append(step);

	const std::vector<std::byte> bytes = store.constants();
	Numbers stream;
	for (const std::byte value : std::span(bytes).first(25))
		stream.push_back(static_cast<uint32_t>(value));
	// The length, and then each phase's mask and taps. Every other slot is a lane of padding.
	EXPECT_EQ(stream, (Numbers{ 22, 0, 0, 0x55, 0, 0, 2, 0, 6, 0, 8, 0, 0x11,
				    1,  0, 7, 0,    5, 3, 0, 5, 0, 1, 4, 0 }));
}

TEST(Formulas, SlicesArePowersOfTwoAndShareTheirSourceOnlyOnH14)
{
	Store h13(H13);
	Store h14(H14);

	for (Store *store : { &h13, &h14 }) {
		store->append(convolution(*store, 512, 200, 14, 3));
		EXPECT_EQ(wordsOf(*store, Cout), (Numbers{ 64, 64, 72 }));
	}
	EXPECT_EQ(wordsOf(h13, Src1Type), (Numbers{ 0x500172, 0x500172, 0x500172 }));
	EXPECT_EQ(wordsOf(h14, Src1Type), (Numbers{ 0x500171, 0, 0 }));
	EXPECT_EQ(wordsOf(h14, LiveResults), (Numbers{ 0xf, 0xf, 0 }));
}

TEST(Formulas, AnAttentionTileHasTheLinksOfItsGeneration)
{
	Store h13(H13);
	Store h14(H14);

	for (Store *store : { &h13, &h14 })
		store->append(step::Attention{ matrix(*store, 128, 64), matrix(*store, 1500, 64),
					       matrix(*store, 1500, 64), matrix(*store, 128, 64) });
	EXPECT_EQ(wordsOf(h13, Src1Type), (Numbers{ 0x500172, 0x172, 0x120, 0x120, 0x400100, 0x108,
						    0x400104, 0x108, 0x100171 }));
	EXPECT_EQ(wordsOf(h14, Src1Type), (Numbers{ 0x500172, 0x142, 0x104, 0x104, 0x400100, 0x108,
						    0x400104, 0x108, 0x100142 }));
	EXPECT_EQ(wordsOf(h14, ResultType),
		  (Numbers{ 0x50087a, 0x140, 0x400140, 0, 0, 0x140, 0, 0x84a, 0x14a }));
}

TEST(Formulas, ALayerOfWhispersEncoderWastesNoTask)
{
	for (const Generation generation : { H13, H14 }) {
		const auto count = [&](const std::function<Step(Store &)> &make) {
			Store store(generation);

			store.append(make(store));
			return store.tasks().size();
		};

		EXPECT_EQ(count([](Store &store) {
				  return step::Linear{ matrix(store, 1500, 1536),
						       matrix(store, 1500, 384) };
			  }),
			  3U * 3);
		EXPECT_EQ(count([](Store &store) {
				  return step::Normalise{ matrix(store, 1500, 384),
							  matrix(store, 1500, 384) };
			  }),
			  4U * 5);
		EXPECT_EQ(count([](Store &store) {
				  const Block any = matrix(store, 1500, 384);

				  return step::Binary{ any, any, any };
			  }),
			  1U);
		EXPECT_EQ(count([](Store &store) {
				  const Block any = matrix(store, 1500, 64, 6);

				  return step::Attention{ any, any, any, any };
			  }),
			  6U * 12 * 9);
	}
}

TEST(Formulas, AShortLastBlockOfATransposeStartsEarlierOnALine)
{
	constexpr uint32_t height = 12 * 512 + 109;
	Store store(H13);

	store.append(step::Turn{ matrix(store, height, 2100), matrix(store, 2100, height) });

	const isa::Transfer last = *store.tasks().back().result.memory;
	EXPECT_EQ(last.shape.w, 109U + 32);
	EXPECT_EQ(last.offset % last.plane, (height - last.shape.w) * sizeof(Half));
}

TEST(Formulas, WeightsAreReadLateAndOnceForAllBatchesAndBlocks)
{
	Store store(H14);
	size_t reads = 0;

	store.append(step::Linear{ matrix(store, 700, 40, 3),
				   matrix(store, 700, 384, 3),
				   { [&](uint32_t, std::span<Half>) { reads++; } } });
	EXPECT_EQ(reads, 0U);
	EXPECT_EQ(store.constants().size(), 40U * 384 * sizeof(Half));
	EXPECT_EQ(reads, 384U);
}

TEST(Formulas, EvidenceFollowsTheSizeAndTheGeneration)
{
	const auto evidence = [](Generation generation, uint32_t outputs, uint32_t side,
				 uint32_t kernel) {
		Store store(generation);

		store.append(convolution(store, 64, outputs, side, kernel));
		return store.forms.at(0).evidence;
	};

	EXPECT_EQ(evidence(H13, 64, 56, 3), Evidence::Silicon);
	EXPECT_EQ(evidence(H14, 64, 56, 3), Evidence::Silicon);
	EXPECT_EQ(evidence(H13, 24, 56, 3), Evidence::Apple);
	EXPECT_EQ(evidence(H13, 64, 35, 3), Evidence::Apple);
	EXPECT_EQ(evidence(H13, 64, 56, 5), Evidence::Apple);
	EXPECT_EQ(evidence(H13, 64, 160, 3), Evidence::Inferred);
}

TEST(Formulas, WhatNoFormTakesDoesNotFit)
{
	Store store(H13);
	const auto attention = [&](uint32_t queries, uint32_t keys) {
		return step::Attention{ matrix(store, queries, 64), matrix(store, keys, 64),
					matrix(store, keys, 64), matrix(store, queries, 64) };
	};

	EXPECT_TRUE(fits(convolution(store, 8192, 8192, 300)));
	EXPECT_FALSE(fits(convolution(store, 3, 8, 16, 9)));
	EXPECT_FALSE(fits(convolution(store, 3, 8, 16, 3, 3)));
	EXPECT_FALSE(fits(convolution(store, 2048, 16, 14, 3)));
	EXPECT_FALSE(fits(convolution(store, 1024, 16, 600, 3)));
	EXPECT_THROW(store.append(convolution(store, 3, 8, 16, 9)), Error);
	EXPECT_TRUE(fits(attention(128, 3900)));
	EXPECT_FALSE(fits(attention(127, 1500)));
	EXPECT_FALSE(fits(attention(128, 4097)));
	EXPECT_FALSE(fits(step::Reduce{ matrix(store, 1000, 1000), matrix(store, 1, 1) }));
}

} // namespace
} // namespace ane::compiler::forms
