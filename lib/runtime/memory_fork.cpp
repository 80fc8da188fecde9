// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What a child of fork() gets of a buffer. The parent makes the copy, because it may change the
// bytes as soon as fork() returns.
#include "backend.h"

#include <algorithm>
#include <cerrno>

namespace ane
{

void Memory::refillAfterFork(Filler fill)
{
	const std::lock_guard guard(lock_);
	refill_ = std::move(fill);
}

void Memory::copyAtFork()
{
	const std::lock_guard guard(lock_);
	refill_.reset();
}

std::vector<Memory::Failure> Memory::presentFailures()
{
	std::vector<Failure> present = failures_;
	std::vector<Failure> unfinished;

	for (const Job &job : jobs_) {
		if (job.access != Access::Write)
			continue;
		if (!job.fence.done())
			unfinished.push_back({ job.range, unfinishedAtFork() });
		else if (const std::optional<Error> error = implOf(job.fence).failure())
			present.push_back({ job.range, *error });
	}
	std::erase_if(present, [&](const Failure &old) { return getError(old.range) == 0; });
	present.insert(present.end(), unfinished.begin(), unfinished.end());
	present.insert(present.end(), debts_.begin(), debts_.end());
	return present;
}

bool Memory::needsCopy()
{
	// The user's pointers must still lead somewhere.
	if (published_)
		return mapping_.has_value();

	try {
		if (refill_ && *refill_)
			(*refill_)({});
		return !refill_;
	} catch (const Error &) {
		return true;
	}
}

void Memory::beforeFork() noexcept
{
	if (inherited_)
		return;

	try {
		if (published_)
			bequest_.loss.emplace(
				ECHILD, "a buffer that was exported or imported is not inherited "
					"across fork(): import its descriptor in the child to "
					"share it, or bind another buffer");
		else
			bequest_.failures = presentFailures();
		if (!needsCopy())
			return;

		std::optional<Mapping> passing;
		if (!mapping_)
			passing.emplace(place().fd, place().offset, size_, writable_);
		bequest_.copy.emplace(size_);
		std::ranges::copy((mapping_ ? *mapping_ : *passing).bytes(),
				  bequest_.copy->bytes().begin());
	} catch (const Error &error) {
		bequest_.loss = failedAfterFork("a buffer", error);
	}
}

void Memory::afterForkInChild() noexcept
{
	disown();
	if (inherited_.exchange(true))
		return;

	Bequest bequest = std::exchange(bequest_, {});
	loss_ = bequest.loss;
	if (!mapping_ || (!bequest.copy && !loss_))
		mapping_ = std::move(bequest.copy);
	else if (!mapping_->replaceWith(std::move(bequest.copy)) && !loss_)
		loss_.emplace(ENOMEM, "there was no memory to copy a buffer at fork()");

	failures_.clear();
	doubted_ = false;
	for (const Failure &failure : bequest.failures)
		owe(failure.range, failure.error);
}

void Memory::claim()
{
	if (!inherited_)
		return;

	const std::lock_guard guard(lock_);
	if (!inherited_)
		return;
	if (loss_)
		throw Error(*loss_);

	try {
		recreate();
		const auto [fd, offset] = place();
		if (mapping_) {
			std::ranges::copy(mapping_->bytes(),
					  Mapping(fd, offset, size_, true).bytes().begin());
			mapping_->replaceWith(fd, offset);
		} else if (refill_ && *refill_) {
			(*refill_)(Mapping(fd, offset, size_, true).bytes());
		}
	} catch (const Error &error) {
		throw failedAfterFork("a buffer", error);
	}
	jobs_.clear();
	inherited_ = false;
}

} // namespace ane
