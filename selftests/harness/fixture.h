// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "options.h"

#include "support/driver.h"
#include "support/foreign.h"
#include "support/job.h"
#include "support/model.h"
#include "support/process.h"

#include <gmock/gmock-matchers.h>
#include <gtest/gtest.h>

#include <optional>
#include <sys/ioctl.h>
#include <sys/syscall.h>

namespace ane::test
{

using testing::AnyOf;
using testing::Each;
using testing::HasSubstr;
using testing::Not;

testing::Matcher<const Status &> Succeeds();
testing::Matcher<const Status &> FailsWith(int error);
/// The job ran, its answer was compared, and it was right.
testing::Matcher<const Status &> MatchesReference();

enum class Need {
	M1,
	M2,
	Root,
	/// The rig's chip model.
	Model,
	/// Leave to do what could crash a Mac.
	Disruptive,
	/// The driver can bring the engine back from a hang.
	Recovery,
	/// The device can be unbound and the system can sleep, even after first use.
	Stoppable,
	Vgem,
	Udmabuf,
	Soak,
};

/// Ends the test as skipped, from any depth and from a constructor.
[[noreturn]] void skip(const std::string &reason);
/// Skips the test, with the reason, unless the need is met.
void need(Need what);

bool isM1();

/// Tells the rig that this test makes the kernel log a warning or an error that matches the
/// regular expression. Any other fails the suite.
void expectKernelMessage(const std::string &pattern);

/// Long enough for nothing but a job that never ends.
constexpr unsigned hangMs = 30;
/// Runs a job that is meant to hang, with the short deadline.
Status runToDeadline(Job &job);
/// Queues such a job, and returns once it has started.
Fence startToDeadline(Job &job);

/// Gives each test a healthy engine, and fails one that leaks pinned memory or leaves a wedge.
class DeviceTest : public testing::Test
{
protected:
	explicit DeviceTest(std::initializer_list<Need> needs);
	~DeviceTest() override;

	void TearDown() override;

	/// For a test that leaves the engine wedged until a reboot.
	void expectPermanentWedge() { permanentWedge_ = true; }

	Model model;

private:
	void checkAftermath() const;

	uint64_t pinnedBefore_ = 0;
	bool permanentWedge_ = false;
	std::optional<driver::Deadline> patience_;
	std::optional<Override> bootPause_;
};

/// No file of the device is open.
template <Need... needs>
class BareFixture : public DeviceTest
{
protected:
	BareFixture() : DeviceTest({ needs... }) {}
};

/// A client with an addition that is ready to run.
template <Need... needs>
class Fixture : public BareFixture<needs...>
{
protected:
	Client client;
	Job add{ client, "add" };
};

/// A client of its own with one job, such as a bystander.
struct Peer {
	explicit Peer(const Workload &workload) : job(client, workload) {}
	explicit Peer(const std::string &name = "mul") : job(client, name) {}

	/// Really closes the file, which a mapping would keep open.
	void close()
	{
		job.unmapAll();
		client.close();
	}

	Client client;
	Job job;
};

/// A copy of an ioctl's argument with one field changed.
template <typename Struct, typename Member, typename Value>
Struct with(Struct argument, Member Struct::*member, const Value &value)
{
	argument.*member = static_cast<Member>(value);
	return argument;
}

/// The request as a program would make it whose struct has another size.
constexpr unsigned long resized(unsigned long request, size_t size)
{
	return _IOC(_IOC_DIR(request), _IOC_TYPE(request), _IOC_NR(request), size);
}

/// A struct as a later header might have it.
template <typename Struct>
struct Longer {
	Struct known;
	uint64_t unknown = 0;
};

/// The bit of /proc/sys/kernel/tainted for an unsafe parameter.
constexpr uint64_t taintedByUser = 1 << 6;

/// No handle, id or pointer has these values.
constexpr uint32_t unknownHandle = 0x7fff'0000;
constexpr uint64_t badPointer = 16;

} // namespace ane::test
