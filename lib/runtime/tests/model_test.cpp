// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Running models, on whatever Device::open() gives.
#include "helpers.h"
#include "sample_model.h"

#include <ane/verify.h>

#include <cmath>

#include <sys/wait.h>

namespace ane
{
namespace
{

using namespace std::chrono_literals;
using test::sampleSum;

std::vector<float> all(float value)
{
	return std::vector<float>(test::sampleElements, value);
}

class Models : public testing::Test
{
protected:
	LoadedModel loaded(const Device &on, float value) const
	{
		LoadedModel result = on.load(model);
		result.input("x").write(all(value));
		return result;
	}

	/// Its last task but one hangs the engine.
	ModelParts hangingParts() const
	{
		ModelParts parts = test::sampleParts(generation);
		ProgramParts middle(parts.programs[1]);

		middle.chain.patch(2, Field::Cin, 0);
		parts.programs[1] = middle.assemble("hanging");
		return parts;
	}

	Model withAddends(Half (*middle)(uint32_t)) const
	{
		return assemble(test::sampleParts(generation, middle), "changed");
	}

	Device device = Device::open();
	Generation generation = device.info().generation.value();
	Model model = Model::parse(test::sampleModel(generation).encode(), "sample");
	LoadedModel network = loaded(device, 3);
};

TEST_F(Models, ARunIsItsJobsInOrder)
{
	const uint64_t before = device.state().jobs;

	network.run();
	EXPECT_EQ(network.output("y").read<float>(), all(3 + sampleSum));
	EXPECT_EQ(device.state().jobs - before, 3U);
	network.input(0).write(all(5));
	network.start();
	network.input(0).write(all(7));
	EXPECT_EQ(network.output(0).read<float>(), all(5 + sampleSum));
}

TEST_F(Models, ARefusedWriteNamesTheTensorAndChangesNothing)
{
	std::vector<float> values = all(9);

	values[33] = NAN;
	EXPECT_ERROR(EINVAL, "sample: input 'x': the value at (1, 1) is NaN",
		     network.input(0).write(values));
	values.resize(33);
	EXPECT_ERROR(EINVAL, "64 values and not 33", network.input(0).write(values));
	EXPECT_ERROR(ENOENT, "it has 'x'", network.input("z"));
	EXPECT_EQ(network.input(0).read<float>(), all(3));
}

TEST_F(Models, AnOutputFeedsTheNextRun)
{
	network.input(0).bind(network.output(0));
	network.input(0).write(all(1));
	network.run();
	for (int i = 0; i < 3; i++)
		network.start();
	network.run();
	EXPECT_EQ(network.output(0).read<float>(), all(1 + 5 * sampleSum));
}

TEST_F(Models, AnOutputFeedsAModelOfAnotherClient)
{
	LoadedModel second = loaded(Device::open(), 0);

	second.input(0).bind(network.output(0));
	network.start();
	second.start().wait();
	EXPECT_EQ(second.output(0).read<float>(), all(3 + 2 * sampleSum));
}

TEST_F(Models, TensorsThatLieDifferentlyAreNotBound)
{
	ModelParts parts = test::sampleParts(generation);

	parts.inputs[0].placement.axes = { { 2, 64 }, { 32, 128 } };
	LoadedModel other = device.load(assemble(parts, "other"));
	EXPECT_ERROR(EINVAL, "CompileOptions::plain", other.input(0).bind(network.output(0)));
	EXPECT_ERROR(EINVAL, "bind the input", network.output(0).bind(network.input(0)));
}

TEST_F(Models, AFailedJobInTheMiddleIsTheReadersError)
{
	LoadedModel hanging = device.load(assemble(hangingParts(), "hanging"));

	network.input(0).bind(hanging.output(0));
	EXPECT_ERROR(ETIMEDOUT, "hanging", hanging.run({ .timeout = 100ms }));
	EXPECT_ERROR(ETIMEDOUT, "'y' holds no result", hanging.output(0).read<float>());
	EXPECT_ERROR(ECANCELED, "'x' holds no result", network.run());

	network.input(0).write(all(2));
	network.run();
	EXPECT_EQ(network.output(0).read<float>(), all(2 + sampleSum));

	const Fence fence = hanging.start({ .timeout = 100ms });
	EXPECT_ERROR(ECANCELED, "", network.start().wait());
	EXPECT_ERROR(ECANCELED, "'y' holds no result", network.output(0).read<float>());
	EXPECT_ERROR(ETIMEDOUT, "hanging", fence.wait());
	EXPECT_ERROR(ETIMEDOUT, "'y' holds no result", hanging.output(0).read<float>());
}

TEST_F(Models, ARefusedRunLeavesNoOldResult)
{
	network.run();
	EXPECT_ERROR(EINVAL, "timeout", network.start({ .timeout = 1h }));
	EXPECT_ERROR(EINVAL, "holds no result", network.output(0).read<float>());
	network.run();
	EXPECT_EQ(network.output(0).read<float>(), all(3 + sampleSum));
}

TEST_F(Models, AnOverflowIsAnError)
{
	LoadedModel large = device.load(withAddends([](uint32_t) { return Half::from(20000); }));
	const auto runAndRead = [&] {
		large.run();
		return large.output(0).read<float>();
	};

	large.input(0).write(all(30000));
	EXPECT_ERROR(EOVERFLOW, device.info().simulated ? "layer 2 (add, from 'node2')" : "--sim",
		     runAndRead());
	large.input(0).write(all(INFINITY));
	EXPECT_EQ(runAndRead(), all(INFINITY));
}

TEST_F(Models, AChildOfForkHasACopy)
{
	network.start().wait();

	const pid_t child = fork();
	if (child == 0) {
		const bool inherited = network.output(0).read<float>() == all(3 + sampleSum);

		network.input(0).write(all(100));
		network.run();
		_exit(inherited && network.output(0).read<float>() == all(100 + sampleSum) ? 0 : 1);
	}

	int status = -1;
	waitpid(child, &status, 0);
	EXPECT_EQ(status, 0);
	network.run();
	EXPECT_EQ(network.output(0).read<float>(), all(3 + sampleSum));
}

TEST_F(Models, TraceShowsEachLayerBeforeItIsOverwritten)
{
	const DenseArray zeros{ DataType::Uint8, {}, Bytes(test::sampleElements) };
	std::vector<float> seen;

	trace(model, { &zeros, 1 }, [&](size_t, std::span<const Half> values) {
		seen.push_back(values.back().toFloat());
	});
	EXPECT_EQ(seen, (std::vector<float>{ 1, 3, 7, 15, 16 }));
}

template <uint32_t wrong>
Half wrongAt(uint32_t task)
{
	return Half::from(test::powerOfTwo(task).toFloat() + (task == wrong ? 0.125 : 0));
}

TEST_F(Models, VerifyNamesAPlantedWrongLayer)
{
	const std::vector<DenseArray> inputs = seededInputs(model);
	size_t layer = 1;

	EXPECT_FALSE(verify(device, model, inputs));
	for (const auto addends : { wrongAt<0>, wrongAt<1>, wrongAt<2> }) {
		const Mismatch found = verify(device, withAddends(addends), model, inputs).value();

		EXPECT_EQ(found.layer, layer++);
		EXPECT_EQ(found.count, test::sampleElements);
		EXPECT_NEAR(found.onEngine.toFloat() - found.simulated.toFloat(), 0.125, 0.02);
	}
	EXPECT_FALSE(verify(device, withAddends(wrongAt<2>), model, inputs, { .tolerance = 0.02 }));
}

TEST_F(Models, VerifyNamesALayerThatHangs)
{
	const Mismatch found = verify(device, assemble(hangingParts(), "hanging"), model,
				      seededInputs(model), { .timeout = 500ms })
				       .value();

	EXPECT_EQ(found.layer, 3U);
	EXPECT_EQ(found.failure.value().code(), ETIMEDOUT);
}

} // namespace
} // namespace ane
