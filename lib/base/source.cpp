// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "source.h"

#include <ane/unique_fd.h>

#include <algorithm>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ane
{

namespace
{

constexpr uint64_t smallFile = 1 << 20;
constexpr uint64_t largestPipe = 256 << 20;

[[noreturn]] void failFromSystem(int code)
{
	throw Error(code, std::generic_category().message(code));
}

} // namespace

Source::Source(std::vector<std::byte> bytes) : bytes_(std::move(bytes)), size_(bytes_.size()) {}

Source::Source(const std::string &path)
{
	struct stat status = {};

	if (path.find('\0') != std::string::npos)
		fail(EINVAL, "a path can't hold a NUL");
	// A socket, or another user's pipe, can't be opened again.
	file_.reset(path == "/dev/stdin" ? fdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "rb")
					 : std::fopen(path.c_str(), "rbe"));
	if (!file_ || fstat(fileno(file_.get()), &status))
		failFromSystem(errno);
	if (S_ISDIR(status.st_mode))
		failFromSystem(EISDIR);

	if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) {
		readPipe();
		file_.reset();
		return;
	}
	if (!S_ISREG(status.st_mode))
		fail(EINVAL, "is a device, where a file or a pipe is needed");

	size_ = status.st_size;
	modified_ = status.st_mtim;
	if (size_ <= smallFile) {
		bytes_ = read(0, size_, "its contents");
		file_.reset();
	}
}

Source::Source(std::shared_ptr<const Source> whole, uint64_t offset, uint64_t size)
	: whole_(std::move(whole)), offset_(offset), size_(size)
{
	whole_->require(offset, size, "a part of it");
}

void Source::readPipe()
{
	constexpr size_t step = 0x10000;

	for (;;) {
		bytes_.resize(size_ + step);

		const ssize_t done = ::read(fileno(file_.get()), &bytes_[size_], step);
		if (!done)
			break;
		if (done < 0 && !mayRetry(fileno(file_.get()), POLLIN))
			failFromSystem(errno);
		size_ += std::max<ssize_t>(done, 0);
		if (size_ > largestPipe)
			fail(E2BIG, "more than {} MiB came from a pipe; save it to a file first",
			     largestPipe >> 20);
	}
	bytes_.resize(size_);
}

void Source::require(uint64_t offset, uint64_t size, std::string_view what) const
{
	if (offset > size_ || size > size_ - offset)
		fail(ENOEXEC,
		     "truncated: the file has {} bytes, too few for {} ({} bytes at offset {}); "
		     "copy or save it again",
		     size_, what, size, offset);
}

void Source::read(uint64_t offset, std::span<std::byte> into, std::string_view what) const
{
	require(offset, into.size(), what);
	if (whole_) {
		whole_->read(offset_ + offset, into, what);
		return;
	}
	if (!file_) {
		// From const bytes, libstdc++ 12's ranges::copy moves one at a time.
		std::copy_n(bytes_.data() + offset, into.size(), into.data());
		return;
	}

	const int fd = fileno(file_.get());
	while (!into.empty()) {
		const ssize_t done =
			pread(fd, into.data(), into.size(), static_cast<off_t>(offset));

		if (!done)
			break;
		if (done > 0) {
			into = into.subspan(done);
			offset += done;
		} else if (errno != EINTR) {
			failFromSystem(errno);
		}
	}

	struct stat now = {};
	if (fstat(fd, &now))
		failFromSystem(errno);
	if (!into.empty() || static_cast<uint64_t>(now.st_size) != size_ ||
	    now.st_mtim.tv_sec != modified_.tv_sec || now.st_mtim.tv_nsec != modified_.tv_nsec)
		fail(ESTALE, "the file changed after it was opened; load it again");
}

std::vector<std::byte> Source::read(uint64_t offset, uint64_t size, std::string_view what) const
{
	require(offset, size, what);

	std::vector<std::byte> bytes(size);
	read(offset, bytes, what);
	return bytes;
}

View View::slice(uint64_t offset, uint64_t size, std::string_view what) const
{
	if (offset > bytes_.size() || size > bytes_.size() - offset)
		fail(ENOEXEC, "damaged: {} bytes at offset {:#x} lie outside {} ({} bytes)", size,
		     offset, what_, bytes_.size());
	return { bytes_.subspan(offset, size), what };
}

std::string_view View::text(uint64_t offset, uint64_t size) const
{
	const std::string_view all(
		reinterpret_cast<const char *>(slice(offset, size, what_).bytes_.data()), size);

	return all.substr(0, all.find('\0'));
}

std::string_view View::string(uint64_t offset) const
{
	const uint64_t room = offset < size() ? size() - offset : 1;
	const std::string_view found = text(offset, room);

	if (found.size() == room)
		fail(ENOEXEC, "damaged: a name in {} has no end", what_);
	if (found.size() > longestString)
		fail(E2BIG, "a name has {} bytes, above the limit of {}", found.size(),
		     longestString);
	return found;
}

void Draft::put(size_t offset, std::span<const std::byte> bytes)
{
	bytes_.resize(std::max(size(), offset + bytes.size()));
	std::copy_n(bytes.data(), bytes.size(), bytes_.data() + offset);
}

size_t Draft::addString(std::string_view string)
{
	const size_t offset = size();

	text(offset, string);
	bytes_.emplace_back();
	return offset;
}

} // namespace ane
