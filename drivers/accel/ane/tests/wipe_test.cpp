// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The program with which the driver wipes an M2 between users.
#include "forms.h"

#include "builder.h"

#include <ane/datapath.h>
#include <ane/reference.h>

#include <gtest/gtest.h>

#include <algorithm>

namespace
{

using namespace ane;
using enum Field;
using Bytes = std::vector<std::byte>;

constexpr uint32_t l2Size = 2 << 20;

class Wiping : public testing::Test
{
protected:
	Wiping()
	{
		for (size_t at = 4; at < wipe.chain.words.size(); at = roundUp(at, 4)) {
			const size_t count = wipe.chain.words[at] >> 16;

			starts.push_back(at * sizeof(uint32_t));
			tasks.emplace_back(h14).load(
				std::span(wipe.chain.words).subspan(at, count));
			at += count;
		}
	}

	void run(std::span<const Task> list, Bytes constants, Bytes input, Bytes &output)
	{
		std::array<std::span<std::byte>, 6> tiles;
		Chain chain(h14);

		for (const Task &task : list)
			chain.append(task);
		tiles[forms::constants] = constants;
		tiles[forms::input] = input;
		tiles[forms::output] = output;
		engine.run(chain, "test", tiles);
	}

	/// Copies all of the L2 to memory, after filling it with @p fill if that is given.
	Bytes readL2(std::optional<std::byte> fill = {})
	{
		Task lower = builder::bypass(h14, { 1, 1, 512, 1024 }, 0);
		Bytes output(l2Size, std::byte{ 1 });

		lower.set(Src1Type, fill ? RouteBoth : RouteL2).set(SrcEn, fill.has_value());
		lower.bind(Port::Source1, forms::input).bind(Port::Destination, forms::output);

		Task upper = lower;
		upper.set(L2Src1Offset, l2Size / 2)
			.set(DstOffset, l2Size / 2)
			.set(L2ResultOffset, 0);
		run(std::array{ lower, upper }, {}, Bytes(l2Size, fill.value_or(std::byte{})),
		    output);
		return output;
	}

	Wipe wipe;
	std::vector<Task> tasks;
	std::vector<size_t> starts;
	datapath::Engine engine{ h14 };
};

TEST_F(Wiping, PassesTheCheckAsAPlainUsersProgram)
{
	const Verdict verdict = check(wipe.chain);

	EXPECT_EQ(verdict.fault, "");
	EXPECT_EQ(verdict.unbounded, "");
	EXPECT_EQ(verdict.reach, wipe.sizes);
	EXPECT_EQ(verdict.written, 1U << forms::output);
}

TEST_F(Wiping, LeavesNoByteOfTheL2)
{
	constexpr std::byte secret{ 0x3c };
	Bytes output(wipe.sizes[forms::output], secret);

	readL2(secret);
	ASSERT_EQ(std::ranges::count(readL2(), secret), l2Size);
	run(tasks, wipe.constants, Bytes(wipe.sizes[forms::input]), output);
	EXPECT_EQ(std::ranges::count(readL2(), std::byte{}), l2Size);
	EXPECT_EQ(std::ranges::count(output, std::byte{}), std::ssize(output));
}

/// The datapath keeps neither from task to task, so only the words can show this.
TEST_F(Wiping, FillsEveryCoresCoefficientsAndTable)
{
	for (unsigned core = 0; core < neuralEngines; core++)
		EXPECT_TRUE(std::ranges::any_of(tasks, [&](const Task &task) {
			return task.get(CoeffEn, core) && task.get(CoeffSize, core) >= 0x10000;
		})) << core;
	EXPECT_TRUE(std::ranges::any_of(tasks, [](const Task &task) {
		return task.get(TableEn) && 1U << task.get(ActiveNe) == neuralEngines;
	}));
}

TEST_F(Wiping, LoadsItsTableAsTheReferenceSigmoidDoes)
{
	Task sigmoid(h14);

	sigmoid.load(Chain(reference::make(h14, "sigmoid").program).words(0));
	for (size_t i = 0; i < placesOf(h14).size(); i++) {
		const auto field = static_cast<Field>(i);

		if (std::ranges::count(std::array{ TaskWords, Cycles, Events, KernelLastTask,
						   TableOffset, TableAlias },
				       field))
			continue;
		EXPECT_EQ(tasks[0].get(field), sigmoid.get(field)) << toString(field);
	}
}

TEST_F(Wiping, EndsNoTaskWhereApplesCompilerWouldNot)
{
	starts.push_back(roundUp(wipe.chain.words.size() * sizeof(uint32_t), 16));
	for (const size_t start : starts)
		EXPECT_NE(start % lineSize, 0U);
}

} // namespace
