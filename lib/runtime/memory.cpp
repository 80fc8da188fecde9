// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Waiting for jobs, and following their failures.
#include "backend.h"

#include <algorithm>

namespace ane
{
namespace
{

/// Beyond this many, starting a job looks for earlier ones that have ended.
constexpr size_t jobsToRemember = 64;

} // namespace

Memory::CpuAccess::CpuAccess(Memory &memory, Range range, Access access) : memory_(memory)
{
	memory.claim();
	memory.payDebts(range);
	memory.waitForJobs(range, access);
	if (memory.shared())
		granted_ = memory.begin(range, access);
}

Memory::CpuAccess::~CpuAccess()
{
	if (granted_)
		memory_.end(*granted_);
}

std::span<std::byte> Memory::bytes()
{
	claim();
	const std::lock_guard guard(lock_);
	if (!mapping_) {
		const auto [fd, offset] = place();
		mapping_.emplace(fd, offset, size_, writable_);
	}
	return mapping_->bytes();
}

UniqueFd Memory::publish()
{
	claim();
	payDebts(all());
	const std::lock_guard guard(lock_);
	UniqueFd fd = exportFd();
	published_ = true;
	return fd;
}

std::optional<Error> Memory::failure(Range range)
{
	if (!doubted_ && !shared())
		return {};

	const std::lock_guard guard(lock_);
	const int code = getError(range);
	if (code == 0) {
		forgetIfAllGood();
		return {};
	}
	for (auto known = failures_.rbegin(); known != failures_.rend(); ++known)
		if (known->range.overlaps(range) && known->error.code() == code)
			return known->error;
	return Error::system(code, "the job that was to write it failed");
}

void Memory::markGood(Range range)
{
	if (!doubted_ && !shared())
		return;

	const std::lock_guard guard(lock_);
	setError(range, 0);
	forgetIfAllGood();
}

void Memory::forgetIfAllGood()
{
	if (!doubted_ || getError(all()) != 0)
		return;
	failures_.clear();
	doubted_ = false;
}

void Memory::remember(const Failure &failure)
{
	std::erase_if(failures_,
		      [&](const Failure &old) { return failure.range.covers(old.range); });
	failures_.push_back(failure);
	doubted_ = true;
}

void Memory::owe(Range range, const Error &error)
{
	const std::lock_guard guard(lock_);
	std::erase_if(debts_, [&](const Failure &old) { return range.covers(old.range); });
	debts_.push_back({ range, error });
	indebted_ = true;
}

void Memory::spoil(Range range, const Error &error)
{
	owe(range, error);

	// The caller's error need not wait for earlier jobs, unless another process may look.
	try {
		if (published_ && !inherited_)
			payDebts(range);
	} catch (const Error &) {
		// The debt stays, and the next use of the bytes meets it.
	}
}

void Memory::payDebts(Range range)
{
	while (indebted_) {
		std::unique_lock guard(lock_);
		const auto found = std::ranges::find_if(
			debts_, [&](const Failure &debt) { return debt.range.overlaps(range); });
		if (found == debts_.end())
			return;
		const Failure debt = *found;
		guard.unlock();

		// An earlier job would make the bytes good again, or be cancelled for no reason.
		waitForJobs(debt.range, Access::Write);

		guard.lock();
		auto same = [&](const Failure &other) { return other.range == debt.range; };
		if (std::ranges::none_of(debts_, same))
			continue;
		setError(debt.range, debt.error.code());
		remember(debt);
		std::erase_if(debts_, same);
		indebted_ = !debts_.empty();
	}
}

void Memory::prepareForJob(Range range, bool replaces)
{
	claim();
	if (replaces && indebted_) {
		const std::lock_guard guard(lock_);
		std::erase_if(debts_,
			      [&](const Failure &debt) { return range.covers(debt.range); });
		indebted_ = !debts_.empty();
	}
	payDebts(range);
}

void Memory::noteStartedJob(const Fence &fence, const void *queue, Range range, Access access)
{
	std::unique_lock guard(lock_);
	everStarted_ = true;

	const size_t replaced = std::erase_if(jobs_, [&](const Job &job) {
		return job.queue == queue && job.range == range && job.access == access;
	});
	// Had that job failed among others, the device may have joined their ranges.
	if (replaced != 0 && access == Access::Write &&
	    std::ranges::count(jobs_, Access::Write, &Job::access) != 0)
		doubted_ = true;
	jobs_.push_back({ fence, queue, range, access });

	while (jobs_.size() > jobsToRemember) {
		const Job oldest = jobs_.front();
		guard.unlock();
		if (!oldest.fence.done())
			return;
		retire(oldest);
		guard.lock();
	}
}

void Memory::waitForJobs(Range range, Access access)
{
	if (!everStarted_)
		return;

	std::vector<Job> inTheWay;
	{
		const std::lock_guard guard(lock_);
		for (const Job &job : jobs_)
			if (job.range.overlaps(range) &&
			    (access == Access::Write || job.access == Access::Write))
				inTheWay.push_back(job);
	}
	for (const Job &job : inTheWay) {
		implOf(job.fence).wait(FenceImpl::forever);
		retire(job);
	}
}

void Memory::retire(const Job &job)
{
	const std::optional<Error> error =
		job.access == Access::Write ? implOf(job.fence).failure() : std::nullopt;

	const std::lock_guard guard(lock_);
	if (error)
		remember({ job.range, *error });
	std::erase_if(jobs_, [&](const Job &other) {
		return &implOf(other.fence) == &implOf(job.fence) && other.range == job.range &&
		       other.access == job.access;
	});
}

} // namespace ane
