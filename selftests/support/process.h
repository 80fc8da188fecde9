// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "system.h"

#include <memory>
#include <sys/types.h>

namespace ane::test
{

/// A call that may block, made by another thread.
class Background
{
public:
	explicit Background(std::function<Status()> call);
	Background(const Background &) = delete;
	Background &operator=(const Background &) = delete;
	~Background();

	bool done() const;
	/// Returns once the thread sleeps in the system call with this number, or has ended.
	void waitUntilBlockedIn(long systemCall) const;
	/// Its folder in /proc.
	std::string folder() const;
	/// Sends the thread a signal, whose handler does nothing and asks for no restart.
	void interrupt() const;
	/// Waits for the result. Throws what the call threw.
	Status wait();

private:
	struct State;
	std::unique_ptr<State> state_;
};

/// Another thread that repeats a step until it is stopped or the step fails.
class Repeater
{
public:
	/// Returns after the first step.
	explicit Repeater(std::function<Status()> step);
	Repeater(const Repeater &) = delete;
	Repeater &operator=(const Repeater &) = delete;
	~Repeater();

	/// Returns once a further step has ended.
	void waitForStep() const;
	/// The last step's result.
	Status stop();

private:
	struct State;
	std::unique_ptr<State> state_;
	Background thread_;
};

/// A forked process, which is killed with its owner.
class Child
{
public:
	/// The process prints what @p body throws, and exits with that error's code.
	explicit Child(const std::function<void()> &body);
	Child(const Child &) = delete;
	Child &operator=(const Child &) = delete;
	~Child();

	pid_t pid() const { return pid_; }
	void signal(int number) const;
	bool ended();
	/// The error that the body threw; EINTR if the process was killed, EFAULT if it crashed.
	Status wait();
	Status kill();

private:
	pid_t pid_;
	bool ended_ = false;
	Status status_;
};

/// Lets one process tell another that it has reached a point. Make it before the fork.
class Event
{
public:
	Event();

	void post() const;
	void wait() const;

private:
	Fd fd_;
};

/// Makes SIGUSR1 interrupt system calls, and do nothing else.
void catchInterrupts();

/// Runs a program from PATH with no shell. Throws unless it succeeds.
void execute(const std::vector<std::string> &arguments);

} // namespace ane::test
