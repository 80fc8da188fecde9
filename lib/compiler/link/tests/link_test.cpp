// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "link/arena.h"
#include "model_parts.h"
#include "place/tests/sketch.h"
#include "plan.h"

#include <algorithm>

namespace ane::compiler
{

namespace
{

TEST(Arena, KeepsLeasesApartUntilTheyHaveRested)
{
	constexpr size_t rest = 5;
	std::mt19937 random(1);
	std::vector<Lease> leases;
	uint64_t sum = 0;

	for (size_t i = 0; i < 300; i++) {
		leases.push_back({ 1 + random() % 100000, i, i + random() % 20 });
		sum += leases.back().size;
	}

	const uint64_t total = allocate(leases, rest);
	EXPECT_LT(total, sum / 5);
	for (size_t i = 0; i < leases.size(); i++) {
		const Lease &early = leases[i];
		bool reused = false;

		ASSERT_LE(early.offset + early.size, total);
		for (const Lease &late : std::span(leases).subspan(i + 1)) {
			if (late.offset < early.offset + early.size &&
			    early.offset < late.offset + late.size) {
				ASSERT_GT(late.first, early.last + rest);
				reused = true;
			}
		}
		ASSERT_EQ(early.reused, reused);
	}
}

/// Each layer adds 1, and the last adds up every tenth result.
Sketch counter(int layers)
{
	Sketch sketch({ 3, 40 });
	const TensorId one = sketch.constant({ 1, 1 }, { 1 });
	std::vector<TensorId> kept;

	for (int i = 0; i < layers; i++) {
		sketch.add(layer::Binary{ layer::Operation::Add }, { 3, 40 }, { sketch.last, one });
		if (i % 10 == 0)
			kept.push_back(sketch.last);
	}
	for (const TensorId each : kept)
		sketch.add(layer::Binary{ layer::Operation::Maximum }, { 3, 40 },
			   { sketch.last, each });
	return sketch;
}

TEST(Link, ThePlanPrintsEachStepWithItsBuffers)
{
	Sketch sketch({ 3, 40 });

	sketch.add(layer::Binary{ layer::Operation::Add }, { 3, 40 }, { sketch.last, sketch.last });
	sketch.layers.outputs.push_back({ { "y", DataType::Float32, { 3, 40 } }, sketch.last });

	const std::string text = toString(place(sketch.layers, {}));
	EXPECT_NE(text.find(":\n  binary input0+0["), std::string::npos) << text;
	EXPECT_NE(text.find("] output1+0["), std::string::npos) << text;
}

TEST(Link, ALongNetworkIsCutWithinTheLimitsOfTasksAndTiles)
{
	const Model model = counter(700).build(Generation::H14);

	EXPECT_GT(partsOf(model).runs.size(), 3U);
	for (const Program &program : partsOf(model).programs) {
		EXPECT_LE(program.taskCount(), 254U);
		EXPECT_LE(program.tiles().size(), 25U);
	}
	EXPECT_EQ(run(model, Floats(120, 5)), Floats(120, 705));
}

TEST(Link, ScratchIsReused)
{
	const Model model = counter(700).build(Generation::H13);

	EXPECT_EQ(partsOf(model).runs.size(), 1U);
	EXPECT_LE(model.scratchSize(), (70 + 60) * 16384U);
	EXPECT_EQ(run(model, Floats(120, 5)), Floats(120, 705));
}

TEST(Link, LongAttentionLayersShareTheirPrograms)
{
	const Dims heads{ 64, 128, 32 };
	Sketch sketch(heads);

	for (unsigned block = 0; block < 4; block++) {
		const TensorId x =
			sketch.add(layer::Linear{ weightsOf(32, noise(32 * 32, block)) }, heads);

		sketch.add(layer::Attention{ 1 }, heads, { x, x, x });
	}
	sketch.pin();

	const Model model = sketch.build(Generation::H14);
	EXPECT_EQ(partsOf(model).runs.size() - partsOf(model).programs.size(), 3U * 2);
}

TEST(Link, LayersAccountForEveryTask)
{
	const Model model = counter(300).build(Generation::H14);
	uint64_t tasks = 0;

	for (const ModelParts::Run &job : partsOf(model).runs)
		tasks += partsOf(model).programs[job.program].taskCount();
	EXPECT_EQ(model.work().tasks, tasks);
	// Each addition of a number reads and writes three rows of two lines.
	EXPECT_EQ(model.layers()[7].work.bytes, 2U * 3 * 128);
	EXPECT_EQ(model.layers()[7].work.waits, 1U);
	EXPECT_EQ(model.layers()[0].work.waits, 0U);
}

} // namespace

} // namespace ane::compiler
