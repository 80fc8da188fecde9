// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "process.h"

#include <ane/error.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <future>
#include <poll.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace ane::test
{

struct Background::State {
	std::atomic<pid_t> thread = 0;
	std::future<Status> result;
};

Background::Background(std::function<Status()> call) : state_(std::make_unique<State>())
{
	state_->result = std::async(std::launch::async, [this, call = std::move(call)] {
		state_->thread = gettid();
		state_->thread.notify_one();
		return call();
	});
	state_->thread.wait(0);
}

Background::~Background() = default;

bool Background::done() const
{
	return state_->result.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

std::string Background::folder() const
{
	return "/proc/self/task/" + std::to_string(state_->thread) + "/";
}

void Background::waitUntilBlockedIn(long systemCall) const
{
	const std::string path = folder() + "syscall";

	waitUntil("the thread blocks", [&] {
		try {
			return readFile(path).starts_with(std::to_string(systemCall) + " ");
		} catch (const Error &) {
			return done();
		}
	});
}

void Background::interrupt() const
{
	catchInterrupts();
	tgkill(getpid(), state_->thread, SIGUSR1);
}

Status Background::wait()
{
	return state_->result.get();
}

struct Repeater::State {
	std::atomic<bool> stop = false;
	std::atomic<uint64_t> steps = 0;
};

Repeater::Repeater(std::function<Status()> step)
	: state_(std::make_unique<State>()), thread_([this, step = std::move(step)] {
		  Status status;

		  do {
			  status = step();
			  state_->steps++;
		  } while (status.ok() && !state_->stop);
		  return status;
	  })
{
	eventually([this] { return state_->steps || thread_.done(); });
}

Repeater::~Repeater()
{
	state_->stop = true;
}

void Repeater::waitForStep() const
{
	const uint64_t before = state_->steps;

	waitUntil("the other thread makes progress",
		  [&] { return state_->steps > before || thread_.done(); });
}

Status Repeater::stop()
{
	state_->stop = true;
	return thread_.wait();
}

Child::Child(const std::function<void()> &body) : pid_(fork())
{
	if (pid_ < 0)
		throw Error::system(errno, "fork");
	if (pid_)
		return;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	try {
		body();
	} catch (const std::exception &error) {
		const auto *ours = dynamic_cast<const Error *>(&error);

		dprintf(STDOUT_FILENO, "# process %d: %s\n", getpid(), error.what());
		_exit(ours ? ours->code() : EPROTO);
	}
	_exit(0);
}

Child::~Child()
{
	if (!ended_) {
		signal(SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
	}
}

void Child::signal(int number) const
{
	if (!ended_)
		::kill(pid_, number);
}

bool Child::ended()
{
	int status = 0;

	if (!ended_ && waitpid(pid_, &status, WNOHANG) == pid_) {
		ended_ = true;
		if (WIFEXITED(status))
			status_.error = WEXITSTATUS(status);
		else
			status_.error = WTERMSIG(status) == SIGKILL ? EINTR : EFAULT;
	}
	return ended_;
}

Status Child::wait()
{
	siginfo_t info{};

	if (!ended_)
		TEMP_FAILURE_RETRY(waitid(P_PID, pid_, &info, WEXITED | WNOWAIT));
	ended();
	return status_;
}

Status Child::kill()
{
	signal(SIGKILL);
	return wait();
}

Event::Event() : fd_(eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC), "eventfd") {}

void Event::post() const
{
	Status::of(eventfd_write(fd_.get(), 1)).require("eventfd");
}

void Event::wait() const
{
	eventfd_t count = 0;

	if (!fd_.ready(POLLIN, patienceMs))
		throw Error(ETIME, "gave up waiting for the other process");
	Status::of(eventfd_read(fd_.get(), &count)).require("eventfd");
}

void catchInterrupts()
{
	struct sigaction action {
	};

	action.sa_handler = [](int) {};
	sigaction(SIGUSR1, &action, nullptr);
}

void execute(const std::vector<std::string> &arguments)
{
	std::vector<std::string> copies = arguments;
	std::vector<char *> pointers;
	pid_t pid = 0;
	int status = 0;

	pointers.reserve(copies.size() + 1);
	for (std::string &argument : copies)
		pointers.push_back(argument.data());
	pointers.push_back(nullptr);
	Status{ posix_spawnp(&pid, pointers[0], nullptr, nullptr, pointers.data(), environ) }
		.require(pointers[0]);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid || status)
		throw Error(ECHILD, arguments[0] + " failed");
}

} // namespace ane::test
