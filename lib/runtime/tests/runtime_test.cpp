// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The C++ interface on whatever Device::open() gives: a simulated device on the host, by ANE_SIM,
// and the driver in the rig's guest, where ANE_TEST_DRIVER adds the tests that need one.
#include "odd_programs.h"
#include "sample_model.h"

#include <ane/runtime.h>

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

using namespace ane;
using namespace std::chrono_literals;

namespace
{

/// The errno, and whether the message has each of @p words.
template <typename Work>
testing::AssertionResult failsWith(int code, std::initializer_list<const char *> words, Work work)
{
	try {
		work();
	} catch (const Error &error) {
		const std::string_view message = error.what();
		auto said = [&](const char *word) { return message.find(word) != message.npos; };
		if (error.code() == code && std::ranges::all_of(words, said))
			return testing::AssertionSuccess();
		return testing::AssertionFailure() << "errno " << error.code() << ": " << message;
	}
	return testing::AssertionFailure() << "it did not fail";
}

std::vector<float> all(const Tensor &tensor, float value)
{
	return std::vector<float>(tensor.shape().elements(), value);
}

bool holds(const Tensor &tensor, float value)
{
	return tensor.read<float>() == all(tensor, value);
}

class Runtime : public testing::Test
{
protected:
	Program program(const char *name) const
	{
		return reference::make(generation, name).program;
	}

	Network adder(const Device &on, float a, float b) const
	{
		Network network = on.load(program("add"));
		network.input(0).write(all(network.input(0), a));
		network.input(1).write(all(network.input(1), b));
		return network;
	}

	Device device = Device::open();
	Generation generation = device.info().generation.value();
	Network add = adder(device, 3, 2);
};

TEST_F(Runtime, EveryReferenceWorkloadGivesItsAnswer)
{
	for (const reference::Workload &workload : reference::all(generation)) {
		Network network = device.load(workload.program);
		const std::vector<Array> inputs = workload.inputs(7);
		for (size_t i = 0; i < inputs.size(); i++)
			network.input(i).write(inputs[i]);
		network.run();
		EXPECT_EQ(workload.check(inputs, std::vector{ network.output(0).readArray() }),
			  std::nullopt)
			<< workload.name;
	}
}

TEST_F(Runtime, AValueThatWouldChangeIsRefusedByNameAndNothingIsWritten)
{
	Network network = device.load(reference::make(generation, "add").program);
	Tensor &tensor = network.input(1);
	std::vector<int> integers(tensor.shape().elements(), 30528);
	std::vector<float> floats(integers.size());

	tensor.write(integers);
	integers[5] = 30521;
	EXPECT_TRUE(failsWith(EINVAL, { "'input1'", "(0, 5, 0, 0)", "30521" },
			      [&] { tensor.write(integers); }));
	for (const float value : { NAN, 1e5F }) {
		floats[7] = value;
		EXPECT_TRUE(failsWith(EINVAL, { "'input1'", "(0, 7, 0, 0)" },
				      [&] { tensor.write(floats); }));
	}
	EXPECT_EQ(tensor.read<float>(), std::vector<float>(floats.size(), 30528));
}

TEST_F(Runtime, TensorsAreFoundByName)
{
	EXPECT_EQ(&add.input(add.program().inputs()[1].name), &add.input(1));
	EXPECT_TRUE(failsWith(ENOENT, { "no input 'nothing'", add.input(0).name().c_str() },
			      [&] { add.input("nothing"); }));
	EXPECT_TRUE(failsWith(ENOENT, { "no output 1" }, [&] { add.output(1); }));
}

TEST_F(Runtime, ValuesOfTheWrongSizeAreRefused)
{
	const std::string shape = toString(add.input(0).shape());
	std::vector<float> three(3);

	EXPECT_TRUE(
		failsWith(EINVAL, { shape.c_str(), "not 3" }, [&] { add.input(0).write(three); }));
	EXPECT_TRUE(failsWith(EINVAL, { shape.c_str() }, [&] { add.output(0).read(three); }));
	EXPECT_TRUE(failsWith(EINVAL, { "1x1x1x3" }, [&] {
		add.input(0).write(Array{ { 1, 1, 1, 3 }, std::vector<Half>(3) });
	}));
	EXPECT_TRUE(holds(add.input(0), 3));
}

TEST_F(Runtime, ARefusedValueNamesTheTensorAndChangesNothing)
{
	std::vector<float> values = all(add.input(0), 9);

	values.back() = 1e9;
	EXPECT_TRUE(failsWith(EINVAL, { add.input(0).name().c_str() },
			      [&] { add.input(0).write(values); }));
	add.run();
	EXPECT_TRUE(holds(add.output(0), 5));
}

TEST_F(Runtime, AnotherChipsProgramIsRefusedByName)
{
	const Generation other = generation == Generation::H13 ? Generation::H14 : Generation::H13;
	EXPECT_TRUE(failsWith(ENOEXEC, { "M1 (H13)", "M2 (H14)" },
			      [&] { device.load(reference::make(other, "add").program); }));
}

TEST_F(Runtime, ARefusedChainIsExplained)
{
	EXPECT_TRUE(failsWith(EINVAL, { "task 0 uses tile 20" },
			      [&] { device.load(test::withUnboundTile(generation)); }));
}

TEST_F(Runtime, SubmitWorksOrSaysThatItIsAbsent)
{
	if (!device.info().submit) {
		EXPECT_TRUE(failsWith(EOPNOTSUPP, { "no SUBMIT" },
				      [&] { device.load(program("add"), Interface::Submit); }));
		return;
	}
	Network old = device.load(program("add"), Interface::Submit);
	old.input(0).bind(add.input(0));
	old.run();
	EXPECT_TRUE(holds(old.output(0), 3));
	EXPECT_TRUE(failsWith(EOPNOTSUPP, { "asynchronous" }, [&] { old.start(); }));
	EXPECT_TRUE(failsWith(EOPNOTSUPP, { "deadlines" }, [&] { old.run({ .timeout = 1s }); }));
}

TEST_F(Runtime, WritingAndReadingWaitForAStartedJob)
{
	for (int i = 0; i < 10; i++) {
		const Fence fence = add.start();
		add.input(0).write(all(add.input(0), 4.0F + i));
		EXPECT_TRUE(fence.done());
		EXPECT_TRUE(holds(add.output(0), 5.0F + i));
		add.start();
		EXPECT_TRUE(holds(add.output(0), 6.0F + i));
	}
}

TEST_F(Runtime, MoreJobsThanTheQueueHoldsRunInOrder)
{
	Network back = adder(device, 0, 1);
	back.input(0).bind(add.output(0));
	back.output(0).bind(add.input(0));
	for (int i = 0; i < 10; i++) {
		add.start();
		back.start();
	}
	EXPECT_TRUE(holds(back.output(0), 33));
}

TEST_F(Runtime, AnOutputFeedsAnotherClientsInput)
{
	Network next = adder(Device::open(), 0, 10);
	next.input(0).bind(add.output(0));
	const Fence first = add.start();
	next.run({ .after = { &first, 1 } });
	EXPECT_TRUE(holds(next.output(0), 15));
}

TEST_F(Runtime, BuffersAndFencesPassByDescriptor)
{
	const Device other = Device::open();
	Network next = adder(other, 0, 10);
	next.input(0).bind(other.importDmaBuf(add.output(0).buffer().exportDmaBuf().get()));

	const UniqueFd file = add.start().exportSyncFile();
	const Fence first = other.importSyncFile(file.get());
	next.start({ .after = { &first, 1 } }).wait();
	pollfd ready = { file.get(), POLLIN, 0 };
	EXPECT_EQ(poll(&ready, 1, 0), 1);
	EXPECT_TRUE(first.waitFor(0s));
	EXPECT_TRUE(holds(next.input(0), 5));
	EXPECT_TRUE(holds(next.output(0), 15));
}

TEST_F(Runtime, DroppingASecondImportLeavesTheFirst)
{
	const UniqueFd shared = add.input(0).buffer().exportDmaBuf();
	device.importDmaBuf(shared.get());
	add.run();
	EXPECT_TRUE(holds(add.output(0), 5));
}

TEST_F(Runtime, OtherDescriptorsAreRefused)
{
	const UniqueFd null(open("/dev/null", O_RDWR | O_CLOEXEC));
	EXPECT_TRUE(
		failsWith(EINVAL, { "not a dma-buf" }, [&] { device.importDmaBuf(null.get()); }));
	EXPECT_TRUE(failsWith(EINVAL, { "not a sync file" },
			      [&] { device.importSyncFile(null.get()); }));
	EXPECT_TRUE(failsWith(EBADF, { "-1" }, [&] { device.importDmaBuf(-1); }));
}

TEST_F(Runtime, TensorsShareOneBufferAtOffsets)
{
	const uint64_t size = add.input(0).tile().size;
	const Buffer buffer = device.allocate(2 * size);

	add.input(0).bind(buffer, size);
	add.output(0).bind(buffer);
	add.input(0).write(all(add.input(0), 7));
	add.run();
	EXPECT_EQ(reinterpret_cast<Half *>(buffer.bytes().data())->toFloat(), 9);
	EXPECT_TRUE(holds(add.input(0), 7));
}

TEST_F(Runtime, ABindingThatDoesNotFitIsRefused)
{
	Tensor &input = add.input(0);
	const Buffer buffer = device.allocate(input.tile().size);
	Network conv = device.load(program("conv"));

	EXPECT_TRUE(failsWith(EINVAL, { "multiple of" }, [&] { input.bind(buffer, 2); }));
	EXPECT_TRUE(failsWith(EINVAL, { "needs" }, [&] { input.bind(buffer, 0x4000); }));
	EXPECT_TRUE(failsWith(EINVAL, { "needs" }, [&] { input.bind(buffer, 1ULL << 63); }));
	EXPECT_TRUE(failsWith(EINVAL, { "can't share" }, [&] { input.bind(conv.output(0)); }));
	EXPECT_TRUE(holds(input, 3));
}

TEST_F(Runtime, ConstantsInTheCallersBufferCanChange)
{
	const reference::Workload conv = reference::make(generation, "conv");
	const std::vector<Array> inputs = conv.inputs();
	const Buffer buffer = device.allocate(0x4000 + conv.program.constantsSize());
	Network network = device.load(conv.program, buffer, 0x4000);

	network.input(0).write(inputs[0]);
	network.run();
	EXPECT_TRUE(holds(network.output(0), 0));
	conv.program.readConstants(buffer.bytes().subspan(0x4000, conv.program.constantsSize()));
	network.run();
	EXPECT_EQ(conv.check(inputs, std::vector{ network.output(0).readArray() }), std::nullopt);
}

TEST_F(Runtime, AJobOutlivesItsNetworkAndDevice)
{
	std::optional<Network> network = adder(Device::open(), 1, 1);
	const Buffer output = network->output(0).buffer();
	const Fence fence = network->start();

	network.reset();
	fence.wait();
	EXPECT_EQ(reinterpret_cast<Half *>(output.bytes().data())->toFloat(), 2);
}

TEST_F(Runtime, ThreadsShareADevice)
{
	std::vector<std::jthread> threads;
	for (const float value : { 1.0F, 2.0F, 3.0F })
		threads.emplace_back([this, value] {
			for (int i = 0; i < 4; i++) {
				Network network = adder(device, value, value);
				i % 2 != 0 ? network.run() : network.start().wait();
				EXPECT_TRUE(holds(network.output(0), 2 * value));
			}
		});
}

TEST_F(Runtime, LimitsAreNamed)
{
	const std::vector<Fence> fences(device.limits().syncs + 1, add.start());

	EXPECT_TRUE(failsWith(EINVAL, { "0 bytes" }, [&] { device.allocate(0); }));
	EXPECT_TRUE(failsWith(E2BIG, { "from 1 to" },
			      [&] { device.allocate(device.limits().bufferSize + 1); }));
	EXPECT_TRUE(failsWith(E2BIG, { "fences" }, [&] { add.run({ .after = fences }); }));
	EXPECT_TRUE(failsWith(EINVAL, { "-1 ms" }, [&] { add.run({ .timeout = -1ms }); }));
	EXPECT_TRUE(failsWith(ENODEV, { "no engine 9" }, [] { Device::open(9); }));
	EXPECT_TRUE(failsWith(ENODEV, { "not an Apple" }, [] { Device::openNode("/dev/null"); }));
	add.run({ .after = std::span(fences).subspan(1) });
}

TEST_F(Runtime, AChildWorksWhateverOtherThreadsWereDoing)
{
	std::vector<std::jthread> threads;
	for (const bool blocking : { true, false })
		threads.emplace_back([this, blocking](const std::stop_token &stop) {
			while (!stop.stop_requested()) {
				Network network = adder(device, 1, 1);
				blocking ? network.run() : network.start().wait();
				EXPECT_TRUE(holds(network.output(0), 2));
			}
		});

	for (int i = 0; i < (device.info().simulated ? 40 : 5); i++) {
		const pid_t child = fork();
		if (child == 0) {
			alarm(120);
			add.input(0).write(all(add.input(0), 10));
			add.start().wait();
			Network fresh = adder(device, 4, 4);
			fresh.run();
			_exit(holds(add.output(0), 12) && holds(fresh.output(0), 8) ? 0 : 1);
		}
		int status = -1;
		waitpid(child, &status, 0);
		ASSERT_EQ(status, 0);
	}
	EXPECT_TRUE(holds(add.input(0), 3));
}

TEST_F(Runtime, AFailedJobFailsItsFenceItsReadersAndItsDependants)
{
	const uint64_t timeouts = device.state().timeouts;
	Network hanging = device.load(test::hanging(generation));
	const Fence fence = hanging.start({ .timeout = 1ms });
	const Fence imported = device.importSyncFile(fence.exportSyncFile().get());

	EXPECT_TRUE(failsWith(ETIMEDOUT, { "hanging", "Cin" }, [&] { fence.wait(); }));
	EXPECT_TRUE(failsWith(ETIMEDOUT, {}, [&] { imported.wait(); }));
	EXPECT_TRUE(failsWith(ETIMEDOUT, {}, [&] { hanging.output(0).readArray(); }));
	EXPECT_TRUE(failsWith(ECANCELED, { "waited for failed" }, [&] {
		add.run({ .after = { &fence, 1 } });
	}));
	EXPECT_TRUE(failsWith(ECANCELED, { "no result" }, [&] { add.output(0).bytes(); }));
	EXPECT_EQ(device.state().timeouts, timeouts + 1);

	add.output(0).bind(hanging.output(0));
	add.run();
	EXPECT_TRUE(holds(add.output(0), 5));
}

#ifdef ANE_TEST_DRIVER

std::atomic<unsigned> allocations;
std::atomic<unsigned> ioctls;

TEST_F(Runtime, ABlockingRunIsOneIoctlAndNoAllocation)
{
	allocations = ioctls = 0;
	add.run();
	EXPECT_EQ(allocations, 0U);
	EXPECT_EQ(ioctls, 1U);
	EXPECT_TRUE(holds(add.output(0), 5));
	EXPECT_GT(allocations, 0U);
}

TEST_F(Runtime, AModelsRunIsOneIoctlForEachJobAndNoAllocation)
{
	LoadedModel network = device.load(test::sampleModel(generation));

	network.input(0).bind(network.output(0));
	allocations = ioctls = 0;
	network.run();
	network.run();
	EXPECT_EQ(allocations, 0U);
	EXPECT_EQ(ioctls, 6U);
	EXPECT_EQ(network.output(0).read<float>().back(), 2 * test::sampleSum);
}

TEST_F(Runtime, WritingAndReadingAreNoIoctlOnceAFailureIsRepaired)
{
	EXPECT_TRUE(failsWith(EINVAL, { "limit" }, [&] { add.run({ .timeout = 1h }); }));
	EXPECT_TRUE(failsWith(EINVAL, { "limit" }, [&] { add.output(0).readArray(); }));
	add.input(0).write(all(add.input(0), 3));
	add.start().wait();
	EXPECT_TRUE(holds(add.output(0), 5));

	ioctls = 0;
	add.input(0).write(all(add.input(0), 4));
	add.run();
	EXPECT_TRUE(holds(add.output(0), 6));
	EXPECT_EQ(ioctls, 1U);
}

TEST_F(Runtime, AProgramThatIsNotUnderstoodReachesNoOtherNetwork)
{
	if (generation != Generation::H13)
		return;

	// Buffers lie close together, on one side of its output or the other.
	for (uint32_t page = 1; page <= 8; page++) {
		for (const uint32_t offset : { page * 0x4000, -page * 0x4000 }) {
			Network obscure = device.load(test::obscure(offset));
			Network after = adder(device, 3, 2);
			obscure.input(0).write(all(obscure.input(0), 7));
			try {
				obscure.run();
			} catch (const Error &error) {
				EXPECT_EQ(error.code(), EIO) << error.what();
			}
			ASSERT_TRUE(holds(after.input(0), 3) && holds(after.input(1), 2) &&
				    holds(after.output(0), 0) && holds(add.input(0), 3))
				<< offset;
		}
	}
}

TEST_F(Runtime, WaitingForASlowJobTimesOut)
{
	Network hanging = device.load(test::hanging(generation));
	const Fence fence = hanging.start({ .timeout = 3s });

	EXPECT_FALSE(fence.waitFor(1ms));
	EXPECT_TRUE(failsWith(ETIMEDOUT, { "anectl dump" }, [&] { fence.wait(); }));
}

TEST_F(Runtime, TheEngineRefusesASimulatedDevicesObjects)
{
	Network simulated = adder(Device::simulate(), 1, 1);
	const Fence fence = simulated.start();

	EXPECT_TRUE(
		failsWith(EINVAL, { "simulated" }, [&] { add.input(0).bind(simulated.input(0)); }));
	EXPECT_TRUE(
		failsWith(EINVAL, { "simulated" }, [&] { simulated.input(0).bind(add.input(0)); }));
	EXPECT_TRUE(failsWith(EINVAL, { "simulated" }, [&] {
		add.run({ .after = { &fence, 1 } });
	}));
}

#endif

} // namespace

#ifdef ANE_TEST_DRIVER

// The linker's --wrap sends the runtime's calls of operator new and of drmIoctl() here.
extern "C" {

void *__real__Znwm(size_t size);
int __real_drmIoctl(int fd, unsigned long request, void *argument);

void *__wrap__Znwm(size_t size)
{
	allocations++;
	return __real__Znwm(size);
}

int __wrap_drmIoctl(int fd, unsigned long request, void *argument)
{
	ioctls++;
	return __real_drmIoctl(fd, request, argument);
}
}

#endif
