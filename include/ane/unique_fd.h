// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cerrno>
#include <utility>

#include <poll.h>
#include <unistd.h>

namespace ane
{

/// Owns a file descriptor.
class UniqueFd
{
public:
	UniqueFd() = default;
	explicit UniqueFd(int fd) : fd_(fd) {}
	UniqueFd(UniqueFd &&other) noexcept : fd_(other.release()) {}
	UniqueFd(const UniqueFd &) = delete;
	UniqueFd &operator=(const UniqueFd &) = delete;

	UniqueFd &operator=(UniqueFd &&other) noexcept
	{
		const UniqueFd old(std::exchange(fd_, other.release()));
		return *this;
	}

	~UniqueFd()
	{
		if (fd_ >= 0)
			::close(fd_);
	}

	int get() const { return fd_; }
	explicit operator bool() const { return fd_ >= 0; }
	[[nodiscard]] int release() { return std::exchange(fd_, -1); }

private:
	int fd_ = -1;
};

/// Whether to repeat a read or write of @p fd that has just failed. An inherited descriptor may be
/// non-blocking, so this waits for @p events on it.
inline bool mayRetry(int fd, short events)
{
	pollfd watched = { fd, events, 0 };

	return (errno == EAGAIN && poll(&watched, 1, -1) > 0) || errno == EINTR;
}

} // namespace ane
