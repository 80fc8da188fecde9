// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "users.h"

#include <array>
#include <cstdlib>
#include <grp.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace ane::test
{

namespace
{

void setCapabilities(uint64_t mask)
{
	__user_cap_header_struct header{ _LINUX_CAPABILITY_VERSION_3, 0 };
	const auto low = static_cast<uint32_t>(mask);
	const auto high = static_cast<uint32_t>(mask >> 32);
	std::array<__user_cap_data_struct, 2> data{ { { low, low, 0 }, { high, high, 0 } } };

	Status::of(syscall(SYS_capset, &header, data.data())).require("capset");
}

/// The C library would change every thread.
long setEffectiveUser(uid_t user)
{
	return syscall(SYS_setresuid, -1, user, -1);
}

/// The reference ReLU as a plain copy, whose source has the given route.
Workload copyThroughL2(uint32_t route, uint32_t offset)
{
	return altered(workload("relu"), [&](ProgramParts &parts) {
		Task task(generation());

		task.load(parts.chain.words(0));
		task.set(Field::Nonlinear, 0).set(Field::Src1Type, route);
		task.set(Field::SrcEn, route != 0).set(Field::L2Src1Offset, offset);
		task.set(Field::L2ResultOffset, offset < l2Size / 2 ? l2Size - l2Size / 4 : 0);
		parts.chain = Chain(generation());
		parts.chain.append(task);
	});
}

} // namespace

void become(uid_t user, uint64_t capabilities)
{
	Status::of(setgroups(0, nullptr)).require("setgroups");
	Status::of(setresgid(user, user, user)).require("setresgid");
	Status::of(prctl(PR_SET_KEEPCAPS, 1)).require("prctl");
	Status::of(setresuid(user, user, user)).require("setresuid");
	setCapabilities(capabilities | 1 << CAP_SETUID);
	setfsuid(0);
	setCapabilities(capabilities);
}

ActingAs::ActingAs(uid_t user)
{
	Status::of(setEffectiveUser(user)).require("setresuid");
}

ActingAs::~ActingAs()
{
	if (setEffectiveUser(0))
		std::abort();
}

Workload leavingInL2(uint32_t offset)
{
	constexpr uint32_t fromMemoryAndKept = 1;
	Workload copy = copyThroughL2(fromMemoryAndKept, offset);

	copy.expected = [](std::span<const Array> inputs) {
		return std::vector<Array>{ inputs[0] };
	};
	return copy;
}

Workload readingL2(uint32_t offset)
{
	constexpr uint32_t fromL2 = 0;

	return copyThroughL2(fromL2, offset);
}

Workload probingL2(uint32_t offset)
{
	// Memory that has lost power holds NaN in the model, and ReLU(-x) makes that a zero too.
	Workload probe = altered(readingL2(offset), [](ProgramParts &parts) {
		parts.chain.patch(0, Field::Nonlinear, 1)
			.patch(0, Field::PostScale, Half::from(-1).bits);
	});

	probe.expected = [](std::span<const Array> inputs) {
		return std::vector<Array>{ { inputs[0].shape,
					     std::vector<Half>(inputs[0].values.size()) } };
	};
	return probe;
}

} // namespace ane::test
