// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "guard.h"

#include "flushes.h"
#include "host.h"

#include <ane/error.h>

#include <csignal>
#include <cstdio>
#include <exception>

#include <unistd.h>

namespace anectl
{
namespace
{

constexpr size_t maxMarkSize = 4096;

std::string bootId()
{
	return readLine("/proc/sys/kernel/random/boot_id").value_or("");
}

/// Tells this run's guard from a later one's, which has its own time to serve.
std::string ownMark()
{
	return bootId() + "\n" + std::to_string(getpid()) + "\n";
}

[[noreturn]] void clearLater(const sigset_t &stop, std::chrono::seconds delay,
			     const std::string &mark)
{
	// It must neither die with the terminal nor keep a pipe or a folder busy.
	setsid();
	std::signal(SIGHUP, SIG_IGN);
	close_range(0, ~0U, 0);
	[[maybe_unused]] const int ignored = chdir("/");

	const timespec timeout = { .tv_sec = delay.count(), .tv_nsec = 0 };
	while (sigtimedwait(&stop, nullptr, &timeout) < 0 && errno == EINTR) {
	}
	try {
		if (readFile(BootGuard::path, maxMarkSize) == mark)
			removeDurably(BootGuard::path);
	} catch (const ane::Error &) {
		_exit(1);
	}
	_exit(0);
}

} // namespace

BootGuard::BootGuard(std::chrono::seconds delay) : delay_(delay)
{
	const PromptFlushes flushes;

	makeFolders(folder);
	writeDurably(path, ownMark());
}

BootGuard::~BootGuard()
{
	// An empty file is a record too.
	if (wasTripped_ && std::uncaught_exceptions() && truncate(path, 0) == 0)
		return;

	const std::string mark = ownMark();
	sigset_t stop;
	sigset_t before;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, &before);
	const pid_t pid = fork();
	if (pid == 0)
		clearLater(stop, delay_, mark);
	if (pid < 0)
		std::perror("anectl: the boot guard stays set, and the next boot skips the engine");
	sigprocmask(SIG_SETMASK, &before, nullptr);
}

bool BootGuard::tripped()
{
	// A file that a crash left empty or unreadable counts too.
	const std::string id = bootId();
	return exists(path) && (id.empty() || readLine(path) != id);
}

} // namespace anectl
