// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "forms.h"
#include "helpers.h"
#include "streams.h"

namespace ane::isa
{
namespace
{

using enum Field;
using enum Generation;
using Words = std::vector<uint32_t>;

/// The task as the engine would see it.
Task decoded(Generation generation, const Description &description)
{
	Task task(generation);

	EXPECT_EQ(task.load(encode(generation, description).encode()), std::nullopt);
	return task;
}

Words wordsOf(const Task &task, std::initializer_list<Field> fields)
{
	Words words;

	for (const Field field : fields)
		words.push_back(task.wordOf(field));
	return words;
}

TEST(Encoders, OneDescriptionMovesTheSameBytesInBothGenerations)
{
	const Shape shape{ 2, 3, 5, 40 };
	Description add = planar(shape, KindBinary);

	add.source.memory->tile = 5;
	add.second->memory->tile = 6;
	add.second->memory->offset = 0x80;
	add.result.memory->tile = 4;
	for (const Generation generation : { H13, H14 }) {
		const Task task = decoded(generation, add);

		EXPECT_EQ(geometry::inputShape(task), shape);
		EXPECT_EQ(task.tile(Port::Source2), 6U);
		EXPECT_EQ(geometry::reach(task, Port::Source1), 2U * 3 * 5 * 128);
		EXPECT_EQ(geometry::reach(task, Port::Source2), 2U * 3 * 5 * 128 + 0x80);
		EXPECT_EQ(geometry::reach(task, Port::Destination), 2U * 3 * 5 * 128);
		EXPECT_EQ(wordsOf(task, { Src1Type, ResultType }), (Words{ 0x1500172, 0x50017a }));
	}
}

TEST(Encoders, ATensorInScratchIsWaitedForAndKeptInTheCache)
{
	Description task = convolution({ { 1, 16, 1, 32 }, { 1, 16, 1, 32 } });

	task.source.memory->reuse = Reuse::Last;
	task.source.memory->waitForWrites = true;
	task.result.memory->reuse = Reuse::Later;
	EXPECT_EQ(wordsOf(decoded(H13, task), { SrcEn, DstEn }), (Words{ 0x7bb81, 0x040003c1 }));
	EXPECT_EQ(wordsOf(decoded(H14, task), { SrcEn, Src1Hints, DstEn }),
		  (Words{ 0x10000e41, 0x4e, 0x01000ef1 }));
	task.source.memory->reuse = Reuse::Later;
	EXPECT_EQ(wordsOf(decoded(H14, task), { SrcEn, Src1Hints }), (Words{ 0x10000ee1, 0xee }));
}

TEST(Encoders, WhatIsKeptInTheL2HasNoTransfer)
{
	const auto transfers = { SrcEn, Src1Format, DstEn, DstFormat, SourceRoute };
	Description task = planar({ 1, 4, 1, 8 }, KindBinary);

	task.source.memory = task.result.memory = std::nullopt;
	task.live = 0x10001;
	EXPECT_EQ(wordsOf(decoded(H13, task), transfers),
		  (Words{ 0x8881, 0x1000001, 0xc0, 0x1000000, 0x32 }));
	task.second->memory.reset();
	EXPECT_EQ(wordsOf(decoded(H13, task), transfers),
		  (Words{ 0x8880, 0x1000000, 0xc0, 0x1000000, 0x31 }));
	EXPECT_EQ(wordsOf(decoded(H14, task), transfers), (Words{ 0, 0, 0, 0, 0x31 }));
	EXPECT_EQ(decoded(H14, task).get(LiveResults), 3U);
}

TEST(Encoders, ATableLeadsEachStreamOnlyOnH13)
{
	const Shape shape{ 1, 2, 1, 1 };
	const Coefficients coefficients{ std::vector<Half>(4), {}, TableWords{} };
	Description task = convolution({ shape, shape, 1 });
	const auto sizes = [&](Generation generation) {
		Bytes constants;

		task.neural().streams = packStreams(encoderOf(generation), shape, task.neural(),
						    coefficients, constants);
		const Task seen = decoded(generation, task);
		return Words{ seen.get(TableSize), seen.get(CoeffBase, 1), seen.get(CoeffSize, 1),
			      static_cast<uint32_t>(constants.size()) };
	};

	EXPECT_EQ(sizes(H13), (Words{ 0, 0xc0, 0xc0, 0x180 }));
	EXPECT_EQ(sizes(H14), (Words{ 0x80, 0xc0, 0x40, 0x100 }));
	EXPECT_ERROR(EINVAL, "must lead each stream", encode(H13, task));
}

TEST(Encoders, AValueThatDoesNotFitIsRefused)
{
	Description task = convolution({ {}, {}, 0, 0, 33 });

	EXPECT_ERROR(EINVAL, "does not fit in Kw", encode(H13, task));
	EXPECT_EQ(encode(H14, task).get(Kw), 33U);
	task.source.memory->offset = 1ULL << 32;
	EXPECT_ERROR(EINVAL, "does not fit in Src1Offset", encode(H14, task));
}

} // namespace
} // namespace ane::isa
