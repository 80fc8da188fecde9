// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "fork.h"

#include <fmt/format.h>

#include <cerrno>
#include <utility>

#include <pthread.h>

namespace ane
{
namespace
{

/// Guards share it, and fork() takes it alone. Busy threads must not starve fork().
pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
thread_local unsigned depth;
unsigned forks;

} // namespace

struct Heirs {
	static inline std::mutex lock;
	static inline Heir *first;

	static void tell(void (Heir::*event)() noexcept)
	{
		const int code = errno;
		for (Heir *heir = first; heir; heir = heir->next_)
			(heir->*event)();
		errno = code;
	}

	static void prepare()
	{
		pthread_rwlock_wrlock(&gate);
		depth++;
		tell(&Heir::beforeFork);
	}

	static void inParent()
	{
		tell(&Heir::afterForkInParent);
		depth--;
		pthread_rwlock_unlock(&gate);
	}

	static void inChild()
	{
		forks++;
		tell(&Heir::afterForkInChild);
		depth--;
		// The lock knows its owner by a thread id, and counts waiters that are gone.
		gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
	}
};

namespace
{

[[gnu::constructor(101)]] void listenForForks()
{
	pthread_atfork(Heirs::prepare, Heirs::inParent, Heirs::inChild);
}

} // namespace

void ForkGuard::enter()
{
	if (depth++ == 0)
		pthread_rwlock_rdlock(&gate);
}

void ForkGuard::leave()
{
	if (--depth == 0)
		pthread_rwlock_unlock(&gate);
}

unsigned forkCount()
{
	return forks;
}

Heir::Heir()
{
	const std::lock_guard guard(Heirs::lock);
	next_ = std::exchange(Heirs::first, this);
	if (next_)
		next_->previous_ = this;
}

Heir::~Heir()
{
	const std::lock_guard guard(Heirs::lock);
	(previous_ ? previous_->next_ : Heirs::first) = next_;
	if (next_)
		next_->previous_ = previous_;
}

Error unfinishedAtFork()
{
	return { ECHILD, "the job had not ended at fork(), so its result stays with the parent: "
			 "wait for it before forking, or run it again" };
}

Error failedAfterFork(const char *what, const Error &cause)
{
	return { cause.code(),
		 fmt::format("can't inherit {} across fork(): {}", what, cause.what()) };
}

} // namespace ane
