// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "fixture.h"

#include <unistd.h>

namespace ane::test
{

namespace
{

class StatusMatcher
{
public:
	using is_gtest_matcher = void;

	explicit StatusMatcher(Status wanted) : wanted_(std::move(wanted)) {}

	bool MatchAndExplain(const Status &status, std::ostream * /*out*/) const
	{
		return status.error == wanted_.error && status.mismatch.empty() &&
		       (status.compared || !wanted_.compared);
	}

	void DescribeTo(std::ostream *out) const { *out << "gives " << wanted_; }
	void DescribeNegationTo(std::ostream *out) const { *out << "does not give " << wanted_; }

private:
	Status wanted_;
};

bool announced = false;

/// At warning level, since the rig reads the console.
void announce(const std::string &text)
{
	writeFile("/dev/kmsg", "<4>ane-test: " + text + "\n");
}

const char *whyNot(Need what)
{
	switch (what) {
	case Need::M1:
		return isM1() ? nullptr : "only for the M1 family";
	case Need::M2:
		return isM1() ? "only for the M2 family" : nullptr;
	case Need::Root:
		return geteuid() ? "needs root" : nullptr;
	case Need::Model:
		return Model::present() ? whyNot(Need::Root) : "needs the rig's chip model";
	case Need::Disruptive:
		if (!Model::present() && !options().disruptive)
			return "could crash a Mac; --disruptive runs it";
		return whyNot(Need::Root);
	case Need::Recovery:
		if (!driver::has(DRM_ANE_FEATURE_RECOVERY))
			return "restart is off, so a hang lasts until reboot";
		if (!driver::canCyclePower())
			return "this apple-dart has no runtime PM, so a hang wedges the engine";
		return whyNot(Need::Disruptive);
	case Need::Stoppable:
		if (!isM1() && !driver::has(DRM_ANE_FEATURE_RECOVERY))
			return "restart is off, so the firmware runs until reboot";
		return whyNot(Need::Disruptive);
	case Need::Vgem:
		return VgemBuffer::available() ? nullptr : "needs access to vgem";
	case Need::Udmabuf:
		return Udmabuf::available() ? nullptr : "needs access to /dev/udmabuf";
	case Need::Soak:
		return options().soak ? nullptr : "takes long; --soak runs it";
	}
	return nullptr;
}

} // namespace

testing::Matcher<const Status &> Succeeds()
{
	return StatusMatcher({});
}

testing::Matcher<const Status &> FailsWith(int error)
{
	return StatusMatcher({ error });
}

testing::Matcher<const Status &> MatchesReference()
{
	return StatusMatcher({ 0, "", true });
}

void skip(const std::string &reason)
{
	[&] { GTEST_SKIP() << reason; }();
	// GoogleTest takes this exception to mean that the result has been recorded.
	throw testing::AssertionException({ testing::TestPartResult::kSkip, nullptr, -1, "" });
}

void need(Need what)
{
	if (const char *reason = whyNot(what))
		skip(reason);
}

bool isM1()
{
	return generation() == Generation::H13;
}

void expectKernelMessage(const std::string &pattern)
{
	announced = !whyNot(Need::Model);
	if (announced)
		announce("expect " + pattern);
}

Status runToDeadline(Job &job)
{
	job.id();
	const driver::Deadline deadline(hangMs);
	return job.run();
}

Fence startToDeadline(Job &job)
{
	const Model model;

	job.id();
	const uint64_t started = model.jobsStarted();
	const driver::Deadline deadline(hangMs);
	Fence fence = job.start();
	waitUntil("the job has started", [&] { return model.jobsStarted() > started; });
	return fence;
}

DeviceTest::DeviceTest(std::initializer_list<Need> needs)
{
	for (const Need what : needs)
		need(what);

	const drm_ane_state state = driver::state();
	if (state.flags & DRM_ANE_STATE_WEDGED)
		throw Error(ECANCELED, "the engine was wedged before the test began");
	pinnedBefore_ = state.pinned_size;

	// The model's time passes even while the host does not run it.
	if (!whyNot(Need::Model)) {
		patience_.emplace(patienceMs);
		if (!isM1()) {
			bootPause_.emplace(driver::parameter("boot_pause_ms"), "0");
			// With the other outcome, a fault is only seen at the job's deadline.
			model.set("fault_outcome=finish");
		}
	}
}

/// Comes before any member is destroyed, since closing may wait for a held job.
void DeviceTest::TearDown()
{
	if (!whyNot(Need::Model))
		model.restore();
}

DeviceTest::~DeviceTest()
{
	try {
		checkAftermath();
		if (std::exchange(announced, false))
			announce("over");
	} catch (const std::exception &error) {
		ADD_FAILURE() << "after the test: " << error.what();
	}
}

void DeviceTest::checkAftermath() const
{
	if (!driver::bound())
		driver::reload();

	if (!geteuid())
		driver::dismissCoredump();
	if (permanentWedge_)
		return;
	if (driver::state().flags & DRM_ANE_STATE_WEDGED) {
		ADD_FAILURE() << "the test left the engine wedged";
		if (!driver::reset().ok() && !whyNot(Need::Model))
			driver::suspendDevices();
	}
	EXPECT_TRUE(eventually([&] { return driver::state().pinned_size <= pinnedBefore_; }))
		<< "pinned bytes went from " << pinnedBefore_ << " to "
		<< driver::state().pinned_size;
}

} // namespace ane::test
