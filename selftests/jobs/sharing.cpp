// SPDX-License-Identifier: GPL-2.0-only OR MIT
// dma-bufs and their implicit fences.
#include "harness/bringup.h"

#include "support/footprint.h"

#include <algorithm>
#include <linux/dma-buf.h>
#include <poll.h>
#include <unistd.h>

namespace ane::test
{

namespace
{

/// Its input and its output have one size and layout.
class Sharing : public BareFixture<>
{
protected:
	void expectRightByEveryCall()
	{
		EXPECT_THAT(job.run(), MatchesReference());
		if (isM1()) {
			EXPECT_THAT(job.submit(), MatchesReference());
		}
	}

	Client client;
	Job job{ client, addScalar(1) };
	const uint64_t size = job.output().size();
};

TEST_F(Sharing, ExportedBufferShowsTheAnswer)
{
	const Fd shared = job.output().share();

	ASSERT_THAT(job.run(), MatchesReference());
	EXPECT_THAT(shared.call(DMA_BUF_IOCTL_SYNC,
				dma_buf_sync{ DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ }),
		    Succeeds());
	EXPECT_TRUE(std::ranges::equal(Mapping(shared, size).bytes(), job.output().bytes()));
}

TEST_F(Sharing, OwnBufferComesBackAsTheSameHandle)
{
	const Fd shared = job.output().share();
	drm_prime_handle argument{ 0, 0, shared.get() };

	ASSERT_THAT(client.call(DRM_IOCTL_PRIME_FD_TO_HANDLE, argument), Succeeds());
	EXPECT_EQ(argument.handle, job.output().handle());
}

TEST_F(Sharing, OwnBufferCanBeImportedAgainAfterItsHandleIsFreed)
{
	const Fd shared = job.output().share();

	job.output().free();
	job.setOutput(Buffer(client, shared));
	expectRightByEveryCall();
}

TEST_F(Sharing, OneClientReadsWhatAnotherWrote)
{
	Peer producer(addScalar(2));

	job.setInput(Buffer(client, producer.job.output().share()));
	ASSERT_THAT(producer.job.run(), MatchesReference());
	job.assumeInputs(producer.job.expected());
	expectRightByEveryCall();
}

TEST_F(Sharing, BufferOutlivesTheClientThatMadeIt)
{
	Peer maker(addScalar(2));
	const Fd shared = maker.job.output().share();

	ASSERT_THAT(maker.job.run(), MatchesReference());
	maker.close();
	job.setInput(Buffer(client, shared));
	job.assumeInputs(maker.job.expected());
	expectRightByEveryCall();
}

TEST_F(Sharing, MakerIsNotDisturbedWhenAnImporterLeaves)
{
	Peer importer(addScalar(2));

	importer.job.setOutput(Buffer(importer.client, job.output().share()));
	ASSERT_THAT(importer.job.run(), MatchesReference());
	importer.close();
	expectRightByEveryCall();
}

TEST_F(Sharing, UdmabufServesAsInputAndOutput)
{
	need(Need::Udmabuf);
	const Udmabuf in(size);
	const Udmabuf out(size);

	job.setInput(Buffer(client, in.dmaBuf()));
	job.setOutput(Buffer(client, out.dmaBuf()));
	expectRightByEveryCall();
	EXPECT_TRUE(std::ranges::equal(out.bytes(), job.output().bytes()));
}

uint64_t physicalAddress(std::span<std::byte> bytes)
{
	constexpr uint64_t frameMask = (1ULL << 55) - 1;
	uint64_t entry = 0;

	bytes[0] = {};
	Status::of(pread(Fd::open("/proc/self/pagemap", O_RDONLY).get(), &entry, sizeof(entry),
			 static_cast<off_t>(addressOf(bytes.data()) / pageSize * sizeof(entry))))
		.require("reading the page map");
	return (entry & frameMask) * pageSize;
}

/// All of a Mac's memory is up there. The rig's starts lower, and is handed out from the bottom.
TEST_F(Sharing, UdmabufMayLieAboveFourGiB)
{
	need(Need::Udmabuf);
	need(Need::Root);
	constexpr uint64_t step = 32 * MiB;
	std::vector<Udmabuf> tried;

	if (meminfo("MemTotal") < 4096 * MiB)
		skip("needs 4 GiB of memory");
	while (physicalAddress(tried.emplace_back(step).bytes().last(pageSize)) < 4096 * MiB)
		ASSERT_LT(tried.size() * step, 3584 * MiB) << "every page is low";

	job.setOutput(Buffer(client, tried.back().dmaBuf()));
	expectRightByEveryCall();
}

TEST_F(Sharing, EveryPageOfAnImportIsInItsPlace)
{
	need(Need::Udmabuf);
	Job matmul(client, "matmul");
	ProgramRequest request = matmul.programRequest();
	const Udmabuf weights((request.fields.constants_size + 2 * pageSize - 1) & -pageSize);
	const Buffer imported(client, weights.dmaBuf());

	matmul.program().readConstants(
		weights.bytes().subspan(pageSize, request.fields.constants_size));
	request.fields.constants_handle = imported.handle();
	request.fields.constants_offset = pageSize;
	drm_ane_program_create argument = request.argument();
	ASSERT_THAT(client.call(DRM_IOCTL_ANE_PROGRAM_CREATE, argument), Succeeds());
	matmul.prepare();
	EXPECT_THAT(matmul.check(client.run(
			    with(matmul.runRequest(), &RunRequest::program, argument.program))),
		    MatchesReference());
}

TEST_F(Sharing, VgemBufferServesAsInputAndOutputAfterVgemHasClosed)
{
	need(Need::Vgem);
	job.setInput(Buffer(client, VgemBuffer(size).dmaBuf()));
	job.setOutput(Buffer(client, VgemBuffer(size).dmaBuf()));
	expectRightByEveryCall();
}

TEST_F(Sharing, TwoClientsCanImportOneForeignBuffer)
{
	need(Need::Udmabuf);
	const Udmabuf middle(size);
	Peer producer(addScalar(2));

	producer.job.setOutput(Buffer(producer.client, middle.dmaBuf()));
	job.setInput(Buffer(client, middle.dmaBuf()));
	ASSERT_THAT(producer.job.run(), MatchesReference());
	producer.close();
	job.assumeInputs(producer.job.expected());
	expectRightByEveryCall();
}

TEST_F(Sharing, ImportSurvivesAnIdlePowerOff)
{
	need(Need::M1);
	need(Need::Root);
	need(Need::Udmabuf);
	driver::powerOff();
	job.setOutput(Buffer(client, Udmabuf(size).dmaBuf()));
	driver::powerOff();
	expectRightByEveryCall();
	driver::powerOff();
}

TEST_F(Sharing, OnlyADmaBufCanBeImported)
{
	EXPECT_THAT(
		client.call(DRM_IOCTL_PRIME_FD_TO_HANDLE, drm_prime_handle{ 0, 0, client.get() }),
		FailsWith(EINVAL));
	EXPECT_THAT(client.call(DRM_IOCTL_PRIME_FD_TO_HANDLE, drm_prime_handle{ 0, 0, -1 }),
		    FailsWith(EBADF));
}

TEST_F(Sharing, SubmitTakesNoTasksFromAnotherDevice)
{
	need(Need::M1);
	need(Need::Udmabuf);
	Buffer foreign(client, Udmabuf((job.commands().size() + pageSize) & -pageSize).dmaBuf());
	drm_ane_submit request = job.submitRequest();

	std::ranges::copy(job.commands().bytes(), foreign.bytes().begin());
	EXPECT_THAT(client.submit(with(request, &drm_ane_submit::btsp_handle, foreign.handle())),
		    FailsWith(EINVAL));
	request.handles[0] = foreign.handle();
	EXPECT_THAT(client.submit(request), FailsWith(EINVAL));
}

/// A buffer that its maker, another client or vgem, has shared without write access.
class ReadOnly : public Sharing, public testing::WithParamInterface<bool>
{
protected:
	ReadOnly()
	{
		if (GetParam()) {
			need(Need::Vgem);
			view = vgem.emplace(size, 0).map();
			job.setInput(Buffer(client, vgem->dmaBuf()));
		} else {
			view = Mapping(maker, size, own.offset());
			job.setInput(Buffer(client, own.share(0)));
		}
		const auto inputs = addScalar(1).inputs(options().seed);
		pack(job.program().inputs()[0].layout, inputs[0].values, view.bytes());
		job.assumeInputs(inputs);
	}

	Client maker;
	Buffer own{ maker, size };
	std::optional<VgemBuffer> vgem;
	Mapping view;
};

TEST_P(ReadOnly, BufferServesAsInput)
{
	expectRightByEveryCall();
}

TEST_P(ReadOnly, BufferCannotBeBoundForWriting)
{
	RunRequest request = job.runRequest();

	for (drm_ane_binding &binding : request.bindings)
		binding.access = writeAccess;
	EXPECT_THAT(client.run(request), FailsWith(EACCES));
}

TEST_P(ReadOnly, BufferCannotBeSubmittedAsADestination)
{
	need(Need::M1);
	drm_ane_submit request = job.submitRequest();

	request.handles[job.program().outputs()[0].index] = job.input().handle();
	EXPECT_THAT(client.submit(request), FailsWith(EACCES));
}

TEST_P(ReadOnly, BufferCannotHoldConstantsThatATaskWrites)
{
	Job writer(client, altered(addScalar(1), [](ProgramParts &parts) {
			   parts.chain.rebind(0, Port::Destination, 1);
		   }));
	ProgramRequest request = writer.programRequest();

	request.fields.constants_handle = job.input().handle();
	request.fields.constants_size = size;
	EXPECT_THAT(client.create(request), FailsWith(EACCES));
}

TEST_P(ReadOnly, BufferCannotBeMappedForWritingThroughTheImporter)
{
	EXPECT_THAT(Mapping::attempt(job.input().share(), size, 0), FailsWith(EACCES));

	// Offsets are handed out in order, so that of an import is easy to guess.
	for (int pages = -32; pages < 32; pages++) {
		const uint64_t offset = own.offset() + pages * pageSize;

		if (!Mapping::attempt(client, size, offset).ok())
			continue;
		EXPECT_FALSE(
			std::ranges::equal(Mapping(client, size, offset).bytes(), view.bytes()))
			<< pages;
	}
	EXPECT_THAT(Mapping::attempt(client, size, own.offset()), FailsWith(EACCES));
}

INSTANTIATE_TEST_SUITE_P(, ReadOnly, testing::Bool(),
			 [](const auto &named) { return named.param ? "Vgem" : "Client"; });

class ImplicitFences : public Sharing
{
protected:
	ImplicitFences()
	{
		need(Need::Vgem);
		job.id();
		other.job.id();
	}

	/// Whether the job is still waiting after one that was queued later has ended.
	bool waits(const Fence &fence)
	{
		other.job.finish(other.job.start()).require("the other client's job");
		return !fence.signalled() && job.untouched();
	}

	Peer other{ addScalar(2) };
};

TEST_F(ImplicitFences, ReaderWaitsForAWriter)
{
	VgemBuffer gpu(size);

	job.setInput(Buffer(client, gpu.dmaBuf()));
	gpu.begin(writeAccess);
	const Fence fence = job.start();
	EXPECT_TRUE(waits(fence));
	gpu.end();
	EXPECT_THAT(job.finish(fence), MatchesReference());
}

TEST_F(ImplicitFences, WriterWaitsForAReaderOfAnExportedBuffer)
{
	VgemBuffer gpu(job.output().share());

	gpu.begin(readAccess);
	const Fence fence = job.start();
	EXPECT_TRUE(waits(fence));
	gpu.end();
	EXPECT_THAT(job.finish(fence), MatchesReference());
}

TEST_F(ImplicitFences, ReaderDoesNotWaitForAReader)
{
	VgemBuffer gpu(job.input().share());
	const Fence reading = gpu.begin(readAccess);

	EXPECT_THAT(job.run(), MatchesReference());
	EXPECT_FALSE(reading.signalled());
}

TEST_F(ImplicitFences, JobWaitsForAWriterOfItsConstants)
{
	Job conv(client, "conv");
	VgemBuffer gpu(conv.constants().share());

	conv.id();
	gpu.begin(writeAccess);
	const Fence fence = conv.start();
	EXPECT_THAT(other.job.finish(other.job.start()), MatchesReference());
	EXPECT_FALSE(fence.signalled());
	gpu.end();
	EXPECT_THAT(conv.finish(fence), MatchesReference());
}

TEST_F(ImplicitFences, SubmitCountsEveryBufferAsWritten)
{
	need(Need::M1);
	VgemBuffer gpu(job.input().share());
	const drm_ane_submit request = job.submitRequest();

	job.prepare();
	gpu.begin(readAccess);
	Background call([&] { return client.submit(request); });
	call.waitUntilBlockedIn(SYS_ioctl);
	EXPECT_THAT(other.job.finish(other.job.start()), MatchesReference());
	EXPECT_TRUE(job.untouched());
	gpu.end();
	EXPECT_THAT(job.check(call.wait()), MatchesReference());
}

TEST_F(ImplicitFences, JobAddsItsOwnAsReaderOrWriter)
{
	const Fd in = job.input().share();
	const Fd out = job.output().share();
	Gate gate(client);

	job.start({ gate.sync() });
	EXPECT_TRUE(in.ready(POLLIN));
	EXPECT_FALSE(in.ready(POLLOUT));
	const Fence written = Fence::before(readAccess, out);
	EXPECT_FALSE(written.signalled());
	gate.open();
	EXPECT_THAT(job.finish(written), MatchesReference());
}

TEST_F(ImplicitFences, BlockingJobAddsItsOwnToo)
{
	need(Need::Model);
	const Fd out = job.output().share();

	model.hold();
	Background call([&] { return job.run(); });
	model.waitUntilBusy();
	EXPECT_FALSE(out.ready(POLLIN));
	model.releaseAll();
	EXPECT_THAT(call.wait(), MatchesReference());
	EXPECT_TRUE(out.ready(POLLIN));
}

TEST_F(ImplicitFences, BufferThatIsSharedDuringABlockingJobIsNotReadyBeforeItsEnd)
{
	need(Need::Model);
	if (plainSequences())
		skip("with bringup=1 every job has a fence");
	// Keeps the second job on the path that has no fence.
	const Override awake(driver::attribute("power/control"), "on");

	ASSERT_THAT(job.run(), MatchesReference());
	model.hold();
	Background call([&] { return job.run(); });
	model.waitUntilBusy();
	Background reader([&] {
		job.output().share().ready(POLLIN, patienceMs);
		return job.check();
	});

	reader.waitUntilBlockedIn(SYS_ioctl);
	EXPECT_FALSE(reader.done());
	model.releaseAll();
	EXPECT_THAT(reader.wait(), MatchesReference());
	EXPECT_THAT(call.wait(), MatchesReference());
}

TEST_F(ImplicitFences, OrderTwoClientsEvenIfTheBufferIsSharedLate)
{
	Gate gate(other.client);

	other.job.start({ gate.sync() });
	job.setInput(Buffer(client, other.job.output().share()));
	job.assumeInputs(other.job.expected());
	const Fence fence = job.start();
	EXPECT_THAT(Peer().job.run(), MatchesReference());
	EXPECT_TRUE(job.untouched());
	gate.open();
	EXPECT_THAT(job.finish(fence), MatchesReference());
}

using Pipeline = BareFixture<Need::Vgem>;

/// All three are queued while the first still waits, so no CPU can have waited between them.
TEST_F(Pipeline, ThreeJobsAcrossTwoProcessesGiveTheRightAnswer)
{
	const Client client;
	const Syncobj timeline(client);
	Job first(client, addScalar(1));
	Job third(client, addScalar(4));
	const Fd toSecond = first.output().share();
	const Fd toThird = third.input().share();
	const Fd sharedTimeline = timeline.share();
	const Event queued;
	const auto queue = [](const Client &owner, Job &job, drm_ane_sync after,
			      drm_ane_sync done) {
		RunRequest request = job.runRequest(0);

		request.in = { after };
		request.out = { done };
		owner.run(request).require("RUN");
	};

	first.prepare();
	third.assumeInputs(addScalar(2).expected(first.expected()));
	third.prepare();
	third.id();
	Gate gate(client);
	queue(client, first, gate.sync(), timeline.at(1));
	Child process([&] {
		Peer second(addScalar(2));
		const Syncobj imported(second.client, sharedTimeline);

		second.job.setInput(Buffer(second.client, toSecond));
		second.job.setOutput(Buffer(second.client, toThird));
		queue(second.client, second.job, imported.at(1), imported.at(2));
		queued.post();
		imported.wait(3).require("waiting for the last job");
	});
	queued.wait();
	queue(client, third, timeline.at(2), timeline.at(3));

	EXPECT_EQ(timeline.value(), 0U);
	gate.open();
	EXPECT_THAT(third.check(timeline.wait(3)), MatchesReference());
	EXPECT_THAT(process.wait(), Succeeds());
}

} // namespace

} // namespace ane::test
