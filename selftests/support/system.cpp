// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "system.h"

#include <ane/error.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <ctime>
#include <fcntl.h>
#include <glob.h>
#include <ostream>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace ane::test
{

Status Status::of(long result)
{
	return { result < 0 ? errno : 0 };
}

void Status::require(const char *what) const
{
	if (error)
		throw Error::system(error, what);
	if (!mismatch.empty())
		throw Error(EILSEQ, std::string(what) + ": wrong answer: " + mismatch);
}

std::ostream &operator<<(std::ostream &out, const Status &status)
{
	if (status.error) {
		const char *name = strerrorname_np(status.error);
		return name ? out << name : out << "error " << status.error;
	}
	if (!status.mismatch.empty())
		return out << "a wrong answer: " << status.mismatch;
	return out << (status.compared ? "the right answer" : "success");
}

Fd::Fd(long result, const std::string &what) : fd_(static_cast<int>(result))
{
	if (result < 0)
		throw Error::system(errno, what);
}

Fd &Fd::operator=(Fd &&other) noexcept
{
	std::swap(fd_, other.fd_);
	return *this;
}

Fd Fd::open(const std::string &path, int flags)
{
	return { ::open(path.c_str(), flags | O_CLOEXEC), path };
}

void Fd::close()
{
	if (fd_ >= 0)
		::close(std::exchange(fd_, -1));
}

Status Fd::callAt(unsigned long request, void *argument) const
{
	return Status::of(ioctl(fd_, request, argument));
}

bool Fd::ready(short events, int milliseconds) const
{
	pollfd entry{ fd_, events, 0 };

	return TEMP_FAILURE_RETRY(poll(&entry, 1, milliseconds)) > 0 && (entry.revents & events);
}

Mapping::Mapping(const Fd &fd, size_t size, uint64_t offset, int protection)
{
	void *address =
		mmap(nullptr, size, protection, MAP_SHARED, fd.get(), static_cast<off_t>(offset));

	if (address == MAP_FAILED)
		throw Error::system(errno, "mmap");
	bytes_ = { static_cast<std::byte *>(address), size };
}

Mapping &Mapping::operator=(Mapping &&other) noexcept
{
	std::swap(bytes_, other.bytes_);
	return *this;
}

Mapping::~Mapping()
{
	if (!bytes_.empty())
		munmap(bytes_.data(), bytes_.size());
}

Status Mapping::attempt(const Fd &fd, size_t size, uint64_t offset, int protection, int flags)
{
	void *address =
		mmap(nullptr, size, protection, flags, fd.get(), static_cast<off_t>(offset));

	return Status::of(address == MAP_FAILED ? -1 : munmap(address, size));
}

void fill(std::span<std::byte> bytes, uint8_t value)
{
	std::memset(bytes.data(), value, bytes.size());
}

bool isFilled(std::span<const std::byte> bytes, uint8_t value)
{
	return bytes.empty() || (bytes[0] == std::byte{ value } &&
				 !std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1));
}

bool exists(const std::string &path)
{
	return !access(path.c_str(), F_OK);
}

std::vector<std::string> glob(const std::string &pattern)
{
	glob_t found{};

	::glob(pattern.c_str(), 0, nullptr, &found);
	std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
	globfree(&found);
	return paths;
}

std::string realPath(const std::string &path)
{
	std::array<char, PATH_MAX> real{};

	if (!realpath(path.c_str(), real.data()))
		throw Error::system(errno, path);
	return real.data();
}

std::string baseName(const std::string &path)
{
	return path.substr(path.rfind('/') + 1);
}

std::string readFile(const std::string &path)
{
	const Fd file = Fd::open(path, O_RDONLY);
	std::array<char, 4096> block{};
	std::string text;

	while (const ssize_t got =
		       TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()))) {
		if (got < 0)
			throw Error::system(errno, path);
		text.append(block.data(), got);
	}
	if (text.ends_with('\n'))
		text.pop_back();
	return text;
}

uint64_t readNumber(const std::string &path)
{
	return std::stoull(readFile(path));
}

Status tryWrite(const std::string &path, const std::string &text)
{
	const int fd = open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC);

	if (fd < 0)
		return { errno };
	const Fd file(fd, path);
	return Status::of(write(file.get(), text.data(), text.size()));
}

void writeFile(const std::string &path, const std::string &text)
{
	tryWrite(path, text).require(("writing " + text + " to " + path).c_str());
}

Override::Override(std::string path, const std::string &value)
	: path_(std::move(path)), before_(readFile(path_))
{
	// A choice reads as "one [two] three".
	if (const size_t open = before_.find('['); open != std::string::npos)
		before_ = before_.substr(open + 1, before_.find(']') - open - 1);
	writeFile(path_, value);
}

Override::~Override()
{
	tryWrite(path_, before_ + "\n");
}

size_t Fields::find(const std::string &key) const
{
	for (size_t at = text_.find(key); at != std::string::npos; at = text_.find(key, at + 1)) {
		const size_t end = at + key.size();
		const char next = text_[end];

		if ((!at || text_[at - 1] == '\n') && (next == ':' || next == ' ' || next == '\t'))
			return std::min(text_.find_first_not_of(" \t", end + 1), text_.size());
	}
	return std::string::npos;
}

bool Fields::has(const std::string &key) const
{
	return find(key) != std::string::npos;
}

std::string Fields::text(const std::string &key) const
{
	const size_t start = find(key);

	if (start == std::string::npos)
		throw Error(ENOKEY, "no key " + key + " in:\n" + text_);
	return text_.substr(start, text_.find('\n', start) - start);
}

uint64_t Fields::number(const std::string &key) const
{
	const std::string value = text(key);
	const uint64_t count = std::stoull(value, nullptr, value.starts_with("0x") ? 16 : 10);

	if (value.ends_with(" kB") || value.ends_with(" KiB"))
		return count * KiB;
	if (value.ends_with(" MiB"))
		return count * MiB;
	return value.ends_with(" GiB") ? count * KiB * MiB : count;
}

uint64_t nowMs()
{
	timespec now{};

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

void sleepMs(unsigned milliseconds)
{
	timespec left{ milliseconds / 1000, milliseconds % 1000 * 1'000'000L };

	while (nanosleep(&left, &left) && errno == EINTR)
		continue;
}

bool eventually(const std::function<bool()> &condition)
{
	const uint64_t start = nowMs();

	while (!condition()) {
		const uint64_t waited = nowMs() - start;

		if (waited > patienceMs)
			return condition();
		sleepMs(std::clamp<uint64_t>(waited / 3, 1, 100));
	}
	return true;
}

void waitUntil(const char *what, const std::function<bool()> &condition)
{
	if (!eventually(condition))
		throw Error(ETIME, std::string("gave up waiting until ") + what);
}

} // namespace ane::test
