// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <span>
#include <string>
#include <sys/mman.h>
#include <utility>
#include <vector>

namespace ane::test
{

constexpr uint64_t KiB = 1024;
constexpr uint64_t MiB = 1024 * KiB;
constexpr uint64_t pageSize = 16 * KiB;

/// How a call ended.
struct Status {
	/// A positive errno value, or 0.
	int error = 0;
	/// For a job that ran: how its answer differs from the reference, if it does.
	std::string mismatch{};
	/// Whether an answer was compared at all.
	bool compared = false;

	/// From a system call's result and errno.
	static Status of(long result);

	bool ok() const { return !error && mismatch.empty(); }
	/// Throws unless ok().
	void require(const char *what) const;
};

std::ostream &operator<<(std::ostream &out, const Status &status);

class Fd
{
public:
	Fd() = default;
	/// Takes a system call's result, and throws if that failed.
	Fd(long result, const std::string &what);
	Fd(Fd &&other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
	Fd &operator=(Fd &&other) noexcept;
	~Fd() { close(); }

	static Fd open(const std::string &path, int flags);

	int get() const { return fd_; }
	void close();

	/// One ioctl, which a signal does not restart.
	Status callAt(unsigned long request, void *argument) const;

	template <typename Argument>
	Status call(unsigned long request, Argument &&argument) const
	{
		return callAt(request, &argument);
	}

	/// Whether poll() reports @p events within the time.
	bool ready(short events, int milliseconds = 0) const;

private:
	int fd_ = -1;
};

class Mapping
{
public:
	Mapping() = default;
	Mapping(const Fd &fd, size_t size, uint64_t offset = 0,
		int protection = PROT_READ | PROT_WRITE);
	Mapping(Mapping &&other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
	Mapping &operator=(Mapping &&other) noexcept;
	~Mapping();

	/// Whether such a mapping can be made.
	static Status attempt(const Fd &fd, size_t size, uint64_t offset,
			      int protection = PROT_READ | PROT_WRITE, int flags = MAP_SHARED);

	std::span<std::byte> bytes() const { return bytes_; }

private:
	std::span<std::byte> bytes_;
};

void fill(std::span<std::byte> bytes, uint8_t value);
bool isFilled(std::span<const std::byte> bytes, uint8_t value);

bool exists(const std::string &path);
std::vector<std::string> glob(const std::string &pattern);
std::string realPath(const std::string &path);
std::string baseName(const std::string &path);
/// Without the final newline.
std::string readFile(const std::string &path);
uint64_t readNumber(const std::string &path);
Status tryWrite(const std::string &path, const std::string &text);
void writeFile(const std::string &path, const std::string &text);

/// Gives a kernel attribute another value for a while.
class Override
{
public:
	Override(std::string path, const std::string &value);
	Override(const Override &) = delete;
	Override &operator=(const Override &) = delete;
	~Override();

private:
	std::string path_;
	std::string before_;
};

/// Lines of "key: value" or "key value".
class Fields
{
public:
	explicit Fields(std::string text) : text_(std::move(text)) {}

	bool has(const std::string &key) const;
	/// These throw if the key is missing.
	std::string text(const std::string &key) const;
	/// Decimal or 0x hexadecimal, scaled by a following kB, KiB, MiB or GiB.
	uint64_t number(const std::string &key) const;

	const std::string &all() const { return text_; }

private:
	size_t find(const std::string &key) const;

	std::string text_;
};

/// How long a wait lasts before it gives up. Only a failing test waits this long.
constexpr int patienceMs = 60'000;

uint64_t nowMs();
void sleepMs(unsigned milliseconds);
/// Polls until @p condition holds, or patienceMs have passed.
bool eventually(const std::function<bool()> &condition);
/// The same, but throws an error that names @p what.
void waitUntil(const char *what, const std::function<bool()> &condition);

} // namespace ane::test
