// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "simulated_fence.h"

#include "simulated_engine.h"

#include <fmt/format.h>
#include <linux/sync_file.h>

#include <array>
#include <cerrno>

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace ane
{
namespace
{

class PollableFence final : public FenceImpl
{
public:
	explicit PollableFence(int fd) : fd_(duplicate(fd))
	{
		int type = 0;
		socklen_t size = sizeof(type);
		sync_file_info info = {};

		socket_ = getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
			  type == SOCK_SEQPACKET;
		if (!socket_ && ioctl(fd, SYNC_IOC_FILE_INFO, &info) != 0)
			throw Error(EINVAL, fmt::format("descriptor {} is not a sync file", fd));
	}

	bool wait(std::chrono::nanoseconds timeout) override
	{
		using namespace std::chrono;
		const auto begin = steady_clock::now();

		for (;;) {
			const nanoseconds left =
				std::max(timeout - (steady_clock::now() - begin), 0ns);
			const timespec limit = { duration_cast<seconds>(left).count(),
						 (left % 1s).count() };
			pollfd request = { fd_.get(), POLLIN, 0 };
			const int ready =
				ppoll(&request, 1, timeout == forever ? nullptr : &limit, nullptr);
			const int code = errno;

			if (ready >= 0)
				return ready != 0;
			if (code != EINTR)
				throw Error::system(code, "can't wait for a job");
		}
	}

	void throwIfFailed() override
	{
		// A socket that closes with nothing in it means that the job's process has gone.
		int code = ESRCH;
		sync_file_info info = {};

		if (socket_)
			recv(fd_.get(), &code, sizeof(code), MSG_PEEK | MSG_DONTWAIT);
		else if (ioctl(fd_.get(), SYNC_IOC_FILE_INFO, &info) == 0)
			code = std::max(-info.status, 0);
		if (code != 0)
			throw Error::system(code, "the job behind an imported fence failed");
	}

	UniqueFd exportSyncFile() override { return duplicate(fd_.get()); }

private:
	UniqueFd fd_;
	bool socket_ = false;
};

} // namespace

void SimulatedFence::signal(std::optional<Error> error)
{
	const ForkGuard whole;
	const std::lock_guard guard(lock_);
	ended_ = true;
	error_ = std::move(error);
	tellListeners();
	changed_.notify_all();
}

void SimulatedFence::tellListeners()
{
	const int code = error_ ? error_->code() : 0;
	for (const UniqueFd &listener : listeners_)
		send(listener.get(), &code, sizeof(code), MSG_NOSIGNAL);
	listeners_.clear();
}

void SimulatedFence::afterForkInChild() noexcept
{
	// The parent's other threads may have been waiting.
	std::construct_at(&lock_);
	std::construct_at(&changed_);

	listeners_.clear();
	inherited_ = true;
	if (!std::exchange(ended_, true))
		error_ = unfinishedAtFork();
}

bool SimulatedFence::wait(std::chrono::nanoseconds timeout)
{
	std::unique_lock guard(lock_);
	if (timeout != forever)
		return changed_.wait_for(guard, timeout, [this] { return ended_; });
	changed_.wait(guard, [this] { return ended_; });
	return true;
}

void SimulatedFence::throwIfFailed()
{
	const std::lock_guard guard(lock_);
	if (error_)
		throw Error(*error_);
}

UniqueFd SimulatedFence::exportSyncFile()
{
	const ForkGuard whole;
	std::array<int, 2> ends{};

	SimulatedEngine::finishJobsAtExit();
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
		const int code = errno;
		throw Error::system(code, "can't export a fence");
	}
	UniqueFd theirs(ends[0]);
	UniqueFd ours(ends[1]);

	const std::lock_guard guard(lock_);
	listeners_.push_back(std::move(ours));
	if (ended_)
		tellListeners();
	return theirs;
}

Fence importPollableFence(int fd)
{
	return Handles::wrap<Fence>(std::make_shared<PollableFence>(fd));
}

} // namespace ane
