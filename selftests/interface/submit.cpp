// SPDX-License-Identifier: GPL-2.0-only OR MIT
// SUBMIT, and all that programs written for earlier drivers rely on.
#include "harness/fixture.h"

#include <algorithm>
#include <cstring>

namespace ane::test
{

namespace
{

using Request = drm_ane_submit;

// Old programs hold these numbers and offsets as constants.
static_assert(DRM_IOCTL_ANE_BO_INIT == 0xc0186441);
static_assert(DRM_IOCTL_ANE_BO_FREE == 0xc0086442);
static_assert(DRM_IOCTL_ANE_SUBMIT == 0xc0986443);
static_assert(offsetof(drm_ane_bo_init, size) == 8 && offsetof(drm_ane_bo_init, offset) == 16);
static_assert(offsetof(Request, td_count) == 8 && offsetof(Request, td_size) == 12);
static_assert(offsetof(Request, handles) == 16 && offsetof(Request, btsp_handle) == 144);
static_assert(ANE_TILE_COUNT == 32 && ANE_FIFO_NID == 0x40 && ANE_CMD_GRAN == 16);

Request withHandle(Request request, unsigned tile, uint32_t handle)
{
	request.handles[tile] = handle;
	return request;
}

class Submit : public Fixture<Need::M1>
{
protected:
	Submit() { add.prepare(); }

	const Request good = add.submitRequest();
};

TEST_F(Submit, RefusesPadding)
{
	EXPECT_THAT(client.submit(with(good, &Request::pad, 1)), FailsWith(EINVAL));
	EXPECT_TRUE(add.untouched());
}

TEST_F(Submit, RefusesSizesAndCountsOutOfRange)
{
	for (const uint64_t size : { 0UL, (add.commands().size() + pageSize - 1) & -pageSize })
		EXPECT_THAT(client.submit(with(good, &Request::tsk_size, size)), FailsWith(EINVAL))
			<< size;
	for (const uint64_t size : { (1UL << 32) + good.tsk_size, ~0ULL })
		EXPECT_THAT(client.submit(with(good, &Request::tsk_size, size)),
			    AnyOf(FailsWith(EINVAL), FailsWith(E2BIG)))
			<< size;
	for (const uint32_t count : { 0U, 2U, 0x10000U, 0x10001U, UINT32_MAX })
		EXPECT_THAT(client.submit(with(good, &Request::td_count, count)), FailsWith(EINVAL))
			<< count;
	for (const uint32_t size : { 0U, 0x24U, good.td_size + 1, good.td_size - 2, 0x804U,
				     0x40000 + good.td_size, UINT32_MAX - 3 })
		EXPECT_THAT(client.submit(with(good, &Request::td_size, size)), FailsWith(EINVAL))
			<< size;
	EXPECT_TRUE(add.untouched());
}

TEST_F(Submit, RefusesAChainAboveTheLimit)
{
	need(Need::Soak);
	const uint64_t limit = client.limits().chain_size;
	const Buffer huge(client, limit + 2 * pageSize);

	EXPECT_THAT(client.submit(withHandle(with(good, &Request::tsk_size, limit + 4), 0,
					     huge.handle())),
		    FailsWith(E2BIG));
}

TEST_F(Submit, RefusesMissingAndUnknownHandles)
{
	for (const uint32_t handle : { 0U, unknownHandle }) {
		EXPECT_THAT(client.submit(with(good, &Request::btsp_handle, handle)),
			    FailsWith(EINVAL));
		EXPECT_THAT(client.submit(withHandle(good, 0, handle)), FailsWith(EINVAL));
		for (const Tile &tile : add.program().tiles())
			EXPECT_THAT(client.submit(withHandle(good, tile.index, handle)),
				    FailsWith(EINVAL));
	}
	EXPECT_THAT(client.submit(withHandle(good, 31, unknownHandle)), FailsWith(EINVAL));
	EXPECT_THAT(Client().submit(good), FailsWith(EINVAL));
	EXPECT_TRUE(add.untouched());
}

TEST_F(Submit, RefusesAHandleForTileOne)
{
	EXPECT_THAT(client.submit(withHandle(good, 1, add.input().handle())), FailsWith(EINVAL));
}

TEST_F(Submit, RefusesABadPointer)
{
	EXPECT_THAT(client.callAt(DRM_IOCTL_ANE_SUBMIT, nullptr), FailsWith(EFAULT));
}

TEST_F(Submit, ShortOneIsReadAsIfItEndedInZeros)
{
	Request request = with(good, &Request::pad, 1);

	EXPECT_THAT(client.call(resized(DRM_IOCTL_ANE_SUBMIT, 144), request), FailsWith(EINVAL));
	EXPECT_THAT(add.check(client.call(resized(DRM_IOCTL_ANE_SUBMIT, 148), request)),
		    MatchesReference());
}

TEST_F(Submit, LongOneIgnoresTheRestAndChangesNothing)
{
	Longer<Request> request{ good, 42 };

	EXPECT_THAT(add.check(client.call(resized(DRM_IOCTL_ANE_SUBMIT, sizeof(request)), request)),
		    MatchesReference());
	EXPECT_EQ(std::memcmp(&request.known, &good, sizeof(good)), 0);
}

TEST_F(Submit, EveryTileCanBeBoundEvenToOneBuffer)
{
	const Buffer spare(client, pageSize);
	Request request = good;

	std::replace(request.handles + 2, std::end(request.handles), 0U, spare.handle());
	EXPECT_THAT(add.check(client.submit(request)), MatchesReference());
}

TEST_F(Submit, OneBufferServesAsChainAndBootstrap)
{
	add.commands().bytes()[2] = std::byte{ ANE_FIFO_NID };
	EXPECT_THAT(add.check(client.submit(with(good, &Request::btsp_handle, good.handles[0]))),
		    MatchesReference());
}

TEST_F(Submit, FirstTaskComesFromTheBootstrapBuffer)
{
	Job mul(client, "mul");

	std::ranges::copy(mul.bootstrap().bytes(), add.commands().bytes().begin());
	EXPECT_THAT(add.submit(), MatchesReference());
}

TEST_F(Submit, TasksAreReadAfreshEachTime)
{
	Job mul(client, "mul");
	Request request = mul.submitRequest();

	request.handles[0] = good.handles[0];
	request.btsp_handle = good.btsp_handle;
	ASSERT_THAT(add.submit(), MatchesReference());
	std::ranges::copy(mul.bootstrap().bytes(), add.bootstrap().bytes().begin());
	mul.prepare();
	EXPECT_THAT(mul.check(client.submit(request)), MatchesReference());
}

TEST_F(Submit, WeightsCanBeRewrittenInPlace)
{
	Job conv(client, "conv");
	const auto weights = conv.commands().bytes().subspan(conv.program().constantsOffset());

	fill(weights, 0);
	EXPECT_THAT(conv.submit(), Not(MatchesReference()));
	conv.program().readConstants(weights.first(conv.program().constantsSize()));
	EXPECT_THAT(conv.submit(), MatchesReference());
}

TEST_F(Submit, ChainsOfAnySizeFollowEachOther)
{
	for (const uint32_t tasks : { 2, 50, 1, 120, 3 })
		EXPECT_THAT(Job(client, longChain(tasks)).submit(), MatchesReference()) << tasks;
}

TEST_F(Submit, BuffersNeedNotBeMapped)
{
	add.unmapAll();
	EXPECT_THAT(add.check(client.submit(good)), MatchesReference());
}

TEST_F(Submit, InputsPersistBetweenRuns)
{
	ASSERT_THAT(client.submit(good), Succeeds());
	fill(add.output().bytes(), Job::pattern);
	EXPECT_THAT(add.check(client.submit(good)), MatchesReference());
}

TEST_F(Submit, OutputOfOneJobIsInputOfTheNext)
{
	Job first(client, addScalar(1));
	Job second(client, addScalar(2));

	ASSERT_THAT(first.submit(), MatchesReference());
	second.follow(first);
	EXPECT_THAT(second.submit(), MatchesReference());
}

TEST_F(Submit, OutputCanBeReadAfterClosingWithNoFree)
{
	ASSERT_THAT(client.submit(good), Succeeds());
	client.close();
	EXPECT_THAT(add.check(), MatchesReference());
}

TEST_F(Submit, ThreadsCanShareAFile)
{
	Job chain(client, longChain(3));
	Repeater other([&] { return chain.submit(); });

	for (unsigned i = 0; i < scaled(10, 1000); i++)
		EXPECT_THAT(add.submit(), MatchesReference());
	EXPECT_THAT(other.stop(), MatchesReference());
}

TEST_F(Submit, SignalDoesNotEndTheWait)
{
	need(Need::Model);
	const uint64_t started = model.jobsStarted();

	model.hold();
	Background call([&] { return add.submit(); });
	model.waitUntilBusy();
	call.interrupt();
	call.waitUntilBlockedIn(SYS_ioctl);
	model.releaseAll();
	EXPECT_THAT(call.wait(), MatchesReference());
	EXPECT_EQ(model.jobsStarted(), started + 1);
}

TEST_F(Submit, SignalDoesNotEndTheWaitBehindAFullQueue)
{
	need(Need::Model);
	Job queued(client, "mul");

	model.hold();
	for (unsigned i = 0; i < client.limits().queued_jobs; i++)
		queued.start();
	Background call([&] { return add.submit(); });
	call.waitUntilBlockedIn(SYS_ioctl);
	call.interrupt();
	call.waitUntilBlockedIn(SYS_ioctl);
	model.releaseAll();
	EXPECT_THAT(call.wait(), MatchesReference());
}

using OldClients = BareFixture<Need::M1>;

TEST_F(OldClients, FindOneEnabledEngineBoundToADriverNamedAne)
{
	const auto devices = glob("/sys/bus/platform/devices/*.ane");

	ASSERT_EQ(devices.size(), 1U);
	EXPECT_EQ(baseName(realPath(devices[0] + "/driver")), "ane");
	EXPECT_THAT(baseName(realPath(devices[0] + "/of_node")), testing::StartsWith("ane@"));
	EXPECT_STREQ(readFile(devices[0] + "/of_node/status").c_str(), "okay");
	EXPECT_NE(readFile("/sys/module/ane/version"), "");
}

TEST_F(OldClients, FindTheEngineActiveJustAfterAnOpen)
{
	need(Need::Root);
	driver::powerOff();
	const Override delay(driver::attribute("power/autosuspend_delay_ms"), "600000");
	const Client client;

	EXPECT_EQ(readFile(driver::attribute("power/runtime_status")), "active");
}

} // namespace

} // namespace ane::test
