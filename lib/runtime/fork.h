// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What makes fork() safe: no lock is held across it, and each object settles what its copy keeps.
#pragma once

#include <ane/error.h>

#include <memory>
#include <mutex>

namespace ane
{

/// Makes fork() in other threads wait. Guards nest. Never wait for a job under one.
class ForkGuard
{
public:
	ForkGuard() { enter(); }
	ForkGuard(const ForkGuard &) = delete;
	ForkGuard &operator=(const ForkGuard &) = delete;
	~ForkGuard() { leave(); }

	static void enter();
	static void leave();
};

/// A child never finds it locked.
class ForkSafeMutex
{
public:
	void lock()
	{
		ForkGuard::enter();
		mutex_.lock();
	}

	void unlock()
	{
		mutex_.unlock();
		ForkGuard::leave();
	}

private:
	std::mutex mutex_;
};

/// Goes up in each child. The kernel's handles are only good under the count that made them.
unsigned forkCount();

/// An object that hears of each fork(), from makeHeir(). The calls come in no order, while no other
/// thread holds a ForkGuard, and may neither make nor destroy an Heir.
class Heir
{
public:
	Heir();
	Heir(const Heir &) = delete;
	Heir &operator=(const Heir &) = delete;
	virtual ~Heir();

private:
	friend struct Heirs;

	virtual void beforeFork() noexcept {}
	virtual void afterForkInParent() noexcept {}
	virtual void afterForkInChild() noexcept = 0;

	Heir *previous_ = nullptr;
	Heir *next_ = nullptr;
};

/// No fork() sees the object half made or half destroyed.
template <typename T, typename... Arguments>
std::shared_ptr<T> makeHeir(Arguments &&...arguments)
{
	const ForkGuard guard;
	return { new T(std::forward<Arguments>(arguments)...), [](T *heir) {
			const ForkGuard dying;
			delete heir;
		} };
}

/// For a child whose parent's job had not ended.
Error unfinishedAtFork();

/// For a child that failed to set up its own @p what.
Error failedAfterFork(const char *what, const Error &cause);

} // namespace ane
