// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A failure follows the data to whoever reads it.
#include "harness/fixture.h"

#include <linux/dma-buf.h>

namespace ane::test
{

namespace
{

class Spoilt : public BareFixture<Need::Model, Need::Recovery>
{
protected:
	Spoilt()
	{
		writer.job.id();
		reader.job.id();
	}

	void fail(Job &job) const
	{
		model.faultNextJob();
		if (job.run().error != EIO)
			throw Error(EPROTO, "the job did not fail");
	}

	void connect()
	{
		reader.job.setInput(Buffer(reader.client, writer.job.output().share()));
		writer.job.prepare();
		reader.job.assumeInputs(writer.job.expected());
	}

	Status readChecked()
	{
		reader.job.prepare();
		return reader.client.run(
			reader.job.runRequest(DRM_ANE_RUN_WAIT | DRM_ANE_RUN_CHECK_INPUTS));
	}

	Peer writer{ addScalar(1) };
	Peer reader{ addScalar(2) };
	const uint64_t size = writer.job.output().size();
};

TEST_F(Spoilt, AreTheOutputsOfAFailedJobUntilOneSucceeds)
{
	fail(writer.job);
	EXPECT_THAT(writer.job.output().error(), FailsWith(EIO));
	EXPECT_THAT(writer.job.input().error(), Succeeds());
	ASSERT_THAT(writer.job.run(), MatchesReference());
	EXPECT_THAT(writer.job.output().error(), Succeeds());
}

TEST_F(Spoilt, AreThoseOfAFailedSubmitToo)
{
	need(Need::M1);
	model.faultNextJob();
	ASSERT_THAT(writer.job.submit(), FailsWith(EIO));
	EXPECT_THAT(writer.job.output().error(), FailsWith(EIO));
	EXPECT_THAT(writer.job.input().error(), Succeeds());
	ASSERT_THAT(writer.job.submit(), MatchesReference());
	EXPECT_THAT(writer.job.output().error(), Succeeds());
}

TEST_F(Spoilt, AreOnlyTheOutputsBytesOfABufferThatHoldsTheInputToo)
{
	const uint64_t pitch = (size + pageSize - 1) & -pageSize;
	const Buffer both(writer.client, 3 * pitch);
	RunRequest request = writer.job.runRequest();

	for (drm_ane_binding &binding : request.bindings) {
		binding.handle = both.handle();
		binding.offset = binding.access == writeAccess ? pitch : 0;
	}
	model.faultNextJob();
	ASSERT_THAT(writer.client.run(request), FailsWith(EIO));
	ASSERT_THAT(both.setError(0, 0, pitch), Succeeds());

	EXPECT_THAT(both.error(pitch, 1), FailsWith(EIO));
	EXPECT_THAT(both.error(pitch + size - 1, 1), FailsWith(EIO));
	EXPECT_THAT(both.error(pitch + size, pitch), Succeeds());
}

TEST_F(Spoilt, InputCancelsAJobThatWasQueuedAndSpoilsItsOutput)
{
	need(Need::Vgem);
	connect();
	Gate gate(writer.client);
	const Fence failed = writer.job.start({ gate.sync() });
	const Fence follower = reader.job.start();

	model.faultNextJob();
	gate.open();
	EXPECT_THAT(failed.wait(), FailsWith(EIO));
	ASSERT_THAT(follower.wait(), FailsWith(ECANCELED));
	EXPECT_TRUE(reader.job.untouched());
	EXPECT_THAT(reader.job.output().error(), FailsWith(ECANCELED));
}

TEST_F(Spoilt, InputCancelsAQueuedJobOfTheSameFile)
{
	need(Need::Vgem);
	Job second(writer.client, addScalar(2));

	second.id();
	Gate gate(writer.client);
	writer.job.start({ gate.sync() });
	second.follow(writer.job);
	const Fence follower = second.start();
	model.faultNextJob();
	gate.open();
	EXPECT_THAT(follower.wait(), FailsWith(ECANCELED));
}

TEST_F(Spoilt, InputCancelsALaterJobThatChecksUntilItIsReportedWritten)
{
	connect();
	fail(writer.job);
	EXPECT_THAT(readChecked(), FailsWith(ECANCELED));
	ASSERT_THAT(writer.job.output().setError(0, 0, size), Succeeds());
	EXPECT_THAT(readChecked(), Succeeds());
}

TEST_F(Spoilt, PrivateInputCancelsABlockingJobThatChecks)
{
	ASSERT_THAT(readChecked(), Succeeds());
	ASSERT_THAT(reader.job.input().setError(EIO, 0, 2), Succeeds());
	EXPECT_THAT(readChecked(), FailsWith(ECANCELED));
}

/// Its caller may have written the input, and does not say.
TEST_F(Spoilt, InputDoesNotCancelALaterJobThatDoesNotCheck)
{
	reader.job.setInput(Buffer(reader.client, writer.job.output().share()));
	fail(writer.job);
	EXPECT_THAT(reader.job.run(), MatchesReference());
}

TEST_F(Spoilt, ForeignBufferIsSoForAnImporterThatComesAfterTheWriterHasGone)
{
	need(Need::Udmabuf);
	const Udmabuf foreign(size);
	const Udmabuf another(size);

	writer.job.setOutput(Buffer(writer.client, foreign.dmaBuf()));
	fail(writer.job);
	EXPECT_THAT(Buffer(reader.client, foreign.dmaBuf()).error(), FailsWith(EIO));
	writer.job.freeAll();
	writer.close();
	EXPECT_THAT(Buffer(reader.client, foreign.dmaBuf()).error(), FailsWith(EIO));
	EXPECT_THAT(Buffer(reader.client, another.dmaBuf()).error(), Succeeds());
}

TEST_F(Spoilt, ExportFailsAReaderThatKnowsOnlyDmaBufs)
{
	const Fd shared = writer.job.output().share();
	const auto sync = [&](uint64_t flags) {
		return shared.call(DMA_BUF_IOCTL_SYNC, dma_buf_sync{ flags });
	};

	model.set("job_us=20000;fault_jobs=1");
	writer.job.start();
	EXPECT_THAT(sync(DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ), FailsWith(EIO));
	EXPECT_THAT(sync(DMA_BUF_SYNC_START | DMA_BUF_SYNC_RW), Succeeds());
	EXPECT_THAT(sync(DMA_BUF_SYNC_END | DMA_BUF_SYNC_RW), Succeeds());
	EXPECT_THAT(sync(DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ), FailsWith(EIO));
	EXPECT_THAT(sync(DMA_BUF_SYNC_START | DMA_BUF_SYNC_WRITE), Succeeds());
	EXPECT_THAT(sync(DMA_BUF_SYNC_END | DMA_BUF_SYNC_WRITE), Succeeds());
	EXPECT_THAT(sync(DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ), Succeeds());
}

} // namespace

} // namespace ane::test
